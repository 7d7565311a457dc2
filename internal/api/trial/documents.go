package trial

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
)

const documentsPath = "/agents/documents/"

func (h *handler) registerDocuments() {
	const tag = "Documents"
	httpx.Register(h.api, newRoute(tag, http.MethodGet, "/agents/search/{chatbot_id}", "searchDocuments",
		"Retrieve passages as a chat does, with no model call", 404, 409), h.searchDocuments)
	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodGet, documentsPath+"{chatbot_id}/{name...}", "downloadDocument",
		"Download a document", 404), func(op *huma.Operation, _ huma.Registry) { httpx.DescribeFile(op) }, h.downloadDocument)
	httpx.Register(h.api, newRoute(tag, http.MethodGet, "/agents/document-pages/{chatbot_id}/{name...}", "getDocumentPage",
		"Read a page of a document's extracted text", 404), h.getDocumentPage)
}

type searchRequest struct {
	ID     string           `path:"chatbot_id"`
	Query  string           `query:"q" required:"true"`
	Limit  int              `query:"limit" minimum:"1" maximum:"100" doc:"By default, as many as a chat retrieves."`
	Method knowledge.Method `query:"method" enum:"hybrid,keyword,dense" default:"hybrid" doc:"A chat uses hybrid."`
}

type searchReply struct {
	Sources []search.Passage `json:"sources"`
}

func (h *handler) searchDocuments(ctx context.Context, in *searchRequest) (*httpx.Reply[searchReply], error) {
	a, err := h.Drafts.FindReady(ctx, httpx.Principal(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	sources, err := h.Searcher.Search(ctx, a, in.Query, cmp.Or(in.Limit, turn.PassagesPerQuestion), in.Method)
	return &httpx.Reply[searchReply]{Body: searchReply{sources}}, err
}

func (h *handler) downloadDocument(w http.ResponseWriter, r *http.Request) error {
	a, _, err := h.Drafts.Find(r.Context(), httpx.Principal(r.Context()), getChatbotID(r))
	if err != nil {
		return err
	}
	directory := h.Agents.GetDirectory(a)
	name, err := knowledge.GetDownloadPath(directory, r.PathValue("name"))
	if err != nil {
		return err
	}
	return httpx.ServeFileFS(w, r, directory, name)
}

type documentPageRequest struct {
	ID   string `path:"chatbot_id"`
	Name string `path:"name"`
	Page int    `query:"page" default:"1" minimum:"1"`
}

func (h *handler) getDocumentPage(ctx context.Context, in *documentPageRequest) (*httpx.Reply[knowledge.DocumentPage], error) {
	a, _, err := h.Drafts.Find(ctx, httpx.Principal(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	page, err := h.Loader.Knowledge.ReadPage(ctx, h.Loader.GetDocumentSource(a), in.Name, in.Page)
	return &httpx.Reply[knowledge.DocumentPage]{Body: page}, err
}
