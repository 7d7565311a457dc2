package session

import (
	"context"

	"roost/internal/platform/db"
)

// These take a transaction so that another package's rows can change atomically with the result.

const whereAlias = ` WHERE anchor_id = $1 AND owner = $2 AND alias = $3`

// IsAliasBound reports whether the alias in address refers to sessionID.
func IsAliasBound(ctx context.Context, q db.Querier, address Address, sessionID string) (bound bool, err error) {
	err = q.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM sessions`+whereAlias+` AND id = $4)`,
		address.Agent.Anchor.ID, address.Owner, address.Name, sessionID).Scan(&bound)
	return bound, err
}

// LockIfAliasBound is IsAliasBound, and also locks the session's row until tx ends.
func LockIfAliasBound(ctx context.Context, tx *db.Tx, address Address, sessionID string) (bool, error) {
	n, err := tx.Exec(ctx, `UPDATE sessions SET last_seq = last_seq`+whereAlias+` AND id = $4`, address.Agent.Anchor.ID, address.Owner, address.Name, sessionID)
	return n > 0, err
}

// UnbindAlias frees the alias in address for a new session. The previous session remains accessible by ID.
func UnbindAlias(ctx context.Context, tx *db.Tx, address Address) error {
	_, err := tx.Exec(ctx, `UPDATE sessions SET alias = NULL`+whereAlias, address.Agent.Anchor.ID, address.Owner, address.Name)
	return err
}
