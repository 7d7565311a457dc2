package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/workspace/quota"
)

// WriteRequest is a file to store.
type WriteRequest struct {
	Directory string // if set, Path is confined to this directory, which must already exist
	Path      string
	Content   io.Reader
	Condition

	Executable *bool // if nil, a replaced file keeps its mode
}

// WriteResult describes a stored file.
type WriteResult struct {
	ETag    string
	Size    int64
	Created bool
}

// Put durably and atomically creates or replaces a file, and creates its parents.
func (s *Service) Put(ctx context.Context, ws account.Workspace, w WriteRequest) (result WriteResult, err error) {
	d, err := s.EnsureDrive(ws)
	if err != nil {
		return result, err
	}
	if _, _, err := s.resolveDestination(ctx, ws, d, w); err != nil { // fail before the upload; checked again under the lock
		return result, err
	}
	err = s.WithScratch(func(scratch drive.Dir, staged string) error {
		h := sha256.New()
		err := scratch.WriteBatch(func(b *drive.Batch) error {
			return b.AddFile(staged, 0, func(f *os.File) error {
				err := drive.CopyLimited(io.MultiWriter(f, h), drive.Upload{Name: w.Path, Content: w.Content}, s.MaxFileBytes)
				if err == nil {
					result.Size, err = f.Seek(0, io.SeekCurrent)
				}
				return err
			})
		})
		if err != nil {
			return err
		}
		return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
			directory, p, err := s.resolveDestination(ctx, ws, d, w)
			if err != nil {
				return nil, err
			}
			if err := s.Quota.Reserve(ctx, ws, measureGrowth(ctx, scratch, staged, d.Sub(directory), p.Path)); err != nil {
				return nil, err
			}
			result.ETag, result.Created = formatETag(h), p.Info == nil
			if err = scratch.Replace(staged, d.Sub(directory), p.Path); err == nil && w.Executable != nil {
				err = d.Sub(directory).SetExecutable(p.Path, *w.Executable)
			}
			return []string{path.Join(directory, p.Path)}, err
		})
	})
	return result, err
}

// resolveDestination validates w, and returns its base directory and its location relative to that directory.
func (s *Service) resolveDestination(ctx context.Context, ws account.Workspace, d drive.Dir, w WriteRequest) (string, Location, error) {
	directory, err := Locate(d, path.Clean(w.Directory))
	if err != nil {
		return "", Location{}, err
	} else if err := directory.RequireDirectory(); err != nil {
		return "", Location{}, err
	}
	d = d.Sub(directory.Path)
	p, err := Locate(d, w.Path)
	if err == nil && p.Info != nil {
		err = p.RequireFile()
	}
	if err == nil {
		err = s.checkWritable(ctx, ws, path.Join(directory.Path, p.Path))
	}
	if err == nil {
		err = s.checkAppWrite(ctx, ws, d, p.Path, path.Join(directory.Path, p.Path))
	}
	if err == nil {
		err = s.checkCondition(d, p, w.Condition)
	}
	return directory.Path, p, err
}

// Delete removes a file, a directory recursively, or a link but not its target. Anchors remain, but their shares and
// listings end.
func (s *Service) Delete(ctx context.Context, ws account.Workspace, name string, c Condition) error {
	// A directory is moved out of the drive atomically, and deleted after the lock is released.
	return s.WithScratch(func(scratch drive.Dir, trash string) error {
		return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
			p, err := locateEntry(d, name)
			if err != nil {
				return nil, err
			}
			content := p // a link's ETag is its target's
			if target, err := Locate(d, name); err == nil {
				content = target
			}
			if err := s.checkCondition(d, content, c); err != nil {
				return nil, err
			} else if p.Info == nil {
				return nil, p.newNotFoundError()
			} else if err := s.checkTreeWritable(ctx, ws, p.Path); err != nil {
				return nil, err
			} else if err := s.checkAppWrite(ctx, ws, d, p.Path, p.Path); err != nil {
				return nil, err
			}
			return []string{p.Path}, s.removeAndRetire(ctx, ws, p, func() error { return d.Move(p.Path, scratch, trash) })
		})
	})
}

// removeAndRetire calls remove, and retires a directory's anchors twice: before, so that a crash leaves none shared or
// listed, and after, for a share or listing that was created concurrently.
func (s *Service) removeAndRetire(ctx context.Context, ws account.Workspace, p Location, remove func() error) error {
	if !p.Info.IsDir() {
		return remove()
	}
	ctx = context.WithoutCancel(ctx)
	if err := s.Agents.Retire(ctx, ws, p.Path); err != nil {
		return err
	} else if err := remove(); err != nil {
		return err
	}
	return s.Agents.Retire(ctx, ws, p.Path)
}

// Mkdir creates a directory and its parents. An existing directory is not an error.
func (s *Service) Mkdir(ctx context.Context, ws account.Workspace, name string) error {
	return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
		p, err := Locate(d, name)
		if err != nil {
			return nil, err
		} else if p.Info != nil {
			return nil, p.RequireDirectory()
		} else if err := s.checkWritable(ctx, ws, p.Path); err != nil {
			return nil, err
		} else if err := s.checkAppWrite(ctx, ws, d, p.Path, p.Path); err != nil {
			return nil, err
		}
		return []string{p.Path}, d.MkdirAll(p.Path)
	})
}

// Copy atomically copies a file or directory to an unused path. Links are copied as links; anchors are not copied.
func (s *Service) Copy(ctx context.Context, ws account.Workspace, from, to string) error {
	d, err := s.EnsureDrive(ws)
	if err != nil {
		return err
	}
	source, _, err := locateSourceAndDest(d, from, to)
	if err != nil {
		return err
	}
	return s.WithScratch(func(scratch drive.Dir, staged string) error {
		err := scratch.WriteBatch(func(b *drive.Batch) error { return s.copyTree(ctx, d, source, b, staged) })
		if errors.Is(err, fs.ErrNotExist) {
			return apperr.Conflict.New("%q changed while it was being copied.", source.Path)
		} else if err != nil {
			return err
		}
		return s.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
			_, dest, err := locateSourceAndDest(d, from, to)
			if err == nil {
				err = s.checkTreeWritable(ctx, ws, dest.Path)
			}
			if err == nil {
				err = s.checkAppWrite(ctx, ws, scratch, staged, dest.Path)
			}
			if err == nil {
				err = s.Quota.Reserve(ctx, ws, quota.MeasurePath(ctx, scratch, staged))
			}
			if err != nil {
				return nil, err
			}
			return []string{dest.Path}, scratch.Move(staged, d, dest.Path)
		})
	})
}

func (s *Service) copyTree(ctx context.Context, d drive.Dir, source Location, b *drive.Batch, to string) error {
	limiter := s.newTreeLimiter("copy")
	return walkTree(ctx, d, source, func(name string, info fs.FileInfo) error {
		if err := limiter.addEntry(info); err != nil {
			return err
		} else if err := checkAppRead(ctx, name); err != nil {
			return err
		}
		dest := to + name[len(source.Path):]
		switch {
		case info.IsDir():
			return b.AddDirectory(dest)
		case info.Mode().IsRegular():
			return b.AddFile(dest, info.Mode(), func(f *os.File) error { return copyFileTo(f, d, name) })
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := d.ReadLink(name)
			if err != nil {
				return err
			}
			return b.AddSymlink(dest, target)
		}
		return apperr.Conflict.New("%q is not an ordinary file, so it cannot be copied.", name)
	})
}

// locateSourceAndDest resolves and validates the paths of a move or a copy.
func locateSourceAndDest(d drive.Dir, from, to string) (source, dest Location, err error) {
	if source, err = locateEntry(d, from); err != nil {
		return source, dest, err
	} else if source.Info == nil {
		return source, dest, source.newNotFoundError()
	}
	switch dest, err = locateEntry(d, to); {
	case err != nil:
	case dest.Info != nil:
		err = apperr.Conflict.New("There is already a file or folder at %q.", dest.Path)
	case drive.IsWithin(dest.Path, source.Path):
		err = apperr.Invalid.New("The folder %q cannot go inside itself.", source.Path)
	}
	return source, dest, err
}
