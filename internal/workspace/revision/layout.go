package revision

import (
	"context"
	"encoding/json/v2"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"roost/internal/agent"
	"roost/internal/platform/drive"
	"roost/internal/platform/jsonopt"
)

// layout is the database's metadata about a directory.
type layout struct {
	agents []agent.Declaration
	mounts []string // paths of the replicas in it, which revisions exclude
}

func (h *History) loadLayout(ctx context.Context, a agent.Agent) (l layout, err error) {
	mounts, err := h.Agents.ListMounts(ctx, h.DB, a.Workspace)
	l.mounts = filterMounts(a, mounts)
	if err == nil && !a.IsRoot() {
		l.agents, err = h.Agents.ListDeclarations(ctx, a.Workspace, a.Anchor.Path)
	}
	l.agents = slices.DeleteFunc(l.agents, func(d agent.Declaration) bool { return IsExcluded(path.Join(a.Anchor.Path, d.Path)) })
	return l, err
}

// filterMounts returns those of driveMounts that are in the directory of a, relative to it.
func filterMounts(a agent.Agent, driveMounts []string) (mounts []string) {
	for _, mount := range driveMounts {
		if a.IsRoot() {
			mounts = append(mounts, mount)
		} else if relativePath, ok := strings.CutPrefix(mount, a.Anchor.Path+"/"); ok {
			mounts = append(mounts, relativePath)
		}
	}
	return mounts
}

func (l layout) isInReplica(name string) bool {
	return slices.ContainsFunc(l.mounts, func(mount string) bool { return drive.IsWithin(name, mount) })
}

func (l layout) computeFingerprint() int64 {
	if len(l.agents) == 0 {
		return 0
	}
	data, _ := json.Marshal(l.agents, jsonopt.Stable) // strings and numbers always encode
	return int64(xxhash.Sum64(data))
}
