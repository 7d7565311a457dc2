package sharing

import (
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/share"
	"roost/internal/platform/drive"
	"roost/internal/workspace/replica"
	"roost/internal/workspace/revision"
)

type shareHandler struct {
	*share.Service
	Replicas *replica.Service
	volume   drive.Volume
}

// RegisterShareRoutes registers the share and replica routes on api.
func RegisterShareRoutes(api *httpx.API, shares *share.Service, replicas *replica.Service, volume drive.Volume) {
	const (
		tag                  = "Sharing"
		get, post, del       = http.MethodGet, http.MethodPost, http.MethodDelete
		wsPath, requestsPath = "/v1/ws/{ws}", "/v1/share-requests"
		replicaPath          = wsPath + "/replicas/{id}"
	)
	h := shareHandler{shares, replicas, volume}
	shareAccess, readAccess := httpx.Member(account.Editor, account.ScopeShare), httpx.Member(account.Viewer, account.ScopeFilesRead)
	viewAccess, editAccess := httpx.Member(account.Viewer, account.ScopeAgents), httpx.Member(account.Editor, account.ScopeAgents).NotForApps()

	httpx.Register(api, httpx.NewRoute(tag, post, wsPath+"/shares", shareAccess,
		"createShare", "Offer a directory to a user", 409, 429).WithStatus(http.StatusCreated), h.createShare)
	httpx.Register(api, httpx.NewRoute(tag, get, wsPath+"/shares", shareAccess, "listShares", "List the shares of a workspace's folders"), h.listShares)
	httpx.Register(api, httpx.NewRoute(tag, del, wsPath+"/shares/{id}", shareAccess, "revokeShare", "Revoke a share"), h.revokeShare)
	httpx.Register(api, httpx.NewRoute(tag, post, wsPath+"/shares/{id}/resume", shareAccess, "resumeShare", "Resume a suspended share", 409), h.resumeShare)
	httpx.Register(api, httpx.NewRoute(tag, get, wsPath+"/share-preview", shareAccess, "previewFolder", "Preview the contents that sharing a folder would replicate", 409), h.previewDirectory)
	httpx.Register(api, httpx.NewRoute(tag, get, wsPath+"/followers", shareAccess, "listFollowers", "List the recipients of changes to a path"), h.listFollowers)

	httpx.Register(api, httpx.NewRoute(tag, get, requestsPath, httpx.SignedIn, "listShareRequests", "List your pending share requests"), h.listShareRequests)
	httpx.Register(api, httpx.NewRoute(tag, get, requestsPath+"/{id}/preview", httpx.SignedIn, "previewShareRequest", "Preview a share's contents", 404, 409), h.previewShareRequest)
	httpx.Register(api, httpx.NewRoute(tag, post, requestsPath+"/{id}/accept", httpx.SignedIn, "acceptShareRequest", "Accept a share", 403, 404, 409, 412), h.acceptShareRequest)
	httpx.Register(api, httpx.NewRoute(tag, post, requestsPath+"/{id}/decline", httpx.SignedIn, "declineShareRequest", "Decline a share", 404, 409), h.declineShareRequest)
	httpx.Register(api, httpx.NewRoute(tag, post, wsPath+"/shares/{id}/acknowledge", shareAccess.NotForApps(),
		"acknowledgeShare", "Acknowledge a share's update", 412), h.acknowledgeShare)

	httpx.Register(api, httpx.NewRoute(tag, get, wsPath+"/replicas", viewAccess, "listReplicas", "List the replicas"), h.listReplicas)
	httpx.Register(api, httpx.NewRoute(tag, get, replicaPath+"/update", readAccess, "getReplicaUpdate", "Show a replica's unacknowledged update"), h.getReplicaUpdate)
	httpx.Register(api, httpx.NewRoute(tag, get, replicaPath+"/missing-keys", readAccess, "listMissingKeys", "List the MCP servers that need a key"), h.listMissingKeys)
	httpx.Register(api, httpx.NewRoute(tag, post, replicaPath+"/acknowledge", editAccess, "acknowledgeReplica", "Acknowledge a replica's update", 412), h.acknowledgeReplica)
	httpx.Register(api, httpx.NewRoute(tag, post, replicaPath+"/detach", editAccess, "detachReplica", "Detach a replica from its origin", 409), h.detachReplica)
	httpx.Register(api, httpx.NewRoute(tag, del, replicaPath, editAccess, "deleteReplica", "Delete a replica and its folder", 409), h.deleteReplica)
}

func getWorkspace(ctx context.Context) account.Workspace { return httpx.Workspace(ctx).Workspace }

// IDParams holds the path parameter that identifies a share or a replica.
type IDParams struct {
	ID string `path:"id"`
}

// ConditionalParams extends IDParams for a request that grants permissions, with the optional ETag of the reviewed version.
type ConditionalParams struct {
	IDParams
	IfMatch httpx.IfMatch `header:"If-Match" doc:"The etag of the preview or the update that was reviewed."`
}

type shareDone struct {
	OK bool `json:"ok"`
}

func newShareOKReply(err error) (*httpx.Reply[shareDone], error) {
	return &httpx.Reply[shareDone]{Body: shareDone{OK: true}}, err
}

type outgoingShare struct {
	ID        string      `json:"id"`
	Path      string      `json:"path" doc:"Where the folder is now."`
	ToEmail   string      `json:"toEmail"`
	FromEmail string      `json:"fromEmail"`
	State     share.State `json:"state" enum:"pending,accepted,declined,left"`
	Suspended bool        `json:"suspended" doc:"Its folder disappeared or was replaced on disk. Nothing is sent until an editor resumes it."`
	CreatedAt int64       `json:"createdAt"`
}

func toOutgoingShare(s share.Share) outgoingShare {
	return outgoingShare{s.ID, s.Path, s.ToEmail, s.From.Email, s.State, s.Suspended, s.CreatedAt}
}

func getShareID(s share.Share) string { return s.ID }

type shareOffer struct {
	Path    string `json:"path" minLength:"1" doc:"A folder, from the drive's root."`
	ToEmail string `json:"toEmail" doc:"The reply is the same whether or not it has an account."`
}

type offeredShare struct {
	Share outgoingShare `json:"share"`
}

func (h shareHandler) createShare(ctx context.Context, in *struct{ Body shareOffer }) (*httpx.Reply[offeredShare], error) {
	created, err := h.Offer(ctx, getWorkspace(ctx), httpx.Principal(ctx).User, in.Body.Path, in.Body.ToEmail)
	return &httpx.Reply[offeredShare]{Body: offeredShare{toOutgoingShare(created)}}, err
}

type listSharesInput struct {
	Path string `query:"path" doc:"Keeps only the shares of this folder."`
	httpx.Paging
}

func (h shareHandler) listShares(ctx context.Context, in *listSharesInput) (_ *httpx.Reply[httpx.Page[outgoingShare]], err error) {
	if in.Path != "" {
		if in.Path, err = agent.CleanPath(in.Path); err != nil {
			return nil, err
		}
	}
	rows, err := h.ListOutgoing(ctx, getWorkspace(ctx), in.Path, in.Cursor, in.Limit+1)
	return httpx.NewPageReply(in.Paging, rows, toOutgoingShare, getShareID), err
}

func (h shareHandler) revokeShare(ctx context.Context, in *IDParams) (*httpx.Reply[shareDone], error) {
	return newShareOKReply(h.Revoke(ctx, getWorkspace(ctx), in.ID))
}

func (h shareHandler) resumeShare(ctx context.Context, in *IDParams) (*httpx.Reply[offeredShare], error) {
	resumed, err := h.Resume(ctx, getWorkspace(ctx), in.ID)
	return &httpx.Reply[offeredShare]{Body: offeredShare{toOutgoingShare(resumed)}}, err
}

type pathInput struct {
	Path string `query:"path" required:"true" doc:"From the drive's root."`
}

const maxExclusions = 500

// sharePreview is for the sharing workspace only: the names in Exclusions are never disclosed to a recipient.
type sharePreview struct {
	replica.Contents
	Exclusions     []revision.Exclusion `json:"heldBack" doc:"The first 500 files and directories that are excluded from the share."`
	ExclusionCount int                  `json:"heldBackCount"`
}

func (h shareHandler) previewDirectory(ctx context.Context, in *pathInput) (*httpx.Reply[sharePreview], error) {
	origin, err := h.Replicas.EnsureOrigin(ctx, getWorkspace(ctx), in.Path)
	if err != nil {
		return nil, err
	}
	preview, err := h.Replicas.GetPreview(ctx, origin)
	if err != nil {
		return nil, err
	}
	name, err := agent.CleanPath(in.Path)
	if err != nil {
		return nil, err
	}
	exclusions, err := revision.ListExclusions(ctx, h.volume.Drive(getWorkspace(ctx).Slug).Sub(name))
	return &httpx.Reply[sharePreview]{Body: sharePreview{preview.Summarize(), exclusions[:min(len(exclusions), maxExclusions)], len(exclusions)}}, err
}

type pathFollowers struct {
	Followers replica.Followers `json:"followers"`
	Summary   string            `json:"summary" doc:"The followers in a few words. Empty if there are none."`
}

func (h shareHandler) listFollowers(ctx context.Context, in *pathInput) (*httpx.Reply[pathFollowers], error) {
	name, err := agent.CleanPath(in.Path)
	if err != nil {
		return nil, err
	}
	followers, err := h.Replicas.ListFollowers(ctx, getWorkspace(ctx), name)
	return &httpx.Reply[pathFollowers]{Body: pathFollowers{followers, followers.String()}}, err
}
