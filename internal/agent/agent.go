// Package agent owns the registration of directories as agents: their anchors, registrations and MCP keys.
package agent

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path"
	"time"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/hook"
	"roost/internal/platform/vault"
)

// Agent is a directory that accepts sessions. A draft has an anchor but no path, slug or registration. The default agent is
// the drive root: it has no registration either, and its ID is its anchor's.
type Agent struct {
	ID        string
	Workspace account.Workspace
	Anchor    Anchor
	Slug      string
	Name      string // may be empty
	Icon      string // a path in its directory; may be empty

	CreatedAt, UpdatedAt, DisabledAt, OnboardedAt int64 // epoch milliseconds, or zero
}

// Label returns the display name: Name, or else the directory's base name.
func (a Agent) Label() string {
	if a.IsRoot() {
		return cmp.Or(a.Name, rootLabel)
	}
	return cmp.Or(a.Name, path.Base(a.Anchor.Path))
}

var (
	// ErrNotFound is also returned for an agent in another workspace.
	ErrNotFound = apperr.NotFound.New("Agent not found.")
	// ErrDisabled rejects a new session for a disabled agent.
	ErrDisabled = apperr.AgentDisabled.New("This agent is disabled, so it starts no new sessions. An editor can enable it.")
)

// Store persists anchors, registrations and keys.
type Store struct {
	DB        *db.DB
	Volume    drive.Volume
	Vault     *vault.Vault
	Now       func() time.Time
	MaxAgents int // in one workspace

	// OnRetire is published for each anchor whose directory is deleted through the API, or is missing when its agent
	// is unregistered.
	OnRetire hook.Hook[AnchorEvent]
	// OnReplace is published for each anchor whose directory VerifyDirectory finds missing or replaced.
	OnReplace hook.Hook[AnchorEvent]
}

const selectAgents = `
	SELECT g.id, g.slug, g.name, g.icon, g.created_at, g.updated_at, g.disabled_at, g.onboarded_at, ` + anchorColumns + `
	FROM agents g JOIN anchors a ON a.id = g.anchor_id` + joinReplicas

// Filter by workspace on the table whose index the query needs, or the engine may scan all of the workspace's rows.
const (
	selectByRegistration = selectAgents + ` WHERE g.workspace_id = $1`
	selectByAnchor       = selectAgents + ` WHERE a.workspace_id = $1`
)

// getSubtreeCondition returns the SQL condition that anchor a is in workspace $1, at or under path $2. The range ('0' is
// the byte after '/') enables an index scan. It is omitted on PostgreSQL, whose collations may not sort by bytes.
func (s *Store) getSubtreeCondition() string {
	const exact = ` a.workspace_id = $1 AND substr(a.path || '/', 1, length($2) + 1) = $2 || '/'`
	if s.DB.IsShared() {
		return exact
	}
	return exact + ` AND a.path >= $2 AND a.path < $2 || '0'`
}

func scanAgent(ws account.Workspace) func(db.Row) (Agent, error) {
	return func(row db.Row) (Agent, error) {
		a := Agent{Workspace: ws}
		err := row.Scan(append([]any{&a.ID, &a.Slug, &a.Name, &a.Icon, &a.CreatedAt, &a.UpdatedAt, &a.DisabledAt, &a.OnboardedAt},
			a.Anchor.getScanTargets()...)...)
		if errors.Is(err, sql.ErrNoRows) {
			err = ErrNotFound
		}
		return a, err
	}
}

// GetByID returns one of a workspace's registered agents.
func (s *Store) GetByID(ctx context.Context, ws account.Workspace, id string) (Agent, error) {
	return getByID(ctx, s.DB, ws, id)
}

// GetByIDInTx is GetByID inside tx, whose writes it sees.
func (s *Store) GetByIDInTx(ctx context.Context, tx *db.Tx, ws account.Workspace, id string) (Agent, error) {
	return getByID(ctx, tx, ws, id)
}

func getByID(ctx context.Context, q db.Querier, ws account.Workspace, id string) (Agent, error) {
	return scanAgent(ws)(q.QueryRow(ctx, selectByRegistration+` AND g.id = $2`, ws.ID, id))
}

// GetBySlug returns one of a workspace's registered agents, disabled or not, or its default agent for account.RootSlug.
func (s *Store) GetBySlug(ctx context.Context, ws account.Workspace, slug string) (Agent, error) {
	if slug == account.RootSlug {
		return s.GetRoot(ctx, ws)
	}
	return scanAgent(ws)(s.DB.QueryRow(ctx, selectByRegistration+` AND g.slug = $2`, ws.ID, slug))
}

// GetByAnchor returns the agent at an anchor. If none is registered there, the agent has the anchor's ID and no slug.
func (s *Store) GetByAnchor(ctx context.Context, ws account.Workspace, anchorID string) (Agent, error) {
	a, err := scanAgent(ws)(s.DB.QueryRow(ctx, selectByAnchor+` AND a.id = $2`, ws.ID, anchorID))
	if !errors.Is(err, ErrNotFound) {
		return a, err
	}
	anchor, err := s.GetAnchor(ctx, ws, anchorID)
	if anchor.Path == rootPath {
		return s.GetRoot(ctx, ws)
	}
	return Agent{ID: anchorID, Workspace: ws, Anchor: anchor}, err
}

// Resolve returns the agent of a new session in the directory cwd: the nearest enabled one at or above it, else the
// default agent. It looks up each ancestor by its index, so the number of agents does not matter.
func (s *Store) Resolve(ctx context.Context, ws account.Workspace, cwd string) (Agent, error) {
	cwd, err := CleanPath(cwd)
	if err == nil {
		err = checkDirectoryPath(s.Volume.Drive(ws.Slug), cwd)
	}
	if err != nil {
		return Agent{}, err
	}
	for ; cwd != rootPath; cwd = path.Dir(cwd) {
		a, err := scanAgent(ws)(s.DB.QueryRow(ctx, selectByAnchor+` AND a.path = $2 AND g.disabled_at = 0`, ws.ID, cwd))
		if !errors.Is(err, ErrNotFound) {
			return a, err
		}
	}
	return s.GetRoot(ctx, ws)
}

// List returns a workspace's registered agents, oldest first.
func (s *Store) List(ctx context.Context, ws account.Workspace) ([]Agent, error) {
	return db.Collect(ctx, s.DB, scanAgent(ws), selectByRegistration+` ORDER BY g.created_at, g.slug`, ws.ID)
}

// ListAfter returns up to limit agents, the default agent first and then by slug, starting after slug, which need not
// exist. An empty slug starts at the beginning.
func (s *Store) ListAfter(ctx context.Context, ws account.Workspace, slug string, limit int) ([]Agent, error) {
	var first []Agent
	switch slug {
	case "":
		root, err := s.GetRoot(ctx, ws)
		if err != nil {
			return nil, err
		}
		first = []Agent{root}
	case account.RootSlug:
		slug = ""
	}
	registered, err := db.Collect(ctx, s.DB, scanAgent(ws), selectByRegistration+` AND g.slug > $2 ORDER BY g.slug LIMIT $3`,
		ws.ID, slug, limit-len(first))
	return append(first, registered...), err
}

// IsSlugTaken reports whether a workspace has an agent with this slug.
func (s *Store) IsSlugTaken(ctx context.Context, q db.Querier, ws account.Workspace, slug string) (taken bool, err error) {
	err = q.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM agents WHERE workspace_id = $1 AND slug = $2)`, ws.ID, slug).
		Scan(&taken)
	return taken, err
}

// lockWorkspace serializes the transactions that change the anchors or registrations of ws, so that their reads stay valid
// until commit. It blocks neither readers nor rows that reference the workspace.
func lockWorkspace(ctx context.Context, tx *db.Tx, ws account.Workspace) error {
	return requireAffectedRow(account.LockWorkspace(ctx, tx, ws.ID))
}

// CheckAgentLimit fails if ws has reached MaxAgents, counting the drafts that are being saved to its drive. The result is
// valid until tx ends.
func (s *Store) CheckAgentLimit(ctx context.Context, tx *db.Tx, ws account.Workspace) error {
	if err := lockWorkspace(ctx, tx, ws); err != nil {
		return err
	}
	var agentCount int
	err := tx.QueryRow(ctx, `
		SELECT (SELECT COUNT(*) FROM agents WHERE workspace_id = $1) + COUNT(*)
		FROM drafts d CROSS JOIN anchors a WHERE a.id = d.id AND d.phase = 'saving' AND a.workspace_id = $1 AND a.path IS NOT NULL`, ws.ID).Scan(&agentCount)
	if err != nil {
		return err
	}
	if agentCount >= s.MaxAgents {
		limitErr := fmt.Errorf("its limit of %d agents (ROOST_MAX_AGENTS)", s.MaxAgents)
		return apperr.Conflict.New("This workspace has reached %w.", LimitError{limitErr})
	}
	return nil
}

// Insert registers an agent at its anchor. A slug that is taken fails the unique index.
func (s *Store) Insert(ctx context.Context, tx *db.Tx, a Agent) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO agents (id, workspace_id, anchor_id, slug, name, icon, created_at, updated_at, disabled_at, onboarded_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		a.ID, a.Workspace.ID, a.Anchor.ID, a.Slug, a.Name, a.Icon, a.CreatedAt, a.UpdatedAt, a.DisabledAt, a.OnboardedAt)
	return err
}

// Touch records an edit, with a new name unless that is nil.
func (s *Store) Touch(ctx context.Context, tx *db.Tx, a Agent, name *string) error {
	return requireAffectedRow(tx.Exec(ctx, `UPDATE agents SET name = COALESCE($3, name), updated_at = $4 WHERE workspace_id = $1 AND id = $2`,
		a.Workspace.ID, a.ID, name, s.Now().UnixMilli()))
}

// SetDisabled disables or enables an agent. Repeating it changes nothing, not even a timestamp.
func (s *Store) SetDisabled(ctx context.Context, tx *db.Tx, a Agent, disabled bool) error {
	now, disabledAt := s.Now().UnixMilli(), int64(0)
	if disabled {
		disabledAt = now
	}
	_, err := tx.Exec(ctx, `
		UPDATE agents SET disabled_at = $3, updated_at = $4 WHERE workspace_id = $1 AND id = $2 AND (disabled_at = 0) = $5`,
		a.Workspace.ID, a.ID, disabledAt, now, disabled)
	return err
}

// Unregister archives and removes the registration of a, and leaves its anchor and directory. If the directory is missing,
// the anchor is retired.
func (s *Store) Unregister(ctx context.Context, tx *db.Tx, a Agent) error {
	if err := lockWorkspace(ctx, tx, a.Workspace); err != nil {
		return err
	}
	if a.IsReplica() {
		return errMirrored(a.Anchor.Path)
	}
	if err := s.archiveRegistration(ctx, tx, a); err != nil {
		return err
	}
	err := requireAffectedRow(tx.Exec(ctx, `DELETE FROM agents WHERE workspace_id = $1 AND id = $2`, a.Workspace.ID, a.ID))
	if err != nil || s.GetDirectory(a).Exists() {
		return err
	}
	return s.retireAnchors(ctx, tx, a.Workspace, a.Anchor.Path, false)
}

func requireAffectedRow(rowCount int64, err error) error {
	if err == nil && rowCount == 0 {
		return ErrNotFound
	}
	return err
}

// GetBySlugOrAnchor is GetBySlug that also accepts an anchor ID, for a draft or an unregistered agent.
func (s *Store) GetBySlugOrAnchor(ctx context.Context, ws account.Workspace, name string) (Agent, error) {
	a, err := s.GetBySlug(ctx, ws, name)
	if errors.Is(err, ErrNotFound) {
		return s.GetByAnchor(ctx, ws, name)
	}
	return a, err
}
