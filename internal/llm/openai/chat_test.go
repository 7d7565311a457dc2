package openai

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v4"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// stubTransport returns the same stream for every request, so that a benchmark measures only the client.
type stubTransport []byte

func (c stubTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(c)), Request: req}, nil
}

func (c stubTransport) newEndpoint() remote.Endpoint {
	return remote.Endpoint{BaseURL: "http://model.invalid", Client: &http.Client{Transport: c}}
}

func recordStream(reply llmtest.Reply) stubTransport {
	w := httptest.NewRecorder()
	body := strings.NewReader(`{"model":"m","stream":true,"messages":[{"role":"user","content":"Hi"}]}`)
	llmtest.NewHandler(func(llmtest.Request) llmtest.Reply { return reply }).
		ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/chat/completions", body))
	return w.Body.Bytes()
}

func FuzzChatStream(f *testing.F) {
	f.Add([]byte(recordStream(llmtest.Reply{Text: "a b", Signature: "s", Calls: []llm.ToolCall{{Name: "f"}, {Name: "g"}}})))
	f.Add([]byte(`data: {"choices":[{"delta":{"content":[{"type":"text","text":"<think>"}],"reasoning_details":[{"type":"reasoning.text",` +
		`"text":"a","index":0}],"tool_calls":[{"extra_content":{"a":1},"function":{"arguments":{}}}]}}]}` + "\n\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		result, _ := NewChatAPI(stubTransport(stream).newEndpoint())(t.Context(), &remote.Call{})
		if result.Native != nil && !jsontext.Value(result.Native).IsValid(jsonopt.Lenient) {
			t.Errorf("%q can't be stored", result.Native)
		}
	})
}

// BenchmarkChat sends 11 messages and a system prompt, of 400 bytes each. The "sdk" runs do the same through the SDK's
// own types and accumulator.
func BenchmarkChat(b *testing.B) {
	text := strings.Repeat("word ", 80)
	for _, size := range []struct{ tools, chunks int }{{0, 1}, {8, 1}, {0, 1000}} {
		req := llm.Request{System: text}
		params := sdk.ChatCompletionNewParams{Model: "m"}
		params.Messages = append(params.Messages, sdk.SystemMessage(text))
		for i := range 11 {
			req.Messages = append(req.Messages, llm.Message{Role: []llm.Role{llm.RoleUser, llm.RoleAssistant}[i%2], Text: text})
			params.Messages = append(params.Messages, sdk.UserMessage(text))
		}
		for i := range size.tools {
			tool := llm.Tool{Name: fmt.Sprint("tool", i), Schema: jsontext.Value(`{"type":"object","required":["query"],
				"properties":{"query":{"type":"string","description":"What to look for."},"limit":{"type":"integer"}}}`)}
			req.Tools = append(req.Tools, tool)
			params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(sdk.FunctionDefinitionParam{
				Name: tool.Name, Parameters: remote.NormalizeToolSchema(tool.Schema),
			}))
		}
		e := recordStream(llmtest.Reply{Text: strings.Repeat("word ", size.chunks)}).newEndpoint()
		name := fmt.Sprintf("tools=%d/chunks=%d/", size.tools, size.chunks)
		b.Run(name+"roost", func(b *testing.B) {
			model := e.NewModel("m", NewChatAPI(e))
			for b.Loop() {
				if _, err := model.Generate(b.Context(), req, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"sdk", func(b *testing.B) {
			service := sdk.NewChatCompletionService(buildRequestOptions(e)...)
			for b.Loop() {
				var accumulator sdk.ChatCompletionAccumulator
				stream := service.NewStreaming(b.Context(), params)
				for stream.Next() {
					accumulator.AddChunk(stream.Current())
				}
				if stream.Err() != nil {
					b.Fatal(stream.Err())
				}
			}
		})
	}
}
