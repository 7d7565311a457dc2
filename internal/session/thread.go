package session

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"roost/internal/platform/db"
)

// Thread locates the session for a message from a client that keeps its own history and sends no session ID. The message
// goes to the idle session whose last exchange it follows, or else to one whose last question it repeats, or else to a new
// one.
type Thread struct {
	RequestDigest                string // of the conversation up to and including this message
	PreviousDigest, AnswerDigest string // the previous message's RequestDigest, and HashAnswer of its answer; may be empty
	EndUserDigest                string // of the client's end-user id, even if that is empty

	isRepeat bool // a retry or regeneration, which memory has already seen
}

// HashAnswer returns the digest of answer, ignoring surrounding whitespace that a client may trim, and leading reasoning
// that only a streaming client received.
func HashAnswer(answer string) string {
	if _, after, hasReasoning := strings.CutLast(answer, "</think>"); hasReasoning {
		answer = after
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.TrimSpace(answer))))
}

// claimThreadSession claims the idle session that matches address.Thread, and stores its new digest. Only one caller gets
// it, so that no request waits behind another that happens to have the same history.
func claimThreadSession(ctx context.Context, tx *db.Tx, address *Address) (id string, err error) {
	claimMatching := func(match string, digests ...any) error {
		return tx.QueryRow(ctx, `
			UPDATE sessions SET asked = $3, end_user_digest = $4, answered = NULL WHERE answered IS NOT NULL AND id = (
			    SELECT id FROM sessions WHERE anchor_id = $1 AND owner = $2 AND answered IS NOT NULL AND `+match+` LIMIT 1)
			RETURNING id`,
			append([]any{address.Agent.Anchor.ID, address.Owner, address.Thread.RequestDigest, address.Thread.EndUserDigest}, digests...)...).Scan(&id)
	}
	if err = sql.ErrNoRows; address.Thread.PreviousDigest != "" {
		err = claimMatching(`asked = $5 AND answered = $6`, address.Thread.PreviousDigest, address.Thread.AnswerDigest)
	}
	if errors.Is(err, sql.ErrNoRows) {
		err = claimMatching(`asked = $3`)
		address.Thread.isRepeat = err == nil
	}
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return id, err
}
