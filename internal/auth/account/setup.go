package account

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

var errAlreadySetUp = apperr.Conflict.New("Roost is already set up. Sign in instead.")

// NeedsSetup reports whether there has never been a user.
func (s *Service) NeedsSetup(ctx context.Context) (needed bool, err error) {
	if err := s.db.QueryRow(ctx, `SELECT last_id = 0 FROM user_ids`).Scan(&needed); err != nil {
		return false, fmt.Errorf("look for users: %w", err)
	}
	return needed, nil
}

// Bootstrap ensures that an administrator can sign in. If a user exists it does nothing. Otherwise it creates the first
// administrator from ROOST_ADMIN_EMAIL and ROOST_ADMIN_PASSWORD or, given neither, returns a token for Setup, which
// replaces any earlier one.
func (s *Service) Bootstrap(ctx context.Context, email, password string) (setupToken string, err error) {
	if needed, err := s.NeedsSetup(ctx); err != nil || !needed {
		return "", err
	}
	if email == "" && password == "" {
		token := rand.Text()
		err := s.db.Write(ctx, func(tx *db.Tx) error {
			if _, err := tx.Exec(ctx, `DELETE FROM setup_tokens`); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, `INSERT INTO setup_tokens (token_hash) VALUES ($1)`, hashToken(token))
			return err
		})
		if err != nil {
			return "", fmt.Errorf("store the set-up token: %w", err)
		}
		return token, nil
	}
	_, err = s.createFirstAdmin(ctx, NewUser{Email: email, Password: password}, nil)
	if err != nil && !errors.Is(err, errAlreadySetUp) { // another server may have just done it
		return "", fmt.Errorf("create the first administrator from ROOST_ADMIN_EMAIL and ROOST_ADMIN_PASSWORD: %w", err)
	}
	return "", nil
}

// Setup creates the first administrator for the bearer of Bootstrap's token, and signs them in. Exactly one concurrent
// caller succeeds, and a call rejected for invalid input leaves the token valid.
func (s *Service) Setup(ctx context.Context, token string, admin NewUser) (signIn SignIn, err error) {
	var isComplete, valid bool
	err = s.db.QueryRow(ctx, `
		SELECT last_id > 0, EXISTS (SELECT 1 FROM setup_tokens WHERE token_hash = $1) FROM user_ids`, hashToken(token)).
		Scan(&isComplete, &valid)
	switch {
	case err != nil:
		return signIn, fmt.Errorf("check the set-up token: %w", err)
	case isComplete:
		return signIn, errAlreadySetUp
	case !valid:
		return signIn, apperr.Forbidden.New(
			"This set-up link is not valid. Use the one that the server printed when it last started.")
	}
	_, err = s.createFirstAdmin(ctx, admin, func(tx *db.Tx, user User) (err error) {
		signIn, err = s.issueSignIn(ctx, tx, user.ID, methodSetup)
		return err
	})
	return signIn, err
}

func (s *Service) createFirstAdmin(ctx context.Context, admin NewUser, afterInsert func(*db.Tx, User) error) (Principal, error) {
	admin.Admin = true
	return s.createUser(ctx, admin, createOptions{onlyFirst: true, afterInsert: afterInsert})
}
