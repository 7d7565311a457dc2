package openai

import (
	"encoding/json/v2"
	"slices"
	"testing"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
)

func FuzzCompletionRequest(f *testing.F) {
	f.Add(`{"model":"a/b","n":1,"stop":["x"],"temperature":0.5,"messages":[{"role":"system","content":"s"},{"role":"user","content":"u"}]}`)
	f.Add(`{"model":"a","messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:;base64,R0lGODlh"}}]}]}`)
	f.Add(`{"model":"a","tools":[{"type":"function","function":{"name":"f","parameters":{}}}],"tool_choice":"required",` +
		`"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":{}}},"messages":[{"role":"user","content":"u"},` +
		`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"f"}}]},{"role":"tool","tool_call_id":"1","content":"r"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		var request completionRequest
		if json.Unmarshal([]byte(body), &request) != nil {
			return
		}
		r, err := request.toRelayed()
		if err != nil {
			if apperr.KindOf(err) != apperr.Invalid {
				t.Fatalf("a bad request became an internal error: %v", err)
			}
			return
		}
		if _, err := llm.ParseOptions(r.Options); err != nil {
			t.Errorf("the model would reject %v: %v", r.Options, err)
		}
		isBlank := func(m llm.Message) bool { return m.Text == "" && len(m.Images)+len(m.Calls)+len(m.Results) == 0 }
		if r.Messages[len(r.Messages)-1].Role != llm.RoleUser || slices.ContainsFunc(r.Messages, isBlank) {
			t.Errorf("messages %+v", r.Messages)
		}
		messages := slices.Concat(r.Messages, r.Steps, []llm.Message{{}})
		for i, m := range messages[1:] {
			if !slices.EqualFunc(messages[i].Calls, m.Results, func(c llm.ToolCall, r llm.ToolResult) bool { return c.ID == r.CallID }) {
				t.Errorf("calls %+v have the results %+v", messages[i].Calls, m.Results)
			}
		}
	})
}
