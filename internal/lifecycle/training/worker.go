package training

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"roost/internal/chat/turn"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
	"roost/internal/workspace/files"
)

const (
	// budgetRetryDelay is how long a job waits when its user or workspace has reached a budget limit.
	budgetRetryDelay     = time.Minute
	internalErrorMessage = "Training failed on the server, whose log has the cause."
)

// NewJob returns the job that runs open trainings, at most two at a time for each user. An error fails a training
// immediately. A panic or a crash is retried, and fails it after the last attempt.
func (s *Service) NewJob() job.Kind {
	return job.Kind{
		Name: "run_training", Workers: 4, GroupLimit: 2, MaxAttempts: 5, Trigger: s.enqueued, Run: s.runTraining,
		Query:   `SELECT id, CAST(user_id AS TEXT) FROM trainings WHERE ` + isUnfinished + ` AND retry_at <= $1 ORDER BY updated_at, id`,
		GetArgs: func() []any { return []any{s.getNowMillis()} },
		Fail: func(ctx context.Context, id string) error {
			_, err := s.DB.Exec(ctx, `UPDATE trainings SET holder = $2 WHERE id = $1 AND `+isUnfinished, id, s.LeaseOwner)
			if err != nil {
				return err
			}
			return s.storeResult(ctx, id, "failed", internalErrorMessage, 0)
		},
	}
}

// runTraining runs training id and stores its result. After an error the training is still open.
func (s *Service) runTraining(ctx context.Context, id string) error {
	trainingCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.cancelFuncs.Store(id, cancel)
	defer s.cancelFuncs.Delete(id)

	var workspaceID, anchorID string
	var userID int64
	err := s.DB.Write(ctx, func(tx *db.Tx) error { // Replacing the lease owner rejects the writes of any earlier server.
		return tx.QueryRow(ctx, `
			UPDATE trainings SET holder = $2, state = 'running', done = 0, error = ''
			WHERE id = $1 AND `+isUnfinished+` RETURNING workspace_id, anchor_id, user_id`,
			id, s.LeaseOwner).Scan(&workspaceID, &anchorID, &userID)
	})
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	switch err := s.executeTraining(trainingCtx, workspaceID, anchorID, id, userID); {
	case trainingCtx.Err() != nil: // the training was deleted, or the server is stopping
		return ctx.Err()
	case err == nil:
		return s.storeResult(ctx, id, "done", "", 0)
	case errors.Is(err, db.ErrUnavailable):
		return err
	case db.IsDiskFull(err):
		return s.storeResult(ctx, id, "failed", db.ErrDiskFull.Error(), 0)
	case apperr.KindOf(err) == apperr.OverBudget:
		return s.storeResult(ctx, id, "queued", err.Error(), s.getNowMillis()+budgetRetryDelay.Milliseconds())
	case apperr.KindOf(err) != "":
		return s.storeResult(ctx, id, "failed", err.Error(), 0)
	default:
		s.Log.ErrorContext(ctx, "training failed", "id", id, "error", err)
		return s.storeResult(ctx, id, "failed", internalErrorMessage, 0)
	}
}

// storeResult sets the state of training id if this server has its lease. It keeps cached steps only if requeued.
func (s *Service) storeResult(ctx context.Context, id, state, message string, retryAt int64) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		rowCount, err := tx.Exec(ctx, `
			UPDATE trainings SET state = $3, error = $4, holder = NULL, updated_at = $5, retry_at = $6 WHERE id = $1 AND holder = $2`,
			id, s.LeaseOwner, state, db.SanitizeText(message), s.getNowMillis(), retryAt)
		if err == nil && rowCount > 0 && state != "queued" {
			_, err = tx.Exec(ctx, `DELETE FROM training_steps WHERE training_id = $1`, id)
		}
		return err
	})
}

func (s *Service) executeTraining(ctx context.Context, workspaceID, anchorID, id string, userID int64) error {
	ws, err := s.Accounts.GetWorkspaceByID(ctx, workspaceID)
	if err != nil {
		return err
	}
	a, err := s.Agents.GetByAnchor(ctx, ws, anchorID)
	if err != nil {
		return err
	}
	r := jobRun{Service: s, usageScope: turn.NewUsageScope(userID, a, usage.Training)}
	if r.job, err = s.Get(ctx, a, id); err != nil {
		return err
	}
	if r.config, err = s.loadTrainableConfig(a); err != nil {
		return err
	}
	memory, err := r.composeMemory(ctx)
	if err != nil {
		return err
	}
	return r.withMemoryLock(ctx, a, func(directory string) error {
		if err := r.saveProgress(ctx); err != nil { // the job may have been deleted
			return err
		}
		_, err := r.Files.Put(ctx, a.Workspace, files.WriteRequest{Directory: directory, Path: r.job.Memory, Content: strings.NewReader(memory)})
		return err
	})
}
