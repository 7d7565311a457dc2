package session

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"math"
	"slices"
	"strings"

	"roost/internal/platform/db"
)

// Replay returns the events of t's exchange up to and including t, preceded by those of up to earlierCount exchanges. An
// exchange is a User event and all that follows from it. If the range reaches the summarised part, summary replaces that
// part.
func (s *Store) Replay(ctx context.Context, t Turn, earlierCount int) (rows []Row, summary string, err error) {
	from, summary, err := s.GetReplayStart(ctx, t, earlierCount)
	if err != nil {
		return nil, "", err
	}
	rows, err = s.ReplayFrom(ctx, t, from)
	return rows, summary, err
}

// GetReplayStart returns the sequence number at which Replay starts, and its summary.
func (s *Store) GetReplayStart(ctx context.Context, t Turn, earlierCount int) (from int64, summary string, err error) {
	// Each exchange uses a sequence number, so counting is skipped when earlierCount exceeds the numbers available.
	var summaryEnd int64
	err = s.DB.QueryRow(ctx, `
		SELECT summary, summary_end, COALESCE(CASE WHEN $2 - summary_end >= $3 THEN (
		           SELECT input_seq FROM turns WHERE session_id = $1 AND input_seq BETWEEN summary_end AND $2 AND is_question
		           ORDER BY input_seq DESC LIMIT 1 OFFSET $3) END, 0)
		FROM sessions WHERE id = $1`, t.SessionID, t.InputSeq, earlierCount).Scan(&summary, &summaryEnd, &from)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrTurnGone
	}
	if from > 0 {
		summary = ""
	}
	return max(from, summaryEnd), summary, err
}

// ReplayFrom returns the events of the turns with input sequence numbers in [from, t.InputSeq]. Rows are grouped by turn,
// have no sources, and include deltas only for t.
func (s *Store) ReplayFrom(ctx context.Context, t Turn, from int64) ([]Row, error) {
	rows, err := db.Collect(ctx, s.DB, scanRow, `
		SELECT seq, input_seq, created_at, body, '' FROM events
		WHERE session_id = $1 AND seq >= $2 AND input_seq BETWEEN $2 AND $3 AND (type <> 'delta' OR input_seq = $3)
		ORDER BY seq`, t.SessionID, from, t.InputSeq)
	// A queued message has a sequence number inside the range of the previous turn.
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.InputSeq, b.InputSeq) })
	return rows, err
}

// SaveSummary stores the summary that replaces, in Replay, the exchanges before sequence number end.
func (s *Store) SaveSummary(ctx context.Context, sessionID, summary string, end int64) error {
	_, err := s.DB.Exec(ctx, `UPDATE sessions SET summary = $2, summary_end = $3 WHERE id = $1 AND summary_end <= $3`,
		sessionID, strings.ReplaceAll(strings.ToValidUTF8(summary, ""), "\x00", ""), end)
	return err
}

// Range selects rows of a session.
type Range struct {
	After, Before int64 // exclusive sequence numbers; a zero Before is unbounded
	Backward      bool  // the newest first
	Deltas        bool  // include those of turns that have ended, whose Assistant events repeat them
}

// ListRows returns up to limit of a session's events, as clients see them.
func (s *Store) ListRows(ctx context.Context, sessionID string, r Range, limit int) ([]Row, error) {
	order := "ASC"
	if r.Backward {
		order = "DESC"
	}
	rows, err := db.Collect(ctx, s.DB, scanRow, `
		SELECT seq, input_seq, created_at, body, sources FROM events
		WHERE session_id = $1 AND seq > $2 AND seq < $3
		  AND ($4 OR type <> 'delta' OR input_seq IN (SELECT input_seq FROM turns WHERE session_id = $1 AND state = 'open'))
		ORDER BY seq `+order+` LIMIT $5`, sessionID, r.After, cmp.Or(r.Before, math.MaxInt64), r.Deltas, limit)
	for i := range rows {
		e := &rows[i].Event
		e.Native, e.Exposure = nil, nil
		if e.Type == Context {
			e.Text = "" // it repeats the message and the sources
		} else if e.IsServerPrompt {
			*e = Event{Type: Start}
		}
	}
	return rows, err
}

func scanRow(row db.Row) (r Row, err error) {
	var body, sources []byte
	if err := row.Scan(&r.Seq, &r.InputSeq, &r.CreatedAt, &body, &sources); err != nil {
		return r, err
	}
	if err := json.Unmarshal(body, &r.Event); err != nil || len(sources) == 0 {
		return r, err
	}
	err = json.Unmarshal(sources, &r.Event.Sources)
	return r, err
}

// ListTurnBoundaries returns the User and terminal events of all turns before t, summarised or not, in no order.
func (s *Store) ListTurnBoundaries(ctx context.Context, t Turn) ([]Row, error) {
	return db.Collect(ctx, s.DB, scanRow, `
		SELECT seq, input_seq, created_at, body, '' FROM events
		WHERE session_id = $1 AND input_seq < $2 AND type IN ('user', 'complete', 'ask', 'interrupted', 'failed')`,
		t.SessionID, t.InputSeq)
}

// HasAttachment reports whether any message of the session, queued ones included, has an attachment with this name. It
// ignores case, as some file systems do.
func (s *Store) HasAttachment(ctx context.Context, sessionID, name string) (bool, error) {
	rows, err := db.Collect(ctx, s.DB, scanRow,
		`SELECT seq, input_seq, created_at, body, '' FROM events WHERE session_id = $1 AND type = 'user'`, sessionID)
	return slices.ContainsFunc(rows, func(row Row) bool {
		return slices.ContainsFunc(row.Event.Attachments, func(a Attachment) bool { return strings.EqualFold(a.Name, name) })
	}), err
}
