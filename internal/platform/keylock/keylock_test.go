package keylock

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestWaitersAcquireInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Map
		var waiters sync.WaitGroup
		var order []int
		first := locks.TryLock("a")
		for i := range 4 {
			waiters.Go(func() {
				lock, _ := locks.Lock(t.Context(), "a")
				order = append(order, i)
				lock.Unlock()
			})
			synctest.Wait()
		}
		if locks.TryLock("a") != nil || len(order) > 0 {
			t.Fatal("the lock has two owners")
		}
		locks.TryLock("b").Unlock()
		first.Unlock()
		waiters.Wait()
		if !slices.Equal(order, []int{0, 1, 2, 3}) || len(locks.locks) > 0 {
			t.Errorf("order = %v, with %d locks left", order, len(locks.locks))
		}
	})
}

func TestCancellationFailsOnlyAContendedLock(t *testing.T) {
	var locks Map
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	lock, err := locks.Lock(ctx, "a")
	if err != nil {
		t.Fatal(err)
	}
	_, err = locks.Lock(ctx, "a")
	lock.Unlock()
	if !errors.Is(err, context.Canceled) || len(locks.locks) > 0 {
		t.Errorf("err = %v, with %d locks left", err, len(locks.locks))
	}
}

func TestMarkSlowFailsWaitersUntilUnlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Map
		results, nextOwner := make(chan error), make(chan *Lock)
		lockUnlessSlow := func() {
			_, err := locks.LockUnlessSlow(t.Context(), "a")
			results <- err
		}
		first := locks.TryLock("a")
		go lockUnlessSlow()
		go func() {
			lock, _ := locks.Lock(t.Context(), "a")
			nextOwner <- lock
		}()
		synctest.Wait()
		first.MarkSlow()
		go lockUnlessSlow()
		for range 2 {
			if err := <-results; !errors.Is(err, ErrSlow) {
				t.Errorf("err = %v, expected ErrSlow", err)
			}
		}
		first.Unlock()
		second := <-nextOwner
		go lockUnlessSlow()
		synctest.Wait()
		second.Unlock()
		if err := <-results; err != nil {
			t.Errorf("err = %v after the slow owner unlocked", err)
		}
	})
}
