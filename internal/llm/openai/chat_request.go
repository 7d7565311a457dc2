package openai

import (
	"cmp"

	"roost/internal/llm"
	"roost/internal/llm/remote"
)

// chatRequest omits unset fields, since some servers reject unknown ones.
type chatRequest struct {
	Model         string        `json:"model"`
	Tools         []chatTool    `json:"tools,omitempty"`
	Messages      []chatMessage `json:"messages"`
	ToolChoice    string        `json:"tool_choice,omitempty"`
	Stream        bool          `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	ResponseFormat struct {
		Type       string              `json:"type"`
		JSONSchema *llm.ResponseFormat `json:"json_schema,omitzero"`
	} `json:"response_format,omitzero"`

	Temperature         *float64 `json:"temperature,omitzero"`
	TopP                *float64 `json:"top_p,omitzero"`
	TopK                *int64   `json:"top_k,omitzero"`
	MinP                *float64 `json:"min_p,omitzero"`
	FrequencyPenalty    *float64 `json:"frequency_penalty,omitzero"`
	PresencePenalty     *float64 `json:"presence_penalty,omitzero"`
	RepetitionPenalty   *float64 `json:"repetition_penalty,omitzero"`
	RepeatPenalty       *float64 `json:"repeat_penalty,omitzero"` // llama.cpp's name for it
	MaxTokens           *int64   `json:"max_tokens,omitzero"`
	MaxCompletionTokens *int64   `json:"max_completion_tokens,omitzero"`
	Seed                *int64   `json:"seed,omitzero"`
	Stop                []string `json:"stop,omitempty"`
	ReasoningEffort     string   `json:"reasoning_effort,omitempty"`
}

type chatTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string        `json:"name"`
		Description string        `json:"description,omitempty"`
		Parameters  remote.Schema `json:"parameters"`
	} `json:"function"`
}

type chatMessage struct {
	Role    llm.Role `json:"role"`
	Content any      `json:"content"` // a string, or parts
	chatReasoning
	Calls  []chatCall `json:"tool_calls,omitempty"`
	CallID string     `json:"tool_call_id,omitempty"`
}

type chatCall struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`

	ExtraContent map[string]any `json:"extra_content,omitempty"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func newChatRequest(call *remote.Call) *chatRequest {
	o := call.Options
	req := &chatRequest{
		Model: call.Model, ToolChoice: formatToolChoice(call), Stream: !call.Quirks.NoStreaming,
		Temperature: o.Temperature, TopP: o.TopP, TopK: o.TopK, MinP: o.MinP,
		FrequencyPenalty: o.FrequencyPenalty, PresencePenalty: o.PresencePenalty,
		RepetitionPenalty: o.RepetitionPenalty, RepeatPenalty: o.RepetitionPenalty,
		MaxTokens: o.MaxTokens, Seed: o.Seed, Stop: o.Stop, ReasoningEffort: o.ReasoningEffort,
	}
	req.StreamOptions.IncludeUsage = req.Stream && !call.Quirks.NoStreamOptions
	if call.Quirks.NeedsMaxCompletionTokens {
		req.MaxTokens, req.MaxCompletionTokens = nil, o.MaxTokens
	}
	if format := call.ResponseFormat; format != nil {
		req.ResponseFormat.Type = "json_object"
		if len(format.Schema) > 0 {
			req.ResponseFormat.Type = "json_schema"
			req.ResponseFormat.JSONSchema = &llm.ResponseFormat{Name: cmp.Or(format.Name, defaultFormatName), Schema: format.Schema, Strict: format.Strict}
		}
	}
	for _, tool := range call.Tools {
		t := chatTool{Type: "function"}
		t.Function.Name, t.Function.Description = tool.Name, tool.Description
		t.Function.Parameters = remote.NormalizeToolSchema(tool.Schema)
		req.Tools = append(req.Tools, t)
	}
	req.Messages = make([]chatMessage, 0, len(call.Messages)+1)
	if call.System != "" {
		req.Messages = append(req.Messages, chatMessage{Role: "system", Content: call.System})
	}
	for _, m := range call.Messages {
		if m.Role != llm.RoleTool {
			req.Messages = append(req.Messages, newChatMessage(m))
		}
		for _, result := range m.Results {
			req.Messages = append(req.Messages, chatMessage{Role: m.Role, Content: formatToolOutput(result), CallID: result.CallID})
		}
	}
	return req
}

func newChatMessage(m llm.Message) chatMessage {
	out := chatMessage{Role: m.Role, Content: m.Text}
	for _, call := range m.Calls {
		// A server parses the arguments to fill its chat template, and rejects the request if they are malformed.
		function := chatFunction{Name: call.Name, Arguments: string(remote.NormalizeArguments(call))}
		out.Calls = append(out.Calls, chatCall{ID: call.ID, Type: "function", Function: function})
	}
	if m.Native != nil { // avoids allocating for every message of a long history
		var native chatNative
		if !remote.DecodeNative(m, &native) {
			remote.DecodeNative(m, &native.Reasoning.ReasoningContent) // the first release stored a string
		}
		out.chatReasoning = native.Reasoning
		for i := range min(len(out.Calls), len(native.ExtraContent)) {
			out.Calls[i].ExtraContent = native.ExtraContent[i]
		}
	}
	if len(m.Images) > 0 {
		var parts []map[string]any
		for _, image := range m.Images {
			parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]any{"url": encodeDataURL(image)}})
		}
		if m.Text != "" {
			parts = append(parts, map[string]any{"type": "text", "text": m.Text})
		}
		out.Content = parts
	}
	return out
}
