package replica

import (
	"context"
	"errors"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/backoff"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/job"
)

const (
	// maxPendingOrigins bounds the pending notifications. The next poll detects the changes of any that are dropped.
	maxPendingOrigins = 1024
	pollInterval      = time.Second
	// retryInterval is the delay before a failed update is retried, unless its origin changes first.
	retryInterval = 10 * time.Second
	// A poller sleeps throttleFactor times as long as its last poll took, up to maxPollDelay.
	throttleFactor, maxPollDelay = 19, 4 * time.Second
)

// HandleRevision handles revision.History.OnRecord.
func (s *Service) HandleRevision(_ context.Context, anchorID string) error {
	s.NotifyRevision(anchorID)
	return nil
}

// NotifyRevision updates the replicas of anchorID before the next poll. It never blocks.
func (s *Service) NotifyRevision(anchorID string) {
	select {
	case s.changedOrigins <- Origin(anchorID):
	default:
	}
}

// Watch starts the loops that check origins' directories and switch replicas to the newest revision. The jobs of
// NewJobs copy the files afterwards, so that no turn waits for a drive.
func (s *Service) Watch(tasks *job.Group) {
	startPoller := func(action string, poll func(context.Context) error) {
		tasks.Repeat(action, pollInterval, nil, func(ctx context.Context) error {
			start := time.Now()
			err := poll(ctx)
			backoff.Sleep(ctx, min(throttleFactor*time.Since(start), maxPollDelay)-pollInterval)
			return err
		})
	}
	startPoller("verify origins", s.verifyOrigins)
	var lastRetry time.Time
	startPoller("update replicas", func(ctx context.Context) error {
		if time.Since(lastRetry) < retryInterval {
			return s.pullAllOrigins(ctx, pullDefault)
		}
		lastRetry = time.Now()
		return s.pullAllOrigins(ctx, pullRetryFailed)
	})
	tasks.Repeat("update replicas", 0, nil, func(ctx context.Context) error {
		select {
		case <-ctx.Done():
		case origin := <-s.changedOrigins:
			s.logFailure(ctx, "update replicas", s.pullOrigin(ctx, origin, pullRetryFailed))
		}
		return nil
	})
	tasks.Repeat("evict the replica caches", time.Minute, nil, func(context.Context) error {
		s.versionCache.InvalidateAll()
		s.contentCache.InvalidateAll()
		return nil
	})
}

// NewJobs returns the jobs that copy updates into drives, recover interrupted installs and deletions, and delete
// unused versions.
func (s *Service) NewJobs() []job.Kind {
	return []job.Kind{{
		Name: "copy_replicas", Trigger: s.copyTrigger,
		Query: `SELECT DISTINCT origin FROM replicas WHERE copying > '' AND NOT copy_failed`,
		Run: func(ctx context.Context, origin string) error {
			if err := s.syncCopies(ctx, `r.origin = $1 AND NOT r.copy_failed`, origin); GetErrorCode(err) == "" {
				return err
			}
			return nil // the failed replicas have copy_failed set
		},
	}, {
		Name: "retry_replica_copy", Query: `SELECT id FROM replicas WHERE copying > '' AND copy_failed`,
		Run: func(ctx context.Context, id string) error {
			if err := s.syncCopies(ctx, `r.id = $1`, id); GetErrorCode(err) == "" {
				return err
			}
			return job.Snooze(retryInterval) // the replica shows the cause, such as a full quota, for an editor to fix
		},
	}, {
		Name: "recover_replica", Run: s.recoverReplica,
		Query: `SELECT id FROM replicas WHERE phase = 'installing' UNION SELECT id FROM replicas WHERE deleting`,
	},
		job.NewSingleton("delete_unused_versions", unusedVersionsQuery, nil, s.deleteUnusedVersions),
	}
}

func (s *Service) pullAllOrigins(ctx context.Context, mode pullMode) error {
	origins, err := db.Collect(ctx, s.DB, db.ScanValue[string], `SELECT DISTINCT origin FROM replicas WHERE phase = 'following'`)
	for _, o := range origins {
		s.logFailure(ctx, "update replicas", s.pullOrigin(ctx, Origin(o), mode))
	}
	return err
}

// verifyOrigins suspends the pending shares and the listings whose directory is missing or replaced, so that editors see
// that before a recipient's request detects it. pullAllOrigins does the same for origins that have replicas.
func (s *Service) verifyOrigins(ctx context.Context) error {
	origins, err := db.Collect(ctx, s.DB, db.ScanValue[string], `
		SELECT anchor_id FROM shares WHERE state = 'pending' AND NOT suspended AND anchor_id IS NOT NULL
		UNION SELECT origin FROM listings WHERE NOT suspended AND (NOT removed OR origin IN (SELECT origin FROM replicas WHERE paused))`)
	for _, origin := range origins {
		_, _ = s.getHead(ctx, Origin(origin), false) // getHead logs internal errors
	}
	return err
}

// recoverReplica reverts the install, or finishes the deletion, of replica id. It waits for either if it is in progress.
func (s *Service) recoverReplica(ctx context.Context, id string) error {
	found, err := db.Collect(ctx, s.DB, scanReplica, selectReplicas+` WHERE r.id = $1 AND (r.phase = 'installing' OR r.deleting)`, id)
	if err != nil || len(found) == 0 {
		return err
	}
	r := found[0]
	if r.phase == phaseInstalling {
		return s.Files.ModifyDrive(ctx, r.Workspace, func(d drive.Dir) ([]string, error) { return nil, s.revertInstall(ctx, d, r.Workspace, id) })
	}
	err = s.removeReplica(ctx, r.Workspace, id, `UPDATE replicas SET deleting = TRUE WHERE id = $1 AND deleting`, nil)
	if errors.Is(err, ErrNotFound) { // the Delete was still running, and has ended
		return nil
	}
	return err
}

// logFailure logs err unless it is an apperr, which the replica's row shows.
func (s *Service) logFailure(ctx context.Context, action string, err error) {
	if err != nil && ctx.Err() == nil && apperr.KindOf(err) == "" {
		s.Log.ErrorContext(ctx, "could not "+action, "error", err)
	}
}
