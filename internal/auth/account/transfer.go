package account

import (
	"cmp"
	"context"

	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// OwnedWorkspace is a workspace whose only active owner is one user.
type OwnedWorkspace struct {
	Workspace Workspace
	Agents    int
}

// ListOwnedWorkspaces returns what TransferOwnership would transfer, by slug. It omits an agentless personal workspace.
func (s *Service) ListOwnedWorkspaces(ctx context.Context, userID int64) ([]OwnedWorkspace, error) {
	if _, err := s.GetProfile(ctx, userID); err != nil {
		return nil, err
	}
	return listOwnedWorkspaces(ctx, s.db, userID)
}

func listOwnedWorkspaces(ctx context.Context, q db.Querier, userID int64) ([]OwnedWorkspace, error) {
	return db.Collect(ctx, q, func(row db.Row) (h OwnedWorkspace, err error) {
		w := &h.Workspace
		err = row.Scan(&w.ID, &w.Slug, &w.Name, &w.Personal, &h.Agents)
		return h, err
	}, `SELECT w.id, w.slug, w.name, w.personal, (SELECT COUNT(*) FROM agents WHERE workspace_id = w.id)
		FROM members m JOIN workspaces w ON w.id = m.workspace_id
		WHERE m.user_id = $1 AND m.role = 'owner' AND (NOT w.personal OR EXISTS (SELECT 1 FROM agents WHERE workspace_id = w.id))
		AND NOT EXISTS (SELECT 1 FROM members o JOIN users u ON u.id = o.user_id
			WHERE o.workspace_id = w.id AND o.user_id <> $1 AND o.role = 'owner' AND u.deactivated_at = 0)
		ORDER BY w.slug`, userID)
}

// OwnershipTransfer is the transfer of one workspace to a new owner.
type OwnershipTransfer struct {
	Workspace Workspace // before the transfer, so it may still be personal
	From, To  User
}

// A TransferStep updates another package's rows in the transaction that transfers a workspace.
type TransferStep func(context.Context, *db.Tx, OwnershipTransfer) error

// TransferOwnership makes the user toEmail an owner of the deactivated userID's OwnedWorkspaces, and returns them. No file
// moves, so URLs, shares and history stay valid. Chats, personal memory and connections belong to a principal, not a
// workspace, so the new owner cannot access them.
func (s *Service) TransferOwnership(ctx context.Context, userID int64, toEmail string, steps ...TransferStep) (transferred []OwnedWorkspace, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		// Lock the row against a concurrent reactivation or transfer.
		if _, err := LockUser(ctx, tx, userID); err != nil {
			return err
		}
		from, err := getProfileBy(ctx, tx, "id", userID)
		if err == nil && from.DeactivatedAt == 0 {
			return apperr.Conflict.New("Only a deactivated user's agents can be handed over.")
		}
		newOwner, newOwnerErr := getActiveUser(ctx, tx, normalizeEmail(toEmail))
		if err := cmp.Or(err, newOwnerErr); err != nil {
			return err
		}
		if transferred, err = listOwnedWorkspaces(ctx, tx, userID); err != nil {
			return err
		}
		for _, h := range transferred {
			for _, step := range append([]TransferStep{s.transferWorkspace}, steps...) {
				if err := step(ctx, tx, OwnershipTransfer{h.Workspace, from.User, newOwner}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return transferred, err
}

func (s *Service) transferWorkspace(ctx context.Context, tx *db.Tx, h OwnershipTransfer) error {
	ws, from, newOwner := h.Workspace, h.From, h.To
	_, err := tx.Exec(ctx, `
		INSERT INTO members (workspace_id, user_id, role) VALUES ($1, $2, 'owner')
		ON CONFLICT (workspace_id, user_id) DO UPDATE SET role = 'owner', by_group = FALSE`, ws.ID, newOwner.ID)
	if err != nil {
		return err
	}
	change := ws.NewAuditChange(audit.WorkspaceTransferred)
	change.Details = audit.Details{"from": from.Email, "to": newOwner.Email}
	if err := audit.Record(ctx, tx, change); err != nil || !ws.Personal {
		return err
	}
	// The personal workspace becomes a shared one, and its user gets a new, empty one.
	home, err := s.insertPersonalWorkspace(ctx, tx, from)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE workspaces SET personal = FALSE WHERE id = $1`, ws.ID); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE users SET home_id = $2 WHERE id = $1`, from.ID, home.ID); err != nil {
		return err
	}
	if err := insertMember(ctx, tx, home, from, Owner); err != nil {
		return err
	}
	return s.makeDrive(home.Slug)
}
