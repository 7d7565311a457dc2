package drive

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sync/errgroup"
)

// Batch creates many entries in a directory, syncing each while the next is written. Its methods create parents.
type Batch struct {
	root  *os.Root
	dirs  map[string]bool
	syncs errgroup.Group
}

// WriteBatch calls fill, and returns when everything that it added to d is durable. After an error the caller cleans up.
func (d Dir) WriteBatch(fill func(*Batch) error) error {
	return d.withRoot(func(r *os.Root) error {
		b := &Batch{root: r, dirs: map[string]bool{".": true}}
		b.syncs.SetLimit(8)
		err := fill(b)
		for dir := range b.dirs {
			if err == nil && dir != "." {
				b.syncs.Go(func() error { return syncDir(r, dir) })
			}
		}
		return errors.Join(err, b.syncs.Wait())
	})
}

// AddDirectory creates the directory name, unless the batch already has.
func (b *Batch) AddDirectory(name string) error {
	if b.dirs[name] {
		return nil
	}
	if err := b.AddDirectory(path.Dir(name)); err != nil {
		return err
	}
	b.dirs[name] = true
	return b.root.Mkdir(name, dirMode)
}

// AddFile creates the file name and passes it to write. Only the executable bit of mode is used.
func (b *Batch) AddFile(name string, mode fs.FileMode, write func(*os.File) error) error {
	if err := b.AddDirectory(path.Dir(name)); err != nil {
		return err
	}
	f, err := createExclusive(b.root, name)
	if err != nil {
		return err
	}
	if err = write(f); err == nil && mode&0o100 != 0 {
		err = f.Chmod(fileMode | 0o111)
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	b.syncs.Go(func() error { return errors.Join(f.Sync(), f.Close()) })
	return nil
}

// AddSymlink adds a symbolic link.
func (b *Batch) AddSymlink(name, target string) error {
	if err := b.AddDirectory(path.Dir(name)); err != nil {
		return err
	}
	return b.root.Symlink(target, name)
}
