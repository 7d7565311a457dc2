// Package openai implements OpenAI's Chat Completions API. Each agent is a model.
package openai

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/turn"
	"roost/internal/platform/apperr"
)

// Config holds the dependencies of Register.
type Config struct {
	Accounts *account.Service
	Agents   *agent.Store
	Turns    *turn.Service
	Now      func() time.Time
}

type handler struct {
	Config
	api *httpx.API
}

// Register adds the routes.
func Register(api *httpx.API, c Config) {
	h := handler{c, api}
	httpx.Register(api, newRoute(http.MethodGet, "/v1/models", "listOpenAIModels", "List your agents as models"), h.listModels)
	httpx.Register(api, newRoute(http.MethodGet, "/v1/models/{model...}", "getOpenAIModel", "Get an agent as a model", 404, 409), h.getModel)
	httpx.RegisterRaw(api, newRoute(http.MethodPost, "/v1/chat/completions", "createChatCompletion", "Ask an agent", 404, 409, 413, 429, 502),
		func(op *huma.Operation, schemas huma.Registry) {
			op.RequestBody = &huma.RequestBody{Required: true, Content: httpx.JSONContent[completionRequest](schemas)}
			content := httpx.JSONContent[completion](schemas)
			content[httpx.EventStreamType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
			op.Responses["200"] = &huma.Response{Content: content}
		}, h.createCompletion)
}

func newRoute(method, path, id, summary string, errors ...int) httpx.Route {
	return httpx.NewRoute("OpenAI", method, path, httpx.Scoped(account.ScopeSessions), id, summary, errors...)
}

type agentModel struct {
	ID      string `json:"id" example:"acme/handbook"`
	Object  string `json:"object" enum:"model"`
	Created int64  `json:"created" doc:"In seconds."`
	OwnedBy string `json:"owned_by" doc:"The workspace's slug."`
	Name    string `json:"name"`
}

func newAgentModel(a agent.Agent) agentModel {
	return agentModel{a.Workspace.Slug + "/" + a.Slug, "model", a.CreatedAt / 1000, a.Workspace.Slug, a.Label()}
}

type agentModels struct {
	Object string       `json:"object" enum:"list"`
	Data   []agentModel `json:"data"`
}

func (h handler) listModels(ctx context.Context, _ *struct{}) (*httpx.Reply[agentModels], error) {
	principal, reply := httpx.Principal(ctx), agentModels{Object: "list"}
	memberships, err := h.Accounts.ListMemberships(ctx, principal.User.ID)
	if err != nil {
		return nil, err
	}
	for _, m := range memberships {
		if _, err := httpx.AuthorizeWorkspace(ctx, m.Workspace.Slug); apperr.KindOf(err) == apperr.NotFound {
			continue // a key is valid in only one of its creator's workspaces
		} else if err != nil {
			return nil, err
		}
		root, err := h.Agents.GetRoot(ctx, m.Workspace)
		if err != nil {
			return nil, err
		}
		agents, err := h.Agents.List(ctx, m.Workspace)
		if err != nil {
			return nil, err
		}
		agents = append(agents, root)
		slices.SortFunc(agents, func(a, b agent.Agent) int { return strings.Compare(a.Slug, b.Slug) })
		for _, a := range agents {
			if turn.CheckAvailable(principal, a) == nil {
				reply.Data = append(reply.Data, newAgentModel(a))
			}
		}
	}
	return &httpx.Reply[agentModels]{Body: reply}, nil
}

func (h handler) getModel(ctx context.Context, in *struct {
	Model string `path:"model"`
},
) (*httpx.Reply[agentModel], error) {
	_, a, err := h.findAgent(ctx, in.Model)
	if err == nil {
		err = turn.CheckAvailable(httpx.Principal(ctx), a)
	}
	return &httpx.Reply[agentModel]{Body: newAgentModel(a)}, err
}

// findAgent returns the agent that a model names, and a context in its workspace.
func (h handler) findAgent(ctx context.Context, model string) (_ context.Context, a agent.Agent, err error) {
	workspace, slug, _ := strings.Cut(model, "/")
	if ctx, err = httpx.AuthorizeWorkspace(ctx, workspace); err == nil {
		a, err = h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, slug)
	}
	if apperr.KindOf(err) == apperr.NotFound {
		err = apperr.NotFound.New("There is no %w %.100q. A model is {workspace}/{agent}, and GET /v1/models lists yours.",
			httpx.Field("model"), model)
	}
	return ctx, a, err
}
