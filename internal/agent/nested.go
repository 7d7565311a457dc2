package agent

import (
	"context"
	"path"
	"strings"

	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// Nested is the set of agent directories inside another agent's, which are hidden from that agent's tools and apps.
type Nested struct{ foldedPaths map[string]bool }

// Contains reports whether name, a clean link-free path in the outer agent's directory, is at or under a nested agent.
func (n Nested) Contains(name string) bool {
	if len(n.foldedPaths) == 0 {
		return false
	}
	for name = drive.FoldPath(name); name != "." && name != "/"; name = path.Dir(name) {
		if n.foldedPaths[name] {
			return true
		}
	}
	return false
}

// HasAgentUnder reports whether a nested agent's directory is under name, a clean path from the outer agent's directory.
func (n Nested) HasAgentUnder(name string) bool {
	prefix := drive.FoldPath(name) + "/"
	for directory := range n.foldedPaths {
		if strings.HasPrefix(directory, prefix) {
			return true
		}
	}
	return false
}

// GetNested returns the registered agents inside a's directory: none for a draft, and all for the default agent.
func (s *Store) GetNested(ctx context.Context, a Agent) (Nested, error) {
	if a.Anchor.Path == "" {
		return Nested{}, nil
	}
	where := s.getSubtreeCondition()
	if a.IsRoot() {
		where = ` a.workspace_id = $1`
	}
	paths, err := db.Collect(ctx, s.DB, func(row db.Row) (name string, err error) {
		err = row.Scan(&name)
		return strings.TrimPrefix(name, a.Anchor.Path+"/"), err
	}, `SELECT a.path FROM anchors a JOIN agents g ON g.anchor_id = a.id WHERE`+where+` AND a.path <> $2`, a.Workspace.ID, a.Anchor.Path)
	n, directory := Nested{map[string]bool{}}, s.GetDirectory(a)
	for _, name := range paths {
		n.foldedPaths[drive.FoldPath(name)] = true
		if target, err := directory.Resolve(name); err == nil { // a link may have replaced it on disk
			n.foldedPaths[drive.FoldPath(target)] = true
		}
	}
	return n, err
}
