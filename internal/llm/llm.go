// Package llm defines the provider-independent conversation types and the set of providers that a server can use. Only its
// leaf packages import a vendor's SDK.
package llm

import (
	"context"
	"encoding/json/jsontext"
	"errors"
)

// ErrTooLong is in the chain of an error from Generate when the request did not fit the model's context.
var ErrTooLong = errors.New("the conversation is too long for the model")

// TooLongError is an ErrTooLong with the figures that the provider's rejection stated. A figure that it omitted is zero.
type TooLongError struct {
	ContextSize  int // the model's limit, in tokens
	PromptTokens int // the size of the rejected request
}

func (e *TooLongError) Error() string { return ErrTooLong.Error() }
func (e *TooLongError) Unwrap() error { return ErrTooLong }

// ErrKeyRejected is in the chain of an error from a provider that does not accept its key.
var ErrKeyRejected = errors.New("refused the key")

// A Model produces the next assistant message. It is safe for concurrent use.
type Model interface {
	// Generate always streams: it calls onDelta, from the calling goroutine, as text arrives.
	// With an error, the reply holds whatever text and usage arrived before it, and no tool calls.
	Generate(ctx context.Context, req Request, onDelta func(Delta)) (Reply, error)
}

// Request is the input to one model call.
type Request struct {
	System     string
	Messages   []Message // consecutive messages may share a role
	Tools      []Tool
	ToolChoice ToolChoice
	Options    map[string]any // an agent's modelOptions: temperature, max_tokens and so on
	CacheKey   string         // the same for requests that share a prefix

	ResponseFormat *ResponseFormat // nil for free text
}

// ResponseFormat constrains a reply's text to a JSON object.
type ResponseFormat struct {
	Name   string         `json:"name,omitempty"`
	Schema jsontext.Value `json:"schema,omitzero"` // nil accepts any object
	Strict bool           `json:"strict,omitzero"`
}

// ToolChoice says whether the model may, must or must not call a tool.
type ToolChoice int

// The tool choices.
const (
	ToolsOptional ToolChoice = iota
	ToolsRequired
	ToolsForbidden
)

// Role says who a message is from.
type Role string

// The roles. A RoleTool message has one result per call of the preceding assistant message, in the same order.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation. It round-trips through JSON without loss.
type Message struct {
	Role    Role         `json:"role"`
	Text    string       `json:"text,omitempty"`
	Images  []Image      `json:"images,omitempty"` // on a user's message
	Calls   []ToolCall   `json:"calls,omitempty"`
	Results []ToolResult `json:"results,omitempty"`
	Native  *Native      `json:"native,omitempty"`
}

// Image is an image attached to a message.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// Native is an assistant message in its provider's format, including the reasoning and signatures that must be sent back.
// Only the same provider and model replay it; others use Message.Text and Message.Calls.
type Native struct {
	Provider string         `json:"provider"`
	Model    string         `json:"model"`
	Data     jsontext.Value `json:"data"`

	PrefixHash      string `json:"prefixHash,omitempty"`     // identifies the request that the message answered
	DiscardsEarlier bool   `json:"discardsEarlier,omitzero"` // the provider rejected the Native of earlier messages
}

// Tool describes a tool to a model.
type Tool struct {
	Name        string // matches ^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$
	Description string
	Schema      jsontext.Value // any JSON Schema of an object; each provider adapts it to what its API accepts
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID        string `json:"id"` // never empty, and unique within its message
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // raw model output, so not always valid JSON

	IsDispatched bool `json:"dispatched,omitzero" doc:"The model made this call through call_tool."`
}

// ToolResult is the result of a ToolCall.
type ToolResult struct {
	CallID  string `json:"callId"`
	Name    string `json:"name"`
	Output  string `json:"output"`
	IsError bool   `json:"isError,omitempty"`

	Images []Image `json:"images,omitempty"`
}

// Delta is a streamed chunk of a reply.
type Delta struct {
	Text string
}

// Reply is the output of one model call.
type Reply struct {
	Message Message
	Usage   Usage
	Finish  FinishReason

	HasReasoning bool // the model generated reasoning, which is never in Message.Text
}

// FinishReason says why a model stopped.
type FinishReason string

// The finish reasons, with OpenAI's values.
const (
	FinishStop      FinishReason = "stop"
	FinishToolCalls FinishReason = "tool_calls"
	FinishLength    FinishReason = "length"
	FinishFiltered  FinishReason = "content_filter"
)

// Usage counts tokens. Prompt includes Cached, and Completion includes reasoning.
type Usage struct {
	Prompt     int64 `json:"promptTokens"`
	Cached     int64 `json:"cachedTokens"`
	Completion int64 `json:"completionTokens"`
}

// Add adds v to u.
func (u *Usage) Add(v Usage) {
	u.Prompt += v.Prompt
	u.Cached += v.Cached
	u.Completion += v.Completion
}
