package revision

import (
	"context"

	"roost/internal/platform/keylock"
)

// waitMode says whether a caller waits for slow work.
type waitMode bool

const (
	nonBlocking waitMode = true
	blocking    waitMode = false
)

// anchorLock serializes work on one anchor within a server. Between servers, the history's version detects conflicts.
type anchorLock struct {
	*keylock.Lock
	mode waitMode
}

// lockAnchor locks anchorID. If mode is nonBlocking, it returns keylock.ErrSlow instead of waiting for slow work.
func (h *History) lockAnchor(ctx context.Context, anchorID string, mode waitMode) (*anchorLock, error) {
	acquire := h.locks.Lock
	if mode == nonBlocking {
		acquire = h.locks.LockUnlessSlow
	}
	acquired, err := acquire(ctx, anchorID)
	return &anchorLock{acquired, mode}, err
}

// beginSlowWork returns keylock.ErrSlow if l is non-blocking; otherwise it fails the non-blocking waiters with that error.
func (l *anchorLock) beginSlowWork() error {
	if l.mode == nonBlocking {
		return keylock.ErrSlow
	}
	l.MarkSlow()
	return nil
}
