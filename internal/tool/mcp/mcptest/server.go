// Package mcptest starts real MCP servers on loopback for tests.
package mcptest

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Options configures New.
type Options struct {
	Key          string            // if set, a request without this Bearer token gets 401
	PageSize     int               // tools per page of the list; zero is the SDK's default
	Instructions string            // sent in the handshake
	Stateless    bool              // serve without sessions
	Setup        func(*sdk.Server) // adds tools or middleware, at the start and at each restart

	authorize func(http.ResponseWriter, *http.Request) bool // returns false after writing an error response
}

// Server has three tools: echo{message} returns "Echo: " and the message, fail returns an error result, and erase
// declares itself destructive and returns "Erased.". The first two declare themselves read-only.
type Server struct {
	URL  string
	Host string // host:port, for outbound.New

	options Options
	mu      sync.Mutex
	mcp     *sdk.Server
	handler http.Handler
	calls   []string
}

// New starts a server that stops when the test ends.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{options: options}
	s.Restart()
	listener := httptest.NewServer(s)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
		closeSessions(s.SDK())
	})
	s.URL, s.Host = listener.URL+"/mcp", listener.Listener.Addr().String()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.options.Key != "" && r.Header.Get("Authorization") != "Bearer "+s.options.Key {
		http.Error(w, "wrong key", http.StatusUnauthorized)
		return
	}
	if s.options.authorize != nil && !s.options.authorize(w, r) {
		return
	}
	s.mu.Lock()
	handler := s.handler
	s.mu.Unlock()
	handler.ServeHTTP(w, r)
}

// Calls returns the name of the tool in each call so far, in order.
func (s *Server) Calls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// SDK returns the server that is now running.
func (s *Server) SDK() *sdk.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mcp
}

// Restart replaces the server with a new one at the same URL, discarding all sessions.
func (s *Server) Restart() {
	server := sdk.NewServer(&sdk.Implementation{Name: "mcptest", Version: "1"},
		&sdk.ServerOptions{PageSize: s.options.PageSize, Instructions: s.options.Instructions})
	addTools(server)
	if s.options.Setup != nil {
		s.options.Setup(server)
	}
	server.AddReceivingMiddleware(s.recordCalls)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{Stateless: s.options.Stateless})
	s.mu.Lock()
	old := s.mcp
	s.mcp, s.handler = server, handler
	s.mu.Unlock()
	if old != nil {
		closeSessions(old)
	}
}

func (s *Server) recordCalls(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if call, ok := req.(*sdk.CallToolRequest); ok {
			s.mu.Lock()
			s.calls = append(s.calls, call.Params.Name)
			s.mu.Unlock()
		}
		return next(ctx, method, req)
	}
}

func closeSessions(server *sdk.Server) {
	for session := range server.Sessions() {
		_ = session.Close()
	}
}

// NewTextResult returns a result that contains only text.
func NewTextResult(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func addTools(server *sdk.Server) {
	type echo struct {
		Message string `json:"message"`
	}
	readOnly := &sdk.ToolAnnotations{ReadOnlyHint: true}
	sdk.AddTool(server, &sdk.Tool{Name: "echo", Description: "Repeats a message.", Annotations: readOnly},
		func(_ context.Context, _ *sdk.CallToolRequest, args echo) (*sdk.CallToolResult, any, error) {
			return NewTextResult("Echo: " + args.Message), nil, nil
		})
	sdk.AddTool(server, &sdk.Tool{Name: "fail", Description: "Always fails.", Annotations: readOnly},
		func(context.Context, *sdk.CallToolRequest, any) (*sdk.CallToolResult, any, error) {
			return nil, nil, errors.New("this tool always fails")
		})
	destructive := &sdk.ToolAnnotations{DestructiveHint: new(true)}
	sdk.AddTool(server, &sdk.Tool{Name: "erase", Description: "Erases everything.", Annotations: destructive},
		func(context.Context, *sdk.CallToolRequest, any) (*sdk.CallToolResult, any, error) {
			return NewTextResult("Erased."), nil, nil
		})
}
