// Package polltest polls for the results of background work in tests.
package polltest

import (
	"fmt"
	"testing"
	"time"
)

// DefaultTimeout allows for the race detector on two busy cores.
const DefaultTimeout = 30 * time.Second

// WaitUntil calls observe until it returns true, and returns the value from that call. After DefaultTimeout it fails
// the test with description and the last value.
func WaitUntil[T any](t testing.TB, description string, observe func() (value T, isComplete bool)) T {
	t.Helper()
	return WaitWithTimeout(t, DefaultTimeout, description, observe)
}

// WaitUntilEqual is WaitUntil for the condition observe() == expected.
func WaitUntilEqual[T comparable](t testing.TB, description string, expected T, observe func() T) {
	t.Helper()
	WaitUntil(t, fmt.Sprintf("%s is %v", description, expected), func() (T, bool) {
		value := observe()
		return value, value == expected
	})
}

// WaitWithTimeout is WaitUntil with an explicit timeout.
func WaitWithTimeout[T any](t testing.TB, timeout time.Duration, description string, observe func() (value T, isComplete bool)) T {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for delay := time.Millisecond; ; delay = min(2*delay, 50*time.Millisecond) {
		value, isComplete := observe()
		if isComplete {
			return value
		}
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting until %s; last value: %.2000s", timeout, description, fmt.Sprintf("%+v", value))
		}
		time.Sleep(delay)
	}
}
