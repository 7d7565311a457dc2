package filetools

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/workspace/files"
)

var errAgentDirNotFound = apperr.NotFound.New("The agent's folder is gone: it was moved or deleted. Tell the user.")

// target is a model-supplied path with its symlinks resolved.
type target struct {
	files.Location
	dir       drive.Dir
	isWorkDir bool
	nested    agent.Nested // in dir

	revision fs.FS // if set, it is read instead of dir, and cannot be written
}

func (t target) getFS() fs.FS {
	if t.revision != nil {
		return t.revision
	}
	return t.dir
}

// checkVisible rejects name, relative to t.dir, if it is private or in a nested agent. Errors quote modelPath.
func (t target) checkVisible(name, modelPath string) error {
	if drive.IsPrivate(name) {
		return apperr.Forbidden.New("%q is out of reach: the file tools never see .git or credential files.", modelPath)
	} else if t.nested.Contains(name) {
		return apperr.Forbidden.New("%q is out of reach: it belongs to another agent.", modelPath)
	}
	return nil
}

// formatPath converts name, relative to t.dir, to the model-facing path.
func (t target) formatPath(name string) string {
	if t.isWorkDir {
		return path.Join(WorkPath, name)
	}
	return name
}

// getDisplayLocation returns t's location with the model-facing path, for error messages.
func (t target) getDisplayLocation() files.Location {
	return files.Location{Path: t.formatPath(t.Path), Info: t.Info}
}

// resolveTarget is the only function that maps a model-supplied path to a file.
func (k *toolset) resolveTarget(modelPath string) (t target, err error) {
	name := modelPath
	switch {
	case drive.IsWithin(modelPath, WorkPath):
		t.dir, t.isWorkDir, name = k.Work, true, strings.TrimLeft(modelPath[len(WorkPath):], "/")
	case !k.CanReadAgentDir:
		return t, apperr.Invalid.New("Only paths that start with %s/ are in reach.", WorkPath)
	case k.Agent.IsRoot():
		if t.dir, err = k.Files.EnsureDrive(k.Agent.Workspace); err != nil {
			return t, err
		}
	default:
		t.dir = k.Agents.GetDirectory(k.Agent)
		if t.nested, err = k.getNested(); err != nil {
			return t, err
		}
	}
	if name, err = agent.CleanPath(name); err != nil {
		return t, err
	}
	if err := t.checkVisible(name, modelPath); err != nil {
		return t, err
	}
	if !t.isWorkDir && k.Agent.IsReplica() && !drive.IsWithin(name, definition.LocalDir) {
		t.revision, t.Path = k.FS, name
		if t.Info, err = fs.Stat(k.FS, name); errors.Is(err, fs.ErrNotExist) {
			t.Info, err = nil, nil
		}
		return t, err
	}
	switch t.Location, err = files.Locate(t.dir, name); {
	case t.isWorkDir && errors.Is(err, fs.ErrNotExist):
		t.Location, err = files.Location{Path: name}, nil
	case err != nil && !t.isWorkDir && !t.dir.Exists():
		err = errAgentDirNotFound
	case err == nil:
		err = t.checkVisible(t.Path, modelPath)
	}
	return t, err
}
