// Package drive manages the directories that hold users' files. Every access uses os.Root, so neither a path nor a symlink
// can escape its directory.
package drive

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Volume is the part of the data directory that holds users' files. It is one file system, so a move is a rename.
type Volume struct{ dir, mountedDrive string }

const (
	drivesDir  = "drives"
	draftsDir  = "drafts"
	scratchDir = "scratch"
	workDir    = "work"
)

// OpenVolume creates the top-level directories in dir with mode 0700, regardless of the mode of dir.
func OpenVolume(dir string) (Volume, error) {
	v := Volume{dir: dir}
	return v, v.getBaseDir(".").withRoot(func(r *os.Root) error {
		for _, name := range []string{drivesDir, draftsDir, scratchDir, workDir} {
			if err := r.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		return syncDir(r, ".")
	})
}

// MountDrive returns v with dir, on any file system, as every workspace's drive. Files can be moved in and out of that
// drive, but directories cannot.
func (v Volume) MountDrive(dir string) Volume {
	v.mountedDrive = dir
	return v
}

// ListSlugs lists the drives in the data directory dir. If OpenVolume has never run there, err wraps fs.ErrNotExist.
func ListSlugs(dir string) (slugs []string, err error) {
	entries, err := os.ReadDir(path.Join(dir, drivesDir))
	for _, e := range entries {
		if e.IsDir() && e.Name() != "lost+found" {
			slugs = append(slugs, e.Name())
		}
	}
	return slugs, err
}

// Drive returns a workspace's drive.
func (v Volume) Drive(workspaceSlug string) Dir {
	if v.mountedDrive != "" {
		return Volume{dir: v.mountedDrive}.getBaseDir(".")
	}
	return v.getBaseDir(path.Join(drivesDir, workspaceSlug))
}

// Drafts returns the directory that has a subdirectory for each draft.
func (v Volume) Drafts() Dir { return v.getBaseDir(draftsDir) }

// Scratch returns the directory for uploads in progress.
func (v Volume) Scratch() Dir { return v.getBaseDir(scratchDir) }

// Work returns the directory that holds sessions' private files, as {anchor}/{session}.
func (v Volume) Work() Dir { return v.getBaseDir(workDir) }

func (v Volume) getBaseDir(base string) Dir { return Dir{volume: v, base: base, path: "."} }

// Dir identifies a directory, which need not exist. It holds no descriptor, so it can be copied and needs no Close.
type Dir struct {
	volume Volume
	base   string // relative to the volume; trusted
	path   string // relative to base; may be user input
}

// Sub returns a directory inside d. Access through it cannot reach the rest of d.
func (d Dir) Sub(name string) Dir {
	d.path = path.Join(d.path, name)
	return d
}

// Exists reports whether the directory exists.
func (d Dir) Exists() bool {
	_, err := d.Stat(".")
	return err == nil
}

// Open implements fs.FS. It does not wait for a writer if the name is a pipe.
func (d Dir) Open(name string) (fs.File, error) {
	return queryRoot(d, func(r *os.Root) (fs.File, error) {
		f, err := r.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		return f, nil
	})
}

// Stat implements fs.StatFS.
func (d Dir) Stat(name string) (fs.FileInfo, error) {
	return queryRoot(d, func(r *os.Root) (fs.FileInfo, error) { return r.Stat(name) })
}

// Lstat implements fs.ReadLinkFS.
func (d Dir) Lstat(name string) (fs.FileInfo, error) {
	return queryRoot(d, func(r *os.Root) (fs.FileInfo, error) { return r.Lstat(name) })
}

// ReadLink implements fs.ReadLinkFS.
func (d Dir) ReadLink(name string) (string, error) {
	return queryRoot(d, func(r *os.Root) (string, error) { return r.Readlink(name) })
}

// OpenRoot opens d for repeated operations. The caller closes the result.
func (d Dir) OpenRoot() (*os.Root, error) {
	baseRoot, err := os.OpenRoot(path.Join(d.volume.dir, d.base))
	if err != nil || d.path == "." {
		return baseRoot, err
	}
	defer baseRoot.Close()
	return baseRoot.OpenRoot(d.path)
}

func queryRoot[T any](d Dir, f func(*os.Root) (T, error)) (T, error) {
	r, err := d.OpenRoot()
	if err != nil {
		var zero T
		return zero, err
	}
	defer r.Close()
	return f(r)
}

func (d Dir) withRoot(f func(*os.Root) error) error {
	_, err := queryRoot(d, func(r *os.Root) (struct{}, error) { return struct{}{}, f(r) })
	return err
}
