package marketplace

import (
	"context"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
)

// Suspend suspends the listings of e.AnchorID, including removed ones, whose subscribers still pull. It handles
// agent.Store.OnReplace.
func (s *Service) Suspend(ctx context.Context, e agent.AnchorEvent) error {
	listings, err := db.Collect(ctx, e.Tx, s.scanListing, selectListings+` WHERE l.origin = $1`, e.AnchorID)
	for _, l := range listings {
		if err == nil {
			err = l.setSuspended(ctx, e.Tx, true, audit.ListingSuspended)
		}
	}
	return err
}

// ResumeListing lifts the suspension of listing id in ws, which then serves the directory that is at its path now. It fails
// if that directory is missing or could not be listed. It is idempotent.
func (s *Service) ResumeListing(ctx context.Context, ws account.Workspace, id string) (Entry, error) {
	l, err := s.getOwnListing(ctx, ws, id)
	if err != nil {
		return Entry{}, err
	}
	// GetPreview records the directory, so no revision of an earlier one is sent.
	if _, err := s.Replicas.GetPreview(ctx, l.origin); err != nil {
		return Entry{}, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		if err = l.setSuspended(ctx, tx, false, audit.ListingResumed); err == nil {
			l, err = s.getListing(ctx, tx, id)
		}
		return err
	})
	if err != nil {
		return Entry{}, err
	}
	s.Replicas.NotifyRevision(string(l.origin))
	installs, err := s.Replicas.CountInstalls(ctx)
	if err != nil {
		return Entry{}, err
	}
	return s.buildEntry(ctx, l, installs[id])
}

func (l Listing) setSuspended(ctx context.Context, tx *db.Tx, suspended bool, action audit.Action) error {
	rowCount, err := tx.Exec(ctx, `UPDATE listings SET suspended = $2 WHERE id = $1 AND suspended <> $2`, l.ID, suspended)
	return audit.RecordIf(ctx, tx, l.newAuditChange(action), rowCount, err)
}

// checkNotSuspended returns errSuspended if listing id is suspended. Call it after reading the origin, since that is when a
// replaced directory is detected.
func (s *Service) checkNotSuspended(ctx context.Context, id string) error {
	l, err := s.getListing(ctx, s.DB, id)
	if err == nil && l.Suspended {
		return errSuspended
	}
	return err
}
