package tool

import (
	"testing"

	"roost/internal/llm"
)

var unwrappedArguments = map[string]string{ // "" if the call is invalid
	`{"name":"a","arguments":{"n": 12345678901234567890}}`: `{"n": 12345678901234567890}`,
	`{"name":"a","arguments":" {\"n\":1} "}`:               `{"n":1}`,
	`{"name":"a","arguments":null}`:                        `{}`,
	`{"name":"a"}`:                                         `{}`,
	`{"name":"a","arguments":[1]}`:                         "",
	`{"name":"a","arguments":"{},\"name\":\"b\""}`:         "",
	`{"name":"call_tool","arguments":{"name":"a"}}`:        "",
	`{"arguments":{}}`:                                     "",
	`{`:                                                    "",
}

func TestUnwrapCall(t *testing.T) {
	for arguments, inner := range unwrappedArguments {
		call := llm.ToolCall{ID: "1", Name: DispatcherName, Arguments: arguments}
		expected := llm.ToolCall{ID: "1", Name: "a", Arguments: inner, IsDispatched: true}
		if inner == "" {
			expected = call
		}
		if actual := UnwrapCall(call); actual != expected {
			t.Errorf("%s: got %+v, expected %+v", arguments, actual, expected)
		}
	}
}

// A resumed turn runs UnwrapCall(WrapCall(call)), which must be the call that the user approved.
func FuzzUnwrapCall(f *testing.F) {
	for arguments := range unwrappedArguments {
		f.Add(arguments)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		call := UnwrapCall(llm.ToolCall{ID: "1", Name: DispatcherName, Arguments: arguments})
		if actual := UnwrapCall(WrapCall(call)); actual != call {
			t.Errorf("got %+v, expected %+v", actual, call)
		}
	})
}
