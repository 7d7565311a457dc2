package account

import (
	"cmp"
	"context"
	"math"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

var (
	errNoMember  = apperr.NotFound.New("Member not found.")
	errPersonal  = apperr.Conflict.New("A personal workspace takes no members. Create a workspace to share.")
	errLastOwner = apperr.Conflict.New("A workspace needs an owner. Make someone else an owner first.")
)

// Membership is a user's role in a workspace.
type Membership struct {
	Workspace Workspace
	Role      Role
}

const (
	membershipColumns = `w.id, w.slug, w.name, w.personal, m.role`
	selectMemberships = `SELECT ` + membershipColumns + `
		FROM members m JOIN workspaces w ON w.id = m.workspace_id JOIN users u ON u.id = m.user_id
		WHERE m.user_id = $1 AND u.deactivated_at = 0`
)

// getScanTargets returns the scan destinations for membershipColumns.
func (m *Membership) getScanTargets() []any {
	return []any{&m.Workspace.ID, &m.Workspace.Slug, &m.Workspace.Name, &m.Workspace.Personal, &m.Role}
}

func scanMembership(row db.Row) (m Membership, err error) {
	err = row.Scan(m.getScanTargets()...)
	return m, err
}

// ListMemberships returns the workspaces that a user belongs to, the personal one first. A deactivated user has none.
func (s *Service) ListMemberships(ctx context.Context, userID int64) ([]Membership, error) {
	return db.Collect(ctx, s.db, scanMembership, selectMemberships+` ORDER BY w.personal DESC, w.slug`, userID)
}

// Member is a user who belongs to a workspace.
type Member struct {
	User User // Admin is never set
	Role Role

	Deactivated bool
	ByGroup     bool // the membership follows their groups at the identity provider
}

const selectMembers = `SELECT u.id, u.email, u.name, m.role, u.deactivated_at <> 0, m.by_group
	FROM members m JOIN users u ON u.id = m.user_id WHERE m.workspace_id = $1`

func scanMember(row db.Row) (m Member, err error) {
	err = row.Scan(&m.User.ID, &m.User.Email, &m.User.Name, &m.Role, &m.Deactivated, &m.ByGroup)
	return m, err
}

// ListMembers returns everyone in a workspace, by user id.
func (s *Service) ListMembers(ctx context.Context, workspaceID string) ([]Member, error) {
	return s.ListMembersAfter(ctx, workspaceID, 0, math.MaxInt32)
}

// ListMembersAfter returns up to limit members whose user ids are above after.
func (s *Service) ListMembersAfter(ctx context.Context, workspaceID string, after int64, limit int) ([]Member, error) {
	return db.Collect(ctx, s.db, scanMember, selectMembers+` AND m.user_id > $2 ORDER BY m.user_id LIMIT $3`,
		workspaceID, after, limit)
}

// AddMember puts an existing user in a workspace.
func (s *Service) AddMember(ctx context.Context, ws Workspace, email string, role Role) (Member, error) {
	m := Member{User: User{Email: normalizeEmail(email)}, Role: role}
	if err := cmp.Or(ws.validateNewMember(role), m.User.validateUser()); err != nil {
		return Member{}, err
	}
	err := s.db.Write(ctx, func(tx *db.Tx) (err error) {
		if m.User, err = getActiveUser(ctx, tx, m.User.Email); err != nil {
			return err
		}
		return addMember(ctx, tx, ws, m.User, role, "")
	})
	return m, err
}

// validateNewMember fails if w is personal or role is invalid.
func (w Workspace) validateNewMember(role Role) error {
	if w.Personal {
		return errPersonal
	}
	return role.validateRole()
}

// addMember is insertMember with an audit record, for any member but a workspace's first owner.
func addMember(ctx context.Context, tx *db.Tx, ws Workspace, user User, role Role, invitationID string) error {
	if err := insertMember(ctx, tx, ws, user, role); err != nil {
		return err
	}
	return recordUserChange(ctx, tx, audit.MemberAdded, ws.ID, user.ID, audit.Details{"role": string(role), "invitation": invitationID})
}

func insertMember(ctx context.Context, tx *db.Tx, ws Workspace, user User, role Role) error {
	_, err := tx.Exec(ctx, `INSERT INTO members (workspace_id, user_id, role) VALUES ($1, $2, $3)`,
		ws.ID, user.ID, string(role))
	if db.IsUniqueViolation(err) {
		return apperr.Conflict.New("%s is already a member of this workspace.", user.Email)
	}
	return err
}

// SetRole changes the role of a member and of their keys. A demoted owner loses their pending invitations. The membership
// no longer follows their groups.
func (s *Service) SetRole(ctx context.Context, ws Workspace, userID int64, role Role) (m Member, err error) {
	if err := role.validateRole(); err != nil {
		return Member{}, err
	}
	err = s.writeWithOwnerCheck(ctx, ws, func(tx *db.Tx) error {
		s.publishAccessChange(tx, userID)
		if err := setRole(ctx, tx, ws.ID, userID, role, false); err != nil {
			return err
		}
		m, err = scanMember(tx.QueryRow(ctx, selectMembers+` AND m.user_id = $2`, ws.ID, userID))
		return mapNoRows(err, errNoMember)
	})
	return m, err
}

// setRole requires the workspace's row to be locked.
func setRole(ctx context.Context, tx *db.Tx, workspaceID string, userID int64, role Role, byGroup bool) error {
	before, err := scanMember(tx.QueryRow(ctx, selectMembers+` AND m.user_id = $2`, workspaceID, userID))
	if err != nil {
		return mapNoRows(err, errNoMember)
	}
	_, err = tx.Exec(ctx, `UPDATE members SET role = $3, by_group = $4 WHERE workspace_id = $1 AND user_id = $2`,
		workspaceID, userID, string(role), byGroup)
	if err == nil && role != before.Role {
		details := audit.Details{"from": string(before.Role), "role": string(role)}
		if byGroup {
			details["via"] = viaGroup
		}
		err = recordUserChange(ctx, tx, audit.RoleChanged, workspaceID, userID, details)
	}
	if err == nil && role != Owner {
		_, err = tx.Exec(ctx, `DELETE FROM invitations WHERE workspace_id = $1 AND user_id = $2`, workspaceID, userID)
	}
	return err
}

// RemoveMember removes userID from ws, with their keys to it and their pending invitations.
func (s *Service) RemoveMember(ctx context.Context, ws Workspace, userID int64) error {
	return s.writeWithOwnerCheck(ctx, ws, func(tx *db.Tx) error {
		s.publishAccessChange(tx, userID)
		return s.removeMember(ctx, tx, ws.ID, userID, "")
	})
}

// MemberRemoval is published inside Tx, which removes UserID from WorkspaceID.
type MemberRemoval struct {
	Tx          *db.Tx
	WorkspaceID string
	UserID      int64
}

func (s *Service) removeMember(ctx context.Context, tx *db.Tx, workspaceID string, userID int64, via string) error {
	role, err := db.ScanValue[string](tx.QueryRow(ctx, `DELETE FROM members WHERE workspace_id = $1 AND user_id = $2 RETURNING role`, workspaceID, userID))
	if err != nil {
		return mapNoRows(err, errNoMember)
	}
	if err := s.OnRemoveMember.Publish(ctx, MemberRemoval{tx, workspaceID, userID}); err != nil {
		return err
	}
	return recordUserChange(ctx, tx, audit.MemberRemoved, workspaceID, userID, audit.Details{"role": role, "via": via})
}

// writeWithOwnerCheck commits change unless it removes the last active owner of ws.
func (s *Service) writeWithOwnerCheck(ctx context.Context, ws Workspace, change func(*db.Tx) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		before, err := lockAndCountOwners(ctx, tx, ws.ID)
		if err != nil {
			return err
		}
		if err := change(tx); err != nil {
			return err
		}
		after, err := lockAndCountOwners(ctx, tx, ws.ID)
		if err == nil && before > 0 && after == 0 {
			return errLastOwner
		}
		return err
	})
}

// lockAndCountOwners counts a workspace's active owners. It locks the workspace's row until tx ends, so that two owners who
// leave concurrently cannot both pass the last-owner check.
func lockAndCountOwners(ctx context.Context, tx *db.Tx, workspaceID string) (ownerCount int, err error) {
	if _, err := LockWorkspace(ctx, tx, workspaceID); err != nil {
		return 0, err
	}
	err = tx.QueryRow(ctx, `
		SELECT COUNT(*) FROM members m JOIN users u ON u.id = m.user_id
		WHERE m.workspace_id = $1 AND m.role = 'owner' AND u.deactivated_at = 0`, workspaceID).Scan(&ownerCount)
	return ownerCount, err
}
