package knowledge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// An entry is a document and its indexing result. With neither a key nor a failure, it is pending.
type entry struct {
	name string
	fileVersion
	pipeline string // starts with the blob prefix of its Source
	version  string // of the pipeline that last read the file

	key             string // of its segment in the blob store
	pages, sections int
	notes           string // one warning per line
	english         bool
	tableSchemas    string // set only by an extraction, since no scan needs it
	embedded        bool   // whether it had all its vectors when its row was read

	failure    string
	retryCount int   // consecutive transient failures
	triedAt    int64 // milliseconds since the epoch

	standbyKey          string // during a re-extraction, the new text until it replaces key, and then the previous one
	dueAt               int64  // when the re-extraction job processes it, in milliseconds since the epoch; 0 for never
	reextractionFailure string // why key is still the text of an earlier version
}

// An updatePlan is the difference between a directory and its rows.
type updatePlan struct {
	entries []entry
	changed []int    // the entries whose row is missing or stale
	overdue []int    // the failed entries that are due for a retry
	removed []string // names that have a row and no readable file
}

func (l *IndexManager) planUpdate(ctx context.Context, f Source) (updatePlan, error) {
	entries, err := scanDocuments(f.FS, l.cfg.MaxFileBytes)
	if err != nil {
		return updatePlan{}, err
	}
	rows, err := l.loadEntries(ctx, f.Anchor)
	if err != nil {
		return updatePlan{}, err
	}
	p, pipeline := updatePlan{entries: entries}, GetBlobPrefix(f)
	getVersion := sync.OnceValue(l.getVersion) // it makes system calls, and most passes do not need it
	for i, e := range entries {
		if e.failure != "" {
			continue
		}
		row := rows[e.name]
		if row.fileVersion != e.fileVersion || !strings.HasPrefix(row.pipeline, pipeline) || row.key != "" && row.pages == 0 ||
			l.cfg.ShortLived && row.isOutdated(getVersion()) {
			// An upgrade or a restore can change every fingerprint. A failure then stays until the re-extraction job retries it.
			if row.failure != "" && row.size == e.size && !l.cfg.ShortLived && row.isOutdated(getVersion()) {
				row.fileVersion = e.fileVersion
				entries[i] = row
			}
			entries[i].pipeline = pipeline
			p.changed = append(p.changed, i)
		} else if entries[i] = row; l.isRetryDue(row) && !row.isOutdated(getVersion()) { // or the re-extraction job retries it
			p.overdue = append(p.overdue, i)
		}
		delete(rows, e.name)
	}
	p.removed = slices.Collect(maps.Keys(rows))
	return p, nil
}

// isRetryDue reports whether e has failed and its retry backoff has elapsed. A restart ends the backoff, since it may have
// raised a limit.
func (l *IndexManager) isRetryDue(e entry) bool {
	if e.retryCount == 0 || e.failure == "" {
		return false
	}
	return e.triedAt < l.started.UnixMilli() || l.cfg.Now().Sub(time.UnixMilli(e.triedAt)) >= getRetryDelay(e.retryCount)
}

// getRetryDelay returns one minute, multiplied by eight per further failure, up to about three days.
func getRetryDelay(retryCount int) time.Duration { return time.Minute << (3 * min(retryCount-1, 4)) }

func (l *IndexManager) updateIndex(ctx context.Context, f Source, s *indexState) ([]entry, error) {
	p, err := l.planUpdate(ctx, f)
	l.scheduleEmbedding(f, s, p.entries...)
	if err != nil || len(p.changed)+len(p.overdue)+len(p.removed) == 0 {
		return p.entries, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(getFileConcurrency())
	pending := slices.Concat(p.changed, p.overdue)
	slices.SortFunc(pending, func(a, b int) int { return cmp.Compare(p.entries[a].estimateCost(), p.entries[b].estimateCost()) })
	for _, i := range pending {
		group.Go(func() error {
			err := l.indexFile(groupCtx, f, &p.entries[i])
			l.scheduleEmbedding(f, s, p.entries[i])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// Remove last, so that a renamed file reuses its text.
	if err := l.removeEntries(ctx, f.Anchor, p.removed); err != nil {
		return nil, err
	}
	if err := l.DeleteUnreferenced(ctx); err != nil && ctx.Err() == nil {
		l.cfg.Log.Warn("deleting unreferenced document text", "error", err)
	}
	return slices.DeleteFunc(p.entries, func(e entry) bool { return e.key == "" && e.failure == "" }), nil
}

// indexFile indexes one file, and records the outcome in e and in its row. A deleted file is left pending.
func (l *IndexManager) indexFile(ctx context.Context, f Source, e *entry) error {
	version := l.getVersion()
	if e.failure != "" && e.isOutdated(version) {
		return l.saveFailed(ctx, f, e)
	}
	slots := l.largeFileSlots
	if e.estimateCost() <= maxSmallFileBytes {
		slots = l.smallFileSlots
	}
	if err := slots.acquireSlot(ctx, f.Workspace, e.estimateCost()); err != nil {
		return err
	}
	defer slots.releaseSlot(f.Workspace)
	indexed, err := l.ingestFile(ctx, f, entry{name: e.name, fileVersion: e.fileVersion, pipeline: e.pipeline, version: version})
	switch {
	case err == nil:
		*e = indexed
		return nil
	case errors.Is(err, errChanged):
		return checkRootExists(f.FS)
	case ctx.Err() != nil, db.IsForeignKeyViolation(err), db.IsDiskFull(err):
		return err
	}
	e.version, e.failure = version, formatFailure(e.name, l.recordFailure(f, e, err))
	return l.saveFailed(ctx, f, e)
}

func (l *IndexManager) saveFailed(ctx context.Context, f Source, e *entry) error {
	l.scheduleIfOutdated(e)
	return l.cfg.DB.Write(ctx, func(tx *db.Tx) error { return saveEntry(ctx, tx, f.Anchor, *e) })
}

// recordFailure updates e's retry state after err, and returns the cause to show to users.
func (l *IndexManager) recordFailure(f Source, e *entry, err error) (cause string) {
	e.triedAt = l.cfg.Now().UnixMilli()
	if e.retryCount++; apperr.KindOf(err) == apperr.Invalid {
		e.retryCount = 0
	}
	if apperr.KindOf(err) == "" {
		l.cfg.Log.Error("indexing a document", "anchor", f.Anchor, "error", err)
		return "The server failed while indexing it, and will try again."
	}
	return err.Error()
}

// formatFailure returns a document's error message, sanitized so that both databases can store it.
func formatFailure(name, cause string) string {
	return db.SanitizeText(name + " cannot be read. " + cause)
}
