package sharing

import (
	"context"

	"roost/internal/api/httpx"
	"roost/internal/api/v1/drives"
	"roost/internal/auth/account"
	"roost/internal/workspace/replica"
	"roost/internal/workspace/revision"
)

type replicaSummary struct {
	ID               string        `json:"id" doc:"If it was installed from a listing, this is the subscription's id too."`
	Path             string        `json:"path"`
	Name             string        `json:"name" doc:"Of the agent at its top, or else the folder's."`
	AgentSlug        string        `json:"agentSlug,omitempty" doc:"Of the agent at its top, if there is one."`
	ShareID          string        `json:"shareId,omitempty"`
	From             *sender       `json:"from,omitempty" doc:"Who shared it."`
	ListingID        string        `json:"listingId,omitempty"`
	State            replica.State `json:"state" enum:"active,error,detached"`
	LastErrorCode    replica.Code  `json:"lastErrorCode,omitempty" enum:"origin_broken,pull_failed,agent_limit_exceeded,copy_failed,quarantined,revoked,origin_deleted,origin_suspended"`
	Orphaned         bool          `json:"orphaned" doc:"It will never follow its origin again."`
	AppliedETag      string        `json:"appliedEtag"`
	AcknowledgedETag string        `json:"acknowledgedEtag"`
	AppliedAt        int64         `json:"appliedAt"`
}

func newReplicaSummary(r replica.Replica, senders map[string]account.User) replicaSummary {
	s := replicaSummary{
		ID: r.ID, Path: r.Path, Name: r.AgentName, AgentSlug: r.AgentSlug, ShareID: r.ShareID, ListingID: r.ListingID,
		State: r.State, LastErrorCode: r.LastError, Orphaned: r.Orphaned,
		AppliedETag: r.AppliedETag, AcknowledgedETag: r.AcknowledgedETag, AppliedAt: r.AppliedAt,
	}
	if user, isShared := senders[r.ShareID]; isShared {
		s.From = new(toSender(user))
	}
	return s
}

type oneReplica struct {
	Replica replicaSummary `json:"replica"`
}

func (h shareHandler) newReplicaReply(ctx context.Context, r replica.Replica, err error) (*httpx.Reply[oneReplica], error) {
	if err != nil {
		return nil, err
	}
	senders, err := h.GetSenders(ctx, r.Workspace)
	return &httpx.Reply[oneReplica]{Body: oneReplica{newReplicaSummary(r, senders)}}, err
}

func (h shareHandler) listReplicas(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[replicaSummary]], error) {
	rows, err := h.Replicas.ListMounted(ctx, getWorkspace(ctx), in.Cursor, in.Limit+1)
	if err != nil {
		return nil, err
	}
	senders, err := h.GetSenders(ctx, getWorkspace(ctx))
	return httpx.NewPageReply(*in, rows,
		func(r replica.Replica) replicaSummary { return newReplicaSummary(r, senders) },
		func(r replica.Replica) string { return r.ID }), err
}

type replicaUpdateInput struct {
	IDParams
	httpx.Paging
}

type replicaUpdate struct {
	ETag           string              `json:"etag" doc:"What to send in If-Match, to acknowledge just this."`
	NewPermissions replica.Permissions `json:"newPowers" doc:"Disabled until the update is acknowledged."`
	httpx.Page[drives.FileChange]
}

func (h shareHandler) getReplicaUpdate(ctx context.Context, in *replicaUpdateInput) (*httpx.Reply[replicaUpdate], error) {
	update, err := h.Replicas.GetPendingUpdate(ctx, getWorkspace(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	page, err := drives.PaginateChanges(in.Paging, update.Changes, func(c revision.Change) (string, revision.Omission, error) {
		return h.Replicas.GetUnifiedDiff(ctx, update, c)
	})
	return &httpx.Reply[replicaUpdate]{Body: replicaUpdate{update.Replica.AppliedETag, update.NewPermissions, page}}, err
}

type missingKeys struct {
	Keys []replica.Key `json:"keys"`
}

func (h shareHandler) listMissingKeys(ctx context.Context, in *IDParams) (*httpx.Reply[missingKeys], error) {
	keys, err := h.Replicas.ListMissingKeys(ctx, getWorkspace(ctx), in.ID)
	return &httpx.Reply[missingKeys]{Body: missingKeys{keys}}, err
}

func (h shareHandler) acknowledgeReplica(ctx context.Context, in *ConditionalParams) (*httpx.Reply[oneReplica], error) {
	r, err := h.Replicas.Acknowledge(ctx, getWorkspace(ctx), in.ID, httpx.Principal(ctx).User.ID, in.IfMatch.ETag())
	return h.newReplicaReply(ctx, r, err)
}

func (h shareHandler) acknowledgeShare(ctx context.Context, in *ConditionalParams) (*httpx.Reply[oneReplica], error) {
	id, err := h.GetReplicaID(ctx, getWorkspace(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	return h.acknowledgeReplica(ctx, &ConditionalParams{IDParams{id}, in.IfMatch})
}

func (h shareHandler) detachReplica(ctx context.Context, in *IDParams) (*httpx.Reply[oneReplica], error) {
	r, err := h.Replicas.Detach(ctx, getWorkspace(ctx), in.ID, nil)
	return h.newReplicaReply(ctx, r, err)
}

func (h shareHandler) deleteReplica(ctx context.Context, in *IDParams) (*httpx.Reply[shareDone], error) {
	return newShareOKReply(h.Replicas.Delete(ctx, getWorkspace(ctx), in.ID, nil))
}
