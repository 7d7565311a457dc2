package loop

import (
	"slices"
	"strings"

	"roost/internal/llm"
	"roost/internal/session"
	"roost/internal/tool"
)

// Exchange is one user message, with the model's responses and tool results.
type Exchange struct {
	Question    string // the user's original text
	Attachments []session.Attachment
	Answer      string

	messages  []llm.Message // exactly as the model saw them, so that a provider's cache still matches
	seq       int64         // of its question
	summary   string        // set if it replaces earlier exchanges
	approvals []session.Approval
	failed    bool

	imageSources []imageSource // only in an exchange that was read from stored events
}

// NewClientExchange returns an exchange that is not read from a session. A plan whose History is a client's sets
// IsClientHistory.
func NewClientExchange(question string, images []llm.Image, answer string) Exchange {
	var x Exchange
	x.applyEvent(session.Event{Type: session.User, Text: question})
	x.applyEvent(session.Event{Type: session.Assistant, Text: answer})
	x.SetImages(images)
	return x
}

// SetImages attaches images to the question. They are not stored with it, so each turn's plan loads them.
func (x *Exchange) SetImages(images []llm.Image) {
	if len(images) > 0 {
		x.messages = slices.Clone(x.messages) // other turns share them
		x.messages[0].Images = images
	}
}

// Tool results that the model receives for a call that has no actual result.
const (
	unknownOutcomeText = "Outcome unknown: the turn was interrupted while this call was open. It may or may not have run."
	notApprovedText    = "Not run: the user did not approve this call."
	staleApprovalText  = "Not run: what the call would do has changed since the user was asked. Look again before you repeat it."
)

// missingAnswerText is the placeholder answer of an exchange that has none.
const missingAnswerText = "[Stopped before answering.]"

// buildExchanges groups rows into exchanges, each starting at a User event.
func buildExchanges(rows []session.Row) []Exchange {
	var exchanges []Exchange
	for _, row := range rows {
		if row.Event.Type == session.User {
			exchanges = append(exchanges, Exchange{seq: row.Seq})
		}
		if len(exchanges) > 0 {
			exchanges[len(exchanges)-1].applyEvent(row.Event)
		}
	}
	return exchanges
}

// applyEvent converts e to messages. Both live turns and replays use it.
func (x *Exchange) applyEvent(e session.Event) {
	switch e.Type {
	case session.User:
		x.Question, x.Attachments = e.Text, e.Attachments
		x.messages = []llm.Message{{Role: llm.RoleUser, Text: e.Text}}
	case session.Context:
		if e.Text != "" {
			x.messages[0].Text = e.Text
		}
	case session.Assistant:
		x.messages = append(x.messages, llm.Message{Role: llm.RoleAssistant, Text: e.Text, Calls: mapCalls(e.Calls, tool.WrapCall), Native: e.Native})
		if len(e.Calls) > 0 {
			x.messages = append(x.messages, llm.Message{Role: llm.RoleTool, Results: make([]llm.ToolResult, len(e.Calls))})
		}
		x.Answer = strings.TrimSpace(x.Answer + paragraphBreak + e.Text)
	case session.ToolResult:
		calls, results := x.getLastStep()
		if i := slices.IndexFunc(calls, func(c llm.ToolCall) bool { return c.ID == e.Tool.CallID }); i >= 0 {
			results[i] = *e.Tool
			results[i].Name = calls[i].Name // the dispatcher's, if the model called that
			if len(e.Tool.Images) > 0 {
				x.dropOlderImages()
			} else if e.HasImages {
				x.imageSources = append(x.imageSources, imageSource{len(x.messages) - 1, i, e.Attachments})
			}
		}
	case session.Ask:
		x.approvals = e.Approvals
	case session.Failed:
		x.failed = true
	default:
	}
}

func mapCalls(calls []llm.ToolCall, convert func(llm.ToolCall) llm.ToolCall) (converted []llm.ToolCall) {
	for _, call := range calls {
		converted = append(converted, convert(call))
	}
	return converted
}

// getLastStep returns the exchange's trailing tool calls, and the result slot of each.
func (x *Exchange) getLastStep() ([]llm.ToolCall, []llm.ToolResult) {
	n := len(x.messages)
	if x.messages[n-1].Role != llm.RoleTool {
		return nil, nil
	}
	return x.messages[n-2].Calls, x.messages[n-1].Results
}

// listOpenCalls returns the calls that have no result yet.
func (x *Exchange) listOpenCalls() (open []llm.ToolCall) {
	calls, results := x.getLastStep()
	for i, call := range calls {
		if results[i].CallID == "" {
			if call.IsDispatched {
				call = tool.UnwrapCall(call)
			}
			open = append(open, call)
		}
	}
	return open
}

// prepareForReplay completes the exchanges in history, because models reject a call that has no result.
func prepareForReplay(history []Exchange) []Exchange {
	// A message that the model rejected would also fail every later turn.
	history = slices.DeleteFunc(history, func(x Exchange) bool { return x.failed && len(x.messages) == 1 })
	for i := range history {
		for _, call := range history[i].listOpenCalls() { // the user sent a new message instead of answering
			history[i].applyEvent(newErrorResult(call, notApprovedText))
		}
		// Without an answer, the question would merge with the next message, and the model might resume the interrupted
		// request.
		if m := history[i].messages; m[len(m)-1].Role != llm.RoleAssistant {
			history[i].applyEvent(session.Event{Type: session.Assistant, Text: missingAnswerText})
		}
	}
	return history
}

// buildClosingEvents returns the events that complete an aborted turn's partial message and open tool calls.
func buildClosingEvents(rows []session.Row) (events []session.Event) {
	var partial strings.Builder
	for _, row := range rows {
		if row.Event.Type == session.Delta {
			partial.WriteString(row.Event.Text)
		} else {
			partial.Reset()
		}
	}
	if partial.Len() > 0 {
		events = append(events, session.Event{Type: session.Assistant, Text: partial.String()})
	}
	for _, x := range buildExchanges(rows) {
		for _, call := range x.listOpenCalls() {
			events = append(events, newErrorResult(call, unknownOutcomeText))
		}
	}
	return events
}

func newErrorResult(call llm.ToolCall, message string) session.Event {
	return session.Event{
		Type: session.ToolResult,
		Tool: &llm.ToolResult{CallID: call.ID, Name: call.Name, Output: message, IsError: true},
	}
}
