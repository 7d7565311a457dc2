package httpx

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"strings"
	"time"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

// isOpenAIPath reports whether path belongs to OpenAI's API, whether or not a route serves it.
func isOpenAIPath(path string) bool {
	rest, versioned := strings.CutPrefix(path, "/v1/")
	switch firstSegment, _, _ := strings.Cut(rest, "/"); firstSegment {
	case "models", "chat", "completions", "responses", "embeddings":
		return versioned
	}
	return false
}

// OpenAIError is the envelope that OpenAI's clients read.
type OpenAIError struct {
	Error struct {
		Message string  `json:"message" doc:"A sentence that names the cause."`
		Type    string  `json:"type" enum:"invalid_request_error,rate_limit_error,insufficient_quota,server_error"`
		Param   *string `json:"param" doc:"The field at fault, if it is one."`
		Code    string  `json:"code" example:"model_not_found"`
	} `json:"error"`
}

// NewOpenAIError uses the kind of appErr as the code, except where OpenAI has a code that clients act on.
func NewOpenAIError(appErr *apperr.Error) (body OpenAIError) {
	e := &body.Error
	e.Message, e.Type, e.Code = appErr.Error(), "invalid_request_error", string(appErr.Kind)
	field, hasField := errors.AsType[Field](appErr)
	if hasField {
		e.Param = new(string(field))
	}
	switch {
	case appErr.Kind == apperr.Unauthorized:
		e.Code = "invalid_api_key"
	case appErr.Kind == apperr.NotFound && field == "model":
		e.Code = "model_not_found"
	case appErr.Kind == apperr.RateLimited:
		e.Type, e.Code = "rate_limit_error", "rate_limit_exceeded"
	case appErr.Kind == apperr.OverBudget:
		e.Type, e.Code = "insufficient_quota", "insufficient_quota"
	case StatusOf(appErr) >= http.StatusInternalServerError:
		e.Type = "server_error"
	}
	return body
}

// Field names a part of a request's JSON. An error that wraps one with %w refers to that part.
type Field string

func (f Field) Error() string { return string(f) }

// Reject returns the error "Field 'name' predicate.".
func (f Field) Reject(predicate string) error { return newFieldError(string(f), predicate) }

// Scoped allows signed-in users, and API keys with scope, on a route whose path names no workspace. Its handler must call
// AuthorizeWorkspace before accessing one.
func Scoped(scope account.Scope) Access {
	return Access{requiresAuth: true, allowsKeys: true, scope: scope}
}

// AuthorizeWorkspace checks that the caller of a Scoped route is a member of workspace slug, and returns a context for it.
func AuthorizeWorkspace(ctx context.Context, slug string) (context.Context, error) {
	requester := getCaller(ctx)
	requester.workspaceSlug, requester.access.role = slug, account.Viewer
	requester, err := requester.authenticateAndAuthorize(ctx)
	return context.WithValue(ctx, callerKey{}, requester), err
}

// ReadJSON returns a body of at most ROOST_MAX_JSON_BYTES that has no NUL, for a protocol whose rules are not Decode's.
func (a *API) ReadJSON(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(bodyTimeout)) // the connection may not support deadlines
	data, err := a.decoder.readBody(r.Body, SignedIn)
	if err != nil {
		return nil, err
	}
	_ = controller.SetReadDeadline(time.Time{})
	return data, rejectNUL(data)
}

// Unmarshal decodes JSON without validating it. Errors name the field and never include a value.
func Unmarshal(data []byte, v any) error { return convertJSONError(json.Unmarshal(data, v)) }
