package httpx

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"time"

	"roost/internal/platform/audit"
	"roost/internal/platform/logging"
)

// statusClientClosed is nginx's status for a client that disconnected before the response. It is counted and logged, never
// sent.
const statusClientClosed = 499

// ServeHTTP assigns a request id, serves the request and records it, even after a panic. The id is always generated here,
// because a client-supplied one could impersonate another request in the audit log.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := rand.Text()
	w.Header().Set("X-Request-Id", id)
	r = r.WithContext(logging.WithRequestID(r.Context(), id))
	tracked := &trackedResponse{ResponseWriter: w, route: "none", receivedAt: time.Now(), openStreams: &a.openStreams}
	defer a.recordRequest(tracked, r)
	a.dispatchRequest(tracked, r)
}

// OpenStreams returns the number of responses being streamed.
func (a *API) OpenStreams() int { return int(a.openStreams.Load()) }

// recordRequest logs and counts a request by its route pattern, because its path and query may contain a token or user
// text.
func (a *API) recordRequest(w *trackedResponse, r *http.Request) {
	w.markStarted(http.StatusOK)
	if w.streaming {
		a.openStreams.Add(-1)
	}
	ctx, status := r.Context(), w.status
	if status == http.StatusInternalServerError && ctx.Err() != nil {
		status = statusClientClosed
	}
	if a.onRequest != nil {
		a.onRequest(w.route, status, w.timeToFirstByte)
	}
	level := slog.LevelDebug
	if a.accessLog {
		level = slog.LevelInfo
	}
	if !a.log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("route", w.route), slog.Int("status", status),
		slog.Float64("ms", float64(time.Since(w.receivedAt).Microseconds())/1000), slog.String("address", a.resolveClientAddress(r).String()),
	}
	if w.actor.ID != "" {
		attrs = append(attrs, slog.String("actor", string(w.actor.Kind)+":"+w.actor.ID))
	}
	if w.workspace != "" {
		attrs = append(attrs, slog.String("workspace", w.workspace))
	}
	a.log.LogAttrs(ctx, level, "request", attrs...)
}

// getAuditActor attributes a personal key's requests to the key, although it shares its creator's sessions.
func (c caller) getAuditActor() audit.Actor {
	switch p := c.principal; {
	case c.token == "":
		return audit.Actor{Kind: audit.Anonymous}
	case p.Key == nil:
		return audit.NewUserActor(p.User.ID, p.User.Name, p.User.Email)
	case p.App != nil:
		return audit.Actor{Kind: audit.App, ID: p.App.ID, Name: p.Key.Name, Email: p.User.Email}
	default:
		return audit.Actor{Kind: audit.Key, ID: p.Key.ID, Name: p.Key.Name, Email: p.User.Email}
	}
}

// newAuthorizedContext returns the context of an authorized request, and records requester in w for the access log.
func (a *API) newAuthorizedContext(ctx context.Context, w *trackedResponse, requester caller) context.Context {
	w.actor, w.workspace = requester.getAuditActor(), requester.membership.Workspace.Slug
	ctx = audit.WithOrigin(ctx, audit.Origin{Actor: w.actor, Address: requester.address, Now: a.now})
	return context.WithValue(ctx, callerKey{}, requester)
}
