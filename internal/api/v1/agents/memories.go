package agents

import (
	"context"
	"net/http"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/connection"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/turn"
	"roost/internal/memory"
	"roost/internal/session"
	"roost/internal/workspace/loader"
)

const (
	memoriesTag = "Memory"
	memoryPath  = "/v1/ws/{ws}/agents/{slug}/memory"
)

// MemoryConfig holds the dependencies of RegisterMemoryRoutes.
type MemoryConfig struct {
	Agents      *agent.Store
	Loader      *loader.Loader
	Memory      *memory.Store
	Sessions    *session.Store
	Connections *connection.Service
	Cleaner     *turn.Cleaner
}

type memoryHandler struct{ MemoryConfig }

// RegisterMemoryRoutes registers the memory routes on api.
func RegisterMemoryRoutes(api *httpx.API, c MemoryConfig) {
	h := memoryHandler{c}
	memberAccess := httpx.Member(account.Viewer, account.ScopeMemory)
	httpx.Register(api, httpx.NewRoute(memoriesTag, http.MethodPost, memoryPath, httpx.Member(account.Editor, account.ScopeMemory),
		"addMemory", "Have an agent remember something for the whole workspace", 409).WithStatus(http.StatusCreated), h.addMemory)
	httpx.Register(api, httpx.NewRoute(memoriesTag, http.MethodGet, memoryPath, memberAccess,
		"searchMemory", "Search what an agent recalls for you, or list the newest", 409), h.searchMemory)
	httpx.Register(api, httpx.NewRoute(memoriesTag, http.MethodPatch, memoryPath+"/{memoryId}", memberAccess,
		"editMemory", "Rewrite one memory", 409), h.editMemory)
	httpx.Register(api, httpx.NewRoute(memoriesTag, http.MethodDelete, memoryPath+"/{memoryId}", memberAccess,
		"forgetMemory", "Delete one memory", 409), h.deleteMemory)
	httpx.Register(api, httpx.NewRoute(memoriesTag, http.MethodGet, memoryPath+"/export", memberAccess,
		"exportMemory", "Export your data for an agent: observations, sessions and connections"), h.exportUserData)
	httpx.Register(api, httpx.NewRoute(memoriesTag, http.MethodDelete, memoryPath, memberAccess,
		"eraseMemory", "Delete your data for an agent: observations, sessions and connections"), h.purgeUserData)
}

// MemoryParams identifies an agent. It is exported only so that it can be embedded in inputs.
type MemoryParams struct {
	Slug string `path:"slug" doc:"The agent's slug, or root."`
}

// newMemoryScope returns the caller's memory scope for agent a, with Mode unset.
func newMemoryScope(ctx context.Context, a agent.Agent) memory.Scope {
	membership := httpx.Workspace(ctx)
	return memory.Scope{
		Anchor: a.Anchor.ID, Workspace: membership.Workspace.ID, Owner: httpx.Principal(ctx).ID(), Editor: membership.Role.AtLeast(account.Editor),
	}
}

// loadScope returns the caller's memory scope for a registered agent, with the mode from its definition.
func (h memoryHandler) loadScope(ctx context.Context, params MemoryParams) (memory.Scope, error) {
	a, err := h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, params.Slug)
	if err != nil {
		return memory.Scope{}, err
	}
	agentDefinition, err := h.Loader.LoadDefinition(a)
	scope := newMemoryScope(ctx, a)
	scope.Mode = agentDefinition.Config.Memory
	return scope, err
}

type observation struct {
	ID        string  `json:"id"`
	Content   string  `json:"content"`
	CreatedAt int64   `json:"createdAt"`
	SessionID string  `json:"sessionId,omitempty" doc:"The session that it came from, if that is the caller's."`
	Seqs      []int64 `json:"seqs,omitempty" doc:"The messages of that session that it came from."`
	Audience  string  `json:"audience" enum:"personal,shared,workspace"`
	Editable  bool    `json:"editable" doc:"Whether the caller may edit or forget it."`
}

func newObservation(scope memory.Scope, o memory.Observation) observation {
	out := observation{ID: o.ID, Content: o.Content, CreatedAt: o.CreatedAt, Audience: string(o.Visibility), Editable: scope.CanModify(o)}
	if o.Owner == scope.Owner {
		out.SessionID, out.Seqs = o.SessionID, o.Seqs
	}
	return out
}

func newObservations(scope memory.Scope, observations []memory.Observation) []observation {
	out := make([]observation, len(observations))
	for i, o := range observations {
		out[i] = newObservation(scope, o)
	}
	return out
}

type memoryContent struct {
	Content string `json:"content" doc:"At most 4,000 characters."`
}

type addMemoryInput struct {
	MemoryParams
	Body memoryContent
}

type addedMemory struct {
	ID string `json:"id"`
}

func (h memoryHandler) addMemory(ctx context.Context, in *addMemoryInput) (*httpx.Reply[addedMemory], error) {
	scope, err := h.loadScope(ctx, in.MemoryParams)
	if err != nil {
		return nil, err
	}
	id, err := h.Memory.Publish(ctx, scope, in.Body.Content)
	return &httpx.Reply[addedMemory]{Body: addedMemory{id}}, err
}

type searchMemoryInput struct {
	MemoryParams
	Query string `query:"q" doc:"Without it, the newest come first."`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"500"`
}

type memoryResults struct {
	Results []observation `json:"results" nullable:"false"`
}

func (h memoryHandler) searchMemory(ctx context.Context, in *searchMemoryInput) (*httpx.Reply[memoryResults], error) {
	scope, err := h.loadScope(ctx, in.MemoryParams)
	if err != nil {
		return nil, err
	}
	var results []memory.Observation
	if strings.TrimSpace(in.Query) == "" {
		results, err = h.Memory.ListRecent(ctx, scope, in.Limit)
	} else {
		results, err = h.Memory.FindRelevant(ctx, scope, in.Query, in.Limit)
	}
	return &httpx.Reply[memoryResults]{Body: memoryResults{newObservations(scope, results)}}, err
}

type editMemoryInput struct {
	MemoryParams
	ID   string `path:"memoryId"`
	Body memoryContent
}

func (h memoryHandler) editMemory(ctx context.Context, in *editMemoryInput) (*httpx.Reply[observation], error) {
	scope, err := h.loadScope(ctx, in.MemoryParams)
	if err != nil {
		return nil, err
	}
	o, err := h.Memory.Edit(ctx, scope, in.ID, in.Body.Content)
	return &httpx.Reply[observation]{Body: newObservation(scope, o)}, err
}

type deleteMemoryInput struct {
	MemoryParams
	ID string `path:"memoryId"`
}

func (h memoryHandler) deleteMemory(ctx context.Context, in *deleteMemoryInput) (*struct{}, error) {
	scope, err := h.loadScope(ctx, in.MemoryParams)
	if err != nil {
		return nil, err
	}
	return nil, h.Memory.Delete(ctx, scope, in.ID)
}
