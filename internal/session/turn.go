package session

import (
	"context"
	"database/sql"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"strconv"

	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// Turn identifies the handling of one input.
type Turn struct {
	SessionID string
	InputSeq  int64
}

// ID returns the turn's client-facing identifier.
func (t Turn) ID() string { return t.SessionID + ":" + strconv.FormatInt(t.InputSeq, 10) }

// MaxQueued bounds the turns that may be open in one session.
const MaxQueued = 256

// ErrTurnGone means that a turn was ended by another server, or that its session was deleted.
var ErrTurnGone = errors.New("session: the turn is no longer open on this server")

// Input is a message or an answer from a user.
type Input struct {
	Event              // a User or Answer event
	RequestID   string // idempotency key: a repeat returns the original input
	SenderID    int64  // the user who sent it, or who created the key or app that did
	AskInputSeq int64  // for an Answer: the InputSeq of the turn that asked, or 0 if the sender omits it
	Greeting    string // the agent's first message; recorded only before a session's first input
	SkipRecall  bool   // memory has already seen this input, so it neither indexes nor observes the turn
}

// BeginResult is the outcome of Begin.
type BeginResult struct {
	Turn
	Repeat           bool // the input already existed, and nothing was recorded
	Queued           bool // the turn must wait until FindPreviousOpenTurn finds none
	GreetingRecorded bool
}

// Begin durably records an input, and opens its turn under this server's lease.
func (s *Store) Begin(ctx context.Context, address Address, input Input) (result BeginResult, err error) {
	encoded, err := encodeEvents(input.Event, Event{Type: Assistant, Text: input.Greeting})
	if err != nil {
		return result, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		if input.Type == User {
			result.SessionID, err = s.findOrCreateSession(ctx, tx, &address, input.Text)
		} else if result.SessionID, err = findSessionID(ctx, tx, address); errors.Is(err, ErrNotFound) {
			err = errNoPendingApproval
		}
		if err != nil {
			return err
		}
		if result.InputSeq, err = lockAndFindRepeat(ctx, tx, result.SessionID, input.RequestID); err != nil || result.InputSeq > 0 {
			result.Repeat = true
			return err // an empty commit still waits until the existing input is durable
		}
		// Allocating the sequence number locks the session's row, which orders its inputs across servers.
		if result.InputSeq, err = s.allocateSeqs(ctx, tx, result.SessionID, 1, ""); err != nil {
			return err
		}
		if result.GreetingRecorded = result.InputSeq == 1 && input.Greeting != ""; result.GreetingRecorded {
			if err := s.insertEvents(ctx, tx, Turn{result.SessionID, 0}, 1, encoded[1:]); err != nil {
				return err
			}
			if result.InputSeq, err = s.allocateSeqs(ctx, tx, result.SessionID, 1, ""); err != nil {
				return err
			}
		}
		if result.Queued, err = checkInput(ctx, tx, result.Turn, input); err != nil {
			return err
		}
		if _, err = tx.Exec(ctx, `
			INSERT INTO turns (session_id, input_seq, is_question, state, holder, request_id, created_at, sender_id, recallable)
			VALUES ($1, $2, $3, 'open', $4, NULLIF($5, ''), $6, $7, $8)`,
			result.SessionID, result.InputSeq, input.Type == User, s.LeaseOwner, input.RequestID, s.Now().UnixMilli(), input.SenderID,
			!address.Thread.isRepeat && !input.SkipRecall); err != nil {
			return err
		}
		if input.Approve != nil {
			if err := auditAnswer(ctx, tx, result.Turn, *input.Approve); err != nil {
				return err
			}
		}
		return s.insertEvents(ctx, tx, result.Turn, result.InputSeq, encoded[:1])
	})
	return result, err
}

// FindInputSeq returns the sequence number of the input with requestID in sessionID, or 0 if there is none.
func (s *Store) FindInputSeq(ctx context.Context, sessionID, requestID string) (int64, error) {
	return findInputSeq(ctx, s.DB, sessionID, requestID)
}

func lockAndFindRepeat(ctx context.Context, tx *db.Tx, sessionID, requestID string) (int64, error) {
	if requestID != "" {
		if _, err := tx.Exec(ctx, `UPDATE sessions SET last_seq = last_seq WHERE id = $1`, sessionID); err != nil {
			return 0, err
		}
	}
	return findInputSeq(ctx, tx, sessionID, requestID)
}

func findInputSeq(ctx context.Context, q db.Querier, sessionID, requestID string) (seq int64, err error) {
	if requestID != "" {
		err = q.QueryRow(ctx, `SELECT COALESCE(MAX(input_seq), 0) FROM turns WHERE session_id = $1 AND request_id = $2`,
			sessionID, requestID).Scan(&seq)
	}
	return seq, err
}

// checkInput checks whether the session accepts input now, and reports whether its turn is queued.
func checkInput(ctx context.Context, tx *db.Tx, t Turn, input Input) (queued bool, err error) {
	if input.HasClientResults() {
		return false, checkClientResults(ctx, tx, t.SessionID, input)
	} else if input.Type == Answer {
		_, err := findAskingTurn(ctx, tx, t.SessionID, input)
		return false, err
	}
	var openCount int
	err = tx.QueryRow(ctx, `SELECT COUNT(*) FROM turns WHERE session_id = $1 AND state = 'open'`, t.SessionID).Scan(&openCount)
	if err == nil && openCount >= MaxQueued {
		err = apperr.RateLimited.New("This session already has %d messages waiting for an answer.", MaxQueued)
	}
	return openCount > 0, err
}

// FindPreviousOpenTurn returns the nearest open turn before t, if there is one.
func (s *Store) FindPreviousOpenTurn(ctx context.Context, t Turn) (previous Turn, found bool, err error) {
	var seq sql.NullInt64
	err = s.DB.QueryRow(ctx, `SELECT MAX(input_seq) FROM turns WHERE session_id = $1 AND state = 'open' AND input_seq < $2`,
		t.SessionID, t.InputSeq).Scan(&seq)
	return Turn{t.SessionID, seq.Int64}, seq.Valid, err
}

// Append durably adds events to a turn that this server leases. If the last is terminal, it closes the turn.
func (s *Store) Append(ctx context.Context, t Turn, events ...Event) error {
	return s.appendEvents(ctx, s.LeaseOwner, t, events)
}

func (s *Store) appendEvents(ctx context.Context, leaseOwner string, t Turn, events []Event) error {
	encoded, err := encodeEvents(events...)
	if err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		lastSeq, err := s.allocateSeqs(ctx, tx, t.SessionID, len(events), events[len(events)-1].AnswerDigest)
		if errors.Is(err, ErrNotFound) {
			return ErrTurnGone
		} else if err != nil {
			return err
		}
		if err := fenceTurn(ctx, tx, leaseOwner, t, events[len(events)-1]); err != nil {
			return err
		}
		return s.insertEvents(ctx, tx, t, lastSeq-int64(len(events))+1, encoded)
	})
}

// fenceTurn fails unless t is open under leaseOwner ("" for an orphan), and closes t if e is terminal.
func fenceTurn(ctx context.Context, tx *db.Tx, leaseOwner string, t Turn, e Event) (err error) {
	const whereLeased = ` WHERE session_id = $1 AND input_seq = $2 AND state = 'open' AND COALESCE(holder, '') = $3`
	var n int64
	if e.Type.IsTerminal() {
		n, err = tx.Exec(ctx, `UPDATE turns SET holder = NULL, state = $4, recallable = recallable AND $5`+whereLeased,
			t.SessionID, t.InputSeq, leaseOwner, string(e.Type), e.Memory != definition.MemoryOff)
	} else {
		err = tx.QueryRow(ctx, `SELECT COUNT(*) FROM turns`+whereLeased, t.SessionID, t.InputSeq, leaseOwner).Scan(&n)
	}
	if err == nil && n == 0 {
		return ErrTurnGone
	}
	return err
}

// allocateSeqs allocates count sequence numbers, and returns the last. If answerDigest is empty, no Thread matches
// afterwards.
func (s *Store) allocateSeqs(ctx context.Context, tx *db.Tx, sessionID string, count int, answerDigest string) (lastSeq int64, err error) {
	err = tx.QueryRow(ctx, `
		UPDATE sessions SET last_seq = last_seq + $2, updated_at = $3, answered = NULLIF($4, '') WHERE id = $1 RETURNING last_seq`,
		sessionID, count, s.Now().UnixMilli(), answerDigest).Scan(&lastSeq)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return lastSeq, err
}

// encodedEvent is an event serialized for its row. Encoding precedes the transaction, so as not to block the single writer.
type encodedEvent struct {
	kind                  Type
	body, sources, search string
}

func encodeEvents(events ...Event) ([]encodedEvent, error) {
	lenient := jsontext.AllowInvalidUTF8(true) // a tool or a model may send any bytes
	encoded := make([]encodedEvent, len(events))
	for i, e := range events {
		if len(e.Sources) > 0 {
			sources, err := json.Marshal(e.Sources, lenient)
			if err != nil {
				return nil, err
			}
			encoded[i].sources, e.Sources = string(sources), nil
		}
		body, err := json.Marshal(e, lenient)
		if err != nil {
			return nil, err
		}
		encoded[i].kind, encoded[i].body = e.Type, string(body)
		if e.Type == User || e.Type == Assistant {
			encoded[i].search = normalizeSearchText(e.Text)
		}
	}
	return encoded, nil
}

func (s *Store) insertEvents(ctx context.Context, tx *db.Tx, t Turn, firstSeq int64, events []encodedEvent) error {
	now := s.Now().UnixMilli()
	tx.AfterCommit(func() { s.publishChange(t.SessionID) })
	for i, e := range events {
		if _, err := tx.Exec(ctx, `
			INSERT INTO events (session_id, seq, input_seq, type, created_at, body, sources, search)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			t.SessionID, firstSeq+int64(i), t.InputSeq, string(e.kind), now, e.body, e.sources, e.search); err != nil {
			return err
		}
	}
	return nil
}
