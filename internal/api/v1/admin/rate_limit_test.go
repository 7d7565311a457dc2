package admin_test

import (
	"net/http"
	"testing"

	"roost/internal/auth/account"
)

func TestDefaultRateLimitsAreBoundedButAllowBatches(t *testing.T) {
	s, _ := startServer(t)
	rates := s.Settings.Rates
	if rates.TurnsPerMinute > 1000 || rates.RequestsPerMinute > 60_000 {
		t.Fatalf("default rates %+v do not limit a loop", rates)
	}
	if rates.RequestsPerMinute <= s.Settings.Limits.MaxRevisionFiles {
		t.Errorf("RequestsPerMinute %d rejects the push of the largest revision", rates.RequestsPerMinute)
	}
	key := s.NewKey("team", account.ListScopes()...)
	for range 100 {
		key.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	}
}
