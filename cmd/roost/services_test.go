//go:build services

package main

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

func TestEndToEndWithReferenceMCPServer(t *testing.T) {
	address := mcptest.StartReferenceServer(t)
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if r.LastMessage().Role == llm.RoleUser {
			return llmtest.Reply{Calls: []llm.ToolCall{
				{Name: "crm__echo", Arguments: `{"message":"hello"}`}, {Name: "crm__get-sum", Arguments: `{"a":19,"b":23}`},
			}}
		}
		return llmtest.Reply{Text: r.LastMessage().Results[0].Output + " " + r.LastMessage().Results[1].Output}
	})
	dir := t.TempDir()
	env := []string{"GEMINI_API_KEY=key", "GOOGLE_GEMINI_BASE_URL=" + model.URL, "ROOST_ALLOW_HOSTS=" + parsed.Host}
	p, user := launchAndSignIn(t, dir, env...)
	servers := newMCPConfig(address)
	servers[0]["approve"] = "never" // whatever annotations this version of the server declares
	id := user.CreateReadyDraft(object{"use_vector": true, "mcp_config_plain": servers}, manualPDF)
	checkAnswer := func() {
		answer := user.Ask(id, "How long is the warranty?")
		if !strings.Contains(answer.Output, "Echo: hello") || !strings.Contains(answer.Output, "42") || answer.Sources[0].Page != 2 {
			t.Errorf("got %+v", answer)
		}
	}
	checkAnswer()
	user.Do("PUT /api/v1/agents/user/"+id, "").Expect(200)
	p.Kill()
	_, user = launchAndSignIn(t, dir, env...)
	checkAnswer()
	user.Do("DELETE /api/v1/user_agents/"+id, "").Expect(200)
}

// The model is too small for assertions on its answers, so this verifies only the protocol.
func TestChatWithARealModel(t *testing.T) {
	_, user := launchAndSignIn(t, t.TempDir(), "OPENAI_BASE_URL="+llmtest.StartLlama(t))
	id := user.CreateReadyDraft(object{
		"use_vector": true, "operation_mode": "conversational", "model_config": object{"max_tokens": 24, "temperature": 0},
	}, manualPDF)
	first := user.Ask(id, "How long does the warranty last?")
	t.Log(first.Output)
	if first.Output == "" || first.Sources[0].Page != 2 || first.Metadata.Usage["completion_tokens"] == 0 {
		t.Errorf("got %+v", first)
	}
	text, reply, _ := strings.Cut(user.Do("POST /api/v1/agents/chat/"+id, `{"query":"Say that again.","stream":true}`).Expect(200).Body, "\n\x00")
	if text == "" || !strings.Contains(reply, `"provider":"openai"`) {
		t.Errorf("got %q, then %s", text, reply)
	}
}

// TestReferenceExamples sends the contract's two create requests as they are printed. Only the placeholder for the PDF's
// bytes and the MCP server's address are filled in.
func TestReferenceExamples(t *testing.T) {
	spec, err := os.ReadFile(filepath.Join(os.Getenv("ROOST_REFERENCE_DIR"), "spec", "trial-agents.txt"))
	if err != nil {
		t.Fatal(err)
	}
	form := regexp.MustCompile(`(?s)Content-Type: (multipart/form-data; boundary=-\S+)\n\n(.*?-----boundary--)`).FindSubmatch(spec)
	jsonExample := regexp.MustCompile(`(?s)\(no files\)¶\n\n(\{.*?\n\})`).FindSubmatch(spec)
	crm := mcptest.New(t, mcptest.Options{})
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "From " + r.Model} })
	body := strings.NewReplacer("<binary PDF data>", manualPDF.Content, "https://my-mcp-server.example.com", crm.URL).Replace(string(form[2]))

	for expected, env := range map[string][]string{
		"From gemini-2.0-flash":  {"GEMINI_API_KEY=key", "GOOGLE_GEMINI_BASE_URL=" + model.URL},
		"No model is configured": nil,
	} {
		_, user := launchAndSignIn(t, t.TempDir(), append(env, "ROOST_ALLOW_HOSTS="+crm.Host)...)
		for contentType, request := range map[string]string{string(form[1]): body, "application/json": string(jsonExample[1])} {
			var created struct {
				ID string `json:"chatbot_id"`
			}
			user.WithHeader("Content-Type", contentType).Do("POST /api/v1/agents/user/", request).Expect(201, `"status":"creating"`).Decode(&created)
			user.WaitForPhase(created.ID, "ready")
			user.Do("POST /api/v1/agents/chat/"+created.ID, servertest.JSON(object{"query": "warranty"})).Expect(200, expected)
			user.Do("PUT /api/v1/agents/user/"+created.ID, "").Expect(200, `"name":"trial-bot"`, `"llm":"google"`)
		}
	}
}
