package remote

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
)

var errTruncatedReply = errors.New("the reply broke off before its end")

// APIError is an error that a provider reported, as a response's status or inside a stream.
type APIError struct {
	Status  int // 0 inside a stream, unless the provider gave one
	Code    string
	Message string

	path       string // of the request
	body       string
	retryAfter *time.Duration
}

// ParseAPIError parses the common JSON error formats. Any other body becomes the message verbatim.
func ParseAPIError(status int, body []byte) *APIError {
	type errorFields struct{ Error, Message, Code, Type, Detail, Metadata any }
	var fields errorFields
	if json.Unmarshal(body, &fields, jsonopt.Lenient) != nil {
		var list []errorFields // from Gemini's Chat Completions
		if json.Unmarshal(body, &list, jsonopt.Lenient) == nil && len(list) > 0 {
			fields = list[0]
		}
	}
	if inner, ok := fields.Error.(map[string]any); ok {
		fields.Message, fields.Code, fields.Type, fields.Metadata = inner["message"], inner["code"], inner["type"], inner["metadata"]
	}
	if code, ok := fields.Code.(float64); ok && status == 0 {
		status = int(code)
	}
	asString := func(v any) string {
		s, _ := v.(string)
		return s
	}
	apiErr := &APIError{
		Status:  status,
		Code:    cmp.Or(asString(fields.Code), asString(fields.Type)),
		Message: cmp.Or(asString(fields.Message), asString(fields.Error), asString(fields.Detail), string(body)),
		body:    string(body),
	}
	// OpenRouter's message is generic, and the upstream provider's error is in metadata.raw.
	if metadata, _ := fields.Metadata.(map[string]any); metadata["raw"] != nil {
		raw := []byte(asString(metadata["raw"]))
		if len(raw) == 0 {
			raw, _ = json.Marshal(metadata["raw"], jsonopt.Stable) // it was decoded from JSON
		}
		apiErr.Message += fmt.Sprintf(" (%s: %s)", cmp.Or(asString(metadata["provider_name"]), "upstream"), ParseAPIError(0, raw).Message)
	}
	return apiErr
}

func (r *APIError) Error() string {
	if r.Status == 0 {
		return r.Message
	}
	return fmt.Sprintf("HTTP %d: %s", r.Status, cmp.Or(r.Message, http.StatusText(r.Status)))
}

// formatForMatching returns the status, request path, code and message of r, in lower case on one line.
func (r *APIError) formatForMatching() string {
	return strings.ToLower(fmt.Sprintf("%d %s %s %s", r.Status, r.path, r.Code, strings.ReplaceAll(r.Message, "\n", " ")))
}

func (r *APIError) matchesPattern(pattern *regexp.Regexp) bool {
	return pattern.MatchString(r.formatForMatching())
}

var retryDelayPattern = regexp.MustCompile(`"retryDelay":\s*"([0-9.]+)s"`)

// parseRetryAfter returns the retry delay that a response requests, or nil. Gemini sends it in body.
func parseRetryAfter(header http.Header, body []byte) *time.Duration {
	value := header.Get("Retry-After")
	if match := retryDelayPattern.FindSubmatch(body); match != nil {
		value = cmp.Or(value, string(match[1]))
	}
	if delay, err := time.ParseDuration(value + "s"); err == nil {
		return &delay
	}
	if retryTime, err := http.ParseTime(value); err == nil {
		return new(time.Until(retryTime))
	}
	return nil
}

// isTransient reports whether a retry might succeed. An idle timeout is not retried: it has already taken minutes.
func isTransient(err error) bool {
	if r, ok := errors.AsType[*APIError](err); ok {
		return r.matchesPattern(fullKVCachePattern) || r.matchesPattern(transientPattern) && !r.isContextOverflow() && !r.matchesPattern(noCreditPattern)
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	return isNetworkError || errors.Is(err, errTruncatedReply) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// WrapError converts err to a user-facing error that names the provider and contains no key or URL. Its message is never
// logged. If ctx is done it returns ctx.Err(), since the provider did not fail.
func (e Endpoint) WrapError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if apperr.KindOf(err) != "" {
		return err
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errTruncatedReply
	}
	appErr := apperr.Upstream.New("The provider %q failed: %s.", e.Provider, e.sanitizeError(err))
	r, ok := errors.AsType[*APIError](err)
	switch {
	case !ok:
	case r.matchesPattern(rejectedKeyPattern):
		// The provider's message may contain part of the key.
		appErr = apperr.Upstream.New("The provider %q %w (HTTP %d): check %s.", e.Provider, llm.ErrKeyRejected, r.Status, e.KeySetting)
	case r.isContextOverflow():
		appErr = apperr.Upstream.New("The provider %q says that %w: %s.", e.Provider, r.parseTooLongError(), e.sanitizeError(err))
	case r.retryAfter != nil:
		appErr.RetryAfter = max(*r.retryAfter, 0)
	}
	return redactedError{appErr, e.formatLogMessage(err)}
}

// redactedError is a logging.Private error, because a provider's message may quote user content.
type redactedError struct {
	error
	logMessage string
}

func (f redactedError) Unwrap() error      { return f.error }
func (f redactedError) LogMessage() string { return f.logMessage }

// validErrorCode matches a code that is an identifier, not free text.
var validErrorCode = regexp.MustCompile(`^[\w.-]{1,64}$`)

// formatLogMessage returns the provider, status and code of err. An error other than *APIError gets a synthetic code.
func (e Endpoint) formatLogMessage(err error) string {
	message := fmt.Sprintf("the provider %q failed", e.Provider)
	if r, ok := errors.AsType[*APIError](err); ok {
		if r.Status != 0 {
			message += fmt.Sprintf(", HTTP %d", r.Status)
		}
		if validErrorCode.MatchString(r.Code) && (e.Key == "" || !strings.Contains(r.Code, e.Key)) {
			message += ", code " + r.Code
		}
		return message
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	switch {
	case isNetworkError:
		return message + ", code connection_failed"
	case errors.Is(err, errTruncatedReply), errors.Is(err, io.EOF):
		return message + ", code broke_off"
	}
	return message + ", code no_usable_reply"
}

// sanitizeError returns the message of err as one truncated line, with the key redacted.
func (e Endpoint) sanitizeError(err error) string {
	text := strings.ToValidUTF8(err.Error(), "")
	if e.Key != "" {
		text = strings.ReplaceAll(text, e.Key, "[key]")
	}
	return strings.TrimSuffix(fmt.Sprintf("%.500s", strings.Join(strings.Fields(text), " ")), ".")
}
