package agent

import (
	"context"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// unregisteredCondition matches the anchors in a workspace's drive that have no agent, draft or pending share, and are
// neither the root nor the origin of a replica.
const unregisteredCondition = ` workspace_id = $1 AND path <> '.'
	AND NOT EXISTS (SELECT 1 FROM agents g WHERE g.anchor_id = anchors.id)
	AND NOT EXISTS (SELECT 1 FROM drafts d WHERE d.id = anchors.id)
	AND NOT EXISTS (SELECT 1 FROM shares s WHERE s.anchor_id = anchors.id AND s.state = 'pending')
	AND NOT EXISTS (SELECT 1 FROM replicas r WHERE r.anchor_id = anchors.id AND r.phase <> 'detached')
	AND NOT EXISTS (SELECT 1 FROM replicas r WHERE r.origin = anchors.id AND r.phase = 'following')`

var errNotUnregistered = apperr.NotFound.New("No unregistered anchor has this id. Unregister an agent before erasing its state.")

// ListUnregistered returns up to limit anchors that no longer have a registration, sorted by path, following after.
func (s *Store) ListUnregistered(ctx context.Context, ws account.Workspace, after string, limit int) ([]Anchor, error) {
	return db.Collect(ctx, s.DB, func(row db.Row) (a Anchor, err error) {
		err = row.Scan(&a.ID, &a.Path, &a.Drafted)
		return a, err
	}, `SELECT id, path, drafted FROM anchors WHERE`+unregisteredCondition+` AND path > $2 ORDER BY path LIMIT $3`, ws.ID, after, limit)
}

// DeleteUnregistered deletes the agentless anchor id with its sessions and other state, but not its directory. It calls
// release first, and only for such an anchor, to stop any work still running on it.
func (s *Store) DeleteUnregistered(
	ctx context.Context, ws account.Workspace, id string, release func(ctx context.Context, anchorID string) error,
) error {
	var found bool
	err := s.DB.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM anchors WHERE`+unregisteredCondition+` AND id = $2)`, ws.ID, id).Scan(&found)
	if err != nil {
		return err
	} else if !found {
		return errNotUnregistered
	}
	if err := release(ctx, id); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := lockWorkspace(ctx, tx, ws); err != nil {
			return err
		}
		if n, err := tx.Exec(ctx, `DELETE FROM anchors WHERE`+unregisteredCondition+` AND id = $2`, ws.ID, id); err != nil {
			return err
		} else if n == 0 {
			return errNotUnregistered
		}
		// Before the commit, so that a failure or a crash leaves an anchor to delete again, not orphaned files.
		return s.Volume.Work().RemoveAll(id)
	})
}
