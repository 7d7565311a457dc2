package knowledge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	jobqueue "roost/internal/platform/job"
)

// cleanupTimeout bounds the rollback of a failed or cancelled write.
const cleanupTimeout = 10 * time.Second

// GetBlobPrefix returns the blob store prefix of f's index, which has one blob per document. The sources of a workspace
// share the prefix, which deduplicates the work on a file.
func GetBlobPrefix(f Source) string {
	return "knowledge/" + cmp.Or(f.OriginWorkspace, f.Workspace) + "/"
}

// getTextKey returns the blob key of the text that a pipeline version extracts from a file.
func getTextKey(prefix, version, contentHash string) string {
	codeVersion, programs, _ := strings.Cut(version, " ")
	return fmt.Sprintf("%sv%s-%x/%s", prefix, codeVersion, crc32.ChecksumIEEE([]byte(programs)), contentHash)
}

// hashContent hashes data and e's extension, since the same bytes parse differently as Markdown and as plain text.
func hashContent(e entry, data []byte) string {
	hash := sha256.New()
	hash.Write([]byte(strings.ToLower(path.Ext(e.name)) + "\x00"))
	hash.Write(data)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// readWithPrefix returns the content of e's file, and the blob prefix of the workspace that stores its text.
func (l *IndexManager) readWithPrefix(ctx context.Context, f Source, e entry) (data []byte, prefix string, err error) {
	if data, err = readDocument(f.FS, e); err != nil {
		return nil, "", err
	}
	if dir, _ := LocateDocument(e.name); dir == localDir { // a local document must never be stored in the origin workspace
		f.OriginWorkspace = ""
	} else {
		f.OriginWorkspace, err = l.findOriginWorkspace(ctx, f, data)
	}
	return data, GetBlobPrefix(f), err
}

// ingestFile links e to its text, and saves its row. It extracts the file only if the workspace has no text of it yet, not
// even from an earlier version than e's.
func (l *IndexManager) ingestFile(ctx context.Context, f Source, e entry) (entry, error) {
	data, prefix, err := l.readWithPrefix(ctx, f, e)
	if err != nil {
		return e, err
	}
	contentHash := hashContent(e, data)
	e.key = getTextKey(prefix, e.version, contentHash)
	if stored := e; !l.cfg.ShortLived {
		if err := l.selectStoredText(ctx, &stored, prefix, contentHash); err != nil {
			return e, err
		}
		if stored.key != e.key {
			if isLinked, err := l.linkText(ctx, f, &stored); isLinked || err != nil {
				return stored, err
			}
		}
	}
	lock, err := l.keyLocks.Lock(ctx, e.key)
	if err != nil {
		return e, err
	}
	defer lock.Unlock()
	if found, err := l.findText(ctx, &e); err != nil {
		return e, err
	} else if found {
		return e, l.saveIndexed(ctx, f, e)
	}
	defer l.queue.pauseWorkers()(0)
	segment, err := l.buildSegment(ctx, &e, data)
	if err != nil {
		return e, err
	}
	return e, l.storeSegment(ctx, f.Anchor, e.key, segment, func() error { return l.saveIndexed(ctx, f, e) })
}

// linkText saves e's row if its text is still stored, and reports whether it is.
func (l *IndexManager) linkText(ctx context.Context, f Source, e *entry) (bool, error) {
	lock, err := l.keyLocks.Lock(ctx, e.key)
	if err != nil {
		return false, err
	}
	defer lock.Unlock()
	if found, err := l.findText(ctx, e); !found {
		return false, err
	}
	return true, l.saveIndexed(ctx, f, *e)
}

// buildSegment extracts and indexes a file, and fills in e's pages and notes.
func (l *IndexManager) buildSegment(ctx context.Context, e *entry, data []byte) (*search.Segment, error) {
	doc, err := l.cfg.Extractor.Extract(ctx, e.name, data)
	if err != nil {
		return nil, err
	}
	// For a large table, inferring the schemas takes about as long as indexing.
	var inference errgroup.Group
	var tableSchemas string
	inference.Go(jobqueue.WithRecovery(func() (err error) {
		tableSchemas, err = encodeTableSchemas(doc)
		return err
	}))
	pages := make([]search.Page, len(doc.Pages))
	for i, page := range doc.Pages {
		pages[i] = search.Page{Text: page.Text, Locator: page.Locator}
	}
	for _, h := range doc.Outline {
		page := &pages[min(max(h.Page, 1), len(pages))-1]
		page.Headings = append(page.Headings, search.Heading{Title: h.Title, Level: h.Level})
	}
	segment := search.Build(pages)
	if err := inference.Wait(); err != nil {
		return nil, err
	} else if segment.ChunkCount() == 0 {
		return nil, apperr.Invalid.New("The file holds no text.")
	}
	e.pages, e.sections, e.notes = len(pages), segment.SectionCount(), strings.Join(doc.Notes, "\n")
	e.english, e.tableSchemas = segment.IsEnglish(), tableSchemas
	return segment, nil
}

// storeSegment writes the blob between a reservation and saveRows, which both fail for a deleted anchor, so that every
// blob has a row through which cleanup finds it. The caller holds the key's lock.
func (l *IndexManager) storeSegment(ctx context.Context, anchor, key string, s *search.Segment, saveRows func() error) error {
	if err := l.reserveText(ctx, anchor, key); err != nil {
		return err
	}
	err := l.cfg.Blobs.Put(ctx, key, bytes.NewReader(s.Bytes()))
	if err == nil {
		err = saveRows()
	}
	if err == nil {
		return nil
	}
	// Another server's cleanup does not take this lock, and may have run before the blob was written.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return errors.Join(err, l.deleteIfUnreferenced(ctx, key))
}

// loadSegment returns e's segment, rebuilding it from the file if its blob is missing or corrupt. It returns errChanged if
// a rebuild is needed and the file has changed or is unreadable.
func (l *IndexManager) loadSegment(ctx context.Context, s *indexState, e entry) (*search.Segment, error) {
	if segment := getCached[*search.Segment](l, e.key); segment != nil {
		return segment, nil
	}
	lock, err := l.keyLocks.Lock(ctx, e.key)
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	segment := getCached[*search.Segment](l, e.key) // the previous lock owner may have loaded it
	if segment != nil {
		return segment, nil
	}
	data, err := l.cfg.Blobs.Get(ctx, e.key)
	if err == nil {
		segment, err = search.Decode(data)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, search.ErrCorrupt) {
		segment, err = l.rebuildSegment(ctx, s, e)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the index of %s: %w", e.name, err)
	}
	l.cache.Set(e.key, segment)
	return segment, nil
}

func (l *IndexManager) rebuildSegment(ctx context.Context, s *indexState, e entry) (*search.Segment, error) {
	if s == nil || s.ctx.Err() != nil {
		return nil, errChanged
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	f := l.getSource(s)
	data, err := readDocument(f.FS, e)
	if err != nil {
		return nil, err
	}
	contentHash := hashContent(e, data)
	if path.Base(e.key) != contentHash {
		return nil, errChanged
	}
	if !strings.HasSuffix(e.key, getTextKey("/", l.getVersion(), contentHash)) {
		// Another version's chunks would not match the stored vectors. The next pass extracts the file under a new key.
		defer l.markChanged(f.Workspace)
		return nil, cmp.Or(l.markLost(ctx, e.key), errChanged)
	}
	l.cfg.Log.WarnContext(ctx, "document index is missing or corrupt; rebuilding", "anchor", f.Anchor, "key", e.key)
	segment, err := l.buildSegment(ctx, &e, data)
	if err != nil {
		// One such document must not fail every search. The next pass finds it pending, and records the failure.
		return nil, cmp.Or(ctx.Err(), l.markLost(ctx, e.key), errChanged)
	}
	return segment, l.storeSegment(ctx, f.Anchor, e.key, segment, func() error { return l.saveIndexed(ctx, f, e) })
}

// DeleteUnreferenced deletes unreferenced texts from storage and memory. If there are none, it costs one indexed read. It
// is safe to call concurrently with any other method.
func (l *IndexManager) DeleteUnreferenced(ctx context.Context) error {
	keys, err := db.Collect(ctx, l.cfg.DB, db.ScanValue[string], unreferencedTextsQuery)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(maxConcurrentBlobs)
	for _, key := range keys {
		group.Go(jobqueue.WithRecovery(func() error {
			lock, err := l.keyLocks.Lock(ctx, key)
			if err != nil {
				return err
			}
			defer lock.Unlock()
			return l.deleteIfUnreferenced(ctx, key)
		}))
	}
	return group.Wait()
}

// deleteIfUnreferenced deletes a text and its vectors unless a file references it. The caller holds the key's lock.
func (l *IndexManager) deleteIfUnreferenced(ctx context.Context, key string) error {
	if isReferenced, err := l.reassignText(ctx, key); isReferenced || err != nil {
		return err
	}
	if j, _ := l.queue.findJob(key); j != nil {
		l.queue.finishJob(j)
	}
	if err := l.deleteVectors(ctx, `text_key = $1`, key); err != nil {
		return err
	}
	l.cache.Invalidate(key)
	if err := errors.Join(l.cfg.Blobs.Delete(ctx, key), l.cfg.Blobs.Delete(ctx, getDatabaseKey(key))); err != nil {
		return err
	}
	return l.deleteText(ctx, key)
}
