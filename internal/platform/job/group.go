package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"roost/internal/platform/db"
)

// Group owns the background goroutines of one process. It logs their errors and recovers their panics.
type Group struct {
	log        *slog.Logger
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// NewGroup returns an empty Group. The caller must call Stop.
func NewGroup(log *slog.Logger) *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{log: log, ctx: ctx, cancel: cancel}
}

// Stop cancels the context of every task and waits for them to return.
func (g *Group) Stop() {
	g.cancel()
	g.goroutines.Wait()
}

// Go runs task once in a new goroutine. action is a verb phrase for the log, such as "store usage".
func (g *Group) Go(action string, task func(context.Context) error) {
	g.goroutines.Go(func() { g.runTask(action, task) })
}

// Repeat runs task immediately, and again interval after each run or when trigger, which may be nil, is signalled.
// After a logged error the delay is ten times interval.
func (g *Group) Repeat(action string, interval time.Duration, trigger Signal, task func(context.Context) error) {
	g.goroutines.Go(func() {
		for g.ctx.Err() == nil {
			delay := interval
			if failed := g.runTask(action, task); failed {
				delay *= 10
			}
			select {
			case <-g.ctx.Done():
			case <-trigger:
			case <-time.After(delay):
			}
		}
	})
}

// runTask reports whether it logged an error. It omits a database outage, which the lease logs.
func (g *Group) runTask(action string, task func(context.Context) error) (failed bool) {
	err := WithRecovery(func() error { return task(g.ctx) })()
	if failed = err != nil && g.ctx.Err() == nil && !errors.Is(err, db.ErrUnavailable); failed {
		g.log.Error("could not "+action, "error", err)
	}
	return failed
}

// WithRecovery returns a function that calls fn, and converts its panic to an error with the stack trace. A job or task
// must wrap each goroutine that it starts.
func WithRecovery(fn func() error) func() error {
	return func() (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			}
		}()
		return fn()
	}
}

// Signal wakes one loop. Signals that are sent while the loop is busy are coalesced.
type Signal chan struct{}

// NewSignal returns a Signal with nothing pending.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
