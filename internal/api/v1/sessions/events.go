package sessions

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/api/httpx"
	"roost/internal/chat/onboarding"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/session"
)

func (h *handler) registerEventRoutes() {
	httpx.Register(h.api, newRoute(http.MethodGet, sessionPath+"/history", "getHistory", "Read a session's events"), h.getHistory)
	httpx.RegisterRaw(h.api, newRoute(http.MethodGet, sessionPath+"/events", "followSession", "Follow a session as server-sent events"),
		func(op *huma.Operation, _ huma.Registry) {
			integerSchema := &huma.Schema{Type: huma.TypeInteger}
			op.Parameters = append(op.Parameters,
				&huma.Param{Name: "after", In: "query", Schema: integerSchema, Description: "Start after this seq."},
				&huma.Param{Name: "Last-Event-ID", In: "header", Schema: integerSchema, Description: "Start after this seq. Takes precedence over after."})
			op.Responses["200"] = &huma.Response{
				Description: "Each event's id is a row's seq, and its data is the row, as in history.",
				Content:     map[string]*huma.MediaType{httpx.EventStreamType: {Schema: &huma.Schema{Type: huma.TypeString}}},
			}
		}, h.streamEvents)
}

type historyRequest struct {
	httpx.Paging
	ID      string `path:"sessionId"`
	Order   string `query:"order" enum:"oldest,newest" default:"oldest" doc:"Which come first."`
	Compact bool   `query:"compact" doc:"Leave out the deltas of turns that have ended."`
}

func (h *handler) getHistory(ctx context.Context, in *historyRequest) (*httpx.Reply[httpx.Page[session.Row]], error) {
	s, err := h.findSession(ctx, in.ID)
	if err != nil {
		return nil, err
	}
	cursorSeq, err := in.ParseIntCursor()
	if err != nil {
		return nil, err
	}
	seqRange := session.Range{After: cursorSeq, Deltas: !in.Compact}
	if in.Order == "newest" {
		seqRange.After, seqRange.Before, seqRange.Backward = 0, cursorSeq, true
	}
	rows, err := h.Sessions.ListRows(ctx, s.ID, seqRange, in.Limit+1)
	return newPageReply(in.Paging, rows, func(row session.Row) string { return strconv.FormatInt(row.Seq, 10) }), err
}

// streamEvents streams until the client disconnects or loses access, or the session is deleted. A reconnect returns the
// error.
func (h *handler) streamEvents(w http.ResponseWriter, r *http.Request) error {
	s, err := h.findSession(r.Context(), r.PathValue("sessionId"))
	if err != nil {
		return err
	}
	after, err := strconv.ParseInt(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after"), "0"), 10, 64)
	if err != nil {
		return apperr.Invalid.New("Last-Event-ID and 'after' must be an event's number.")
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.Stopping, cancel)()

	stream := httpx.NewStream(w, httpx.EventStreamType)
	err = h.Sessions.Follow(ctx, getOwner(ctx), s.ID, after, func(rows []session.Row) (bool, error) {
		if err := h.recheckAccess(ctx, s); err != nil {
			return true, err
		}
		return false, httpx.SendResumableEvents(stream, rows, func(row session.Row) int64 { return row.Seq })
	})
	if ctx.Err() != nil || apperr.KindOf(err) != "" || errors.Is(err, db.ErrUnavailable) {
		return nil // normal stream termination
	}
	return err
}

// recheckAccess fails if the caller has lost access to s. For an onboarding session, access also depends on the caller's
// role.
func (h *handler) recheckAccess(ctx context.Context, s session.Session) error {
	if err := httpx.RecheckAccess(ctx); err != nil || !s.Onboarding {
		return err
	}
	membership, err := h.Accounts.GetMembership(ctx, httpx.Principal(ctx), httpx.Workspace(ctx).Workspace.Slug)
	if err != nil {
		return err
	}
	return onboarding.AuthorizeParticipant(httpx.Principal(ctx), membership.Role)
}
