package blob

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"roost/internal/platform/drive"
)

const (
	// stagingDir holds blobs while they are written. No key can name it.
	stagingDir = ".staging"
	// A staged file that is unmodified for staleStagingAge was left by a crash, and is not another server's upload.
	staleStagingAge = time.Hour
)

// directory keeps each blob in the file that its key names. gocloud's fileblob is not used because it never syncs,
// lists its temporary files as blobs, and walks the tree from the top for each page of a listing.
type directory struct {
	*os.Root
}

func openDirectory(dir string) (directory, error) {
	if err := os.MkdirAll(path.Join(dir, stagingDir), 0o700); err != nil {
		return directory{}, fmt.Errorf("Cannot create the blob directory: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return directory{}, fmt.Errorf("Cannot open the blob directory: %w", err)
	}
	d := directory{root}
	// Deleting stale temporary files only frees space, so errors are ignored.
	entries, _ := fs.ReadDir(d.FS(), stagingDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > staleStagingAge {
			_ = d.Remove(path.Join(stagingDir, entry.Name()))
		}
	}
	return d, nil
}

func (d directory) putBlob(ctx context.Context, key string, r io.Reader) error {
	tempName := path.Join(stagingDir, rand.Text())
	file, err := d.OpenFile(tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer d.Remove(tempName) //nolint:errcheck // It is gone if all went well.
	defer file.Close()
	if _, err := io.Copy(file, r); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), ctx.Err(), d.MkdirAll(path.Dir(key), 0o700)); err != nil {
		return err
	}
	if err := d.Rename(tempName, key); err != nil {
		return err
	}
	return d.syncParents(key)
}

// syncParents syncs every ancestor of name, since a concurrent put may have created one and not yet synced it.
func (d directory) syncParents(name string) error {
	for name != "." {
		name = path.Dir(name)
		if err := drive.SyncAndClose(d.Open(name)); err != nil {
			return err
		}
	}
	return nil
}

func (d directory) openBlob(_ context.Context, key string) (io.ReadCloser, int64, error) {
	file, err := d.Open(key)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fs.ErrNotExist
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func (d directory) deleteBlob(_ context.Context, key string) error {
	if info, err := d.Lstat(key); err != nil || info.IsDir() {
		return err
	}
	return d.Remove(key)
}

func (d directory) listKeys(ctx context.Context, prefix string, yield func(string) bool) error {
	walkRoot := path.Dir(prefix)
	return fs.WalkDir(d.FS(), walkRoot, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || name == walkRoot:
			return err
		}
		isMatch := strings.HasPrefix(name, prefix) && isValidKey(name)
		switch {
		case entry.IsDir() && !isMatch:
			return fs.SkipDir
		case !entry.IsDir() && isMatch && !yield(name):
			return fs.SkipAll
		}
		return nil
	})
}
