package vendors_test

import (
	"bytes"
	"encoding/json/jsontext"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/anthropic"
	"roost/internal/llm/gemini"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/openai"
	"roost/internal/llm/remote"
)

func FuzzAnthropicStream(f *testing.F) { fuzzStream(f, anthropic.NewMessagesAPI) }
func FuzzGeminiStream(f *testing.F)    { fuzzStream(f, gemini.NewGenerateAPI) }
func FuzzResponsesStream(f *testing.F) { fuzzStream(f, openai.NewResponsesAPI) }

// stubTransport returns response bodies without network I/O.
type stubTransport func(*http.Request) []byte

func (a stubTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(a(r))), Request: r}, nil
}

// fuzzStream verifies that the result of parsing any stream can be stored and replayed in the next request.
func fuzzStream(f *testing.F, newAPI func(remote.Endpoint) remote.API) {
	var respond stubTransport
	transport := stubTransport(func(r *http.Request) []byte { return respond(r) })
	api := newAPI(remote.Endpoint{BaseURL: "http://model.invalid", Key: "k", Client: &http.Client{Transport: transport}})
	sendRequest := func(t testing.TB, messages ...llm.Message) (remote.Result, error) {
		userMessage := llm.Message{Role: llm.RoleUser, Text: "Hi"}
		messages = append(append([]llm.Message{userMessage}, messages...), userMessage)
		return api(t.Context(), &remote.Call{Model: "m", Messages: messages})
	}

	respond = func(r *http.Request) []byte {
		w := httptest.NewRecorder()
		llmtest.NewHandler(func(llmtest.Request) llmtest.Reply {
			return llmtest.Reply{Text: "a b", Signature: "sign", Calls: []llm.ToolCall{{Name: "f", Arguments: `{"a":1}`}}}
		}).ServeHTTP(w, r)
		f.Add(w.Body.Bytes())
		return w.Body.Bytes()
	}
	if result, err := sendRequest(f, llm.Message{Role: llm.RoleAssistant, Text: "Hello"}); err != nil || len(result.Calls) != 1 {
		f.Fatalf("unexpected seed result %+v, %v", result, err)
	}

	f.Fuzz(func(t *testing.T, stream []byte) {
		respond = func(*http.Request) (body []byte) {
			body, stream = stream, nil
			return body
		}
		result, err := sendRequest(t)
		if err != nil || result.Native == nil {
			return
		}
		if !jsontext.Value(result.Native).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			t.Fatalf("%q can't be stored", result.Native)
		}
		isSent := false
		respond = func(*http.Request) []byte {
			isSent = true
			return nil
		}
		reply := llm.Message{Role: llm.RoleAssistant, Text: "a", Calls: result.Calls, Native: &llm.Native{Data: result.Native}}
		if _, err := sendRequest(t, reply); !isSent {
			t.Errorf("%q can't be sent back: %v", result.Native, err)
		}
	})
}
