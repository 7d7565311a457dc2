package drives

import (
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/workspace/quota"
	"roost/internal/workspace/revision"
)

type storageHandler struct {
	tracker *quota.Tracker
	agents  *agent.Store
	history *revision.History
}

// RegisterStorageRoutes adds the storage routes to api.
func RegisterStorageRoutes(api *httpx.API, tracker *quota.Tracker, agents *agent.Store, history *revision.History) {
	const basePath, tag = "/v1/ws/{ws}/storage", "History"
	h := storageHandler{tracker, agents, history}
	httpx.Register(api, httpx.NewRoute(tag, http.MethodGet, basePath, httpx.Member(account.Owner, account.ScopeFilesRead),
		"getStorageUsage", "Measure a workspace's storage against its quota"), h.getUsage)
	httpx.Register(api, httpx.NewRoute(tag, http.MethodPost, basePath+"/prune", httpx.Member(account.Owner, account.ScopeFilesWrite).NotForApps(),
		"pruneHistory", "Permanently delete old revisions", 409), h.pruneHistory)
}

type storageUsage struct {
	quota.Usage
	UsedBytes int64 `json:"usedBytes" doc:"The total that counts against limitBytes."`
}

func (h storageHandler) getUsage(ctx context.Context, _ *struct{}) (*httpx.Reply[storageUsage], error) {
	usage, err := h.tracker.Measure(ctx, httpx.Workspace(ctx).Workspace)
	return &httpx.Reply[storageUsage]{Body: storageUsage{usage, usage.Total()}}, err
}

type pruneRequest struct {
	KeepDays       int    `json:"keepDays" minimum:"0" maximum:"36500" doc:"Keep every state of the last so many days. 0 keeps only the newest."`
	Agent          string `json:"agent,omitempty" doc:"A slug, or root. By default every history in the workspace is pruned."`
	IncludeDeleted bool   `json:"includeDeleted,omitempty" doc:"Also delete the complete history of directories that no longer exist."`
}

type pruneResponse struct {
	PrunedRevisions int   `json:"prunedRevisions"`
	FreedBytes      int64 `json:"freedBytes"`
}

func (h storageHandler) pruneHistory(ctx context.Context, in *struct{ Body pruneRequest }) (*httpx.Reply[pruneResponse], error) {
	ws := httpx.Workspace(ctx).Workspace
	options := revision.PruneOptions{KeepDays: in.Body.KeepDays, IncludeDeleted: in.Body.IncludeDeleted}
	if in.Body.Agent != "" {
		a, err := h.agents.GetBySlug(ctx, ws, in.Body.Agent)
		if err != nil {
			return nil, err
		}
		options.AnchorID = a.Anchor.ID
	}
	result, err := h.history.Prune(ctx, ws, options)
	return &httpx.Reply[pruneResponse]{Body: pruneResponse{result.RevisionCount, result.FreedBytes}}, err
}
