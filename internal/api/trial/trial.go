// Package trial implements the /api/v1 API: drafts, the agents saved in a user's personal workspace, and chat with either.
package trial

import (
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/chat/loop"
	"roost/internal/chat/turn"
	"roost/internal/lifecycle/draft"
	"roost/internal/llm"
	"roost/internal/session"
	"roost/internal/tool/catalog"
	"roost/internal/workspace/loader"
)

// Config holds the dependencies of Register.
type Config struct {
	Drafts   *draft.Service
	Agents   *agent.Store
	Loader   *loader.Loader
	Models   *llm.Providers
	Catalog  *catalog.Catalog
	Sessions *session.Store
	Turns    *turn.Service
	Runner   *loop.Runner
	Searcher *turn.Searcher
	Files    httpx.UploadConfig
}

type handler struct {
	Config
	api *httpx.API
}

// Register adds the routes.
func Register(api *httpx.API, c Config) {
	h := &handler{c, api}
	h.registerDrafts()
	h.registerSaved()
	h.registerChat()
	h.registerDocuments()
	httpx.Register(api, newRoute("Tools", http.MethodGet, "/tools/catalog", "listTools", "List the tools that an agent can be given"),
		func(context.Context, *struct{}) (*httpx.Reply[[]catalog.Entry], error) {
			return &httpx.Reply[[]catalog.Entry]{Body: h.Catalog.ListEntries()}, nil
		})
}

const pathPrefix = "/api/v1"

// newRoute declares a route of this API. Each is open to any signed-in user, and accesses only that user's agents.
func newRoute(tag, method, path, id, summary string, errors ...int) httpx.Route {
	return httpx.Route{Method: method, Path: pathPrefix + path, ID: id, Summary: summary, Tag: tag, Access: httpx.SignedIn, Errors: errors}
}

type chatbotIDInput struct {
	ID string `path:"chatbot_id"`
}

func getChatbotID(r *http.Request) string { return r.PathValue("chatbot_id") }
