package account

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"uuid"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// Workspace is a drive and its members.
type Workspace struct {
	ID       string
	Slug     string // unique, lower-case kebab; it names the drive's directory
	Name     string
	Personal bool // it belongs to one user and takes no members
}

// GetWorkspaceByID returns workspace id, without an authorization check.
func (s *Service) GetWorkspaceByID(ctx context.Context, id string) (Workspace, error) {
	w := Workspace{ID: id}
	err := s.db.QueryRow(ctx, `SELECT slug, name, personal FROM workspaces WHERE id = $1`, id).
		Scan(&w.Slug, &w.Name, &w.Personal)
	return w, mapNoRows(err, errNoWorkspace)
}

// CreateWorkspace creates a shared workspace with owner. An empty name defaults to slug.
func (s *Service) CreateWorkspace(ctx context.Context, owner User, slug, name string) (Membership, error) {
	ws := Workspace{ID: uuid.New().String(), Slug: slug, Name: cmp.Or(strings.TrimSpace(name), slug)}
	if err := cmp.Or(ValidateSlug(slug), validateName(ws.Name)); err != nil {
		return Membership{}, err
	}
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.insertWorkspace(ctx, tx, ws); err != nil {
			return mapNoRows(err, apperr.Conflict.New("The slug '%s' is taken by another workspace.", slug))
		}
		if err := insertMember(ctx, tx, ws, owner, Owner); err != nil {
			return err
		}
		if err := audit.Record(ctx, tx, ws.NewAuditChange(audit.WorkspaceCreated)); err != nil {
			return err
		}
		return s.makeDrive(slug)
	})
	return Membership{Workspace: ws, Role: Owner}, err
}

// RenameWorkspace changes a workspace's name. Its slug, which names its drive, never changes.
func (s *Service) RenameWorkspace(ctx context.Context, ws Workspace, name string) (_ Workspace, err error) {
	if ws.Name, err = cleanRequiredName(name); err != nil {
		return Workspace{}, err
	}
	_, err = s.db.Exec(ctx, `UPDATE workspaces SET name = $2 WHERE id = $1`, ws.ID, ws.Name)
	return ws, err
}

// insertWorkspace returns sql.ErrNoRows if the slug is taken, and leaves the transaction usable.
func (s *Service) insertWorkspace(ctx context.Context, tx *db.Tx, ws Workspace) error {
	return tx.QueryRow(ctx, `
		INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (slug) DO NOTHING RETURNING id`,
		ws.ID, ws.Slug, ws.Name, ws.Personal, s.now().UnixMilli()).Scan(&ws.ID)
}

// insertPersonalWorkspace creates user's personal workspace, named after their email. If that slug is taken, the suffix
// starts at the user's ID, so that the thousandth "info@" needs two attempts rather than a thousand.
func (s *Service) insertPersonalWorkspace(ctx context.Context, tx *db.Tx, user User) (Workspace, error) {
	localPart, _, _ := strings.Cut(user.Email, "@")
	home := Workspace{ID: uuid.New().String(), Name: cmp.Or(user.Name, localPart), Personal: true}
	for attempt := 1; ; attempt = max(attempt+1, int(user.ID)) {
		home.Slug = GenerateSlug(localPart, "user", attempt)
		if err := s.insertWorkspace(ctx, tx, home); !errors.Is(err, sql.ErrNoRows) {
			return home, err
		}
	}
}

// LockWorkspace locks the row of a workspace until tx ends, and returns 0 if there is none. It blocks neither readers
// nor inserts of rows that reference the workspace.
func LockWorkspace(ctx context.Context, tx *db.Tx, workspaceID string) (rowCount int64, err error) {
	return tx.Exec(ctx, `UPDATE workspaces SET name = name WHERE id = $1`, workspaceID)
}
