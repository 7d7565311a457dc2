package vendors_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/vendors"
	"roost/internal/platform/jsonopt"
)

// ollamaModels holds /api/show replies. The real Ollama test has no model with tools, thinking or vision.
var ollamaModels = map[string]string{
	"full:8b":  `{"capabilities":["completion","tools","thinking","vision"],"model_info":{"general.architecture":"q","q.context_length":131072}}`,
	"small:1b": `{"capabilities":["completion"],"model_info":{"general.architecture":"q","q.context_length":8192}}`,
	"tuned:8b": `{"capabilities":["completion"],"parameters":"stop    \"x\"\nnum_ctx    65536"}`,
	"big:8b":   `{"capabilities":["completion"],"serving_context_length":64000}`,
	"hosted:1": `{"remote_host":"https://ollama.com:443","model_info":{"general.architecture":"q","q.context_length":262144}}`,
	"bge:1":    `{"capabilities":["embedding"]}`,
}

const ollamaDone = `{"message":{"role":"assistant","content":"ok"},"done":true,"done_reason":"stop"}`

type mockOllama struct {
	url string

	mu       sync.Mutex
	stream   string // the reply of /api/chat
	lastChat string
}

func (m *mockOllama) getLastChat() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastChat
}

func startMockOllama(t *testing.T, stream string) *mockOllama {
	m := &mockOllama{stream: stream}
	m.url = startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var req struct {
			Model string
			Tools []any
		}
		_ = json.Unmarshal(body, &req, jsonopt.Lenient)
		shown, isPulled := ollamaModels[req.Model]
		switch path := r.URL.Path; {
		case path == "/":
			_, _ = io.WriteString(w, "Ollama is running")
		case path == "/v1/models":
			writeJSONText(w, http.StatusOK, `{"object":"list","data":[{"id":"full:8b","owned_by":"library"}]}`)
		case path == "/api/tags":
			writeJSONText(w, http.StatusOK, `{"models":[{"name":"bge:1"},{"name":"e5:1","capabilities":["embedding"]},{"name":"full:8b"}]}`)
		case !isPulled:
			writeJSONText(w, http.StatusNotFound, `{"error":"model '`+req.Model+`' not found"}`)
		case path == "/api/show":
			writeJSONText(w, http.StatusOK, shown)
		case path == "/v1/embeddings":
			writeJSONText(w, http.StatusOK, `{"data":[{"index":0,"embedding":[1,2]}]}`)
		case path != "/api/chat":
			http.NotFound(w, r)
		case len(req.Tools) > 0 && !strings.Contains(shown, `"tools"`):
			writeJSONText(w, http.StatusBadRequest, `{"error":"registry.ollama.ai/library/`+req.Model+` does not support tools"}`)
		default:
			m.mu.Lock()
			defer m.mu.Unlock()
			m.lastChat = string(body)
			_, _ = io.WriteString(w, m.stream)
		}
	})
	return m
}

func TestOllamaContextSize(t *testing.T) {
	server := startMockOllama(t, ollamaDone)
	for _, source := range []vendors.Source{
		{Kind: vendors.Ollama, BaseURL: server.url},
		{Kind: vendors.Compatible, BaseURL: server.url + "/v1"},
		{Kind: vendors.OpenAI, BaseURL: server.url + "/v1/", Key: key},
	} {
		for _, test := range []struct {
			model             string
			setting, expected int
		}{
			{"full:8b", 0, 16384}, {"small:1b", 0, 8192}, {"tuned:8b", 0, 65536}, {"big:8b", 0, 64000}, {"hosted:1", 0, 262144},
			{"full:8b", 4000, 4000}, {"small:1b", 32000, 8192},
		} {
			source.GetContextSetting = func(string) int { return test.setting }
			p, expected := newProvider(t, source), llm.ContextSize{Tokens: test.expected, Source: llm.ContextFromOllama}
			if test.setting > 0 {
				expected.Source = llm.ContextFromSetting
			}
			waitForSize(t, p, test.model, expected)
			mustGenerate(t, p.Model(test.model), newUserRequest("Hi"))
			assertContains(t, server.getLastChat(), fmt.Sprintf(`"options":{"num_ctx":%d},"truncate":false,"shift":false`, test.expected))
		}
	}
}

func TestOllamaRejectionDoesNotLowerContextSize(t *testing.T) {
	server := startMockOllama(t, `{"error":"the input length exceeds the context length"}`)
	p := newProvider(t, vendors.Source{Kind: vendors.Ollama, BaseURL: server.url})
	_, err := p.Model("small:1b").Generate(t.Context(), newUserRequest(strings.Repeat("qzxj ", 3000)), nil)
	assertContains(t, fmt.Sprint(err), llm.ErrTooLong.Error())
	assertEqual(t, p.GetContextSize(t.Context(), "small:1b"), llm.ContextSize{Tokens: 8192, Source: llm.ContextFromOllama})
}

func TestOllamaConversation(t *testing.T) {
	server := startMockOllama(t, `{"message":{"content":"","thinking":"Hm"}}
{"message":{"content":"Let me ","thinking":"m."}}
{"message":{"content":"look.","tool_calls":[{"id":"call_1","function":{"index":0,"name":"look","arguments":{"b":1,"a":2}}}]}}
{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":30,"prompt_eval_cached_count":10,"eval_count":5}`)
	p := newProvider(t, vendors.Source{Kind: vendors.Ollama, BaseURL: server.url})
	image := []llm.Image{{MediaType: "image/png", Data: []byte("png")}}
	req := llm.Request{
		System: "Be brief.", Messages: []llm.Message{{Role: llm.RoleUser, Text: "Hi", Images: image}},
		Tools:   []llm.Tool{{Name: "look", Schema: jsontext.Value(`{"properties":{"a":true}}`)}},
		Options: map[string]any{"max_tokens": 9, "temperature": 0, "reasoning_effort": "xhigh"},
	}
	reply := mustGenerate(t, p.Model("full:8b"), req)
	assertEqual(t, []any{reply.Message.Text, reply.Message.Calls, reply.Finish, reply.Usage}, []any{
		"Let me look.", []llm.ToolCall{{ID: "call_1", Name: "look", Arguments: `{"b":1,"a":2}`}}, llm.FinishToolCalls,
		llm.Usage{Prompt: 30, Cached: 10, Completion: 5},
	})

	result := llm.ToolResult{CallID: "call_1", Name: "look", Output: "A cat", Images: image}
	req.Messages = append(req.Messages, reply.Message, llm.Message{Role: llm.RoleTool, Results: []llm.ToolResult{result}})
	req.ResponseFormat = &llm.ResponseFormat{Schema: jsontext.Value(`{"type":"object"}`)}
	mustGenerate(t, p.Model("full:8b"), req)
	assertContains(t, server.getLastChat(), `"properties":{"a":{}}`, `{"role":"system","content":"Be brief."}`,
		`{"role":"user","content":"Hi","images":["cG5n"]}`,
		`"thinking":"Hmm.","tool_calls":[{"id":"call_1","function":{"name":"look","arguments":{"b":1,"a":2}}}]`,
		`{"role":"tool","content":"A cat","images":["cG5n"],"tool_name":"look","tool_call_id":"call_1"}`,
		`"format":{"type":"object"},"think":"high"`, `"num_predict":9,"temperature":0`)

	req.ResponseFormat = &llm.ResponseFormat{}
	mustGenerate(t, p.Model("small:1b"), req)
	assertContains(t, server.getLastChat(), "cannot view images", "A cat", `"format":"json"`)
	for _, field := range []string{`"tools"`, `"think"`, `"thinking"`, `"images"`} {
		assertEqual(t, field+fmt.Sprint(strings.Contains(server.getLastChat(), field)), field+"false")
	}
}

func TestOllamaListingAndEmbeddings(t *testing.T) {
	url := startMockOllama(t, "").url
	p := newProvider(t, vendors.Source{Kind: vendors.Ollama, BaseURL: url})
	names, err := p.List(t.Context())
	assertEqual(t, []any{names, err}, []any{[]string{"full:8b"}, nil})
	vectors, err := p.Embedding("bge:1").Embed(t.Context(), []string{"a"}, llm.ForQuery)
	assertEqual(t, []any{vectors, err}, []any{[][]float32{{1, 2}}, nil})
	assertEqual(t, p.Embedding("bge:1").ID(), newProvider(t, vendors.Source{Kind: vendors.Compatible, BaseURL: url + "/v1"}).Embedding("bge:1").ID())
}

func TestOllamaErrors(t *testing.T) {
	const text = `{"message":{"content":"So"}}` + "\n"
	for _, test := range []struct{ model, stream, expected string }{
		{"absent", "", "run `ollama pull absent`"},
		{"full:8b", text + `{"error":"model runner has unexpectedly stopped"}`, "unexpectedly stopped"},
		{"full:8b", text, "broke off"},
		{"full:8b", text + `{"mess`, "broke off"},
	} {
		p := newProvider(t, vendors.Source{Kind: vendors.Ollama, BaseURL: startMockOllama(t, test.stream).url})
		_, err := p.Model(test.model).Generate(t.Context(), newUserRequest("Hi"), nil)
		assertContains(t, fmt.Sprint(err), test.expected)
	}

	stopped := httptest.NewServer(nil)
	stopped.Close()
	_, err := newProvider(t, vendors.Source{Kind: vendors.Ollama, BaseURL: stopped.URL}).List(t.Context())
	assertContains(t, fmt.Sprint(err), "Ollama is unreachable")
}
