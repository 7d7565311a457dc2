package loop

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"roost/internal/llm"
	"roost/internal/session"
	"roost/internal/tool"
)

// Execution is an open turn on this server. One goroutine calls LoadConversation, then Run, and always Finish.
type Execution struct {
	loop      *loop
	ctx       context.Context
	input     session.Input
	queued    bool
	startedAt time.Time
}

// Conversation is the session state that a plan is built from.
type Conversation struct {
	SessionID   string
	Queued      bool // the turn waited for earlier turns
	Question    string
	Attachments []session.Attachment
	Opening     string // the agent's first message, if Question replies to it

	ContextSize     int // if set, replaces the model's context size; see Plan.Rebuild
	ClientToolCount int // the tools that an API client adds to the plan

	loop             *loop
	clientHistory    []Exchange
	hasClientHistory bool
}

// WithHistory returns c with history in place of the session's stored exchanges.
func (c Conversation) WithHistory(history []Exchange) Conversation {
	c.clientHistory, c.hasClientHistory = history, true
	return c
}

// IsMessageSent reports whether the model has replied to the current message. A plan's Message is then unused.
func (c Conversation) IsMessageSent() bool { return c.loop != nil && c.loop.isMessageSent() }

func (l *loop) isMessageSent() bool { return len(l.current.messages) > 1 || len(l.omittedCalls) > 0 }

// LoadHistory returns up to limit exchanges that immediately precede Question.
func (c Conversation) LoadHistory(ctx context.Context, limit int) ([]Exchange, error) {
	if c.hasClientHistory {
		return c.clientHistory[max(len(c.clientHistory)-limit, 0):], nil
	}
	return c.loop.loadHistory(ctx, limit)
}

// Context returns a context that ends when the turn is interrupted or finished.
func (e *Execution) Context() context.Context { return e.ctx }

// LoadConversation waits for the session's earlier turns, and loads the exchange that the input starts or continues.
func (e *Execution) LoadConversation() (Conversation, error) {
	l := e.loop
	if e.queued {
		if err := l.waitForEarlierTurns(e.ctx, l.turn.Turn); err != nil {
			return Conversation{}, err
		}
	}
	if e.input.Type == session.User {
		l.current.seq = l.turn.InputSeq
		l.current.applyEvent(e.input.Event)
	} else {
		rows, _, err := l.Sessions.Replay(e.ctx, l.turn.Turn, 0)
		if err != nil {
			return Conversation{}, err
		} else if len(rows) == 0 {
			return Conversation{}, session.ErrTurnGone
		}
		l.current = buildExchanges(rows)[0]
		l.resumed = l.current.listOpenCalls()
	}
	l.getEarlierExposure = sync.OnceValue(func() tool.Exposure { return l.loadEarlierExposure(e.ctx) })
	return Conversation{
		SessionID: l.turn.SessionID, Queued: e.queued, Question: l.current.Question, Attachments: l.current.Attachments,
		Opening: e.input.Greeting, loop: l,
	}, nil
}

// Run calls the model and the tools of plan until the model answers or a call needs approval.
func (e *Execution) Run(plan Plan) error {
	l := e.loop
	l.plan = plan
	if plan.Model.DescribeContextSize(e.ctx).Source != llm.ContextFromEstimate { // only the provider can refute an estimate
		l.statedSize = plan.ContextSize
	}
	l.end.Provider, l.end.Model, l.end.Revision, l.end.Memory = plan.Model.Provider, plan.Model.Name, plan.Revision, plan.Memory
	l.current.SetImages(plan.Images)
	l.recordPlanExposure()
	l.end.UnavailableServers = plan.UnavailableServers
	l.restoreResultImages()
	if message := plan.getStoredMessage(); e.input.Type == session.User && (message != e.input.Text || len(plan.Sources) > 0) {
		l.emitEvent(session.Event{Type: session.Context, Text: message, Sources: plan.Sources})
	}
	return l.runSteps(tool.WithCaller(e.ctx, tool.Caller{Principal: plan.Principal, SessionID: l.turn.SessionID}), e.input)
}

// rebuildPlan replaces the plan with one for contextSize. Once the model has seen the message, only fitRequest changes it.
func (l *loop) rebuildPlan(ctx context.Context, contextSize int) error {
	previous := l.plan
	if previous.Rebuild == nil {
		l.plan.ContextSize = contextSize
		return nil
	}
	plan, err := previous.Rebuild(ctx, contextSize)
	if err != nil {
		return err
	}
	plan.CheckAccess = previous.CheckAccess
	if l.pendingSummary.text != "" { // the new plan's history was loaded without it
		plan.History = previous.History
	} else {
		l.isSummaryIncomplete = false
	}
	l.plan = plan
	l.recordPlanExposure()
	if message := plan.getStoredMessage(); !l.isMessageSent() && message != l.current.messages[0].Text {
		l.emitEvent(session.Event{Type: session.Context, Text: message, Sources: plan.Sources})
	}
	return nil
}

// Finish stores the terminal event, and releases the turn. err is nil only if Run succeeded.
func (e *Execution) Finish(err error) {
	l, ctx := e.loop, e.ctx
	defer func() {
		l.mu.Lock()
		delete(l.active, l.turn.Turn)
		l.mu.Unlock()
		l.turn.cancel()
		l.running.Done()
	}()
	if err != nil && ctx.Err() != nil {
		l.end.Type, err = session.Interrupted, nil
	} else if err != nil {
		l.markFailed(ctx, err)
	}
	l.end.Result = l.turn.getResult()
	l.end.Usage.Add(l.auxiliaryUsage.total)
	hasOpenCalls := l.end.Type == session.Ask || l.end.Type == session.Complete && l.end.Finish == llm.FinishToolCalls
	if l.plan.IsClientHistory && !hasOpenCalls { // a later message would supersede them
		l.end.AnswerDigest = session.HashAnswer(l.end.Result)
	}
	l.end.Exposure = &l.exposure
	l.recorder.addEvent(l.end)

	storeErr := l.recorder.flushEvents()
	if errors.Is(storeErr, session.ErrTurnGone) {
		l.end.Type, err, storeErr = session.Interrupted, nil, nil
	} else if storeErr != nil {
		err = storeErr
		l.markFailed(ctx, err)
	}
	l.reportOutcome(ctx, time.Since(e.startedAt))
	l.turn.setOutcome(l.end, err, l.resumed)

	// An open turn blocks its session, so retry until it is closed. If this server stops first, the recovery job closes it.
	for storeErr != nil {
		select {
		case <-time.After(time.Second):
			storeErr = l.finalizeTurn(l.shutdownCtx, l.turn.Turn, l.end, l.Sessions.Append)
		case <-l.shutdownCtx.Done():
			return
		}
	}
}

// CatchPanic returns the result of f, or its panic as an error, so that a panic fails one turn and not the server.
func CatchPanic(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &panicError{p, debug.Stack()}
		}
	}()
	return f()
}

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("panic: %v\n%s", p.value, p.stack) }
