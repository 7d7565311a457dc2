package replica

import (
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/drive"
	"roost/internal/workspace/revision"
)

const agentsDir = ".agents"

// GetFS returns the files of agent a in a replica: the revision that was applied when its anchor was read, with
// .agents/local from the drive. Even "." does not exist if the origin no longer declares the agent.
func (s *Service) GetFS(ctx context.Context, a agent.Agent) fs.FS {
	v, err := s.loadVersion(ctx, a.Anchor.Source.Applied)
	if err != nil {
		return versionFS{err: &fetchError{"the revision: " + err.Error()}}
	}
	d, declared := v.findAgent(a.Anchor.Source.Key)
	if !declared {
		return versionFS{err: fs.ErrNotExist}
	}
	t := s.newVersionFS(ctx, v, d.Path)
	t.local = s.Agents.GetDirectory(a)
	return t
}

// versionFS is a directory of a version as a file system.
type versionFS struct {
	*version
	root  string
	fetch func(revision.File) (io.ReadCloser, error)
	local fs.FS // provides .agents/local; may be nil
	err   error // if set, every call returns it
}

func (s *Service) newVersionFS(ctx context.Context, v *version, root string) versionFS {
	return versionFS{version: v, root: root, fetch: func(f revision.File) (io.ReadCloser, error) { return s.openContent(ctx, v, f) }}
}

func (t versionFS) isLocal(name string) bool {
	return t.local != nil && fs.ValidPath(name) && drive.IsWithin(name, definition.LocalDir)
}

// statLocalDirectory returns nil if .agents/local does not exist.
func (t versionFS) statLocalDirectory() fs.FileInfo {
	if t.local != nil {
		if info, err := fs.Lstat(t.local, definition.LocalDir); err == nil {
			return info
		}
	}
	return nil
}

func (t versionFS) lookupEntry(op, name string) (fileInfo, error) {
	err, fullPath := t.err, path.Join(t.root, name)
	if err == nil && !fs.ValidPath(name) {
		err = fs.ErrInvalid
	} else if err == nil {
		if f, ok := t.findFile(fullPath); ok {
			return fileInfo{path.Base(name), f}, nil
		} else if name == "." || len(t.listFilesUnder(fullPath)) > 0 || name == agentsDir && t.statLocalDirectory() != nil {
			return fileInfo{name: path.Base(name)}, nil
		}
		err = fs.ErrNotExist
	}
	return fileInfo{}, &fs.PathError{Op: op, Path: name, Err: err}
}

// Stat implements fs.StatFS.
func (t versionFS) Stat(name string) (fs.FileInfo, error) {
	if t.isLocal(name) {
		return fs.Stat(t.local, name)
	}
	entryInfo, err := t.lookupEntry("stat", name)
	if err != nil {
		return nil, err
	}
	return entryInfo, nil
}

// Lstat implements fs.ReadLinkFS.
func (t versionFS) Lstat(name string) (fs.FileInfo, error) {
	if t.isLocal(name) {
		return fs.Lstat(t.local, name)
	}
	return t.Stat(name)
}

// ReadLink implements fs.ReadLinkFS. A revision contains no links.
func (t versionFS) ReadLink(name string) (string, error) {
	if t.isLocal(name) {
		return fs.ReadLink(t.local, name)
	}
	return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
}

// Open implements fs.FS.
func (t versionFS) Open(name string) (fs.File, error) {
	if t.isLocal(name) {
		return t.local.Open(name)
	}
	entryInfo, err := t.lookupEntry("open", name)
	if err != nil {
		return nil, err
	} else if entryInfo.IsDir() {
		return &openDir{entryInfo, t.listEntries(name)}, nil
	}
	content, err := t.fetch(entryInfo.file)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return openFile{entryInfo, content}, nil
}

func (t versionFS) listEntries(directory string) (entries []fs.DirEntry) {
	fullPath, seen := path.Join(t.root, directory), map[string]bool{}
	addEntry := func(i fs.FileInfo) {
		if !seen[i.Name()] {
			entries, seen[i.Name()] = append(entries, fs.FileInfoToDirEntry(i)), true
		}
	}
	for _, f := range t.listFilesUnder(fullPath) {
		name, _, isNested := strings.Cut(strings.TrimPrefix(f.Path, fullPath+"/"), "/")
		if isNested {
			f = revision.File{}
		}
		addEntry(fileInfo{name, f})
	}
	if directory == "." && t.statLocalDirectory() != nil {
		addEntry(fileInfo{name: agentsDir})
	} else if directory == agentsDir {
		if local := t.statLocalDirectory(); local != nil {
			addEntry(local)
		}
	}
	return entries
}

// fileInfo describes a file, or a directory if it has no hash.
type fileInfo struct {
	name string
	file revision.File
}

func (i fileInfo) Name() string { return i.name }
func (i fileInfo) Size() int64  { return i.file.Size }
func (i fileInfo) IsDir() bool  { return i.file.Hash == "" }
func (i fileInfo) Sys() any     { return nil }

func (i fileInfo) Mode() fs.FileMode {
	switch {
	case i.IsDir():
		return fs.ModeDir | 0o555
	case i.file.Executable:
		return 0o555
	}
	return 0o444
}

// ModTime is derived from the hash, so that comparing size and time detects exactly the content changes.
func (i fileInfo) ModTime() time.Time {
	nanoseconds, _ := strconv.ParseInt(i.file.Hash[:min(len(i.file.Hash), 15)], 16, 64) // zero for a directory
	return time.Unix(0, nanoseconds)
}

type openFile struct {
	info fileInfo
	io.ReadCloser
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

type openDir struct {
	info      fileInfo
	remaining []fs.DirEntry
}

func (d *openDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *openDir) Close() error               { return nil }

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.info.name, Err: fs.ErrInvalid}
}

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.remaining) == 0 {
		return nil, io.EOF
	} else if n <= 0 || n > len(d.remaining) {
		n = len(d.remaining)
	}
	entries := slices.Clip(d.remaining[:n])
	d.remaining = d.remaining[n:]
	return entries, nil
}
