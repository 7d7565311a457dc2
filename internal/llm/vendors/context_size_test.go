package vendors_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/vendors"
	"roost/internal/platform/polltest"
)

func newProvider(t *testing.T, s vendors.Source) llm.Provider {
	t.Helper()
	factory, err := vendors.New(vendors.Config{})
	if err != nil {
		t.Fatal(err)
	}
	s.Name = "p"
	return factory.NewProvider(s)
}

func writeJSONText(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}

// waitForSize polls, because GetContextSize does not wait for a slow listing.
func waitForSize(t *testing.T, p llm.Provider, model string, expected llm.ContextSize) {
	t.Helper()
	polltest.WaitUntil(t, "the context size is known", func() (llm.ContextSize, bool) {
		size := p.GetContextSize(t.Context(), model)
		return size, size == expected
	})
}

func TestContextSizeFromListing(t *testing.T) {
	for name, test := range map[string]struct {
		kind    vendors.Kind
		listing string
	}{
		"vLLM":       {vendors.Compatible, `{"data":[{"id":"other","max_model_len":9},{"id":"m","max_model_len":5000}]}`},
		"OpenRouter": {vendors.Compatible, `{"data":[{"id":"other","context_length":null},{"id":"m","context_length":5000}]}`},
		"llama.cpp":  {vendors.Compatible, `{"data":[{"id":"any.gguf","meta":{"n_ctx":5000,"n_ctx_train":8192}}]}`},
		"Groq":       {vendors.Compatible, `{"data":[{"id":"m","context_window":5000}]}`},
		"Mistral":    {vendors.Compatible, `{"data":[{"id":"m","max_context_length":5000}]}`},
		"LiteLLM":    {vendors.OpenAI, `{"data":[{"id":"m","max_input_tokens":5000}]}`},
		"LM Studio":  {vendors.Compatible, `{"data":[{"id":"m","owned_by":"organization_owner"}]}`},
		"Anthropic":  {vendors.Anthropic, `{"data":[{"id":"m","max_input_tokens":5000}]}`},
		"Gemini":     {vendors.Google, `{"models":[{"name":"models/m","inputTokenLimit":5000,"supportedGenerationMethods":["generateContent"]}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			var listCount atomic.Int32
			url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/api/v0/models" {
					writeJSONText(w, http.StatusOK, `{"data":[{"id":"m","max_context_length":262144,"loaded_context_length":5000}]}`)
					return
				}
				listCount.Add(1)
				writeJSONText(w, http.StatusOK, test.listing)
			})
			p := newProvider(t, vendors.Source{Kind: test.kind, BaseURL: url + "/v1", Key: key})
			for range 3 {
				waitForSize(t, p, "m", llm.ContextSize{Tokens: 5000, Source: llm.ContextFromListing})
			}
			assertEqual(t, listCount.Load(), int32(1))
		})
	}
}

func TestFailingOrHangingListingDoesNotFailCalls(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		var listCount atomic.Int32
		release, script := make(chan struct{}), llmtest.NewHandler(replyOK)
		url := startServer(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				script.ServeHTTP(w, r)
				return
			}
			if listCount.Add(1); hangs {
				<-release
			}
			http.NotFound(w, r)
		})
		p := newProvider(t, vendors.Source{Kind: vendors.Compatible, BaseURL: url + "/v1"})
		for range 3 {
			assertEqual(t, p.GetContextSize(t.Context(), "m"), llm.ContextSize{})
			assertEqual(t, mustGenerate(t, p.Model("m"), newUserRequest("Hi")).Message.Text, "ok")
		}
		assertEqual(t, listCount.Load() <= 1, true)
		close(release)
	}
}

func TestContextSizeFromRejection(t *testing.T) {
	var next atomic.Pointer[llmtest.Reply]
	var setting atomic.Int32
	server := llmtest.New(t, func(llmtest.Request) llmtest.Reply { return *next.Load() })
	p := newProvider(t, vendors.Source{
		Kind: vendors.Compatible, BaseURL: server.URL, GetContextSetting: func(string) int { return int(setting.Load()) },
	})
	getSizeAfter := func(req llm.Request, reply llmtest.Reply) llm.ContextSize {
		t.Helper()
		next.Store(&reply)
		if _, err := p.Model("m").Generate(t.Context(), req, nil); errors.Is(err, llm.ErrTooLong) != (reply.Status != 0) {
			t.Fatal(err)
		}
		return p.GetContextSize(t.Context(), "m")
	}
	long := newUserRequest(strings.Repeat("word ", 10_000))
	vague := llmtest.Reply{Status: http.StatusBadRequest, Text: "the input length exceeds the context length"}

	withImage := newUserRequest("Hi")
	withImage.Messages[0].Images = []llm.Image{{MediaType: "image/png", Data: []byte("png")}}
	assertEqual(t, getSizeAfter(withImage, llmtest.Reply{Status: http.StatusRequestEntityTooLarge}), llm.ContextSize{})
	assertEqual(t, getSizeAfter(newUserRequest("Hi"), vague), llm.ContextSize{})

	bound := llm.ContextSize{Tokens: long.EstimateTokens() * 3 / 4, Source: llm.ContextFromEstimate}
	assertEqual(t, getSizeAfter(long, vague), bound)
	assertEqual(t, getSizeAfter(newUserRequest(strings.Repeat("word ", 50_000)), vague), bound)
	assertEqual(t, p.GetContextSize(t.Context(), "another"), llm.ContextSize{})
	assertEqual(t, getSizeAfter(long, llmtest.Reply{Text: "ok", Usage: llm.Usage{Prompt: 20_000}}), llm.ContextSize{})

	stated := llm.ContextSize{Tokens: 4096, Source: llm.ContextFromRejection}
	assertEqual(t, getSizeAfter(long, llmtest.Reply{
		Status: http.StatusBadRequest,
		Text:   "This model's maximum context length is 4096 tokens. However, your messages resulted in 10009 tokens.",
	}), stated)
	assertEqual(t, getSizeAfter(newUserRequest("Hi"), vague), stated)

	setting.Store(9000)
	assertEqual(t, p.GetContextSize(t.Context(), "m"), llm.ContextSize{Tokens: 9000, Source: llm.ContextFromSetting})
}
