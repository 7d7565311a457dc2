package sessions

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/turn"
	"roost/internal/lifecycle/draft"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/session"
)

type message struct {
	Prompt            string `json:"prompt"`
	ClientRequestID   string `json:"clientRequestId,omitempty" maxLength:"200" doc:"A repeat is the same input."`
	AgentFirstMessage string `json:"agentFirstMessage,omitempty" maxLength:"20000" doc:"Recorded before a session's first message."`
	Cwd               string `json:"cwd,omitempty" doc:"For a new session: a path in the drive, whose nearest agent it is with."`
	DraftID           string `json:"draftId,omitempty" doc:"For a new session: one of your drafts, instead of cwd."`
}

type approval struct {
	Approve         bool   `json:"approve"`
	InputSeq        int64  `json:"inputSeq,omitempty" doc:"Of the turn that asked. An approval needs it, except for the first question after a message."`
	AlwaysAllow     bool   `json:"alwaysAllow,omitempty" doc:"Also adds the question's approvableTools to approvedTools in agent.json. For editors."`
	ClientRequestID string `json:"clientRequestId,omitempty" maxLength:"200"`
}

type accepted struct {
	Session   session.Session `json:"session"`
	SessionID string          `json:"sessionId"`
	InputSeq  int64           `json:"inputSeq"`
}

type ended struct {
	SessionID string `json:"sessionId"`
	InputSeq  int64  `json:"inputSeq"`
	Terminal  struct {
		Event session.Event `json:"event"`
	} `json:"terminal"`
}

// An addressResolver returns the address of the session that a request targets.
type addressResolver func(*http.Request, message) (session.Address, error)

// A turnStarter submits a request's input and returns the resulting turn.
type turnStarter func(http.ResponseWriter, *http.Request) (*loop.Turn, error)

func (h *handler) registerInputRoutes() {
	describeMessage := func(op *huma.Operation, schemas huma.Registry) { httpx.DescribeForm[message](op, schemas, "message") }
	h.registerInputRoutePair(sessionsPath, "startSession", "Start a session", http.StatusCreated, describeMessage, h.newMessageSender(h.resolveNewSession))
	h.registerInputRoutePair(sessionPath+"/messages", "sendMessage", "Send a message", http.StatusOK, describeMessage, h.newMessageSender(h.resolveExistingSession))
	h.registerInputRoutePair(defaultSessionPath+"/messages", "sendDefaultMessage", "Start or continue your default session with an agent",
		http.StatusOK, describeMessage, h.newMessageSender(h.resolveDefaultSession))
	describeAnswer := func(op *huma.Operation, schemas huma.Registry) {
		op.RequestBody = &huma.RequestBody{Required: true, Content: httpx.JSONContent[approval](schemas)}
	}
	h.registerInputRoutePair(sessionPath+"/answer", "answerApproval", "Answer an approval", http.StatusOK, describeAnswer, h.sendAnswer)
	h.registerInputRoutePair(sessionPath+"/turns/{inputSeq}/answer", "answerTurnApproval", "Answer the approval that one turn asked for",
		http.StatusOK, describeAnswer, h.sendAnswer)
}

// registerInputRoutePair registers a route that responds once the input is durable, and a /wait variant that responds when
// the turn ends.
func (h *handler) registerInputRoutePair(path, id, summary string, status int, describe func(*huma.Operation, huma.Registry), startTurn turnStarter) {
	asyncRoute, waitRoute := newRoute(http.MethodPost, path, id, summary), newRoute(http.MethodPost, path+"/wait", id+"AndWait", summary+", and wait")
	asyncRoute.Status, asyncRoute.Errors = status, []int{http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge}
	waitRoute.Errors = asyncRoute.Errors

	httpx.RegisterRaw(h.api, asyncRoute, func(op *huma.Operation, schemas huma.Registry) {
		describe(op, schemas)
		op.Responses[strconv.Itoa(status)] = &huma.Response{Content: httpx.JSONContent[accepted](schemas)}
	}, func(w http.ResponseWriter, r *http.Request) error {
		turn, err := startTurn(w, r)
		if err != nil {
			return err
		}
		s, err := h.findSession(r.Context(), turn.SessionID)
		if err != nil {
			return err
		}
		return httpx.WriteJSON(w, status, accepted{s, s.ID, turn.InputSeq})
	})

	httpx.RegisterRaw(h.api, waitRoute, func(op *huma.Operation, schemas huma.Registry) {
		describe(op, schemas)
		op.Responses["200"] = &huma.Response{Content: httpx.JSONContent[ended](schemas)}
	}, func(w http.ResponseWriter, r *http.Request) error {
		turn, err := startTurn(w, r)
		if err != nil {
			return err
		}
		outcome, err := turn.Wait(r.Context())
		if err = cmp.Or(err, httpx.RecheckAccess(r.Context())); err != nil { // the caller may have lost access during the turn
			return err
		}
		reply := ended{SessionID: turn.SessionID, InputSeq: turn.InputSeq}
		reply.Terminal.Event = outcome.End
		return httpx.WriteJSON(w, http.StatusOK, reply)
	})
}

func (h *handler) newMessageSender(resolveAddress addressResolver) turnStarter {
	return func(w http.ResponseWriter, r *http.Request) (*loop.Turn, error) {
		var m message
		uploads, err := h.api.ReadForm(w, r, httpx.Form{JSONPartName: "message", Files: h.Files}, &m)
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(m.Prompt) == "" {
			return nil, apperr.Invalid.New("Field 'prompt' must not be empty.")
		}
		input := session.Input{
			Type: session.User, Text: m.Prompt, RequestID: m.ClientRequestID, Greeting: m.AgentFirstMessage,
		}
		return h.startTurn(r, resolveAddress, m, input, uploads)
	}
}

func (h *handler) sendAnswer(w http.ResponseWriter, r *http.Request) (*loop.Turn, error) {
	var body approval
	if _, err := h.api.ReadForm(w, r, httpx.Form{JSONPartName: "message", Files: h.Files}, &body); err != nil {
		return nil, err
	}
	if text := r.PathValue("inputSeq"); text != "" {
		inputSeq, err := strconv.ParseInt(text, 10, 64)
		if err != nil || inputSeq < 1 || (body.InputSeq != 0 && body.InputSeq != inputSeq) {
			return nil, apperr.Invalid.New("The path's inputSeq must be a positive integer, and equal the body's if that is given.")
		}
		body.InputSeq = inputSeq
	}
	input := session.Input{Type: session.Answer, Approve: &body.Approve, RequestID: body.ClientRequestID, AskInputSeq: body.InputSeq}
	if body.AlwaysAllow {
		if err := h.saveApprovedTools(r.Context(), r.PathValue("sessionId"), input); err != nil {
			return nil, err
		}
	}
	return h.startTurn(r, h.resolveExistingSession, message{}, input, nil)
}

// saveApprovedTools adds the tools of the approval request that answer targets to approvedTools. It runs before answer is
// recorded, so a failure leaves the request pending and the resumed turn reads the new agent.json.
func (h *handler) saveApprovedTools(ctx context.Context, sessionID string, answer session.Input) error {
	if !*answer.Approve {
		return apperr.Invalid.New("Field 'alwaysAllow' needs 'approve' to be true.")
	}
	address, err := h.getSessionAddress(ctx, sessionID)
	if err != nil {
		return err
	}
	tools, err := h.Approver.ListApprovableTools(ctx, turn.Request{Principal: httpx.Principal(ctx), Session: address, Input: answer})
	if err != nil || len(tools) == 0 {
		return err
	}
	if address.Agent.Anchor.Path != "" {
		return h.Approver.SaveApprovedTools(ctx, address.Agent, tools)
	}
	return h.Drafts.EditDraft(ctx, httpx.Principal(ctx), address.Agent.Anchor.ID, draft.Edit{
		Uploads: func(func(drive.Upload, error) bool) {},
		Config: func(c *definition.Config) (err error) {
			for _, t := range tools {
				err = cmp.Or(err, c.ApproveTool(t.Server, t.Name))
			}
			return err
		},
	}, func(draft.Draft) error { return nil })
}

func (h *handler) startTurn(r *http.Request, resolveAddress addressResolver, m message, in session.Input, uploads drive.Uploads) (*loop.Turn, error) {
	address, err := resolveAddress(r, m)
	if err != nil {
		return nil, err
	}
	return h.Turns.Start(r.Context(), turn.Request{Principal: httpx.Principal(r.Context()), Session: address, Input: in}, uploads)
}

func (h *handler) resolveNewSession(r *http.Request, m message) (address session.Address, err error) {
	ctx, ws := r.Context(), httpx.Workspace(r.Context()).Workspace
	address = session.Address{Owner: getOwner(ctx).Principal, Agent: agent.Agent{Workspace: ws}, Kind: session.New, Name: m.ClientRequestID}
	if m.ClientRequestID != "" { // a retry targets the agent that the first request resolved, regardless of later registrations
		if id, err := h.Sessions.Find(ctx, address); !errors.Is(err, session.ErrNotFound) {
			if err != nil {
				return address, err
			}
			return h.getSessionAddress(ctx, id)
		}
	}
	if m.DraftID != "" {
		address.Agent, err = h.findReadyDraft(ctx, m.DraftID)
	} else if address.Cwd, err = agent.CleanPath(cmp.Or(m.Cwd, ".")); err == nil {
		address.Agent, err = h.Agents.Resolve(ctx, ws, address.Cwd)
	}
	return address, err
}

func (h *handler) resolveDefaultSession(r *http.Request, _ message) (address session.Address, err error) {
	address.Agent, err = h.Agents.GetBySlug(r.Context(), httpx.Workspace(r.Context()).Workspace, r.PathValue("slug"))
	return address, err
}

func (h *handler) resolveExistingSession(r *http.Request, _ message) (session.Address, error) {
	return h.getSessionAddress(r.Context(), r.PathValue("sessionId"))
}

// getSessionAddress resolves the agent by the session's anchor, so it works for a disabled, moved or unregistered agent.
func (h *handler) getSessionAddress(ctx context.Context, sessionID string) (address session.Address, err error) {
	s, err := h.findSession(ctx, sessionID)
	if err != nil {
		return address, err
	}
	address = session.Address{Kind: session.ByID, Name: s.ID}
	if s.Onboarding {
		address.Owner = session.Editors
	}
	address.Agent, err = h.Agents.GetByAnchor(ctx, httpx.Workspace(ctx).Workspace, s.AnchorID)
	if err == nil && address.Agent.Anchor.Path == "" {
		address.Agent, err = h.findReadyDraft(ctx, s.AnchorID)
	}
	return address, err
}

// findReadyDraft returns draft id only to its signed-in owner (not a key or an app), in the owner's personal workspace.
func (h *handler) findReadyDraft(ctx context.Context, id string) (agent.Agent, error) {
	principal := httpx.Principal(ctx)
	if principal.Kind != account.UserPrincipal || principal.Home.ID != getOwner(ctx).WorkspaceID {
		return agent.Agent{}, draft.ErrNotFound
	}
	return h.Drafts.FindReady(ctx, principal, id)
}
