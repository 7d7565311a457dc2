package accounts

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

const keysTag = "API keys"

func (h handler) registerKeyRoutes() {
	// Keys cannot create keys, or access would survive revocation.
	access := httpx.Member(account.Viewer, account.ScopeMembers).NotForKeys()
	httpx.Register(h.api, httpx.NewRoute(keysTag, http.MethodPost, "/v1/ws/{ws}/keys", access,
		"createKey", "Create an API key, which is shown only in this reply").WithStatus(http.StatusCreated), h.createKey)
	httpx.Register(h.api, httpx.NewRoute(keysTag, http.MethodGet, "/v1/ws/{ws}/keys", access,
		"listKeys", "List your keys, or as an owner everyone's, oldest first"), h.listKeys)
	httpx.Register(h.api, httpx.NewRoute(keysTag, http.MethodDelete, "/v1/ws/{ws}/keys/{id}", access,
		"revokeKey", "Revoke one of your keys, or as an owner anyone's"), h.revokeKey)
}

type newKey struct {
	Name     string          `json:"name" doc:"Up to 100 characters."`
	Scopes   []account.Scope `json:"scopes" minItems:"1" enum:"files:read,files:write,memory,sessions,agents,services,integrations,apps,share,publish,members"`
	Personal bool            `json:"personal,omitempty" doc:"Share your sessions with the key."`
}

type createdKey struct {
	ID  string `json:"id"`
	Key string `json:"key" doc:"A Bearer credential. It cannot be shown again."`
}

func (h handler) createKey(ctx context.Context, in *struct{ Body newKey }) (*httpx.Reply[createdKey], error) {
	creator, ws := httpx.Principal(ctx).User, httpx.Workspace(ctx).Workspace
	key, secret, err := h.accounts.CreateKey(ctx, creator, ws, account.NewKey(in.Body))
	return &httpx.Reply[createdKey]{Body: createdKey{ID: key.ID, Key: secret}}, err
}

type apiKey struct {
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Scopes    []account.Scope `json:"scopes"`
	Personal  bool            `json:"personal"`
	CreatedBy person          `json:"createdBy"`
	CreatedAt int64           `json:"createdAt"`
}

func toAPIKey(k account.Key) apiKey {
	return apiKey{
		ID: k.ID, Name: k.Name, Scopes: k.Scopes, Personal: k.Personal, CreatedBy: toUserSummary(k.Creator), CreatedAt: k.CreatedAt,
	}
}

func (h handler) listKeys(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[apiKey]], error) {
	keys, err := h.accounts.ListKeys(ctx, httpx.Principal(ctx).User, httpx.Workspace(ctx), in.Cursor, in.Limit+1)
	return httpx.NewPageReply(*in, keys, toAPIKey, func(k account.Key) string { return k.ID }), err
}

type idPath struct {
	ID string `path:"id"`
}

func (h handler) revokeKey(ctx context.Context, in *idPath) (*httpx.Reply[done], error) {
	return newOKReply(h.accounts.RevokeKey(ctx, httpx.Principal(ctx).User, httpx.Workspace(ctx), in.ID))
}
