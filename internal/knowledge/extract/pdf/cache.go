package pdf

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// cache is the directory where wazero keeps the engine's machine code.
type cache struct {
	dir       func() (string, error)
	compiling chan struct{} // held by the one child that may find the directory empty
}

func newCache(root string) *cache {
	return &cache{
		dir:       sync.OnceValues(func() (string, error) { return resolveCacheDir(root) }),
		compiling: make(chan struct{}, 1),
	}
}

// resolveCacheDir returns a path that includes the engine's module versions, so that an upgrade invalidates the cache.
func resolveCacheDir(root string) (string, error) {
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("find a cache directory for the PDF engine: %w", err)
		}
		root = filepath.Join(base, "roost")
	}
	name := []string{"pdfium"}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if base := path.Base(module.Path); base == "go-pdfium" || base == "wazero" {
				name = append(name, module.Version)
			}
		}
	}
	return filepath.Abs(filepath.Join(root, strings.Join(name, "-")))
}

// isPopulated reports whether the cache has compiled code. A wrong result only causes a recompilation.
func (c *cache) isPopulated() bool {
	dir, err := c.dir()
	if err != nil {
		return false
	}
	entries, _ := fs.Glob(os.DirFS(dir), "wazero-*/*") // the pattern is well formed
	return slices.ContainsFunc(entries, func(name string) bool { return path.Ext(name) != ".tmp" })
}

// lockDir returns the directory for a child that is about to start. While the cache is empty, the caller has it exclusively
// until it calls unlock, which is idempotent.
func (c *cache) lockDir(ctx context.Context) (dir string, unlock func(), err error) {
	if dir, err = c.dir(); err != nil {
		return "", nil, err
	}
	select {
	case c.compiling <- struct{}{}:
	case <-ctx.Done():
		return "", nil, errClosed
	}
	unlock = sync.OnceFunc(func() { <-c.compiling })
	if c.isPopulated() {
		unlock()
	}
	return dir, unlock, nil
}
