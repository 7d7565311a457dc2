package agent

import (
	"context"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
)

// AnchorEvent is published inside Tx. Its handlers revoke others' access through the anchor, and are idempotent.
type AnchorEvent struct {
	Tx       *db.Tx
	AnchorID string
}

// Retire runs OnRetire for the anchors at or under directory, which is being deleted. An anchor keeps its path, so a new
// directory there would otherwise be exposed to the recipients of the old one.
func (s *Store) Retire(ctx context.Context, ws account.Workspace, directory string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := lockWorkspace(ctx, tx, ws); err != nil {
			return err
		}
		return s.retireAnchors(ctx, tx, ws, directory, true)
	})
}

func (s *Store) retireAnchors(ctx context.Context, tx *db.Tx, ws account.Workspace, directory string, includeRegistered bool) error {
	anchors, err := s.listAnchorsUnder(ctx, tx, ws, directory)
	for _, p := range anchors {
		if err == nil && (includeRegistered || !p.registered) {
			err = s.OnRetire.Publish(ctx, AnchorEvent{tx, p.id})
		}
	}
	return err
}
