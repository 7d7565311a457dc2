package training

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/job"
	"roost/internal/platform/job/jobtest"
	"roost/internal/platform/polltest"
)

func TestTrainingFailsAfterItsLastAttempt(t *testing.T) {
	for _, failure := range []string{"panic", "error"} {
		t.Run(failure, func(t *testing.T) {
			t.Parallel()
			database := dbtest.Open(t)
			serverLease, err := lease.Acquire(t.Context(), database)
			if err != nil {
				t.Fatal(err)
			}
			for _, statement := range []string{
				`INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ('w', 'w', 'w', FALSE, 0)`,
				`INSERT INTO anchors (id, workspace_id, created_at) VALUES ('a', 'w', 0)`,
				`INSERT INTO trainings (id, anchor_id, workspace_id, user_id, title, memory, sources, state, created_at, updated_at)
				 VALUES ('t', 'a', 'w', 1, '', '', '[]', 'queued', 0, 0)`,
			} {
				if _, err := database.Exec(t.Context(), statement); err != nil {
					t.Fatal(err)
				}
			}
			var clockOffset, attemptCount atomic.Int64
			getTime := func() time.Time { return time.Now().Add(time.Duration(clockOffset.Load())) }
			// Accounts is nil, so the service panics after it has set the training to running.
			service := New(Config{DB: database, LeaseOwner: serverLease.ID, Now: getTime})
			kind := service.NewJob()
			kind.Run = func(ctx context.Context, id string) error {
				if attemptCount.Add(1); failure == "error" {
					return errors.New("always fails")
				}
				return service.runTraining(ctx, id)
			}
			jobtest.NewGroup(t).StartQueue(job.Config{DB: database, LeaseID: serverLease.ID, Now: getTime}, kind)

			polltest.WaitUntilEqual(t, "the training's state and error", "failed: "+internalErrorMessage, func() string {
				clockOffset.Add(int64(time.Minute))
				stored, err := getJob(t.Context(), database, "a", "t")
				if err != nil {
					t.Fatal(err)
				}
				return stored.State + ": " + stored.Error
			})
			if attemptCount.Load() != int64(kind.MaxAttempts) {
				t.Errorf("attempt count is %d, expected %d", attemptCount.Load(), kind.MaxAttempts)
			}
		})
	}
}
