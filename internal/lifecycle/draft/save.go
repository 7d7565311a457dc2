package draft

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"syscall"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// savedDir is the parent directory of saved drafts in a drive.
const savedDir = "agents"

var errSaved = apperr.Conflict.New("Agent has already been promoted.")

// Save moves draft id into the drive of principal, and registers it under the same id.
func (s *Service) Save(ctx context.Context, principal account.Principal, id string) (agent.Agent, error) {
	d, err := s.Get(ctx, principal, id)
	if err == nil {
		var saved agent.Agent
		if saved, err = s.saveDraft(ctx, d, Ready); !errors.Is(err, ErrNotFound) {
			return saved, err
		}
		d, err = s.Get(ctx, principal, id) // to identify the concurrent change
	}
	switch {
	case err == nil && d.Phase != Ready:
		return agent.Agent{}, apperr.Conflict.New("Agent is not ready for promotion (phase='%s').", d.Phase)
	case err == nil:
		return agent.Agent{}, errSaved
	case errors.Is(err, ErrNotFound):
		if _, savedErr := s.Agents.GetByID(ctx, principal.Home, id); savedErr == nil {
			return agent.Agent{}, errSaved
		}
	}
	return agent.Agent{}, err
}

// saveDraft returns ErrNotFound unless d is in expectedPhase and before its deadline.
func (s *Service) saveDraft(ctx context.Context, d Draft, expectedPhase Phase) (agent.Agent, error) {
	unlock, err := s.lockDirectory(ctx, d.ID)
	if err != nil {
		return agent.Agent{}, err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	err = s.writeWithRetry(ctx, func(tx *db.Tx) error {
		err := requireAffectedRow(tx.Exec(ctx, `
			UPDATE drafts SET phase = 'saving', pending = 0, holder = $4 WHERE id = $1 AND phase = $2 AND deadline > $3`,
			d.ID, string(expectedPhase), s.getNowMillis(), s.LeaseOwner))
		if err != nil {
			return err
		}
		if err := s.SaveHook.CheckSave(ctx, tx, d.ID); err != nil {
			return err
		}
		if err := s.Agents.CheckAgentLimit(ctx, tx, d.Workspace); err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, `SELECT name FROM drafts WHERE id = $1`, d.ID).Scan(&d.Name); err != nil {
			return err
		}
		if d.Anchor.Path, err = s.findFreePath(ctx, tx, d); err != nil {
			return err
		}
		return s.Agents.SetAnchorPath(ctx, tx, d.ID, d.Anchor.Path)
	})
	if err != nil {
		return agent.Agent{}, err
	}
	return s.finishSave(ctx, d)
}

// findFreePath returns the first path for d that no directory, anchor or agent slug uses.
func (s *Service) findFreePath(ctx context.Context, tx *db.Tx, d Draft) (string, error) {
	if err := s.Agents.CheckWritable(ctx, tx, d.Workspace, savedDir); err != nil {
		return "", err
	}
	homeDrive := s.Volume.Drive(d.Workspace.Slug)
	slug, err := s.findFreeSlug(ctx, tx, d.Workspace, d.Name, func(slug string) (taken bool, err error) {
		candidatePath := path.Join(savedDir, slug)
		switch _, err := homeDrive.Lstat(candidatePath); {
		case err == nil:
			return true, nil
		case errors.Is(err, syscall.ENOTDIR):
			return false, apperr.Conflict.New("Your drive has a file named %q where saved agents go. Rename it.", savedDir)
		case !errors.Is(err, fs.ErrNotExist):
			return false, err
		}
		return s.Agents.IsPathTaken(ctx, tx, d.Workspace, candidatePath)
	})
	return path.Join(savedDir, slug), err
}

func (s *Service) findFreeSlug(
	ctx context.Context, tx *db.Tx, ws account.Workspace, name string, isTaken func(string) (bool, error),
) (string, error) {
	for attempt := 1; ; attempt++ {
		slug := account.GenerateSlug(name, "agent", attempt)
		taken, err := s.Agents.IsSlugTaken(ctx, tx, ws, slug)
		if err == nil && !taken && isTaken != nil {
			taken, err = isTaken(slug)
		}
		if err != nil || !taken {
			return slug, err
		}
	}
}

// finishSave moves and registers a draft in phaseSaving. If the directory cannot be moved, the draft returns to Ready.
func (s *Service) finishSave(ctx context.Context, d Draft) (agent.Agent, error) {
	drafts, homeDrive := s.Volume.Drafts(), s.Volume.Drive(d.Workspace.Slug)
	if drafts.Sub(d.ID).Exists() {
		err := homeDrive.EnsureExists()
		if err == nil {
			err = drafts.Move(d.ID, homeDrive, d.Anchor.Path)
		}
		if err != nil && drafts.Sub(d.ID).Exists() {
			err = errors.Join(err, s.undoSave(ctx, d))
		}
		if err != nil {
			return agent.Agent{}, err
		}
	}
	a := d.Agent
	a.UpdatedAt = s.getNowMillis()
	err := s.writeWithRetry(ctx, func(tx *db.Tx) error {
		err := requireAffectedRow(tx.Exec(ctx, `DELETE FROM drafts WHERE id = $1 AND phase = 'saving'`, d.ID))
		if err != nil {
			return err
		}
		if a.Slug, err = s.findFreeSlug(ctx, tx, d.Workspace, path.Base(d.Anchor.Path), nil); err != nil {
			return err
		}
		return s.SaveHook.Register(ctx, tx, a)
	})
	if err == nil {
		s.History.RecordFirstRevision(ctx, a)
	}
	return a, err
}

func (s *Service) undoSave(ctx context.Context, d Draft) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := requireAffectedRow(tx.Exec(ctx, `UPDATE drafts SET phase = 'ready' WHERE id = $1 AND phase = 'saving'`, d.ID)); err != nil {
			return err
		}
		return s.Agents.SetAnchorPath(ctx, tx, d.ID, "")
	})
}

// writeWithRetry retries write after a unique violation. Each retry means that a concurrent transaction succeeded.
func (s *Service) writeWithRetry(ctx context.Context, write func(*db.Tx) error) error {
	for {
		if err := s.DB.Write(ctx, write); !db.IsUniqueViolation(err) {
			return err
		}
	}
}
