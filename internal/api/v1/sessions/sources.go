package sessions

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
)

// registerSourceRoutes registers the routes that serve a session's cited documents from the agent's current path.
func (h *handler) registerSourceRoutes() {
	documentRoute := newRoute(http.MethodGet, sessionPath+"/sources/{name...}", "getSessionSource", "Download a document of a session's agent")
	pageRoute := newRoute(http.MethodGet, sessionPath+"/source-pages/{name...}", "getSessionSourcePage", "Read a page of a document of a session's agent")
	httpx.RegisterRaw(h.api, documentRoute, func(op *huma.Operation, _ huma.Registry) { httpx.DescribeFile(op) }, h.downloadSource)
	httpx.Register(h.api, pageRoute, h.getSourcePage)
}

// findSourceAgent also requires the files:read scope, since a document contains more than the quoted passages.
func (h *handler) findSourceAgent(ctx context.Context, sessionID string) (agent.Agent, error) {
	address, err := h.getSessionAddress(ctx, sessionID)
	if err == nil && !httpx.Principal(ctx).HasScope(account.ScopeFilesRead) {
		err = apperr.Forbidden.New("Opening a source also needs the scope '%s'.", account.ScopeFilesRead)
	}
	return address.Agent, err
}

func (h *handler) downloadSource(w http.ResponseWriter, r *http.Request) error {
	a, err := h.findSourceAgent(r.Context(), r.PathValue("sessionId"))
	if err != nil {
		return err
	}
	directory := h.Agents.GetDirectory(a)
	name, err := knowledge.GetDownloadPath(directory, r.PathValue("name"))
	if err != nil {
		return err
	}
	return httpx.ServeFileFS(w, r, directory, name)
}

type sourcePageRequest struct {
	ID   string `path:"sessionId"`
	Name string `path:"name" doc:"A source's filename."`
	Page int    `query:"page" default:"1" minimum:"1" doc:"Its page_number."`
}

func (h *handler) getSourcePage(ctx context.Context, in *sourcePageRequest) (*httpx.Reply[search.Passage], error) {
	a, err := h.findSourceAgent(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	agentDefinition, err := h.Loader.LoadDefinition(a)
	if err != nil {
		return nil, err
	}
	index, err := h.Knowledge.Open(ctx, h.Loader.NewIndexSpec(a, agentDefinition.Config))
	if err != nil {
		return nil, err
	}
	pages, err := index.Read(ctx, in.Name, in.Page, in.Page)
	if err != nil {
		return nil, err
	}
	return &httpx.Reply[search.Passage]{Body: pages[0]}, nil
}
