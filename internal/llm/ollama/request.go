package ollama

import (
	"encoding/json/jsontext"
	"strings"

	"roost/internal/llm"
	"roost/internal/llm/remote"
)

type chatRequest struct {
	Model    string         `json:"model"`
	Tools    []tool         `json:"tools,omitempty"`
	Messages []message      `json:"messages"`
	Format   jsontext.Value `json:"format,omitzero"`
	Think    any            `json:"think,omitzero"` // a bool or a level
	Options  options        `json:"options"`

	// Both default to true, which drops the oldest tokens of a prompt, or of a reply in progress, without an error.
	Truncate bool `json:"truncate"`
	Shift    bool `json:"shift"`
}

type options struct {
	NumCtx           int      `json:"num_ctx"`
	NumPredict       *int64   `json:"num_predict,omitzero"`
	Temperature      *float64 `json:"temperature,omitzero"`
	TopP             *float64 `json:"top_p,omitzero"`
	TopK             *int64   `json:"top_k,omitzero"`
	MinP             *float64 `json:"min_p,omitzero"`
	FrequencyPenalty *float64 `json:"frequency_penalty,omitzero"`
	PresencePenalty  *float64 `json:"presence_penalty,omitzero"`
	RepeatPenalty    *float64 `json:"repeat_penalty,omitzero"`
	Seed             *int64   `json:"seed,omitzero"`
	Stop             []string `json:"stop,omitempty"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string        `json:"name"`
		Description string        `json:"description"`
		Parameters  remote.Schema `json:"parameters"`
	} `json:"function"`
}

type message struct {
	Role     llm.Role   `json:"role"`
	Content  string     `json:"content"`
	Thinking string     `json:"thinking,omitempty"`
	Images   [][]byte   `json:"images,omitempty"`
	Calls    []toolCall `json:"tool_calls,omitempty"`
	ToolName string     `json:"tool_name,omitempty"`
	CallID   string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string       `json:"id,omitempty"`
	Function functionCall `json:"function"`
}

type functionCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// nativeMessage is the Data of an llm.Native.
type nativeMessage struct {
	Thinking string `json:"thinking"`
}

func newChatRequest(call *remote.Call, info modelInfo, contextSize int) *chatRequest {
	o := call.Options
	req := &chatRequest{Model: call.Model, Options: options{
		NumCtx: contextSize, NumPredict: o.MaxTokens, Temperature: o.Temperature, TopP: o.TopP, TopK: o.TopK, MinP: o.MinP,
		FrequencyPenalty: o.FrequencyPenalty, PresencePenalty: o.PresencePenalty, RepeatPenalty: o.RepetitionPenalty,
		Seed: o.Seed, Stop: o.Stop,
	}}
	if info.capabilities.mayInclude("thinking") {
		req.Think = selectThinking(o)
	}
	if format := call.ResponseFormat; format != nil {
		if req.Format = format.Schema; len(req.Format) == 0 {
			req.Format = jsontext.Value(`"json"`)
		}
	}

	call.ReplaceForcedToolCall() // the API has no tool choice
	if call.ToolChoice != llm.ToolsForbidden {
		for _, t := range call.Tools {
			req.Tools = append(req.Tools, newTool(t))
		}
	}

	if call.System != "" {
		req.Messages = append(req.Messages, message{Role: "system", Content: call.System})
	}
	for _, m := range call.Messages {
		req.Messages = appendMessage(req.Messages, m, info.capabilities.mayInclude("vision"))
	}
	return req
}

// selectThinking returns the value of think, or nil for the model's default.
func selectThinking(o llm.Options) any {
	switch o.ReasoningEffort {
	case "none":
		return false
	case "minimal", "low":
		return "low"
	case "medium":
		return "medium"
	case "high", "xhigh", "max":
		return "high"
	}
	if o.ThinkingBudget != nil {
		return *o.ThinkingBudget != 0
	}
	return nil
}

func newTool(t llm.Tool) tool {
	out := tool{Type: "function"}
	out.Function.Name, out.Function.Description, out.Function.Parameters = t.Name, t.Description, remote.NormalizeToolSchema(t.Schema)
	// Ollama decodes each property into a struct, so a boolean schema fails the request.
	remote.WalkSchema(out.Function.Parameters, func(s remote.Schema) {
		properties, _ := s["properties"].(remote.Schema)
		for name, property := range properties {
			if _, isBoolean := property.(bool); isBoolean {
				properties[name] = remote.Schema{}
			}
		}
	})
	return out
}

// appendMessage appends m, or one message for each of its results.
func appendMessage(messages []message, m llm.Message, hasVision bool) []message {
	for _, result := range m.Results {
		out := message{Role: m.Role, Content: result.Output, ToolName: result.Name, CallID: result.CallID}
		if result.IsError {
			out.Content = "Error: " + out.Content
		}
		out.attachImages(result.Images, hasVision)
		messages = append(messages, out)
	}
	if m.Role == llm.RoleTool {
		return messages
	}
	var native nativeMessage
	remote.DecodeNative(m, &native)
	out := message{Role: m.Role, Content: m.Text, Thinking: native.Thinking}
	out.attachImages(m.Images, hasVision)
	for _, call := range m.Calls {
		out.Calls = append(out.Calls, toolCall{ID: call.ID, Function: functionCall{Name: call.Name, Arguments: remote.NormalizeArguments(call)}})
	}
	return append(messages, out)
}

// attachImages replaces the images with a note unless hasVision. Ollama would ignore them or fail, depending on the model.
func (m *message) attachImages(images []llm.Image, hasVision bool) {
	if len(images) > 0 && !hasVision {
		m.Content = strings.TrimSpace(m.Content + "\n\n(An image was omitted, because this model cannot view images.)")
		return
	}
	for _, image := range images {
		m.Images = append(m.Images, image.Data)
	}
}
