// Package files reads and modifies a workspace's drive on behalf of a principal.
//
// New content is first staged in the scratch area under this server's lease ID, so that cleanup finds what a crash left. It
// is then renamed into the drive, under a lock that allows one writer per drive.
package files

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"strings"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/platform/hook"
	"roost/internal/platform/keylock"
	"roost/internal/workspace/quota"
)

// Service performs every write to a drive. Its methods take unvalidated client paths. It is safe for concurrent use.
type Service struct {
	DB         *db.DB
	Agents     *agent.Store
	Volume     drive.Volume
	Quota      *quota.Tracker
	LeaseOwner string // this server's lease ID

	MaxFileBytes      int64 // MAX_UPLOAD_BYTES
	MaxDirectoryFiles int   // ROOST_MAX_REVISION_FILES: of one zip or copy
	MaxDirectoryBytes int64 // ROOST_MAX_REVISION_BYTES: of one zip or copy

	// OnChange, if set, is called after each write, with no lock held, for each changed file or directory.
	OnChange func(ws account.Workspace, path string)
	// OnAnswerWrite is published before an app changes an onboarding answer. An error rejects the change.
	OnAnswerWrite hook.Hook[AnswerWrite]

	writeLocks keylock.Map // by workspace ID, so that only one writer per server polls the volume's lock
}

// EnsureDrive returns the drive of ws, and creates it if it is missing.
func (s *Service) EnsureDrive(ws account.Workspace) (drive.Dir, error) {
	d := s.Volume.Drive(ws.Slug)
	if d.Exists() {
		return d, nil
	}
	return d, d.EnsureExists()
}

// ModifyDrive runs apply under the drive's write lock, and calls OnChange for the paths that it returns, even with an
// error. It does not prevent apply from writing to replicas.
func (s *Service) ModifyDrive(ctx context.Context, ws account.Workspace, apply func(drive.Dir) ([]string, error)) (err error) {
	var changed []string
	defer func() {
		for _, name := range changed {
			if s.OnChange != nil {
				s.OnChange(ws, name)
			}
		}
	}()
	lock, err := s.writeLocks.Lock(ctx, ws.ID)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	unlock, err := s.Volume.Lock(ctx, ws.Slug)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()

	d, err := s.EnsureDrive(ws)
	if err != nil {
		return err
	}
	if changed, err = s.reconcileMove(ctx, ws, d); err != nil {
		return err
	}
	applied, err := apply(d)
	changed = append(changed, applied...)
	return err
}

// measureGrowth returns by how many bytes a drive grows when the entry named staged in scratch replaces destination.
func measureGrowth(ctx context.Context, scratch drive.Dir, staged string, d drive.Dir, destination string) int64 {
	return quota.MeasurePath(ctx, scratch, staged) - quota.MeasurePath(ctx, d, destination)
}

// WithScratch calls fn with an unused name in the scratch area, and then removes that entry.
func (s *Service) WithScratch(fn func(scratch drive.Dir, name string) error) (err error) {
	scratch, name := s.Volume.Scratch(), s.LeaseOwner+"."+rand.Text()
	defer func() {
		if _, statErr := scratch.Lstat(name); statErr == nil {
			err = errors.Join(err, scratch.RemoveAll(name))
		}
	}()
	return fn(scratch, name)
}

// cleanPath is agent.CleanPath, but also rejects temporary file names, which listings omit.
func cleanPath(text string) (string, error) {
	name, err := agent.CleanPath(text)
	if err != nil {
		return "", err
	}
	for part := range strings.SplitSeq(name, "/") {
		if drive.IsTemp(part) {
			return "", apperr.Invalid.New("The name %q is reserved for temporary files.", part)
		}
	}
	return name, nil
}

// Location is a resolved path.
type Location struct {
	Path string      // clean, with links resolved
	Info fs.FileInfo // nil if the path does not exist
}

// Locate resolves the path text, and any links in it, within d. It returns fs.ErrNotExist only if d is missing.
func Locate(d drive.Dir, text string) (Location, error) {
	name, err := cleanPath(text)
	if err == nil {
		name, err = d.Resolve(name)
	}
	if err != nil {
		return Location{}, err
	}
	return statLocation(d, name)
}

// locateEntry is Locate, but does not follow a link in the last segment, and rejects the root.
func locateEntry(d drive.Dir, text string) (Location, error) {
	name, err := cleanPath(text)
	if err != nil {
		return Location{}, err
	} else if name == "." {
		return Location{}, apperr.Invalid.New("The drive's root cannot be deleted, moved, copied or replaced; name a path inside it.")
	}
	parent, err := d.Resolve(path.Dir(name) + "/.")
	if err != nil {
		return Location{}, err
	}
	return statLocation(d, path.Join(parent, path.Base(name)))
}

func statLocation(d drive.Dir, name string) (Location, error) {
	info, err := d.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Location{Path: name}, nil
	}
	return Location{name, info}, err
}

// RequireFile returns an error unless p is a regular file.
func (p Location) RequireFile() error {
	switch {
	case p.Info == nil:
		return p.newNotFoundError()
	case p.Info.IsDir():
		return apperr.Conflict.New("%q is a folder, not a file.", p.Path)
	case !p.Info.Mode().IsRegular():
		return apperr.Conflict.New("%q is not an ordinary file.", p.Path)
	}
	return nil
}

// RequireDirectory returns an error unless p is a directory.
func (p Location) RequireDirectory() error {
	if p.Info == nil {
		return p.newNotFoundError()
	} else if !p.Info.IsDir() {
		return apperr.Conflict.New("%q is a file, not a folder.", p.Path)
	}
	return nil
}

func (p Location) newNotFoundError() error {
	return apperr.NotFound.New("There is no file or folder at %q.", p.Path)
}
