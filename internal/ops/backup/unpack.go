package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// unpacker extracts an archive that inspectArchive has accepted.
type unpacker struct {
	*index
	root    *os.Root
	store   *blob.Store
	loader  *db.Loader
	pending *errgroup.Group
}

// unpackArchive returns when the files and blobs are durable, and the rows are inserted but not committed.
func (u *unpacker) unpackArchive(ctx context.Context, archive io.Reader) error {
	for _, directory := range u.directories {
		if err := u.root.Mkdir(directory.name, 0o700); err != nil {
			return err
		}
	}
	var groupCtx context.Context
	u.pending, groupCtx = errgroup.WithContext(ctx)
	u.pending.SetLimit(maxConcurrency)
	err := forEachMember(groupCtx, archive, func(h *tar.Header, body io.Reader) error { return u.unpackMember(groupCtx, h, body) })
	if groupErr := u.pending.Wait(); groupErr != nil {
		return groupErr
	} else if err != nil {
		return err
	}
	// Symlinks come last, so that nothing is written through one even on a file system that treats two names as equal.
	for _, link := range u.symlinks {
		if err := u.createSymlink(link); err != nil {
			return err
		}
	}
	for _, directory := range slices.Backward(u.directories) {
		f, err := u.root.Open(directory.name)
		if err != nil {
			return err
		}
		if err := u.finalizeEntry(f, directory); err != nil {
			return err
		}
	}
	return drive.SyncAndClose(u.root.Open("."))
}

func (u *unpacker) unpackMember(ctx context.Context, h *tar.Header, body io.Reader) error {
	if name, ok := strings.CutPrefix(h.Name, rowsPrefix); ok {
		columns, rows, err := decodeRows(body)
		if err == nil {
			err = u.loader.Insert(ctx, path.Dir(name), columns, rows)
		}
		if err != nil {
			return fmt.Errorf("filling the table %s: %w", path.Dir(name), err)
		}
		return nil
	}
	entries := u.entriesByMember[h.Name]
	if len(entries) == 0 {
		return nil
	}
	key, isBlob := parseBlobKey(entries[0].name)
	if !isBlob {
		return u.writeFiles(entries, body)
	} else if h.Size > maxBufferedBlobBytes {
		return u.store.Put(ctx, key, body)
	}
	content, err := io.ReadAll(body)
	if err == nil {
		u.pending.Go(func() error { return u.store.Put(ctx, key, bytes.NewReader(content)) })
	}
	return err
}

// writeFiles writes files[0] from content, and copies it to the others, which were hard links to it.
func (u *unpacker) writeFiles(files []entry, content io.Reader) error {
	f, err := u.root.OpenFile(files[0].name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(f, content)
	for i := 1; i < len(files) && err == nil; i++ {
		err = u.writeFiles(files[i:i+1], io.NewSectionReader(f, 0, size))
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	u.pending.Go(func() error { return u.finalizeEntry(f, files[0]) })
	return nil
}

// finalizeEntry sets the time and mode of a file or directory, and then syncs and closes it.
func (u *unpacker) finalizeEntry(f *os.File, e entry) error {
	return errors.Join(u.root.Chtimes(e.name, e.mtime, e.mtime), f.Chmod(e.mode), drive.SyncAndClose(f, nil))
}

func (u *unpacker) createSymlink(e entry) error {
	if err := u.root.Symlink(e.target, e.name); err != nil {
		return err
	}
	directory, err := u.root.Open(path.Dir(e.name))
	if err != nil {
		return err
	}
	defer directory.Close()
	modTime := unix.NsecToTimespec(e.mtime.UnixNano())
	return unix.UtimesNanoAt(int(directory.Fd()), path.Base(e.name), []unix.Timespec{modTime, modTime}, unix.AT_SYMLINK_NOFOLLOW)
}
