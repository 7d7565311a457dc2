package remote

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestLookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type outcome struct {
			value int
			err   error
		}
		outcomes := make(chan outcome, 1)
		l := NewLookup(func(context.Context) (int, error) {
			o := <-outcomes
			return o.value, o.err
		})
		expectPeek := func(expected int, expectedWait time.Duration) {
			t.Helper()
			start := time.Now()
			if value := l.Peek(t.Context(), time.Second); value != expected || time.Since(start) != expectedWait {
				t.Errorf("got %d after %s, expected %d after %s", value, time.Since(start), expected, expectedWait)
			}
		}
		finishLoad := func(o outcome) {
			outcomes <- o
			synctest.Wait()
		}

		expectPeek(0, time.Second) // only the first call waits for a load that hangs
		expectPeek(0, 0)
		finishLoad(outcome{err: &net.OpError{Op: "dial"}})

		outcomes <- outcome{value: 1} // a server that was unreachable is asked again at once
		expectPeek(1, 0)

		time.Sleep(lookupTTL)
		expectPeek(1, 0)
		finishLoad(outcome{err: errors.New("HTTP 500")})
		expectPeek(1, 0)

		time.Sleep(lookupFailureTTL)
		expectPeek(1, 0)
		finishLoad(outcome{value: 2})
		expectPeek(2, 0)
	})
}
