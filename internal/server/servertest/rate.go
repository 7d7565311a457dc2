package servertest

import (
	"fmt"

	"roost/internal/server"
)

// unlimitedRate is more turns or requests per minute than a server can handle.
const unlimitedRate = 1_000_000_000

// WithoutRateLimits is an Option for load tests, in which one principal simulates many users.
func WithoutRateLimits(s *server.Settings) {
	s.Rates = server.Rates{TurnsPerMinute: unlimitedRate, RequestsPerMinute: unlimitedRate}
}

// AppendUnlimitedRates is WithoutRateLimits for the env argument of Launch.
func AppendUnlimitedRates(env ...string) []string {
	return append(env, fmt.Sprint("ROOST_TURNS_PER_MINUTE=", unlimitedRate), fmt.Sprint("ROOST_REQUESTS_PER_MINUTE=", unlimitedRate))
}
