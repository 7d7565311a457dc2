package agents

import (
	"context"
	"math"
	"slices"

	"roost/internal/agent/connection"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/memory"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

type exportedSession struct {
	Session session.Session `json:"session"`
	Events  []session.Row   `json:"events" nullable:"false"`
}

type exportedConnection struct {
	Integration string `json:"integration"`
	URL         string `json:"url" doc:"Without its query."`
	CreatedAt   int64  `json:"createdAt"`
}

type memoryExport struct {
	Observations []observation        `json:"observations" nullable:"false"`
	Sessions     []exportedSession    `json:"sessions" nullable:"false"`
	Connections  []exportedConnection `json:"connections" nullable:"false"`
}

func newSessionOwner(scope memory.Scope) session.Owner {
	return session.Owner{WorkspaceID: scope.Workspace, Principal: scope.Owner}
}

type userDataInput struct {
	Name string `path:"slug" doc:"The agent's slug, root, or its anchor's id, which works while it is unregistered too."`
}

// userData is the caller's data for one agent, other than the observations in scope.
type userData struct {
	scope       memory.Scope
	sessions    []session.Session
	connections []connection.Connection
}

// loadUserData rejects a key that is missing a required scope instead of returning partial data. It does not read the agent
// directory, which may be missing or invalid.
func (h memoryHandler) loadUserData(ctx context.Context, in userDataInput) (data userData, err error) {
	a, err := h.Agents.GetBySlugOrAnchor(ctx, httpx.Workspace(ctx).Workspace, in.Name)
	if err != nil {
		return data, err
	}
	data.scope = newMemoryScope(ctx, a)
	principal := httpx.Principal(ctx)
	if !principal.HasScope(account.ScopeSessions) {
		return data, newMissingScopeError(account.ScopeSessions)
	}
	filter := session.Filter{AnchorID: data.scope.Anchor, Threaded: true}
	data.sessions, err = h.Sessions.ListSessions(ctx, newSessionOwner(data.scope), filter, math.MaxInt32)
	if err != nil || !principal.IsUser() {
		return data, err
	}
	data.connections, err = h.Connections.List(ctx, principal.User.ID, "", math.MaxInt32)
	data.connections = slices.DeleteFunc(data.connections, func(c connection.Connection) bool { return c.Anchor != data.scope.Anchor })
	if len(data.connections) > 0 && !principal.HasScope(account.ScopeIntegrations) {
		return data, newMissingScopeError(account.ScopeIntegrations)
	}
	return data, err
}

func newMissingScopeError(scope account.Scope) error {
	return apperr.Forbidden.New("This key lacks the scope %q, which this needs too.", scope)
}

func (h memoryHandler) exportUserData(ctx context.Context, in *userDataInput) (*httpx.Reply[memoryExport], error) {
	data, err := h.loadUserData(ctx, *in)
	if err != nil {
		return nil, err
	}
	observations, err := h.Memory.ListAuthored(ctx, data.scope)
	if err != nil {
		return nil, err
	}
	out := memoryExport{
		Observations: newObservations(data.scope, observations),
		Sessions:     make([]exportedSession, len(data.sessions)),
		Connections:  make([]exportedConnection, len(data.connections)),
	}
	for i, s := range data.sessions {
		rows, err := h.Sessions.ListRows(ctx, s.ID, session.Range{}, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		out.Sessions[i] = exportedSession{s, rows}
	}
	for i, c := range data.connections {
		out.Connections[i] = exportedConnection{c.Server, c.Address, c.CreatedAt}
	}
	return &httpx.Reply[memoryExport]{Body: out}, nil
}

// purgeUserData deletes the sessions first, so that no new observations can be extracted from them.
func (h memoryHandler) purgeUserData(ctx context.Context, in *userDataInput) (*struct{}, error) {
	ctx = context.WithoutCancel(ctx)
	data, err := h.loadUserData(ctx, *in)
	if err != nil {
		return nil, err
	}
	for _, s := range data.sessions {
		if err := h.Cleaner.DeleteSession(ctx, newSessionOwner(data.scope), s); err != nil {
			return nil, err
		}
	}
	for _, c := range data.connections {
		err := h.Connections.Disconnect(ctx, httpx.Principal(ctx).User.ID, c.ID)
		if err != nil && apperr.KindOf(err) != apperr.NotFound {
			return nil, err
		}
	}
	return nil, h.Memory.DeleteAuthored(ctx, data.scope)
}
