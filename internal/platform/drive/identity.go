package drive

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Identity distinguishes a directory from any other that has had its path. It survives renames and edits of the
// directory's entries, but not a copy.
type Identity struct {
	DirectoryID string // empty if the path holds no directory
	VolumeID    string // of the directory that holds all drives; it changes when the data directory is copied or restored
}

// ReadIdentity returns the identity of d. A missing directory is not an error.
func (d Dir) ReadIdentity() (identity Identity, err error) {
	if identity.VolumeID, err = queryRoot(d.volume.getBaseDir(drivesDir), readDirectoryID); err != nil {
		return identity, err
	}
	if info, err := d.volume.getBaseDir(d.base).Stat(d.path); err == nil && !info.IsDir() {
		return identity, nil
	}
	identity.DirectoryID, err = queryRoot(d, readDirectoryID)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = nil
	}
	return identity, err
}

func readDirectoryID(root *os.Root) (string, error) {
	directory, err := root.Open(".")
	if err != nil {
		return "", err
	}
	defer directory.Close()
	return readFileID(directory)
}
