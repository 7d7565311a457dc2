package files

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/workspace/revision"
)

// FolderManifest describes a directory's entries, if they pass IsSynced. Its paths are relative to it.
type FolderManifest struct {
	Files map[string]FileState `json:"files" doc:"By path from the folder."`
	Links []string             `json:"links" doc:"Links, and whatever else is neither a file nor a folder."`
}

// IsSynced reports whether a manifest lists the path name. It adds .mcp.json to what revisions contain: an agent needs that
// file, and in a drive only editors can read it.
func IsSynced(name string) bool {
	if path.Base(name) == definition.MCPFile {
		name = path.Dir(name)
	}
	return !revision.IsExcluded(name)
}

// FileState identifies a version of a file.
type FileState struct {
	ETag       string `json:"etag" doc:"The content's SHA-256 in quotes, as If-Match takes it."`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable"`
}

// GetManifest returns the manifest of directory in the drive of ws.
func (s *Service) GetManifest(ctx context.Context, ws account.Workspace, directory string, visibility Visibility) (FolderManifest, error) {
	d, p, err := s.locateVisible(ws, directory, visibility)
	if err != nil {
		return FolderManifest{}, err
	} else if err := p.RequireDirectory(); err != nil {
		return FolderManifest{}, err
	}
	manifest, err := buildManifest(ctx, d.Sub(p.Path), s.newTreeLimiter("folder").addEntry)
	// Some names are credential files only under their parent, which buildManifest cannot see at the top level.
	maps.DeleteFunc(manifest.Files, func(name string, _ FileState) bool { return visibility.Hides(p.Path + "/" + name) })
	return manifest, err
}

// BuildManifest returns the manifest of dir, which is comparable with the result of GetManifest.
func BuildManifest(ctx context.Context, dir fs.FS) (FolderManifest, error) {
	return buildManifest(ctx, dir, func(fs.FileInfo) error { return nil })
}

func buildManifest(ctx context.Context, dir fs.FS, checkLimits func(fs.FileInfo) error) (FolderManifest, error) {
	m := FolderManifest{Files: map[string]FileState{}, Links: []string{}}
	visit := func(name string, entry fs.DirEntry) error {
		switch excluded := !IsSynced(name); {
		case excluded && entry.IsDir():
			return fs.SkipDir
		case excluded:
			return nil
		case !entry.IsDir() && !entry.Type().IsRegular():
			m.Links = append(m.Links, name)
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			err = checkLimits(info)
		}
		if err != nil || entry.IsDir() {
			return err
		}
		state, err := GetFileState(dir, name)
		if err == nil {
			m.Files[name] = state
		}
		return err
	}
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = visit(name, entry)
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) { // it was removed during the walk
			return ctx.Err()
		}
		return err
	})
	return m, err
}

// GetFileState returns the state of the file name, as BuildManifest reports it.
func GetFileState(dir fs.FS, name string) (FileState, error) {
	f, err := dir.Open(name)
	if err != nil {
		return FileState{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return FileState{}, err
	} else if err := (Location{name, info}).RequireFile(); err != nil {
		return FileState{}, err
	}
	etag, err := computeFileETag(f, info)
	return FileState{ETag: etag, Size: info.Size(), Executable: info.Mode()&0o100 != 0}, err
}

// Prune removes the file name under directory, and the intermediate directories that become empty.
func (s *Service) Prune(ctx context.Context, ws account.Workspace, directory, name string, c Condition) error {
	return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
		root, err := Locate(d, directory)
		if err != nil {
			return nil, err
		}
		p, err := locateEntry(d, name)
		if err != nil {
			return nil, err
		} else if p.Path == root.Path || !drive.IsWithin(p.Path, root.Path) {
			return nil, apperr.Invalid.New("Parameter 'prune' must name a folder above %q.", p.Path)
		} else if err := s.checkCondition(d, p, c); err != nil {
			return nil, err
		} else if err := p.RequireFile(); err != nil {
			return nil, err
		} else if err := s.checkWritable(ctx, ws, p.Path); err != nil {
			return nil, err
		}
		return []string{p.Path}, d.Sub(root.Path).Prune(strings.TrimPrefix(p.Path, root.Path+"/"))
	})
}
