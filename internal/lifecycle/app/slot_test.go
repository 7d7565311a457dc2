package app

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestRestartBackoff(t *testing.T) {
	for _, test := range []struct {
		name                 string
		failureCount         int
		uptime               time.Duration // 0 if the process never listened
		expectedDelay        time.Duration
		expectedFailureCount int
	}{
		{"first failed start", 0, 0, 5 * time.Second, 1},
		{"third failed start", 2, 0, 20 * time.Second, 3},
		{"the delay has a maximum", 6, 0, 5 * time.Minute, 7},
		{"the delay does not overflow", 1000, 0, 5 * time.Minute, 1001},
		{"first crash after listening", 0, time.Second, 0, 1},
		{"second crash after listening", 1, time.Minute - 1, 10 * time.Second, 2},
		{"a minute of uptime resets the count", 6, time.Minute, 0, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			run := newEndedRun(errors.New("exit code 1"))
			if test.uptime > 0 {
				run.readyAt = run.endedAt.Add(-test.uptime)
			}
			state, retryTime := &slot{run: run, failureCount: test.failureCount}, run.endedAt.Add(test.expectedDelay)
			if test.expectedDelay > 0 && state.mayRetry(retryTime.Add(-1)) {
				t.Errorf("retried before %v", test.expectedDelay)
			}
			if !state.mayRetry(retryTime) {
				t.Errorf("no retry after %v", test.expectedDelay)
			}
			if state.failureCount != test.expectedFailureCount {
				t.Errorf("the failure count is %d, expected %d", state.failureCount, test.expectedFailureCount)
			}
		})
	}
}

func TestActiveRunAndFailedInstallAreNotRetried(t *testing.T) {
	for name, run := range map[string]*Run{
		"active run":     {exited: make(chan struct{}), done: make(chan struct{})},
		"failed install": newEndedRun(fmt.Errorf("%w: exit code 7", errInstall)),
	} {
		if (&slot{run: run}).mayRetry(run.endedAt.Add(24 * time.Hour)) {
			t.Errorf("%s: retried", name)
		}
	}
}

func newEndedRun(err error) *Run {
	closed := make(chan struct{})
	close(closed)
	return &Run{exited: closed, done: closed, err: err, endedAt: time.Unix(1_000_000, 0)}
}
