package definition

import (
	"io/fs"
	"sync"
	"time"

	"roost/internal/platform/cache"
	"roost/internal/platform/drive"
)

const (
	maxCachedBytes = 64 << 20
	entryOverhead  = 512 // approximate bytes per cached file or directory, excluding text
	// clockTick is the coarsest file system timestamp resolution, that of FAT.
	clockTick = 2 * time.Second
)

// Cache lets Load skip unchanged files. Its zero value is ready, and it is safe for concurrent use.
type Cache struct {
	initOnce sync.Once
	entries  *cache.Cache[string, cachedDirectory]
}

type cachedDirectory struct {
	files map[string]*parsedFile
	bytes int64
}

// parsedFile is the content of one file. It is immutable once cached.
type parsedFile struct {
	info        fs.FileInfo
	isCacheable bool
	text        string
	skill       Skill
	diagnostics []Problem
}

// Load is like the package's Load, with caching. key identifies directory; a wrong key only causes cache misses.
func (c *Cache) Load(key string, directory fs.FS) (Definition, error) {
	previous, _ := c.getEntries().GetIfPresent(key)
	r := newReader(previous.files)
	b, err := r.loadDefinition(directory)
	c.getEntries().Set(key, cachedDirectory{r.files, r.bytes + entryOverhead*int64(1+len(r.files))})
	return b, err
}

// Evict evicts the entry of key.
func (c *Cache) Evict(key string) { c.getEntries().Invalidate(key) }

func (c *Cache) getEntries() *cache.Cache[string, cachedDirectory] {
	c.initOnce.Do(func() {
		c.entries = cache.New(maxCachedBytes, func(_ string, d cachedDirectory) int { return int(d.bytes) })
	})
	return c.entries
}

// isUnchanged reports whether the cached file f is still valid for info.
func (f *parsedFile) isUnchanged(info fs.FileInfo) bool {
	return f != nil && f.isCacheable && drive.Fingerprint(f.info) == drive.Fingerprint(info)
}
