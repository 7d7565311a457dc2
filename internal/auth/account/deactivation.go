package account

import (
	"cmp"
	"context"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

var (
	errDeactivated = apperr.Forbidden.New("This account is deactivated. An administrator can reactivate it.")
	errLastAdmin   = apperr.Conflict.New("This is the last active administrator. Add another first.")
)

// Deactivate blocks userID from signing in, and revokes all their credentials. Their memberships, chats and files remain.
// It is idempotent. The caller must then interrupt their turns.
func (s *Service) Deactivate(ctx context.Context, userID int64) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		// Serialize, so that two administrators who deactivate each other cannot both pass the last-administrator check.
		if _, err := tx.Exec(ctx, `UPDATE user_ids SET last_id = last_id`); err != nil {
			return err
		}
		p, err := getProfileBy(ctx, tx, "id", userID)
		if err != nil {
			return err
		}
		n, err := tx.Exec(ctx, `UPDATE users SET deactivated_at = $2 WHERE id = $1 AND deactivated_at = 0`, userID, s.now().UnixMilli())
		if err := audit.RecordIf(ctx, tx, audit.Change{Action: audit.UserDeactivated, Target: p.getAuditTarget()}, n, err); err != nil {
			return err
		}
		if p.Admin {
			row := tx.QueryRow(ctx, `SELECT id FROM users WHERE admin AND deactivated_at = 0 LIMIT 1`)
			if err := row.Scan(new(int64)); err != nil {
				return mapNoRows(err, errLastAdmin)
			}
		}
		s.publishAccessChange(tx, userID)
		return revokeCredentials(ctx, tx, userID)
	})
}

func revokeCredentials(ctx context.Context, tx *db.Tx, userID int64) error {
	for _, rows := range []string{
		`sign_ins WHERE user_id = $1`, `invitations WHERE user_id = $1`, `api_keys WHERE user_id = $1`,
		`recoveries WHERE user_id = $1`, `app_keys WHERE app_id IN (SELECT id FROM apps WHERE registered_by = $1)`,
	} {
		if _, err := tx.Exec(ctx, `DELETE FROM `+rows, userID); err != nil {
			return err
		}
	}
	return nil
}

// Reactivate lets userID sign in again. No credential is restored, not even one that raced with Deactivate.
func (s *Service) Reactivate(ctx context.Context, userID int64) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		n, err := tx.Exec(ctx, `UPDATE users SET deactivated_at = 0 WHERE id = $1 AND deactivated_at <> 0`, userID)
		if err != nil || n == 0 {
			_, lookupErr := getProfileBy(ctx, tx, "id", userID)
			return cmp.Or(err, lookupErr)
		}
		if err := recordUserChange(ctx, tx, audit.UserReactivated, "", userID, nil); err != nil {
			return err
		}
		return revokeCredentials(ctx, tx, userID)
	})
}
