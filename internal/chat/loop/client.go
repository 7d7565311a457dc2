package loop

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

// ClientOptions is what an API client that runs tools of its own adds to a Plan. A call to a tool with IsClient ends the
// turn with llm.FinishToolCalls and stays open, and a later turn of the same exchange supplies its result.
type ClientOptions struct {
	RequireCall bool // every step must call a tool, so that the turn ends with a call to a client tool
	SingleCall  bool // the turn ends with at most one open call

	Results map[int]llm.ToolResult // by the index of each call among the open ones
	Steps   []llm.Message          // calls and results that follow the question, and that the session does not store
}

// Tool results that the model receives for a call that the client does not receive.
const (
	singleCallText      = "Not run: this tool cannot run in parallel with another. Call it again if you still need it."
	clientCallAbortText = "Not run: the turn ended before the client received this call."
)

// WithSteps returns x with steps, which are calls and their results, directly after its question.
func (x Exchange) WithSteps(steps []llm.Message) Exchange {
	x.messages = slices.Concat(x.messages[:1], steps, x.messages[1:])
	return x
}

// GetQuestionSeq returns the sequence number of the User event that started the current exchange.
func (c Conversation) GetQuestionSeq() int64 { return c.loop.current.seq }

// applyClientResults adds the client's steps and results to the current exchange. If an earlier attempt failed, the
// exchange continues after that attempt's last tool result, so that no call runs twice.
func (l *loop) applyClientResults(input session.Input) {
	client := l.plan.Client
	if input.HasClientResults() {
		for last := len(l.current.messages) - 1; l.current.messages[last].Role == llm.RoleAssistant; last-- {
			l.current.messages = l.current.messages[:last]
		}
		for i, call := range l.resumed {
			if result, found := client.Results[i]; found {
				result.CallID, result.Name, result.Output = call.ID, call.Name, l.truncateOutput(result.Output)
				l.emitEvent(session.Event{Type: session.ToolResult, Tool: &result})
			} else {
				l.emitEvent(newErrorResult(call, "The client sent no result for this call."))
			}
		}
	}
	for _, m := range client.Steps {
		for i, result := range m.Results {
			m.Results[i].Output = l.truncateOutput(result.Output)
		}
	}
	if len(client.Steps) > 0 {
		l.current = l.current.WithSteps(client.Steps)
	}
}

// partitionByExecutor splits calls into those that the server handles, including invalid ones, and those that the client
// runs.
func (l *loop) partitionByExecutor(calls []llm.ToolCall) (serverCalls, clientCalls []llm.ToolCall) {
	for _, call := range calls {
		switch t, _, err := l.resolveCall(call); {
		case err != nil || !t.IsClient:
			serverCalls = append(serverCalls, call)
		case l.plan.Client.SingleCall && len(clientCalls) > 0:
			l.emitEvent(newErrorResult(call, singleCallText))
		default:
			clientCalls = append(clientCalls, call)
		}
	}
	return serverCalls, clientCalls
}

// abortClientCalls closes calls, which the client will not receive.
func (l *loop) abortClientCalls(calls []llm.ToolCall) {
	for _, call := range calls {
		l.emitEvent(newErrorResult(call, clientCallAbortText))
	}
}

// publishJSONReply publishes and returns the text of reply in a turn with a response format, whose deltas are withheld.
// A step that calls tools has no text, and a final one has only its JSON, without the code fence that some models add.
func (l *loop) publishJSONReply(reply llm.Reply, generateErr error) (text string, err error) {
	if generateErr != nil || len(reply.Message.Calls) > 0 {
		return "", generateErr
	}
	text = strings.TrimSpace(reply.Message.Text)
	if _, fenced, found := strings.Cut(text, "```"); found && !jsontext.Value(text).IsValid() {
		if content, _, found := strings.CutLast(fenced, "```"); found {
			text = strings.TrimSpace(strings.TrimPrefix(content, "json"))
		}
	}
	if !reply.IsTruncated() && !jsontext.Value(text).IsValid() {
		return "", apperr.Upstream.New("The model's reply is not the JSON that response_format requires: %.200q", text)
	}
	l.turn.appendText(text)
	return text, nil
}
