package session

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"roost/internal/knowledge/search"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// ClientResults identifies a request with the results of tool calls that an API client ran.
type ClientResults struct {
	CallTurn      Turn   // the turn that ended with the calls
	EndUserDigest string // as in Thread, since one credential may serve many end users
	ResultsDigest string // of the results
	RequestDigest string // of the complete request
}

// HasClientResults reports whether input is from PrepareClientResults.
func (input Input) HasClientResults() bool { return input.Type == Answer && input.Approve == nil }

// PrepareClientResults returns the input that continues the exchange of r.CallTurn, in a session of r's end user, and of
// the owner and agent of address. If the same request is running or has succeeded, the input repeats it. If it failed, the
// input retries it. The error is ErrNotFound if there is no such session, or if it has continued differently.
func (s *Store) PrepareClientResults(ctx context.Context, address Address, r ClientResults) (input Input, err error) {
	var state Type
	var lastRequestID string
	err = s.DB.QueryRow(ctx, `
		SELECT t.input_seq, t.state, COALESCE(t.request_id, ''), NOT t.recallable FROM sessions s JOIN turns t ON t.session_id = s.id
		WHERE s.id = $1 AND s.anchor_id = $2 AND s.owner = $3 AND s.end_user_digest = $4 ORDER BY t.input_seq DESC LIMIT 1`,
		r.CallTurn.SessionID, address.Agent.Anchor.ID, address.Owner, r.EndUserDigest).
		Scan(&input.AskInputSeq, &state, &lastRequestID, &input.SkipRecall)
	if errors.Is(err, sql.ErrNoRows) {
		return input, ErrNotFound
	} else if err != nil {
		return input, err
	}
	resultsPrefix := fmt.Sprintf("results/%d/%s/", r.CallTurn.InputSeq, r.ResultsDigest)
	requestPrefix := resultsPrefix + r.RequestDigest + "/"
	isFirstAttempt := input.AskInputSeq == r.CallTurn.InputSeq && state == Complete
	isRetry := strings.HasPrefix(lastRequestID, resultsPrefix) && (state == Failed || state == Interrupted)
	switch input.Type = Answer; {
	case isFirstAttempt || isRetry:
		input.RequestID = fmt.Sprint(requestPrefix, input.AskInputSeq)
	case strings.HasPrefix(lastRequestID, requestPrefix):
		input.RequestID = lastRequestID
	default:
		return input, ErrNotFound
	}
	return input, nil
}

// checkClientResults fails if the session has had another turn since PrepareClientResults returned input.
func checkClientResults(ctx context.Context, tx *db.Tx, sessionID string, input Input) error {
	var lastInputSeq int64
	err := tx.QueryRow(ctx, `SELECT MAX(input_seq) FROM turns WHERE session_id = $1`, sessionID).Scan(&lastInputSeq)
	if err == nil && lastInputSeq != input.AskInputSeq {
		return apperr.Conflict.New("Another request has already continued from these tool calls.")
	}
	return err
}

// ListExchangeSources returns the distinct sources of t and of the earlier turns of its exchange.
func (s *Store) ListExchangeSources(ctx context.Context, t Turn) (sources []search.Passage, err error) {
	groups, err := db.Collect(ctx, s.DB, func(row db.Row) (group []search.Passage, err error) {
		var encoded []byte
		if err = row.Scan(&encoded); err == nil {
			err = json.Unmarshal(encoded, &group)
		}
		return group, err
	}, `
		SELECT sources FROM events WHERE session_id = $1 AND input_seq <= $2 AND sources <> '' AND seq > (
		    SELECT MAX(input_seq) FROM turns WHERE session_id = $1 AND input_seq <= $2 AND is_question)
		ORDER BY seq`, t.SessionID, t.InputSeq)
	cited := map[string]bool{}
	for _, group := range groups {
		for _, p := range group {
			if !cited[p.ChunkID] {
				cited[p.ChunkID], sources = true, append(sources, p)
			}
		}
	}
	return sources, err
}
