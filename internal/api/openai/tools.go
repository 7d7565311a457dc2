package openai

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/chat/turn"
	"roost/internal/llm"
)

const (
	maxClientTools = 128      // OpenAI's limit
	maxSchemaBytes = 64 << 10 // a tool's description and parameters together, or a response format's schema
)

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

const invalidName = "must be 1 to 64 letters, digits, underscores or hyphens"

// jsonSchema is a JSON Schema that reaches the model with its key order intact.
type jsonSchema struct{ jsontext.Value }

func (jsonSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "A JSON Schema."}
}

type clientTool struct {
	Type     string `json:"type" enum:"function"`
	Function struct {
		Name        string      `json:"name"`
		Description string      `json:"description,omitempty"`
		Parameters  *jsonSchema `json:"parameters,omitempty"`
	} `json:"function"`
}

// toolChoice is a tool_choice. A JSON string is shorthand for its Type.
type toolChoice struct {
	Type     string `json:"type"`
	Function struct {
		Name string `json:"name"`
	} `json:"function"`
	AllowedTools struct {
		Mode  string       `json:"mode"`
		Tools []clientTool `json:"tools"`
	} `json:"allowed_tools"`
}

func (c *toolChoice) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '"' {
		return json.UnmarshalDecode(in, &c.Type)
	}
	type fields toolChoice
	return json.UnmarshalDecode(in, (*fields)(c))
}

func (toolChoice) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "none, auto, required, or an object of type function or allowed_tools.", OneOf: []*huma.Schema{
		{Type: huma.TypeString}, {Type: huma.TypeObject, AdditionalProperties: true},
	}}
}

type completionToolCall struct {
	Index    *int   `json:"index,omitempty" doc:"Only in a stream."`
	ID       string `json:"id"`
	Type     string `json:"type" enum:"function"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func newToolCall(call llm.ToolCall) completionToolCall {
	c := completionToolCall{ID: call.ID, Type: "function"}
	c.Function.Name, c.Function.Arguments = call.Name, call.Arguments
	return c
}

type responseFormat struct {
	Type       string `json:"type" enum:"text,json_object,json_schema"`
	JSONSchema struct {
		Name   string      `json:"name"`
		Schema *jsonSchema `json:"schema,omitempty"`
		Strict bool        `json:"strict,omitempty"`
	} `json:"json_schema,omitzero" required:"false"`
}

// convertTools validates the request's tools and tool_choice, and sets those that the model may call in r.
func (q completionRequest) convertTools(r *turn.Relayed) error {
	if len(q.Tools) > maxClientTools {
		return httpx.Field("tools").Reject(fmt.Sprintf("has %d tools, and the limit is %d", len(q.Tools), maxClientTools))
	}
	isDefined := map[string]bool{}
	for i, t := range q.Tools {
		field := func(name string) httpx.Field { return httpx.Field(fmt.Sprintf("tools[%d].%s", i, name)) }
		f, schema := t.Function, jsontext.Value(`{"type":"object","properties":{}}`)
		if f.Parameters != nil {
			schema = f.Parameters.Value
		}
		switch {
		case t.Type != "function":
			return field("type").Reject("must be function")
		case !namePattern.MatchString(f.Name):
			return field("function.name").Reject(invalidName)
		case isDefined[f.Name]:
			return field("function.name").Reject("repeats the name of an earlier tool")
		case schema.Kind() != '{':
			return field("function.parameters").Reject("must be an object")
		case len(f.Description)+len(schema) > maxSchemaBytes:
			return field("function").Reject(fmt.Sprintf("exceeds %d bytes", maxSchemaBytes))
		}
		isDefined[f.Name], r.Tools = true, append(r.Tools, llm.Tool{Name: f.Name, Description: f.Description, Schema: schema})
	}
	r.SingleCall = q.ParallelToolCalls != nil && !*q.ParallelToolCalls
	if q.ToolChoice == nil {
		return nil
	}
	return q.ToolChoice.applyTo(r)
}

// applyTo removes the tools that c excludes from r.Tools, and sets r.RequireCall.
func (c toolChoice) applyTo(r *turn.Relayed) error {
	const field = httpx.Field("tool_choice")
	mode, allowedNames := c.Type, []string(nil)
	switch c.Type {
	case "function":
		mode, allowedNames = "required", []string{c.Function.Name}
	case "allowed_tools":
		mode, allowedNames = c.AllowedTools.Mode, []string{}
		for _, t := range c.AllowedTools.Tools {
			allowedNames = append(allowedNames, t.Function.Name)
		}
	}
	if mode != "none" && mode != "auto" && mode != "required" {
		return field.Reject("must be none, auto, required, a function, or allowed_tools with the mode auto or required")
	}
	for _, name := range allowedNames {
		if !slices.ContainsFunc(r.Tools, func(t llm.Tool) bool { return t.Name == name }) {
			return field.Reject(fmt.Sprintf("names the function %.64q, which is not in tools", name))
		}
	}
	r.Tools = slices.DeleteFunc(r.Tools, func(t llm.Tool) bool {
		return mode == "none" || allowedNames != nil && !slices.Contains(allowedNames, t.Name)
	})
	if r.RequireCall = mode == "required"; r.RequireCall && len(r.Tools) == 0 {
		return field.Reject("requires a tool call, but there is no tool to call")
	}
	return nil
}

// toModelFormat validates f, which may be nil. It returns nil for free text.
func (f *responseFormat) toModelFormat() (format *llm.ResponseFormat, err error) {
	switch {
	case f == nil || f.Type == "text":
	case f.Type == "json_object":
		format = &llm.ResponseFormat{}
	case f.Type != "json_schema":
		err = httpx.Field("response_format.type").Reject("must be text, json_object or json_schema")
	case !namePattern.MatchString(f.JSONSchema.Name):
		err = httpx.Field("response_format.json_schema.name").Reject(invalidName)
	case f.JSONSchema.Schema == nil || f.JSONSchema.Schema.Kind() != '{' || len(f.JSONSchema.Schema.Value) > maxSchemaBytes:
		err = httpx.Field("response_format.json_schema.schema").Reject(fmt.Sprintf("must be an object of at most %d bytes", maxSchemaBytes))
	default:
		format = &llm.ResponseFormat{Name: f.JSONSchema.Name, Schema: f.JSONSchema.Schema.Value, Strict: f.JSONSchema.Strict}
	}
	return format, err
}
