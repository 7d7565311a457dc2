package vendors_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/openai"
	"roost/internal/llm/vendors"
)

func replyOK(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "ok"} }

func resolveModel(t *testing.T, c vendors.Config, ref string) (llm.Choice, error) {
	t.Helper()
	factory, err := vendors.New(c)
	if err != nil {
		t.Fatal(err)
	}
	var builtIn []llm.Provider
	for _, source := range factory.BuiltIn {
		builtIn = append(builtIn, factory.NewProvider(source))
	}
	providers, err := llm.NewProviders(c.Model, builtIn...)
	if err != nil {
		t.Fatal(err)
	}
	return providers.Resolve(t.Context(), ref)
}

func TestDefaults(t *testing.T) {
	choice, _ := resolveModel(t, vendors.Config{GeminiKey: "g", OpenAIKey: "o", AnthropicKey: "a"}, "")
	assertEqual(t, choice.Provider, "google")
	choice, _ = resolveModel(t, vendors.Config{OpenAIKey: "o", AnthropicKey: "a"}, "")
	assertEqual(t, choice.Name, openai.DefaultModel)

	_, err := resolveModel(t, vendors.Config{AnthropicKey: "a"}, "google")
	assertContains(t, fmt.Sprint(err), "GEMINI_API_KEY", "anthropic")
	_, err = resolveModel(t, vendors.Config{OpenAIBaseURL: openai.BaseURL}, "openai")
	assertEqual(t, errors.Is(err, llm.ErrNoProvider), true)
	_, err = vendors.New(vendors.Config{OpenAIBaseURL: "localhost:8080"})
	assertContains(t, fmt.Sprint(err), "OPENAI_BASE_URL")
}

func TestCompatibleServerDefaultsToFirstListedModel(t *testing.T) {
	choice, err := resolveModel(t, vendors.Config{OpenAIBaseURL: llmtest.New(t, replyOK).URL + "/v1"}, "")
	assertEqual(t, []any{choice.Provider, choice.Name, err}, []any{"openai", llmtest.Model, nil})
}

func TestProvidersSendOnlyConfiguredCredentials(t *testing.T) {
	envURL := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("a URL came from the environment") })
	for _, name := range []string{"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"} {
		t.Setenv(name, envURL)
	}
	for _, name := range []string{
		"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY",
	} {
		t.Setenv(name, "ambient")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: ambient")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient")
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")

	server := llmtest.New(t, replyOK)
	c := vendors.Config{
		GeminiKey: "g\n", AnthropicKey: "a", GeminiBaseURL: server.URL, OpenAIBaseURL: server.URL, AnthropicBaseURL: server.URL,
	}
	for i, ref := range []string{"google", "openai", "anthropic"} {
		choice, err := resolveModel(t, c, ref)
		if err != nil {
			t.Fatal(err)
		}
		mustGenerate(t, choice.Model, newUserRequest("Hi"))
		h := server.Requests()[i].Header
		assertEqual(t, h.Get("X-Goog-Api-Key")+"|"+h.Get("Authorization")+"|"+h.Get("X-Api-Key"), []string{"g||", "||", "|Bearer a|"}[i])
		assertEqual(t, strings.Contains(fmt.Sprint(h), "ambient"), false)
	}
}

func TestGeminiModelNameCannotChangeURL(t *testing.T) {
	url := startServer(t, func(_ http.ResponseWriter, r *http.Request) { t.Error(r.URL) })
	choice, _ := resolveModel(t, vendors.Config{GeminiKey: "g", GeminiBaseURL: url}, "google/a/b:delete#")
	_, err := choice.Model.Generate(t.Context(), newUserRequest("Hi"), nil)
	assertContains(t, fmt.Sprint(err), "not the name of a Gemini model")
}

func TestConcurrentCallsReuseConnections(t *testing.T) {
	const clientCount = 64
	forEachAPI(t, func(t *testing.T, a api) {
		var (
			mu      sync.Mutex
			peers   = map[string]bool{}
			barrier sync.WaitGroup
		)
		script := llmtest.NewHandler(replyOK)
		m := a.newModel(startServer(t, func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			peers[r.RemoteAddr] = true
			barrier.Done()
			mu.Unlock()
			barrier.Wait()
			script.ServeHTTP(w, r)
			w.(http.Flusher).Flush() // so that EOF arrives after the last event
		}), time.Minute)
		for range 3 {
			barrier.Add(clientCount)
			var wg sync.WaitGroup
			for range clientCount {
				wg.Go(func() {
					if _, err := m.Generate(t.Context(), newUserRequest("Hi"), nil); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
		}
		// Without reuse there would be three connections per client. An overloaded machine may drop a few.
		if len(peers) >= 2*clientCount {
			t.Errorf("%d connections for %d clients", len(peers), clientCount)
		}
	})
}

func TestKindSelectsAPIAtCustomURL(t *testing.T) {
	server := llmtest.New(t, replyOK)
	factory, err := vendors.New(vendors.Config{OpenAIBaseURL: server.URL})
	assertEqual(t, err, nil)
	for i, c := range []struct {
		source        vendors.Source
		expectedField string
	}{
		{vendors.Source{Kind: vendors.OpenAI, BaseURL: server.URL, Key: "k"}, `"input":`},
		{vendors.Source{Kind: vendors.Compatible, BaseURL: server.URL}, `"messages":`},
		{factory.BuiltIn[1], `"messages":`},
	} {
		mustGenerate(t, factory.NewProvider(c.source).Model("m"), newUserRequest("Hi"))
		assertContains(t, string(server.Requests()[i].Raw), c.expectedField)
	}
}
