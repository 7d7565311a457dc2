package files

import (
	"context"
	"database/sql"
	"errors"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/job"
)

var errDryRun = errors.New("dry run")

// Move renames a file or directory to an unused path, and creates its parents. The anchors under it move too.
func (s *Service) Move(ctx context.Context, ws account.Workspace, from, to string) error {
	return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
		source, dest, err := locateSourceAndDest(d, from, to)
		if err == nil {
			err = s.checkMovable(ctx, ws, source.Path, dest.Path)
		}
		if err == nil {
			err = s.checkAppWrite(ctx, ws, d, source.Path, source.Path, dest.Path)
		}
		if err != nil {
			return nil, err
		}
		ctx := context.WithoutCancel(ctx)
		// A dry run detects an invalid anchor move before the drive is modified.
		err = s.DB.Write(ctx, func(tx *db.Tx) error {
			if err := s.Agents.MoveAnchors(ctx, tx, ws, source.Path, dest.Path); err != nil {
				return err
			}
			return errDryRun
		})
		if !errors.Is(err, errDryRun) {
			return nil, err
		}
		_, err = s.DB.Exec(ctx, `INSERT INTO file_moves (workspace_id, from_path, to_path) VALUES ($1, $2, $3)`,
			ws.ID, source.Path, dest.Path)
		if err != nil {
			return nil, err
		}
		moveErr := d.Move(source.Path, d, dest.Path)
		changed, err := s.reconcileMove(ctx, ws, d)
		if err = errors.Join(moveErr, err); err == nil && changed == nil {
			err = apperr.Conflict.New("%q was not moved, because something else changed %q meanwhile.", source.Path, dest.Path)
		}
		return changed, err
	})
}

// reconcileMove makes the anchors and the drive consistent after a recorded move, and returns both paths if it took effect.
// The caller holds the drive's lock, so no live server is still executing that move.
func (s *Service) reconcileMove(ctx context.Context, ws account.Workspace, d drive.Dir) (changed []string, err error) {
	var from, to string
	err = s.DB.QueryRow(ctx, `SELECT from_path, to_path FROM file_moves WHERE workspace_id = $1`, ws.ID).Scan(&from, &to)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	const deleteMove = `DELETE FROM file_moves WHERE workspace_id = $1`
	if !entryExists(d, from) && entryExists(d, to) {
		err := s.DB.Write(ctx, func(tx *db.Tx) error {
			if err := s.Agents.MoveAnchors(ctx, tx, ws, from, to); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, deleteMove, ws.ID)
			return err
		})
		if apperr.KindOf(err) == "" {
			return []string{from, to}, err
		}
		if err := d.Move(to, d, from); err != nil { // an agent has been registered at a conflicting path
			return nil, err
		}
	}
	_, err = s.DB.Exec(ctx, deleteMove, ws.ID)
	return nil, err
}

func entryExists(d drive.Dir, name string) bool {
	_, err := d.Lstat(name)
	return err == nil
}

// NewMoveRecoveryJob returns the job that completes or reverts an interrupted move. A drive's next write does the same.
func (s *Service) NewMoveRecoveryJob() job.Kind {
	return job.Kind{Name: "recover_move", Query: `SELECT workspace_id FROM file_moves`, Run: func(ctx context.Context, workspaceID string) error {
		ws := account.Workspace{ID: workspaceID}
		err := s.DB.QueryRow(ctx, `SELECT slug, name FROM workspaces WHERE id = $1`, workspaceID).Scan(&ws.Slug, &ws.Name)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		return s.ModifyDrive(ctx, ws, func(drive.Dir) ([]string, error) { return nil, nil })
	}}
}
