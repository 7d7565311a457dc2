package vendors_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/anthropic"
	"roost/internal/llm/gemini"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/openai"
	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

const key = "sk-secret-key"

// api names one of the four APIs, which share these tests.
type api string

var apis = map[api]func(remote.Endpoint) remote.API{
	"chat": openai.NewChatAPI, "responses": openai.NewResponsesAPI, "anthropic": anthropic.NewMessagesAPI, "gemini": gemini.NewGenerateAPI,
}

func forEachAPI(t *testing.T, test func(*testing.T, api)) {
	for a := range apis {
		t.Run(string(a), func(t *testing.T) { test(t, a) })
	}
}

func (a api) newModel(url string, idleTimeout time.Duration) llm.Model {
	e := remote.Endpoint{Provider: string(a), BaseURL: url, Key: key, KeySetting: "THE_KEY", Client: remote.NewClient(idleTimeout)}
	return e.NewModel("m", apis[a](e))
}

// newScriptedModel returns a model that sends replies in order, then repeats the last.
func (a api) newScriptedModel(t *testing.T, replies ...llmtest.Reply) (llm.Model, *llmtest.Server) {
	var server *llmtest.Server
	server = llmtest.New(t, func(llmtest.Request) llmtest.Reply {
		return replies[min(len(server.Requests()), len(replies))-1]
	})
	return a.newModel(server.URL, time.Minute), server
}

func newUserRequest(text string) llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.RoleUser, Text: text}}}
}

func mustGenerate(t *testing.T, m llm.Model, req llm.Request) llm.Reply {
	t.Helper()
	reply, err := m.Generate(t.Context(), req, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func assertEqual(t *testing.T, actual, expected any) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("\n     got %+v\nexpected %+v", actual, expected)
	}
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("expected %s in %s", part, text)
		}
	}
}

func roundTripJSON(t *testing.T, m llm.Message) (loaded llm.Message) {
	t.Helper()
	data, err := json.Marshal(m, jsonopt.Stable)
	if err == nil {
		err = json.Unmarshal(data, &loaded, jsonopt.Lenient)
	}
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func newToolResults(m llm.Message) llm.Message {
	results := llm.Message{Role: llm.RoleTool}
	for _, call := range m.Calls {
		results.Results = append(results.Results, llm.ToolResult{CallID: call.ID, Name: call.Name, Output: "for " + call.ID})
	}
	return results
}

var (
	weatherTools = []llm.Tool{{
		Name: "weather", Description: "Looks outside.",
		Schema: jsontext.Value(`{"type":"object","properties":{"city":{"type":"string"},"days":{"type":"integer"}}}`),
	}}
	twoCalls = []llm.ToolCall{
		{ID: "a", Name: "weather", Arguments: `{"city":"Zürich"}`}, {ID: "b", Name: "weather", Arguments: `{}`},
	}
)

func TestTextStreams(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		usage := llm.Usage{Prompt: 100, Cached: 60, Completion: 7}
		resume := make(chan struct{})
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "It is red.", Usage: usage, Resume: resume})
		req := newUserRequest("What is this?")
		req.System = "Be brief."
		req.Messages[0].Images = []llm.Image{{MediaType: "image/png", Data: []byte{0x89, 'P', 0xff}}}
		var deltas []string
		reply, err := m.Generate(t.Context(), req, func(d llm.Delta) {
			if deltas = append(deltas, d.Text); len(deltas) == 1 {
				close(resume) // the server resumes only after the first delta is delivered
			}
		})
		assertEqual(t, err, nil)
		assertEqual(t, deltas, []string{"It ", "is ", "red."})
		assertEqual(t, []any{reply.Message.Text, reply.Usage, reply.Finish}, []any{"It is red.", usage, llm.FinishStop})
		sent := server.Requests()[0]
		assertEqual(t, []any{sent.Model, sent.System, sent.Messages}, []any{"m", req.System, req.Messages})
	})
}

func TestParallelCallsAndSignatureRoundTrip(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		const signature = "Er4B+/8=<opaque>"
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "One moment.", Calls: twoCalls, Signature: signature})
		req := newUserRequest("Weather?")
		req.Tools, req.ToolChoice = weatherTools, llm.ToolsRequired
		reply := mustGenerate(t, m, req)
		assertEqual(t, []any{reply.Message.Calls, reply.Finish}, []any{twoCalls, llm.FinishToolCalls})

		req.Messages = append(req.Messages, roundTripJSON(t, reply.Message), newToolResults(reply.Message))
		req.ToolChoice = llm.ToolsForbidden
		mustGenerate(t, m, req)
		first, second := server.Requests()[0], server.Requests()[1]
		assertEqual(t, []any{first.ToolChoice, second.ToolChoice}, []any{llm.ToolsRequired, llm.ToolsForbidden})
		assertEqual(t, second.Signatures, []string{signature})
		req.Messages[1].Native = nil
		assertEqual(t, second.Messages, req.Messages)
	})
}

func TestHistoryFromOtherModelIsAccepted(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		m, server := a.newScriptedModel(t, llmtest.Reply{Calls: twoCalls, Signature: "theirs"})
		signed := mustGenerate(t, m, llm.Request{Messages: newUserRequest("Hi").Messages, Tools: weatherTools}).Message
		signed.Native.Model = "another"
		malformed := llm.Message{Role: llm.RoleAssistant, Text: " \n", Calls: []llm.ToolCall{
			{ID: "functions.weather:0", Name: "weather", Arguments: `{"city":`},
			{ID: strings.Repeat("x", 80), Name: "weather", Arguments: `[]`},
		}}
		emptyResults := newToolResults(malformed)
		emptyResults.Results[0].Output = ""
		history := []llm.Message{
			signed, newToolResults(signed), {Role: llm.RoleAssistant, Text: "Cut o"}, {Role: llm.RoleUser}, malformed, emptyResults, malformed, emptyResults,
			signed, newToolResults(signed), {Role: llm.RoleUser, Text: "One."}, {Role: llm.RoleAssistant}, {Role: llm.RoleUser, Text: "Two."},
		}
		for i, tools := range [][]llm.Tool{weatherTools, nil} {
			mustGenerate(t, m, llm.Request{Messages: history, Tools: tools, ToolChoice: llm.ToolsForbidden})
			sent := server.Requests()[1+i]
			assertContains(t, sent.LastMessage().Text, "One.\n\nTwo.")
			assertContains(t, string(sent.Raw), "Zürich", "for a", "Cut o")
			assertEqual(t, slices.Contains(sent.Signatures, "theirs"), false)
		}
	})
}

func TestToolSchemas(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "ok"})
		req := newUserRequest("Hi")
		req.Tools = []llm.Tool{
			{Name: "no_properties", Schema: jsontext.Value(`{"type":"object"}`)},
			{Name: "references", Schema: jsontext.Value(`{"type":"object",
				"definitions":{"point":{"type":"object","properties":{"const":{"const":"xy"}}}},
				"properties":{"at":{"oneOf":[{"$ref":"#/definitions/point","description":"Where."},{"type":"string"}]}}}`)},
			{Name: "union", Schema: jsontext.Value(`{"oneOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}]}`)},
		}
		mustGenerate(t, m, req)
		tools := server.Requests()[0].Tools
		assertEqual(t, string(tools[0].Schema), `{"properties":{},"type":"object"}`)
		assertEqual(t, string(tools[2].Schema), `{"properties":{"a":{},"b":{}},"type":"object"}`)
		if a == "gemini" {
			assertEqual(t, string(tools[1].Schema), `{"$defs":{"point":{"properties":{"const":{"enum":["xy"]}},"type":"object"}},`+
				`"properties":{"at":{"oneOf":[{"$ref":"#/$defs/point"},{"type":"string"}]}},"type":"object"}`)
		}
	})
}

func TestOnlyKnownOptionsAreSent(t *testing.T) {
	expected := map[api][]string{
		"chat": {
			`"temperature":0,`, `"top_k":5`, `"max_tokens":99`, `"seed":7`, `"stop":["END"]`, `"reasoning_effort":"low"`,
		},
		"responses": {`"temperature":0,`, `"max_output_tokens":99`, `"effort":"low"`, `"store":false`},
		"anthropic": {`"max_tokens":99`, `"stop_sequences":["END"]`, `"effort":"low"`},
		"gemini": {
			`"temperature":0,`, `"topK":5`, `"maxOutputTokens":99`, `"seed":7`, `"stopSequences":["END"]`, `"thinkingLevel":"LOW"`,
		},
	}
	forEachAPI(t, func(t *testing.T, a api) {
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "ok"})
		req := newUserRequest("Hi")
		req.Options = map[string]any{
			"temperature": 0, "top_k": 5, "max_tokens": 99, "seed": 7, "stop": "END", "reasoning_effort": "low",
			"model": "planted", "messages": "planted", "tools": "planted", "base_url": "planted", "api_key": "planted",
		}
		mustGenerate(t, m, req)
		sent := string(server.Requests()[0].Raw)
		assertContains(t, sent, expected[a]...)
		assertEqual(t, strings.Contains(sent, "planted"), false)
	})
}

func TestAnthropicThinkingBudget(t *testing.T) {
	m, server := api("anthropic").newScriptedModel(t, llmtest.Reply{Calls: twoCalls})
	req := newUserRequest("Hi")
	req.Tools, req.Options = weatherTools, map[string]any{"thinking_budget": 2000, "max_tokens": 500}
	mustGenerate(t, m, req)
	assertContains(t, string(server.Requests()[0].Raw), `"budget_tokens":2000`, `"max_tokens":2500`)

	// A forced tool call disables thinking for the rest of its turn.
	req.ToolChoice = llm.ToolsRequired
	forced := mustGenerate(t, m, req).Message
	req.ToolChoice, req.Messages = llm.ToolsOptional, append(req.Messages, forced, newToolResults(forced))
	mustGenerate(t, m, req)
	assertEqual(t, bytes.Contains(server.Requests()[2].Raw, []byte("thinking")), false)
}

func TestRequestsAreCacheable(t *testing.T) {
	cacheMarkers := map[api]string{"anthropic": `"cache_control":{"type":"ephemeral"}`, "responses": `"prompt_cache_key":"`}
	forEachAPI(t, func(t *testing.T, a api) {
		m, server := a.newScriptedModel(t, llmtest.Reply{Text: "ok"})
		req := newUserRequest("Hi")
		req.System, req.Tools, req.CacheKey = "Be brief.", weatherTools, "agent-1"
		for range 10 {
			mustGenerate(t, m, req)
		}
		first := string(server.Requests()[0].Raw)
		assertContains(t, first, cacheMarkers[a])
		for _, sent := range server.Requests() {
			assertEqual(t, string(sent.Raw), first)
		}
	})
}

func TestStreamLineOver64KB(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		word := strings.Repeat("x", 300<<10)
		m, _ := a.newScriptedModel(t, llmtest.Reply{Text: word})
		assertEqual(t, mustGenerate(t, m, newUserRequest("Hi")).Message.Text == word, true)
	})
}

func TestTruncatedToolCallIsDropped(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		m, _ := a.newScriptedModel(t, llmtest.Reply{Text: "So", Calls: twoCalls, Signature: "s", Truncated: true})
		reply := mustGenerate(t, m, newUserRequest("Hi"))
		assertEqual(t, []any{reply.Message, reply.Finish}, []any{llm.Message{Role: llm.RoleAssistant, Text: "So"}, llm.FinishLength})
	})
}
