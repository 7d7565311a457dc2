// Package apperr defines client-facing errors. Each has a Kind, which an API handler maps to a status, and a message that
// names the cause. Any other error is an internal failure.
package apperr

import (
	"errors"
	"fmt"
	"time"
)

// Kind classifies an Error. Its value is the code that /v1 reports.
type Kind string

// The error kinds.
const (
	Invalid            Kind = "invalid_request"
	Unauthorized       Kind = "unauthorized"
	Forbidden          Kind = "forbidden"
	NotFound           Kind = "not_found"
	Conflict           Kind = "conflict"
	AgentDisabled      Kind = "agent_disabled"
	OnboardingRequired Kind = "onboarding_required"
	PreconditionFailed Kind = "precondition_failed"
	TooLarge           Kind = "too_large"
	RateLimited        Kind = "rate_limited"
	OverBudget         Kind = "budget_exceeded" // a model call would exceed a monthly budget limit
	Upstream           Kind = "upstream_failed" // a model or another external service failed
	QuotaExceeded      Kind = "quota_exceeded"  // a write would exceed ROOST_MAX_WORKSPACE_BYTES
	DiskFull           Kind = "disk_full"
	Unavailable        Kind = "unavailable"
)

// Error is a failure whose message is safe to show to the caller.
type Error struct {
	Kind       Kind
	RetryAfter time.Duration // zero if unknown
	cause      error
}

// New returns an Error of kind k. format may wrap a cause with %w.
func (k Kind) New(format string, args ...any) *Error {
	return &Error{Kind: k, cause: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// KindOf returns the kind of the first Error in err's chain, or "" if there is none.
func KindOf(err error) Kind {
	if appErr, ok := errors.AsType[*Error](err); ok {
		return appErr.Kind
	}
	return ""
}
