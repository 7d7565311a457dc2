package account

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// tokenPrefix identifies a sign-in token, for Roost and for secret scanners.
const tokenPrefix = "roost_s_"

var errWrongPassword = apperr.Unauthorized.New("Wrong email or password.")

// SignIn is a credential just issued. Only the token's hash is stored, so the token cannot be shown again.
type SignIn struct {
	UserID  int64
	Token   string
	Expires time.Time
}

// SignIn exchanges email and password for a token. An unknown email gets the same error as a wrong password, after the same
// work. Failures are rate-limited by email and client address.
func (s *Service) SignIn(ctx context.Context, email, password string, client netip.Addr) (SignIn, error) {
	email = normalizeEmail(email)
	verified, err := s.verifyCredentials(ctx, email, password, client)
	if err != nil {
		return SignIn{}, s.recordFailedSignIn(ctx, email, methodPassword, err)
	}
	var signIn SignIn
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := verified.lockUser(ctx, tx); err != nil {
			return err
		}
		signIn, err = s.issueSignIn(ctx, tx, verified.userID, methodPassword)
		return err
	})
	if err != nil {
		return SignIn{}, fmt.Errorf("sign in: %w", s.recordFailedSignIn(ctx, email, methodPassword, err))
	}
	return signIn, nil
}

// issueSignIn signs in the authenticated userID. It locks their row, so that a concurrent deactivation either rejects or
// revokes the sign-in.
func (s *Service) issueSignIn(ctx context.Context, tx *db.Tx, userID int64, method string) (SignIn, error) {
	row := tx.QueryRow(ctx, `UPDATE users SET name = name WHERE id = $1 AND deactivated_at = 0 RETURNING id`, userID)
	if err := row.Scan(&userID); err != nil {
		return SignIn{}, mapNoRows(err, errDeactivated)
	}
	now := s.now()
	if _, err := tx.Exec(ctx, `DELETE FROM sign_ins WHERE user_id = $1 AND expires_at <= $2`, userID, now.UnixMilli()); err != nil {
		return SignIn{}, err
	}
	signIn := SignIn{UserID: userID, Token: tokenPrefix + rand.Text(), Expires: now.Add(s.signInTTL)}
	_, err := tx.Exec(ctx, `INSERT INTO sign_ins (token_hash, user_id, expires_at) VALUES ($1, $2, $3)`,
		hashToken(signIn.Token), userID, signIn.Expires.UnixMilli())
	if err != nil {
		return SignIn{}, err
	}
	return signIn, recordUserChange(ctx, tx, audit.SignedIn, "", userID, audit.Details{"method": method})
}

// SignOut revokes the sign-in of token, if there is one.
func (s *Service) SignOut(ctx context.Context, token string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		var userID int64
		if err := tx.QueryRow(ctx, `DELETE FROM sign_ins WHERE token_hash = $1 RETURNING user_id`, hashToken(token)).Scan(&userID); err != nil {
			return mapNoRows(err, nil)
		}
		s.publishAccessChange(tx, userID)
		return recordUserChange(ctx, tx, audit.SignedOut, "", userID, nil)
	})
}

// hashToken returns the stored form of token. Tokens hold 128 random bits, so a fast hash is enough.
func hashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}
