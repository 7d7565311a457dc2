package vendors_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/openai"
)

// formatChatStream returns a stream with a chunk for the fields of each delta.
func formatChatStream(deltas ...string) string {
	var stream strings.Builder
	for _, delta := range deltas {
		stream.WriteString(`data: {"choices":[{"delta":{` + delta + "}}]}\n\n")
	}
	return stream.String() + "data: [DONE]\n\n"
}

func TestReasoningIsReplayedButNeverTheAnswer(t *testing.T) {
	const call = `"tool_calls":[{"id":"a","function":{"name":"weather","arguments":{"days":2}}}]`
	for name, c := range map[string]struct {
		deltas   []string
		expected string // the assistant's message in the next request, between its content and its calls
	}{
		"think tags":         {[]string{`"content":"\n<th"`, `"content":"ink>Hm.</th"`, `"content":"ink>\n\n"`, `"content":"Yes."`, call}, `"tool_calls"`},
		"reasoning_content":  {[]string{`"reasoning_content":"H"`, `"reasoning_content":"m.","content":"Yes."`, call}, `"reasoning_content":"Hm.","tool_calls"`},
		"reasoning":          {[]string{`"reasoning":"Hm.","content":null`, `"content":"Yes."`, call}, `"reasoning":"Hm.","tool_calls"`},
		"reasoning, no call": {[]string{`"reasoning":"Hm."`, `"content":"Yes."`}, ""},
		"parts": {[]string{
			`"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}]`, `"content":[{"type":"text","text":"Ye"}]`, `"content":"s."`, call,
		}, `"tool_calls"`},
		"reasoning_details": {[]string{
			`"reasoning":"H","reasoning_details":[{"type":"reasoning.text","text":"H","index":0}]`,
			`"reasoning":"m.","reasoning_details":[{"type":"reasoning.text","text":"m.","signature":"","index":0}]`,
			`"reasoning_details":[{"type":"reasoning.text","signature":"S","index":0},{"type":"reasoning.encrypted","data":"E","id":"a","index":0}]`,
			`"content":"Yes."`, call,
		}, `"reasoning_details":[{"index":0,"signature":"S","text":"Hm.","type":"reasoning.text"},` +
			`{"data":"E","id":"a","index":0,"type":"reasoning.encrypted"}],"tool_calls"`},
		"thinking_blocks": {[]string{
			`"reasoning_content":"H","thinking_blocks":[{"type":"thinking","thinking":"H","index":0}]`,
			`"reasoning_content":"m.","thinking_blocks":[{"type":"thinking","thinking":"m.","index":0}]`,
			`"thinking_blocks":[{"type":"thinking","thinking":"","signature":"S","index":0}]`,
			`"thinking_blocks":[{"type":"redacted_thinking","data":"E","index":1}]`,
			`"content":"Yes."`, call,
		}, `"reasoning_content":"Hm.","thinking_blocks":[{"index":0,"signature":"S","thinking":"Hm.","type":"thinking"},` +
			`{"data":"E","index":1,"type":"redacted_thinking"}],"tool_calls"`},
		"extra_content": {
			[]string{`"content":"<think>Hm.</think>Yes."`, strings.Replace(call, `"id"`, `"extra_content":{"google":{"thought_signature":"S"}},"id"`, 1)},
			`"tool_calls":[{"id":"a","type":"function","function":{"name":"weather","arguments":"{\"days\":2}"},"extra_content":{"google":{"thought_signature":"S"}}}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			req := newUserRequest("Rain?")
			req.Tools = weatherTools
			streamed := ""
			reply, err := newReplayModel(t, "chat", formatChatStream(c.deltas...)).Generate(t.Context(), req, func(d llm.Delta) { streamed += d.Text })
			assertEqual(t, []any{err, streamed, reply.Message.Text, reply.HasReasoning}, []any{nil, "Yes.", "Yes.", true})

			m, server := api("chat").newScriptedModel(t, llmtest.Reply{Text: "ok"})
			req.Messages = append(req.Messages, roundTripJSON(t, reply.Message), newToolResults(reply.Message))
			mustGenerate(t, m, req)
			expected := `"content":"Yes.",` + c.expected
			if c.expected == "" {
				expected = `"content":"Yes."}`
			}
			assertContains(t, string(server.Requests()[0].Raw), expected)
		})
	}
}

func TestReasoningStoredByFirstReleaseIsReplayed(t *testing.T) {
	m, server := api("chat").newScriptedModel(t, llmtest.Reply{Text: "ok"})
	req := newToolRequest()
	req.Messages[1].Native = &llm.Native{Provider: "chat", Model: "m", Data: []byte(`"Hm."`)}
	mustGenerate(t, m, req)
	assertEqual(t, server.Requests()[0].Signatures, []string{"Hm."})
}

func TestUnopenedThinkBlockIsLearned(t *testing.T) {
	const unopened = "Hm, so.\n</think>\n\nYes."
	_, server := api("chat").newScriptedModel(t, llmtest.Reply{Text: unopened}, llmtest.Reply{Text: unopened},
		llmtest.Reply{Text: "Hm, so", Truncated: true}, llmtest.Reply{Text: "No tags."}, llmtest.Reply{Text: "Use </think> here."})
	e := newEndpoint(server.URL)
	for _, expected := range []struct {
		text   string
		deltas []string
	}{
		{"Yes.", strings.SplitAfter(unopened, " ")},
		{"Yes.", []string{"Yes."}},
		{"", nil},
		{"No tags.", []string{"No tags."}},
		{"Use </think> here.", []string{"Use ", "</think> ", "here."}},
	} {
		var deltas []string
		reply, err := e.NewModel("m", openai.NewChatAPI(e)).Generate(t.Context(), newUserRequest("Hi"), func(d llm.Delta) { deltas = append(deltas, d.Text) })
		assertEqual(t, []any{err, reply.Message.Text, deltas}, []any{nil, expected.text, expected.deltas})
	}
}

func newJSONModel(t *testing.T, status int, body string) llm.Model {
	e := newEndpoint(startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	return e.NewModel("m", openai.NewChatAPI(e))
}

func TestReplyLabelledAsJSON(t *testing.T) {
	for _, body := range []string{`{"choices":[{"message":{"content":"<think>Hm.</think>Yes."}}]}`, formatChatStream(`"content":"Yes."`)} {
		assertEqual(t, mustGenerate(t, newJSONModel(t, http.StatusOK, body), newUserRequest("Hi")).Message.Text, "Yes.")
	}
}

func TestNestedErrorsAreReported(t *testing.T) {
	const upstream = `{"code":400,"message":"Provider returned error","metadata":{"provider_name":"Acme","raw":"{\"error\":{\"message\":\"Bad schema\"}}"}}`
	for _, m := range []llm.Model{
		newJSONModel(t, http.StatusBadRequest, `{"error":`+upstream+`}`),
		newJSONModel(t, http.StatusOK, `{"error":`+upstream+`}`),
		newJSONModel(t, http.StatusBadRequest, `[{"error":`+upstream+`}]`),
		newReplayModel(t, "chat", `data: {"error":`+upstream+`,"choices":[{"delta":{},"finish_reason":"error"}]}`+"\n\n"),
		newReplayModel(t, "chat", `data: {"choices":[{"error":`+upstream+`,"finish_reason":"error"}]}`+"\n\n"),
	} {
		_, err := m.Generate(t.Context(), newUserRequest("Hi"), nil)
		assertContains(t, fmt.Sprint(err), "Provider returned error (Acme: Bad schema)")
	}

	m := newJSONModel(t, http.StatusBadRequest, `{"error":`+strings.Replace(upstream, "Bad schema", "prompt is too long: 9 tokens > 8 maximum", 1)+`}`)
	_, err := m.Generate(t.Context(), newUserRequest("Hi"), nil)
	tooLong, _ := errors.AsType[*llm.TooLongError](err)
	assertEqual(t, tooLong, &llm.TooLongError{ContextSize: 8, PromptTokens: 9})
}
