package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

const (
	lookupTTL        = 5 * time.Minute
	lookupFailureTTL = time.Minute
)

// Lookup caches a value that describes a provider, and reloads it in the background once it is stale. A failed reload
// keeps the previous value. It is safe for concurrent use.
type Lookup[V any] struct {
	load func(context.Context) (V, error)

	mu        sync.Mutex
	value     V
	hasValue  bool
	err       error         // of the last load
	loadDone  chan struct{} // nil unless a load is running
	waitStart time.Time     // when the first load since the server was last unreachable started
	staleAt   time.Time
}

// NewLookup does no I/O. load runs in its own goroutine, one call at a time, for at most listTimeout.
func NewLookup[V any](load func(context.Context) (V, error)) *Lookup[V] {
	return &Lookup[V]{load: load}
}

// Peek returns the cached value, or the zero value if there is none. It waits only for the first load, and only until
// maxWait after that load started, so a provider that hangs costs maxWait once.
func (l *Lookup[V]) Peek(ctx context.Context, maxWait time.Duration) V {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !time.Now().Before(l.staleAt) {
		l.startLoad()
	}
	if deadline := l.waitStart.Add(maxWait); !l.hasValue && l.loadDone != nil && time.Now().Before(deadline) {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		l.waitForLoad(ctx)
	}
	return l.value
}

// Get returns the cached value. If there is none, it loads one and returns any error.
func (l *Lookup[V]) Get(ctx context.Context) (V, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hasValue || !time.Now().Before(l.staleAt) {
		l.startLoad()
	}
	if !l.hasValue {
		l.waitForLoad(ctx)
	}
	if l.hasValue {
		return l.value, nil
	} else if ctx.Err() != nil {
		return l.value, ctx.Err()
	}
	return l.value, l.err
}

// waitForLoad releases l.mu until the running load ends or ctx is done.
func (l *Lookup[V]) waitForLoad(ctx context.Context) {
	done := l.loadDone
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// startLoad starts a load unless one is running. The caller holds l.mu.
func (l *Lookup[V]) startLoad() {
	if l.loadDone != nil {
		return
	}
	if l.waitStart.IsZero() {
		l.waitStart = time.Now()
	}
	l.loadDone = make(chan struct{})
	go func() {
		value, err := l.runLoad()
		l.mu.Lock()
		defer l.mu.Unlock()
		switch l.err = err; {
		case err == nil:
			l.value, l.hasValue, l.staleAt = value, true, time.Now().Add(lookupTTL)
		case !l.hasValue && IsUnreachable(err):
			l.waitStart = time.Time{} // the first call after the server starts loads again
		default:
			l.staleAt = time.Now().Add(lookupFailureTTL)
		}
		close(l.loadDone)
		l.loadDone = nil
	}()
}

func (l *Lookup[V]) runLoad() (value V, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("reading its reply panicked: %v", r)
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), listTimeout)
	defer cancel()
	return l.load(ctx)
}

// IsUnreachable reports whether err is a failure to connect.
func IsUnreachable(err error) bool {
	opErr, ok := errors.AsType[*net.OpError](err)
	return ok && opErr.Op == "dial"
}
