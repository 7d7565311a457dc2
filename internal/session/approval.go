package session

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

var errNoPendingApproval = apperr.Conflict.New("No tool call in this session is waiting for approval.")

// findAskingTurn returns the InputSeq of the turn whose question answer applies to. That must be the session's last turn,
// so a question is answered at most once. An approval that names no turn may be the retry of an earlier one, so it
// applies only to the first question after a user's message.
func findAskingTurn(ctx context.Context, q db.Querier, sessionID string, answer Input) (inputSeq int64, err error) {
	var state Type
	var followsMessage bool
	err = q.QueryRow(ctx, `SELECT state, input_seq, is_question FROM turns WHERE session_id = $1 ORDER BY input_seq DESC LIMIT 1`,
		sessionID).Scan(&state, &inputSeq, &followsMessage)
	switch {
	case errors.Is(err, sql.ErrNoRows), err == nil && state != Ask:
		return 0, errNoPendingApproval
	case err != nil:
		return 0, err
	case answer.AskInputSeq != 0 && answer.AskInputSeq != inputSeq:
		return 0, apperr.Conflict.New("That question has been superseded: a newer one is waiting for approval.")
	case answer.AskInputSeq == 0 && *answer.Approve && !followsMessage:
		return 0, apperr.Conflict.New("An earlier question was already answered, and another is waiting. To approve it, " +
			"send the 'inputSeq' of the reply that asked it ('input_seq' on /api/v1).")
	}
	return inputSeq, nil
}

// GetPendingAsk returns the Ask event that answer applies to, or the error with which Begin would reject answer.
func (s *Store) GetPendingAsk(ctx context.Context, sessionID string, answer Input) (Event, error) {
	inputSeq, err := findAskingTurn(ctx, s.DB, sessionID, answer)
	if err != nil {
		return Event{}, err
	}
	row, err := scanRow(s.DB.QueryRow(ctx, `
		SELECT seq, input_seq, created_at, body, sources FROM events
		WHERE session_id = $1 AND seq > $2 AND input_seq = $2 AND type = 'ask'`, sessionID, inputSeq))
	if errors.Is(err, sql.ErrNoRows) { // the session was deleted between the two reads
		err = ErrNotFound
	}
	return row.Event, err
}

// auditAnswer audits the answer to a session's last approval request. It records tool names but not arguments, which are
// part of a private chat.
func auditAnswer(ctx context.Context, tx *db.Tx, t Turn, approved bool) error {
	c := audit.Change{Action: audit.ApprovalDenied}
	if approved {
		c.Action = audit.ApprovalGranted
	}
	var body []byte
	err := tx.QueryRow(ctx, `
		SELECT s.workspace_id, s.agent_id, COALESCE(NULLIF(s.agent_slug, ''), s.agent_name), e.body
		FROM sessions s JOIN events e ON e.session_id = s.id WHERE s.id = $1 AND e.type = 'ask' ORDER BY e.seq DESC LIMIT 1`,
		t.SessionID).Scan(&c.WorkspaceID, &c.Target.ID, &c.Target.Name, &body)
	if err != nil {
		return err
	}
	var ask Event
	if err := json.Unmarshal(body, &ask); err != nil {
		return err
	}
	var tools []string
	for _, a := range ask.Approvals {
		tools = append(tools, a.Call.Name)
	}
	c.Details = audit.Details{"tools": strings.Join(tools, " "), "session": t.SessionID}
	return audit.Record(ctx, tx, c)
}
