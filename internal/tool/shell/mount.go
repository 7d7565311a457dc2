package shell

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
	"roost/internal/tool/filetools"
)

const (
	agentMountPath = "/agent"
	// maxHiddenPaths stays well below bubblewrap's limit of 9,000 arguments.
	maxHiddenPaths = 1000
)

// configureMounts sets the mounts of c and the environment variables that point to them.
func (s Scope) configureMounts(ctx context.Context, c *sandbox.Command) (err error) {
	workMount := sandbox.Mount{Target: filetools.WorkPath, Writable: true}
	if err := s.Work.EnsureExists(); err != nil {
		return err
	}
	if workMount.Dir, err = resolveHostPath(s.Work); err != nil {
		return err
	}
	c.Mounts, c.Dir, c.Env = []sandbox.Mount{workMount}, workMount.Target, []string{"WORK=" + s.Sandbox.GetMountPath(workMount)}
	if s.VisiblePath == "" {
		return nil
	}
	agentMount, err := s.NewAgentMount(ctx)
	if err != nil {
		return err
	}
	c.Mounts, c.Env = append(c.Mounts, agentMount), append(c.Env, "AGENT="+strings.TrimSuffix(s.Sandbox.GetMountPath(agentMount), "/"+s.VisiblePath))
	return nil
}

// NewAgentMount returns the read-only mount of VisiblePath, in which private files and nested agents are hidden.
func (s Scope) NewAgentMount(ctx context.Context) (mount sandbox.Mount, err error) {
	mount.Target = path.Join(agentMountPath, s.VisiblePath)
	if mount.Dir, err = resolveHostPath(s.AgentDir.Sub(s.VisiblePath)); err == nil && !s.Sandbox.IsUnconfined() {
		mount.Hide, err = s.listHiddenPaths(ctx, mount.Dir)
	}
	return mount, redactHostPaths(err)
}

// resolveHostPath returns dir's absolute, symlink-free path. Opening dir verifies that no symlink escapes the drive.
func resolveHostPath(dir drive.Dir) (string, error) {
	root, err := dir.OpenRoot()
	if err != nil {
		return "", err
	}
	defer root.Close()
	name, err := filepath.Abs(root.Name())
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// listHiddenPaths returns the paths under rootPath that a command must not see: private files, nested agents and unreadable
// directories.
func (s Scope) listHiddenPaths(ctx context.Context, rootPath string) (names []string, err error) {
	nested, err := s.Nested(ctx)
	if err != nil {
		return nil, err
	}
	visiblePath, err := s.AgentDir.Resolve(s.VisiblePath)
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(rootPath, func(name string, entry fs.DirEntry, err error) error {
		if name == rootPath || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		// A socket or a pipe would let a command communicate with a process outside the sandbox.
		isSpecialFile := entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		relativePath := name[len(rootPath)+1:]
		if err == nil && !isSpecialFile && !nested.Contains(path.Join(visiblePath, relativePath)) && !drive.IsPrivate(path.Join(visiblePath, relativePath)) {
			return nil
		}
		if names = append(names, relativePath); len(names) > maxHiddenPaths {
			return apperr.TooLarge.New("The agent's folder holds more than %d other agents and private files, which is more than "+
				`the sandbox can hide. With "fileTools": false in agent.json, the shell needs only the skills.`, maxHiddenPaths)
		} else if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return names, err
}
