package app

import (
	"context"
	"crypto/rand"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

const launchTokenTTL = time.Minute

// The purposes of a sealed Grant. Each is also bound to one app, and is invalid at another app's origin.
const (
	purposeLaunchToken = "app ticket"
	purposeCookie      = "app cookie"
)

var (
	errInvalidCookie      = apperr.Unauthorized.New("Open this app from Roost. If you did, allow it cookies and try again.")
	errInvalidLaunchToken = apperr.Unauthorized.New("This link has been used or has expired. Open the app from Roost again.")
)

// Grant identifies who launched an app. It is sealed, so any server can read it and no browser can, and it is valid only
// while its credential is.
type Grant struct {
	Token     string // the sign-in token or API key that launched the app
	Workspace string // its slug
	Parent    string // the origin of the Roost that may frame the app
}

type launchToken struct {
	Grant
	ID      string
	Expires int64
}

// Access is an authorized request of a member to an app.
type Access struct {
	Registered
	Principal account.Principal
	Role      account.Role
	Parent    string
}

// IssueLaunchToken returns a one-time token that RedeemLaunchToken exchanges within launchTokenTTL for the app's cookie.
func (s *Service) IssueLaunchToken(app agent.App, grant Grant) string {
	return s.Vault.SealToken(launchToken{grant, rand.Text(), s.Now().Add(launchTokenTTL).UnixMilli()}, purposeLaunchToken, app.ID)
}

// RedeemLaunchToken consumes the token sealed, and returns the cookie's value.
func (s *Service) RedeemLaunchToken(ctx context.Context, appID, sealed string) (string, error) {
	var t launchToken
	now := s.Now()
	if !s.Vault.UnsealToken(sealed, &t, purposeLaunchToken, appID) || t.Expires <= now.UnixMilli() {
		return "", errInvalidLaunchToken
	}
	err := s.DB.Write(ctx, func(tx *db.Tx) error {
		// The margin allows for clock skew between servers.
		if _, err := tx.Exec(ctx, `DELETE FROM app_tickets WHERE expires_at < $1`, now.Add(-10*launchTokenTTL).UnixMilli()); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `INSERT INTO app_tickets (id, expires_at) VALUES ($1, $2)`, t.ID, t.Expires)
		return err
	})
	if db.IsUniqueViolation(err) {
		return "", errInvalidLaunchToken
	}
	return s.Vault.SealToken(t.Grant, purposeCookie, appID), err
}

// Authorize checks cookie against the current credential, membership, app registration and Config.CheckAccess.
func (s *Service) Authorize(ctx context.Context, appID, cookie string) (Access, error) {
	var grant Grant
	if !s.Vault.UnsealToken(cookie, &grant, purposeCookie, appID) {
		return Access{}, errInvalidCookie
	}
	principal, member, err := s.Accounts.AuthenticateIn(ctx, grant.Token, grant.Workspace)
	access := Access{Principal: principal, Role: member.Role, Parent: grant.Parent}
	if err != nil {
		return access, err
	}
	access.Registered, err = s.getAuthorized(ctx, member.Workspace, appID, member.Role)
	return access, err
}
