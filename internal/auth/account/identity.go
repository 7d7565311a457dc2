package account

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// Identity is a user as asserted by an identity provider.
type Identity struct {
	Issuer, Subject string // together, the unique identifier
	Email           string // verified by the provider, unless SSORequest.CheckLinkedEmail is set
	Name            string
}

// SSORequest is a sign-in through an identity provider.
type SSORequest struct {
	Identity
	Roles      map[string]Role // granted by their groups, by workspace slug
	MaySignUp  bool            // they get an account without an invitation
	Invitation string          // the token of an invitation to accept, or ""
	LinkUserID int64           // the signed-in user who asks to be linked to the identity, or 0

	// CheckLinkedEmail is set if Email is unverified, and can reject the sign-in. linkedEmail is that of the account which is
	// already linked to the identity, or "" if there is none.
	CheckLinkedEmail func(linkedEmail string) error
}

// SSOResult is the outcome of an SSORequest.
type SSOResult struct {
	SignIn
	JoinedSlug   string   // the slug of the invitation's workspace
	MissingSlugs []string // the slugs in Roles that name no shared workspace
}

// SignInWithSSO signs in the user of a.Identity, linking or creating them if allowed. The sign-in, the invitation and the
// roles are applied atomically.
func (s *Service) SignInWithSSO(ctx context.Context, a SSORequest) (result SSOResult, err error) {
	a.Email = normalizeEmail(a.Email)
	signIn := func(tx *db.Tx) (err error) {
		result, err = s.signInWithSSO(ctx, tx, a)
		return err
	}
	if err = s.db.Write(ctx, signIn); db.IsUniqueViolation(err) { // a concurrent request created the same user, so retry
		err = s.db.Write(ctx, signIn)
	}
	return result, err
}

func (s *Service) signInWithSSO(ctx context.Context, tx *db.Tx, a SSORequest) (result SSOResult, err error) {
	principal, err := s.resolveIdentity(ctx, tx, a)
	if err != nil {
		return result, err
	}
	if result.SignIn, err = s.issueSignIn(ctx, tx, principal.User.ID, methodSSO); err != nil {
		return result, err
	}
	if a.Invitation != "" {
		// An existing member leaves the invitation unused.
		i, err := s.getInvitation(ctx, tx, a.Invitation)
		if err != nil {
			return result, err
		}
		_, err = scanMember(tx.QueryRow(ctx, selectMembers+` AND m.user_id = $2`, i.Offer.Workspace.ID, principal.User.ID))
		if errors.Is(err, sql.ErrNoRows) {
			_, err = s.redeemInvitation(ctx, tx, principal.User, a.Invitation)
		}
		if err != nil {
			return result, err
		}
		result.JoinedSlug = i.Offer.Workspace.Slug
	}
	s.publishAccessChange(tx, principal.User.ID)
	if result.MissingSlugs, err = s.syncGroupMemberships(ctx, tx, principal.User.ID, a.Roles); err != nil || principal.Home.Slug == "" {
		return result, err
	}
	return result, s.makeDrive(principal.Home.Slug)
}

// resolveIdentity finds, links or creates the user of a.Identity. Home is set only for a new user.
func (s *Service) resolveIdentity(ctx context.Context, tx *db.Tx, a SSORequest) (principal Principal, err error) {
	principal.Kind = UserPrincipal
	err = tx.QueryRow(ctx, `
		SELECT u.id, u.email FROM identities i JOIN users u ON u.id = i.user_id WHERE i.issuer = $1 AND i.subject = $2`,
		a.Issuer, a.Subject).Scan(&principal.User.ID, &principal.User.Email)
	if a.CheckLinkedEmail != nil && (err == nil || errors.Is(err, sql.ErrNoRows)) {
		if err := a.CheckLinkedEmail(principal.User.Email); err != nil {
			return principal, err
		}
	}
	if err == nil && a.LinkUserID != 0 && a.LinkUserID != principal.User.ID {
		return principal, apperr.Conflict.New("The identity %s is linked to another account here.", a.Email)
	} else if !errors.Is(err, sql.ErrNoRows) {
		return principal, err
	}
	emailOwner, err := getProfileBy(ctx, tx, "email", a.Email)
	switch unknown := errors.Is(err, errNoUser); {
	case err != nil && !unknown:
	case a.LinkUserID != 0 && a.LinkUserID != emailOwner.ID:
		err = apperr.Forbidden.New("You signed in to the provider as %s, which is not this account's email.", a.Email)
	case unknown:
		principal, err = s.createSSOUser(ctx, tx, a)
	default:
		principal.User, err = emailOwner.User, authorizeLink(ctx, tx, emailOwner, a)
	}
	if err != nil {
		return principal, err
	}
	_, err = tx.Exec(ctx, `INSERT INTO identities (issuer, subject, user_id) VALUES ($1, $2, $3)`, a.Issuer, a.Subject, principal.User.ID)
	if err != nil {
		return principal, err
	}
	return principal, recordUserChange(ctx, tx, audit.IdentityLinked, "", principal.User.ID, audit.Details{"issuer": a.Issuer})
}

// authorizeLink checks whether a.Identity may be linked to p, which has its email. Roost never verified that email, so a
// match alone suffices only for an account with no sign-in method yet, which an administrator provisioned.
func authorizeLink(ctx context.Context, tx *db.Tx, p Profile, a SSORequest) error {
	switch {
	case p.DeactivatedAt != 0:
		return errDeactivated
	case a.LinkUserID == p.ID:
		_, err := tx.Exec(ctx, `DELETE FROM identities WHERE user_id = $1 AND issuer <> $2`, p.ID, a.Issuer)
		if err != nil {
			return err
		}
		if p, err = getProfileBy(ctx, tx, "id", p.ID); err != nil || !p.Linked {
			return err
		}
	case !p.Linked && p.HasPassword:
		return apperr.Conflict.New("The account %s is not linked to single sign-on. Sign in with its password and link it "+
			"under Your account, or ask an administrator to reset its sign-on.", p.Email)
	case !p.Linked:
		return nil
	}
	return apperr.Conflict.New("The account %s is linked to another identity. If it is yours, ask an administrator to "+
		"reset its sign-on.", p.Email)
}

// createSSOUser creates the user of a.Identity, if the sign-up rule or an administrator's invitation allows it.
func (s *Service) createSSOUser(ctx context.Context, tx *db.Tx, a SSORequest) (Principal, error) {
	if !a.MaySignUp && a.Invitation != "" {
		i, err := s.getInvitation(ctx, tx, a.Invitation)
		if err != nil {
			return Principal{}, err
		}
		a.MaySignUp = i.CreatesAccount // accepting it checks the email
	}
	if !a.MaySignUp {
		return Principal{}, apperr.Forbidden.New("%s has no account here. Ask an administrator to add or invite you.", a.Email)
	}
	user := User{Email: a.Email, Name: strings.TrimSpace(a.Name)}
	if validateName(user.Name) != nil { // they can set it themselves
		user.Name = ""
	}
	return s.insertUser(ctx, tx, user, "")
}

// ResetSignOn lets the next identity with userID's email link to the account: it removes the password and the identity, and
// revokes every sign-in. It is for administrators.
func (s *Service) ResetSignOn(ctx context.Context, userID int64) error {
	if s.passwords == PasswordsRequired {
		return apperr.Conflict.New("This server has no single sign-on (ROOST_OIDC_ISSUER), so the user could never sign in.")
	}
	return s.db.Write(ctx, func(tx *db.Tx) error { return s.resetSignOn(ctx, tx, userID) })
}

func (s *Service) resetSignOn(ctx context.Context, tx *db.Tx, userID int64) error {
	before, err := getProfileBy(ctx, tx, "id", userID)
	if err != nil {
		return err
	}
	if err := s.setPassword(ctx, tx, userID, "", ""); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM identities WHERE user_id = $1`, userID); err != nil || !before.HasPassword && !before.Linked {
		return err
	}
	return recordUserChange(ctx, tx, audit.SignOnReset, "", userID, nil)
}
