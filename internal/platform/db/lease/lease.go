// Package lease tracks which servers are alive.
//
// Work in progress names its server in a column declared
//
//	holder TEXT REFERENCES servers (id) ON DELETE SET NULL
//
// so the work of a server that has died is exactly the unfinished rows with no holder. A server that was only disconnected
// loses its work in the same way, and learns of it when an update with "WHERE holder = $1" changes no row.
package lease

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/platform/db"
)

const (
	leaseTTL      = 15 * time.Second // the maximum time between renewals
	renewInterval = 3 * time.Second

	// postgresNow is the clock that all servers share, so that their clock skew expires no lease.
	postgresNow = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`
)

// Lease is this process's row in the servers table.
type Lease struct {
	ID string // new at every start

	db        *db.DB
	interval  time.Duration
	isExpired atomic.Bool
}

// Acquire inserts this process's lease, and deletes the expired ones. On SQLite that is all the others, since this process
// holds the directory's lock.
func Acquire(ctx context.Context, d *db.DB) (*Lease, error) {
	l := &Lease{ID: rand.Text(), db: d, interval: renewInterval}
	var err error
	if d.IsShared() {
		err = l.renewLease(ctx, true)
	} else {
		err = l.replaceAll(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("acquiring the server's lease: %w", err)
	}
	return l, nil
}

// Run renews the lease and deletes expired ones until ctx ends. It retries through a database outage, and reinserts the
// lease if it was deleted meanwhile. On SQLite it only waits.
//
// Whenever leaseTTL passes with no renewal, it calls onExpired, no later than another server can take over the work.
func (l *Lease) Run(ctx context.Context, onExpired func()) {
	if !l.db.IsShared() {
		<-ctx.Done()
		return
	}
	expiry := time.NewTimer(leaseTTL)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		for waitForTimer(ctx, expiry.C) {
			expiry.Reset(leaseTTL)
			l.isExpired.Store(true)
			onExpired()
			l.db.AbortConnections() // a renewal may itself be blocked on an unresponsive connection
		}
	})
	var renewedAt time.Time
	for delay := l.interval; waitForTimer(ctx, time.After(delay)); {
		startedAt := time.Now()
		// After an outage every lease appears expired, so the other servers get one interval to renew.
		if err := l.renewLease(ctx, startedAt.Sub(renewedAt) < leaseTTL/2); err != nil {
			if delay == l.interval && ctx.Err() == nil {
				slog.WarnContext(ctx, "cannot renew the server's lease", "error", err)
			}
			delay = l.interval / 3
			continue
		}
		renewedAt, delay = startedAt, l.interval
		expiry.Reset(leaseTTL - time.Since(startedAt))
		l.isExpired.Store(false)
	}
}

// IsExpired reports whether the lease has expired, and has not been renewed since.
func (l *Lease) IsExpired() bool { return l.isExpired.Load() }

// IsAlive reports whether server id has a lease. It is for work that has no row, such as a file named for its server.
func IsAlive(ctx context.Context, q db.Querier, id string) (alive bool, err error) {
	err = q.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM servers WHERE id = $1)`, id).Scan(&alive)
	return alive, err
}

// waitForTimer reports whether timer fired before ctx ended.
func waitForTimer(ctx context.Context, timer <-chan time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case <-timer:
		return true
	}
}

// Release deletes the lease, so that other servers take over unfinished work immediately. Call it after Run has returned.
func (l *Lease) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseTTL/3)
	defer cancel()
	_, err := l.db.Exec(ctx, `DELETE FROM servers WHERE id = $1`, l.ID)
	return err
}

// renewLease commits before it deletes expired leases, so that two late servers never deadlock on each other's rows. The
// deletion may time out on rows that a disconnected server has locked, which does not fail the renewal.
func (l *Lease) renewLease(ctx context.Context, deleteExpired bool) error {
	timeoutCtx, cancel := context.WithTimeout(ctx, leaseTTL/3)
	defer cancel()
	_, err := l.db.Exec(timeoutCtx, `
		INSERT INTO servers (id, expires_at) VALUES ($1, `+postgresNow+` + $2)
		ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`, l.ID, leaseTTL.Milliseconds())
	if err != nil || !deleteExpired {
		return err
	}
	if _, err := l.db.Exec(timeoutCtx, `DELETE FROM servers WHERE expires_at < `+postgresNow); err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot remove expired leases", "error", err)
	}
	return nil
}

func (l *Lease) replaceAll(ctx context.Context) error {
	return l.db.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.Exec(ctx, `DELETE FROM servers`); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO servers (id, expires_at) VALUES ($1, 0)`, l.ID)
		return err
	})
}
