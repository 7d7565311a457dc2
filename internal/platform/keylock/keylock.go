// Package keylock provides an in-process mutex for each string key.
package keylock

import (
	"context"
	"errors"
	"sync"
)

// ErrSlow means that the lock's owner has called MarkSlow.
var ErrSlow = errors.New("the lock is held for a slow operation")

// Map holds the locks that are owned or awaited. Waiters get a lock in FIFO order. The zero value is ready to use.
type Map struct {
	mu    sync.Mutex
	locks map[string]*Lock
}

// Lock is the mutex of one key. Only its owner may call its methods.
type Lock struct {
	parent    *Map
	key       string
	semaphore chan struct{}

	// parent.mu guards the following.
	referenceCount int
	isSlow         bool
	slow           chan struct{} // closed while isSlow
}

// Lock waits for the lock of key, or until ctx ends. An uncontended lock is acquired even if ctx has ended.
func (m *Map) Lock(ctx context.Context, key string) (*Lock, error) {
	l, _ := m.addReference(key)
	return l.acquireSemaphore(ctx, nil)
}

// LockUnlessSlow is Lock, but returns ErrSlow instead of waiting for an owner that calls MarkSlow.
func (m *Map) LockUnlessSlow(ctx context.Context, key string) (*Lock, error) {
	l, slow := m.addReference(key)
	return l.acquireSemaphore(ctx, slow)
}

// TryLock returns nil if the lock of key has an owner.
func (m *Map) TryLock(key string) *Lock {
	l, _ := m.addReference(key)
	if !l.tryAcquire() {
		l.removeReference()
		return nil
	}
	return l
}

func (m *Map) addReference(key string) (l *Lock, slow <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locks == nil {
		m.locks = map[string]*Lock{}
	}
	if l = m.locks[key]; l == nil {
		l = &Lock{parent: m, key: key, semaphore: make(chan struct{}, 1), slow: make(chan struct{})}
		m.locks[key] = l
	}
	l.referenceCount++
	return l, l.slow
}

func (l *Lock) removeReference() {
	l.parent.mu.Lock()
	defer l.parent.mu.Unlock()
	if l.referenceCount--; l.referenceCount == 0 {
		delete(l.parent.locks, l.key)
	}
}

func (l *Lock) tryAcquire() bool {
	select {
	case l.semaphore <- struct{}{}:
		return true
	default:
		return false
	}
}

func (l *Lock) acquireSemaphore(ctx context.Context, slow <-chan struct{}) (_ *Lock, err error) {
	if l.tryAcquire() {
		return l, nil
	}
	select {
	case l.semaphore <- struct{}{}:
		return l, nil
	case <-slow:
		err = ErrSlow
	case <-ctx.Done():
		err = ctx.Err()
	}
	l.removeReference()
	return nil, err
}

// MarkSlow fails the current and future calls of LockUnlessSlow, until Unlock.
func (l *Lock) MarkSlow() {
	l.parent.mu.Lock()
	defer l.parent.mu.Unlock()
	if !l.isSlow {
		l.isSlow = true
		close(l.slow)
	}
}

// Unlock passes the lock to the next waiter.
func (l *Lock) Unlock() {
	l.parent.mu.Lock()
	if l.isSlow {
		l.isSlow, l.slow = false, make(chan struct{})
	}
	l.parent.mu.Unlock()
	<-l.semaphore
	l.removeReference()
}
