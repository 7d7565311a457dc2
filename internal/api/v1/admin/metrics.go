package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/platform/apperr"
)

// minTokenLength makes brute-forcing a random token infeasible, since failed attempts are not rate-limited.
const minTokenLength = 16

// RegisterMetricsRoute serves metrics at GET /metrics to requests that present token; an empty token disables it. The token
// is a setting, not an API key, so scrapes work during a database outage.
func RegisterMetricsRoute(api *httpx.API, token string, metrics http.Handler) error {
	if token != "" && len(token) < minTokenLength {
		return fmt.Errorf("ROOST_METRICS_TOKEN must have at least %d characters", minTokenLength)
	}
	expectedHash := sha256.Sum256([]byte(token))
	httpx.RegisterRaw(api, httpx.Route{Method: http.MethodGet, Path: "/metrics", Access: httpx.Public, Hidden: true}, nil,
		func(w http.ResponseWriter, r *http.Request) error {
			if token == "" {
				return apperr.NotFound.New("Metrics are off. Set ROOST_METRICS_TOKEN to turn them on.")
			}
			if actualHash := sha256.Sum256([]byte(httpx.UnverifiedToken(r.Context()))); subtle.ConstantTimeCompare(actualHash[:], expectedHash[:]) != 1 {
				return apperr.Unauthorized.New("Send ROOST_METRICS_TOKEN as a Bearer token.")
			}
			metrics.ServeHTTP(w, r)
			return nil
		})
	return nil
}
