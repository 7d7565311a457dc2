// Package mcpserver implements the MCP API. It is stateless, so any server can handle any request.
package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"runtime/debug"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/turn"
	"roost/internal/platform/apperr"
)

// Config holds the dependencies of Register.
type Config struct {
	Agents     *agent.Store
	Authorizer *turn.Authorizer
	Turns      *turn.Service
	Searcher   *turn.Searcher
	Log        *slog.Logger
}

type toolHandler struct{ Config }

// requestContextKey holds the HTTP request's context. Tools run with it, so that a revocation cancels them: on older
// protocol versions the SDK passes on its values but not its cancellation.
type requestContextKey struct{}

// Register adds the route.
func Register(api *httpx.API, c Config, version string) {
	h := toolHandler{c}
	getBaseServer := sync.OnceValue(func() *mcp.Server { return h.newServer(version, false) })
	getSearchServer := sync.OnceValue(func() *mcp.Server { return h.newServer(version, true) })
	httpHandler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		// Arbitrary searches expose more of the documents than an answer quotes.
		if httpx.Principal(r.Context()).HasScope(account.ScopeFilesRead) {
			return getSearchServer()
		}
		return getBaseServer()
	}, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		// The API has already made both checks, and its Host check allows ROOST_PUBLIC_URL.
		DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
	})
	httpx.RegisterRaw(api, httpx.Route{
		Method: http.MethodPost, Path: "/v1/ws/{ws}/mcp", ID: "callMCP", Summary: "Use the workspace's agents over MCP", Tag: "MCP",
		Access: httpx.Member(account.Viewer, account.ScopeSessions), Errors: []int{http.StatusRequestEntityTooLarge},
	}, func(op *huma.Operation, schemas huma.Registry) {
		message := httpx.JSONContent[map[string]any](schemas)
		op.RequestBody = &huma.RequestBody{Required: true, Description: "A JSON-RPC message.", Content: message}
		op.Responses["200"] = &huma.Response{Content: message}
		op.Responses["202"] = &huma.Response{Description: "The message needs no answer"}
		errorContent := httpx.TextContent()
		maps.Copy(errorContent, message)
		for _, status := range []string{"400", "404", "415"} {
			op.Responses[status] = &huma.Response{Description: "Roost's error, a JSON-RPC error, or a sentence", Content: errorContent}
		}
	}, func(w http.ResponseWriter, r *http.Request) error {
		body, err := api.ReadJSON(w, r)
		if err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			httpHandler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestContextKey{}, r.Context())))
		}
		return err
	})
}

// newServer registers a fixed set of tools, because one tool per agent would not fit in a model's context. The tools read
// the caller and the workspace from the request's context.
func (h toolHandler) newServer(version string, withSearch bool) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "roost", Title: "Roost", Version: version}, &mcp.ServerOptions{
		Instructions: "A team's agents, each with its own instructions, documents and tools. Find one with list_agents.",
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	addTool(s, h, h.listAgents, &mcp.Tool{
		Name: "list_agents", Title: "List agents", Annotations: readOnly,
		Description: "Lists the agents that you can ask, a page at a time, with what each is for.",
	})
	addTool(s, h, h.askAgent, &mcp.Tool{
		Name: "ask_agent", Title: "Ask an agent",
		Description: "Sends a message to an agent, and returns its answer and sources. To follow up, pass the session_id that it returns.",
	})
	if withSearch {
		addTool(s, h, h.searchKnowledge, &mcp.Tool{
			Name: "search_knowledge", Title: "Search an agent's knowledge", Annotations: readOnly,
			Description: "Returns the passages of an agent's documents that best match a query, without asking the agent.",
		})
	}
	return s
}

// addTool exposes only apperr.Errors to the caller. It recovers panics, because the SDK runs each tool on its own
// goroutine.
func addTool[In, Out any](s *mcp.Server, h toolHandler, run func(context.Context, In) (Out, error), tool *mcp.Tool) {
	mcp.AddTool(s, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (_ *mcp.CallToolResult, out Out, err error) {
		ctx = ctx.Value(requestContextKey{}).(context.Context)
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			if appErr, ok := errors.AsType[*apperr.Error](err); ok {
				err = appErr
			} else if err != nil {
				if ctx.Err() == nil {
					h.Log.ErrorContext(ctx, "MCP tool failed", "tool", tool.Name, "error", err)
				}
				err = errors.New("Something went wrong on the server; its log has the details.")
			}
		}()
		out, err = run(ctx, in)
		return nil, out, err
	})
}
