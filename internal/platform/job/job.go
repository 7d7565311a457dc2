// Package job runs background work: durable jobs on River, and per-process loops in a Group.
//
// Domain rows define what is due, and River's tables hold only execution state: claims, attempts and backoff. A job is
// therefore durable as soon as its domain row commits, and a database without River's tables, such as a restored
// backup, loses no work.
package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"roost/internal/platform/db"
)

const (
	defaultMaxAttempts = 50 // about a week of retries
	maxBackoff         = 4 * time.Hour
	// outageDelay is the delay after a database outage or a full disk, neither of which counts as an attempt.
	outageDelay = 3 * time.Second
)

// Kind defines one type of durable job. Each key has at most one unfinished job across all servers.
type Kind struct {
	Name string // a verb and a noun in snake_case; stored in River's tables

	// Query selects the key of each item that is due, as TEXT, in execution order. If GroupLimit is set, its second
	// column is the item's group. Every server runs it once a second, so it must use an index.
	Query   string
	GetArgs func() []any // returns the arguments of Query; optional
	Trigger Signal       // runs Query immediately; optional

	// Run processes one item so that Query no longer selects it. It must be idempotent, and must accept a key that is no
	// longer due. An error or a panic is retried with exponential backoff.
	Run func(ctx context.Context, key string) error
	// Fail is called after the last attempt, and must change the item so that Query no longer selects it. If Fail is nil,
	// the key is skipped until a server starts.
	Fail func(ctx context.Context, key string) error

	Workers     int           // the size of a dedicated worker pool on each server; 0 uses the shared pool
	GroupLimit  int           // the maximum number of active jobs of one group; 0 is unlimited
	MaxAttempts int           // 0 is defaultMaxAttempts. An attempt that a crash interrupts counts.
	Backoff     time.Duration // the delay after the first failure; 0 is one second
}

// NewSingleton returns a Kind with a single job, which is due while query selects any row.
func NewSingleton(name, query string, getArgs func() []any, run func(context.Context) error) Kind {
	return Kind{
		Name: name, Query: `SELECT '' WHERE EXISTS (` + query + `)`, GetArgs: getArgs,
		Run: func(ctx context.Context, _ string) error { return run(ctx) },
	}
}

// Snooze returns an error with which Run postpones its job by delay, without using an attempt.
func Snooze(delay time.Duration) error { return river.JobSnooze(delay) }

type failureCountKey struct{}

// GetFailureCount returns the number of failed attempts of the job that ctx belongs to.
func GetFailureCount(ctx context.Context) int {
	count, _ := ctx.Value(failureCountKey{}).(int)
	return count
}

// jobArgs is the payload of every job.
type jobArgs struct {
	kind  string
	Key   string `json:"key" river:"unique"`
	Group string `json:"group"`
}

// Kind implements river.JobArgs.
func (a jobArgs) Kind() string { return a.kind }

// errAttemptFailed is stored by River in place of the cause, which is logged: it may quote data that is later deleted.
var errAttemptFailed = errors.New("attempt failed; see the server log")

// NextRetry implements river.Worker.
func (w *worker) NextRetry(job *river.Job[jobArgs]) time.Time {
	return w.Now().Add(min(cmp.Or(w.kind.Backoff, time.Second)<<min(job.Attempt-1, 16), maxBackoff))
}

// Work implements river.Worker.
func (w *worker) Work(ctx context.Context, job *river.Job[jobArgs]) error {
	w.shutdown.RLock()
	defer w.shutdown.RUnlock()
	w.running.Store(job.ID, true)
	defer w.running.Delete(job.ID)

	ctx = context.WithValue(ctx, failureCountKey{}, job.Attempt-1)
	err := w.runAttempt(ctx, job, func(ctx context.Context, key string) error {
		if job.Attempt > job.MaxAttempts {
			return errors.New("the server died during the last attempt")
		}
		return w.kind.Run(ctx, key)
	})
	if errors.Is(err, errAttemptFailed) && job.Attempt >= job.MaxAttempts && w.kind.Fail != nil {
		return w.runAttempt(ctx, job, w.kind.Fail)
	}
	return err
}

// runAttempt calls fn, and returns nil, a snooze or errAttemptFailed.
func (w *worker) runAttempt(ctx context.Context, job *river.Job[jobArgs], fn func(context.Context, string) error) error {
	err := WithRecovery(func() error { return fn(ctx, job.Args.Key) })()
	switch {
	case err == nil || errors.Is(err, &river.JobSnoozeError{}):
		return err
	case ctx.Err() != nil: // the server is stopping
		return Snooze(0)
	case errors.Is(err, db.ErrUnavailable) || db.IsDiskFull(err):
		return Snooze(outageDelay)
	}
	w.log.ErrorContext(ctx, "job failed",
		"kind", job.Kind, "key", job.Args.Key, "attempt", job.Attempt, "max_attempts", job.MaxAttempts, "error", err)
	return errAttemptFailed
}
