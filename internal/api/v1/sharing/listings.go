package sharing

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/marketplace"
)

func (h marketplaceHandler) registerListingRoutes() {
	httpx.Register(h.api, newWorkspaceRoute(http.MethodGet, "/listings", "listListings", "List this workspace's listings"), h.listListings)

	publishRoute := newWorkspaceRoute(http.MethodPost, "/listings", "publishListing", "Offer an agent on the marketplace", 409)
	publishRoute.Status, publishRoute.RejectionBody = http.StatusCreated, listingRefusal{}
	httpx.Register(h.api, publishRoute, h.publishListing)

	removeRoute := newWorkspaceRoute(http.MethodDelete, "/listings/{listingId}", "removeListing", "Remove a listing; its subscribers keep pulling")
	removeRoute.RejectionBody = listingRefusal{}
	httpx.Register(h.api, removeRoute, h.removeListing)

	const listingPath, subscribersPath = "/listings/{listingId}", "/listings/{listingId}/subscribers"
	httpx.Register(h.api, newWorkspaceRoute(http.MethodPost, listingPath+"/resume", "resumeListing", "Resume a suspended listing", 409), h.resumeListing)

	listRoute := newWorkspaceRoute(http.MethodGet, subscribersPath, "listSubscribers", "List the subscriptions that follow a listing")
	listRoute.Access = httpx.Member(account.Editor, account.ScopeAgents).NotForApps()
	httpx.Register(h.api, listRoute, h.listSubscribers)
	httpx.Register(h.api, newWorkspaceRoute(http.MethodDelete, subscribersPath, "revokeAllSubscribers", "Stop updates to every subscriber"),
		h.revokeAllSubscribers)
	httpx.Register(h.api, newWorkspaceRoute(http.MethodDelete, subscribersPath+"/{subscriberId}", "revokeSubscriber", "Stop updates to a subscriber"),
		h.revokeSubscriber)
}

type ownListings struct {
	httpx.Page[listing]
	Publishing bool `json:"publishing" doc:"False if the operator has turned publishing off."`
}

type ownListingsQuery struct {
	httpx.Paging
	Removed bool `query:"removed" doc:"List instead the removed listings that still have subscribers."`
}

func (h marketplaceHandler) listListings(ctx context.Context, in *ownListingsQuery) (*httpx.Reply[ownListings], error) {
	page, err := paginateListings(in.Paging, func(w marketplace.Page) ([]marketplace.Entry, error) {
		return h.marketplace.ListPublished(ctx, httpx.Workspace(ctx).Workspace, in.Removed, w)
	})
	return &httpx.Reply[ownListings]{Body: ownListings{page, !h.marketplace.DisablePublishing}}, err
}

type publishRequest struct {
	Body struct {
		AgentSlug string `json:"agentSlug"`
		Title     string `json:"title,omitempty" minLength:"1" maxLength:"200" doc:"The default is the agent's name."`
		Summary   string `json:"summary,omitempty" minLength:"1" maxLength:"2000" doc:"The default is its description."`
	}
}

type publishedListing struct {
	_       struct{} `json:"-" additionalProperties:"false"`
	Listing listing  `json:"listing"`
}

func (h marketplaceHandler) publishListing(ctx context.Context, in *publishRequest) (*httpx.Reply[publishedListing], error) {
	e, err := h.marketplace.Publish(ctx, httpx.Workspace(ctx).Workspace, in.Body.AgentSlug, in.Body.Title, in.Body.Summary)
	return &httpx.Reply[publishedListing]{Body: publishedListing{Listing: toListing(e)}}, mapListingError(err)
}

func (h marketplaceHandler) removeListing(ctx context.Context, in *ListingParams) (*okReply, error) {
	return newOKReply(mapListingError(h.marketplace.Remove(ctx, httpx.Workspace(ctx).Workspace, in.ID)))
}

func (h marketplaceHandler) resumeListing(ctx context.Context, in *ListingParams) (*httpx.Reply[publishedListing], error) {
	e, err := h.marketplace.ResumeListing(ctx, httpx.Workspace(ctx).Workspace, in.ID)
	return &httpx.Reply[publishedListing]{Body: publishedListing{Listing: toListing(e)}}, err
}

type subscriber struct {
	ID            string `json:"id"`
	WorkspaceName string `json:"workspaceName"`
	Personal      bool   `json:"personal" doc:"The workspace is a user's personal one."`
	CreatedAt     int64  `json:"createdAt"`
}

type subscribersQuery struct {
	ListingParams
	httpx.Paging
}

func (h marketplaceHandler) listSubscribers(ctx context.Context, in *subscribersQuery) (*httpx.Reply[httpx.Page[subscriber]], error) {
	rows, err := h.marketplace.ListSubscribers(ctx, httpx.Workspace(ctx).Workspace, in.ID, in.Cursor, in.Limit+1)
	return httpx.NewPageReply(in.Paging, rows,
		func(s marketplace.Subscriber) subscriber {
			return subscriber{s.ID, s.WorkspaceName, s.Personal, s.CreatedAt}
		},
		func(s marketplace.Subscriber) string { return s.ID }), err
}

type subscriberPath struct {
	ListingParams
	SubscriberID string `path:"subscriberId"`
}

func (h marketplaceHandler) revokeSubscriber(ctx context.Context, in *subscriberPath) (*okReply, error) {
	return newOKReply(h.marketplace.RevokeSubscriber(ctx, httpx.Workspace(ctx).Workspace, in.ID, in.SubscriberID))
}

func (h marketplaceHandler) revokeAllSubscribers(ctx context.Context, in *ListingParams) (*okReply, error) {
	return newOKReply(h.marketplace.RevokeAllSubscribers(ctx, httpx.Workspace(ctx).Workspace, in.ID))
}
