package trial

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/chat/loop"
	"roost/internal/chat/turn"
	"roost/internal/platform/apperr"
	"roost/internal/session"
)

func (h *handler) registerChat() {
	const tag, chat = "Chat", "/agents/chat/{chatbot_id}"
	httpx.RegisterRaw(h.api, newRoute(tag, http.MethodPost, chat, "chat", "Send a message, or answer an approval", 404, 409, 413, 429, 502),
		func(op *huma.Operation, schemas huma.Registry) {
			op.RequestBody = &huma.RequestBody{Required: true, Content: httpx.JSONContent[chatRequest](schemas)}
			content, text := httpx.JSONContent[chatReply](schemas), &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
			content["text/plain"], content[httpx.EventStreamType] = text, text
			op.Responses["200"] = &huma.Response{Content: content}
		}, h.handleChat)
	httpx.Register(h.api, newRoute(tag, http.MethodPost, chat+"/interrupt", "interruptChat", "Stop the running turn", 404), h.interruptChat)
}

type chatRequest struct {
	Query     string `json:"query,omitempty" doc:"Required, unless approve is given."`
	SessionID string `json:"session_id,omitempty" maxLength:"200" doc:"Left out, your default session. A new name starts a chat."`
	Stream    bool   `json:"stream,omitempty"`
	Approve   *bool  `json:"approve,omitempty" doc:"Answers a reply whose status is paused."`
	InputSeq  int64  `json:"input_seq,omitempty" doc:"That reply's metadata.input_seq. An approval needs it, except for the first question after a query."`
}

func (q chatRequest) toInput() (session.Input, error) {
	if q.Approve != nil {
		return session.Input{Type: session.Answer, Approve: q.Approve, AskInputSeq: q.InputSeq}, nil
	}
	if strings.TrimSpace(q.Query) == "" {
		return session.Input{}, apperr.Invalid.New("Field 'query' is required.")
	}
	return session.Input{Type: session.User, Text: q.Query}, nil
}

func (h *handler) handleChat(w http.ResponseWriter, r *http.Request) error {
	ctx, startedAt := r.Context(), time.Now()
	principal := httpx.Principal(ctx)
	a, err := h.Drafts.FindReady(ctx, principal, getChatbotID(r))
	if err != nil {
		return err
	}
	body, err := httpx.UploadBody(w, r, h.Files.MaxRequestBytes)
	if err != nil {
		return err
	}
	var q chatRequest
	if err := h.api.Decode(body, &q); err != nil {
		return err
	}
	input, err := q.toInput()
	if err != nil {
		return err
	}
	activeTurn, err := h.Turns.Start(ctx, turn.Request{Principal: principal, Session: session.Address{Agent: a, Name: q.SessionID}, Input: input}, nil)
	if err != nil {
		return err
	}
	c := chatCall{q, activeTurn, startedAt}
	switch {
	case q.Stream && httpx.AcceptsEventStream(r):
		return c.streamEvents(ctx, w)
	case q.Stream:
		return c.streamText(ctx, w)
	}
	outcome, err := c.waitForOutcome(ctx)
	if err = cmp.Or(err, outcome.Err); err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, c.buildReply(outcome))
}

// chatCall is one request and its turn.
type chatCall struct {
	chatRequest
	turn      *loop.Turn
	startedAt time.Time
}

// streamText sends the answer, the bytes 0A 00, and then the reply or an error.
func (c chatCall) streamText(ctx context.Context, w http.ResponseWriter) error {
	stream := httpx.NewStream(w, "text/plain; charset=utf-8")
	for e := range c.turn.Events(ctx) {
		if e.Type != session.Delta {
			continue
		}
		if err := stream.Send([]byte(strings.ReplaceAll(e.Text, "\x00", ""))); err != nil { // a NUL would end the answer
			return err
		}
	}
	_, finalEvent, err := c.buildFinalEvent(ctx)
	if err != nil {
		return err
	}
	data, err := httpx.Marshal(finalEvent)
	if err != nil {
		return err
	}
	return stream.Send(append([]byte("\n\x00"), data...))
}

func (c chatCall) streamEvents(ctx context.Context, w http.ResponseWriter) error {
	stream := httpx.NewStream(w, httpx.EventStreamType)
	for e := range c.turn.Events(ctx) {
		var err error
		switch e.Type {
		case session.Delta:
			err = stream.SendEvent("delta", map[string]string{"text": e.Text})
		case session.Assistant:
			for _, call := range e.Calls {
				err = errors.Join(err, stream.SendEvent("tool_call", toolCall{ID: call.ID, Name: call.Name, Arguments: parseArguments(call.Arguments), Status: "running"}))
			}
		case session.ToolResult:
			err = stream.SendEvent("tool_result", newToolCall(loop.Call{Result: e.Tool}))
		default:
		}
		if err != nil {
			return err
		}
	}
	name, finalEvent, err := c.buildFinalEvent(ctx)
	if err != nil {
		return err
	}
	return stream.SendEvent(name, finalEvent)
}

// buildFinalEvent returns a stream's last event. It also reports failures, because the status has already been sent.
func (c chatCall) buildFinalEvent(ctx context.Context) (name string, message any, err error) {
	outcome, err := c.waitForOutcome(ctx)
	if apperr.KindOf(err) != "" {
		return "error", map[string]string{"error": err.Error()}, nil
	} else if outcome.Err != nil {
		return "error", map[string]string{"error": outcome.End.Error}, err
	}
	return "done", c.buildReply(outcome), err
}

// waitForOutcome returns an error if the caller has lost access by the time the turn ends.
func (c chatCall) waitForOutcome(ctx context.Context) (loop.Outcome, error) {
	outcome, err := c.turn.Wait(ctx)
	return outcome, cmp.Or(err, httpx.RecheckAccess(ctx))
}

type interruptRequest struct {
	ID   string `path:"chatbot_id"`
	Body *struct {
		SessionID string `json:"session_id,omitempty" maxLength:"200"`
	}
}

type interruptReply struct {
	Interrupted bool `json:"interrupted" doc:"False if no turn was running."`
}

func (h *handler) interruptChat(ctx context.Context, in *interruptRequest) (*httpx.Reply[interruptReply], error) {
	principal := httpx.Principal(ctx)
	a, _, err := h.Drafts.Find(ctx, principal, in.ID)
	if err != nil {
		return nil, err
	}
	address := session.Address{Owner: principal.ID(), Agent: a}
	if in.Body != nil {
		address.Name = in.Body.SessionID
	}
	id, err := h.Sessions.Find(ctx, address)
	if err != nil {
		return nil, err
	}
	interrupted, err := h.Runner.Interrupt(ctx, id)
	return &httpx.Reply[interruptReply]{Body: interruptReply{interrupted}}, err
}
