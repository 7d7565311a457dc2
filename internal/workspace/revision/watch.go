package revision

import (
	"cmp"
	"context"
	"errors"
	"path"
	"sync"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/backoff"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
)

const (
	pollInterval       = 2 * time.Second
	originPollInterval = time.Second
	// A poller sleeps this many times as long as it works, so it uses at most 5% of one core.
	pollBackoffFactor = 19
	// A directory is recorded once its newest file is this old, or after maxDeferrals polls.
	quietPeriod  = time.Second
	maxDeferrals = 15
	// debounceDelay coalesces a burst of API writes into one revision.
	debounceDelay = 100 * time.Millisecond
	// Notifications beyond this many are dropped, and the poller detects their changes.
	maxQueuedPaths = 4096
	recorderCount  = 4
)

type drivePath struct{ workspaceID, path string }

// pathQueue is the set of paths to record.
type pathQueue struct {
	mu    sync.Mutex
	paths map[drivePath]bool
	wake  job.Signal
}

func newPathQueue() *pathQueue { return &pathQueue{paths: map[drivePath]bool{}, wake: job.NewSignal()} }

func (q *pathQueue) addPath(p drivePath) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.paths) < maxQueuedPaths {
		q.paths[p] = true
	}
	q.wake.Send()
}

func (q *pathQueue) takeAll() map[drivePath]bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	paths := q.paths
	q.paths = map[drivePath]bool{}
	return paths
}

// NotifyChanged queues the agents that contain the drive path name, so that they are recorded before the next poll. It
// never blocks.
func (h *History) NotifyChanged(ws account.Workspace, name string) {
	for name = path.Clean(name); name != "." && name != "/"; name = path.Dir(name) {
		h.queue.addPath(drivePath{ws.ID, name})
	}
	h.queue.addPath(drivePath{ws.ID, "."})
}

// Watch starts the loops that detect changes on disk in every registered directory and origin, and record them.
func (h *History) Watch(tasks *job.Group) {
	tasks.Repeat("poll agent directories", pollInterval, nil, (&poller{History: h}).pollAll)
	tasks.Repeat("poll origin directories", originPollInterval, nil, (&poller{History: h, originsOnly: true}).pollAll)
	semaphore := make(chan struct{}, recorderCount)
	tasks.Repeat("record revisions", time.Hour, h.queue.wake, func(ctx context.Context) error {
		backoff.Sleep(ctx, debounceDelay)
		for p := range h.queue.takeAll() {
			semaphore <- struct{}{}
			tasks.Go("record a revision", func(ctx context.Context) error {
				defer func() { <-semaphore }()
				h.logFailure(ctx, "record a revision", h.recordAt(ctx, p))
				return nil
			})
		}
		return nil
	})
}

// recordAt records the agent at p, if there is one.
func (h *History) recordAt(ctx context.Context, p drivePath) error {
	found, err := db.Collect(ctx, h.DB, scanTrackedDirectory, selectWatched+` AND a.workspace_id = $1 AND a.path = $2`,
		p.workspaceID, p.path)
	if err != nil || len(found) == 0 {
		return err
	}
	a := found[0].Agent
	l := h.locks.TryLock(a.Anchor.ID)
	if l == nil { // waiting for one large directory could occupy every recorder
		h.queue.addPath(p)
		return nil
	}
	defer l.Unlock()
	_, err = h.recordLocked(ctx, a, &anchorLock{l, blocking})
	return err
}

// logFailure logs err unless it is an apperr, which concerns the directory and is shown in its history.
func (h *History) logFailure(ctx context.Context, action string, err error) {
	if err != nil && ctx.Err() == nil && apperr.KindOf(err) == "" {
		h.Log.Error("could not "+action, "error", err)
	}
}

// trackedDirectory is a directory that has a history, with its last recorded state.
type trackedDirectory struct {
	agent.Agent
	fingerprint, layoutFingerprint, restoringNumber int64
	isDeleting                                      bool
}

const (
	selectDirectories = `
		SELECT a.id, COALESCE(a.path, ''), w.id, w.slug, COALESCE(g.slug, 'root'),
			COALESCE(h.fingerprint, 0), COALESCE(h.declared, 0), COALESCE(h.restoring, 0),
			EXISTS (SELECT 1 FROM drafts d WHERE d.id = a.id)
		FROM anchors a JOIN workspaces w ON w.id = a.workspace_id
		LEFT JOIN agents g ON g.anchor_id = a.id LEFT JOIN histories h ON h.anchor_id = a.id`
	// A replica has no history of its own.
	selectWatched = selectDirectories + ` WHERE a.replica_id IS NULL AND (g.id IS NOT NULL OR a.path = '.'
		OR EXISTS (SELECT 1 FROM replicas r WHERE r.origin = a.id AND r.phase = 'following')
		OR EXISTS (SELECT 1 FROM shares s WHERE s.anchor_id = a.id AND s.state = 'pending'))`
	selectOrigins = selectDirectories + ` WHERE a.id IN (SELECT origin FROM replicas WHERE phase = 'following')`
)

func scanTrackedDirectory(row db.Row) (d trackedDirectory, err error) {
	err = row.Scan(&d.Anchor.ID, &d.Anchor.Path, &d.Workspace.ID, &d.Workspace.Slug, &d.Slug,
		&d.fingerprint, &d.layoutFingerprint, &d.restoringNumber, &d.isDeleting)
	return d, err
}

// poller detects directories that changed on disk. It only stats files; the recorders read them.
type poller struct {
	*History
	// originsOnly polls only replicas' origins, so that other directories never delay them, and their declarations.
	originsOnly bool
	deferrals   map[string]int      // by anchor ID: consecutive polls in which the directory was still changing
	mounts      map[string][]string // by workspace, for one batch
}

func (p *poller) pollAll(ctx context.Context) error {
	query, interval := selectWatched, pollInterval
	if p.originsOnly {
		query, interval = selectOrigins, originPollInterval
	}
	deferrals := map[string]int{}
	for cursor := ""; ; {
		startedAt := time.Now()
		batch, err := db.Collect(ctx, p.DB, scanTrackedDirectory, query+` AND a.id > $1 ORDER BY a.id LIMIT $2`, cursor, batchSize)
		if err != nil {
			return err
		}
		p.mounts = map[string][]string{}
		for _, directory := range batch {
			if deferred, err := p.checkDirectory(ctx, directory); err != nil {
				return err
			} else if deferred {
				deferrals[directory.Anchor.ID] = p.deferrals[directory.Anchor.ID] + 1
			}
			cursor = directory.Anchor.ID
		}
		delay := pollBackoffFactor * time.Since(startedAt)
		if len(batch) < batchSize {
			p.deferrals = deferrals
			backoff.Sleep(ctx, delay-interval) // the interval counts toward the delay
			return nil
		}
		backoff.Sleep(ctx, delay)
	}
}

// checkDirectory queues a changed directory, or defers it while it is changing, unless it has no revision yet.
func (p *poller) checkDirectory(ctx context.Context, directory trackedDirectory) (deferred bool, err error) {
	if directory.restoringNumber == 0 {
		dirLayout, err := p.getLayout(ctx, directory.Agent)
		if err != nil {
			return false, err
		}
		scanned, err := p.scanDirectory(directory.Agent, dirLayout, p.MaxFiles)
		layoutChanged := p.originsOnly && dirLayout.computeFingerprint() != directory.layoutFingerprint
		if errors.Is(err, errDirectoryMissing) || scanned.computeFingerprint() == directory.fingerprint && !layoutChanged {
			return false, nil
		}
		if directory.fingerprint != 0 && time.Since(scanned.lastChangedAt) < quietPeriod && p.deferrals[directory.Anchor.ID] < maxDeferrals {
			return true, nil
		}
	}
	p.queue.addPath(drivePath{directory.Workspace.ID, directory.Anchor.Path})
	return false, nil
}

func (p *poller) getLayout(ctx context.Context, a agent.Agent) (l layout, err error) {
	if p.originsOnly {
		return p.loadLayout(ctx, a)
	}
	mounts, isCached := p.mounts[a.Workspace.ID]
	if !isCached {
		mounts, err = p.Agents.ListMounts(ctx, p.DB, a.Workspace)
		p.mounts[a.Workspace.ID] = mounts
	}
	return layout{mounts: filterMounts(a, mounts)}, cmp.Or(err, ctx.Err())
}
