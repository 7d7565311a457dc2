package trial

import (
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
)

func (h *handler) registerSaved() {
	const tag, collectionPath, itemPath = "Saved agents", "/user_agents", "/user_agents/{chatbot_id}"

	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodPut, collectionPath,
		"createBot", "Create a saved agent, with no trial", 409, 413).WithStatus(http.StatusCreated), describeEdit[bot], h.createSaved)

	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodGet, collectionPath, "listBots", "List your saved agents"), describeReply[botList], h.listSaved)
	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodGet, itemPath, "getBot", "Get a saved agent", 404), describeReply[bot], h.getSaved)

	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodPatch, itemPath,
		"editBot", "Edit a saved agent", 404, 409, 413).WithStatus(http.StatusOK), describeEdit[bot], h.editSaved)

	httpx.Register(h.api, newRoute(tag, http.MethodDelete, itemPath, "deleteBot", "Delete a saved agent", 404), h.deleteSaved)
}

func (h *handler) createSaved(w http.ResponseWriter, r *http.Request) error {
	e, err := h.readEdit(w, r, true)
	if err != nil {
		return err
	}
	saved, err := h.Drafts.CreateSaved(r.Context(), httpx.Principal(r.Context()), e)
	if err != nil {
		return err
	}
	return writeBot(w, r, http.StatusCreated, saved, h.buildBot)
}

func (h *handler) listSaved(w http.ResponseWriter, r *http.Request) error {
	agents, err := h.Agents.List(r.Context(), httpx.Principal(r.Context()).Home)
	if err != nil {
		return err
	}
	return writeBots(w, r, agents, h.buildBot)
}

func (h *handler) getSaved(w http.ResponseWriter, r *http.Request) error {
	a, err := h.Agents.GetByID(r.Context(), httpx.Principal(r.Context()).Home, getChatbotID(r))
	if err != nil {
		return err
	}
	return writeBot(w, r, http.StatusOK, a, h.buildBot)
}

func (h *handler) editSaved(w http.ResponseWriter, r *http.Request) error {
	e, err := h.readEdit(w, r, false)
	if err != nil {
		return err
	}
	var body bot
	err = h.Drafts.EditSaved(r.Context(), httpx.Principal(r.Context()), getChatbotID(r), e, func(edited agent.Agent) (err error) {
		body, err = h.buildBot(r, edited)
		return err
	})
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, body)
}

type botDeleted struct {
	Deleted   bool   `json:"deleted"`
	ChatbotID string `json:"chatbot_id"`
}

func (h *handler) deleteSaved(ctx context.Context, in *chatbotIDInput) (*httpx.Reply[botDeleted], error) {
	return &httpx.Reply[botDeleted]{Body: botDeleted{true, in.ID}}, h.Drafts.DeleteSaved(ctx, httpx.Principal(ctx), in.ID)
}
