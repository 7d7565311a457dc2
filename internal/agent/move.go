package agent

import (
	"context"
	"crypto/rand"
	"path"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// MoveAnchors updates the anchors at or under the clean path from to be under to. It fails with an apperr error if a draft
// is being saved or deleted at either path, so call it before moving the directory, or be ready to roll back.
//
// A stale anchor at a destination is never deleted. If it is registered and the moved one is not, it takes over the
// directory and becomes Active. Otherwise it is moved to a conflict path, where it stays Broken.
func (s *Store) MoveAnchors(ctx context.Context, tx *db.Tx, ws account.Workspace, from, to string) error {
	if drive.IsWithin(from, to) || drive.IsWithin(to, from) {
		return apperr.Invalid.New("%q cannot move to %q, since one contains the other.", from, to)
	}
	if err := lockPaths(ctx, tx, ws, from, to); err != nil {
		return err
	}
	sourceAnchors, err := s.listAnchorsUnder(ctx, tx, ws, from)
	if err != nil || len(sourceAnchors) == 0 {
		return err
	}
	stale, err := s.listAnchorsUnder(ctx, tx, ws, to)
	if err != nil {
		return err
	}
	staleByPath := make(map[string]anchorRow, len(stale))
	for _, p := range stale {
		staleByPath[p.path] = p
	}
	for _, sourceAnchor := range sourceAnchors {
		dest, err := CleanPath(to + strings.TrimPrefix(sourceAnchor.path, from))
		if err != nil {
			return err
		}
		if old, ok := staleByPath[dest]; ok {
			if old.registered && !sourceAnchor.registered {
				continue
			}
			if err := s.SetAnchorPath(ctx, tx, old.id, newConflictPath(dest)); err != nil {
				return err
			}
		}
		if err := s.SetAnchorPath(ctx, tx, sourceAnchor.id, dest); err != nil {
			return err
		}
	}
	return nil
}

// newConflictPath returns an unused sibling path of name that starts with its base name.
func newConflictPath(name string) string {
	base := []rune(path.Base(name))
	return path.Join(path.Dir(name), string(base[:min(len(base), MaxNameLength)])+"~"+strings.ToLower(rand.Text()[:8]))
}

type anchorRow struct {
	id, path   string
	registered bool
}

func (s *Store) listAnchorsUnder(ctx context.Context, tx *db.Tx, ws account.Workspace, dir string) ([]anchorRow, error) {
	return db.Collect(ctx, tx, func(row db.Row) (p anchorRow, err error) {
		err = row.Scan(&p.id, &p.path, &p.registered)
		return p, err
	}, `SELECT a.id, a.path, g.id IS NOT NULL FROM anchors a LEFT JOIN agents g ON g.anchor_id = a.id WHERE`+s.getSubtreeCondition(), ws.ID, dir)
}

// lockPaths locks the anchors of ws, and rejects a path at, above or under the directory of a draft that is being saved or
// deleted, since that directory is about to be created or removed. A draft has a path at no other time.
func lockPaths(ctx context.Context, tx *db.Tx, ws account.Workspace, paths ...string) error {
	if err := lockWorkspace(ctx, tx, ws); err != nil {
		return err
	}
	draftPaths, err := db.Collect(ctx, tx, db.ScanValue[string], `SELECT a.path FROM drafts d CROSS JOIN anchors a
	    WHERE d.phase IN ('saving', 'erasing') AND a.id = d.id AND a.workspace_id = $1 AND a.path IS NOT NULL`, ws.ID)
	for _, draftPath := range draftPaths {
		for _, name := range paths {
			if drive.IsWithin(name, draftPath) || drive.IsWithin(draftPath, name) {
				return apperr.Conflict.New("An agent is being saved or erased at %q. Try again in a moment.", draftPath)
			}
		}
	}
	return err
}
