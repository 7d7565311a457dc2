package httpx

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"roost/internal/platform/apperr"
)

// Kinds that only HTTP has.
const (
	methodNotAllowed apperr.Kind = "method_not_allowed"
	internalError    apperr.Kind = "internal_error"
)

// StatusOf returns the HTTP status for appErr.
func StatusOf(appErr *apperr.Error) int {
	switch appErr.Kind {
	case apperr.Invalid:
		return http.StatusBadRequest
	case apperr.Unauthorized:
		return http.StatusUnauthorized
	case apperr.Forbidden:
		return http.StatusForbidden
	case apperr.NotFound:
		return http.StatusNotFound
	case methodNotAllowed:
		return http.StatusMethodNotAllowed
	case apperr.Conflict, apperr.AgentDisabled, apperr.OnboardingRequired:
		return http.StatusConflict
	case apperr.PreconditionFailed:
		return http.StatusPreconditionFailed
	case apperr.TooLarge:
		return http.StatusRequestEntityTooLarge
	case apperr.RateLimited, apperr.OverBudget:
		return http.StatusTooManyRequests
	case apperr.Upstream:
		return http.StatusBadGateway
	case apperr.DiskFull, apperr.QuotaExceeded:
		return http.StatusInsufficientStorage
	case apperr.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// sentenceError is the envelope under /api/v1.
type sentenceError struct {
	_     struct{} `json:"-" additionalProperties:"false"`
	Error string   `json:"error" doc:"A sentence that names the cause."`
}

// codedError is the envelope everywhere else.
type codedError struct {
	_       struct{} `json:"-" additionalProperties:"false"`
	Error   string   `json:"error" doc:"A stable code." example:"not_found"`
	Message string   `json:"message" doc:"A sentence that names the cause."`
}

// newErrorEnvelope returns the error body that clients of path expect.
func newErrorEnvelope(path string, appErr *apperr.Error) any {
	if path == "/api/v1" || strings.HasPrefix(path, "/api/v1/") {
		return sentenceError{Error: appErr.Error()}
	}
	if isOpenAIPath(path) {
		return NewOpenAIError(appErr)
	}
	return codedError{Error: string(appErr.Kind), Message: appErr.Error()}
}

// Rejection is an error with a custom response body, for contracts that allow no envelope. It is not logged.
type Rejection struct {
	Status int
	Body   any
}

func (r *Rejection) Error() string { return http.StatusText(r.Status) }

func writeError(w http.ResponseWriter, r *http.Request, appErr *apperr.Error) {
	header := w.Header()
	// The handler may have set these headers for the response that it failed to send.
	for _, name := range []string{"Content-Disposition", "Content-Encoding", "ETag", "Last-Modified"} {
		header.Del(name)
	}
	header.Set("Cache-Control", "no-store")
	if appErr.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(appErr.RetryAfter.Seconds()))))
	}
	if appErr.Kind == apperr.Unauthorized {
		header.Set("WWW-Authenticate", "Bearer")
	}
	_ = WriteJSON(w, StatusOf(appErr), newErrorEnvelope(r.URL.Path, appErr)) // strings always encode
}
