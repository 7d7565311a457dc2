// Package sessions serves the /v1 session routes. A caller can access only their own sessions and, as an editor, an
// onboarding session by its ID.
package sessions

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/lifecycle/draft"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/workspace/loader"
)

// Config holds the dependencies of Register.
type Config struct {
	Accounts  *account.Service
	Agents    *agent.Store
	Volume    drive.Volume
	Loader    *loader.Loader
	Knowledge *knowledge.IndexManager
	Sessions  *session.Store
	Turns     *turn.Service
	Runner    *loop.Runner
	Approver  *turn.ToolApprover
	Cleaner   *turn.Cleaner
	Drafts    *draft.Service
	Files     httpx.UploadConfig
	Stopping  context.Context // cancels event streams, which would otherwise block server shutdown
}

type handler struct {
	Config
	api *httpx.API
}

const (
	sessionsPath       = "/agent/sessions"
	sessionPath        = sessionsPath + "/{sessionId}"
	defaultSessionPath = "/agents/{slug}/sessions/default"
)

// Register registers the session routes on api.
func Register(api *httpx.API, c Config) {
	h := &handler{c, api}
	h.registerInputRoutes()
	h.registerEventRoutes()
	h.registerSourceRoutes()
	httpx.Register(api, newRoute(http.MethodGet, sessionsPath, "listSessions", "List or search your sessions, the latest first"), h.listSessions)
	httpx.Register(api, newRoute(http.MethodGet, sessionPath, "getSession", "Get a session"), h.getSession)
	httpx.Register(api, newRoute(http.MethodPatch, sessionPath, "renameSession", "Give a session a title"), h.renameSession)
	httpx.Register(api, newRoute(http.MethodDelete, sessionPath, "deleteSession", "Delete a session and its files"), h.deleteSession)
	httpx.Register(api, newRoute(http.MethodPost, sessionPath+"/interrupt", "interruptSession", "Stop the running turn"), h.interruptSession)
	httpx.Register(api, newRoute(http.MethodGet, defaultSessionPath, "getDefaultSession", "Get your default session with an agent"), h.getDefaultSession)
	httpx.RegisterRaw(api, newRoute(http.MethodGet, sessionPath+"/files/{name...}", "getSessionFile", "Download a file of a session"),
		func(op *huma.Operation, _ huma.Registry) { httpx.DescribeFile(op) }, h.downloadFile)
}

func newRoute(method, path, id, summary string) httpx.Route {
	return httpx.NewRoute("Sessions", method, "/v1/ws/{ws}"+path, httpx.Member(account.Viewer, account.ScopeSessions), id, summary, 404)
}

func getOwner(ctx context.Context) session.Owner {
	return onboarding.NewSessionOwner(httpx.Principal(ctx), httpx.Workspace(ctx))
}

func (h *handler) findSession(ctx context.Context, id string) (session.Session, error) {
	return h.Sessions.GetSession(ctx, getOwner(ctx), id)
}

type sessionIDInput struct {
	ID string `path:"sessionId"`
}

type sessionReply struct {
	Session session.Session `json:"session"`
}

func (h *handler) getSession(ctx context.Context, in *sessionIDInput) (*httpx.Reply[sessionReply], error) {
	s, err := h.findSession(ctx, in.ID)
	return &httpx.Reply[sessionReply]{Body: sessionReply{s}}, err
}

type listRequest struct {
	httpx.Paging
	Query    string `query:"q" maxLength:"200" doc:"Text in the title or in a message."`
	Agent    string `query:"agent" doc:"Only those with the agent that has this slug now."`
	AnchorID string `query:"anchorId" doc:"Only those with this anchor, or this draft."`
	All      bool   `query:"all" doc:"Include those from /v1/chat/completions, as any search does."`
}

func (h *handler) listSessions(ctx context.Context, in *listRequest) (*httpx.Reply[httpx.Page[session.Session]], error) {
	filter := session.Filter{Text: in.Query, AnchorID: in.AnchorID, Threaded: in.All}
	if in.Agent != "" {
		a, err := h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, in.Agent)
		if err != nil {
			return nil, err
		}
		filter.AnchorID = a.Anchor.ID
	}
	if _, err := fmt.Sscanf(in.Cursor, "%d_%s", &filter.BeforeUpdatedAt, &filter.BeforeID); in.Cursor != "" && err != nil {
		return nil, apperr.Invalid.New("Parameter 'cursor' must be the nextCursor of the page before.")
	}
	sessions, err := h.Sessions.ListSessions(ctx, getOwner(ctx), filter, in.Limit+1)
	return newPageReply(in.Paging, sessions, func(s session.Session) string { return fmt.Sprintf("%d_%s", s.UpdatedAt, s.ID) }), err
}

func newPageReply[T any](paging httpx.Paging, items []T, getCursor func(T) string) *httpx.Reply[httpx.Page[T]] {
	return httpx.NewPageReply(paging, items, func(item T) T { return item }, getCursor)
}

type renameRequest struct {
	ID   string `path:"sessionId"`
	Body struct {
		Title string `json:"title" minLength:"1" maxLength:"80"`
	}
}

func (h *handler) renameSession(ctx context.Context, in *renameRequest) (*httpx.Reply[sessionReply], error) {
	if err := h.Sessions.Rename(ctx, getOwner(ctx), in.ID, in.Body.Title); err != nil {
		return nil, err
	}
	return h.getSession(ctx, &sessionIDInput{in.ID})
}

type done struct {
	OK bool `json:"ok"`
}

func (h *handler) deleteSession(ctx context.Context, in *sessionIDInput) (*httpx.Reply[done], error) {
	s, err := h.findSession(ctx, in.ID)
	if err == nil {
		err = h.Cleaner.DeleteSession(ctx, getOwner(ctx), s)
	}
	return &httpx.Reply[done]{Body: done{true}}, err
}

type interrupted struct {
	Interrupted bool `json:"interrupted" doc:"False if no turn was running."`
}

func (h *handler) interruptSession(ctx context.Context, in *sessionIDInput) (*httpx.Reply[interrupted], error) {
	s, err := h.findSession(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	wasRunning, err := h.Runner.Interrupt(ctx, s.ID)
	return &httpx.Reply[interrupted]{Body: interrupted{wasRunning}}, err
}

type defaultReply struct {
	Session *session.Session `json:"session" doc:"Null before the first message."`
}

// TransformSchema marks the session as nullable, which a struct tag cannot express for an object.
func (defaultReply) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	s.Properties["session"] = &huma.Schema{OneOf: []*huma.Schema{s.Properties["session"], {Type: "null"}}}
	return s
}

func (h *handler) getDefaultSession(ctx context.Context, in *struct {
	Slug string `path:"slug"`
},
) (*httpx.Reply[defaultReply], error) {
	a, err := h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, in.Slug)
	if err != nil {
		return nil, err
	}
	var s session.Session
	id, err := h.Sessions.Find(ctx, session.Address{Owner: getOwner(ctx).Principal, Agent: a})
	if err == nil {
		s, err = h.findSession(ctx, id)
	}
	if errors.Is(err, session.ErrNotFound) {
		return &httpx.Reply[defaultReply]{}, nil
	}
	return &httpx.Reply[defaultReply]{Body: defaultReply{&s}}, err
}

func (h *handler) downloadFile(w http.ResponseWriter, r *http.Request) error {
	s, err := h.findSession(r.Context(), r.PathValue("sessionId"))
	if err != nil {
		return err
	}
	return httpx.ServeFileFS(w, r, turn.GetWorkDir(h.Volume, s.AnchorID, s.ID), r.PathValue("name"))
}
