package trial

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"
	"time"

	"roost/internal/chat/loop"
	"roost/internal/knowledge/search"
	"roost/internal/session"
)

type chatReply struct {
	Input     string           `json:"input"`
	Output    string           `json:"output"`
	Response  string           `json:"response" doc:"The same as output."`
	Status    string           `json:"status,omitempty" enum:"paused,interrupted" doc:"Left out if the answer is whole."`
	Metadata  chatMetadata     `json:"metadata"`
	Sources   []search.Passage `json:"sources"`
	ToolCalls []toolCall       `json:"tool_calls"`
}

type chatMetadata struct {
	Model        string `json:"model"`
	Provider     string `json:"provider"`
	SessionID    string `json:"session_id"`
	TurnID       string `json:"turn_id"`
	InputSeq     int64  `json:"input_seq,omitempty" doc:"Only if the status is paused. Send it with approve."`
	ResponseTime int64  `json:"response_time" doc:"In milliseconds."`
	Usage        usage  `json:"usage"`
	FinishReason string `json:"finish_reason"`

	UnavailableServers []session.UnavailableServer `json:"unavailable_servers,omitempty" doc:"The MCP servers whose tools the turn lacked."`
}

type usage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
}

type toolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments any    `json:"arguments,omitempty" doc:"An object, or the model's text if that was not JSON."`
	Status    string `json:"status" enum:"running,completed,failed,pending"`
	Output    string `json:"output" doc:"While the call is pending, the question to answer."`
}

func (c chatCall) buildReply(outcome loop.Outcome) chatReply {
	end, tokenUsage := outcome.End, outcome.End.Usage
	r := chatReply{
		Input: c.Query, Output: end.Result, Response: end.Result, Sources: outcome.Sources,
		Metadata: chatMetadata{
			Model: end.Model, Provider: end.Provider, SessionID: cmp.Or(c.SessionID, c.turn.SessionID), TurnID: c.turn.ID(),
			ResponseTime: time.Since(c.startedAt).Milliseconds(), FinishReason: string(end.Finish),
			Usage: usage{tokenUsage.Prompt, tokenUsage.Completion, tokenUsage.Prompt + tokenUsage.Completion}, UnavailableServers: end.UnavailableServers,
		},
	}
	switch end.Type {
	case session.Ask:
		r.Status, r.Metadata.InputSeq = "paused", c.turn.InputSeq
	case session.Interrupted:
		r.Status, r.Metadata.FinishReason = "interrupted", "interrupted"
	default:
	}
	for _, call := range outcome.Calls {
		view := newToolCall(call)
		view.Arguments = parseArguments(call.Arguments)
		for _, approval := range end.Approvals {
			if call.Result == nil && approval.Call.ID == call.ID {
				view.Output = approval.Question
			}
		}
		r.ToolCalls = append(r.ToolCalls, view)
	}
	return r
}

func newToolCall(call loop.Call) toolCall {
	result := call.Result
	if result == nil {
		return toolCall{ID: call.ID, Name: call.Name, Status: "pending"}
	}
	view := toolCall{ID: result.CallID, Name: result.Name, Status: "completed", Output: result.Output}
	if result.IsError {
		view.Status = "failed"
	}
	return view
}

func parseArguments(text string) any {
	if text = cmp.Or(strings.TrimSpace(text), "{}"); jsontext.Value(text).IsValid() {
		return jsontext.Value(text)
	}
	return text
}
