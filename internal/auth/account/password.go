package account

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/netip"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// PasswordPolicy determines whether users must, may or cannot have a password.
type PasswordPolicy int

// The policies. All but the first need single sign-on.
const (
	PasswordsRequired PasswordPolicy = iota
	PasswordsOptional
	PasswordsOff // none is accepted or set; those that are stored are kept
)

var errPasswordsOff = apperr.Forbidden.New("Passwords are turned off on this server (ROOST_NO_PASSWORDS). Use single sign-on.")

// HasPasswords reports whether anyone may sign in with a password.
func (s *Service) HasPasswords() bool { return s.passwords != PasswordsOff }

// hashNewPassword returns the stored form of password, which came from the request field.
func (s *Service) hashNewPassword(ctx context.Context, field, password string) (string, error) {
	if s.passwords == PasswordsOff {
		return "", errPasswordsOff
	}
	return s.hasher.hashPassword(ctx, field, password)
}

// PasswordChange is a user's request to replace their own password.
type PasswordChange struct {
	Current      string
	New          string
	CurrentToken string     // the token of the requesting sign-in, which stays valid
	Client       netip.Addr // a wrong Current counts as a failed sign-in from this address
}

// ChangePassword replaces user's password and revokes their other sign-ins.
func (s *Service) ChangePassword(ctx context.Context, user User, change PasswordChange) error {
	err := s.changePassword(ctx, user, change)
	if errors.Is(err, errWrongPassword) {
		// Not Unauthorized, which would tell the client that its sign-in has ended.
		return apperr.Forbidden.New("Field 'currentPassword' is not your password.")
	}
	return err
}

func (s *Service) changePassword(ctx context.Context, user User, change PasswordChange) error {
	verified, err := s.verifyCredentials(ctx, user.Email, change.Current, change.Client)
	if err != nil {
		return err
	}
	hash, err := s.hashNewPassword(ctx, "newPassword", change.New)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := verified.lockUser(ctx, tx); err != nil {
			return err
		}
		return s.replacePassword(ctx, tx, verified.userID, hash, change.CurrentToken)
	})
}

// ResetPassword replaces userID's password without the current one, and revokes all sign-ins. It is for administrators.
func (s *Service) ResetPassword(ctx context.Context, userID int64, password string) error {
	hash, err := s.hashNewPassword(ctx, "password", password)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error { return s.replacePassword(ctx, tx, userID, hash, "") })
}

func (s *Service) replacePassword(ctx context.Context, tx *db.Tx, userID int64, hash, keepToken string) error {
	if err := s.setPassword(ctx, tx, userID, hash, keepToken); err != nil {
		return err
	}
	return recordUserChange(ctx, tx, audit.PasswordChanged, "", userID, nil)
}

func (s *Service) setPassword(ctx context.Context, tx *db.Tx, userID int64, hash, keepToken string) error {
	err := tx.QueryRow(ctx, `UPDATE users SET password_hash = $1, sign_in_generation = sign_in_generation + 1 WHERE id = $2 RETURNING id`,
		hash, userID).Scan(&userID)
	if err != nil {
		return mapNoRows(err, errNoUser)
	}
	s.publishAccessChange(tx, userID)
	_, err = tx.Exec(ctx, `DELETE FROM sign_ins WHERE user_id = $1 AND token_hash <> $2`, userID, hashToken(keepToken))
	return err
}

// verifiedPassword records that a caller supplied the password for a stored hash.
type verifiedPassword struct {
	userID int64
	hash   string
}

// verifyCredentials checks password for the account with the normalized email, subject to the failure rate limit.
func (s *Service) verifyCredentials(ctx context.Context, email, password string, client netip.Addr) (verifiedPassword, error) {
	if s.passwords == PasswordsOff {
		return verifiedPassword{}, errPasswordsOff
	}
	attempt := newLoginAttempt(email, client)
	if err := s.throttle.checkLimit(attempt); err != nil {
		return verifiedPassword{}, err
	}
	p := verifiedPassword{hash: s.hasher.newDummyHash()}
	if isEmail(email) {
		err := s.db.QueryRow(ctx, `SELECT id, password_hash FROM users WHERE email = $1 AND password_hash <> ''`, email).
			Scan(&p.userID, &p.hash)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return verifiedPassword{}, fmt.Errorf("find user: %w", err)
		}
	}
	return p, s.hasher.runInSlot(ctx, func() error {
		// Concurrent attempts all pass the first check, so enforce the limit again here.
		if err := s.throttle.checkLimit(attempt); err != nil {
			return err
		}
		if ok, err := verifyPassword(p.hash, password); ok || err != nil {
			return err
		}
		s.throttle.recordFailure(attempt)
		s.db.Publish(failedLoginTopic, attempt.encodeSubject())
		return errWrongPassword
	})
}

// lockUser locks the user's row until tx ends, and fails if the password has changed since it was verified. Without it, a
// sign-in that raced with a reset would survive the reset.
func (p verifiedPassword) lockUser(ctx context.Context, tx *db.Tx) error {
	err := tx.QueryRow(ctx, `
		UPDATE users SET password_hash = password_hash WHERE id = $1 AND password_hash = $2 RETURNING id`,
		p.userID, p.hash).Scan(&p.userID)
	return mapNoRows(err, errWrongPassword)
}
