package knowledge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"roost/internal/knowledge/search"
	"roost/internal/platform/db"
)

// The states of a Source's vectors, besides Ready.
const (
	Building = "building"
	Off      = "off"
)

// GetVectorState returns the state of f's vectors, and a note with the reason if they are Off or stalled, or if documents
// are being re-extracted. It starts any pending work but does not wait for it.
func (l *IndexManager) GetVectorState(ctx context.Context, f Source) (state, note string, err error) {
	plan, err := l.planUpdate(ctx, f)
	if err != nil {
		return "", "", err
	}
	state, note, err = l.describeVectors(f, plan)
	return state, strings.TrimSpace(l.describeReextraction(plan.entries) + " " + note), err
}

func (l *IndexManager) describeVectors(f Source, plan updatePlan) (state, note string, err error) {
	if l.cfg.Embedder == nil {
		return Off, "Search is by keyword, because ROOST_EMBEDDER is off.", nil
	} else if f.Mode == Unsearched {
		return Off, "The agent does not search its documents.", nil
	}
	entries := f.Mode.applyToEntries(plan.entries)
	building, hasUnqueued := len(plan.changed) > 0, false
	for _, e := range entries {
		j, failure := l.queue.findJob(e.key)
		if failure != nil {
			note = failure.Error()
		}
		if l.shouldEmbed(f.Mode, e) && (j != nil || !e.embedded) {
			building, hasUnqueued = true, hasUnqueued || j == nil
		}
	}
	if hasUnqueued {
		_, _, err = l.getIndexOrPass(f, 0)
	} else if len(plan.changed) > 0 {
		_, _, err = l.getIndexOrPass(f, maxScanAge)
	}
	switch note = cmp.Or(l.cfg.Embedder.GetWaitReason(), note); {
	case building && note != "":
		return Building, "Search is by keyword for now. " + note, err
	case building:
		return Building, "", err
	}
	state, note = Off, "There are no documents to search."
	if slices.ContainsFunc(entries, func(e entry) bool { return l.shouldEmbed(f.Mode, e) }) {
		state, note = Ready, ""
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key != "" && !l.shouldEmbed(f.Mode, e) }); i >= 0 {
		note = "Documents such as " + entries[i].name + " are searched by keyword, because the built-in model knows only " +
			"English. ROOST_EMBEDDER can name a provider's model instead."
	}
	return state, note, nil
}

func getVectorsKey(textKey, tag string) string { return textKey + "+" + tag }

// loadVectors returns a text's stored vectors, which may be incomplete, or nil if they are absent or damaged.
func (l *IndexManager) loadVectors(ctx context.Context, textKey string) (*search.Vectors, error) {
	key := getVectorsKey(textKey, l.embedderTag)
	lock, err := l.keyLocks.Lock(ctx, textKey)
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	vectors := getCached[*search.Vectors](l, key)
	if vectors != nil {
		return vectors, nil
	}
	data, err := l.cfg.Blobs.Get(ctx, key)
	if err == nil {
		vectors, err = search.DecodeVectors(data)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, search.ErrCorrupt) {
		return nil, nil
	}
	if err == nil && vectors.MissingCount() == 0 {
		l.cache.Set(key, vectors)
	}
	return vectors, err
}

// saveVectors stores j's vectors, and finishes j if they are complete. As with a text, the blob is written between two
// writes of its row. Once deletion of the text has begun, both match no row and the error is errChanged.
func (l *IndexManager) saveVectors(ctx context.Context, j *job) error {
	textKey, key, vectors := j.entry.key, getVectorsKey(j.entry.key, l.embedderTag), j.vectors.Load()
	lock, err := l.keyLocks.Lock(ctx, textKey)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := cmp.Or(ctx.Err(), l.markVectors(ctx, textKey, false)); err != nil {
		return err
	}
	// From here on, cancelling the job must not leave an orphaned blob.
	complete := vectors.MissingCount() == 0
	if err := l.cfg.Blobs.Put(ctx, key, bytes.NewReader(vectors.Bytes())); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	err = l.markVectors(ctx, textKey, complete)
	if errors.Is(err, errChanged) {
		return cmp.Or(l.cfg.Blobs.Delete(ctx, key), err)
	}
	if err == nil && complete {
		l.cache.Set(key, vectors)
		l.queue.finishJob(j)
		// Delete other embedders' vectors only now, so that a mistyped setting loses none.
		return l.deleteVectors(ctx, `text_key = $1 AND embedder <> $2`, textKey, l.embedderTag)
	}
	return err
}

// markVectors returns errChanged if the text is no longer stored.
func (l *IndexManager) markVectors(ctx context.Context, textKey string, complete bool) error {
	n, err := l.cfg.DB.Exec(ctx, `
		INSERT INTO knowledge_vectors (text_key, embedder, complete)
		SELECT blob_key, CAST($2 AS TEXT), CAST($3 AS BOOLEAN) FROM knowledge_texts WHERE blob_key = $1 AND pages > 0
		ON CONFLICT (text_key, embedder) DO UPDATE SET complete = excluded.complete`, textKey, l.embedderTag, complete)
	if err == nil && n == 0 || db.IsForeignKeyViolation(err) {
		return errChanged
	}
	return err
}

// deleteVectors deletes the vectors whose rows meet a condition.
func (l *IndexManager) deleteVectors(ctx context.Context, where string, args ...any) error {
	scanRow := func(row db.Row) (pair [2]string, err error) {
		err = row.Scan(&pair[0], &pair[1])
		return pair, err
	}
	rows, err := db.Collect(ctx, l.cfg.DB, scanRow, `SELECT text_key, embedder FROM knowledge_vectors WHERE `+where, args...)
	if err != nil {
		return err
	}
	for _, row := range rows {
		key := getVectorsKey(row[0], row[1])
		l.cache.Invalidate(key)
		if err := l.cfg.Blobs.Delete(ctx, key); err != nil {
			return err
		}
		_, err := l.cfg.DB.Exec(ctx, `DELETE FROM knowledge_vectors WHERE text_key = $1 AND embedder = $2`, row[0], row[1])
		if err != nil {
			return err
		}
	}
	return nil
}

// Resume queues the embedding that an earlier run left unfinished.
func (l *IndexManager) Resume(ctx context.Context) error {
	if l.cfg.Embedder == nil {
		return nil
	}
	type unfinishedJob struct {
		source Source
		entry  entry
	}
	scanRow := func(row db.Row) (u unfinishedJob, err error) {
		err = row.Scan(&u.source.Anchor, &u.source.Workspace, &u.entry.name, &u.entry.size, &u.entry.key)
		return u, err
	}
	rows, err := db.Collect(ctx, l.cfg.DB, scanRow, `
		SELECT a.id, a.workspace_id, f.name, f.size, f.blob_key
		FROM knowledge_vectors v JOIN knowledge_files f ON f.blob_key = v.text_key JOIN anchors a ON a.id = f.anchor_id
		WHERE v.embedder = $1 AND NOT v.complete`, l.embedderTag)
	if err != nil {
		return err
	}
	for _, u := range rows {
		l.queue.addJob(u.source, nil, u.entry)
	}
	return nil
}
