package training

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"

	"roost/internal/agent"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
)

// ErrNotFound is also returned for another agent's job.
var ErrNotFound = apperr.NotFound.New("Training job not found.")

// Job is a training job, which produces one curated memory.
type Job struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	State     string    `json:"state" enum:"queued,running,done,failed"`
	Done      int64     `json:"done" doc:"Steps finished: URLs fetched, and pieces of text that the model has read."`
	Total     int64     `json:"total" doc:"Steps known so far. It grows once the URLs have been fetched."`
	Error     string    `json:"error,omitempty" doc:"Why the last run failed, or which cap a queued job waits for."`
	Memory    string    `json:"memory" doc:"The file that it writes, inside the agent's folder."`
	Sources   []Origin  `json:"sources"`
	Model     string    `json:"model,omitempty" doc:"The model of the last run, if it had one."`
	Usage     llm.Usage `json:"usage" doc:"Of all its runs."`
	CreatedAt int64     `json:"createdAt" doc:"Epoch milliseconds."`
	UpdatedAt int64     `json:"updatedAt" doc:"Epoch milliseconds."`
}

const (
	isUnfinished = `state IN ('queued', 'running')`
	selectJobs   = `SELECT id, title, state, done, total, error, memory, sources, model,
		prompt_tokens, cached_tokens, completion_tokens, created_at, updated_at FROM trainings WHERE anchor_id = $1`
)

func scanJob(row db.Row) (j Job, err error) {
	var sources []byte
	err = row.Scan(&j.ID, &j.Title, &j.State, &j.Done, &j.Total, &j.Error, &j.Memory, &sources, &j.Model,
		&j.Usage.Prompt, &j.Usage.Cached, &j.Usage.Completion, &j.CreatedAt, &j.UpdatedAt)
	if errors.Is(err, sql.ErrNoRows) {
		return j, ErrNotFound
	} else if err == nil {
		err = json.Unmarshal(sources, &j.Sources)
	}
	return j, err
}

// Get returns one of an agent's jobs.
func (s *Service) Get(ctx context.Context, a agent.Agent, id string) (Job, error) {
	return getJob(ctx, s.DB, a.Anchor.ID, id)
}

func getJob(ctx context.Context, q db.Querier, anchorID, id string) (Job, error) {
	return scanJob(q.QueryRow(ctx, selectJobs+` AND id = $2`, anchorID, id))
}

// List returns up to limit jobs of a, newest first, starting after afterID unless that is empty.
func (s *Service) List(ctx context.Context, a agent.Agent, afterID string, limit int) ([]Job, error) {
	return db.Collect(ctx, s.DB, scanJob, selectJobs+` AND ($2 = '' OR id < $2) ORDER BY id DESC LIMIT $3`, a.Anchor.ID, afterID, limit)
}

func (s *Service) insertJob(ctx context.Context, tx *db.Tx, a agent.Agent, j Job, userID int64) error {
	sources, err := json.Marshal(j.Sources, jsonopt.Stable)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO trainings (id, anchor_id, workspace_id, title, memory, sources, state, created_at, updated_at, user_id)
		VALUES ($1, $2, $3, $4, $5, $6, 'queued', $7, $7, $8)`,
		j.ID, a.Anchor.ID, a.Workspace.ID, j.Title, j.Memory, string(sources), s.getNowMillis(), userID)
	if db.IsForeignKeyViolation(err) {
		return agent.ErrNotFound
	}
	return err
}

func (s *Service) requeueJob(ctx context.Context, tx *db.Tx, id string, userID int64) error {
	rowCount, err := tx.Exec(ctx, `
		UPDATE trainings SET state = 'queued', done = 0, total = 0, error = '', updated_at = $2, user_id = $3
		WHERE id = $1 AND NOT `+isUnfinished, id, s.getNowMillis(), userID)
	if err == nil && rowCount == 0 {
		return apperr.Conflict.New("This training job is under way. Wait for it to end.")
	}
	return err
}
