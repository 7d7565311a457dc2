package sharing

import (
	"errors"
	"net/http"
	"strconv"

	"roost/internal/api/httpx"
	"roost/internal/api/v1/agents"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/draft"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/replica"
)

type marketplaceHandler struct {
	drafts      *draft.Service
	api         *httpx.API
	marketplace *marketplace.Service
}

// RegisterMarketplaceRoutes registers the catalog, listing, subscription and workspace onboarding routes on api.
func RegisterMarketplaceRoutes(api *httpx.API, service *marketplace.Service, drafts *draft.Service) {
	h := marketplaceHandler{drafts, api, service}
	h.registerCatalogRoutes()
	h.registerListingRoutes()
	h.registerSubscriptionRoutes()
	h.registerOnboardingRoutes()
}

const marketplaceTag = "Marketplace"

// newWorkspaceRoute requires the viewer role for GET, and the editor role otherwise. Apps may only read, or they could
// install permissions beyond their own, or publish files that they cannot read.
func newWorkspaceRoute(method, path, id, summary string, statuses ...int) httpx.Route {
	access := httpx.Member(account.Editor, account.ScopeAgents).NotForApps()
	if method == http.MethodGet {
		access = httpx.Member(account.Viewer, account.ScopeAgents)
	}
	return httpx.NewRoute(marketplaceTag, method, "/v1/ws/{ws}"+path, access, id, summary, statuses...)
}

// listingRefusal is the error body of a rejected publish or remove request.
type listingRefusal struct {
	_     struct{}         `json:"-" additionalProperties:"false"`
	Error marketplace.Code `json:"error" enum:"publishing_disabled,listing_anchor_subscribed,listing_already_exists,reserved_title,listing_not_found"`
}

// installRefusal is the error body of a rejected install request.
type installRefusal struct {
	_              struct{}         `json:"-" additionalProperties:"false"`
	Error          marketplace.Code `json:"error" enum:"path_exists,agent_limit_exceeded,pull_failed,install_failed,listing_unavailable,listing_removed"`
	Path           string           `json:"path,omitempty" doc:"With path_exists: the path that is taken."`
	RenameRequired bool             `json:"renameRequired,omitempty" doc:"With path_exists: ask for another name or path."`
}

func getHTTPStatus(code marketplace.Code) int {
	switch code {
	case marketplace.PublishingDisabled:
		return http.StatusForbidden
	case marketplace.NotFound, marketplace.Unavailable:
		return http.StatusNotFound
	case marketplace.Removed:
		return http.StatusGone
	case marketplace.PullFailed, marketplace.InstallFailed:
		return http.StatusInternalServerError
	default:
		return http.StatusConflict
	}
}

// mapListingError converts err to a response with a typed body if its code has one. It returns other errors unchanged.
func mapListingError(err error) error {
	switch code := marketplace.GetErrorCode(err); code {
	case marketplace.PublishingDisabled, marketplace.AnchorSubscribed, marketplace.AlreadyListed, marketplace.ReservedTitle, marketplace.NotFound:
		return &httpx.Rejection{Status: getHTTPStatus(code), Body: listingRefusal{Error: code}}
	default:
		return err
	}
}

func mapInstallError(err error) error {
	if body := newInstallErrorBody(err); body.Error != "" && apperr.KindOf(err) != apperr.QuotaExceeded {
		return &httpx.Rejection{Status: getHTTPStatus(body.Error), Body: body}
	}
	return err
}

func newInstallErrorBody(err error) installRefusal {
	body := installRefusal{Error: marketplace.GetErrorCode(err)}
	if e, ok := errors.AsType[*replica.Error](err); ok && body.Error == marketplace.PathExists {
		body.Path, body.RenameRequired = e.Path, true
	}
	return body
}

type okReply = httpx.Reply[agents.Removed]

func newOKReply(err error) (*okReply, error) {
	return &okReply{Body: agents.Removed{OK: true}}, err
}

// paginateListings returns one page of listings. The cursor is an offset, since ranked results have no stable sort key.
func paginateListings(paging httpx.Paging, listEntries func(marketplace.Page) ([]marketplace.Entry, error)) (httpx.Page[listing], error) {
	offset, err := paging.ParseIntCursor()
	if err != nil {
		return httpx.Page[listing]{}, err
	}
	entries, err := listEntries(marketplace.Page{Offset: int(offset), Limit: paging.Limit + 1})
	getNextCursor := func(marketplace.Entry) string { return strconv.FormatInt(max(offset, 0)+int64(paging.Limit), 10) }
	return httpx.NewPage(paging, entries, toListing, getNextCursor), err
}
