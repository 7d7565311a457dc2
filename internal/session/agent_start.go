package session

import (
	"context"

	"roost/internal/platform/db"
)

// These functions query a session in which the agent sends the first message.

// CountFailedStarts returns a session's turn count if every turn failed or was interrupted, and otherwise zero.
func CountFailedStarts(ctx context.Context, q db.Querier, address Address) (turnCount int, err error) {
	err = q.QueryRow(ctx, `
		SELECT CASE WHEN COUNT(*) = COUNT(*) FILTER (WHERE state IN ('failed', 'interrupted')) THEN COUNT(*) ELSE 0 END
		FROM turns WHERE session_id = (SELECT id FROM sessions`+whereAlias+`)`, address.Agent.Anchor.ID, address.Owner, address.Name).Scan(&turnCount)
	return turnCount, err
}

// HasUserReply reports whether sessionID has a user message that follows a completed turn and is no longer queued.
func HasUserReply(ctx context.Context, q db.Querier, sessionID string) (replied bool, err error) {
	err = q.QueryRow(ctx, `SELECT EXISTS (
		SELECT 1 FROM turns t JOIN events e ON e.session_id = t.session_id AND e.seq = t.input_seq
		WHERE t.session_id = $1 AND t.is_question AND e.body NOT LIKE '%"cue":true%'
		  AND EXISTS (SELECT 1 FROM turns WHERE session_id = $1 AND state = 'complete' AND input_seq < t.input_seq)
		  AND NOT EXISTS (SELECT 1 FROM turns WHERE session_id = $1 AND state = 'open' AND input_seq < t.input_seq))`,
		sessionID).Scan(&replied)
	return replied, err
}
