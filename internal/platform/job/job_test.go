package job_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/job"
	"roost/internal/platform/job/jobtest"
	"roost/internal/platform/polltest"
)

// fixture is a database with a table of due items, and an adjustable clock.
type fixture struct {
	t           *testing.T
	db          *db.DB
	clockStep   time.Duration
	clockOffset atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, db: dbtest.Open(t)}
	f.execSQL(`CREATE TABLE items (id TEXT PRIMARY KEY, owner TEXT NOT NULL)`)
	return f
}

func (f *fixture) execSQL(query string, args ...any) {
	f.t.Helper()
	if _, err := f.db.Exec(f.t.Context(), query, args...); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) addItem(id, owner string) {
	f.execSQL(`INSERT INTO items VALUES ($1, $2)`, id, owner)
}

func (f *fixture) deleteItem(ctx context.Context, id string) error {
	_, err := f.db.Exec(ctx, `DELETE FROM items WHERE id = $1`, id)
	return err
}

// startServer runs kind under a new lease. On SQLite that ends the lease of every earlier server.
func (f *fixture) startServer(kind job.Kind) (group *job.Group, leaseID string) {
	serverLease, err := lease.Acquire(f.t.Context(), f.db)
	if err != nil {
		f.t.Fatal(err)
	}
	if kind.Name = "process_item"; kind.Query == "" {
		kind.Query = `SELECT id FROM items ORDER BY id`
	}
	group = jobtest.NewGroup(f.t)
	getTime := func() time.Time { return time.Now().Add(time.Duration(f.clockOffset.Load())) }
	group.StartQueue(job.Config{DB: f.db, LeaseID: serverLease.ID, Now: getTime}, kind)
	return group, serverLease.ID
}

// waitForRowCount advances the clock by clockStep on each poll, until "SELECT count(*) FROM from" returns expected.
func (f *fixture) waitForRowCount(from string, expected int) {
	f.t.Helper()
	polltest.WaitUntilEqual(f.t, "the row count of "+from, expected, func() int {
		f.clockOffset.Add(int64(f.clockStep))
		rowCount := -1 // until River's tables exist
		_ = f.db.QueryRow(f.t.Context(), `SELECT count(*) FROM `+from).Scan(&rowCount)
		return rowCount
	})
}

func TestEachItemRunsOnceAndLeavesNoJob(t *testing.T) {
	f := newFixture(t)
	const itemCount = 150 // more than two batches
	for i := range itemCount {
		f.addItem(fmt.Sprint(i), "")
	}
	var runCount atomic.Int32
	f.startServer(job.Kind{Run: func(ctx context.Context, key string) error {
		runCount.Add(1)
		return f.deleteItem(ctx, key)
	}})
	f.waitForRowCount("items", 0)
	f.waitForRowCount("river_job", 0)
	if runCount.Load() != itemCount {
		t.Errorf("run count is %d, expected %d", runCount.Load(), itemCount)
	}
}

func TestFailingJobStopsAfterMaxAttempts(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errors.New("always fails") },
		"panic": func() error { panic("always panics") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.clockStep = time.Second
			f.addItem("bad", "")
			var attemptCount atomic.Int32
			kind := job.Kind{MaxAttempts: 3, Backoff: 6 * time.Second, Run: func(ctx context.Context, key string) error {
				if key != "bad" {
					return f.deleteItem(ctx, key)
				}
				if expected := int(attemptCount.Add(1)-1) % 3; job.GetFailureCount(ctx) != expected {
					t.Errorf("failure count is %d, expected %d", job.GetFailureCount(ctx), expected)
				}
				return fail()
			}}
			group, _ := f.startServer(kind)
			f.waitForRowCount("river_job WHERE state = 'discarded'", 1)
			f.addItem("good", "")
			f.waitForRowCount("items", 1)
			if group.Stop(); attemptCount.Load() != 3 {
				t.Fatalf("attempt count is %d, expected 3", attemptCount.Load())
			}

			// A restart attempts the item again, and Fail runs after the last attempt.
			kind.Fail = f.deleteItem
			f.startServer(kind)
			if f.waitForRowCount("items", 0); attemptCount.Load() != 6 {
				t.Errorf("attempt count is %d, expected 6", attemptCount.Load())
			}
		})
	}
}

func TestOutageFullDiskAndSnoozeUseNoAttempt(t *testing.T) {
	f := newFixture(t)
	f.clockStep = time.Second
	f.addItem("a", "")
	results := []error{db.ErrUnavailable, syscall.ENOSPC, job.Snooze(time.Minute / 4)}
	var runCount atomic.Int32
	f.startServer(job.Kind{MaxAttempts: 1, Run: func(ctx context.Context, key string) error {
		if index := int(runCount.Add(1)) - 1; index < len(results) {
			return results[index]
		}
		return f.deleteItem(ctx, key)
	}})
	f.waitForRowCount("items", 0)
}

func TestJobOfDeadServerIsRescued(t *testing.T) {
	for maxAttempts, expected := range map[int]string{1: "Fail", 2: "Run"} {
		t.Run(expected, func(t *testing.T) {
			f := newFixture(t)
			f.addItem("a", "")
			_, leaseID := f.startServer(job.Kind{MaxAttempts: maxAttempts, Workers: 1, Run: func(ctx context.Context, _ string) error {
				<-ctx.Done() // occupies the only worker
				return ctx.Err()
			}})
			f.waitForRowCount("river_job WHERE state = 'running'", 1)
			var called atomic.Value
			recordCall := func(name string) func(context.Context, string) error {
				return func(ctx context.Context, key string) error {
					called.Store(name)
					return f.deleteItem(ctx, key)
				}
			}
			f.execSQL(`DELETE FROM servers WHERE id = $1`, leaseID)
			f.startServer(job.Kind{MaxAttempts: maxAttempts, Workers: 1, Run: recordCall("Run"), Fail: recordCall("Fail")})
			if f.waitForRowCount("items", 0); called.Load() != expected {
				t.Errorf("%v was called, expected %s", called.Load(), expected)
			}
		})
	}
}

func TestStopUsesNoAttempt(t *testing.T) {
	f := newFixture(t)
	f.addItem("a", "")
	group, _ := f.startServer(job.Kind{MaxAttempts: 1, Run: func(ctx context.Context, _ string) error {
		<-ctx.Done()
		return ctx.Err()
	}})
	f.waitForRowCount("river_job WHERE state = 'running'", 1)
	group.Stop()
	f.startServer(job.Kind{MaxAttempts: 1, Run: f.deleteItem})
	f.waitForRowCount("items", 0)
}

func TestGroupLimitLeavesWorkersForOtherGroups(t *testing.T) {
	f := newFixture(t)
	for i := range 70 { // more than one batch
		f.addItem(fmt.Sprint("a", i), "alice")
	}
	f.addItem("b", "bob")
	var started sync.Map
	f.startServer(job.Kind{
		Query: `SELECT id, owner FROM items ORDER BY id`, Workers: 4, GroupLimit: 2,
		Run: func(ctx context.Context, key string) error {
			if started.Store(key, true); key != "b" {
				<-ctx.Done()
			}
			return f.deleteItem(ctx, key)
		},
	})
	f.waitForRowCount("items WHERE owner = 'bob'", 0)
	f.waitForRowCount("river_job", 2)
	for key := range started.Range {
		if key != "a0" && key != "a1" && key != "b" {
			t.Errorf("job %v started, expected only a0, a1 and b", key)
		}
	}
}

func TestRepeatContinuesAfterPanic(t *testing.T) {
	group := job.NewGroup(slog.New(slog.DiscardHandler))
	defer group.Stop()
	var runCount atomic.Int32
	trigger := job.NewSignal()
	group.Repeat("panic", time.Hour, trigger, func(context.Context) error {
		runCount.Add(1)
		panic("always panics")
	})
	trigger.Send()
	polltest.WaitUntilEqual(t, "the run count", 2, runCount.Load)
}
