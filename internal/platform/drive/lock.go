package drive

import (
	"context"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const locksDir = "locks"

// Lock acquires the file lock name, which all processes on the volume share. A crash releases it.
func (v Volume) Lock(ctx context.Context, name string) (unlock func() error, err error) {
	if err := v.getBaseDir(".").MkdirAll(locksDir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(v.dir, locksDir, name))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return lock.Unlock, nil
}
