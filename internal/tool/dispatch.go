package tool

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/jsonopt"
)

// DispatcherName names the tool through which a model calls a tool that its request does not define. The request's tools
// therefore stay the same after a search, and so does the prefix that a provider caches.
const DispatcherName = "call_tool"

const dispatcherSchema = `{"type":"object","properties":{"name":{"type":"string","description":"The tool's full name."},` +
	`"arguments":{"type":"object","additionalProperties":true,"description":"The arguments that the tool's schema describes."}},` +
	`"required":["name","arguments"]}`

// NewDispatcher returns the dispatcher. The turn loop replaces each valid call to it with UnwrapCall, so Run only receives
// invalid ones.
func NewDispatcher() Tool {
	return Tool{
		Name: DispatcherName, Description: "Runs a tool that search_tools found.", Schema: jsontext.Value(dispatcherSchema), Output: StatusOutput,
		Run: func(context.Context, jsontext.Value) (Result, error) {
			return Result{}, errors.New(`invalid arguments for ` + DispatcherName + `: expected {"name": "another tool's name", "arguments": {...}}`)
		},
	}
}

// UnwrapCall returns the call that a valid call to the dispatcher stands for, with IsDispatched set, and any other call
// unchanged. The inner arguments may be an object, a string that encodes one, null or absent.
func UnwrapCall(call llm.ToolCall) llm.ToolCall {
	var outer struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}
	if call.Name != DispatcherName || json.Unmarshal([]byte(call.Arguments), &outer, jsonopt.Lenient) != nil ||
		outer.Name == "" || outer.Name == DispatcherName {
		return call
	}
	arguments := string(outer.Arguments)
	if outer.Arguments.Kind() == '"' && json.Unmarshal(outer.Arguments, &arguments, jsonopt.Lenient) != nil {
		return call
	}
	if arguments = strings.TrimSpace(arguments); arguments == "" || arguments == "null" {
		arguments = "{}"
	}
	if arguments[0] != '{' || !jsontext.Value(arguments).IsValid(jsonopt.Lenient) {
		return call
	}
	return llm.ToolCall{ID: call.ID, Name: outer.Name, Arguments: arguments, IsDispatched: true}
}

// WrapCall is the inverse of UnwrapCall, for replaying a call to the model that made it. IsDispatched stays set.
func WrapCall(call llm.ToolCall) llm.ToolCall {
	if call.IsDispatched {
		name, _ := jsontext.AppendQuote(nil, call.Name) // it was decoded from JSON, so it is valid UTF-8
		call.Name, call.Arguments = DispatcherName, fmt.Sprintf(`{"name":%s,"arguments":%s}`, name, call.Arguments)
	}
	return call
}
