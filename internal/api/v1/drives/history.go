package drives

import (
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/workspace/revision"
)

const (
	historyTag    = "History"
	revisionsPath = "/v1/ws/{ws}/agents/{slug}/revisions"
)

type historyHandler struct {
	agents  *agent.Store
	history *revision.History
}

// RegisterHistoryRoutes registers the revision history routes on api.
func RegisterHistoryRoutes(api *httpx.API, agents *agent.Store, history *revision.History) {
	h := historyHandler{agents, history}
	readAccess := httpx.Member(account.Viewer, account.ScopeFilesRead)
	httpx.Register(api, httpx.NewRoute(historyTag, http.MethodGet, revisionsPath, readAccess,
		"listRevisions", "List an agent's revisions, newest first"), h.listRevisions)
	httpx.Register(api, httpx.NewRoute(historyTag, http.MethodGet, revisionsPath+"/{revision}/diff", readAccess,
		"diffRevision", "Compare a revision with the one before, or with any other"), h.diffRevision)
	httpx.RegisterRaw(api, httpx.NewRoute(historyTag, http.MethodGet, revisionsPath+"/{revision}/files/{path...}", readAccess,
		"readRevisionFile", "Download a file as it was in a revision"), describeFile, h.downloadFile)
	httpx.Register(api, httpx.NewRoute(historyTag, http.MethodPost, revisionsPath+"/{revision}/rollback", httpx.Member(account.Editor, account.ScopeFilesWrite),
		"rollBackToRevision", "Restore the folder to a revision", 409, 412), h.rollBackToRevision)
	httpx.Register(api, httpx.NewRoute(historyTag, http.MethodPost, revisionsPath+"/purge", httpx.Member(account.Owner, account.ScopeFilesWrite),
		"purgeFromRevisions", "Purge a file from an agent's revision history", 409), h.purgeFromRevisions)
}

func (h historyHandler) findAgent(ctx context.Context, slug string) (agent.Agent, error) {
	return h.agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, slug)
}

// RevisionParams identifies a revision. It is exported only so that it can be embedded in inputs.
type RevisionParams struct {
	Slug     string `path:"slug" doc:"The agent's slug, or root."`
	Revision string `path:"revision" doc:"A revision's number or etag."`
}

func (h historyHandler) findRevision(ctx context.Context, params RevisionParams) (agent.Agent, revision.Revision, error) {
	a, err := h.findAgent(ctx, params.Slug)
	if err != nil {
		return a, revision.Revision{}, err
	}
	r, err := h.history.Find(ctx, a, params.Revision)
	return a, r, err
}
