package accounts

import (
	"context"
	"net/http"
	"strconv"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

const workspacesTag = "Workspaces"

func (h handler) registerWorkspaceRoutes() {
	memberAccess, ownerAccess := httpx.Member(account.Viewer, account.ScopeMembers), httpx.Member(account.Owner, account.ScopeMembers)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodPost, "/v1/workspaces", httpx.SignedIn,
		"createWorkspace", "Create a workspace, and own it", 409).WithStatus(http.StatusCreated), h.createWorkspace)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodGet, "/v1/ws/{ws}", memberAccess,
		"getWorkspace", "Show a workspace and your role in it"), getWorkspace)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodPatch, "/v1/ws/{ws}", ownerAccess,
		"renameWorkspace", "Rename a workspace; its slug stays"), h.renameWorkspace)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodGet, "/v1/ws/{ws}/members", memberAccess,
		"listMembers", "List members, by user id"), h.listMembers)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodPost, "/v1/ws/{ws}/members", ownerAccess,
		"addMember", "Add an existing user", 409).WithStatus(http.StatusCreated), h.addMember)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodPatch, "/v1/ws/{ws}/members/{userId}", ownerAccess,
		"setMemberRole", "Change a member's role", 409), h.setRole)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodDelete, "/v1/ws/{ws}/members/{userId}", ownerAccess,
		"removeMember", "Remove a member, with their keys and invitations", 409), h.removeMember)
	httpx.Register(h.api, httpx.NewRoute(workspacesTag, http.MethodDelete, "/v1/ws/{ws}/members/me", memberAccess.NotForKeys(),
		"leaveWorkspace", "Leave a workspace", 409), h.leaveWorkspace)
}

type membership struct {
	ID       string       `json:"id"`
	Slug     string       `json:"slug"`
	Name     string       `json:"name"`
	Role     account.Role `json:"role" enum:"viewer,editor,owner"`
	Personal bool         `json:"personal"`
}

func toMembership(m account.Membership) membership {
	w := m.Workspace
	return membership{ID: w.ID, Slug: w.Slug, Name: w.Name, Role: m.Role, Personal: w.Personal}
}

type oneWorkspace struct {
	Workspace membership `json:"workspace"`
}

func newWorkspaceReply(m account.Membership, err error) (*httpx.Reply[oneWorkspace], error) {
	return &httpx.Reply[oneWorkspace]{Body: oneWorkspace{toMembership(m)}}, err
}

type newWorkspace struct {
	Slug string `json:"slug" doc:"Lower-case kebab, up to 40 characters, and not root. It never changes."`
	Name string `json:"name,omitempty" doc:"Up to 100 characters. The default is the slug."`
}

func (h handler) createWorkspace(ctx context.Context, in *struct{ Body newWorkspace }) (*httpx.Reply[oneWorkspace], error) {
	owner := httpx.Principal(ctx).User
	if h.SSO != nil {
		if err := h.SSO.CheckSlug(owner, in.Body.Slug); err != nil {
			return nil, err
		}
	}
	return newWorkspaceReply(h.accounts.CreateWorkspace(ctx, owner, in.Body.Slug, in.Body.Name))
}

func getWorkspace(ctx context.Context, _ *struct{}) (*httpx.Reply[oneWorkspace], error) {
	return newWorkspaceReply(httpx.Workspace(ctx), nil)
}

type newName struct {
	Name string `json:"name" doc:"Up to 100 characters."`
}

func (h handler) renameWorkspace(ctx context.Context, in *struct{ Body newName }) (*httpx.Reply[oneWorkspace], error) {
	m := httpx.Workspace(ctx)
	renamed, err := h.accounts.RenameWorkspace(ctx, m.Workspace, in.Body.Name)
	return newWorkspaceReply(account.Membership{Workspace: renamed, Role: m.Role}, err)
}

// person is the subset of a user's fields that other members can see.
type person struct {
	UserID int64  `json:"userId"`
	Email  string `json:"email"`
	Name   string `json:"name" doc:"Empty if none was given."`
}

func toUserSummary(u account.User) person { return person{UserID: u.ID, Email: u.Email, Name: u.Name} }

type member struct {
	UserID int64        `json:"userId"`
	Email  string       `json:"email"`
	Name   string       `json:"name" doc:"Empty if none was given."`
	Role   account.Role `json:"role" enum:"viewer,editor,owner"`

	Deactivated bool `json:"deactivated,omitempty"`
	ByGroup     bool `json:"byGroup,omitempty" doc:"The membership follows their groups at the identity provider."`
}

func toMember(m account.Member) member {
	return member{
		UserID: m.User.ID, Email: m.User.Email, Name: m.User.Name, Role: m.Role, Deactivated: m.Deactivated, ByGroup: m.ByGroup,
	}
}

type oneMember struct {
	Member member `json:"member"`
}

func newMemberReply(m account.Member, err error) (*httpx.Reply[oneMember], error) {
	return &httpx.Reply[oneMember]{Body: oneMember{toMember(m)}}, err
}

func (h handler) listMembers(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[member]], error) {
	after, err := in.ParseIntCursor()
	if err != nil {
		return nil, err
	}
	members, err := h.accounts.ListMembersAfter(ctx, httpx.Workspace(ctx).Workspace.ID, after, in.Limit+1)
	getCursor := func(m account.Member) string { return strconv.FormatInt(m.User.ID, 10) }
	return httpx.NewPageReply(*in, members, toMember, getCursor), err
}

type newMember struct {
	Email string       `json:"email"`
	Role  account.Role `json:"role" enum:"viewer,editor,owner"`
}

func (h handler) addMember(ctx context.Context, in *struct{ Body newMember }) (*httpx.Reply[oneMember], error) {
	return newMemberReply(h.accounts.AddMember(ctx, httpx.Workspace(ctx).Workspace, in.Body.Email, in.Body.Role))
}

type roleChange struct {
	UserID int64 `path:"userId"`
	Body   struct {
		Role account.Role `json:"role" enum:"viewer,editor,owner"`
	}
}

func (h handler) setRole(ctx context.Context, in *roleChange) (*httpx.Reply[oneMember], error) {
	return newMemberReply(h.accounts.SetRole(ctx, httpx.Workspace(ctx).Workspace, in.UserID, in.Body.Role))
}

type memberPath struct {
	UserID int64 `path:"userId"`
}

func (h handler) removeMember(ctx context.Context, in *memberPath) (*httpx.Reply[done], error) {
	return newOKReply(h.accounts.RemoveMember(ctx, httpx.Workspace(ctx).Workspace, in.UserID))
}

func (h handler) leaveWorkspace(ctx context.Context, _ *struct{}) (*httpx.Reply[done], error) {
	return h.removeMember(ctx, &memberPath{UserID: httpx.Principal(ctx).User.ID})
}
