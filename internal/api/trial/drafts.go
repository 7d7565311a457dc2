package trial

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"roost/internal/api/httpx"
	"roost/internal/lifecycle/draft"
	"roost/internal/platform/apperr"
)

func (h *handler) registerDrafts() {
	const tag, collectionPath, itemPath = "Drafts", "/agents/user/", "/agents/user/{chatbot_id}"

	createRoute := newRoute(tag, http.MethodPost, collectionPath, "createDraft", "Create a draft and start its warm-up", 413, 429, 503)
	createRoute.Status, createRoute.ErrorPrefix = http.StatusCreated, "Failed to create ephemeral agent: "
	httpx.RegisterRaw(h.api, createRoute, describeEdit[draftCreated], h.createDraft)
	createRoute.Path, createRoute.Hidden = strings.TrimSuffix(createRoute.Path, "/"), true
	httpx.RegisterRaw(h.api, createRoute, nil, h.createDraft)

	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodGet, collectionPath, "listDrafts", "List your drafts"), describeReply[botList], h.listDrafts)
	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodGet, itemPath, "getDraft", "Get a draft's settings", 404), describeReply[bot], h.getDraft)
	httpx.Register(h.api, newRoute(tag, http.MethodGet, itemPath+"/status", "getDraftStatus", "Get a draft's warm-up status", 404), h.getDraftStatus)

	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodPatch, itemPath,
		"editDraft", "Edit a draft, and warm up the changed parts", 404, 413).WithStatus(http.StatusOK), describeEdit[bot], h.editDraft)

	save := newRoute(tag, http.MethodPut, itemPath, "saveDraft", "Save a draft into your workspace", 404, 409)
	save.ErrorPrefix = "Failed to promote agent: "
	httpx.RegisterRaw(h.api, save, describeReply[bot], h.saveDraft)

	httpx.Register(h.api, newRoute(tag, http.MethodDelete, itemPath, "discardDraft", "Discard a draft", 404), h.discardDraft)

	for _, method := range []string{http.MethodPut, http.MethodPatch, http.MethodDelete} {
		for _, path := range []string{collectionPath, strings.TrimSuffix(collectionPath, "/")} {
			missingIDRoute := newRoute(tag, method, path, "", "")
			missingIDRoute.Hidden = true
			httpx.RegisterRaw(h.api, missingIDRoute, nil, func(http.ResponseWriter, *http.Request) error {
				return apperr.Invalid.New("Missing chatbot_id.")
			})
		}
	}
}

type draftCreated struct {
	ChatbotID string      `json:"chatbot_id"`
	Status    draft.Phase `json:"status" enum:"creating"`
}

func (h *handler) createDraft(w http.ResponseWriter, r *http.Request) error {
	e, err := h.readEdit(w, r, true)
	if err != nil {
		return err
	}
	created, err := h.Drafts.Create(r.Context(), httpx.Principal(r.Context()), e)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusCreated, draftCreated{created.ID, created.Phase})
}

func (h *handler) listDrafts(w http.ResponseWriter, r *http.Request) error {
	drafts, err := h.Drafts.List(r.Context(), httpx.Principal(r.Context()))
	if err != nil {
		return err
	}
	return writeBots(w, r, drafts, h.buildDraftBot)
}

func (h *handler) getDraft(w http.ResponseWriter, r *http.Request) error {
	found, err := h.Drafts.Get(r.Context(), httpx.Principal(r.Context()), getChatbotID(r))
	if err != nil {
		return err
	}
	return writeBot(w, r, http.StatusOK, found, h.buildDraftBot)
}

func (h *handler) editDraft(w http.ResponseWriter, r *http.Request) error {
	e, err := h.readEdit(w, r, false)
	if err != nil {
		return err
	}
	var body bot
	err = h.Drafts.EditDraft(r.Context(), httpx.Principal(r.Context()), getChatbotID(r), e, func(edited draft.Draft) (err error) {
		body, err = h.buildDraftBot(r, edited)
		return err
	})
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, body)
}

func (h *handler) saveDraft(w http.ResponseWriter, r *http.Request) error {
	saved, err := h.Drafts.Save(r.Context(), httpx.Principal(r.Context()), getChatbotID(r))
	if err != nil {
		return err
	}
	return writeBot(w, r, http.StatusOK, saved, h.buildBot)
}

func (h *handler) discardDraft(ctx context.Context, in *chatbotIDInput) (*struct{}, error) {
	err := h.Drafts.Discard(ctx, httpx.Principal(ctx), in.ID)
	if errors.Is(err, draft.ErrNotFound) {
		err = apperr.NotFound.New("%w Use UserAgentHandler to delete persisted agents.", err)
	}
	return nil, err
}

type draftStatus struct {
	ChatbotID   string          `json:"chatbot_id"`
	Phase       draft.Phase     `json:"phase" enum:"creating,warming,ready,error"`
	Progress    progress        `json:"progress"`
	Error       *string         `json:"error"`
	Documents   []documentState `json:"documents"`
	Vectors     string          `json:"vectors" enum:"building,ready,off"`
	VectorsNote string          `json:"vectors_note,omitempty" doc:"Why the vectors are off, or held up."`
	ExpiresAt   string          `json:"expires_at" doc:"In UTC."`
}

type progress struct {
	Tools string `json:"tools" enum:"syncing,ready"`
	MCP   string `json:"mcp" enum:"validating,ready,skipped"`
	RAG   string `json:"rag" enum:"building,ready,skipped"`
}

// documentState is the extraction result of a document.
type documentState struct {
	Name  string   `json:"name"`
	State string   `json:"state" enum:"pending,ready,failed"`
	Pages int      `json:"pages"`
	Error string   `json:"error,omitempty"`
	Notes []string `json:"notes,omitempty" doc:"What could not be read of a document that is ready."`
}

func (h *handler) getDraftStatus(ctx context.Context, in *chatbotIDInput) (*httpx.Reply[draftStatus], error) {
	principal := httpx.Principal(ctx)
	found, err := h.Drafts.Get(ctx, principal, in.ID)
	if err != nil {
		return nil, err
	}
	view, err := h.Loader.Inspect(ctx, found.Agent)
	if err != nil {
		return nil, err
	}
	if view.Problem != nil { // perhaps because the draft has just been saved or discarded
		if _, err := h.Drafts.Get(ctx, principal, in.ID); err != nil {
			return nil, err
		}
	}
	getStepState := func(part draft.Parts, pendingState string, isRequired bool) string {
		if !isRequired {
			return "skipped"
		} else if found.Pending&part != 0 {
			return pendingState
		}
		return "ready"
	}
	s := draftStatus{ChatbotID: found.ID, Phase: found.Phase, ExpiresAt: formatTimestamp(found.Deadline)}
	s.Vectors, s.VectorsNote = view.Vectors, view.VectorsNote
	s.Progress = progress{
		Tools: getStepState(draft.Tools, "syncing", true),
		MCP:   getStepState(draft.MCP, "validating", len(view.Config.MCPServers) > 0),
		RAG:   getStepState(draft.Documents, "building", view.Config.Knowledge.IsSearchable() && len(view.Documents) > 0),
	}
	if found.Phase == draft.Failed {
		s.Error = &found.Error
	}
	for _, doc := range view.Documents {
		s.Documents = append(s.Documents, documentState{Name: doc.Name, State: doc.State, Pages: doc.Pages, Error: doc.Error, Notes: doc.Notes})
	}
	return &httpx.Reply[draftStatus]{Body: s}, nil
}
