package tables

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/table"
	"roost/internal/platform/apperr"
	"roost/internal/platform/cache"
	"roost/internal/platform/drive"
	"roost/internal/platform/keylock"
)

const (
	// maxSessionFiles bounds the files of a session that are examined. The newest ones have precedence.
	maxSessionFiles = 100
	// The sizes of the caches, and how long an unused entry stays in them.
	schemaCacheBytes, databaseCacheBytes = 16 << 20, 128 << 20
	idleTimeout                          = 30 * time.Minute
)

// tableExtensions are the extensions of the session files that may have tables.
var tableExtensions = []string{".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}

// attachmentKey identifies one version of a file in a session's work directory.
type attachmentKey struct {
	anchorID, sessionID, name string
	size, fingerprint         int64
}

// Attachments finds the tables in sessions' work directories, and caches them in memory. It is safe for concurrent use.
type Attachments struct {
	extractor    *extract.Extractor
	maxFileBytes int64
	schemas      *cache.Cache[attachmentKey, []table.Schema] // empty for a file without tables
	databases    *cache.Cache[attachmentKey, []byte]
	buildLocks   keylock.Map
}

// NewAttachments returns an Attachments that ignores files larger than maxFileBytes. The caller runs EvictIdle periodically.
func NewAttachments(extractor *extract.Extractor, maxFileBytes int64, now func() time.Time) *Attachments {
	getSchemasSize := func(_ attachmentKey, schemas []table.Schema) int {
		const entryBytes = 250 // an estimate for the key, and for each column
		size := entryBytes
		for _, s := range schemas {
			size += entryBytes * len(s.Columns)
		}
		return size
	}
	return &Attachments{
		extractor: extractor, maxFileBytes: maxFileBytes,
		schemas:   cache.NewExpiring(schemaCacheBytes, getSchemasSize, idleTimeout, now),
		databases: cache.NewExpiring(databaseCacheBytes, func(_ attachmentKey, image []byte) int { return len(image) }, idleTimeout, now),
	}
}

// ListFiles returns the files at the top of a session's workDir that have tables, oldest first, so that a new attachment
// renames no table. It reads only the files that it has not seen.
func (a *Attachments) ListFiles(ctx context.Context, anchorID, sessionID string, workDir drive.Dir) (files []*table.File, err error) {
	// A shell command can leave an unreadable directory or file, which must not fail every later turn.
	entries, _ := fs.ReadDir(workDir, ".")
	var infos []fs.FileInfo
	for _, entry := range entries {
		if !slices.Contains(tableExtensions, strings.ToLower(path.Ext(entry.Name()))) || !utf8.ValidString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() <= a.maxFileBytes {
			infos = append(infos, info)
		}
	}
	slices.SortStableFunc(infos, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, info := range infos[max(len(infos)-maxSessionFiles, 0):] {
		key := attachmentKey{anchorID, sessionID, info.Name(), info.Size(), drive.Fingerprint(info)}
		schemas, isCached := a.schemas.GetIfPresent(key)
		if !isCached {
			sources, err := a.extractTables(ctx, workDir, key)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			// The message that attached an unreadable file has stated the cause. Only a transient failure is retried.
			if kind := apperr.KindOf(err); kind == apperr.Unavailable || kind == apperr.Conflict {
				continue
			}
			schemas = table.InferSchemas(sources)
			a.schemas.Set(key, schemas)
		}
		if len(schemas) > 0 {
			files = append(files, &table.File{
				Name: key.name, ID: "attachment:" + key.name, IsAttachment: true, Schemas: schemas,
				LoadDatabase: func(ctx context.Context) ([]byte, error) { return a.loadDatabase(ctx, workDir, key, schemas) },
			})
		}
	}
	return files, nil
}

// extractTables returns apperr.Conflict if the file is no longer the version in key. A shell command may have replaced it.
func (a *Attachments) extractTables(ctx context.Context, workDir drive.Dir, key attachmentKey) ([]extract.Table, error) {
	errChanged := apperr.Conflict.New("It has just been changed or removed. It can be queried again after the next message.")
	file, err := workDir.Open(key.name)
	if err != nil {
		return nil, errChanged
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != key.size || drive.Fingerprint(info) != key.fingerprint {
		return nil, errChanged
	}
	data := make([]byte, key.size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, errChanged
	}
	doc, err := a.extractor.Extract(ctx, key.name, data)
	if err != nil {
		return nil, err
	}
	return doc.Tables, nil
}

func (a *Attachments) loadDatabase(ctx context.Context, workDir drive.Dir, key attachmentKey, schemas []table.Schema) ([]byte, error) {
	lock, err := a.buildLocks.Lock(ctx, path.Join(key.anchorID, key.sessionID, key.name))
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	if image, isCached := a.databases.GetIfPresent(key); isCached {
		return image, nil
	}
	sources, err := a.extractTables(ctx, workDir, key)
	if err != nil {
		return nil, err
	}
	image, err := table.BuildDatabase(ctx, sources, schemas)
	if err == nil {
		a.databases.Set(key, image)
	}
	return image, err
}

// Evict removes the cached tables of a session or, if sessionID is empty, of all sessions of anchorID.
func (a *Attachments) Evict(anchorID, sessionID string) {
	evictSession(a.schemas, anchorID, sessionID)
	evictSession(a.databases, anchorID, sessionID)
}

func evictSession[V any](c *cache.Cache[attachmentKey, V], anchorID, sessionID string) {
	for key := range c.All() {
		if key.anchorID == anchorID && key.sessionID == cmp.Or(sessionID, key.sessionID) {
			c.Invalidate(key)
		}
	}
}

// EvictIdle frees the entries that have been unused for idleTimeout.
func (a *Attachments) EvictIdle(context.Context) error {
	a.schemas.CleanUp()
	a.databases.CleanUp()
	return nil
}
