package backoff

import (
	"context"
	"testing"
	"time"
)

func TestDelayDoublesUpToMaxDelay(t *testing.T) {
	for retryCount, expected := range map[int]time.Duration{0: 5, 1: 10, 5: 160, 6: 300, 62: 300, 1000: 300} {
		if delay := GetDelay(5*time.Second, 5*time.Minute, retryCount); delay != expected*time.Second {
			t.Errorf("retryCount %d: delay = %v, expected %v", retryCount, delay, expected*time.Second)
		}
	}
}

func TestSleepReportsCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, 0) {
		t.Error("Sleep = false with an active context")
	}
	cancel()
	if Sleep(ctx, time.Hour) {
		t.Error("Sleep = true with a cancelled context")
	}
}
