package account

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

const recoveryTTL = time.Hour

var errNoRecovery = apperr.Forbidden.New(
	"This recovery link was used, has expired or was replaced. Start the server with --recover for a new one.")

// IssueRecoveryToken returns a single-use token, valid for recoveryTTL, with which an administrator can call Recover. It
// replaces their earlier token. It must be shown only on the server's console.
func (s *Service) IssueRecoveryToken(ctx context.Context, email string) (string, error) {
	token := rand.Text()
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		var userID int64
		err := tx.QueryRow(ctx, `
			INSERT INTO recoveries (user_id, token_hash, expires_at)
			SELECT id, $2, $3 FROM users WHERE email = $1 AND admin AND deactivated_at = 0
			ON CONFLICT (user_id) DO UPDATE SET token_hash = excluded.token_hash, expires_at = excluded.expires_at RETURNING user_id`,
			normalizeEmail(email), hashToken(token), s.now().Add(recoveryTTL).UnixMilli()).Scan(&userID)
		if err != nil {
			return mapNoRows(err, fmt.Errorf("--recover (ROOST_RECOVER): no active administrator has the email %q", email))
		}
		return recordUserChange(ctx, tx, audit.RecoveryOffered, "", userID, nil)
	})
	return token, err
}

// Recover signs in the bearer of a recovery token, revokes their other sign-ins and sets their password. If passwords are
// off it takes none, and resets their sign-on instead. A rejected password leaves the token valid.
func (s *Service) Recover(ctx context.Context, token, password string) (signIn SignIn, err error) {
	const fromValidRecovery = ` FROM recoveries WHERE token_hash = $1 AND expires_at > $2`
	var userID int64
	// First, so that only a valid token can trigger password hashing.
	if err := s.db.QueryRow(ctx, `SELECT user_id`+fromValidRecovery, hashToken(token), s.now().UnixMilli()).Scan(&userID); err != nil {
		return signIn, mapNoRows(err, errNoRecovery)
	}
	reset := func(tx *db.Tx) error { return s.resetSignOn(ctx, tx, userID) }
	if password != "" || s.HasPasswords() {
		hash, err := s.hashNewPassword(ctx, "password", password)
		if err != nil {
			return signIn, err
		}
		reset = func(tx *db.Tx) error { return s.replacePassword(ctx, tx, userID, hash, "") }
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := reset(tx); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `DELETE`+fromValidRecovery+` RETURNING user_id`, hashToken(token), s.now().UnixMilli()).Scan(&userID)
		if err == nil {
			signIn, err = s.issueSignIn(ctx, tx, userID, methodRecovery)
		}
		return mapNoRows(err, errNoRecovery)
	})
	return signIn, err
}
