// Package observer owns the background job that extracts observations from user messages, and condenses them.
package observer

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"roost/internal/agent/definition"
	"roost/internal/llm"
	"roost/internal/memory"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
	"roost/internal/session"
)

const (
	// budgetRetryDelay is how long a session waits when its user or workspace has reached a budget limit.
	budgetRetryDelay = 10 * time.Minute
	// activeWindow limits the sessions whose unobserved text is summed. Any other becomes due by being idle.
	activeWindow = 5 * time.Second
)

// errConflict means that the session, or an observation in the model's input, was deleted or changed concurrently.
var errConflict = errors.New("observer: concurrent modification")

// Config holds an Observer's settings and dependencies.
type Config struct {
	DB     *db.DB
	Memory *memory.Store
	Models *llm.Providers
	// ResolveModel resolves a model whose usage is charged to userID and the scope's agent.
	ResolveModel func(ctx context.Context, userID int64, scope memory.Scope, ref string) (llm.Choice, error)
	// LoadAgentConfig reads an agent's current configuration.
	LoadAgentConfig func(ctx context.Context, workspaceID, anchorID string) (definition.Config, error)
	Model           string        // ROOST_MEMORY_MODEL; "" is each agent's own
	IdleDelay       time.Duration // ROOST_OBSERVE_AFTER
	Now             func() time.Time
}

// Observer extracts observations from sessions.
type Observer struct{ Config }

// NewJob returns the job that observes a session once it is idle, or has batchBytes of unobserved input. The sessions
// of one owner and agent run one at a time, so that a later fact finds the earlier one to replace.
func NewJob(c Config) job.Kind {
	return job.Kind{
		Name: "observe_session", Workers: 4, GroupLimit: 1, Backoff: time.Minute, Run: (&Observer{c}).observeSession,
		Query: `
			SELECT id, anchor_id || owner FROM sessions s
			WHERE $1 AND last_seq > observed_seq
			  AND (updated_at <= $2 AND NOT EXISTS (SELECT 1 FROM turns WHERE session_id = s.id AND state = 'open')
			       OR updated_at > $3 AND $4 <= (
			          SELECT SUM(LENGTH(e.search)) FROM turns t JOIN events e ON e.session_id = t.session_id AND e.seq = t.input_seq
			          WHERE t.session_id = s.id AND t.input_seq > s.observed_seq AND t.state <> 'open'
			            AND NOT EXISTS (SELECT 1 FROM turns WHERE session_id = s.id AND state = 'open' AND input_seq < t.input_seq)))
			ORDER BY updated_at`,
		GetArgs: func() []any {
			now := c.Now()
			return []any{len(c.Models.ListConfigured()) > 0, now.Add(-c.IdleDelay).UnixMilli(), now.Add(-activeWindow).UnixMilli(), batchBytes}
		},
	}
}

// progress is the state of one attempt to observe a session.
type progress struct {
	sessionID            string
	scope                memory.Scope // with no mode
	observedSeq, lastSeq int64
	failureCount         int   // consecutive failed attempts
	senderID             int64 // of its last input
	shrinkCount          int   // how often the input limits are halved, because a request did not fit the model's context
}

// scaleLimit returns the input limit maxBytes for the next request.
func (p *progress) scaleLimit(maxBytes int) int { return maxBytes >> p.shrinkCount }

// shrinkLimits halves the input limits if err is an llm.ErrTooLong, and reports whether to retry.
func (p *progress) shrinkLimits(err error) bool {
	if !errors.Is(err, llm.ErrTooLong) || p.shrinkCount == llm.MaxRefits {
		return false
	}
	p.shrinkCount++
	return true
}

// observeSession observes a session up to its current last event.
func (o *Observer) observeSession(ctx context.Context, sessionID string) error {
	p := progress{sessionID: sessionID, failureCount: job.GetFailureCount(ctx)}
	err := o.DB.QueryRow(ctx, `
		SELECT anchor_id, workspace_id, owner, observed_seq, last_seq,
		       COALESCE((SELECT sender_id FROM turns WHERE session_id = s.id ORDER BY input_seq DESC LIMIT 1), 0)
		FROM sessions s WHERE id = $1 AND last_seq > observed_seq`, sessionID).
		Scan(&p.scope.Anchor, &p.scope.Workspace, &p.scope.Owner, &p.observedSeq, &p.lastSeq, &p.senderID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err == nil {
		err = o.processPending(ctx, &p)
	}
	if errors.Is(err, errConflict) {
		return nil
	} else if apperr.KindOf(err) == apperr.OverBudget {
		return job.Snooze(budgetRetryDelay)
	}
	return err
}

// processPending leaves the watermark on a message, before the session's end, until reflection has run. That keeps the
// session due after a crash or a failure in between.
func (o *Observer) processPending(ctx context.Context, p *progress) error {
	for {
		b, err := o.loadNextBatch(ctx, *p)
		switch {
		case err != nil:
			return err
		case b.lastInputSeq > 0:
			if err := o.observeBatch(ctx, p, b); p.shrinkLimits(err) {
				continue
			} else if err != nil {
				return err
			}
			p.failureCount, p.shrinkCount = 0, 0
		case b.blocked:
			return nil
		default:
			// Repeated reflection failures must not block the observation of later messages.
			if err := o.runReflection(ctx, p); err != nil && p.failureCount < maxReflectRetries {
				return err
			}
			return o.commitChanges(ctx, p, p.lastSeq, p.scope, nil)
		}
	}
}

// change is one observation, and those that it replaces.
type change struct {
	add     memory.Observation // has an ID if it is already stored
	replace []memory.Observation
	isMerge bool // add summarizes replace; otherwise it supersedes them
}

// commitChanges atomically applies changes and moves the watermark to throughSeq.
func (o *Observer) commitChanges(ctx context.Context, p *progress, throughSeq int64, scope memory.Scope, changes []change) error {
	err := o.DB.Write(ctx, func(tx *db.Tx) error {
		if advanced, err := session.AdvanceObservedSeq(ctx, tx, p.sessionID, p.observedSeq, throughSeq); !advanced {
			return cmp.Or(err, errConflict)
		}
		if err := checkUnchanged(ctx, tx, changes); err != nil {
			return err
		}
		for _, c := range changes {
			if err := o.applyChange(ctx, tx, scope, c); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		p.observedSeq = throughSeq
	}
	return err
}

func (o *Observer) applyChange(ctx context.Context, tx *db.Tx, scope memory.Scope, c change) error {
	if c.isMerge {
		return o.Memory.Merge(ctx, tx, scope, c.add, c.replace)
	}
	for _, seq := range c.add.Seqs { // a message may have been excluded from recall during the model call
		if recallable, err := session.LockIfRecallable(ctx, tx, session.Turn{SessionID: c.add.SessionID, InputSeq: seq}); !recallable {
			return cmp.Or(err, errConflict)
		}
	}
	var ids []string
	for _, old := range c.replace {
		ids = append(ids, old.ID)
	}
	if c.add.ID != "" {
		return o.Memory.Replace(ctx, tx, scope, c.add.ID, ids...)
	}
	return o.Memory.Apply(ctx, tx, scope, []memory.Observation{c.add}, ids)
}

// checkUnchanged fails if a replaced observation was edited or deleted during the model call, so that it is not restored.
func checkUnchanged(ctx context.Context, tx *db.Tx, changes []change) error {
	for _, c := range changes {
		for _, old := range c.replace {
			if unchanged, err := memory.LockIfUnchanged(ctx, tx, old, !c.isMerge); !unchanged {
				return cmp.Or(err, errConflict)
			}
		}
	}
	return nil
}
