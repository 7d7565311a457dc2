package loop

import (
	"context"
	"errors"
	"slices"
	"time"

	"roost/internal/agent/definition"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/session"
	"roost/internal/tool"
)

// paragraphBreak separates the model's text before and after its tool calls.
const paragraphBreak = "\n\n"

// loop is the state of one running turn.
type loop struct {
	*Runner
	turn     *Turn
	recorder *recorder

	plan    Plan
	current Exchange
	resumed []llm.ToolCall // the calls that this turn's input approved or declined
	end     session.Event  // accumulates usage, and becomes the terminal event
	hasText bool

	statedSize          int      // the context size that the provider or an administrator stated, or 0
	omittedCalls        []string // the calls of current that omitSteps removed
	isSummaryIncomplete bool     // the plan's summary lacks exchanges, so no summary that is built on it may be stored
	pendingSummary      pendingSummary
	auxiliaryUsage      auxiliaryUsage

	exposure           session.Exposure     // this turn only
	getEarlierExposure func() tool.Exposure // reads the database on its first call
}

// reportOutcome logs the turn's outcome and duration, without its content, and passes them to OnTurn.
func (l *loop) reportOutcome(ctx context.Context, duration time.Duration) {
	l.Log.DebugContext(ctx, "turn", "session", l.turn.SessionID, "outcome", l.end.Type, "provider", l.end.Provider,
		"ms", duration.Milliseconds())
	if l.OnTurn != nil {
		l.OnTurn(string(l.end.Type), duration)
	}
}

func (l *loop) markFailed(ctx context.Context, err error) {
	l.end.Type, l.end.Error, l.end.Approvals, l.end.ApprovableTools = session.Failed, err.Error(), nil, nil
	switch {
	case errors.Is(err, db.ErrUnavailable):
		l.end.Error = "The database could not be reached during this turn."
	case db.IsDiskFull(err):
		l.end.Error = db.ErrDiskFull.Error()
	case apperr.KindOf(err) == "" && !errors.Is(err, session.ErrTurnGone):
		l.Log.ErrorContext(ctx, "turn failed", "session", l.turn.SessionID, "error", err)
		l.end.Error = "The server could not finish this turn. Its log has the cause."
	}
}

// runSteps alternates model calls and tool calls until the model answers or a call needs approval.
func (l *loop) runSteps(ctx context.Context, input session.Input) error {
	l.applyClientResults(input)
	if input.Approve != nil {
		if err := l.resolveApprovals(ctx, *input.Approve); err != nil {
			return err
		}
	}
	if estimateHistoryTokens(l.plan.History) > l.HistoryTokens {
		l.compactHistory(ctx, l.HistoryTokens/4)
	}
	for range l.MaxSteps {
		calls, err := l.callModel(ctx)
		if err != nil {
			return err
		}
		if len(calls) == 0 {
			l.end.Type = session.Complete
			return nil
		}
		if l.plan.CheckAccess != nil && l.plan.CheckAccess(ctx) != nil {
			l.turn.Stop()
		}
		calls, clientCalls := l.partitionByExecutor(calls)
		allowed, pending := l.partitionByApproval(calls)
		if err := l.runTools(ctx, allowed); err != nil {
			l.abortClientCalls(clientCalls)
			for _, approval := range pending {
				l.emitEvent(newErrorResult(approval.Call, notApprovedText))
			}
			return err
		}
		if len(pending) > 0 {
			l.abortClientCalls(clientCalls)
			l.end.Type, l.end.Approvals, l.end.ApprovableTools = session.Ask, pending, l.listApprovableTools(pending)
			return nil
		}
		if len(clientCalls) > 0 {
			l.end.Type, l.end.Finish = session.Complete, llm.FinishToolCalls
			return nil
		}
	}
	return apperr.Conflict.New("The model was still calling tools after %d steps (ROOST_MAX_STEPS).", l.MaxSteps)
}

// listApprovableTools returns the distinct MCP tools among approvals, or none if the sender cannot add to approvedTools.
func (l *loop) listApprovableTools(approvals []session.Approval) (tools []definition.MCPTool) {
	for _, approval := range approvals {
		if t, _ := l.findTool(approval.Call.Name); l.plan.CanApproveTools && t.MCP != (definition.MCPTool{}) && !slices.Contains(tools, t.MCP) {
			tools = append(tools, t.MCP)
		}
	}
	return tools
}

// callModel makes one model call, and returns the tool calls that it requests.
func (l *loop) callModel(ctx context.Context) ([]llm.ToolCall, error) {
	isFirstDelta := true
	onDelta := func(d llm.Delta) {
		if d.Text == "" || l.plan.ResponseFormat != nil {
			return
		}
		if isFirstDelta && l.hasText {
			l.turn.appendText(paragraphBreak)
		}
		isFirstDelta, l.hasText = false, true
		l.turn.appendText(d.Text)
		l.recorder.addDelta(d.Text)
	}
	reply, err := l.generateReply(ctx, onDelta)
	// If the request is still too long, the history was not the cause, so later turns keep it.
	if !errors.Is(err, llm.ErrTooLong) {
		l.savePendingSummary(ctx)
	}
	if err == nil {
		err = reply.CheckAnswer(llm.TurnProgress{HasText: l.current.Answer != "", HasToolCalls: len(l.current.messages) > 1})
	}
	l.end.Usage.Add(reply.Usage)
	l.end.Finish = reply.Finish

	m := reply.Message
	if l.plan.ResponseFormat != nil {
		m.Text, err = l.publishJSONReply(reply, err)
	}
	if err != nil {
		m = llm.Message{Text: m.Text}
	}
	if l.plan.FindTool != nil { // approvals, events and clients see the tool that runs
		m.Calls = mapCalls(m.Calls, tool.UnwrapCall)
	}
	if m.Text != "" || len(m.Calls) > 0 {
		l.emitEvent(session.Event{Type: session.Assistant, Text: m.Text, Calls: m.Calls, Native: m.Native})
	}
	return m.Calls, err
}

func (l *loop) buildRequest() llm.Request {
	req := llm.Request{Options: l.plan.Options, CacheKey: l.turn.anchorID, ResponseFormat: l.plan.ResponseFormat}
	req.System, req.Messages = l.plan.buildMessages(l.current)
	if len(l.omittedCalls) > 0 {
		req.Messages[len(req.Messages)-len(l.current.messages)].Text += paragraphBreak + formatOmittedCalls(l.omittedCalls)
	}
	for _, t := range l.plan.Tools {
		req.Tools = append(req.Tools, t.Tool)
	}
	if l.plan.Client.RequireCall || l.plan.RequireTool && len(req.Tools) > 0 && !l.isMessageSent() {
		req.ToolChoice = llm.ToolsRequired
	}
	return req
}

// emitEvent applies e to the current exchange, publishes it to the sender and queues it for storage.
func (l *loop) emitEvent(e session.Event) {
	l.current.applyEvent(e)
	e = removeImages(e)
	l.turn.appendEvent(e)
	l.recorder.addEvent(e)
}
