package knowledge

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	jobqueue "roost/internal/platform/job"
)

const (
	// reextractionTimeSlice is how long one anchor's job starts documents before it yields to the next anchor.
	reextractionTimeSlice = 30 * time.Second
	// Each re-extraction waits up to maxUploadWait for the indexing of new files, which it checks every pollInterval.
	maxUploadWait, pollInterval = time.Minute, 100 * time.Millisecond
	// replacedTextRetention is how long a replaced text stays stored for the turns whose Index still has it.
	replacedTextRetention = 5 * time.Minute
	// postponeDelay is the delay after the embedder has failed or a file has changed during its re-extraction.
	postponeDelay = time.Minute
	// missingSourceDelay is the delay after an anchor's directory was found missing.
	missingSourceDelay = time.Hour
)

// errNotEmbedded means that the embedding of a new text has failed or was stopped.
var errNotEmbedded = errors.New("the new text has no complete vectors")

// NewReextractionJob returns the job that reads outdated documents again, one at a time on each server. findSource returns
// the Source of an anchor, or apperr.NotFound.
func (l *IndexManager) NewReextractionJob(findSource func(ctx context.Context, workspace, anchor string) (Source, error)) jobqueue.Kind {
	return jobqueue.Kind{
		Name: "reextract_documents", Workers: 1,
		Query:   `SELECT id FROM anchors WHERE id IN (SELECT anchor_id FROM knowledge_files WHERE due_at <= $1)`,
		GetArgs: func() []any { return []any{l.cfg.Now().UnixMilli()} },
		Run: func(ctx context.Context, anchor string) error {
			workspaces, err := db.Collect(ctx, l.cfg.DB, db.ScanValue[string], `SELECT workspace_id FROM anchors WHERE id = $1`, anchor)
			if len(workspaces) == 0 {
				return err
			}
			f, err := findSource(ctx, workspaces[0], anchor)
			if err == nil {
				err = l.reextractSource(ctx, f)
			}
			if apperr.KindOf(err) == apperr.NotFound {
				_, err = l.cfg.DB.Exec(ctx, `UPDATE knowledge_files SET due_at = $2 WHERE anchor_id = $1 AND due_at IS NOT NULL`,
					anchor, l.cfg.Now().Add(missingSourceDelay).UnixMilli())
			}
			return err
		},
	}
}

// reextractSource processes the due rows of f, smallest file first.
func (l *IndexManager) reextractSource(ctx context.Context, f Source) error {
	if _, err := l.Open(ctx, f); err != nil { // updates the rows of changed and deleted files
		return err
	}
	rows, err := l.loadEntries(ctx, f.Anchor)
	if err != nil {
		return err
	}
	var due []entry
	for _, e := range rows {
		if e.dueAt != 0 && e.dueAt <= l.cfg.Now().UnixMilli() {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, func(a, b entry) int { return cmp.Compare(a.size, b.size) })
	start := time.Now()
	for _, e := range due {
		if time.Since(start) > reextractionTimeSlice {
			return jobqueue.Snooze(0)
		}
		if e.isOutdated(l.getVersion()) {
			err = l.reextractFile(ctx, f, e)
		} else {
			released := e
			released.standbyKey, released.dueAt = "", 0
			err = l.replaceEntry(ctx, f, e, released)
		}
		if err != nil && !errors.Is(err, errChanged) {
			return err
		}
	}
	return nil
}

// reextractFile replaces the text of row with that of the current version, once search would lose nothing by it. It
// returns errChanged if another writer has replaced the row.
func (l *IndexManager) reextractFile(ctx context.Context, f Source, row entry) error {
	l.waitForUploads(ctx)
	next := entry{name: row.name, fileVersion: row.fileVersion, pipeline: row.pipeline, version: l.getVersion()}
	err := l.stageText(ctx, f, &row, &next)
	next.standbyKey = row.key
	if err == nil {
		err = l.embedStagedText(ctx, f, row, next)
	}
	now, updated := l.cfg.Now(), row
	switch {
	case err == nil:
		if updated = next; next.standbyKey != "" {
			updated.dueAt = now.Add(replacedTextRetention).UnixMilli()
		}
	case ctx.Err() != nil, db.IsForeignKeyViolation(err), db.IsDiskFull(err), errors.Is(err, db.ErrUnavailable):
		return err
	case errors.Is(err, errChanged), errors.Is(err, errNotEmbedded):
		updated.dueAt = now.Add(postponeDelay).UnixMilli()
	case row.key == "":
		updated = next
		updated.key, updated.failure = "", formatFailure(row.name, l.recordFailure(f, &updated, err))
	default:
		updated.standbyKey, updated.dueAt = "", 0
		updated.reextractionFailure = db.SanitizeText(l.recordFailure(f, &updated, err))
		if updated.retryCount == 0 {
			updated.version = next.version
		} else {
			updated.dueAt = now.Add(getRetryDelay(updated.retryCount)).UnixMilli()
		}
	}
	l.scheduleIfOutdated(&updated)
	if err := l.replaceEntry(ctx, f, row, updated); err != nil {
		return err
	}
	l.NotifyChanged(f.Workspace)
	return nil
}

// waitForUploads blocks while this server indexes new files, for at most maxUploadWait.
func (l *IndexManager) waitForUploads(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxUploadWait)
	defer cancel()
	for ticks := time.Tick(pollInterval); ctx.Err() == nil && (l.smallFileSlots.isBusy() || l.largeFileSlots.isBusy()); {
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// stageText stores the text of next.version, fills in next, and makes it the standby text of row.
func (l *IndexManager) stageText(ctx context.Context, f Source, row, next *entry) error {
	data, prefix, err := l.readWithPrefix(ctx, f, *next)
	if err != nil {
		return err
	}
	next.key = getTextKey(prefix, next.version, hashContent(*next, data))
	// A backup has the row of a standby text, but not its blobs.
	if _, err := l.loadSegment(ctx, nil, *next); errors.Is(err, errChanged) && next.key == row.standbyKey {
		if err := cmp.Or(l.markLost(ctx, next.key), l.deleteVectors(ctx, `text_key = $1`, next.key)); err != nil {
			return err
		}
	}
	lock, err := l.keyLocks.Lock(ctx, next.key)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	staged := *row
	staged.standbyKey = next.key
	saveRows := func() error {
		return l.cfg.DB.Write(ctx, func(tx *db.Tx) error {
			if err := saveText(ctx, tx, f.Anchor, *next); err != nil {
				return err
			}
			return compareAndSaveEntry(ctx, tx, f.Anchor, *row, staged)
		})
	}
	if found, err := l.findText(ctx, next); err != nil {
		return err
	} else if found {
		if err := saveRows(); err != nil {
			return err
		}
	} else if segment, err := l.buildSegment(ctx, next, data); err != nil {
		return err
	} else if err := l.storeSegment(ctx, f.Anchor, next.key, segment, saveRows); err != nil {
		return err
	}
	*row = staged
	if f.Mode == PageIndex && row.sections > 0 && next.sections == 0 {
		return apperr.Invalid.New("The new text has no outline, which a page index needs.")
	}
	return nil
}

// embedStagedText queues the embedding of next, and waits for it if row has complete vectors.
func (l *IndexManager) embedStagedText(ctx context.Context, f Source, row, next entry) error {
	if next.embedded || !l.shouldEmbed(f.Mode, f.Mode.applyToEntries([]entry{next})[0]) {
		return nil
	}
	next.size = math.MaxInt64 // the queue takes smaller documents first, so new uploads precede this one
	l.queue.addJob(f, nil, next)
	if !row.embedded {
		return nil
	}
	j, failure := l.queue.findJob(next.key)
	for ticks := time.Tick(pollInterval); j != nil && failure == nil; j, failure = l.queue.findJob(next.key) {
		select {
		case <-j.ctx.Done():
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if _, err := l.findText(ctx, &next); err != nil || next.embedded {
		return err
	}
	return errNotEmbedded
}

// replaceEntry is compareAndSaveEntry in a transaction of its own.
func (l *IndexManager) replaceEntry(ctx context.Context, f Source, expected, e entry) error {
	return l.cfg.DB.Write(ctx, func(tx *db.Tx) error { return compareAndSaveEntry(ctx, tx, f.Anchor, expected, e) })
}
