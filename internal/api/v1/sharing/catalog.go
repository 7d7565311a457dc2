package sharing

import (
	"context"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/lifecycle/draft"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/platform/apperr"
	"roost/internal/workspace/replica"
)

const catalogPath = "/v1/marketplace"

func (h marketplaceHandler) registerCatalogRoutes() {
	const listingPath = "/{listingId}"
	newCatalogRoute := func(method, path, id, summary string, statuses ...int) httpx.Route {
		return httpx.Route{
			Method: method, Path: catalogPath + path, ID: id, Summary: summary, Tag: marketplaceTag, Access: httpx.SignedIn, Errors: statuses,
		}
	}
	describeBinary := func(op *huma.Operation, _ huma.Registry) {
		op.Responses["200"] = &huma.Response{Content: httpx.BinaryContent("*/*")}
	}
	httpx.Register(h.api, newCatalogRoute(http.MethodGet, "", "searchCatalog", "List or search the catalog"), h.searchCatalog)
	httpx.Register(h.api, newCatalogRoute(http.MethodGet, listingPath, "getListing", "Get a listing's contents and requested permissions", 404), h.getListing)
	httpx.RegisterRaw(h.api, newCatalogRoute(http.MethodGet, listingPath+"/icon", "getListingIcon", "Get a listing's icon", 404), describeBinary, h.getListingIcon)
	httpx.RegisterRaw(h.api, newCatalogRoute(http.MethodGet, listingPath+"/files/{path...}", "getListingFile", "Read a listing's file", 404), describeBinary, h.getListingFile)

	httpx.Register(h.api, newCatalogRoute(http.MethodPost, listingPath+"/try",
		"tryListing", "Open a listing as a draft, ready at once", 404, 409, 429).WithStatus(http.StatusCreated), h.tryListing)

	quarantineRoute := newCatalogRoute(http.MethodPost, listingPath+"/quarantined", "quarantineListing", "Stop or resume a listing's installs and updates", 404)
	quarantineRoute.Access = httpx.Admin
	httpx.Register(h.api, quarantineRoute, h.quarantineListing)
}

type listing struct {
	ID                  string   `json:"_id"`
	AgentName           string   `json:"agentName" doc:"For an official agent, also its name in recommendations and selectedNames."`
	AgentSlug           string   `json:"agentSlug" doc:"At the origin. An install goes to agents/{agentSlug} by default."`
	Title               string   `json:"title"`
	Summary             string   `json:"summary"`
	Tags                []string `json:"tags"`
	Official            bool     `json:"official"`
	Publisher           string   `json:"publisher,omitempty" doc:"The name of the workspace that lists it."`
	Installs            int      `json:"installs" doc:"How many workspaces have installed or cloned it."`
	IconURL             string   `json:"iconUrl,omitempty"`
	MissingRequirements []string `json:"lacks" doc:"One message for each requirement that this server does not meet."`
	Removed             bool     `json:"removed"`
	Quarantined         bool     `json:"quarantined"`
	Suspended           bool     `json:"suspended" doc:"Its folder disappeared or was replaced on disk. Nothing is served until an editor resumes it."`
}

func toListing(e marketplace.Entry) listing {
	l := listing{
		ID: e.ID, AgentName: e.AgentName, AgentSlug: e.AgentSlug, Title: e.Title, Summary: e.Summary, Tags: e.Tags(),
		Official: e.Official, Publisher: e.Publisher.Name, Installs: e.Installs, MissingRequirements: e.MissingRequirements,
		Removed: e.Removed, Quarantined: e.Quarantined, Suspended: e.Suspended,
	}
	if e.Icon != "" {
		l.IconURL = catalogPath + "/" + url.PathEscape(e.ID) + "/icon"
	}
	return l
}

type catalogQuery struct {
	httpx.Paging
	Text      string `query:"q" maxLength:"1000" doc:"Words to find in titles, summaries and tags."`
	Tag       string `query:"tag"`
	Withdrawn bool   `query:"withdrawn" doc:"For administrators: list the removed and quarantined listings instead."`
}

func (h marketplaceHandler) searchCatalog(ctx context.Context, in *catalogQuery) (*httpx.Reply[httpx.Page[listing]], error) {
	if in.Withdrawn && !httpx.Principal(ctx).User.Admin {
		return nil, apperr.Forbidden.New("Only an administrator can see withdrawn listings.")
	}
	page, err := paginateListings(in.Paging, func(w marketplace.Page) ([]marketplace.Entry, error) {
		return h.marketplace.Search(ctx, marketplace.Query{Text: in.Text, Tag: in.Tag, Withdrawn: in.Withdrawn}, w)
	})
	return &httpx.Reply[httpx.Page[listing]]{Body: page}, err
}

// ListingParams is exported because huma reads no parameter from an unexported embedded struct.
type ListingParams struct {
	ID string `path:"listingId"`
}

type listingPage struct {
	Listing  listing          `json:"listing"`
	Contents replica.Contents `json:"contents" doc:"What an install would bring now, and allow it."`
}

func (h marketplaceHandler) getListing(ctx context.Context, in *ListingParams) (*httpx.Reply[listingPage], error) {
	l, err := h.marketplace.GetVisible(ctx, httpx.Principal(ctx).User, in.ID)
	if err != nil {
		return nil, err
	}
	entry, preview, err := h.marketplace.Inspect(ctx, l)
	return &httpx.Reply[listingPage]{Body: listingPage{toListing(entry), preview.Summarize()}}, err
}

func (h marketplaceHandler) getListingIcon(w http.ResponseWriter, r *http.Request) error {
	return h.serveListingFile(w, r, func(l marketplace.Listing) string { return l.Icon })
}

func (h marketplaceHandler) getListingFile(w http.ResponseWriter, r *http.Request) error {
	return h.serveListingFile(w, r, func(marketplace.Listing) string { return r.PathValue("path") })
}

// serveListingFile serves a listing's file as an attachment. Only an image keeps its media type, which an img element
// requires.
func (h marketplaceHandler) serveListingFile(w http.ResponseWriter, r *http.Request, getFileName func(marketplace.Listing) string) error {
	l, err := h.marketplace.GetVisible(r.Context(), httpx.Principal(r.Context()).User, r.PathValue("listingId"))
	if err != nil {
		return err
	}
	name := getFileName(l)
	f, err := h.marketplace.Open(r.Context(), l, name)
	if err != nil {
		return err
	}
	defer f.Close()
	mediaType := mime.TypeByExtension(path.Ext(name))
	if !strings.HasPrefix(mediaType, "image/") {
		mediaType = "application/octet-stream"
	}
	w.Header().Set("Content-Type", mediaType)
	httpx.SetAttachmentHeaders(w, path.Base(name))
	_, err = io.Copy(w, f)
	return err
}

type triedDraft struct {
	ChatbotID string      `json:"chatbot_id" doc:"The draft's id under /api/v1."`
	Status    draft.Phase `json:"status" enum:"ready"`
}

func (h marketplaceHandler) tryListing(ctx context.Context, in *ListingParams) (*httpx.Reply[triedDraft], error) {
	created, err := h.marketplace.CreateTrialDraft(ctx, h.drafts, httpx.Principal(ctx), in.ID)
	return &httpx.Reply[triedDraft]{Body: triedDraft{created.ID, created.Phase}}, err
}

type quarantineRequest struct {
	ListingParams
	Body struct {
		Quarantined bool `json:"quarantined"`
	}
}

func (h marketplaceHandler) quarantineListing(ctx context.Context, in *quarantineRequest) (*okReply, error) {
	return newOKReply(h.marketplace.SetQuarantined(ctx, in.ID, in.Body.Quarantined))
}
