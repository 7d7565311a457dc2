package job

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"roost/internal/platform/db"
)

const (
	// batchSize bounds the active jobs of one kind, and so the time for which one insert blocks SQLite's writer.
	batchSize = 64
	// lostClaimTimeout is how long a job may be claimed by this server without running here. That happens when the
	// connection fails after the claim has committed.
	lostClaimTimeout = 10 * time.Second
)

// uniqueOpts allows one job for a key until that job has completed.
var uniqueOpts = river.UniqueOpts{ByArgs: true, ByState: []rivertype.JobState{
	rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning,
	rivertype.JobStateScheduled, rivertype.JobStateRetryable, rivertype.JobStateDiscarded,
}}

// worker dispatches and runs the jobs of one Kind on one server.
type worker struct {
	river.WorkerDefaults[jobArgs]
	Config
	kind     Kind
	queue    string
	log      *slog.Logger
	shutdown *sync.RWMutex // read-locked by each running job
	running  sync.Map      // the set of IDs of the jobs in Work

	missingSince map[int64]time.Time // by ID, the jobs that this server has claimed but is not running; owned by dispatchJobs
}

// jobRow is a job in River's table or, with id 0, an item that has no job.
type jobRow struct {
	jobArgs
	id           int64
	state        rivertype.JobState
	leaseOwner   string // the lease of the last server that claimed it
	isOwnerAlive bool
}

// dispatchJobs deletes completed jobs, and activates, within the kind's limits, the jobs of dead servers, the jobs whose
// delay has passed, and the due items that have no job. It only reads if there are none of these.
func (w *worker) dispatchJobs(ctx context.Context, client *river.Client[*sql.Tx]) error {
	jobs, err := w.listJobs(ctx)
	if err != nil {
		return err
	}
	var candidates []jobRow
	activeCount, activeByGroup, hasCompleted := 0, map[string]int{}, false
	missingSince := map[int64]time.Time{}
	for _, job := range jobs {
		if _, running := w.running.Load(job.id); !running && job.state == rivertype.JobStateRunning && job.leaseOwner == w.LeaseID {
			missingSince[job.id] = cmp.Or(w.missingSince[job.id], time.Now())
			job.isOwnerAlive = time.Since(missingSince[job.id]) < lostClaimTimeout
		}
		switch {
		case job.state == rivertype.JobStateCompleted:
			hasCompleted = true
		case job.state == rivertype.JobStateAvailable || job.state == rivertype.JobStateRunning && job.isOwnerAlive:
			activeCount++
			activeByGroup[job.Group]++
		default:
			candidates = append(candidates, job)
		}
	}
	w.missingSince = missingSince
	if hasCompleted {
		if _, err := w.DB.Exec(ctx, `DELETE FROM river_job WHERE kind = $1 AND state = 'completed'`, w.kind.Name); err != nil {
			return err
		}
	}
	items, err := w.listDueItems(ctx)
	if err != nil {
		return err
	}
	var inserts []river.InsertManyParams
	for _, job := range append(candidates, items...) {
		if activeCount >= batchSize || w.kind.GroupLimit > 0 && activeByGroup[job.Group] >= w.kind.GroupLimit {
			continue
		}
		if job.id != 0 {
			_, err := w.DB.Exec(ctx, `UPDATE river_job SET state = 'available' WHERE id = $1 AND state = $2 AND `+w.getLeaseOwnerSQL()+` = $3`,
				job.id, string(job.state), job.leaseOwner)
			if err != nil {
				return err
			}
		}
		activeCount++
		activeByGroup[job.Group]++
		opts := &river.InsertOpts{Queue: w.queue, MaxAttempts: cmp.Or(w.kind.MaxAttempts, defaultMaxAttempts), UniqueOpts: uniqueOpts}
		if w.kind.GroupLimit > 0 { // every group's first job precedes any group's second
			opts.Priority = min(activeByGroup[job.Group], 4)
		}
		// For an existing job the insert is skipped as a duplicate, and only wakes the workers.
		inserts = append(inserts, river.InsertManyParams{Args: jobArgs{w.kind.Name, job.Key, job.Group}, InsertOpts: opts})
	}
	if len(inserts) == 0 {
		return nil
	}
	if _, err = client.InsertMany(ctx, inserts); err == nil && len(items) == batchSize {
		w.kind.Trigger.Send() // more items may be due
	}
	return err
}

// getLeaseOwnerSQL returns the expression for the last element of river_job.attempted_by.
func (w *worker) getLeaseOwnerSQL() string {
	if w.DB.IsShared() {
		return `COALESCE(attempted_by[cardinality(attempted_by)], '')`
	}
	return `COALESCE(attempted_by ->> '$[#-1]', '')`
}

// listJobs returns the kind's jobs, except those that are discarded or whose delay has not passed.
func (w *worker) listJobs(ctx context.Context) ([]jobRow, error) {
	leaseOwner := w.getLeaseOwnerSQL()
	return db.Collect(ctx, w.DB, func(row db.Row) (job jobRow, err error) {
		err = row.Scan(&job.id, &job.Key, &job.Group, &job.state, &job.leaseOwner, &job.isOwnerAlive)
		return job, err
	}, `SELECT id, args ->> 'key', args ->> 'group', state, `+leaseOwner+`, `+leaseOwner+` IN (SELECT id FROM servers)
		FROM river_job WHERE kind = $1
		AND (state IN ('available', 'running', 'completed') OR state IN ('retryable', 'scheduled') AND scheduled_at <= $2)
		ORDER BY id`,
		// PostgreSQL parses this format, and it sorts with the text that River stores in SQLite.
		w.kind.Name, w.Now().UTC().Format("2006-01-02 15:04:05.000+00"))
}

// listDueItems returns up to batchSize results of the kind's query that have no job and whose group is below its limit.
func (w *worker) listDueItems(ctx context.Context) ([]jobRow, error) {
	jobs := `FROM river_job WHERE kind = '` + w.kind.Name + `'`
	columns, group, groupFilter := `item_key`, `''`, ``
	if w.kind.GroupLimit > 0 {
		columns, group = `item_key, item_group`, `item_group`
		groupFilter = fmt.Sprintf(`AND item_group NOT IN (SELECT args ->> 'group' %s AND state IN ('available', 'running')
			GROUP BY 1 HAVING count(*) >= %d)`, jobs, w.kind.GroupLimit)
	}
	var args []any
	if w.kind.GetArgs != nil {
		args = w.kind.GetArgs()
	}
	return db.Collect(ctx, w.DB, func(row db.Row) (item jobRow, err error) {
		err = row.Scan(&item.Key, &item.Group)
		return item, err
	}, fmt.Sprintf(`WITH due (%s) AS (%s) SELECT item_key, %s FROM due WHERE item_key NOT IN (SELECT args ->> 'key' %s) %s LIMIT %d`,
		columns, w.kind.Query, group, jobs, groupFilter, batchSize), args...)
}
