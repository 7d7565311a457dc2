package marketplace

import (
	"context"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// Subscriber is a subscription that follows a listing, as its publisher sees it.
type Subscriber struct {
	ID            string // of the subscription
	WorkspaceName string
	Personal      bool  // the workspace is a user's personal one
	CreatedAt     int64 // epoch milliseconds

	listingID string
}

const selectSubscribers = `
	SELECT r.id, w.name, w.personal, r.created_at, l.id
	FROM listings l JOIN replicas r ON r.origin = l.origin AND r.listing_id = l.id JOIN workspaces w ON w.id = r.workspace_id
	WHERE r.phase = 'following'`

func scanSubscriber(row db.Row) (s Subscriber, err error) {
	err = row.Scan(&s.ID, &s.WorkspaceName, &s.Personal, &s.CreatedAt, &s.listingID)
	return s, err
}

// ListSubscribers returns up to limit subscribers of listingID, which ws must have published, in order of ID from afterID.
func (s *Service) ListSubscribers(ctx context.Context, ws account.Workspace, listingID, afterID string, limit int) ([]Subscriber, error) {
	if _, err := s.getOwnListing(ctx, ws, listingID); err != nil {
		return nil, err
	}
	return db.Collect(ctx, s.DB, scanSubscriber, selectSubscribers+` AND l.id = $1 AND r.id > $2 ORDER BY r.id LIMIT $3`,
		listingID, afterID, limit)
}

// RevokeSubscriber orphans subscription subscriberID of listingID, which ws must have published. It is idempotent.
func (s *Service) RevokeSubscriber(ctx context.Context, ws account.Workspace, listingID, subscriberID string) error {
	if _, err := s.getOwnListing(ctx, ws, listingID); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		var exists bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM replicas WHERE listing_id = $1 AND id = $2)`, listingID, subscriberID).
			Scan(&exists)
		if err != nil {
			return err
		} else if !exists {
			return apperr.NotFound.New("This listing has no subscriber with the id %q.", subscriberID)
		}
		return s.revokeMatching(ctx, tx, `l.id = $1 AND r.id = $2`, listingID, subscriberID)
	})
}

// RevokeAllSubscribers orphans every subscription of listingID, which ws must have published.
func (s *Service) RevokeAllSubscribers(ctx context.Context, ws account.Workspace, listingID string) error {
	if _, err := s.getOwnListing(ctx, ws, listingID); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error { return s.revokeMatching(ctx, tx, `l.id = $1`, listingID) })
}

// RevokeForMember revokes the personal subscriptions of e.UserID to the removed listings of e.WorkspaceID, and has Remove do the
// same for listings that are removed later. It handles account.Service.OnRemoveMember.
func (s *Service) RevokeForMember(ctx context.Context, e account.MemberRemoval) error {
	_, err := e.Tx.Exec(ctx, `INSERT INTO former_members (workspace_id, user_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, e.WorkspaceID, e.UserID)
	if err != nil {
		return err
	}
	return s.revokeFormerMembers(ctx, e.Tx, e.WorkspaceID)
}

// revokeFormerMembers revokes the subscriptions to the removed listings of workspaceID that feed the personal workspace of a
// user who was, and is no longer, its member.
func (s *Service) revokeFormerMembers(ctx context.Context, tx *db.Tx, workspaceID string) error {
	return s.revokeMatching(ctx, tx, `l.workspace_id = $1 AND l.removed AND r.workspace_id IN (
		SELECT u.home_id FROM former_members f JOIN users u ON u.id = f.user_id WHERE f.workspace_id = $1
		AND NOT EXISTS (SELECT 1 FROM members m WHERE m.workspace_id = $1 AND m.user_id = u.id))`, workspaceID)
}

// revokeMatching orphans the subscriptions that match condition, an SQL expression over selectSubscribers.
func (s *Service) revokeMatching(ctx context.Context, tx *db.Tx, condition string, args ...any) error {
	subscribers, err := db.Collect(ctx, tx, scanSubscriber, selectSubscribers+` AND `+condition+` ORDER BY r.id`, args...)
	if err != nil {
		return err
	}
	for _, subscriber := range subscribers {
		l, err := s.getListing(ctx, tx, subscriber.listingID)
		if err != nil {
			return err
		}
		if err := s.Replicas.Orphan(ctx, tx, subscriber.ID); err != nil {
			return err
		}
		change := l.newAuditChange(audit.SubscriberRevoked)
		change.Details["subscriber"] = subscriber.WorkspaceName
		if err := audit.Record(ctx, tx, change); err != nil {
			return err
		}
	}
	return nil
}
