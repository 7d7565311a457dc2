package vendors_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/apperr"
)

func startServer(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// assertUpstreamError expects an apperr.Upstream that names the provider, contains all parts and omits the key.
func (a api) assertUpstreamError(t *testing.T, m llm.Model, parts ...string) (llm.Reply, error) {
	t.Helper()
	reply, err := m.Generate(t.Context(), newUserRequest("Hi"), nil)
	if apperr.KindOf(err) != apperr.Upstream || strings.Contains(err.Error(), key[:6]) {
		t.Fatalf("got %+v, %v", reply, err)
	}
	assertContains(t, err.Error(), append(parts, `"`+string(a)+`"`)...)
	return reply, err
}

func TestTruncatedStreamReturnsError(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		script := llmtest.NewHandler(func(llmtest.Request) llmtest.Reply {
			return llmtest.Reply{Text: "one two three four", Calls: twoCalls, Disconnect: true}
		})
		for _, abort := range []bool{false, true} {
			var requests atomic.Int32
			url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				script.ServeHTTP(w, r)
				if abort {
					panic(http.ErrAbortHandler)
				}
			})
			reply, _ := a.assertUpstreamError(t, a.newModel(url, time.Minute), "broke off")
			assertEqual(t, reply.Message, llm.Message{Role: llm.RoleAssistant, Text: "one two "})
			assertEqual(t, requests.Load(), int32(1))
		}
	})
}

func TestRetries(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		rateLimited := llmtest.Reply{Status: http.StatusTooManyRequests, RetryAfter: "0", Text: "Slow down, " + key}
		m, _ := a.newScriptedModel(t, rateLimited, llmtest.Reply{Status: 529, RetryAfter: "0"}, llmtest.Reply{Text: "ok"})
		assertEqual(t, mustGenerate(t, m, newUserRequest("Hi")).Message.Text, "ok")

		m, server := a.newScriptedModel(t, rateLimited)
		_, _ = a.assertUpstreamError(t, m, "429", "Slow down")
		assertEqual(t, len(server.Requests()), 4) // the SDK adds no retries
	})
}

func TestRejectedKeyErrorNamesSetting(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		m, _ := a.newScriptedModel(t, llmtest.Reply{Status: http.StatusUnauthorized, Text: "Incorrect key: " + key[:8] + "***"})
		_, _ = a.assertUpstreamError(t, m, "THE_KEY")
	})
}

func TestContextOverflowReturnsErrTooLong(t *testing.T) {
	messages := map[api]string{
		"chat":      "This model's maximum context length is 8192 tokens.",
		"responses": "Your input exceeds the context window of this model.",
		"anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
		"gemini":    "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
	}
	forEachAPI(t, func(t *testing.T, a api) {
		m, _ := a.newScriptedModel(t, llmtest.Reply{Status: 400, Text: messages[a]}, llmtest.Reply{Status: 400, Text: "No such model."})
		for _, expected := range []bool{true, false} {
			_, err := a.assertUpstreamError(t, m)
			assertEqual(t, errors.Is(err, llm.ErrTooLong), expected)
		}
	})
}

func TestRetryOmitsUnsupportedParameters(t *testing.T) {
	newRejection := func(message string) llmtest.Reply { return llmtest.Reply{Status: 400, Text: message} }
	m, server := api("anthropic").newScriptedModel(t,
		llmtest.Reply{Text: "Hello", Signature: "stale"},
		newRejection("Invalid `signature` in `thinking` block. The block is bound to a different conversation."),
		newRejection(`tool_choice: type "any" is not supported for this model.`),
		llmtest.Reply{Text: "ok"})
	req := newUserRequest("Hi")
	req.Messages = append(req.Messages, mustGenerate(t, m, req).Message, req.Messages[0])
	req.Tools, req.ToolChoice = weatherTools, llm.ToolsRequired
	mustGenerate(t, m, req)
	sent := server.Requests()[3]
	assertEqual(t, []any{len(sent.Signatures), sent.Messages[1].Text, sent.ToolChoice}, []any{0, "Hello", llm.ToolsOptional})
	assertContains(t, sent.System, "must call")
}

func TestIdleStreamTimesOut(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		_, server := a.newScriptedModel(t, llmtest.Reply{Text: "one two", Resume: make(chan struct{})})
		_, _ = a.assertUpstreamError(t, a.newModel(server.URL, 100*time.Millisecond), "ROOST_MODEL_TIMEOUT")

		unresponsiveURL := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		_, _ = a.assertUpstreamError(t, a.newModel(unresponsiveURL, 10*time.Millisecond), "ROOST_MODEL_TIMEOUT")
	})
}

func TestCancelReturnsPartialText(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		m, _ := a.newScriptedModel(t, llmtest.Reply{Text: "one two", Resume: make(chan struct{})})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		reply, err := m.Generate(ctx, newUserRequest("Hi"), func(llm.Delta) { cancel() })
		assertEqual(t, []any{reply.Message.Text, err}, []any{"one ", context.Canceled})
	})
}

func TestRedirectIsNotFollowed(t *testing.T) {
	forEachAPI(t, func(t *testing.T, a api) {
		redirectTarget := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("expected the redirect not to be followed") })
		url := startServer(t, http.RedirectHandler(redirectTarget, http.StatusTemporaryRedirect).ServeHTTP)
		_, _ = a.assertUpstreamError(t, a.newModel(url, time.Minute), "307")
	})
}

func TestHTMLResponseReturnsError(t *testing.T) {
	url := startServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html></html>") })
	_, _ = api("chat").assertUpstreamError(t, api("chat").newModel(url, time.Minute), "web page")
}

func newReplayModel(t *testing.T, a api, stream string) llm.Model {
	return a.newModel(startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, stream)
	}), time.Minute)
}

func TestStreamErrorEvent(t *testing.T) {
	streams := map[api]string{
		"chat":      `data: {"error":{"message":"Out of cheese","type":"x"}}`,
		"responses": `data: {"type":"response.failed","response":{"status":"failed","error":{"message":"Out of cheese"}}}`,
		"anthropic": "event: error\n" + `data: {"type":"error","error":{"type":"x","message":"Out of cheese"}}`,
		"gemini":    `data: {"error":{"code":400,"message":"Out of cheese"}}`,
	}
	forEachAPI(t, func(t *testing.T, a api) {
		_, _ = a.assertUpstreamError(t, newReplayModel(t, a, streams[a]+"\n\n"), ": Out of cheese.")
	})
}

func TestChatChunksWithNoDelta(t *testing.T) {
	reply := mustGenerate(t, newReplayModel(t, "chat", `: keep-alive

data: {"choices":[],"prompt_filter_results":[{}]}

data: {"choices":[{"delta":{"content":"Hi","tool_calls":null}}],"usage":null,"error":null}

data: {"choices":[{"index":0,"content_filter_results":{}}]}

data: {"choices":[{"delta":null,"finish_reason":"stop"}]}

`), newUserRequest("Hi"))
	assertEqual(t, []any{reply.Message.Text, reply.Finish}, []any{"Hi", llm.FinishStop})
}

func TestChatToolCallDeltasThatFinishWithStop(t *testing.T) {
	const (
		complete1, complete2 = `"function":{"name":"f","arguments":"{\"n\":1}"}`, `"function":{"name":"f","arguments":"{\"n\":2}"}`
		head                 = `"function":{"name":"f","arguments":"{\"n\":"}`
		tail1, tail2         = `"function":{"arguments":"1}"}`, `"function":{"arguments":"2}"}`
	)
	for name, deltas := range map[string][]string{
		"no index":         {`"id":"a",` + head, tail1, `"id":"b",` + head, tail2},
		"no index or id":   {head, tail1, complete2},
		"always index 0":   {`"index":0,"id":"a",` + complete1, `"index":0,"id":"b",` + head, `"index":0,` + tail2},
		"one id for both":  {`"index":0,"id":"a",` + complete1, `"index":0,"id":"a",` + complete2},
		"interleaved":      {`"index":0,` + head, `"index":1,` + head, `"index":0,` + tail1, `"index":1,` + tail2},
		"interleaved, ids": {`"id":"a",` + head, `"id":"b",` + head, `"id":"a",` + tail1, `"id":"b",` + tail2},
		"name repeated":    {`"id":"a",` + head, `"id":"a","function":{"name":"f","arguments":"1}"}`, `"id":"b",` + complete2},
	} {
		t.Run(name, func(t *testing.T) {
			var stream strings.Builder
			for _, delta := range deltas {
				stream.WriteString(`data: {"choices":[{"delta":{"tool_calls":[{` + delta + "}]}}]}\n\n")
			}
			stream.WriteString(`data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n")
			reply := mustGenerate(t, newReplayModel(t, "chat", stream.String()), newUserRequest("Hi"))
			calls := reply.Message.Calls
			if len(calls) != 2 || calls[0].ID == "" || calls[1].ID == "" || calls[0].ID == calls[1].ID {
				t.Fatalf("%+v", calls)
			}
			assertEqual(t, calls[0].Name+calls[0].Arguments+calls[1].Name+calls[1].Arguments, `f{"n":1}f{"n":2}`)
			assertEqual(t, reply.Finish, llm.FinishToolCalls)
		})
	}
}
