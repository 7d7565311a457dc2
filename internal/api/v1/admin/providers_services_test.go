//go:build services

package admin_test

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

// startServerWithAgent returns a server with no provider, and the agent "desk" in the workspace "team".
func startServerWithAgent(t *testing.T) *servertest.Server {
	s := servertest.Start(t, func(c *server.Settings) { c.Memory.MemoryModel = "off" })
	s.NewWorkspace("team")
	s.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"Desk"}`).Expect(http.StatusCreated)
	return s
}

func waitForContextSize(t *testing.T, s *servertest.Server, provider, expected string) {
	t.Helper()
	polltest.WaitUntil(t, "the context size has "+expected, func() (string, bool) {
		body := s.Do("GET /v1/admin/providers/"+provider+"/context-size", "").Expect(http.StatusOK).Body
		return body, strings.Contains(body, expected)
	})
}

func TestOllamaKeepsFirstFactInPrompt(t *testing.T) {
	t.Parallel()
	const fact, ollamaDefaultSize = "The door code is tangerine-417.", 4096
	ollamaURL := llmtest.StartOllama(t)
	target, _ := url.Parse(ollamaURL)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	var lastChat atomic.Pointer[[]byte]
	recorderURL := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); r.URL.Path == "/api/chat" {
			lastChat.Store(&body)
		}
		proxy.ServeHTTP(w, r)
	})

	s := startServerWithAgent(t)
	s.Do(addProviderRequest, servertest.JSON(object{"name": "native", "kind": "ollama", "baseUrl": recorderURL})).Expect(http.StatusCreated)
	s.Do(addProviderRequest, buildProviderJSON("detected", recorderURL+"/v1", "")).Expect(http.StatusCreated)
	for _, provider := range []string{"native", "detected"} {
		waitForContextSize(t, s, provider, `"model":"smol:latest","tokens":8192,"source":"ollama"`)
	}
	s.Do(testProviderRequest, servertest.JSON(object{"name": "native", "kind": "ollama", "baseUrl": recorderURL, "defaultModel": "absent"})).
		Expect(http.StatusOK, "ollama pull absent")

	// A digit is one token, both for this model and in Roost's estimate.
	digits := strings.Repeat("0123456789", 41)
	var session struct {
		ID       string `json:"sessionId"`
		Terminal struct{ Event struct{ Usage llm.Usage } }
	}
	for turn := range 10 {
		provider, prompt := []string{"native", "detected"}[turn/5], fmt.Sprintf("Reading %d is %s.", turn, digits)
		s.PutFile("team", "desk/agent.json", servertest.JSON(object{"model": provider, "modelOptions": object{"max_tokens": 2, "temperature": 0}}))
		request, body := "POST "+workspacePath+"/agent/sessions/"+session.ID+"/messages/wait", object{"prompt": prompt}
		if turn == 0 {
			request, body = startSessionRequest, object{"cwd": "desk", "prompt": fact + " " + prompt}
		}
		s.Do(request, servertest.JSON(body)).Expect(http.StatusOK, `"promptTokens"`).Decode(&session)
	}
	// The usage is Ollama's prompt_eval_count.
	if usage := session.Terminal.Event.Usage; usage.Prompt <= ollamaDefaultSize {
		t.Errorf("Ollama evaluated %d tokens in the last turn, expected over %d", usage.Prompt, ollamaDefaultSize)
	}

	var replayed object
	if err := json.Unmarshal(*lastChat.Load(), &replayed); err != nil {
		t.Fatal(err)
	}
	replayed["_debug_render_only"] = true
	renderPrompt := func() string {
		return string(llmtest.Post(t, ollamaURL+"/api/chat", []byte(servertest.JSON(replayed))))
	}
	if prompt := renderPrompt(); !strings.Contains(prompt, fact) || !strings.Contains(prompt, "Reading 9") {
		t.Errorf("Ollama's prompt lacks the first or the last message: %s", prompt)
	}
	delete(replayed, "options")
	delete(replayed, "truncate")
	if strings.Contains(renderPrompt(), fact) {
		t.Error("the chat is too short: it also fits with Ollama's defaults")
	}

	// A message that exceeds the context is an error. It is not truncated.
	s.Do("POST "+workspacePath+"/agent/sessions/wait", servertest.JSON(object{"cwd": "desk", "prompt": strings.Repeat(digits, 30)})).
		Expect(http.StatusOK, "too long")
}

func TestLiteLLMAsGateway(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if last := r.LastMessage(); last.Role == llm.RoleTool {
			return llmtest.Reply{Text: r.Model + " read " + last.Results[0].Output}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "read_file", Arguments: `{"path":"note.txt"}`}}}
	})
	upstreams := map[string]string{"openai": model.URL + "/v1", "anthropic": model.URL}
	var modelList []object
	for vendor, apiBase := range upstreams {
		modelList = append(modelList, object{
			"model_name":     vendor,
			"litellm_params": object{"model": vendor + "/behind-" + vendor, "api_base": apiBase, "api_key": "upstream"},
			"model_info":     object{"max_input_tokens": 50000},
		})
	}
	baseURL := llmtest.StartLiteLLM(t, modelList)

	s := startServerWithAgent(t)
	s.PutFile("team", "desk/note.txt", "Otters sleep in kelp.")
	for _, kind := range []string{"compatible", "openai"} {
		name := "via-" + kind
		s.Do(addProviderRequest, servertest.JSON(object{"name": name, "kind": kind, "baseUrl": baseURL, "key": llmtest.LiteLLMKey, "defaultModel": "openai"})).
			Expect(http.StatusCreated)
		waitForContextSize(t, s, name, `"tokens":50000,"source":"listing"`)
		for vendor := range upstreams {
			s.PutFile("team", "desk/agent.json", servertest.JSON(object{"model": name + "/" + vendor}))
			s.Do(startSessionRequest, promptBody).Expect(http.StatusOK, "behind-"+vendor+" read", "Otters sleep in kelp.")
		}
	}
}
