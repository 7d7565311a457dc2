package drive

import (
	"errors"
	"io/fs"
	"os"
	"path"
)

// SetExecutable sets the execute bit of each class that can read name, or clears all execute bits.
func (d Dir) SetExecutable(name string, executable bool) error {
	return d.withRoot(func(r *os.Root) error {
		info, err := r.Stat(name)
		if err != nil || (info.Mode()&0o100 != 0) == executable {
			return err
		}
		mode := info.Mode().Perm() &^ 0o111
		if executable {
			mode |= mode & 0o444 >> 2
		}
		return r.Chmod(name, mode)
	})
}

// Prune durably removes the file name, and its parent directories in d that become empty.
func (d Dir) Prune(name string) error {
	return d.withRoot(func(r *os.Root) error {
		if err := r.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		parent := path.Dir(name)
		for parent != "." && r.Remove(parent) == nil {
			parent = path.Dir(parent)
		}
		return syncDir(r, parent)
	})
}
