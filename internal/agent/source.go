package agent

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// Source identifies the origin of an anchor in a replica. It is zero for any other anchor.
type Source struct {
	Replica      string
	Key, AgentID string // of the Declaration that it mirrors
	Share        string // the share that created the replica, if any
	Subscription string // the replica's ID, if it was installed from a listing
	Orphaned     bool

	Applied, Acknowledged string // the replica's versions when the anchor was read
}

// IsReplica reports whether an agent is part of a replica, and so read-only outside .agents/local.
func (a Agent) IsReplica() bool { return a.Anchor.Source.Replica != "" }

const (
	// anchorColumns needs the anchors table as a, followed by joinReplicas.
	anchorColumns = `a.id, COALESCE(a.path, ''), a.drafted, COALESCE(r.id, ''), a.source_key, a.source_agent_id,
		COALESCE(r.share_id, ''), CASE WHEN r.listing_id <> '' THEN r.id ELSE '' END, COALESCE(r.phase, '') = 'orphaned',
		COALESCE(r.applied, ''), COALESCE(r.acknowledged, '')`
	joinReplicas = ` LEFT JOIN replicas r ON r.id = a.replica_id`
)

func (a *Anchor) getScanTargets() []any {
	s := &a.Source
	return []any{
		&a.ID, &a.Path, &a.Drafted, &s.Replica, &s.Key, &s.AgentID, &s.Share, &s.Subscription, &s.Orphaned, &s.Applied, &s.Acknowledged,
	}
}

// ListMounts returns the root directories of the replicas in ws. One being moved is listed at both paths.
func (s *Store) ListMounts(ctx context.Context, q db.Querier, ws account.Workspace) ([]string, error) {
	type mount struct{ path, from, to string }
	rows, err := db.Collect(ctx, q, func(row db.Row) (m mount, err error) {
		err = row.Scan(&m.path, &m.from, &m.to)
		return m, err
	}, `SELECT COALESCE(a.path, r.path), COALESCE(m.from_path, ''), COALESCE(m.to_path, '')
	    FROM replicas r LEFT JOIN anchors a ON a.id = r.anchor_id LEFT JOIN file_moves m ON m.workspace_id = r.workspace_id
	    WHERE r.workspace_id = $1 AND r.phase <> 'detached'`, ws.ID)
	var paths []string
	for _, m := range rows {
		if paths = append(paths, m.path); m.from != "" && drive.IsWithin(m.path, m.from) {
			paths = append(paths, m.to+m.path[len(m.from):])
		}
	}
	slices.Sort(paths)
	return paths, err
}

// ErrReadOnly returns the error for a write to name, which is in a replica.
func ErrReadOnly(name string) error {
	return apperr.Conflict.New("%q is part of a replica, which only its origin changes. Write in %s, or detach the replica first.",
		name, definition.LocalDir)
}

// CheckWritable rejects clean paths in a replica, unless they are in the .agents/local of one of its anchors.
func (s *Store) CheckWritable(ctx context.Context, q db.Querier, ws account.Workspace, names ...string) error {
	mounts, err := s.ListMounts(ctx, q, ws)
	for _, name := range names {
		for _, mount := range mounts {
			if !drive.IsWithin(name, mount) {
				continue
			}
			owner, _, local := strings.Cut(name[len(mount):]+"/", "/"+definition.LocalDir+"/")
			if local {
				if local, err = s.IsPathTaken(ctx, q, ws, mount+owner); err != nil {
					return err
				}
			}
			if !local {
				return ErrReadOnly(name)
			}
		}
	}
	return err
}

// FindMount returns the root directory of the replica that contains the clean path name, or "".
func (s *Store) FindMount(ctx context.Context, q db.Querier, ws account.Workspace, name string) (string, error) {
	mounts, err := s.ListMounts(ctx, q, ws)
	if i := slices.IndexFunc(mounts, func(mount string) bool { return drive.IsWithin(name, mount) }); i >= 0 {
		return mounts[i], nil
	}
	return "", err
}

// CheckMountable rejects a clean path where a replica's files would become another agent's skills, memories or documents,
// which the origin could then change without review.
func (s *Store) CheckMountable(ctx context.Context, q db.Querier, ws account.Workspace, name string) error {
	for ancestor := name; ancestor != rootPath; ancestor = path.Dir(ancestor) {
		base, parent := drive.FoldPath(path.Base(ancestor)), path.Dir(ancestor)
		isAgentContent := base == path.Dir(definition.LocalDir) || base == definition.ClaudeDir
		if base == definition.KnowledgeDir {
			_, err := scanAgent(ws)(q.QueryRow(ctx, selectByAnchor+` AND a.path = $2`, ws.ID, parent))
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
			isAgentContent = err == nil || parent == rootPath
		}
		if isAgentContent {
			return apperr.Invalid.New("A replica cannot be at or in %q, where an agent keeps its skills, memories or documents. "+
				"Choose another path.", ancestor)
		}
	}
	return nil
}

func errMirrored(name string) error {
	return apperr.Conflict.New("%q is part of a replica, whose origin decides which agents and apps it has. "+
		"Disable the agent, or detach the replica first.", name)
}

// Declaration is the part of an agent's registration that a revision stores.
type Declaration struct {
	Key  string    `json:"key"` // the anchor's ID, which is stable across moves and re-registration
	ID   string    `json:"id"`
	Path string    `json:"path"` // relative to the revision's root, which is "."
	Slug string    `json:"slug"`
	Name string    `json:"name,omitempty"`
	Icon string    `json:"icon,omitempty"`
	Apps []AppSpec `json:"apps,omitempty"`
}

// ListDeclarations returns the agents at or under directory, sorted by path, excluding those in replicas.
func (s *Store) ListDeclarations(ctx context.Context, ws account.Workspace, directory string) ([]Declaration, error) {
	declared, err := db.Collect(ctx, s.DB, func(row db.Row) (d Declaration, err error) {
		err = row.Scan(&d.Key, &d.ID, &d.Path, &d.Slug, &d.Name, &d.Icon)
		d.Path = path.Join(".", strings.TrimPrefix(d.Path, directory))
		return d, err
	}, `SELECT a.id, g.id, a.path, g.slug, g.name, g.icon FROM anchors a JOIN agents g ON g.anchor_id = a.id
	    WHERE`+s.getSubtreeCondition()+` AND a.replica_id IS NULL`, ws.ID, directory)
	slices.SortFunc(declared, func(a, b Declaration) int { return strings.Compare(a.Path, b.Path) })
	for i, d := range declared {
		apps, err := s.ListApps(ctx, s.DB, d.Key)
		if err != nil {
			return nil, err
		}
		for _, app := range apps {
			declared[i].Apps = append(declared[i].Apps, app.AppSpec)
		}
	}
	return declared, err
}
