// Package blob stores files outside the drives: in a directory by default, or in an S3 bucket.
//
// A key is a slash-separated path of at most 512 bytes, made of ASCII letters, digits and "-_.:=@+", in which no element
// starts with a dot. Keys come from ids and hashes, never from users' names. One key must not be the directory of another.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

const directoryName = "blobs"

// ErrNoStore means that the data directory has no blob directory.
var ErrNoStore = errors.New("the blob directory does not exist")

// Store holds blobs by key. It is safe for concurrent use.
type Store struct {
	backend backend
}

// backend is given valid keys, and wraps fs.ErrNotExist for those that are missing.
type backend interface {
	putBlob(ctx context.Context, key string, r io.Reader) error
	openBlob(ctx context.Context, key string) (r io.ReadCloser, size int64, err error)
	deleteBlob(ctx context.Context, key string) error
	// listKeys calls yield with each key until it returns false.
	listKeys(ctx context.Context, prefix string, yield func(key string) bool) error
	Close() error
}

// Open returns the bucket at url (ROOST_BLOB_URL) or, if url is empty, the directory "blobs" in the data directory dir.
func Open(ctx context.Context, dir, url string) (*Store, error) {
	var (
		s   Store
		err error
	)
	if url == "" {
		s.backend, err = openDirectory(filepath.Join(dir, directoryName))
	} else {
		s.backend, err = openBucket(ctx, url)
	}
	if err != nil {
		return nil, err
	}
	return &s, nil
}

// OpenExisting is Open, but returns ErrNoStore instead of creating the directory.
func OpenExisting(ctx context.Context, dir, url string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, directoryName)); url == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoStore
	}
	return Open(ctx, dir, url)
}

// Close releases the store.
func (s *Store) Close() error { return s.backend.Close() }

// Put streams r into the blob at key. The write is atomic, and durable when Put returns nil. Put's error wraps any error
// from r.
func (s *Store) Put(ctx context.Context, key string, r io.Reader) error {
	return withKey(ctx, "put", key, func() error { return s.backend.putBlob(ctx, key, r) })
}

// Open returns a blob's content, which the caller must close. If there is none, the error wraps fs.ErrNotExist.
func (s *Store) Open(ctx context.Context, key string) (r io.ReadCloser, err error) {
	err = withKey(ctx, "open", key, func() error {
		r, _, err = s.backend.openBlob(ctx, key)
		return err
	})
	return r, err
}

// GetSize returns the size in bytes of the blob at key. If there is none, the error wraps fs.ErrNotExist.
func (s *Store) GetSize(ctx context.Context, key string) (size int64, err error) {
	err = withKey(ctx, "stat", key, func() error {
		var content io.ReadCloser
		if content, size, err = s.backend.openBlob(ctx, key); err != nil {
			return err
		}
		return content.Close()
	})
	return size, err
}

// Get returns a blob's whole content. If there is none, the error wraps fs.ErrNotExist.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	var content []byte
	err := withKey(ctx, "get", key, func() error {
		r, size, err := s.backend.openBlob(ctx, key)
		if err != nil {
			return err
		}
		defer r.Close()
		content = make([]byte, size)
		_, err = io.ReadFull(r, content)
		return err
	})
	if err != nil {
		return nil, err
	}
	return content, nil
}

// Delete removes the blob at key. A missing key is not an error.
func (s *Store) Delete(ctx context.Context, key string) error {
	err := withKey(ctx, "delete", key, func() error { return s.backend.deleteBlob(ctx, key) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List yields the keys that start with prefix, unordered, and stops after any error. The loop may delete them.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		err := fs.ErrInvalid
		if isValidKey(prefix) || isValidKey(prefix+"x") {
			err = s.backend.listKeys(ctx, prefix, func(key string) bool { return yield(key, nil) })
		}
		if err != nil {
			yield("", fmt.Errorf("list blobs %q: %w", prefix, err))
		}
	}
}

// withKey runs an operation if its key is valid and ctx is live, and names the key in any error.
func withKey(ctx context.Context, operation, key string, run func() error) error {
	err := ctx.Err()
	if !isValidKey(key) {
		err = fs.ErrInvalid
	}
	if err == nil {
		err = run()
	}
	if err != nil {
		return fmt.Errorf("%s blob %q: %w", operation, key, err)
	}
	return nil
}

func isValidKey(key string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/-_.:=@+"
	return len(key) <= 512 && fs.ValidPath(key) && strings.Trim(key, allowed) == "" && !strings.Contains("/"+key, "/.")
}
