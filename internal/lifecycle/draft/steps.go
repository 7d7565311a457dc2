package draft

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"io/fs"

	"roost/internal/agent"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
	"roost/internal/platform/jsonopt"
)

// editSteps are the file operations that make a directory consistent during an edit. Until the edit commits they remove its
// new files, and afterwards they complete it. They write no content, so a full disk does not fail them, and they are
// idempotent. Paths are relative to the directory.
type editSteps struct {
	Replace map[string]string // source to destination
	Remove  []string
}

func (st editSteps) storeSteps(ctx context.Context, tx *db.Tx, anchorID string) error {
	data, err := json.Marshal(st, jsonopt.Stable)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO edits (anchor_id, steps) VALUES ($1, $2) ON CONFLICT (anchor_id) DO UPDATE SET steps = excluded.steps`,
		anchorID, string(data))
	return err
}

// executeSteps executes st and deletes its row. The caller holds the directory's lock.
func (s *Service) executeSteps(ctx context.Context, a agent.Agent, st editSteps) error {
	directory := s.Agents.GetDirectory(a)
	for from, to := range st.Replace {
		if _, err := directory.Lstat(from); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := directory.Replace(from, directory, to); err != nil {
			return err
		}
	}
	for _, name := range st.Remove {
		if err := directory.RemoveAll(name); err != nil {
			return err
		}
	}
	_, err := s.DB.Exec(context.WithoutCancel(ctx), `DELETE FROM edits WHERE anchor_id = $1`, a.Anchor.ID)
	return err
}

// finishEdit executes the pending steps of anchorID. The caller holds the directory's lock, so no server is editing it.
func (s *Service) finishEdit(ctx context.Context, anchorID string) error {
	var (
		a    = agent.Agent{Anchor: agent.Anchor{ID: anchorID}}
		data string
		st   editSteps
	)
	err := s.DB.QueryRow(ctx, `
		SELECT e.steps, w.slug, COALESCE(a.path, '')
		FROM edits e JOIN anchors a ON a.id = e.anchor_id JOIN workspaces w ON w.id = a.workspace_id WHERE a.id = $1`,
		anchorID).Scan(&data, &a.Workspace.Slug, &a.Anchor.Path)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	} else if err := json.Unmarshal([]byte(data), &st); err != nil {
		return err
	}
	return s.executeSteps(ctx, a, st)
}

// NewEditRecoveryJob returns the job that completes or reverts an interrupted edit. It waits for an edit in progress.
func (s *Service) NewEditRecoveryJob() job.Kind {
	return job.Kind{Name: "recover_edit", Query: `SELECT anchor_id FROM edits`, Run: func(ctx context.Context, anchorID string) error {
		unlock, err := s.lockDirectory(ctx, anchorID)
		if err != nil {
			return err
		}
		defer unlock()
		return s.finishEdit(ctx, anchorID)
	}}
}
