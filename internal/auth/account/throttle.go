package account

import (
	"crypto/rand"
	"fmt"
	"hash/maphash"
	"net/netip"
	"strings"
	"sync"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// loginAttempt is a password attempt on one account from one network.
type loginAttempt struct {
	email   string // its digest, which has a fixed size that fits in a notification
	network netip.Prefix
}

// newLoginAttempt groups an IPv6 client by its /64, since one machine may use every address in it.
func newLoginAttempt(email string, client netip.Addr) loginAttempt {
	client = client.Unmap()
	network, _ := client.Prefix(min(client.BitLen(), 64)) // the length is always in range
	return loginAttempt{fmt.Sprintf("%x", hashToken(email)), network}
}

// failedLoginTopic is published so that the rate limit applies across all servers.
const failedLoginTopic db.Topic = "wrong-password"

// encodeSubject returns a unique notification subject, since identical notifications may be coalesced.
func (attempt loginAttempt) encodeSubject() string {
	return fmt.Sprint(attempt.email, " ", rand.Text(), " ", attempt.network)
}

// handleNotification records a failed attempt on another server.
func (t *throttle) handleNotification(subject string) {
	if parts := strings.SplitN(subject, " ", 3); len(parts) == 3 {
		network, _ := netip.ParsePrefix(parts[2]) // an unknown client's is the zero prefix
		t.recordFailure(loginAttempt{parts[0], network})
	}
}

// throttle rate-limits wrong passwords. Every bucket is keyed by email, so an attacker cannot exhaust another account's by
// sharing an address. A network's bucket refills more slowly than the account's, so an attacker at one address cannot lock
// out the owner at another.
type throttle struct {
	now  func() time.Time
	seed maphash.Seed

	mu         sync.Mutex
	perNetwork bucketTable
	perAccount bucketTable
}

func newThrottle(now func() time.Time) *throttle {
	return &throttle{
		now:        now,
		seed:       maphash.MakeSeed(),
		perNetwork: bucketTable{burst: 10, refillInterval: time.Minute},
		perAccount: bucketTable{burst: 100, refillInterval: 15 * time.Second},
	}
}

// checkLimit rejects attempt if one of its buckets is empty.
func (t *throttle) checkLimit(attempt loginAttempt) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	wait := max(
		t.perNetwork.getWaitTime(maphash.Comparable(t.seed, attempt), now),
		t.perAccount.getWaitTime(maphash.String(t.seed, attempt.email), now))
	if wait <= 0 {
		return nil
	}
	wait = (wait + time.Second - 1).Truncate(time.Second)
	limited := apperr.RateLimited.New("Too many wrong passwords for this account. Try again in %s.", wait)
	limited.RetryAfter = wait
	return limited
}

// recordFailure takes a token from attempt's buckets.
func (t *throttle) recordFailure(attempt loginAttempt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	t.perNetwork.takeToken(maphash.Comparable(t.seed, attempt), now)
	t.perAccount.takeToken(maphash.String(t.seed, attempt.email), now)
}

const bucketCount = 1 << 16

// bucketTable is a fixed table of token buckets, indexed by a secretly seeded hash. It never grows and never evicts, so a
// flood of new keys cannot reset a count. The rare keys that collide share a bucket.
type bucketTable struct {
	burst          int
	refillInterval time.Duration
	fullAt         [bucketCount]int64 // when each bucket is full again, in epoch milliseconds
}

// getWaitTime returns how long until the key's bucket holds a token: zero or less if it does now.
func (a *bucketTable) getWaitTime(key uint64, now time.Time) time.Duration {
	return time.UnixMilli(a.fullAt[key%bucketCount]).Sub(now) - time.Duration(a.burst-1)*a.refillInterval
}

func (a *bucketTable) takeToken(key uint64, now time.Time) {
	fullAt := &a.fullAt[key%bucketCount]
	*fullAt = max(*fullAt, now.UnixMilli()) + a.refillInterval.Milliseconds()
}
