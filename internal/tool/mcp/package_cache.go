package mcp

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"roost/internal/platform/apperr"
)

const (
	cacheTTL      = 7 * 24 * time.Hour // an unused package cache is deleted
	scanInterval  = 30 * time.Second   // between walks of the directories of a running process
	maxCacheBytes = 4 << 30
)

var errCacheTooLarge = apperr.TooLarge.New("Its package cache grew beyond %d GiB, and was deleted", maxCacheBytes>>30)

// createCache returns the absolute path of the package cache name of owner, and deletes the expired caches of all owners.
func (p *Pool) createCache(owner, name string) (string, error) {
	directory, err := filepath.Abs(filepath.Join(p.processes.CacheDir, owner, name))
	if err == nil {
		err = os.MkdirAll(directory, 0o700)
	}
	if err == nil {
		err = os.Chtimes(directory, time.Time{}, time.Now())
	}
	if err != nil {
		return "", err
	}
	p.tasks.Go(p.deleteExpiredCaches)
	return directory, nil
}

func (p *Pool) deleteExpiredCaches() {
	names, _ := fs.Glob(os.DirFS(p.processes.CacheDir), "*/*") // the pattern is valid
	for _, name := range names {
		directory := filepath.Join(p.processes.CacheDir, name)
		if info, err := os.Lstat(directory); err == nil && time.Since(info.ModTime()) > cacheTTL {
			removeTree(directory)
		}
	}
}

// measureCache returns the size of the files in directory, and marks it as used.
func measureCache(directory string) (totalBytes int64) {
	_ = os.Chtimes(directory, time.Time{}, time.Now())
	_ = filepath.WalkDir(directory, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil {
			if info, err := entry.Info(); err == nil {
				totalBytes += info.Size()
			}
		}
		return nil
	})
	return totalBytes
}

// removeTree deletes a cache. Whatever remains after a failure expires later.
func removeTree(directory string) { _ = os.RemoveAll(directory) }
