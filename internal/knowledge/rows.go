package knowledge

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"roost/internal/platform/db"
	jobqueue "roost/internal/platform/job"
)

// loadEntries returns an anchor's rows by name.
func (l *IndexManager) loadEntries(ctx context.Context, anchor string) (map[string]entry, error) {
	scanRow := func(row db.Row) (e entry, err error) {
		err = row.Scan(&e.name, &e.size, &e.fingerprint, &e.pipeline, &e.failure, &e.retryCount, &e.triedAt,
			&e.version, &e.standbyKey, &e.dueAt, &e.reextractionFailure,
			&e.key, &e.pages, &e.sections, &e.notes, &e.english, &e.embedded)
		return e, err
	}
	entries, err := db.Collect(ctx, l.cfg.DB, scanRow, `
		SELECT f.name, f.size, f.fingerprint, f.pipeline, f.failure, f.setbacks, f.tried_at,
			f.version, COALESCE(f.standby_key, ''), COALESCE(f.due_at, 0), f.reextraction_failure,
			COALESCE(f.blob_key, ''), COALESCE(t.pages, 0), COALESCE(t.sections, 0), COALESCE(t.notes, ''),
			COALESCE(t.english, FALSE), COALESCE(v.complete, FALSE)
		FROM knowledge_files f LEFT JOIN knowledge_texts t ON t.blob_key = f.blob_key
			LEFT JOIN knowledge_vectors v ON v.text_key = f.blob_key AND v.embedder = $2
		WHERE f.anchor_id = $1`, anchor, l.embedderTag)
	if err != nil {
		return nil, fmt.Errorf("reading the list of documents: %w", err)
	}
	rows := make(map[string]entry, len(entries))
	for _, e := range entries {
		rows[e.name] = e
	}
	return rows, nil
}

// saveEntry replaces a file's row.
func saveEntry(ctx context.Context, tx *db.Tx, anchor string, e entry) error {
	if err := releaseText(ctx, tx, anchor, e.name); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO knowledge_files (anchor_id, name, size, fingerprint, pipeline, blob_key, failure, setbacks, tried_at,
			version, standby_key, due_at, reextraction_failure)
		VALUES ($1, $2, $3, $4, $5, NULLIF($6, ''), $7, $8, $9, $10, NULLIF($11, ''), NULLIF(CAST($12 AS BIGINT), 0), $13)
		ON CONFLICT (anchor_id, name) DO UPDATE SET
			size = $3, fingerprint = $4, pipeline = $5, blob_key = NULLIF($6, ''), failure = $7, setbacks = $8, tried_at = $9,
			version = $10, standby_key = excluded.standby_key, due_at = excluded.due_at, reextraction_failure = $13`,
		anchor, e.name, e.size, e.fingerprint, e.pipeline, e.key, e.failure, e.retryCount, e.triedAt,
		e.version, e.standbyKey, e.dueAt, e.reextractionFailure)
	return err
}

// compareAndSaveEntry replaces a file's row with e. It returns errChanged unless the row has the file version and the
// texts of expected.
func compareAndSaveEntry(ctx context.Context, tx *db.Tx, anchor string, expected, e entry) error {
	// An UPDATE, so that the row is locked until the commit.
	rowCount, err := tx.Exec(ctx, `
		UPDATE knowledge_files SET size = size WHERE anchor_id = $1 AND name = $2 AND size = $3 AND fingerprint = $4
			AND COALESCE(blob_key, '') = $5 AND COALESCE(standby_key, '') = $6`,
		anchor, expected.name, expected.size, expected.fingerprint, expected.key, expected.standbyKey)
	if rowCount == 0 {
		return cmp.Or(err, errChanged)
	}
	return saveEntry(ctx, tx, anchor, e)
}

func (l *IndexManager) removeEntries(ctx context.Context, anchor string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return l.cfg.DB.Write(ctx, func(tx *db.Tx) error {
		for _, name := range names {
			if err := releaseText(ctx, tx, anchor, name); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, `DELETE FROM knowledge_files WHERE anchor_id = $1 AND name = $2`, anchor, name)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// releaseText marks the texts that a file's row references as candidates for DeleteUnreferenced.
func releaseText(ctx context.Context, tx *db.Tx, anchor, name string) error {
	_, err := tx.Exec(ctx, `
		UPDATE knowledge_texts SET holder = NULL
		WHERE blob_key IN (SELECT blob_key FROM knowledge_files WHERE anchor_id = $1 AND name = $2
			UNION SELECT standby_key FROM knowledge_files WHERE anchor_id = $1 AND name = $2)`, anchor, name)
	return err
}

// reserveText records that the blob key may be about to be written. It fails if anchor has been deleted.
func (l *IndexManager) reserveText(ctx context.Context, anchor, key string) error {
	_, err := l.cfg.DB.Exec(ctx, `
		INSERT INTO knowledge_texts (blob_key, holder) VALUES ($1, $2)
		ON CONFLICT (blob_key) DO UPDATE SET holder = $2`, key, anchor)
	return err
}

// findText fills in e from the stored text with its key, and reports whether there is one.
func (l *IndexManager) findText(ctx context.Context, e *entry) (bool, error) {
	err := l.cfg.DB.QueryRow(ctx, `
		SELECT t.pages, t.sections, t.notes, t.english, COALESCE(v.complete, FALSE)
		FROM knowledge_texts t LEFT JOIN knowledge_vectors v ON v.text_key = t.blob_key AND v.embedder = $2
		WHERE t.blob_key = $1 AND t.pages > 0`, e.key, l.embedderTag).
		Scan(&e.pages, &e.sections, &e.notes, &e.english, &e.embedded)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// selectStoredText sets e's key and version to those of a stored text with contentHash under prefix, if there is one. It
// prefers complete vectors, and then e.version.
func (l *IndexManager) selectStoredText(ctx context.Context, e *entry, prefix, contentHash string) error {
	scanRow := func(row db.Row) (text entry, err error) {
		err = row.Scan(&text.key, &text.version)
		return text, err
	}
	texts, err := db.Collect(ctx, l.cfg.DB, scanRow, `
		SELECT t.blob_key, t.version
		FROM knowledge_texts t LEFT JOIN knowledge_vectors v ON v.text_key = t.blob_key AND v.embedder = $2
		WHERE substr(t.blob_key, length(t.blob_key) - 63) = $1 AND t.pages > 0
		ORDER BY COALESCE(v.complete, FALSE) DESC, t.version = $3 DESC`, contentHash, l.embedderTag, e.version)
	for _, text := range texts {
		if strings.HasPrefix(text.key, prefix) {
			e.key, e.version = text.key, text.version
			break
		}
	}
	return err
}

// saveText records that e's text is stored.
func saveText(ctx context.Context, tx *db.Tx, anchor string, e entry) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO knowledge_texts (blob_key, holder, pages, notes, sections, english, version, table_schemas)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (blob_key) DO UPDATE SET holder = $2, pages = $3, notes = $4, sections = $5, english = $6, version = $7,
			table_schemas = COALESCE(NULLIF($8, ''), knowledge_texts.table_schemas)`,
		e.key, anchor, e.pages, e.notes, e.sections, e.english, e.version, e.tableSchemas)
	return err
}

// saveIndexed records that e's text is stored, that the file references it, and whether vectors or a re-extraction are
// pending.
func (l *IndexManager) saveIndexed(ctx context.Context, f Source, e entry) error {
	l.scheduleIfOutdated(&e)
	return l.cfg.DB.Write(ctx, func(tx *db.Tx) error {
		err := saveText(ctx, tx, f.Anchor, e)
		if err == nil && l.shouldEmbed(f.Mode, f.Mode.applyToEntries([]entry{e})[0]) {
			_, err = tx.Exec(ctx, `
				INSERT INTO knowledge_vectors (text_key, embedder, complete) VALUES ($1, $2, FALSE)
				ON CONFLICT DO NOTHING`, e.key, l.embedderTag)
		}
		if err != nil {
			return err
		}
		return saveEntry(ctx, tx, f.Anchor, e)
	})
}

// markLost records that the blob key is missing, which makes the files that reference it pending.
func (l *IndexManager) markLost(ctx context.Context, key string) error {
	_, err := l.cfg.DB.Exec(ctx, `UPDATE knowledge_texts SET pages = 0 WHERE blob_key = $1`, key)
	return err
}

const (
	unreferencedTextsQuery  = `SELECT blob_key FROM knowledge_texts WHERE holder IS NULL`
	referencingAnchorsQuery = `SELECT anchor_id FROM knowledge_files WHERE blob_key = $1 OR standby_key = $1`
)

// NewCleanupJob returns the job that runs DeleteUnreferenced while any text is unreferenced.
func (l *IndexManager) NewCleanupJob() jobqueue.Kind {
	return jobqueue.NewSingleton("delete_unreferenced_texts", unreferencedTextsQuery, nil, l.DeleteUnreferenced)
}

// reassignText assigns the text key to an anchor that references it, and reports whether one exists. If none does, the text
// is marked as not stored, so that no new reference is made to a blob about to be deleted.
func (l *IndexManager) reassignText(ctx context.Context, key string) (isReferenced bool, err error) {
	err = l.cfg.DB.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, `
			UPDATE knowledge_texts SET holder = (`+referencingAnchorsQuery+` LIMIT 1)
			WHERE blob_key = $1 AND EXISTS (`+referencingAnchorsQuery+`)`, key)
		if isReferenced = n > 0; isReferenced || err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `UPDATE knowledge_texts SET holder = NULL, pages = 0 WHERE blob_key = $1`, key)
		return err
	})
	return isReferenced, err
}

// deleteText deletes the row of key, unless another server has reserved it in the meantime.
func (l *IndexManager) deleteText(ctx context.Context, key string) error {
	_, err := l.cfg.DB.Exec(ctx, `
		DELETE FROM knowledge_texts WHERE blob_key = $1 AND holder IS NULL
			AND NOT EXISTS (`+referencingAnchorsQuery+`)`, key)
	return err
}
