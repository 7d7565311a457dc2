package mcp

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox"
)

var errMountStale = apperr.Conflict.New("It was stopped because a credential file or a nested agent in the agent's directory changed")

// hiddenFiles is what a process's mount hides, by path. The sandbox hides only the files that exist when the process starts, so
// one that is created or replaced later is readable.
type hiddenFiles map[string]fs.FileInfo

func statHiddenFiles(mount sandbox.Mount) hiddenFiles {
	files := hiddenFiles{}
	for _, name := range mount.Hide {
		if info, err := os.Lstat(filepath.Join(mount.Dir, name)); err == nil {
			files[name] = info
		}
	}
	return files
}

// containsAll reports whether each of others is the same file in h. It compares modification times too, since inodes are reused.
func (h hiddenFiles) containsAll(others hiddenFiles) bool {
	for name, other := range others {
		if info := h[name]; info == nil || !os.SameFile(info, other) || !info.ModTime().Equal(other.ModTime()) {
			return false
		}
	}
	return true
}

// stopIfMountIsStale stops the process of conn, which may be nil, if it could read a file that a new process of c could not.
func (c *Command) stopIfMountIsStale(ctx context.Context, conn *stdioConn) {
	if conn == nil || c.GetMount == nil || conn.ctx.Err() != nil {
		return
	}
	if mount, err := c.GetMount(ctx); ctx.Err() == nil && (err != nil || !conn.hiddenFiles.containsAll(statHiddenFiles(mount))) {
		conn.stop(errMountStale)
	}
}
