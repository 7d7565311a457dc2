package accounts

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
)

func (h handler) registerDeactivationRoutes() {
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/users/{id}/deactivate", httpx.Admin,
		"deactivateUser", "Deactivate a user, and end their sign-ins, keys and turns", 404, 409), h.deactivateUser)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/users/{id}/reactivate", httpx.Admin,
		"reactivateUser", "Reactivate a user", 404), h.reactivateUser)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodGet, "/v1/users/{id}/handover", httpx.Admin,
		"previewHandover", "List the workspaces that have no other active owner", 404), h.previewOwnershipTransfer)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/users/{id}/handover", httpx.Admin,
		"handOver", "Transfer a deactivated user's workspaces and agents to another user", 404, 409), h.transferOwnership)
}

type userPath struct {
	UserID int64 `path:"id"`
}

func (h handler) deactivateUser(ctx context.Context, in *userPath) (*httpx.Reply[done], error) {
	if err := h.accounts.Deactivate(ctx, in.UserID); err != nil {
		return nil, err
	}
	return newOKReply(h.InterruptTurns(context.WithoutCancel(ctx), in.UserID)) // even if the client disconnects
}

func (h handler) reactivateUser(ctx context.Context, in *userPath) (*httpx.Reply[done], error) {
	return newOKReply(h.accounts.Reactivate(ctx, in.UserID))
}

type holding struct {
	Slug     string `json:"slug"`
	Name     string `json:"name"`
	Personal bool   `json:"personal" doc:"The ownership transfer makes it a shared workspace."`
	Agents   int    `json:"agents"`
}

type handover struct {
	Workspaces []holding `json:"workspaces"`
}

func newTransferReply(workspaces []account.OwnedWorkspace, err error) (*httpx.Reply[handover], error) {
	list := make([]holding, len(workspaces))
	for i, h := range workspaces {
		list[i] = holding{h.Workspace.Slug, h.Workspace.Name, h.Workspace.Personal, h.Agents}
	}
	return &httpx.Reply[handover]{Body: handover{list}}, err
}

func (h handler) previewOwnershipTransfer(ctx context.Context, in *userPath) (*httpx.Reply[handover], error) {
	return newTransferReply(h.accounts.ListOwnedWorkspaces(ctx, in.UserID))
}

type heir struct {
	To string `json:"to" doc:"The email of an active user."`
}

type ownershipTransferInput struct {
	UserID int64 `path:"id"`
	Body   heir
}

func (h handler) transferOwnership(ctx context.Context, in *ownershipTransferInput) (*httpx.Reply[handover], error) {
	return newTransferReply(h.accounts.TransferOwnership(ctx, in.UserID, in.Body.To, h.TransferSteps...))
}
