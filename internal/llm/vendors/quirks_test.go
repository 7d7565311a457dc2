package vendors_test

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/openai"
	"roost/internal/llm/remote"
)

func newEndpoint(url string) remote.Endpoint {
	return remote.Endpoint{Provider: "p", BaseURL: url, Key: key, Client: remote.NewClient(time.Minute), QuirkCache: remote.NewQuirkCache()}
}

var (
	toolImage    = llm.Image{MediaType: "image/png", Data: []byte{0x89, 'P', 0xff}}
	schemaFormat = &llm.ResponseFormat{Schema: jsontext.Value(`{"type":"object","properties":{"celsius":{"type":"number","minimum":-90}}}`)}
)

// newToolRequest returns a request that ends with tool results, of which the first has images.
func newToolRequest(images ...llm.Image) llm.Request {
	req := newUserRequest("Weather?")
	calls := llm.Message{Role: llm.RoleAssistant, Calls: twoCalls}
	results := newToolResults(calls)
	results.Results[0].Images = images
	req.Tools, req.Messages = weatherTools, append(req.Messages, calls, results)
	return req
}

func TestRejectionCostsOneRoundTrip(t *testing.T) {
	type options = map[string]any
	for name, c := range map[string]struct {
		api        api
		model      string
		options    options
		images     []llm.Image
		format     *llm.ResponseFormat
		rejections int
		expected   []string // in the accepted body
	}{
		"Claude sampling":       {api: "anthropic", model: llmtest.ClaudeSonnet, options: options{"temperature": 0.2, "top_p": 0.5, "top_k": 3}},
		"Sonnet thinking off":   {api: "anthropic", model: llmtest.ClaudeSonnet, options: options{"effort": "none"}, rejections: 1, expected: []string{"between_tools"}},
		"Opus thinking off":     {api: "anthropic", model: llmtest.ClaudeOpus, options: options{"thinking_budget": 0}, rejections: 1, expected: []string{`"effort":"low"`}},
		"vLLM":                  {api: "chat", model: llmtest.PlainVLLM, rejections: 1, expected: []string{"You have no tools", "for a"}},
		"Ollama":                {api: "chat", model: llmtest.OllamaWithoutTools, rejections: 1},
		"llama.cpp":             {api: "chat", model: llmtest.LlamaWithoutJinja, rejections: 1},
		"OpenRouter":            {api: "chat", model: llmtest.OpenRouterTextOnly, images: []llm.Image{toolImage}, rejections: 2},
		"Mistral tool image":    {api: "chat", model: llmtest.Mistral, images: []llm.Image{toolImage}, rejections: 1, expected: []string{"image_url"}},
		"Gemini 2 tool image":   {api: "gemini", model: llmtest.Gemini2, images: []llm.Image{toolImage}, rejections: 1, expected: []string{"inlineData", "next message"}},
		"Gemini 2 format":       {api: "gemini", model: llmtest.Gemini2, format: schemaFormat, rejections: 1, expected: []string{"must match this JSON Schema", "celsius"}},
		"GPT sampling":          {api: "responses", model: llmtest.GPT, options: options{"temperature": 0}, rejections: 1},
		"GPT on chat":           {api: "chat", model: llmtest.GPT, options: options{"max_tokens": 9}, rejections: 3, expected: []string{`"max_completion_tokens":9`}},
		"unstreamed, chat":      {api: "chat", model: llmtest.UnverifiedGPT, rejections: 1},
		"unstreamed, Responses": {api: "responses", model: llmtest.UnverifiedGPT, rejections: 1},
	} {
		t.Run(name, func(t *testing.T) {
			usage := llm.Usage{Prompt: 9, Completion: 2}
			_, server := c.api.newScriptedModel(t, llmtest.Reply{Text: "It rains.", Calls: twoCalls, Usage: usage})
			e := newEndpoint(server.URL)
			req := newToolRequest(c.images...)
			req.Options, req.ResponseFormat = c.options, c.format
			for range 3 {
				reply := mustGenerate(t, e.NewModel(c.model, apis[c.api](e)), req) // as each turn resolves its model
				assertEqual(t, []any{reply.Message.Text, reply.Message.Calls, reply.Usage}, []any{"It rains.", twoCalls, usage})
			}
			assertEqual(t, server.CountRejections(), c.rejections)
			assertContains(t, string(server.Requests()[2].Raw), c.expected...)
			assertEqual(t, req.Messages, newToolRequest(c.images...).Messages)

			mustGenerate(t, e.NewModel("other", apis[c.api](e)), req)
			assertEqual(t, len(server.Requests()[3].Tools), 1)
		})
	}
}

func TestThinkingBudgetBecomesEffort(t *testing.T) {
	server := llmtest.New(t, replyOK)
	e := newEndpoint(server.URL)
	req := newUserRequest("Hi")
	req.Options = map[string]any{"thinking_budget": 8000}
	mustGenerate(t, e.NewModel(llmtest.ClaudeSonnet, apis["anthropic"](e)), req)
	assertContains(t, string(server.Requests()[0].Raw), `"type":"adaptive"`, `"effort":"medium"`)
}

func TestRequiredToolIsNeverDropped(t *testing.T) {
	e := newEndpoint(llmtest.New(t, replyOK).URL)
	m, req := e.NewModel(llmtest.PlainVLLM, openai.NewChatAPI(e)), newToolRequest()
	mustGenerate(t, m, req)
	req.ToolChoice = llm.ToolsRequired
	_, err := m.Generate(t.Context(), req, nil)
	assertContains(t, fmt.Sprint(err), "--tool-call-parser")
}

func TestWorkaroundThatFailedIsNotCached(t *testing.T) {
	rejection := llmtest.Reply{Status: http.StatusBadRequest, Text: `Bad input: "it does not support tools"`}
	_, server := api("chat").newScriptedModel(t, rejection, rejection, llmtest.Reply{Text: "ok"})
	e := newEndpoint(server.URL)
	m := e.NewModel("m", openai.NewChatAPI(e))
	_, err := m.Generate(t.Context(), newToolRequest(), nil)
	assertContains(t, fmt.Sprint(err), "Bad input")
	mustGenerate(t, m, newToolRequest())
	assertEqual(t, len(server.Requests()[2].Tools), 1)
}

func TestRejectedOptionsDoNotAffectOtherOptions(t *testing.T) {
	rejection := llmtest.Reply{Status: http.StatusBadRequest, Text: "`temperature` and `top_p` cannot both be specified for this model."}
	_, server := api("chat").newScriptedModel(t, rejection, llmtest.Reply{Text: "ok"})
	e := newEndpoint(server.URL)
	req := newUserRequest("Hi")
	for _, req.Options = range []map[string]any{{"temperature": 0.5, "top_p": 0.5}, {"temperature": 0.5}} {
		mustGenerate(t, e.NewModel("m", openai.NewChatAPI(e)), req)
	}
	assertContains(t, string(server.Requests()[2].Raw), `"temperature":0.5`)
}

func TestIneffectiveWorkaroundIsNotCached(t *testing.T) {
	rejection := llmtest.Reply{Status: http.StatusBadRequest, Text: "temperature is not supported with reasoning models"}
	_, server := api("chat").newScriptedModel(t, rejection, rejection, llmtest.Reply{Text: "ok"})
	e := newEndpoint(server.URL)
	req := newToolRequest()
	req.Options = map[string]any{"temperature": 0.5}
	req.Messages[1].Native = &llm.Native{Provider: "p", Model: "m", Data: []byte(`"Hm."`)}
	for range 2 {
		mustGenerate(t, e.NewModel("m", openai.NewChatAPI(e)), req)
	}
	assertEqual(t, server.Requests()[3].Signatures, []string{"Hm."})
}

func TestToolsWithoutStreaming(t *testing.T) {
	rejection := llmtest.Reply{Status: http.StatusBadRequest, Text: "This model doesn't support tool use in streaming mode."} // Bedrock
	m, server := api("chat").newScriptedModel(t, rejection, llmtest.Reply{Text: "ok"})
	mustGenerate(t, m, newToolRequest())
	assertContains(t, string(server.Requests()[1].Raw), `"stream":false`, `"tools"`)
}

func TestFullKVCacheIsRetried(t *testing.T) {
	rejection := llmtest.Reply{Status: http.StatusInternalServerError, Text: "Context size has been exceeded."}
	m, _ := api("chat").newScriptedModel(t, rejection, llmtest.Reply{Text: "ok"})
	assertEqual(t, mustGenerate(t, m, newUserRequest("Hi")).Message.Text, "ok")
}

func TestChangedPrefixDropsOnlyStaleReasoning(t *testing.T) {
	server := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if r.LastMessage().Role == llm.RoleUser {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: "weather"}}, Signature: "call"}
		}
		return llmtest.Reply{Text: "Rain.", Signature: "answer"}
	})
	e := newEndpoint(server.URL)
	m := e.NewModel(llmtest.ClaudeSonnet, apis["anthropic"](e))
	req := llm.Request{Tools: weatherTools}
	for turn := range 5 {
		if turn >= 2 {
			req.Messages = req.Messages[4:] // a window of two turns
		}
		req.Messages = append(req.Messages, llm.Message{Role: llm.RoleUser, Text: fmt.Sprint("Day ", turn)})
		call := roundTripJSON(t, mustGenerate(t, m, req).Message)
		req.Messages = append(req.Messages, call, newToolResults(call))
		req.Messages = append(req.Messages, roundTripJSON(t, mustGenerate(t, m, req).Message))
	}
	var signatureCounts []int
	for _, sent := range server.Requests() {
		signatureCounts = append(signatureCounts, len(sent.Signatures))
	}
	assertEqual(t, signatureCounts, []int{0, 1, 2, 3, 0, 1, 0, 1, 0, 1})
	assertEqual(t, server.CountRejections(), 1)
}

func TestRejectedReasoningIsNotSentAgain(t *testing.T) {
	for model, a := range map[string]api{"m": "responses", llmtest.Groq: "chat"} {
		t.Run(model, func(t *testing.T) {
			server := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
				if len(r.Signatures) > 0 && r.Signatures[0] == "1" {
					return llmtest.Reply{Status: http.StatusBadRequest, Text: "The encrypted content for item rs_1 could not be verified."}
				}
				return llmtest.Reply{Text: "ok", Signature: fmt.Sprint(len(r.Messages))}
			})
			e := newEndpoint(server.URL)
			req := newUserRequest("Hi")
			for range 4 {
				req.Messages = append(req.Messages, roundTripJSON(t, mustGenerate(t, e.NewModel(model, apis[a](e)), req).Message), req.Messages[0])
			}
			sent := server.Requests()
			assertEqual(t, len(sent)+server.CountRejections(), 5)
			assertEqual(t, sent[len(sent)-1].Signatures, map[api][]string{"responses": {"3", "5"}}[a])
		})
	}
}

func TestToolImages(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		rejection := llmtest.Reply{Status: http.StatusBadRequest, Text: "Invalid content type. image_url is only supported by certain models."}
		m, server := a.newScriptedModel(t, rejection, llmtest.Reply{Text: "ok"})
		mustGenerate(t, m, newToolRequest(toolImage))
		last := server.Requests()[0].LastMessage()
		images := last.Images
		if a != "chat" {
			images = last.Results[0].Images
		}
		assertEqual(t, images, []llm.Image{toolImage})
		assertContains(t, server.Requests()[1].LastMessage().Results[0].Output, "for a", "cannot view")
	})
}

func TestResponseFormat(t *testing.T) {
	expected := map[api][2]string{
		"chat":      {`"response_format":{"type":"json_schema","json_schema":{"name":"response"`, `"response_format":{"type":"json_object"}`},
		"responses": {`"type":"json_schema"`, `"format":{"type":"json_object"}`},
		"anthropic": {`"additionalProperties":false`, "one JSON object"},
		"gemini":    {`"responseJsonSchema"`, `"responseMimeType":"application/json"`},
	}
	forEachAPI(t, func(t *testing.T, a api) {
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "{}"})
		for i, format := range []*llm.ResponseFormat{schemaFormat, {}} {
			req := newUserRequest("Hi")
			req.ResponseFormat = format
			mustGenerate(t, m, req)
			assertContains(t, string(server.Requests()[i].Raw), expected[a][i])
		}
		assertContains(t, string(server.Requests()[0].Raw), "celsius")
	})
}

func TestAPISelection(t *testing.T) {
	for name, c := range map[string]struct {
		model                          string
		prefersResponses, hasResponses bool
		expected                       string
	}{
		"Responses":              {"m", true, true, "/responses /responses"},
		"no Responses":           {"m", true, false, "/responses /chat/completions /chat/completions"},
		"chat":                   {"m", false, true, "/chat/completions /chat/completions"},
		"GPT behind a gateway":   {llmtest.GPT, false, true, "/chat/completions /responses /responses"},
		"GPT, chat-only gateway": {llmtest.GPT, false, false, "/chat/completions /responses /chat/completions /chat/completions /chat/completions"},
	} {
		t.Run(name, func(t *testing.T) {
			paths, script := make(chan string, 10), llmtest.NewHandler(replyOK)
			e := newEndpoint(startServer(t, func(w http.ResponseWriter, r *http.Request) {
				if paths <- r.URL.Path; r.URL.Path == "/responses" && !c.hasResponses {
					http.NotFound(w, r)
					return
				}
				script.ServeHTTP(w, r)
			}))
			for range 2 {
				mustGenerate(t, e.NewModel(c.model, openai.NewAPI(e, c.prefersResponses)), newToolRequest())
			}
			var actual []string
			for len(paths) > 0 {
				actual = append(actual, <-paths)
			}
			assertEqual(t, strings.Join(actual, " "), c.expected)
		})
	}
}

func TestAzureURLs(t *testing.T) {
	for _, path := range []string{"", "/", "/openai/v1/", "/openai/responses?api-version=2025-04-01-preview", "/openai/deployments/d/chat/completions?api-version=1"} {
		const origin = "https://acme.openai.azure.com"
		e := newEndpoint(origin + path)
		e.Client = &http.Client{Transport: stubTransport(func(r *http.Request) []byte { // does no network I/O
			assertEqual(t, []string{r.URL.String(), r.Header.Get("Authorization")}, []string{origin + "/openai/v1/responses", "Bearer " + key})
			return []byte(`data: {"type":"response.completed","response":{"status":"completed","output":` +
				`[{"type":"message","content":[{"type":"output_text","text":"ok"}]}]}}` + "\n\n")
		})}
		assertEqual(t, mustGenerate(t, e.NewModel("d", openai.NewAPI(e, false)), newUserRequest("Hi")).Message.Text, "ok")
	}
}

func TestEnforcedContextSize(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "ok"})
		server.SetContextSize(500)
		_, err := m.Generate(t.Context(), newUserRequest(strings.Repeat("word ", 800)), nil)
		tooLong, ok := errors.AsType[*llm.TooLongError](err)
		if !ok || a != "responses" && (tooLong.ContextSize != 500 || tooLong.PromptTokens < 1000) {
			t.Errorf("got %#v in %v", tooLong, err)
		}
	})
}

func TestReplyWithoutAnswerNamesCause(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		for expected, scripted := range map[string]llmtest.Reply{
			"only reasoning":  {Signature: "s"},
			"while reasoning": {Signature: "s", Truncated: true},
			"limit before":    {Calls: twoCalls, Truncated: true},
			"content filter":  {Filtered: true},
			"empty reply":     {Text: "\n"},
		} {
			m, _ := a.newScriptedModel(t, scripted)
			assertContains(t, fmt.Sprint(mustGenerate(t, m, newUserRequest("Hi")).CheckAnswer(llm.TurnProgress{})), expected)
		}
	})
}
