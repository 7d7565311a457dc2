package account

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"

	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// syncGroupMemberships reconciles userID's group-derived memberships with roles, which is keyed by workspace slug. It
// returns the slugs that match no shared workspace.
func (s *Service) syncGroupMemberships(ctx context.Context, tx *db.Tx, userID int64, roles map[string]Role) (missing []string, err error) {
	slugs, err := db.Collect(ctx, tx, db.ScanValue[string],
		`SELECT w.slug FROM members m JOIN workspaces w ON w.id = m.workspace_id WHERE m.user_id = $1 AND m.by_group`, userID)
	if err != nil {
		return nil, err
	}
	slugs = slices.AppendSeq(slugs, maps.Keys(roles))
	slices.Sort(slugs) // the order in which workspaces are locked
	for _, slug := range slices.Compact(slugs) {
		id, err := db.ScanValue[string](tx.QueryRow(ctx, `SELECT id FROM workspaces WHERE slug = $1 AND NOT personal`, slug))
		if errors.Is(err, sql.ErrNoRows) {
			missing = append(missing, slug)
			continue
		} else if err == nil {
			err = s.syncGroupMembership(ctx, tx, id, userID, roles[slug])
		}
		if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// syncGroupMembership sets userID's role, or removes them if role is "". It skips a manually added membership, and that of
// a workspace's last owner.
func (s *Service) syncGroupMembership(ctx context.Context, tx *db.Tx, workspaceID string, userID int64, role Role) error {
	ownerCount, err := lockAndCountOwners(ctx, tx, workspaceID)
	if err != nil {
		return err
	}
	current, err := scanMember(tx.QueryRow(ctx, selectMembers+` AND m.user_id = $2`, workspaceID, userID))
	switch {
	case errors.Is(err, sql.ErrNoRows) && role != "":
		_, err = tx.Exec(ctx, `INSERT INTO members (workspace_id, user_id, role, by_group) VALUES ($1, $2, $3, TRUE)`,
			workspaceID, userID, string(role))
		if err == nil {
			err = recordUserChange(ctx, tx, audit.MemberAdded, workspaceID, userID, audit.Details{"role": string(role), "via": viaGroup})
		}
	case err != nil, !current.ByGroup, current.Role == role, current.Role == Owner && ownerCount == 1:
	case role == "":
		err = s.removeMember(ctx, tx, workspaceID, userID, viaGroup)
	default:
		err = setRole(ctx, tx, workspaceID, userID, role, true)
	}
	return mapNoRows(err, nil)
}
