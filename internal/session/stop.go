package session

import (
	"context"

	"roost/internal/platform/db"
)

// StopTopic is published when a turn is asked to stop, so that its server calls ListLeasedTurns.
const StopTopic db.Topic = "turn-stopped"

func scanTurn(row db.Row) (t Turn, err error) {
	err = row.Scan(&t.SessionID, &t.InputSeq)
	return t, err
}

// StopRunning requests a stop of the session's first open turn, on any server, and returns that turn if there is one.
func (s *Store) StopRunning(ctx context.Context, sessionID string) ([]Turn, error) {
	return s.stopTurns(ctx, `session_id = $1 AND input_seq = (SELECT MIN(input_seq) FROM turns WHERE session_id = $1 AND state = 'open')`, sessionID)
}

// StopSession requests a stop of all open turns of sessionID.
func (s *Store) StopSession(ctx context.Context, sessionID string) ([]Turn, error) {
	return s.stopTurns(ctx, `session_id = $1`, sessionID)
}

// StopAnchor requests a stop of all open turns of anchorID.
func (s *Store) StopAnchor(ctx context.Context, anchorID string) ([]Turn, error) {
	return s.stopTurns(ctx, `session_id IN (SELECT id FROM sessions WHERE anchor_id = $1)`, anchorID)
}

// StopSender requests a stop of the open turns started by userID, their keys or their apps.
func (s *Store) StopSender(ctx context.Context, userID int64) ([]Turn, error) {
	return s.stopTurns(ctx, `sender_id = $1`, userID)
}

func (s *Store) stopTurns(ctx context.Context, condition string, id any) (turns []Turn, err error) {
	err = s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		turns, err = db.Collect(ctx, tx, scanTurn,
			`UPDATE turns SET stopping = TRUE WHERE state = 'open' AND `+condition+` RETURNING session_id, input_seq`, id)
		return err
	})
	if len(turns) > 0 {
		s.DB.Publish(StopTopic, "")
	}
	return turns, err
}

// ListLeasedTurns returns the open turns that this server leases, and whether each may continue.
func (s *Store) ListLeasedTurns(ctx context.Context) (map[Turn]bool, error) {
	mayContinue := map[Turn]bool{}
	_, err := db.Collect(ctx, s.DB, func(row db.Row) (t Turn, err error) {
		var stopping bool
		err = row.Scan(&t.SessionID, &t.InputSeq, &stopping)
		mayContinue[t] = !stopping
		return t, err
	}, `SELECT session_id, input_seq, stopping FROM turns WHERE holder = $1`, s.LeaseOwner)
	return mayContinue, err
}

// ReleaseTurn gives up this server's lease on t, which makes t an orphan.
func (s *Store) ReleaseTurn(ctx context.Context, t Turn) error {
	_, err := s.DB.Exec(ctx, `UPDATE turns SET holder = NULL WHERE session_id = $1 AND input_seq = $2 AND holder = $3`,
		t.SessionID, t.InputSeq, s.LeaseOwner)
	return err
}

// OrphanedSessionsQuery selects the ID of each session that has an open turn whose server has died.
const OrphanedSessionsQuery = `SELECT DISTINCT session_id FROM turns WHERE state = 'open' AND holder IS NULL`

// ListOrphans returns the open turns of a session whose server has died.
func (s *Store) ListOrphans(ctx context.Context, sessionID string) ([]Turn, error) {
	return db.Collect(ctx, s.DB, scanTurn,
		`SELECT session_id, input_seq FROM turns WHERE session_id = $1 AND state = 'open' AND holder IS NULL`, sessionID)
}

// EndOrphan is Append for an orphan, and its last event must be terminal. Exactly one concurrent server succeeds.
func (s *Store) EndOrphan(ctx context.Context, t Turn, events ...Event) error {
	return s.appendEvents(ctx, "", t, events)
}
