package memory

import (
	"context"

	"roost/internal/platform/db"
	"roost/internal/session"
)

// Merge replaces sources, which ListReplaceable returned, with merged. The original observations remain as its hidden
// parts. When a part's session is deleted the merge is too, and the other parts are recalled again.
func (s *Store) Merge(ctx context.Context, tx *db.Tx, scope Scope, merged Observation, sources []Observation) error {
	id, err := s.insertObservation(ctx, tx, scope, scope.getVisibility(), merged)
	if err != nil {
		return err
	}
	for _, old := range sources {
		partCount, err := tx.Exec(ctx, `UPDATE observations SET merged_into = $2 WHERE merged_into = $1`, old.ID, id)
		if err != nil {
			return err
		}
		if partCount > 0 { // old was itself a merge, and its parts have been reassigned
			_, err = tx.Exec(ctx, `DELETE FROM observations WHERE id = $1`, old.ID)
		} else {
			_, err = tx.Exec(ctx, `UPDATE observations SET merged_into = $2 WHERE id = $1`, old.ID, id)
		}
		if err != nil {
			return err
		}
		if err := invalidateBlock(ctx, tx, scope, old.serial); err != nil {
			return err
		}
	}
	return nil
}

// ListParts returns the original observations that merged replaces, newest first, or none if it is not a merge. Parts from
// before an edit of merged have empty content.
func (s *Store) ListParts(ctx context.Context, merged Observation) ([]Observation, error) {
	return listParts(ctx, s.DB, merged.ID)
}

func listParts(ctx context.Context, q db.Querier, id string) ([]Observation, error) {
	return db.Collect(ctx, q, scanObservation, selectObservations+`WHERE merged_into = $1 ORDER BY serial DESC`, id)
}

// DeleteSessionObservations deletes the observations from sessionID, and every merge that includes one. Call it before
// deleting the session.
func (s *Store) DeleteSessionObservations(ctx context.Context, anchorID, sessionID string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		// Moving the watermark invalidates an observer's pending work. Locking the rows waits for a committing merge.
		if err := session.SkipObservation(ctx, tx, sessionID); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE observations SET seqs = seqs WHERE session_id = $1`, sessionID); err != nil {
			return err
		}
		if err := deleteMerges(ctx, tx, Scope{Anchor: anchorID}, `session_id = $1`, sessionID); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `DELETE FROM observations WHERE session_id = $1`, sessionID)
		return err
	})
}

// deleteMerges deletes each merge that has a part matching condition, with value as $1. A snapshot that included one is
// rebuilt, so that it does not lose the other parts.
func deleteMerges(ctx context.Context, tx *db.Tx, scope Scope, condition, value string) error {
	merges := `(SELECT merged_into FROM observations WHERE ` + condition + `)`
	changed, err := db.Collect(ctx, tx, scanObservation, selectObservations+`WHERE id IN `+merges+` OR merged_into IN `+merges, value)
	if err != nil || len(changed) == 0 {
		return err
	}
	_, err = tx.Exec(ctx, `DELETE FROM memory_briefs
		WHERE session_id IN (SELECT session_id FROM memory_briefs WHERE observation_id IN `+merges+`)`, value)
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `DELETE FROM observations WHERE id IN `+merges+` OR content = '' AND merged_into IN `+merges, value)
	for _, o := range changed {
		if err == nil {
			err = invalidateBlock(ctx, tx, scope, o.serial)
		}
	}
	return err
}

// clearParts deletes the content of the parts of merge id. They then only link it to their sessions.
func clearParts(ctx context.Context, tx *db.Tx, id string) error {
	const parts = `(SELECT id FROM observations WHERE merged_into = $1)`
	for _, statement := range []string{
		`DELETE FROM memory_vectors WHERE observation_id IN ` + parts,
		`DELETE FROM memory_briefs WHERE observation_id IN ` + parts,
		`UPDATE observations SET content = '' WHERE merged_into = $1`,
	} {
		if _, err := tx.Exec(ctx, statement, id); err != nil {
			return err
		}
	}
	return nil
}

// LockIfUnchanged locks the row of o, and reports whether it still has o's content. Unless allowMerged is set, a row that
// has become a part of a merged observation counts as changed.
func LockIfUnchanged(ctx context.Context, tx *db.Tx, o Observation, allowMerged bool) (bool, error) {
	rowCount, err := tx.Exec(ctx, `UPDATE observations SET seqs = seqs WHERE id = $1 AND content = $2 AND (merged_into IS NULL OR $3)`,
		o.ID, o.Content, allowMerged)
	return rowCount > 0, err
}
