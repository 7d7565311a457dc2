// Package backoff computes and waits out the delays between retries.
package backoff

import (
	"context"
	"time"
)

// GetDelay returns initialDelay doubled retryCount times, and at most maxDelay.
func GetDelay(initialDelay, maxDelay time.Duration, retryCount int) time.Duration {
	if initialDelay > maxDelay>>retryCount {
		return maxDelay
	}
	return initialDelay << retryCount
}

// Sleep waits for delay or until ctx ends, and reports whether ctx is still active.
func Sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
