package sharing

import (
	"context"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/share"
	"roost/internal/workspace/replica"
)

type sender struct {
	Email string `json:"email"`
	Name  string `json:"name,omitempty"`
}

func toSender(u account.User) sender { return sender{u.Email, u.Name} }

// shareRequest discloses neither the sender's workspace nor the directory's path to the recipient.
type shareRequest struct {
	ID        string `json:"id" doc:"The share's."`
	Name      string `json:"name" doc:"Of the agent at the folder's top, or else the folder's."`
	From      sender `json:"from"`
	CreatedAt int64  `json:"createdAt"`
}

func (h shareHandler) listShareRequests(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[shareRequest]], error) {
	rows, err := h.ListRequests(ctx, httpx.Principal(ctx).User, in.Cursor, in.Limit+1)
	return httpx.NewPageReply(*in, rows, func(s share.Share) shareRequest {
		return shareRequest{s.ID, s.Name, toSender(s.From), s.CreatedAt}
	}, getShareID), err
}

func (h shareHandler) previewShareRequest(ctx context.Context, in *IDParams) (*httpx.Reply[replica.Contents], error) {
	p, err := h.GetPreview(ctx, httpx.Principal(ctx).User, in.ID)
	return &httpx.Reply[replica.Contents]{Body: p.Summarize()}, err
}

type shareAcceptance struct {
	ToWorkspaceID string `json:"toWorkspaceId" doc:"A workspace in which you are an editor or an owner."`
	MountPath     string `json:"mountPath" minLength:"1" doc:"From that drive's root. Nothing may be there."`
}

type acceptInput struct {
	ConditionalParams
	Body shareAcceptance
}

func (h shareHandler) acceptShareRequest(ctx context.Context, in *acceptInput) (*httpx.Reply[oneReplica], error) {
	r, err := h.Accept(ctx, httpx.Principal(ctx).User, in.ID,
		share.Acceptance{WorkspaceID: in.Body.ToWorkspaceID, Path: in.Body.MountPath, ETag: in.IfMatch.ETag()})
	return h.newReplicaReply(ctx, r, err)
}

func (h shareHandler) declineShareRequest(ctx context.Context, in *IDParams) (*httpx.Reply[shareDone], error) {
	return newShareOKReply(h.Decline(ctx, httpx.Principal(ctx).User, in.ID))
}
