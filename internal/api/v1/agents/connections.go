package agents

import (
	"cmp"
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/agent/connection"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/turn"
	"roost/internal/platform/apperr"
)

const connectionsTag = "Connections"

// ConnectionConfig holds the dependencies of RegisterConnectionRoutes.
type ConnectionConfig struct {
	Accounts     *account.Service
	Agents       *agent.Store
	Connections  *connection.Service
	Integrations *turn.Integrations
}

type connectionHandler struct{ ConnectionConfig }

// RegisterConnectionRoutes registers the MCP connection routes on api.
func RegisterConnectionRoutes(api *httpx.API, c ConnectionConfig) {
	h := connectionHandler{c}
	httpx.Register(api, httpx.NewRoute(connectionsTag, http.MethodPost, "/v1/ws/{ws}/integrations/connect", httpx.Member(account.Viewer, account.ScopeIntegrations),
		"connectIntegration", "Start connecting yourself to one of an agent's MCP servers", 409, 502), h.connectIntegration)
	httpx.Register(api, httpx.NewRoute(connectionsTag, http.MethodGet, "/v1/connections", httpx.SignedIn,
		"listConnections", "List your connections, oldest first"), h.listConnections)
	httpx.Register(api, httpx.NewRoute(connectionsTag, http.MethodDelete, "/v1/connections/{id}", httpx.SignedIn,
		"disconnect", "Delete one of your connections, and ask its provider to revoke it", 404), h.deleteConnection)
	h.registerOAuthRoutes(api)
}

type connectRequest struct {
	Agent       string `json:"agent" minLength:"1" doc:"The agent's slug, or a draft's id."`
	Integration string `json:"integration" minLength:"1" doc:"The server's name in the agent's mcpServers."`
	RedirectTo  string `json:"redirectTo,omitempty" doc:"The page in Roost to return to; by default /connections."`
}

type authorization struct {
	AuthorizeURL string `json:"authorizeUrl" doc:"Works once, for 15 minutes, in a browser where you are signed in."`
}

func (h connectionHandler) connectIntegration(ctx context.Context, in *struct{ Body connectRequest }) (*httpx.Reply[authorization], error) {
	principal, ws := httpx.Principal(ctx), httpx.Workspace(ctx).Workspace
	if !principal.IsUser() {
		return nil, connection.ErrNoUser
	}
	a, err := h.Agents.GetBySlugOrAnchor(ctx, ws, in.Body.Agent)
	if err != nil {
		return nil, err
	}
	target, err := h.Integrations.FindTarget(ctx, a, in.Body.Integration)
	if err != nil {
		return nil, err
	}
	request := connection.Request{Target: target, RedirectTo: cmp.Or(in.Body.RedirectTo, connectionsPagePath)}
	authorizeURL, err := h.Connections.Start(ctx, principal, request, httpx.ServerURL(ctx))
	return &httpx.Reply[authorization]{Body: authorization{authorizeURL}}, err
}

type personalConnection struct {
	ID          string `json:"id"`
	Integration string `json:"integration"`
	URL         string `json:"url" doc:"Without its query."`
	Status      string `json:"status" enum:"connected,ended"`
	Workspace   string `json:"workspace,omitempty" doc:"Absent, like the agent, if you have left the workspace."`
	Agent       string `json:"agent,omitempty" doc:"Its slug, or a draft's id."`
	AgentName   string `json:"agentName,omitempty" doc:"Absent for a draft."`
	CreatedAt   int64  `json:"createdAt"`
}

func (h connectionHandler) listConnections(ctx context.Context, in *struct{ httpx.Paging }) (*httpx.Reply[httpx.Page[personalConnection]], error) {
	principal := httpx.Principal(ctx)
	rows, err := h.Connections.List(ctx, principal.User.ID, in.Cursor, in.Limit+1)
	if err != nil {
		return nil, err
	}
	items := make([]personalConnection, len(rows))
	for i, row := range rows {
		if items[i], err = h.describeConnection(ctx, principal, row); err != nil && apperr.KindOf(err) != apperr.NotFound {
			return nil, err
		}
	}
	return httpx.NewPageReply(in.Paging, items,
		func(c personalConnection) personalConnection { return c }, func(c personalConnection) string { return c.ID }), nil
}

// describeConnection converts row. If principal can no longer access the agent, it omits the agent's fields and also
// returns the error.
func (h connectionHandler) describeConnection(ctx context.Context, principal account.Principal, row connection.Connection) (personalConnection, error) {
	c := personalConnection{ID: row.ID, Integration: row.Server, URL: row.Address, Status: "connected", CreatedAt: row.CreatedAt}
	if row.Ended {
		c.Status = "ended"
	}
	membership, err := h.Accounts.GetMembership(ctx, principal, row.Workspace)
	if err != nil {
		return c, err
	}
	a, err := h.Agents.GetByAnchor(ctx, membership.Workspace, row.Anchor)
	if err != nil {
		return c, err
	}
	c.Workspace, c.Agent = row.Workspace, cmp.Or(a.Slug, row.Anchor)
	if a.Anchor.Path != "" {
		c.AgentName = a.Label()
	}
	return c, nil
}

type connectionIDInput struct {
	ID string `path:"id"`
}

func (h connectionHandler) deleteConnection(ctx context.Context, in *connectionIDInput) (*struct{}, error) {
	return nil, h.Connections.Disconnect(ctx, httpx.Principal(ctx).User.ID, in.ID)
}
