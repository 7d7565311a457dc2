package loop

import (
	"context"
	"errors"
	"time"

	"roost/internal/platform/job"
	"roost/internal/session"
)

// remoteStopTimeout bounds the wait for another server's turn to end, because that server may be down.
const remoteStopTimeout = 10 * time.Second

// Interrupt stops a session's running turn, on any server, and waits for it to end. Queued messages still run. It reports
// whether a turn was running.
func (r *Runner) Interrupt(ctx context.Context, sessionID string) (bool, error) {
	turns, err := r.Sessions.StopRunning(ctx, sessionID)
	if err != nil {
		return false, err
	}
	r.cancelAndWait(ctx, turns)
	return len(turns) > 0, nil
}

// InterruptAnchor stops every queued or running turn of an agent, waits for them to end, and evicts their cached history.
func (r *Runner) InterruptAnchor(ctx context.Context, anchorID string) error {
	turns, err := r.Sessions.StopAnchor(ctx, anchorID)
	r.cancelAndWait(ctx, turns)
	r.EvictHistory(anchorID)
	return err
}

// InterruptSession does the same for one session.
func (r *Runner) InterruptSession(ctx context.Context, sessionID string) error {
	turns, err := r.Sessions.StopSession(ctx, sessionID)
	r.cancelAndWait(ctx, turns)
	r.historyCache.takeEntry(sessionID)
	return err
}

// InterruptSender stops every turn that a user, their keys or their apps began, and waits for their end.
func (r *Runner) InterruptSender(ctx context.Context, userID int64) error {
	turns, err := r.Sessions.StopSender(ctx, userID)
	r.cancelAndWait(ctx, turns)
	return err
}

// EvictHistory removes the cached history of all sessions of anchorID.
func (r *Runner) EvictHistory(anchorID string) {
	r.historyCache.evictAnchor(anchorID)
}

// cancelAndWait cancels those of turns that run on this server, and waits for all of them to end.
func (r *Runner) cancelAndWait(ctx context.Context, turns []session.Turn) {
	r.waitForBegins()
	localTurns := r.getActiveTurns()
	for _, id := range turns {
		if t := localTurns[id]; t != nil {
			t.cancel()
		}
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, remoteStopTimeout)
	defer cancel()
	for _, id := range turns {
		if t := localTurns[id]; t != nil {
			_, _ = t.Wait(ctx)
		} else {
			_ = r.Sessions.AwaitClosed(timeoutCtx, id) // the stop request is stored, so it takes effect even after a timeout
		}
	}
}

// CancelAll cancels every turn on this server without waiting. It is called when the lease expires.
func (r *Runner) CancelAll() {
	for _, t := range r.getActiveTurns() {
		t.cancel()
	}
}

// Reconcile synchronizes this server's turns with their rows. It cancels those that were stopped, deleted or reassigned,
// and disowns a row that has no loop, which results from a commit whose acknowledgment was lost.
func (r *Runner) Reconcile(ctx context.Context) error {
	activeBefore := r.getActiveTurns() // each of these had its row before the rows are read
	ownedTurns, err := r.Sessions.ListLeasedTurns(ctx)
	if err != nil {
		return err
	}
	for id, t := range activeBefore {
		if !ownedTurns[id] {
			t.cancel()
		}
		delete(ownedTurns, id)
	}
	if len(ownedTurns) == 0 {
		return nil
	}
	r.waitForBegins()
	activeAfter := r.getActiveTurns()
	for id, shouldRun := range ownedTurns {
		if t := activeAfter[id]; t == nil {
			err = errors.Join(err, r.Sessions.ReleaseTurn(ctx, id)) // a no-op if the turn has just ended
		} else if !shouldRun {
			t.cancel()
		}
	}
	return err
}

// NewRecoveryJob returns the job that ends the turns of dead servers as interrupted. It never repeats a tool call.
// It has its own workers, since shared ones can be waiting for drive locks.
func (r *Runner) NewRecoveryJob() job.Kind {
	return job.Kind{Name: "end_orphaned_turns", Workers: 4, Query: session.OrphanedSessionsQuery, Run: func(ctx context.Context, sessionID string) error {
		turns, err := r.Sessions.ListOrphans(ctx, sessionID)
		for _, t := range turns {
			err = errors.Join(err, r.finalizeTurn(ctx, t, session.Event{Type: session.Interrupted}, r.Sessions.EndOrphan))
		}
		return err
	}}
}

// finalizeTurn ends t from its stored events, when its loop could not.
func (r *Runner) finalizeTurn(
	ctx context.Context, t session.Turn, end session.Event, write func(context.Context, session.Turn, ...session.Event) error,
) error {
	rows, _, err := r.Sessions.Replay(ctx, t, 0)
	if err == nil {
		err = write(ctx, t, append(buildClosingEvents(rows), end)...)
	}
	if errors.Is(err, session.ErrTurnGone) {
		return nil
	}
	return err
}
