package tool

import (
	"context"

	"roost/internal/auth/account"
)

// Caller identifies on whose behalf, and in which session, a tool call runs.
type Caller struct {
	Principal account.Principal
	SessionID string
}

type callerKey struct{}

// WithCaller returns the context for the tool calls of caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// GetCaller returns the caller of the Run that received ctx. Outside a turn it is the zero Caller, which has no scope.
func GetCaller(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
