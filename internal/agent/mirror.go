package agent

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"uuid"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// LimitError is the cause of a CheckAgentLimit failure.
type LimitError struct{ error }

// ValidateDirectoryPath cleans text, and checks that it is a non-private path where a directory exists or can be created.
func (s *Store) ValidateDirectoryPath(ws account.Workspace, text string) (string, error) {
	name, err := CleanPath(text)
	switch {
	case err != nil:
		return "", err
	case name == rootPath:
		return "", apperr.Invalid.New("Name a folder inside the drive, and not its root.")
	case drive.IsPrivate(name):
		return "", apperr.Invalid.New("The folder cannot be in .git or a credential directory.")
	}
	return name, checkDirectoryPath(s.Volume.Drive(ws.Slug), name)
}

// GetOrCreateAnchor returns the ID of the anchor at the clean path name, creating it if necessary.
func (s *Store) GetOrCreateAnchor(ctx context.Context, tx *db.Tx, ws account.Workspace, name string) (id string, err error) {
	if err := lockPaths(ctx, tx, ws, name); err != nil {
		return "", err
	}
	err = tx.QueryRow(ctx, `
		INSERT INTO anchors (id, workspace_id, path, created_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace_id, path) DO UPDATE SET created_at = anchors.created_at RETURNING id`,
		uuid.New().String(), ws.ID, name, s.Now().UnixMilli()).Scan(&id)
	return id, err
}

// IsPathAvailable reports whether no file, agent or replica is at or under the clean path name. For database rows, the
// result is valid until tx ends.
func (s *Store) IsPathAvailable(ctx context.Context, tx *db.Tx, ws account.Workspace, name string) (bool, error) {
	if err := lockPaths(ctx, tx, ws, name); err != nil {
		return false, err
	}
	if _, err := s.Volume.Drive(ws.Slug).Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	anchors, err := s.listAnchorsUnder(ctx, tx, ws, name)
	if err != nil || slices.ContainsFunc(anchors, func(p anchorRow) bool { return p.registered }) {
		return false, err
	}
	mounts, err := s.ListMounts(ctx, tx, ws)
	return !slices.ContainsFunc(mounts, func(mount string) bool { return drive.IsWithin(mount, name) }), err
}

// CreateReplicaAnchor inserts the anchor of a replica's root at name, which passed IsPathAvailable. Stale anchors at or
// under name are moved to a conflict path, so that the replica inherits nothing.
func (s *Store) CreateReplicaAnchor(ctx context.Context, tx *db.Tx, ws account.Workspace, replica, name string) (string, error) {
	stale, err := s.listAnchorsUnder(ctx, tx, ws, name)
	if err != nil {
		return "", err
	}
	conflictPath := newConflictPath(name)
	for _, p := range stale {
		if err := s.SetAnchorPath(ctx, tx, p.id, conflictPath+strings.TrimPrefix(p.path, name)); err != nil {
			return "", err
		}
	}
	return s.insertMirroredAnchor(ctx, tx, ws, replica, name)
}

func (s *Store) insertMirroredAnchor(ctx context.Context, tx *db.Tx, ws account.Workspace, replica, name string) (string, error) {
	id := uuid.New().String()
	_, err := tx.Exec(ctx, `INSERT INTO anchors (id, workspace_id, path, created_at, replica_id) VALUES ($1, $2, $3, $4, $5)`,
		id, ws.ID, name, s.Now().UnixMilli(), replica)
	return id, err
}

// ListReplicaAnchors returns a replica's anchors, registered or not.
func (s *Store) ListReplicaAnchors(ctx context.Context, q db.Querier, replica string) ([]Anchor, error) {
	return db.Collect(ctx, q, func(row db.Row) (a Anchor, err error) {
		err = row.Scan(a.getScanTargets()...)
		return a, err
	}, `SELECT `+anchorColumns+` FROM anchors a`+joinReplicas+` WHERE a.replica_id = $1`, replica)
}

// Mirror is a change to the agents of a replica.
type Mirror struct {
	Workspace             account.Workspace
	Replica, RootAnchorID string // the IDs of the replica and of its root directory's anchor
	Previous, Current     []Declaration
	RegisteredBy          int64 // the user whose role bounds its apps
}

// ApplyMirror reconciles a replica's registrations and apps with m.Current. An agent keeps its anchor, disabled flag and
// onboarding state across a move, or removal and re-declaration. A name or icon follows the origin's unless it was changed
// locally. A slug that is taken gets a suffix.
func (s *Store) ApplyMirror(ctx context.Context, tx *db.Tx, m Mirror) error {
	if err := lockWorkspace(ctx, tx, m.Workspace); err != nil {
		return err
	}
	anchors, err := s.ListReplicaAnchors(ctx, tx, m.Replica)
	if err != nil {
		return err
	}
	rootIndex := slices.IndexFunc(anchors, func(a Anchor) bool { return a.ID == m.RootAnchorID })
	if rootIndex < 0 {
		return ErrNotFound
	}
	paths, previous := map[string]string{}, map[string]Declaration{} // by key
	for _, d := range m.Current {
		if paths[d.Key], err = CleanPath(path.Join(anchors[rootIndex].Path, d.Path)); err != nil {
			return err
		} else if d.Path == rootPath {
			anchors[rootIndex].Source.Key = d.Key
		}
	}
	for _, d := range m.Previous {
		previous[d.Key] = d
	}
	retainedIDs, err := s.releasePaths(ctx, tx, anchors, paths, previous)
	if err != nil {
		return err
	}
	for _, d := range m.Current {
		id := retainedIDs[d.Key]
		if id == "" {
			if id, err = s.insertMirroredAnchor(ctx, tx, m.Workspace, m.Replica, paths[d.Key]); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, `UPDATE anchors SET path = $2, source_key = $3, source_agent_id = $4 WHERE id = $1`,
			id, paths[d.Key], d.Key, d.ID)
		if err != nil {
			return err
		}
		a, err := s.mirrorAgent(ctx, tx, m.Workspace, id, previous[d.Key], d)
		if err != nil {
			return err
		}
		if err := s.mirrorApps(ctx, tx, a, d.Apps, m.RegisteredBy); err != nil {
			return err
		}
	}
	return nil
}

// releasePaths unregisters the anchors whose key is not in paths, and frees the paths that other anchors will take. It
// returns the IDs of the retained anchors by key.
func (s *Store) releasePaths(ctx context.Context, tx *db.Tx, anchors []Anchor, paths map[string]string, previous map[string]Declaration,
) (map[string]string, error) {
	targetPaths, retainedIDs := map[string]bool{}, map[string]string{}
	for _, name := range paths {
		targetPaths[name] = true
	}
	for _, a := range anchors {
		targetPath, isRetained := paths[a.Source.Key]
		if isRetained {
			retainedIDs[a.Source.Key] = a.ID
		} else if err := archiveMirroredAgent(ctx, tx, a.ID, previous[a.Source.Key]); err != nil {
			return nil, err
		}
		if targetPaths[a.Path] && targetPath != a.Path {
			if err := s.SetAnchorPath(ctx, tx, a.ID, newConflictPath(a.Path)); err != nil {
				return nil, err
			}
		}
	}
	return retainedIDs, nil
}

func (s *Store) mirrorAgent(ctx context.Context, tx *db.Tx, ws account.Workspace, anchorID string, previous, d Declaration) (Agent, error) {
	now := s.Now().UnixMilli()
	a, err := scanAgent(ws)(tx.QueryRow(ctx, selectByAnchor+` AND a.id = $2`, ws.ID, anchorID))
	if errors.Is(err, ErrNotFound) {
		if err := s.CheckAgentLimit(ctx, tx, ws); err != nil {
			return a, err
		}
		a = Agent{ID: uuid.New().String(), Workspace: ws, Name: d.Name, Icon: d.Icon, CreatedAt: now, UpdatedAt: now}
		a.Anchor.ID = anchorID
		// Restore the workspace's settings, if the agent was registered at this anchor before.
		err := tx.QueryRow(ctx, `
		DELETE FROM absent_agents WHERE anchor_id = $1 RETURNING COALESCE(name, $2), COALESCE(icon, $3), disabled_at, onboarded_at`,
			a.Anchor.ID, a.Name, a.Icon).Scan(&a.Name, &a.Icon, &a.DisabledAt, &a.OnboardedAt)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return a, err
		}
		if a.Slug, err = s.findUnusedSlug(ctx, tx, a, d.Slug); err != nil {
			return a, err
		}
		return a, s.Insert(ctx, tx, a)
	} else if err != nil {
		return a, err
	}
	if a.Name == previous.Name {
		a.Name = d.Name
	}
	if a.Icon == previous.Icon {
		a.Icon = d.Icon
	}
	if d.Slug != previous.Slug {
		if a.Slug, err = s.findUnusedSlug(ctx, tx, a, d.Slug); err != nil {
			return a, err
		}
	}
	_, err = tx.Exec(ctx, `
		UPDATE agents SET slug = $2, name = $3, icon = $4, updated_at = $5 WHERE id = $1 AND (slug <> $2 OR name <> $3 OR icon <> $4)`,
		a.ID, a.Slug, a.Name, a.Icon, now)
	return a, err
}

func (s *Store) findUnusedSlug(ctx context.Context, tx *db.Tx, a Agent, preferredSlug string) (string, error) {
	for attempt := 1; ; attempt++ {
		slug := account.GenerateSlug(preferredSlug, "agent", attempt)
		if taken, err := s.IsSlugTaken(ctx, tx, a.Workspace, slug); err != nil || !taken || slug == a.Slug {
			return slug, err
		}
	}
}

func (s *Store) mirrorApps(ctx context.Context, tx *db.Tx, a Agent, specs []AppSpec, registeredBy int64) error {
	stored, err := s.ListApps(ctx, tx, a.Anchor.ID)
	if err != nil {
		return err
	}
	for _, app := range stored {
		if !slices.ContainsFunc(specs, func(spec AppSpec) bool { return spec.Path == app.Path }) {
			if err := s.RemoveApp(ctx, tx, app.ID); err != nil {
				return err
			}
		}
	}
	_, err = s.ReconcileApps(ctx, tx, a, specs, registeredBy, true)
	return err
}

// DetachAnchors converts a replica's anchors to ordinary ones.
func (s *Store) DetachAnchors(ctx context.Context, tx *db.Tx, replica string) error {
	_, err := tx.Exec(ctx, `UPDATE anchors SET replica_id = NULL, source_key = '', source_agent_id = '' WHERE replica_id = $1`, replica)
	return err
}

// UnregisterReplica removes the registrations of a replica's agents, and leaves their anchors.
func (s *Store) UnregisterReplica(ctx context.Context, tx *db.Tx, replica string) error {
	_, err := tx.Exec(ctx, `DELETE FROM agents WHERE anchor_id IN (SELECT id FROM anchors WHERE replica_id = $1)`, replica)
	return err
}
