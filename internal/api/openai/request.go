package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/chat/turn"
	"roost/internal/llm"
)

type completionRequest struct {
	Model         string              `json:"model" example:"acme/handbook"`
	Messages      []completionMessage `json:"messages"`
	Stream        bool                `json:"stream,omitempty"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage,omitempty"`
	} `json:"stream_options,omitzero" required:"false"`
	User             string `json:"user,omitempty" doc:"Whom the client speaks for. No two share a session."`
	SafetyIdentifier string `json:"safety_identifier,omitempty" doc:"The same as user."`

	Tools             []clientTool    `json:"tools,omitempty" doc:"Tools that the client runs."`
	ToolChoice        *toolChoice     `json:"tool_choice,omitempty"`
	ParallelToolCalls *bool           `json:"parallel_tool_calls,omitempty"`
	ResponseFormat    *responseFormat `json:"response_format,omitempty"`

	Parameters map[string]any `json:",embed" hidden:"true"` // all the other fields
}

type completionMessage struct {
	Role         string               `json:"role" enum:"system,developer,user,assistant,tool"`
	Content      content              `json:"content,omitempty"`
	ToolCalls    []completionToolCall `json:"tool_calls,omitempty"`
	ToolCallID   string               `json:"tool_call_id,omitempty"`
	FunctionCall any                  `json:"function_call,omitempty" hidden:"true"`
}

// content is a list of parts. A JSON string is shorthand for one text part.
type content []contentPart

type contentPart struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Refusal  string `json:"refusal"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url"`
}

func (c *content) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '"' {
		return json.UnmarshalDecode(in, (*[]contentPart)(c))
	}
	*c = content{{Type: "text"}}
	return json.UnmarshalDecode(in, &(*c)[0].Text)
}

func (content) Schema(huma.Registry) *huma.Schema {
	parts := &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}}
	return &huma.Schema{Description: "Text, or parts of type text and image_url.", OneOf: []*huma.Schema{{Type: huma.TypeString}, parts}}
}

const deprecatedFunctions = "is not supported: use tools and tool_calls, which replace functions and function_call"

var (
	// modelOptions go to the agent's model.
	modelOptions = []string{
		"temperature", "top_p", "top_k", "min_p", "max_tokens", "max_completion_tokens", "stop", "seed",
		"frequency_penalty", "presence_penalty", "repetition_penalty", "reasoning_effort",
	}
	// ignoredParameters do not affect the answer: they concern OpenAI's own storage.
	ignoredParameters = []string{"store", "metadata", "prompt_cache_key", "prompt_cache_retention"}
	// defaultValues lists, as JSON, the values of each parameter that match the default behavior.
	defaultValues = map[string][]string{
		"n": {"1"}, "logprobs": {"false"}, "top_logprobs": {"0"}, "logit_bias": {"{}"},
		"functions": {"[]"}, "function_call": {`"auto"`, `"none"`}, "modalities": {`["text"]`},
		"service_tier": {`"auto"`, `"default"`}, "verbosity": {`"medium"`},
	}
)

// extractModelOptions returns the parameters for the model, and rejects any that would otherwise be silently ignored.
func (q completionRequest) extractModelOptions() (map[string]any, error) {
	options := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(q.Parameters)) {
		value, field := q.Parameters[name], httpx.Field(name)
		switch allowed := defaultValues[name]; {
		case value == nil || slices.Contains(ignoredParameters, name):
		case slices.Contains(modelOptions, name):
			if err := llm.CheckOptions(map[string]any{name: value}); err != nil {
				return nil, field.Reject("is invalid. " + strings.TrimSuffix(err.Error(), "."))
			}
			options[name] = value
		case allowed == nil:
			return nil, field.Reject("is not supported")
		default:
			if encoded, _ := httpx.Marshal(value); slices.Contains(allowed, string(encoded)) {
				continue
			} else if name == "functions" {
				return nil, field.Reject(deprecatedFunctions)
			}
			return nil, field.Reject("is supported only as " + strings.Join(allowed, " or "))
		}
	}
	return options, nil
}

// toRelayed validates and converts the request. It does not check that the model exists.
func (q completionRequest) toRelayed() (r turn.Relayed, err error) {
	if q.Model == "" {
		return r, httpx.Field("model").Reject("is required")
	}
	if r.Options, err = q.extractModelOptions(); err != nil {
		return r, err
	}
	if err = q.convertTools(&r); err != nil {
		return r, err
	}
	if r.ResponseFormat, err = q.ResponseFormat.toModelFormat(); err != nil {
		return r, err
	}
	messages, instructions, err := convertMessages(q.Messages)
	if err != nil {
		return r, err
	}
	for i, m := range messages {
		if m.Role == llm.RoleUser {
			r.Messages, r.Steps = messages[:i+1], messages[i+1:]
		}
	}
	if len(r.Messages) == 0 {
		return r, httpx.Field("messages").Reject("must include a message from the user that is not empty")
	}
	r.Instructions, r.EndUser = strings.TrimSpace(strings.Join(instructions, "\n\n")), cmp.Or(q.SafetyIdentifier, q.User)
	separateClientText(&r)
	return r, nil
}

// convertMessages separates the instructions from the conversation. It drops empty messages, and groups the results of each
// assistant message's calls in one message, in the order of the calls.
func convertMessages(input []completionMessage) (messages []llm.Message, instructions []string, err error) {
	var endsWithInput bool
	var callMessageIndex int
	openCalls := map[string]*llm.ToolResult{}
	newMissingResultError := func() error {
		return getMessageField(callMessageIndex, "tool_calls").Reject("must be followed by a tool message for each call")
	}
	for i, m := range input {
		message, err := m.toMessage(i)
		if err != nil {
			return nil, nil, err
		}
		isEmpty := message.Text == "" && len(message.Images)+len(message.Calls) == 0
		switch {
		case message.Role == "":
			instructions = append(instructions, message.Text)
			continue
		case message.Role == llm.RoleTool:
			result := openCalls[m.ToolCallID]
			if result == nil {
				return nil, nil, getMessageField(i, "tool_call_id").Reject("must be the id of an unanswered call in the preceding assistant message")
			}
			result.Output, result.Images = message.Text, message.Images
			delete(openCalls, m.ToolCallID)
		case len(openCalls) > 0:
			return nil, nil, newMissingResultError()
		case !isEmpty && !attachToolImages(messages, message):
			messages = append(messages, message)
		}
		if len(message.Calls) > 0 {
			results := make([]llm.ToolResult, len(message.Calls))
			for j, call := range message.Calls {
				if call.ID == "" || openCalls[call.ID] != nil {
					return nil, nil, getMessageField(i, "tool_calls[%d].id", j).Reject("must be unique in its message, and not empty")
				}
				results[j], openCalls[call.ID] = llm.ToolResult{CallID: call.ID, Name: call.Name}, &results[j]
			}
			messages, callMessageIndex = append(messages, llm.Message{Role: llm.RoleTool, Results: results}), i
		}
		endsWithInput = message.Role == llm.RoleTool || message.Role == llm.RoleUser && !isEmpty
	}
	if len(openCalls) > 0 {
		return nil, nil, newMissingResultError()
	} else if !endsWithInput {
		return nil, nil, httpx.Field("messages").Reject("must end with a tool result, or a message from the user that is not empty")
	}
	return messages, instructions, nil
}

func getMessageField(index int, format string, args ...any) httpx.Field {
	return httpx.Field(fmt.Sprintf("messages[%d].", index) + fmt.Sprintf(format, args...))
}

// toMessage converts m, the message at index in its request. System and developer messages get an empty role.
func (m completionMessage) toMessage(index int) (message llm.Message, err error) {
	switch {
	case m.FunctionCall != nil:
		return message, getMessageField(index, "function_call").Reject(deprecatedFunctions)
	case m.Role == "user" || m.Role == "assistant" || m.Role == "tool":
		message.Role = llm.Role(m.Role)
	case m.Role != "system" && m.Role != "developer":
		return message, getMessageField(index, "role").Reject("must be system, developer, user, assistant or tool")
	}
	for i, call := range m.ToolCalls {
		if message.Role != llm.RoleAssistant {
			return message, getMessageField(index, "tool_calls").Reject("is allowed only in an assistant message")
		} else if !namePattern.MatchString(call.Function.Name) {
			return message, getMessageField(index, "tool_calls[%d].function.name", i).Reject(invalidName)
		}
		message.Calls = append(message.Calls, llm.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	var texts []string
	for i, part := range m.Content {
		switch {
		case part.Type == "text" || part.Type == "refusal":
			texts = append(texts, cmp.Or(part.Text, part.Refusal))
		case part.Type == "image_url" && (message.Role == llm.RoleUser || message.Role == llm.RoleTool):
			image, expected := decodeImageURL(part.ImageURL.URL)
			if expected != "" {
				return message, getMessageField(index, "content[%d].image_url.url", i).Reject("must be " + expected)
			}
			message.Images = append(message.Images, image)
		default:
			return message, getMessageField(index, "content[%d].type", i).Reject("must be text or, from the user or a tool, image_url")
		}
	}
	if message.Text = strings.Join(texts, "\n"); strings.TrimSpace(message.Text) == "" {
		message.Text = ""
	}
	return message, nil
}

// decodeImageURL decodes the image in url, or returns a description of the expected format.
func decodeImageURL(url string) (image llm.Image, expected string) {
	header, encoded, found := strings.Cut(url, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !found || err != nil || !strings.HasPrefix(header, "data:") {
		return image, "a data: URL in base64, since Roost fetches no images"
	}
	return turn.ParseImage(data)
}
