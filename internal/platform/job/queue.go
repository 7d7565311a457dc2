package job

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"golang.org/x/time/rate"

	"roost/internal/platform/db"
)

const (
	pollInterval  = time.Second
	sharedWorkers = 8
	// stopTimeout bounds the wait for River to store the last results. A job whose result is lost runs again.
	stopTimeout = 3 * time.Second
)

// Config is what the queue of one server needs.
type Config struct {
	DB      *db.DB
	LeaseID string
	Now     func() time.Time
}

// StartQueue runs the jobs of kinds until g stops. It returns immediately: River is migrated and started in the
// background, with retries.
func (g *Group) StartQueue(config Config, kinds ...Kind) {
	g.Repeat("start the job queue", pollInterval, nil, func(ctx context.Context) error { return g.runQueue(ctx, config, kinds) })
}

func (g *Group) runQueue(ctx context.Context, config Config, kinds []Kind) error {
	driver := pollingDriver{riversqlite.New(config.DB.GetPool())}
	if config.DB.IsShared() {
		driver = pollingDriver{riverdatabasesql.New(config.DB.GetPool())}
	}
	riverLog := slog.New(riverLogHandler{g.log.Handler(), &rate.Sometimes{Interval: time.Minute}})
	if err := migrateRiver(ctx, config.DB, driver, riverLog); err != nil {
		return err
	}
	riverConfig := &river.Config{
		ID: config.LeaseID, Logger: riverLog, Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{},
		JobTimeout: -1, FetchCooldown: 5 * time.Millisecond, FetchPollInterval: pollInterval, FetchOnlyKnownKinds: true,
		// River's leader commits every 5 seconds when idle, is replaced 15 seconds after a crash, and detects a dead
		// server's jobs only by a timeout. worker.dispatchJobs schedules, rescues and deletes jobs instead.
		LeaderElectionDisabled: true,
		Test:                   river.TestConfig{Time: clock(config.Now)},
	}
	var shutdown sync.RWMutex
	workers := map[string]*worker{}
	for _, kind := range kinds {
		w := &worker{Config: config, kind: kind, log: g.log, shutdown: &shutdown, queue: river.QueueDefault}
		poolSize := sharedWorkers
		if kind.Workers > 0 {
			w.queue, poolSize = kind.Name, kind.Workers
		}
		if kind.Trigger == nil {
			w.kind.Trigger = NewSignal()
		}
		workers[kind.Name], riverConfig.Queues[w.queue] = w, river.QueueConfig{MaxWorkers: poolSize}
		river.AddWorkerArgs(riverConfig.Workers, jobArgs{kind: kind.Name}, w)
	}
	client, err := river.NewClient(driver, riverConfig)
	if err != nil {
		return err
	}
	results, unsubscribe := client.Subscribe(river.EventKindJobCompleted, river.EventKindJobFailed, river.EventKindJobSnoozed)
	defer unsubscribe()
	if err := client.Start(ctx); err != nil {
		return err
	}
	for name, w := range workers {
		g.Repeat("dispatch "+name+" jobs", pollInterval, w.kind.Trigger, func(ctx context.Context) error { return w.dispatchJobs(ctx, client) })
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case result, open := <-results:
			if open {
				workers[result.Job.Kind].kind.Trigger.Send()
			}
		}
	}
	select {
	case <-client.Stopped():
	case <-time.After(stopTimeout):
	}
	shutdown.Lock()
	defer shutdown.Unlock()
	return nil
}

// migrateRiver updates River's tables, and deletes the discarded jobs so that their items are attempted again.
func migrateRiver(ctx context.Context, database *db.DB, driver pollingDriver, log *slog.Logger) error {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: log})
	if err != nil {
		return err
	}
	return database.WithMigrationLock(ctx, func() error {
		if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
			return err
		}
		_, err := database.Exec(ctx, `DELETE FROM river_job WHERE state = 'discarded'`)
		return err
	})
}

// pollingDriver disables River's notifications, which need another connection on PostgreSQL and a table that is polled
// on SQLite. An insert then wakes this server's workers directly, and other servers find the job by polling.
type pollingDriver struct{ riverdriver.Driver[*sql.Tx] }

func (pollingDriver) SupportsListener() bool     { return false }
func (pollingDriver) SupportsListenNotify() bool { return false }

// clock makes River use the server's clock instead of the database's.
type clock func() time.Time

func (c clock) Now() time.Time       { return c() }
func (c clock) NowOrNil() *time.Time { return new(c()) }

// riverLogHandler passes River's warnings and errors at a limited rate, since an outage causes several each second.
type riverLogHandler struct {
	slog.Handler
	limiter *rate.Sometimes
}

func (riverLogHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h riverLogHandler) Handle(ctx context.Context, record slog.Record) (err error) {
	if ctx.Err() == nil {
		h.limiter.Do(func() { err = h.Handler.Handle(ctx, record) })
	}
	return err
}
