package account

import (
	"context"
	"errors"
	"strconv"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// The sign-in methods, as the audit log names them.
const (
	methodPassword = "password"
	methodSSO      = "single sign-on"
	methodSetup    = "set-up link"
	methodRecovery = "recovery link"
)

// viaGroup marks a change caused by a user's groups at the identity provider.
const viaGroup = "group"

// NewAuditChange returns an audit change with action whose target is w.
func (w Workspace) NewAuditChange(action audit.Action) audit.Change {
	return audit.Change{Action: action, WorkspaceID: w.ID, Target: audit.Target{ID: w.ID, Name: w.Slug}}
}

func (u User) getAuditTarget() audit.Target {
	return audit.Target{ID: strconv.FormatInt(u.ID, 10), Name: u.Email}
}

// recordUserChange audits a change to userID or their membership. An unauthenticated request can change only the user whose
// identity it has proved, so that user is its actor.
func recordUserChange(ctx context.Context, tx *db.Tx, action audit.Action, workspaceID string, userID int64, details audit.Details) error {
	p, err := getProfileBy(ctx, tx, "id", userID)
	if err != nil {
		return err
	}
	ctx = audit.WithAuthenticatedActor(ctx, audit.NewUserActor(p.ID, p.Name, p.Email))
	return audit.Record(ctx, tx, audit.Change{Action: action, WorkspaceID: workspaceID, Target: p.getAuditTarget(), Details: details})
}

// RecordSSORejection audits the rejection of a user whom the identity provider authenticated, and returns rejection.
func (s *Service) RecordSSORejection(ctx context.Context, email string, rejection error) error {
	return s.recordFailedSignIn(ctx, normalizeEmail(email), methodSSO, rejection)
}

// recordFailedSignIn audits a failed sign-in, and returns rejection. It skips attempts rejected before verification, which
// must stay cheap. email is stored only if it is a user's, since users mistype passwords into that field.
func (s *Service) recordFailedSignIn(ctx context.Context, email, method string, rejection error) error {
	c := audit.Change{Action: audit.SignInFailed, Details: audit.Details{"method": method}}
	switch kind := apperr.KindOf(rejection); {
	case errors.Is(rejection, errWrongPassword):
		c.Details["reason"] = "wrong email or password"
	case errors.Is(rejection, errDeactivated):
		c.Details["reason"] = "deactivated"
	case method == methodSSO && (kind == apperr.Forbidden || kind == apperr.Conflict):
		c.Details["reason"] = "not admitted"
	default:
		return rejection
	}
	if !isEmail(email) {
		email = ""
	}
	ctx = context.WithoutCancel(ctx) // otherwise disconnecting would hide an attempt
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		if p, err := getProfileBy(ctx, tx, "email", email); err == nil {
			c.Target = p.getAuditTarget()
		} else if !errors.Is(err, errNoUser) {
			return err
		}
		return audit.RecordAttempt(ctx, tx, c)
	})
	if err != nil {
		return err
	}
	return rejection
}
