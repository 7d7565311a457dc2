package account

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// invitationPrefix distinguishes an invitation token from credentials.
const invitationPrefix = "roost_i_"

// Every invalid token gets the same error, so that guessing reveals nothing.
var errNoInvitation = apperr.NotFound.New("This invitation has been used, revoked or has expired. Ask for a new one.")

// Invitation is a pending offer of a role in a workspace to the bearer of its token.
type Invitation struct {
	ID        string
	Offer     Membership
	Email     string // the only one who may accept; empty for any user
	Creator   User   // Admin is never set
	CreatedAt int64
	ExpiresAt int64

	// CreatesAccount means that Email has no account, and that SignUp will create it. Emails are unverified, and roles are
	// granted by email, so only a signed-in administrator may invite a new user.
	CreatesAccount bool
}

// NewInvitation describes an invitation to create.
type NewInvitation struct {
	Role  Role
	Email string // optional
	TTL   time.Duration
}

// selectInvitations finds the invitations that can be accepted at the time $1.
const selectInvitations = `
	SELECT i.id, w.id, w.slug, w.name, i.role, i.email, u.id, u.email, u.name, i.created_at, i.expires_at,
		u.admin AND i.key_id IS NULL AND i.email <> '' AND NOT EXISTS (SELECT 1 FROM users WHERE email = i.email)
	FROM invitations i JOIN workspaces w ON w.id = i.workspace_id JOIN users u ON u.id = i.user_id
	JOIN members m ON m.workspace_id = i.workspace_id AND m.user_id = i.user_id
	WHERE m.role = 'owner' AND u.deactivated_at = 0 AND i.expires_at > $1`

func scanInvitation(row db.Row) (i Invitation, err error) {
	w := &i.Offer.Workspace
	err = row.Scan(&i.ID, &w.ID, &w.Slug, &w.Name, &i.Offer.Role, &i.Email, &i.Creator.ID, &i.Creator.Email, &i.Creator.Name,
		&i.CreatedAt, &i.ExpiresAt, &i.CreatesAccount)
	return i, mapNoRows(err, errNoInvitation)
}

// Invite creates a single-use invitation, valid until it expires or creator is no longer an owner. Only the token's hash is
// stored, so it cannot be shown again.
func (s *Service) Invite(ctx context.Context, creator Principal, ws Workspace, params NewInvitation) (Invitation, string, error) {
	err := ws.validateNewMember(params.Role)
	if params.Email = normalizeEmail(params.Email); params.Email != "" {
		err = cmp.Or(err, User{Email: params.Email}.validateUser())
	}
	if err != nil {
		return Invitation{}, "", err
	}
	var keyID *string
	if creator.Key != nil {
		keyID = &creator.Key.ID
	}
	var invitation Invitation
	now, token := s.now(), invitationPrefix+rand.Text()
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.Exec(ctx, `DELETE FROM invitations WHERE workspace_id = $1 AND expires_at <= $2`, ws.ID, now.UnixMilli())
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO invitations (id, token_hash, workspace_id, user_id, key_id, role, email, created_at, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, newOrderedID(), hashToken(token), ws.ID, creator.User.ID, keyID,
			string(params.Role), params.Email, now.UnixMilli(), now.Add(params.TTL).UnixMilli())
		if err == nil {
			invitation, err = s.getInvitation(ctx, tx, token)
		}
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, invitation.newAuditChange(audit.InvitationCreated))
	})
	if db.IsForeignKeyViolation(err) { // the creator has just been removed
		err = errNoWorkspace
	}
	return invitation, token, err
}

// ListInvitations returns, oldest first, up to limit of a workspace's open invitations whose ids are above after.
func (s *Service) ListInvitations(ctx context.Context, ws Workspace, after string, limit int) ([]Invitation, error) {
	return db.Collect(ctx, s.db, scanInvitation,
		selectInvitations+` AND i.workspace_id = $2 AND i.id > $3 ORDER BY i.id LIMIT $4`,
		s.now().UnixMilli(), ws.ID, after, limit)
}

// RevokeInvitation deletes invitation id of ws, with immediate effect.
func (s *Service) RevokeInvitation(ctx context.Context, ws Workspace, id string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		i, err := deleteInvitation(ctx, tx, ws, id)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, i.newAuditChange(audit.InvitationRevoked))
	})
}

func (i Invitation) newAuditChange(action audit.Action) audit.Change {
	return audit.Change{
		Action: action, WorkspaceID: i.Offer.Workspace.ID, Target: audit.Target{ID: i.ID, Name: i.Email},
		Details: audit.Details{"role": string(i.Offer.Role)},
	}
}

// deleteInvitation returns the invitation's id, offer and email.
func deleteInvitation(ctx context.Context, tx *db.Tx, ws Workspace, id string) (Invitation, error) {
	i := Invitation{ID: id, Offer: Membership{Workspace: ws}}
	err := tx.QueryRow(ctx, `DELETE FROM invitations WHERE workspace_id = $1 AND id = $2 RETURNING role, email`, ws.ID, id).
		Scan(&i.Offer.Role, &i.Email)
	return i, mapNoRows(err, errNoInvitation)
}

// GetInvitation returns the invitation for token without consuming it.
func (s *Service) GetInvitation(ctx context.Context, token string) (Invitation, error) {
	return s.getInvitation(ctx, s.db, token)
}

func (s *Service) getInvitation(ctx context.Context, q db.Querier, token string) (Invitation, error) {
	return scanInvitation(q.QueryRow(ctx, selectInvitations+` AND i.token_hash = $2`, s.now().UnixMilli(), hashToken(token)))
}

// AcceptInvitation adds user as a member. Exactly one concurrent caller succeeds, and a rejection leaves the invitation
// pending.
func (s *Service) AcceptInvitation(ctx context.Context, user User, token string) (m Membership, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		m, err = s.redeemInvitation(ctx, tx, user, token)
		return err
	})
	return m, err
}

// SignUp atomically creates the user that the invitation names and accepts the invitation.
func (s *Service) SignUp(ctx context.Context, token, password, name string) (Principal, error) {
	i, err := s.GetInvitation(ctx, token) // first, so that only a valid token can trigger password hashing
	if err != nil {
		return Principal{}, err
	}
	if s.passwords == PasswordsOff {
		return Principal{}, errPasswordsOff
	}
	if !i.CreatesAccount {
		return Principal{}, apperr.Forbidden.New(
			"This invitation cannot create an account. Sign in to accept it, or ask an administrator for an account.")
	}
	return s.createUser(ctx, NewUser{Email: i.Email, Password: password, Name: name}, createOptions{
		needsPassword: true,
		afterInsert: func(tx *db.Tx, user User) error {
			_, err := s.redeemInvitation(ctx, tx, user, token)
			return err
		},
	})
}

func (s *Service) redeemInvitation(ctx context.Context, tx *db.Tx, user User, token string) (Membership, error) {
	i, err := s.getInvitation(ctx, tx, token)
	if err != nil {
		return Membership{}, err
	}
	if i.Email != "" && i.Email != user.Email {
		return Membership{}, apperr.Forbidden.New("This invitation is for %s. Sign in with that email.", i.Email)
	}
	if _, err := deleteInvitation(ctx, tx, i.Offer.Workspace, i.ID); err != nil {
		return Membership{}, err
	}
	return i.Offer, addMember(ctx, tx, i.Offer.Workspace, user, i.Offer.Role, i.ID)
}
