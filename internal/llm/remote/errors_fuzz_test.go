package remote

import (
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"roost/internal/platform/apperr"
)

func FuzzRefusal(f *testing.F) {
	const key = "sk-secret"
	f.Add(429, "1.5", []byte(`{"error":{"message":"slow\ndown, sk-secret","code":429,"details":[{"retryDelay":"3s"}]}}`))
	f.Add(0, "Wed, 21 Oct 2015 07:28:00 GMT", []byte("<html>\xff prompt is too long"))
	e := Endpoint{Provider: "p", Key: key}
	f.Fuzz(func(t *testing.T, status int, retryAfter string, body []byte) {
		apiErr := ParseAPIError(status, body)
		apiErr.retryAfter = parseRetryAfter(http.Header{"Retry-After": {retryAfter}}, body)
		err := e.WrapError(t.Context(), apiErr)
		message := err.Error()
		if apperr.KindOf(err) != apperr.Upstream || !utf8.ValidString(message) || utf8.RuneCountInString(message) > 700 ||
			strings.Contains(message, key) || strings.Contains(message, "\n") {
			t.Errorf("got %q", message)
		}
	})
}
