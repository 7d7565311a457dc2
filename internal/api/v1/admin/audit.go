package admin

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/platform/audit"
)

// RegisterAuditRoutes registers the audit log routes on api.
func RegisterAuditRoutes(api *httpx.API, log *audit.Log) {
	h := auditHandler{log}
	httpx.Register(api, httpx.NewRoute("Audit", http.MethodGet, "/v1/audit", httpx.Admin,
		"listAudit", "Read the server's audit log, newest first"), h.listServerEntries)
	httpx.Register(api, httpx.NewRoute("Audit", http.MethodGet, "/v1/ws/{ws}/audit", httpx.Member(account.Owner, account.ScopeMembers),
		"listWorkspaceAudit", "Read a workspace's audit log, newest first"), h.listWorkspaceEntries)
}

type auditHandler struct{ log *audit.Log }

type auditAction audit.Action

// Schema lists the actions, for validation and for generated clients.
func (auditAction) Schema(huma.Registry) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeString}
	for _, a := range audit.ListActions() {
		s.Enum = append(s.Enum, string(a))
	}
	s.PrecomputeMessages()
	return s
}

// AuditQuery is exported because huma reads only exported embedded structs.
type AuditQuery struct {
	httpx.Paging
	Action auditAction `query:"action"`
	Actor  string      `query:"actor" doc:"A person's email. It finds what their keys and apps did too."`
	Since  int64       `query:"since" minimum:"0" doc:"Epoch milliseconds."`
	Until  int64       `query:"until" minimum:"0" doc:"Epoch milliseconds, excluded."`
}

type auditActor struct {
	Kind  string `json:"kind" enum:"person,key,app,anonymous,server"`
	ID    string `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email" doc:"For a key or an app, the email of its creator."`
}

type auditTarget struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type auditEntry struct {
	ID        string            `json:"id"`
	CreatedAt int64             `json:"createdAt"`
	Action    auditAction       `json:"action"`
	Actor     auditActor        `json:"actor"`
	Workspace string            `json:"workspace" doc:"A slug, or empty for what concerns the whole server."`
	Target    auditTarget       `json:"target"`
	Details   map[string]string `json:"details"`
	Address   string            `json:"address,omitempty" doc:"The client's IP address. Only /v1/audit gives it."`
	RequestID string            `json:"requestId"`
	Times     int64             `json:"times" doc:"More than 1 only for failed sign-ins."`
}

type auditPageReply = httpx.Reply[httpx.Page[auditEntry]]

func (h auditHandler) listServerEntries(ctx context.Context, in *struct {
	AuditQuery
	Workspace string `query:"workspace" doc:"A slug."`
},
) (*auditPageReply, error) {
	return h.listEntries(ctx, in.AuditQuery, in.Workspace)
}

// listWorkspaceEntries omits IP addresses, since any user can create a workspace and then add or share with another user.
func (h auditHandler) listWorkspaceEntries(ctx context.Context, in *AuditQuery) (*auditPageReply, error) {
	page, err := h.listEntries(ctx, *in, httpx.Workspace(ctx).Workspace.Slug)
	for i := range page.Body.Items {
		page.Body.Items[i].Address = ""
	}
	return page, err
}

func (h auditHandler) listEntries(ctx context.Context, query AuditQuery, workspaceSlug string) (*auditPageReply, error) {
	email, _ := account.CleanEmail(query.Actor) // an invalid email matches no actor
	entries, err := h.log.List(ctx, audit.Filter{
		WorkspaceSlug: workspaceSlug, Action: audit.Action(query.Action), ActorEmail: email, Since: query.Since, Until: query.Until, Before: query.Cursor,
	}, query.Limit+1)
	return httpx.NewPageReply(query.Paging, entries, newAuditEntry, func(e audit.Entry) string { return e.ID }), err
}

func newAuditEntry(e audit.Entry) auditEntry {
	return auditEntry{
		ID: e.ID, CreatedAt: e.CreatedAt, Action: auditAction(e.Action), Workspace: e.WorkspaceSlug,
		Actor:  auditActor{string(e.Actor.Kind), e.Actor.ID, e.Actor.Name, e.Actor.Email},
		Target: auditTarget(e.Target), Details: e.Details, Address: e.Address, RequestID: e.RequestID, Times: e.AttemptCount,
	}
}
