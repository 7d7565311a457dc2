package session

import (
	"context"

	"roost/internal/platform/db"
)

// AdvanceObservedSeq moves the observation watermark of a session from seq from to seq to. It reports false if the
// session is deleted or its watermark is no longer from.
func AdvanceObservedSeq(ctx context.Context, tx *db.Tx, sessionID string, from, to int64) (advanced bool, err error) {
	rowCount, err := tx.Exec(ctx, `UPDATE sessions SET observed_seq = $3 WHERE id = $1 AND observed_seq = $2`, sessionID, from, to)
	return rowCount > 0, err
}

// SkipObservation moves the observation watermark to the end of a session, which fails a concurrent AdvanceObservedSeq.
func SkipObservation(ctx context.Context, tx *db.Tx, sessionID string) error {
	_, err := tx.Exec(ctx, `UPDATE sessions SET observed_seq = last_seq WHERE id = $1`, sessionID)
	return err
}

// ExcludeFromRecall hides the input of turn t from memory search and from the observer.
func ExcludeFromRecall(ctx context.Context, tx *db.Tx, t Turn) error {
	_, err := tx.Exec(ctx, `UPDATE turns SET recallable = FALSE WHERE session_id = $1 AND input_seq = $2`, t.SessionID, t.InputSeq)
	return err
}

// LockIfRecallable reports whether turn t exists and is not excluded from recall, and if so locks its row in tx.
func LockIfRecallable(ctx context.Context, tx *db.Tx, t Turn) (recallable bool, err error) {
	rowCount, err := tx.Exec(ctx, `UPDATE turns SET recallable = TRUE WHERE session_id = $1 AND input_seq = $2 AND recallable`,
		t.SessionID, t.InputSeq)
	return rowCount > 0, err
}
