// Package session owns stored conversations: sessions, their turns, and their sequence-numbered events.
package session

import (
	"roost/internal/agent/definition"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

// Type identifies what an event records.
type Type string

// A turn starts with one input, and ends with one terminal event.
const (
	User   Type = "user"   // input: a user's message, in Text, and its Attachments
	Answer Type = "answer" // input: a user's answer to an Ask, in Approve; without it, an API client's tool results follow
	Start  Type = "start"  // input: empty, as the agent starts; clients see it in place of a User event with IsServerPrompt

	Context    Type = "context"     // the message as the model was given it, in Text, and the Sources retrieved for it
	Delta      Type = "delta"       // Text that arrived since the last delta; the next Assistant event repeats it
	Assistant  Type = "assistant"   // a complete model message: Text and Calls
	ToolResult Type = "tool_result" // Tool, and the Sources that it quotes

	Complete    Type = "complete"    // terminal
	Ask         Type = "ask"         // terminal: Approvals wait for an Answer
	Interrupted Type = "interrupted" // terminal: stopped by a user or by server shutdown
	Failed      Type = "failed"      // terminal: Error holds the cause
)

// IsTerminal reports whether an event of this type ends its turn.
func (t Type) IsTerminal() bool { return t == Complete || t == Ask || t == Interrupted || t == Failed }

// Event is one entry of a session. Its Type determines which fields are set.
type Event struct {
	Type           Type             `json:"type" enum:"user,answer,start,context,delta,assistant,tool_result,complete,ask,interrupted,failed"`
	Text           string           `json:"text,omitempty"`
	Attachments    []Attachment     `json:"attachments,omitempty"`
	IsServerPrompt bool             `json:"cue,omitzero" hidden:"true"` // the server generated Text, since a model needs a user message
	Approve        *bool            `json:"approve,omitzero"`
	Calls          []llm.ToolCall   `json:"calls,omitempty"`
	Native         *llm.Native      `json:"native,omitzero" hidden:"true"`
	Tool           *llm.ToolResult  `json:"tool,omitzero"`
	HasImages      bool             `json:"hasImages,omitzero" doc:"Of a tool result: the model was shown images, which are among its attachments."`
	Sources        []search.Passage `json:"sources,omitempty"`

	// Of terminal events:
	Result       string           `json:"result,omitempty"` // the model's full text in the turn
	Approvals    []Approval       `json:"approvals,omitempty"`
	Error        string           `json:"error,omitempty"`
	Revision     string           `json:"revision,omitempty"` // of the agent's directory during the turn
	Memory       string           `json:"memory,omitempty"`   // the agent's memory mode during the turn
	Provider     string           `json:"provider,omitempty"`
	Model        string           `json:"model,omitempty"`
	Finish       llm.FinishReason `json:"finishReason,omitempty"`
	Usage        llm.Usage        `json:"usage,omitzero"`
	AnswerDigest string           `json:"-"` // HashAnswer of Result, if a Thread may continue from it

	UnavailableServers []UnavailableServer `json:"unavailableServers,omitempty" doc:"Of a terminal event: the MCP servers whose tools the turn lacked."`

	ApprovableTools []definition.MCPTool `json:"approvableTools,omitempty" doc:"Of an ask: what an answer with alwaysAllow adds to approvedTools."`

	Exposure *Exposure `json:"exposure,omitzero" hidden:"true"` // nil if the turn did not record it, as after a crash
}

// Attachment is a file that came with a message, or that a tool made. It is in the session's work directory.
type Attachment struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// UnavailableServer is an MCP server that a turn could not use.
type UnavailableServer struct {
	Name  string `json:"name" doc:"In the agent's mcpServers."`
	Error string `json:"error"`
}

// Approval is a tool call that awaits a user's approval.
type Approval struct {
	Call     llm.ToolCall `json:"call"`
	Question string       `json:"question"`
}

// Row is a stored event.
type Row struct {
	Seq       int64 `json:"seq"`
	InputSeq  int64 `json:"inputSeq"` // the input whose turn it belongs to; 0 for the agent's first message
	Event     Event `json:"event"`
	CreatedAt int64 `json:"createdAt"`
}

// Exposure records what one turn gave its model. See tool.Exposure for the fields.
type Exposure struct {
	Private     bool     `json:"private,omitzero"`
	Untrusted   bool     `json:"untrusted,omitzero"`
	TrustedURLs []string `json:"trustedUrls,omitempty"`
}
