package agent

import (
	"context"
	"database/sql"
	"errors"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// Anchor is the persistent identity of a directory. Sessions, keys and indexes belong to it, not to a registration.
type Anchor struct {
	ID      string
	Path    string // in the drive; empty for a draft
	Drafted bool   // Roost created the directory, as a draft
	Source  Source
}

// State indicates whether an anchor's directory exists.
type State string

// The states of an anchor.
const (
	Active   State = "active"
	Broken   State = "broken"
	Orphaned State = "orphaned" // in a replica that has lost its origin
)

// GetState checks the drive on every call, so an anchor is Active again as soon as its directory reappears.
func (s *Store) GetState(ws account.Workspace, a Anchor) State {
	if a.Source.Orphaned {
		return Orphaned
	} else if s.Volume.Drive(ws.Slug).Sub(a.Path).Exists() {
		return Active
	}
	return Broken
}

// GetDirectory returns the directory that an agent's files are in.
func (s *Store) GetDirectory(a Agent) drive.Dir {
	if a.Slug == "" {
		// A save records the path before it moves the directory, so one of the two locations is always valid.
		if draftDirectory := s.Volume.Drafts().Sub(a.Anchor.ID); a.Anchor.Path == "" || draftDirectory.Exists() {
			return draftDirectory
		}
	}
	return s.Volume.Drive(a.Workspace.Slug).Sub(a.Anchor.Path)
}

// GetAnchor returns the current anchor id of ws.
func (s *Store) GetAnchor(ctx context.Context, ws account.Workspace, id string) (Anchor, error) {
	a := Anchor{ID: id}
	err := s.DB.QueryRow(ctx, `SELECT `+anchorColumns+` FROM anchors a`+joinReplicas+` WHERE a.workspace_id = $1 AND a.id = $2`,
		ws.ID, id).Scan(a.getScanTargets()...)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return a, err
}

// CreateDraftAnchor inserts the anchor of the new draft id.
func (s *Store) CreateDraftAnchor(ctx context.Context, tx *db.Tx, ws account.Workspace, id string) error {
	_, err := tx.Exec(ctx, `INSERT INTO anchors (id, workspace_id, drafted, created_at) VALUES ($1, $2, TRUE, $3)`,
		id, ws.ID, s.Now().UnixMilli())
	return err
}

// SetAnchorPath sets the path of anchor id, or clears it if path is empty. A duplicate path violates the unique index.
func (s *Store) SetAnchorPath(ctx context.Context, tx *db.Tx, id, path string) error {
	return requireAffectedRow(tx.Exec(ctx, `UPDATE anchors SET path = NULLIF($2, '') WHERE id = $1`, id, path))
}

// IsPathTaken reports whether an anchor, registered or not, is at this path.
func (s *Store) IsPathTaken(ctx context.Context, q db.Querier, ws account.Workspace, path string) (taken bool, err error) {
	err = q.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM anchors WHERE workspace_id = $1 AND path = $2)`, ws.ID, path).
		Scan(&taken)
	return taken, err
}

// HasNestedAgents reports whether another agent, or a replica, is inside a's directory.
func (s *Store) HasNestedAgents(ctx context.Context, q db.Querier, a Agent) (hasNested bool, err error) {
	err = q.QueryRow(ctx, `
		SELECT EXISTS (SELECT 1 FROM anchors a LEFT JOIN agents g ON g.anchor_id = a.id
		               WHERE`+s.getSubtreeCondition()+` AND a.path <> $2 AND (g.id IS NOT NULL OR a.replica_id IS NOT NULL))`,
		a.Workspace.ID, a.Anchor.Path).Scan(&hasNested)
	return hasNested, err
}

// DeleteAnchor deletes an anchor, and with it its sessions' files and every row that belongs to it.
func (s *Store) DeleteAnchor(ctx context.Context, id string) error {
	if err := s.Volume.Work().RemoveAll(id); err != nil {
		return err
	}
	_, err := s.DB.Exec(ctx, `DELETE FROM anchors WHERE id = $1`, id)
	return err
}
