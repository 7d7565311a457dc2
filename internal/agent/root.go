package agent

import (
	"context"
	"database/sql"
	"errors"
	"uuid"

	"roost/internal/auth/account"
)

const (
	rootPath  = "."
	rootLabel = "Roost" // until the default agent is renamed
)

// IsRoot reports whether this is a workspace's default agent.
func (a Agent) IsRoot() bool { return a.Anchor.Path == rootPath }

// GetRoot returns the default agent of ws. The first call creates its anchor and the drive.
func (s *Store) GetRoot(ctx context.Context, ws account.Workspace) (Agent, error) {
	a, err := s.readRoot(ctx, ws)
	if !errors.Is(err, sql.ErrNoRows) {
		return a, err
	}
	if err := s.Volume.Drive(ws.Slug).EnsureExists(); err != nil {
		return Agent{}, err
	}
	_, err = s.DB.Exec(ctx, `
		INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace_id, path) DO NOTHING`, uuid.New().String(), ws.ID, rootPath, s.Now().UnixMilli())
	if err != nil {
		return Agent{}, err
	}
	return s.readRoot(ctx, ws)
}

func (s *Store) readRoot(ctx context.Context, ws account.Workspace) (Agent, error) {
	a := Agent{Workspace: ws, Slug: account.RootSlug}
	err := s.DB.QueryRow(ctx, `SELECT id, root_name, created_at FROM anchors WHERE workspace_id = $1 AND path = $2`,
		ws.ID, rootPath).Scan(&a.ID, &a.Name, &a.CreatedAt)
	a.Anchor, a.UpdatedAt = Anchor{ID: a.ID, Path: rootPath}, a.CreatedAt
	return a, err
}

// RenameRoot names a workspace's default agent.
func (s *Store) RenameRoot(ctx context.Context, ws account.Workspace, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	root, err := s.GetRoot(ctx, ws)
	if err != nil {
		return err
	}
	return requireAffectedRow(s.DB.Exec(ctx, `UPDATE anchors SET root_name = $2 WHERE id = $1`, root.Anchor.ID, name))
}
