// Package llmtest provides a scripted model server for tests and benchmarks. It implements Chat Completions, Responses,
// Anthropic's Messages and Gemini's streamGenerateContent, selected by request path, and rejects the malformed
// conversations that those APIs reject. It imports no vendor's SDK.
package llmtest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/llm"
)

// Model is the only model that the server lists. Requests may use any model name.
const Model = "scripted"

// Request is a model call in an API-independent form.
type Request struct {
	Model, System string
	Messages      []llm.Message
	Tools         []llm.Tool
	ToolChoice    llm.ToolChoice
	Signatures    []string // each Reply.Signature that the client sent back, in order
	Raw           []byte
	Header        http.Header

	dialect         dialect
	isUnstreamed    bool
	signatureSuffix string // binds Reply.Signature to this request
}

// CountTokens returns the size of the prompt: a token for every four bytes of the request.
func (r Request) CountTokens() int { return len(r.Raw) / 4 }

// LastMessage returns the newest message.
func (r Request) LastMessage() llm.Message { return r.Messages[len(r.Messages)-1] }

// Reply is the scripted response to a Request.
type Reply struct {
	Text      string         // streams word by word
	Calls     []llm.ToolCall // an empty ID is filled in, and empty Arguments are {}
	Signature string         // reasoning that the client should send back
	Usage     llm.Usage      // if zero, a token for every four bytes of the request and for each word and call
	Truncated bool           // the model stops at its token limit
	Filtered  bool           // a content filter ends the reply

	Status     int    // fails the call with this HTTP status, and Text as the error's message
	RetryAfter string // the header that goes with Status

	Resume     <-chan struct{} // pauses after the first word until it is closed or the client disconnects
	Disconnect bool            // ends the stream after half of the words, with no finish and no error
}

// Server is a scripted model on a loopback port.
type Server struct {
	URL string // the base URL for any provider

	mu       sync.Mutex
	requests []Request

	contextSize, overflowCount, receivedCount atomic.Int64
}

// New starts a server that lasts as long as the test. The script runs once for each accepted request, concurrently.
func New(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{}
	handler := NewHandler(func(req Request) Reply {
		if size := int(s.contextSize.Load()); size > 0 && req.CountTokens() > size {
			s.overflowCount.Add(1)
			return Reply{Status: http.StatusBadRequest, Text: req.dialect.formatOverflow(req.CountTokens(), size)}
		}
		s.mu.Lock()
		s.requests = append(s.requests, req)
		s.mu.Unlock()
		return script(req)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if selectDialect(r.URL.Path) != nil {
			s.receivedCount.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections() // releases paused replies
		server.Close()
	})
	s.URL = server.URL
	return s
}

// SetContextSize makes the server reject a request whose CountTokens exceeds tokens, in the wording of the request's API.
// Responses states no figures; the other APIs state both.
func (s *Server) SetContextSize(tokens int) { s.contextSize.Store(int64(tokens)) }

// CountOverflows returns the number of requests that exceeded the context size.
func (s *Server) CountOverflows() int { return int(s.overflowCount.Load()) }

// CountRejections returns the number of model calls that were rejected before the script ran. No call may be in flight.
func (s *Server) CountRejections() int { return int(s.receivedCount.Load()) - len(s.Requests()) }

// Requests returns the accepted requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A dialect is one vendor's API.
type dialect interface {
	// decodeRequest fills in req from req.Raw, and applies this API's own validation.
	decodeRequest(req *Request) error
	writeStream(s *stream)
	buildErrorBody(status int, message string) object
	formatOverflow(promptTokens, contextSize int) string
}

type object = map[string]any

// NewHandler serves script without recording requests, for use in benchmarks.
func NewHandler(script func(Request) Reply) http.Handler {
	var callCount atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models") {
			writeJSON(w, http.StatusOK, buildModelList(r.URL.Path))
			return
		}
		d := selectDialect(r.URL.Path)
		if d == nil {
			http.NotFound(w, r)
			return
		}
		req, err := parseRequest(d, r)
		if err != nil {
			writeJSON(w, http.StatusBadRequest, d.buildErrorBody(http.StatusBadRequest, err.Error()))
			return
		}
		for _, restriction := range restrictions[req.Model] {
			if restriction.isMatch(req) {
				writeJSON(w, restriction.status, d.buildErrorBody(restriction.status, restriction.message))
				return
			}
		}
		reply := script(req)
		if reply.Status != 0 {
			if reply.RetryAfter != "" {
				w.Header().Set("Retry-After", reply.RetryAfter)
			}
			writeJSON(w, reply.Status, d.buildErrorBody(reply.Status, cmp.Or(reply.Text, http.StatusText(reply.Status))))
			return
		}
		reply.Calls = slices.Clone(reply.Calls)
		for i := range reply.Calls {
			call := &reply.Calls[i]
			call.ID = cmp.Or(call.ID, fmt.Sprint("call_", callCount.Add(1)))
			call.Arguments = cmp.Or(call.Arguments, "{}")
		}
		d.writeStream(newStream(w, r, req, reply))
	})
}

// buildModelList returns Gemini's format, or the format that OpenAI and Anthropic share, depending on path.
func buildModelList(path string) object {
	if strings.HasSuffix(path, "/v1beta/models") {
		return object{"models": []object{{"name": "models/" + Model, "supportedGenerationMethods": []string{"generateContent"}}}}
	}
	return object{"object": "list", "data": []object{{"id": Model, "object": "model"}}}
}

func selectDialect(path string) dialect {
	switch {
	case strings.HasSuffix(path, "/chat/completions"):
		return chat{}
	case strings.HasSuffix(path, "/responses"):
		return responses{}
	case strings.HasSuffix(path, "/v1/messages"):
		return anthropic{}
	}
	_, rest, _ := strings.Cut(path, "/models/")
	if model, ok := strings.CutSuffix(rest, ":streamGenerateContent"); ok {
		return gemini{model}
	}
	return nil
}

func parseRequest(d dialect, r *http.Request) (req Request, err error) {
	req.Header, req.dialect = r.Header, d
	if req.Raw, err = io.ReadAll(r.Body); err != nil {
		return req, err
	}
	if err := d.decodeRequest(&req); err != nil {
		return req, err
	}
	return req, req.validateConversation()
}
