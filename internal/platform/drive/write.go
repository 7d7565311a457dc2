package drive

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// The data directory's mode already excludes other users, so its entries use the default modes.
const (
	dirMode  = 0o755
	fileMode = 0o644
)

const tempPrefix = ".roost-"

// IsTemp reports whether name is a temporary file name, as WriteFile uses before its rename.
func IsTemp(name string) bool { return strings.HasPrefix(name, tempPrefix) }

// GetTempName returns the temporary file name for id. Listings and revisions exclude it.
func GetTempName(id string) string { return tempPrefix + id }

// EnsureExists durably creates the directory itself, and its parents.
func (d Dir) EnsureExists() error {
	if err := d.volume.getBaseDir(".").MkdirAll(d.base); err != nil {
		return err
	}
	return d.volume.getBaseDir(d.base).MkdirAll(d.path)
}

// MkdirAll durably creates a directory inside d, and its parents.
func (d Dir) MkdirAll(name string) error {
	return d.withRoot(func(r *os.Root) error { return mkdirAll(r, name) })
}

func mkdirAll(r *os.Root, name string) error {
	if _, err := r.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return r.MkdirAll(name, dirMode) // a no-op, or an error that names the conflicting entry
	}
	parent := path.Dir(name)
	if err := mkdirAll(r, parent); err != nil {
		return err
	}
	if err := r.MkdirAll(name, dirMode); err != nil {
		return err
	}
	return syncDir(r, parent)
}

// Create creates the file name, or fails with fs.ErrExist. The caller syncs the file and directory.
func (d Dir) Create(name string) (*os.File, error) {
	return queryRoot(d, func(r *os.Root) (*os.File, error) { return createExclusive(r, name) })
}

func createExclusive(r *os.Root, name string) (*os.File, error) {
	return r.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// WriteFile atomically and durably replaces the file name, preserving its mode.
func (d Dir) WriteFile(name string, content io.Reader) error {
	return d.withRoot(func(r *os.Root) error {
		tempName := path.Join(path.Dir(name), tempPrefix+rand.Text())
		f, err := createExclusive(r, tempName)
		if err != nil {
			return err
		}
		if existing, statErr := r.Stat(name); statErr == nil {
			err = f.Chmod(existing.Mode().Perm())
		}
		if err == nil {
			_, err = io.Copy(f, content)
		}
		if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
			err = r.Rename(tempName, name)
		}
		if err != nil {
			return errors.Join(err, r.Remove(tempName))
		}
		return syncDir(r, path.Dir(name))
	})
}

// RemoveAll durably removes the file or directory name. A missing name is not an error.
func (d Dir) RemoveAll(name string) error {
	err := d.withRoot(func(r *os.Root) error {
		err := r.RemoveAll(name)
		if errors.Is(err, fs.ErrPermission) {
			restoreOwnerPermissions(r, name)
			err = r.RemoveAll(name)
		}
		if err != nil {
			return err
		}
		return syncDir(r, path.Dir(name))
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// restoreOwnerPermissions sets mode 0700 on the directories at and under name. Commands leave some read-only, such as Go's
// module cache. It ignores errors, which the following removal reports.
func restoreOwnerPermissions(r *os.Root, name string) {
	if info, err := r.Lstat(name); err != nil || !info.IsDir() || r.Chmod(name, 0o700) != nil {
		return
	}
	directory, err := r.OpenRoot(name)
	if err != nil {
		return
	}
	defer directory.Close()
	entries, _ := fs.ReadDir(directory.FS(), ".")
	for _, entry := range entries {
		restoreOwnerPermissions(directory, entry.Name())
	}
}

// Move durably renames name to newName in destination, creating parents. It fails with fs.ErrExist if newName exists.
func (d Dir) Move(name string, destination Dir, newName string) error {
	// The rename spans two roots, so it uses the volume's. These lookups first confine each path to its own root.
	if _, err := d.Lstat(name); err != nil {
		return err
	}
	if err := destination.MkdirAll(path.Dir(newName)); err != nil {
		return err
	}
	if _, err := destination.Lstat(newName); err == nil {
		return &fs.PathError{Op: "move", Path: newName, Err: fs.ErrExist}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.renameEntry(name, destination, newName)
}

// Replace is Move for a file, but atomically replaces an existing newName and preserves its mode.
func (d Dir) Replace(name string, destination Dir, newName string) error {
	existing, err := destination.Lstat(newName)
	if errors.Is(err, fs.ErrNotExist) {
		err = destination.MkdirAll(path.Dir(newName))
	} else if err == nil && existing.Mode().IsRegular() {
		err = d.withRoot(func(r *os.Root) error { return r.Chmod(name, existing.Mode().Perm()) })
	}
	if err != nil {
		return err
	}
	return d.renameEntry(name, destination, newName)
}

func (d Dir) renameEntry(name string, destination Dir, newName string) error {
	if d.volume != destination.volume {
		// A file is copied across volumes. It still appears atomically.
		file, err := d.Open(name)
		if err != nil {
			return err
		}
		if err := errors.Join(destination.WriteFile(newName, file), file.Close()); err != nil {
			return err
		}
		return d.RemoveAll(name)
	}
	sourcePath, destinationPath := path.Join(d.base, d.path, name), path.Join(destination.base, destination.path, newName)
	return d.volume.getBaseDir(".").withRoot(func(r *os.Root) error {
		if err := r.Rename(sourcePath, destinationPath); err != nil {
			return err
		}
		return errors.Join(syncDir(r, path.Dir(destinationPath)), syncDir(r, path.Dir(sourcePath)))
	})
}

// Sync makes the directory's own entries durable.
func (d Dir) Sync() error {
	return d.withRoot(func(r *os.Root) error { return syncDir(r, ".") })
}

func syncDir(r *os.Root, name string) error { return SyncAndClose(r.Open(name)) }

// SyncAndClose makes a file or directory durable and closes it. It takes the results of an Open call.
func SyncAndClose(f *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
