package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/backoff"
)

const (
	minScanInterval = time.Second // between scans of an app's directory; longer if a scan is slow

	initialBackoff = 5 * time.Second
	maxBackoff     = 5 * time.Minute
	stableUptime   = time.Minute // a process that served this long resets the failure count
)

// slot is this server's state for one app. Its lock is held to stop or start a run, never to wait until one is ready.
type slot struct {
	id        string
	mu        sync.Mutex
	isRemoved bool // from Service.slots

	run          *Run // nil if stopped; a failed run stays to report its error until it may be retried
	failureCount int  // consecutive, before run
	refCount     int
	lastUsed     time.Time

	fingerprint, version string // of the directory, at the last scan
	nextScanAt           time.Time
}

func (s *Service) lockSlot(id string) *slot {
	for {
		s.mu.Lock()
		sl := s.slots[id]
		if sl == nil {
			sl = &slot{id: id}
			s.slots[id] = sl
		}
		s.mu.Unlock()
		if sl.mu.Lock(); !sl.isRemoved {
			return sl
		}
		sl.mu.Unlock()
	}
}

func (sl *slot) stopRun() {
	if sl.run != nil {
		sl.run.cancel()
		<-sl.run.done
	}
	sl.run, sl.failureCount = nil, 0
}

// Acquire returns the run of the current files and declaration of r, and starts it if needed. The app is not idle until
// release is called.
func (s *Service) Acquire(ctx context.Context, r Registered) (_ *Run, release func(), err error) {
	sl := s.lockSlot(r.ID)
	defer sl.mu.Unlock()
	sl.lastUsed = s.Now()
	if sl.run != nil && sl.run.app.getProcessKey() != r.getProcessKey() {
		sl.stopRun()
	}
	if sl.run == nil || !s.Now().Before(sl.nextScanAt) {
		// A file may be deleted during the scan. A running app then keeps serving until the next scan.
		if err := s.stopIfChanged(ctx, sl, r); err != nil && (sl.run == nil || !errors.Is(err, fs.ErrNotExist)) {
			return nil, nil, s.recordStartError(sl, err)
		}
	}
	if sl.run == nil || sl.mayRetry(s.Now()) {
		run, err := s.startRun(r, sl.version)
		if err != nil {
			return nil, nil, s.recordStartError(sl, err)
		}
		sl.run = run
	}
	sl.refCount++
	return sl.run, func() {
		sl.mu.Lock()
		defer sl.mu.Unlock()
		sl.refCount, sl.lastUsed = sl.refCount-1, s.Now()
	}, nil
}

// recordStartError stores err, if it is an apperr, as the status of an app that could not be started.
func (s *Service) recordStartError(sl *slot, err error) error {
	if apperr.KindOf(err) != "" {
		sl.stopRun()
		s.saveStatus(sl.id, Failed, err.Error())
	}
	return err
}

// getProcessKey encodes every input of a process except its files.
func (r Registered) getProcessKey() string {
	return fmt.Sprint(r.getBuildKey(), r.Scopes, r.Confined, r.RegisteredBy, r.Restarts, r.Agent.Anchor.Path, r.IsOffline())
}

// stopIfChanged scans the files of r, and stops the run if they have changed.
func (s *Service) stopIfChanged(ctx context.Context, sl *slot, r Registered) error {
	startedAt := time.Now()
	src, err := s.scanSource(ctx, r)
	if err != nil {
		return err
	}
	scanInterval := max(minScanInterval, 20*time.Since(startedAt))
	if src.fingerprint != sl.fingerprint {
		version, err := src.computeVersion(ctx, r)
		if err != nil {
			return err
		} else if version != sl.version {
			sl.stopRun()
		}
		sl.fingerprint, sl.version = src.fingerprint, version
	}
	sl.nextScanAt = s.Now().Add(scanInterval)
	return nil
}

// mayRetry reports whether the run has ended and its backoff has elapsed, and if so counts the failure. The first retry of
// a process that served has no delay. A failed install waits for a change or a restart.
func (sl *slot) mayRetry(now time.Time) bool {
	run, failureCount := sl.run, sl.failureCount
	if !run.hasEnded() || errors.Is(run.err, errInstall) {
		return false
	}
	served := !run.readyAt.IsZero()
	if served && run.endedAt.Sub(run.readyAt) >= stableUptime {
		failureCount = 0
	}
	if delay := backoff.GetDelay(initialBackoff, maxBackoff, failureCount); (!served || failureCount > 0) && now.Before(run.endedAt.Add(delay)) {
		return false
	}
	sl.failureCount = failureCount + 1
	return true
}

// Reconcile stops the apps that are idle, changed or no longer allowed. Call it about once a second.
func (s *Service) Reconcile(ctx context.Context) (err error) {
	s.mu.Lock()
	slots := slices.Collect(maps.Values(s.slots))
	s.mu.Unlock()
	for _, sl := range slots {
		if sl.mu.TryLock() { // otherwise a request is handling it
			err = errors.Join(err, s.reconcileSlot(ctx, sl))
			sl.mu.Unlock()
		}
	}
	return err
}

func (s *Service) reconcileSlot(ctx context.Context, sl *slot) error {
	idle := sl.refCount == 0 && s.Now().Sub(sl.lastUsed) >= s.IdleTimeout
	if run := sl.run; run != nil {
		isValid, err := s.isRunValid(ctx, run)
		if err != nil || isValid && (!idle || !run.isStartupComplete()) {
			return err
		}
	} else if !idle {
		return nil
	}
	sl.stopRun()
	s.saveStatus(sl.id, Stopped, "")
	if idle {
		s.mu.Lock()
		defer s.mu.Unlock()
		sl.isRemoved = true
		delete(s.slots, sl.id)
	}
	return nil
}

func (s *Service) isRunValid(ctx context.Context, run *Run) (bool, error) {
	current, err := s.getAuthorized(ctx, run.app.Agent.Workspace, run.app.ID, account.Editor)
	if err == nil && run.isStartupComplete() && !run.hasEnded() {
		if _, err = s.Accounts.Authenticate(ctx, run.key); run.hasEnded() {
			err = nil // the run revoked its own key, and its failure must remain visible
		}
	}
	if apperr.KindOf(err) != "" {
		return false, nil
	}
	return current.getProcessKey() == run.app.getProcessKey(), err
}
