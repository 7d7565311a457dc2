package server

import (
	"context"
	"time"

	"roost/internal/llm/usage"
)

// Rates holds the rate limits per user, key and app. Each server enforces them independently.
type Rates struct {
	TurnsPerMinute    int `env:"ROOST_TURNS_PER_MINUTE" default:"600" help:"Turns of one user, key or app, on one server."`
	RequestsPerMinute int `env:"ROOST_REQUESTS_PER_MINUTE" default:"30000" help:"Requests of one user, key or app, to one server."`
}

// finalFlushTimeout bounds how long an unavailable database can delay shutdown.
const finalFlushTimeout = 5 * time.Second

// openMeter must run before any model caller is built, so that the final flush runs after they have stopped.
func (s *Server) openMeter(ctx context.Context) (*usage.Meter, error) {
	recordCall := func(c usage.Call) {
		s.metrics.RecordModelCall(c.Provider, string(c.Purpose), c.Usage, c.Duration, c.Err)
	}
	meter, err := usage.Open(ctx, usage.Config{DB: s.db, Now: s.Now, OnCall: recordCall})
	if err != nil {
		return nil, err
	}
	s.addCloser("store usage", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), finalFlushTimeout)
		defer cancel()
		return meter.Flush(ctx)
	})
	return meter, nil
}
