package accounts

import (
	"context"
	"net/http"
	"time"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

const invitationsTag = "Invitations"

// registerInvitationRoutes passes tokens only in bodies and URL fragments, which access logs do not record.
func (h handler) registerInvitationRoutes() {
	ownerAccess := httpx.Member(account.Owner, account.ScopeMembers)
	httpx.Register(h.api, httpx.NewRoute(invitationsTag, http.MethodPost, "/v1/ws/{ws}/invitations", ownerAccess,
		"createInvitation", "Create a single-use link, which is shown only in this reply", 409).WithStatus(http.StatusCreated), h.createInvitation)
	httpx.Register(h.api, httpx.NewRoute(invitationsTag, http.MethodGet, "/v1/ws/{ws}/invitations", ownerAccess,
		"listInvitations", "List open invitations, oldest first"), h.listInvitations)
	httpx.Register(h.api, httpx.NewRoute(invitationsTag, http.MethodDelete, "/v1/ws/{ws}/invitations/{id}", ownerAccess,
		"revokeInvitation", "Revoke an invitation"), h.revokeInvitation)
	httpx.Register(h.api, httpx.NewRoute(invitationsTag, http.MethodPost, "/v1/invitations/preview", httpx.Public,
		"previewInvitation", "Show what a link offers, without using it", 404), h.previewInvitation)
	httpx.Register(h.api, httpx.NewRoute(invitationsTag, http.MethodPost, "/v1/invitations/accept", httpx.SignedIn,
		"acceptInvitation", "Join the workspace", 404, 409), h.acceptInvitation)
	httpx.Register(h.api, httpx.NewRoute(invitationsTag, http.MethodPost, "/v1/invitations/sign-up", httpx.Public,
		"signUpByInvitation", "Create the invited account, join and sign in", 403, 404, 409).WithStatus(http.StatusCreated), h.signUp)
}

type invitation struct {
	ID            string       `json:"id"`
	WorkspaceSlug string       `json:"workspaceSlug"`
	WorkspaceName string       `json:"workspaceName"`
	Role          account.Role `json:"role" enum:"viewer,editor,owner"`
	Email         string       `json:"email" doc:"Who may accept. Empty for any user."`
	Newcomer      bool         `json:"newcomer" doc:"The email has no account, and the link can create it."`
	CreatedBy     person       `json:"createdBy"`
	CreatedAt     int64        `json:"createdAt"`
	ExpiresAt     int64        `json:"expiresAt"`
}

func toInvitation(i account.Invitation) invitation {
	return invitation{
		ID: i.ID, WorkspaceSlug: i.Offer.Workspace.Slug, WorkspaceName: i.Offer.Workspace.Name, Role: i.Offer.Role,
		Email: i.Email, Newcomer: i.CreatesAccount, CreatedBy: toUserSummary(i.Creator), CreatedAt: i.CreatedAt, ExpiresAt: i.ExpiresAt,
	}
}

type newInvitation struct {
	Role  account.Role `json:"role" enum:"viewer,editor,owner"`
	Email string       `json:"email,omitempty" doc:"Who may accept. From an administrator, it may be a newcomer's."`
	Days  int          `json:"expiresInDays,omitempty" default:"7" minimum:"1" maximum:"30"`
}

type createdInvitation struct {
	Invitation invitation `json:"invitation"`
	URL        string     `json:"url" doc:"The link, whose fragment is the token. It cannot be shown again."`
}

func (h handler) createInvitation(ctx context.Context, in *struct{ Body newInvitation }) (*httpx.Reply[createdInvitation], error) {
	stored, token, err := h.accounts.Invite(ctx, httpx.Principal(ctx), httpx.Workspace(ctx).Workspace, account.NewInvitation{
		Role: in.Body.Role, Email: in.Body.Email, TTL: time.Duration(in.Body.Days) * 24 * time.Hour,
	})
	created := createdInvitation{Invitation: toInvitation(stored), URL: httpx.ServerURL(ctx) + "/invite#" + token}
	return &httpx.Reply[createdInvitation]{Body: created}, err
}

func (h handler) listInvitations(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[invitation]], error) {
	pending, err := h.accounts.ListInvitations(ctx, httpx.Workspace(ctx).Workspace, in.Cursor, in.Limit+1)
	return httpx.NewPageReply(*in, pending, toInvitation, func(i account.Invitation) string { return i.ID }), err
}

func (h handler) revokeInvitation(ctx context.Context, in *idPath) (*httpx.Reply[done], error) {
	return newOKReply(h.accounts.RevokeInvitation(ctx, httpx.Workspace(ctx).Workspace, in.ID))
}

type invitationToken struct {
	Token string `json:"token" doc:"What follows # in the link."`
}

type oneInvitation struct {
	Invitation invitation `json:"invitation"`
}

func (h handler) previewInvitation(ctx context.Context, in *struct{ Body invitationToken }) (*httpx.Reply[oneInvitation], error) {
	found, err := h.accounts.GetInvitation(ctx, in.Body.Token)
	return &httpx.Reply[oneInvitation]{Body: oneInvitation{toInvitation(found)}}, err
}

func (h handler) acceptInvitation(ctx context.Context, in *struct{ Body invitationToken }) (*httpx.Reply[oneWorkspace], error) {
	return newWorkspaceReply(h.accounts.AcceptInvitation(ctx, httpx.Principal(ctx).User, in.Body.Token))
}

type newcomer struct {
	Token    string `json:"token" doc:"What follows # in the link."`
	Password string `json:"password" doc:"8 to 256 characters."`
	Name     string `json:"name,omitempty" doc:"A display name."`
}

func (h handler) signUp(ctx context.Context, in *struct{ Body newcomer }) (*cookieReply[signedIn], error) {
	created, err := h.accounts.SignUp(ctx, in.Body.Token, in.Body.Password, in.Body.Name)
	if err != nil {
		return nil, err
	}
	return h.signIn(ctx, created.User.Email, in.Body.Password)
}
