package usage

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"roost/internal/platform/apperr"
)

// RateLimiter is a per-principal token bucket, local to this server, with a burst size of PerMinute and a constant refill
// rate. It is safe for concurrent use, and must not be copied.
type RateLimiter struct {
	PerMinute         int
	Resource, Setting string // for the error message, such as "turns" and "ROOST_TURNS_PER_MINUTE"
	Now               func() time.Time

	mu       sync.Mutex
	buckets  map[string]*rate.Limiter
	prunedAt time.Time
}

// Take consumes one token of principal, or returns apperr.RateLimited with RetryAfter set.
func (r *RateLimiter) Take(principal string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.Now()
	if r.buckets == nil {
		r.buckets = map[string]*rate.Limiter{}
	} else if now.Sub(r.prunedAt) > time.Minute { // a full bucket is equivalent to a missing one
		maps.DeleteFunc(r.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(r.PerMinute) })
		r.prunedAt = now
	}
	b := r.buckets[principal]
	if b == nil {
		b = rate.NewLimiter(rate.Limit(r.PerMinute)/60, r.PerMinute)
		r.buckets[principal] = b
	}
	if b.AllowN(now, 1) {
		return nil
	}
	rejection := apperr.RateLimited.New("Too many %s: the limit is %d a minute (%s). Try again shortly.", r.Resource, r.PerMinute, r.Setting)
	rejection.RetryAfter = time.Duration((1 - b.TokensAt(now)) / float64(b.Limit()) * float64(time.Second))
	return rejection
}
