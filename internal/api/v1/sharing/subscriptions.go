package sharing

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/api/v1/agents"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/workspace/replica"
)

func (h marketplaceHandler) registerSubscriptionRoutes() {
	const subscriptionsPath, subscriptionPath = "/marketplace/subscriptions", "/marketplace/subscriptions/{subscriptionId}"
	newInstallRoute := func(path, id, summary string) httpx.Route {
		r := newWorkspaceRoute(http.MethodPost, path, id, summary, 409, 410)
		r.Status, r.RejectionBody = http.StatusCreated, installRefusal{}
		return r
	}
	httpx.Register(h.api, newWorkspaceRoute(http.MethodGet, subscriptionsPath, "listSubscriptions", "List subscriptions and clones"), h.listSubscriptions)
	httpx.Register(h.api, newInstallRoute(subscriptionsPath, "installListing", "Install a listing, and follow it"), h.subscribeToListing)
	httpx.Register(h.api, newInstallRoute(subscriptionsPath+"/clone", "cloneListing", "Copy a listing once"), h.cloneListing)
	httpx.Register(h.api, newWorkspaceRoute(http.MethodPost, subscriptionPath+"/acknowledge", "acknowledgeSubscription",
		"Acknowledge the applied version, which grants its new permissions", 412), h.acknowledgeSubscription)
	httpx.Register(h.api, newWorkspaceRoute(http.MethodDelete, subscriptionPath, "detachSubscription", "Stop following, and keep the files", 409), h.detachSubscription)
}

// Clients validate these responses against closed schemas, so no field can be added.

type subscription struct {
	_                struct{}      `json:"-" additionalProperties:"false"`
	ID               string        `json:"id" doc:"Also the replica's id."`
	AgentID          string        `json:"agentId,omitempty"`
	AnchorID         string        `json:"anchorId,omitempty"`
	ListingID        string        `json:"listingId"`
	AgentName        string        `json:"agentName"`
	Path             string        `json:"path"`
	Mode             string        `json:"mode" enum:"subscribe,clone_once"`
	State            replica.State `json:"state" enum:"installing,active,error,detached"`
	AppliedETag      string        `json:"appliedEtag,omitempty"`
	AcknowledgedETag string        `json:"acknowledgedEtag,omitempty" doc:"If it differs from appliedEtag, an update awaits review."`
	LastAppliedAt    int64         `json:"lastAppliedAt,omitzero"`
	LastErrorCode    replica.Code  `json:"lastErrorCode,omitempty"`
}

func toSubscription(r replica.Replica) subscription {
	mode := "subscribe"
	if r.IsClone {
		mode = "clone_once"
	}
	return subscription{
		ID: r.ID, AgentID: r.AgentID, AnchorID: r.AnchorID, ListingID: r.ListingID, AgentName: r.AgentName, Path: r.Path,
		Mode: mode, State: r.State, AppliedETag: r.AppliedETag, AcknowledgedETag: r.AcknowledgedETag,
		LastAppliedAt: r.AppliedAt, LastErrorCode: r.LastError,
	}
}

type subscriptionList struct {
	_             struct{}       `json:"-" additionalProperties:"false"`
	Subscriptions []subscription `json:"subscriptions"`
}

type oneSubscription struct {
	_            struct{}     `json:"-" additionalProperties:"false"`
	Subscription subscription `json:"subscription"`
}

type subscriptionReply = httpx.Reply[oneSubscription]

func (h marketplaceHandler) listSubscriptions(ctx context.Context, _ *struct{}) (*httpx.Reply[subscriptionList], error) {
	replicas, err := h.marketplace.ListSubscriptions(ctx, httpx.Workspace(ctx).Workspace)
	var list subscriptionList
	for _, r := range replicas {
		list.Subscriptions = append(list.Subscriptions, toSubscription(r))
	}
	return &httpx.Reply[subscriptionList]{Body: list}, err
}

type subscribeRequest struct {
	Body struct {
		ListingID string      `json:"listingId" minLength:"1"`
		Name      agents.Name `json:"name,omitempty" doc:"In place of the agent's own."`
		Path      *string     `json:"path,omitempty" doc:"The default is a folder in agents/ that is named after the agent."`
	}
}

func (h marketplaceHandler) subscribeToListing(ctx context.Context, in *subscribeRequest) (*subscriptionReply, error) {
	return h.installListing(ctx, marketplace.InstallRequest{ListingID: in.Body.ListingID, Name: string(in.Body.Name), Path: in.Body.Path})
}

type cloneRequest struct {
	Body struct {
		ListingID string `json:"listingId" minLength:"1"`
		Path      string `json:"path"`
	}
}

func (h marketplaceHandler) cloneListing(ctx context.Context, in *cloneRequest) (*subscriptionReply, error) {
	return h.installListing(ctx, marketplace.InstallRequest{ListingID: in.Body.ListingID, Path: &in.Body.Path, IsClone: true})
}

func (h marketplaceHandler) installListing(ctx context.Context, request marketplace.InstallRequest) (*subscriptionReply, error) {
	r, err := h.marketplace.Install(ctx, httpx.Workspace(ctx).Workspace, httpx.Principal(ctx).User.ID, request)
	return &subscriptionReply{Body: oneSubscription{Subscription: toSubscription(r)}}, mapInstallError(err)
}

// SubscriptionParams is exported for the same reason as ListingParams.
type SubscriptionParams struct {
	ID string `path:"subscriptionId"`
}

type acknowledgeRequest struct {
	SubscriptionParams
	IfMatch httpx.IfMatch `header:"If-Match" doc:"The appliedEtag that was reviewed."`
}

func (h marketplaceHandler) acknowledgeSubscription(ctx context.Context, in *acknowledgeRequest) (*subscriptionReply, error) {
	r, err := h.marketplace.Acknowledge(ctx, httpx.Workspace(ctx).Workspace, in.ID, httpx.Principal(ctx).User.ID, in.IfMatch.ETag())
	return &subscriptionReply{Body: oneSubscription{Subscription: toSubscription(r)}}, err
}

func (h marketplaceHandler) detachSubscription(ctx context.Context, in *SubscriptionParams) (*okReply, error) {
	return newOKReply(h.marketplace.Detach(ctx, httpx.Workspace(ctx).Workspace, in.ID))
}
