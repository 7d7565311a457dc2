package files

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

// File is an open, seekable file, which the caller closes.
type File struct {
	fs.File
	Info fs.FileInfo
	ETag string
}

func (s *Service) locateVisible(ws account.Workspace, name string, visibility Visibility) (drive.Dir, Location, error) {
	if err := visibility.Check(name); err != nil {
		return drive.Dir{}, Location{}, err
	}
	d, err := s.EnsureDrive(ws)
	if err != nil {
		return d, Location{}, err
	}
	p, err := Locate(d, name)
	if err == nil {
		err = visibility.Check(p.Path) // the target of a link
	}
	return d, p, err
}

// Open opens a file. Its content matches its ETag even if the Service replaces the file concurrently.
func (s *Service) Open(ws account.Workspace, name string, visibility Visibility) (File, error) {
	d, p, err := s.locateVisible(ws, name, visibility)
	if err != nil {
		return File{}, err
	}
	return s.openFile(d, p)
}

func (s *Service) openFile(d drive.Dir, p Location) (f File, err error) {
	if err := p.RequireFile(); err != nil {
		return f, err
	}
	if f.File, err = d.Open(p.Path); errors.Is(err, fs.ErrNotExist) {
		return f, p.newNotFoundError()
	} else if err != nil {
		return f, err
	}
	if f.Info, err = f.Stat(); err == nil {
		f.ETag, err = computeFileETag(f.File, f.Info)
	}
	if err != nil {
		return File{}, errors.Join(err, f.Close())
	}
	return f, nil
}

// FileEntry is one entry of a directory listing.
type FileEntry struct {
	Name  string `json:"name"`
	Path  string `json:"path" doc:"From the drive's root."`
	Type  string `json:"type" enum:"file,directory,other" doc:"A link has its target's type, or other if that is out of reach."`
	Size  int64  `json:"size" doc:"In bytes; 0 for anything but a file."`
	MTime int64  `json:"mtime" doc:"Epoch milliseconds."`
}

// List returns up to limit entries of directory, sorted by name, and the cursor of the next page if there is one.
func (s *Service) List(
	ws account.Workspace, directory, cursor string, limit int, visibility Visibility,
) (entries []FileEntry, nextCursor string, err error) {
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return nil, "", apperr.Invalid.New("Parameter 'cursor' must be the nextCursor of the page before.")
	}
	d, p, err := s.locateVisible(ws, directory, visibility)
	if err != nil {
		return nil, "", err
	} else if err := p.RequireDirectory(); err != nil {
		return nil, "", err
	}
	root, err := d.OpenRoot()
	if err != nil {
		return nil, "", err
	}
	defer root.Close()
	names, err := readDirNames(root, p.Path)
	if err != nil {
		return nil, "", err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name <= string(after) || drive.IsTemp(name) || visibility.Hides(path.Join(p.Path, name))
	})
	if slices.Sort(names); len(names) > limit {
		names, nextCursor = names[:limit], base64.RawURLEncoding.EncodeToString([]byte(names[limit-1]))
	}
	for _, name := range names {
		entry, err := statEntry(root, path.Join(p.Path, name), visibility)
		if err == nil {
			entries = append(entries, entry)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, "", err
		}
	}
	return entries, nextCursor, nil
}

// readDirNames reads only names: in an os.Root, reading entries costs one stat each.
func readDirNames(root *os.Root, directory string) ([]string, error) {
	f, err := root.Open(directory)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

// statEntry returns the entry for name. It returns fs.ErrNotExist for a link whose target visibility hides.
func statEntry(root *os.Root, name string, visibility Visibility) (FileEntry, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return FileEntry{}, err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		if target, _ := drive.ResolveIn(root.FS(), name); visibility.Hides(target) {
			return FileEntry{}, fs.ErrNotExist
		} else if targetInfo, err := root.Stat(name); err == nil {
			info = targetInfo
		}
	}
	entry := FileEntry{Name: path.Base(name), Path: name, Type: "other", MTime: info.ModTime().UnixMilli()}
	if info.IsDir() {
		entry.Type = "directory"
	} else if info.Mode().IsRegular() {
		entry.Type, entry.Size = "file", info.Size()
	}
	return entry, nil
}
