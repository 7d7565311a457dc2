package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A turn waits for the refresh of a large tool list only long enough to see a refused connection, so that its duration does
// not grow with the list.
const (
	largeListTools       = 128
	largeListWaitTimeout = 25 * time.Millisecond
)

// poolEntry is the connection state for one owner and endpoint. At most one handshake runs on it at a time.
type poolEntry struct {
	pool   *Pool
	key    entryKey
	ctx    context.Context // canceled when the entry is removed from the pool
	cancel context.CancelFunc

	// Guarded by pool.mu.
	idleTimer                   *time.Timer
	refCount                    int
	usedAt                      time.Time
	session                     *sdk.ClientSession
	lastAttempt, runningAttempt *handshakeAttempt
	hasFailedCall               bool       // a call got no response since lastAttempt, so the server may be down
	process                     *stdioConn // the latest one, which may have ended
}

// handshakeAttempt is one handshake: connect unless there is a live session, then list the tools.
type handshakeAttempt struct {
	startedAt time.Time
	done      chan struct{} // closed once the fields below are set
	session   *sdk.ClientSession
	tools     *toolList
	err       error
	duration  time.Duration
}

// runHandshake starts an attempt, or joins the running one, and returns its session.
func (e *poolEntry) runHandshake(ctx context.Context, timeout time.Duration) (*sdk.ClientSession, error) {
	e.pool.mu.Lock()
	a := e.startHandshake(timeout)
	e.pool.mu.Unlock()
	select {
	case <-a.done:
		if a.err != nil {
			return nil, a.err
		}
		return a.session, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// getSession returns the entry's session, or opens one if there is none or it is staleSession.
func (e *poolEntry) getSession(ctx context.Context, timeout time.Duration, staleSession *sdk.ClientSession) (*sdk.ClientSession, error) {
	e.pool.mu.Lock()
	if e.session == staleSession {
		e.setSession(nil)
	}
	session := e.session
	e.pool.mu.Unlock()
	if session != nil {
		return session, nil
	}
	return e.runHandshake(ctx, timeout)
}

// refreshIfStale returns the last attempt if it got a response within toolListTTL and no call has failed since, and
// otherwise a running one.
func (e *poolEntry) refreshIfStale(timeout time.Duration) *handshakeAttempt {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	if e.lastAttempt != nil && !e.hasFailedCall && (e.lastAttempt.err == nil || errors.Is(e.lastAttempt.err, errUnconnected)) && time.Since(e.lastAttempt.startedAt) < toolListTTL {
		return e.lastAttempt
	}
	// A process may serve one request at a time, and a refresh that timed out behind a long call would kill it.
	if e.lastAttempt != nil && e.runningAttempt == nil && e.process != nil && e.process.hasPendingRequest() {
		return e.lastAttempt
	}
	return e.startHandshake(timeout)
}

// waitForTools returns the result of a, or of the previous attempt if a exceeds refreshWaitTimeout. It does not wait at all
// for a server that recently hung, which would otherwise delay every turn. Without a previous attempt it waits until a is
// firstWait old, or until a ends if firstWait is zero.
func (e *poolEntry) waitForTools(ctx context.Context, a *handshakeAttempt, firstWait time.Duration) (*toolList, error) {
	e.pool.mu.Lock()
	last := e.lastAttempt
	e.pool.mu.Unlock()
	if last == a {
		return a.tools, a.err
	}
	if last != nil && last.err != nil && last.duration >= refreshWaitTimeout && time.Since(last.startedAt) < idleTimeout {
		return nil, last.err
	}
	var waitTimeout <-chan time.Time
	switch {
	case last != nil && last.tools != nil && len(last.tools.tools) > largeListTools:
		waitTimeout = time.After(time.Until(a.startedAt.Add(largeListWaitTimeout)))
	case last != nil:
		waitTimeout = time.After(time.Until(a.startedAt.Add(refreshWaitTimeout)))
	case firstWait > 0:
		waitTimeout = time.After(time.Until(a.startedAt.Add(firstWait)))
	}
	select {
	case <-a.done:
		return a.tools, a.err
	case <-waitTimeout:
		if last == nil {
			return nil, e.key.newError("handshake", fmt.Sprintf("No response within %v. A later message gets its tools if it responds", firstWait))
		}
		return last.tools, last.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// startHandshake returns the running attempt, or starts one. It uses the entry's context, so that one caller's cancellation
// does not fail the others. The caller holds pool.mu.
func (e *poolEntry) startHandshake(timeout time.Duration) *handshakeAttempt {
	if e.runningAttempt != nil {
		return e.runningAttempt
	}
	a := &handshakeAttempt{startedAt: time.Now(), done: make(chan struct{})}
	if e.ctx.Err() != nil {
		a.err = e.key.newError("handshake", "Cancelled")
		close(a.done)
		return a
	}
	e.runningAttempt = a
	session := e.session
	e.pool.tasks.Go(func() {
		a.session, a.tools, a.err = e.pool.discoverTools(e.ctx, e.key.endpoint, session, timeout)

		e.pool.mu.Lock()
		defer e.pool.mu.Unlock()
		if e.lastAttempt != nil && a.tools.isEqual(e.lastAttempt.tools) {
			a.tools = e.lastAttempt.tools // retains its search index
		}
		a.duration = time.Since(a.startedAt)
		e.runningAttempt, e.lastAttempt, e.hasFailedCall = nil, a, false
		if a.session != session {
			e.setSession(a.session)
		}
		if a.err != nil || e.ctx.Err() != nil {
			e.setSession(nil)
		}
		close(a.done)
	})
	return a
}

// setSession replaces the session. The old one closes once its calls have returned. The caller holds pool.mu.
func (e *poolEntry) setSession(session *sdk.ClientSession) {
	if old := e.session; old != nil {
		e.pool.tasks.Go(func() { _ = old.Close() }) // if the close request is lost, the server expires the session
	}
	e.session = session
}

// stopProcess kills the entry's process, if it has one, without waiting. The caller holds pool.mu.
func (e *poolEntry) stopProcess() {
	if e.process != nil {
		e.process.stop(errConnClosed)
	}
}

// getIdleTimeout returns how long the entry may be unused. A cached failure is cheap, and saves the next turn a long wait.
// The caller holds pool.mu.
func (e *poolEntry) getIdleTimeout() time.Duration {
	if e.lastAttempt != nil && e.lastAttempt.err != nil {
		return failureTTL
	}
	return idleTimeout
}
