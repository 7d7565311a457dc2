package remote

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"roost/internal/platform/apperr"
	"roost/internal/platform/logging"
)

func TestLogOmitsProviderErrorMessage(t *testing.T) {
	newAPIError := func(status int, message, code string) error {
		return ParseAPIError(status, fmt.Appendf(nil, `{"error":{"message":%q,"code":%q}}`, message, code))
	}
	for expected, cause := range map[string]error{
		"HTTP 400, code content_filter": newAPIError(400, "my salary is flagged", "content_filter"),
		"HTTP 413":                      newAPIError(413, "my salary is too long", ""),
		"HTTP 422":                      newAPIError(422, "my salary", "my salary"),
		"code overloaded":               newAPIError(0, "my salary", "overloaded"),
		"code connection_failed":        &net.OpError{Op: "read", Err: errors.New("my salary")},
		"code no_usable_reply":          errors.New("cannot parse my salary"),
	} {
		err := Endpoint{Provider: "acme"}.WrapError(t.Context(), cause)
		if apperr.KindOf(err) != apperr.Upstream || !strings.Contains(err.Error(), "my salary") {
			t.Errorf("unexpected user-facing error %q", err)
		}
		for _, format := range []string{"text", "json"} {
			var out strings.Builder
			log := logging.New(&out, logging.Settings{Format: format})
			log.With("first", err).Warn("failed", "error", errors.Join(errors.New("other"), fmt.Errorf("compact: %w", err)))
			if line := out.String(); strings.Contains(line, "salary") || strings.Count(line, `\"acme\" failed, `+expected+`"`) != 2 {
				t.Errorf("expected %s, got %s", expected, line)
			}
		}
	}
}
