// Package logging defines the server's log format, and the request id that correlates its lines.
package logging

import (
	"context"
	"errors"
	"io"
	"log/slog"
)

// Settings configures the logger.
type Settings struct {
	Format string // ROOST_LOG_FORMAT: json, or else text
	Level  slog.Level
}

// New returns a logger that adds request_id to each line whose context has one, and redacts Private errors.
func New(w io.Writer, s Settings) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.Level, ReplaceAttr: redactPrivateError}
	if s.Format == "json" {
		return slog.New(requestIDHandler{slog.NewJSONHandler(w, options)})
	}
	return slog.New(requestIDHandler{slog.NewTextHandler(w, options)})
}

// Private is an error whose text may contain user content. LogMessage replaces it, and any wrapping error, in the log.
type Private interface {
	error
	LogMessage() string
}

func redactPrivateError(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() != slog.KindAny {
		return a
	}
	err, _ := a.Value.Any().(error)
	if private, ok := errors.AsType[Private](err); ok {
		return slog.String(a.Key, private.LogMessage())
	}
	return a
}

type requestIDKey struct{}

// WithRequestID returns a copy of ctx that carries id.
func WithRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

// GetRequestID returns the request id of ctx, or "" if it has none.
func GetRequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

type requestIDHandler struct{ slog.Handler }

func (h requestIDHandler) Handle(ctx context.Context, r slog.Record) error {
	if id := GetRequestID(ctx); id != "" {
		r = r.Clone()
		r.AddAttrs(slog.String("request_id", id))
	}
	return h.Handler.Handle(ctx, r)
}

func (h requestIDHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return requestIDHandler{h.Handler.WithAttrs(attrs)}
}
func (h requestIDHandler) WithGroup(name string) slog.Handler {
	return requestIDHandler{h.Handler.WithGroup(name)}
}
