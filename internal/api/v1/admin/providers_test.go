package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

const (
	addProviderRequest  = "POST /v1/admin/providers"
	testProviderRequest = "POST /v1/admin/providers/test"
	secret              = "sk-only-for-this-server"
)

type object = servertest.Object

// startMockModel starts a model that replies with word and the requested model name.
func startMockModel(t *testing.T, word string) *llmtest.Server {
	return llmtest.New(t, func(r llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: word + " as " + r.Model} })
}

func buildProviderJSON(name, url, model string, key ...string) string {
	spec := object{"name": name, "kind": "compatible", "baseUrl": url, "defaultModel": model}
	if len(key) > 0 {
		spec["key"] = key[0]
	}
	return servertest.JSON(spec)
}

func startHTTPServer(t *testing.T, handler http.HandlerFunc) string {
	s := httptest.NewServer(handler)
	t.Cleanup(s.Close)
	return s.URL
}

// newAgent creates an agent with one document, and returns a function that checks its next answer.
func newAgent(t *testing.T, s *servertest.Server) func(expected string) {
	id := s.CreateReadyDraft(object{"name": "Otter", "use_vector": true}, servertest.File{Name: "otters.txt", Content: "Otters sleep in kelp."})
	return func(expected string) {
		t.Helper()
		if actual := s.Ask(id, "Where do otters sleep?").Output; !strings.Contains(actual, expected) {
			t.Errorf("expected %q in %s", expected, actual)
		}
	}
}

func TestProviderChangesApplyToNextTurnAndPersist(t *testing.T) {
	s, firstModel, secondModel := servertest.Start(t), startMockModel(t, "one"), startMockModel(t, "two")
	expectAnswer := newAgent(t, s)
	s.Do("GET /v1/providers", "").Expect(http.StatusOK, `"default":""`, `"items":[]`)
	expectAnswer("kelp")

	s.Do(addProviderRequest, buildProviderJSON("ollama", firstModel.URL, "small")).Expect(http.StatusCreated, `"default":"ollama"`)
	expectAnswer("one as small")
	s.Do(addProviderRequest, buildProviderJSON("ollama", secondModel.URL, "")).Expect(http.StatusConflict, "already")
	s.Do(addProviderRequest, servertest.JSON(object{"name": "google", "kind": "google", "baseUrl": secondModel.URL, "key": secret})).
		Expect(http.StatusCreated, `"default":"ollama"`)
	s.Do("PUT /v1/admin/providers/ollama", buildProviderJSON("", firstModel.URL, "")).Expect(http.StatusOK)
	expectAnswer("one as " + llmtest.Model)

	s.Do("POST /v1/admin/providers/google/default", "").Expect(http.StatusOK, `"default":"google"`)
	s.Restart(nil)
	expectAnswer("two as gemini")
	s.Do("DELETE /v1/admin/providers/google", "").Expect(http.StatusOK, `"default":"ollama"`)
	expectAnswer("one as")
	s.Do("DELETE /v1/admin/providers/ollama", "").Expect(http.StatusOK, `"items":[]`)
	expectAnswer("kelp")

	s.Do("DELETE /v1/admin/providers/ollama", "").Expect(http.StatusNotFound)
	s.Do("PUT /v1/admin/providers/ollama", buildProviderJSON("", firstModel.URL, "")).Expect(http.StatusNotFound)
	s.Do("POST /v1/admin/providers/google/default", "").Expect(http.StatusNotFound)
}

func TestOnlyAdministratorsManageProviders(t *testing.T) {
	s, model := servertest.Start(t), startMockModel(t, "hello")
	s.Do(addProviderRequest, buildProviderJSON("local", model.URL, "small", secret)).Expect(http.StatusCreated)
	ada := s.NewUser("ada@example.com")
	for _, request := range []string{
		"GET /v1/admin/providers", addProviderRequest, testProviderRequest, "PUT /v1/admin/providers/local", "DELETE /v1/admin/providers/local",
		"POST /v1/admin/providers/local/default",
	} {
		ada.Do(request, buildProviderJSON("local", model.URL, "big")).Expect(http.StatusForbidden)
	}
	ada.Do("GET /v1/providers", "").
		Expect(http.StatusOK, `{"default":"local","items":[{"name":"local","defaultModel":"small"}]}`)
	ada.Do("GET /v1/providers/local/models", "").Expect(http.StatusOK, `{"models":["scripted"]}`)
	ada.Do("GET /v1/providers/google/models", "").Expect(http.StatusNotFound, "not configured")
	ada.Do("GET /v1/providers/acme/models", "").Expect(http.StatusNotFound, "acme")
}

func TestProviderKeyIsWriteOnlyAndBoundToURL(t *testing.T) {
	s, model := servertest.Start(t), startMockModel(t, "hello")
	expectAnswer := newAgent(t, s)
	expectSentKey := func(expected string) {
		t.Helper()
		expectAnswer("hello")
		requests := model.Requests()
		if actual := requests[len(requests)-1].Header.Get("Authorization"); strings.Contains(actual, secret) != (expected != "") {
			t.Errorf("sent %q, expected %q", actual, expected)
		}
	}
	s.Do(addProviderRequest, buildProviderJSON("local", model.URL, "small", secret)).Expect(http.StatusCreated, `"hasKey":true`).ExpectAbsent(secret)
	s.Do("PUT /v1/admin/providers/local", buildProviderJSON("", model.URL+"/", "big")).Expect(http.StatusOK, `"hasKey":true`)
	expectSentKey(secret)
	if files := s.FindFilesContaining(secret); len(files) > 0 {
		t.Errorf("the key is in %v", files)
	}

	otherURL := startHTTPServer(t, func(http.ResponseWriter, *http.Request) { t.Error("a changed URL was called") })
	for _, url := range []string{otherURL, model.URL + "/other"} {
		for _, request := range []string{testProviderRequest, "PUT /v1/admin/providers/local"} {
			s.Do(request, buildProviderJSON("local", url, "small")).Expect(http.StatusBadRequest, "Enter the key again")
		}
	}
	s.Do("PUT /v1/admin/providers/local", buildProviderJSON("", model.URL+"/other", "big", "")).Expect(http.StatusOK, `"hasKey":false`)
	expectSentKey("")
}

func TestEnvironmentProvidersAreReadOnly(t *testing.T) {
	model := startMockModel(t, "hello")
	s := servertest.Start(t, func(c *server.Settings) {
		c.Models.OpenAIBaseURL, c.Models.OpenAIKey = strings.Replace(model.URL, "//", "//me:"+secret+"@", 1), secret
	})
	s.Do("GET /v1/admin/providers", "").Expect(http.StatusOK, `"fromEnvironment":true`, `"hasKey":true`, model.URL).ExpectAbsent(secret)
	for _, request := range []string{addProviderRequest, "PUT /v1/admin/providers/openai", "DELETE /v1/admin/providers/openai"} {
		s.Do(request, `{"name":"openai","kind":"openai","key":"k"}`).Expect(http.StatusConflict, "environment")
	}

	s.Do(addProviderRequest, buildProviderJSON("local", model.URL, "small")).Expect(http.StatusCreated, `"default":"openai"`)
	s.Restart(func() { s.Settings.Models.Model = "local/big" })
	newAgent(t, s)("hello as big")
	s.Do("GET /v1/admin/providers", "").Expect(http.StatusOK, `"default":"local"`, `"defaultIsFixed":true`)
	s.Do("POST /v1/admin/providers/openai/default", "").Expect(http.StatusConflict, "ROOST_MODEL")
	s.Do("DELETE /v1/admin/providers/local", "").Expect(http.StatusConflict, "ROOST_MODEL")
}

func TestInvalidProviderSettingsAreRejected(t *testing.T) {
	s, url := servertest.Start(t), startMockModel(t, "hello").URL
	for body, expected := range map[string]string{
		buildProviderJSON("a/b", url, ""):                           "name",
		buildProviderJSON("google", url, ""):                        "reserved",
		buildProviderJSON("extractive", url, ""):                    "reserved",
		buildProviderJSON("local", "", ""):                          "base URL",
		buildProviderJSON("local", url+"?key="+secret, ""):          "query",
		buildProviderJSON("local", url, "a\nb"):                     "model's name",
		buildProviderJSON("local", url, "", secret+"\nX-Header: 1"): "one line",
		`{"name":"anthropic","kind":"anthropic"}`:                   "needs a key",
		`{"name":"local","kind":"acme"}`:                            "kind",
	} {
		s.Do(addProviderRequest, body).Expect(http.StatusBadRequest, expected).ExpectAbsent(secret)
	}
}

func TestProviderTestReportsConfigurationErrors(t *testing.T) {
	modelHandler := llmtest.NewHandler(func(r llmtest.Request) llmtest.Reply {
		if r.Model != llmtest.Model {
			return llmtest.Reply{Status: http.StatusNotFound, Text: "no such model"}
		}
		return llmtest.Reply{Text: "OK", Truncated: true}
	})
	s, url := servertest.Start(t), startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch headers := fmt.Sprint(r.Header); {
		case strings.HasPrefix(r.URL.Path, "/page"):
			fmt.Fprint(w, "<html>Welcome</html>")
		case !strings.Contains(headers, secret):
			http.Error(w, headers, http.StatusUnauthorized)
		default:
			modelHandler.ServeHTTP(w, r)
		}
	})
	for _, kind := range []string{"google", "openai", "anthropic", "compatible"} {
		buildBody := func(url, key, model string) string {
			return servertest.JSON(object{"name": "mine", "kind": kind, "baseUrl": url, "key": key, "defaultModel": model})
		}
		s.Do(testProviderRequest, buildBody(url, secret, "")).Expect(http.StatusOK, `{"models":["scripted"]}`)
		s.Do(testProviderRequest, buildBody(url, secret, llmtest.Model)).Expect(http.StatusOK, `{"models":["scripted"]}`)
		s.Do(testProviderRequest, buildBody(url, secret, "huge")).Expect(http.StatusOK, `["scripted"]`, `huge\" did not answer`, "no such model")
		s.Do(testProviderRequest, buildBody(url, "sk-wrong", llmtest.Model)).Expect(http.StatusOK, "refused the key").ExpectAbsent("sk-wrong")
		s.Do(testProviderRequest, buildBody(url+"/page", secret, "")).Expect(http.StatusOK, "check the base URL").ExpectAbsent(secret)
	}
	s.Do("GET /v1/providers", "").Expect(http.StatusOK, `"items":[]`)
}

func TestModelListsArePaginatedAndCached(t *testing.T) {
	s := servertest.Start(t)
	for kind, pages := range map[string]map[string]string{
		"compatible": {"": `{"data":[{"id":"nomic-embed-text"},{"id":"a"},{"id":"whisper-1"},{"id":"b"}]}`},
		"anthropic": {
			"":  `{"data":[{"id":"a"}],"has_more":true,"last_id":"a"}`,
			"a": `{"data":[{"id":"b"}],"has_more":false,"last_id":"b"}`,
		},
		"google": {
			"": `{"models":[{"name":"models/a","supportedGenerationMethods":["generateContent"]},
				{"name":"models/e","supportedGenerationMethods":["embedContent"]}],"nextPageToken":"next"}`,
			"next": `{"models":[{"name":"models/b","supportedGenerationMethods":["generateContent"]}]}`,
		},
	} {
		var requestCount atomic.Int64
		url := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
			requestCount.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, pages[r.FormValue("after_id")+r.FormValue("pageToken")])
		})
		s.Do(addProviderRequest, servertest.JSON(object{"name": kind, "kind": kind, "baseUrl": url, "key": secret})).Expect(http.StatusCreated)
		for range 2 {
			s.Do("GET /v1/providers/"+kind+"/models", "").Expect(http.StatusOK, `{"models":["a","b"]}`)
			s.Do("GET /v1/admin/providers", "").Expect(http.StatusOK) // reads the database again
		}
		if int(requestCount.Load()) != len(pages) {
			t.Errorf("%s received %d requests for %d pages", kind, requestCount.Load(), len(pages))
		}
	}
}
