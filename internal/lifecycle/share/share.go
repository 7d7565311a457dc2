// Package share owns the offers of a directory to a user. An accepted share becomes a replica.
package share

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"path"
	"time"
	"uuid"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/workspace/replica"
)

// Service creates, accepts, declines and revokes shares. It is safe for concurrent use, also by several servers.
type Service struct {
	DB       *db.DB
	Accounts *account.Service
	Replicas *replica.Service
	Now      func() time.Time

	MaxPending int // ROOST_MAX_PENDING_SHARES: per sender and recipient address
}

// State is the status of a share.
type State string

// The states of a share that has not been revoked.
const (
	Pending  State = "pending"
	Accepted State = "accepted"
	Declined State = "declined"
	Left     State = "left" // it was accepted, and its replica has been detached or deleted
)

// Share is the offer of one directory to one email address.
type Share struct {
	ID        string // sorts by creation time
	Path      string // the directory's current path
	Name      string // of the agent at the directory's root, or else of the directory
	From      account.User
	ToEmail   string
	State     State
	Suspended bool  // its directory disappeared or was replaced on disk, and no editor has resumed it
	CreatedAt int64 // epoch milliseconds

	origin replica.Origin
}

var errNotFound = apperr.NotFound.New("No share has this id. It may have been revoked.")

// isFollowed is the condition that a share's replica is following. Left is derived from it and never stored, so it is
// correct however the replica ended.
const isFollowed = `EXISTS (SELECT 1 FROM replicas r WHERE r.id = shares.replica_id AND r.phase = 'following')`

// selectShares omits revoked shares, and those whose origin is deleted.
const selectShares = `
	SELECT shares.id, a.id, a.path, COALESCE(g.name, ''), u.id, u.email, u.name, shares.to_email, shares.created_at,
		shares.suspended,
		CASE WHEN shares.state = 'accepted' AND NOT ` + isFollowed + ` THEN 'left' ELSE shares.state END
	FROM shares JOIN anchors a ON a.id = shares.anchor_id JOIN users u ON u.id = shares.user_id
	LEFT JOIN agents g ON g.anchor_id = a.id WHERE shares.state <> 'revoked'`

func scanShare(row db.Row) (s Share, err error) {
	err = row.Scan(&s.ID, &s.origin, &s.Path, &s.Name, &s.From.ID, &s.From.Email, &s.From.Name, &s.ToEmail, &s.CreatedAt,
		&s.Suspended, &s.State)
	s.Name = cmp.Or(s.Name, path.Base(s.Path))
	return s, mapNotFound(err)
}

func mapNotFound(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return errNotFound
	}
	return err
}

// Offer offers directory to toEmail, without looking up whether that address has an account. If a share of it to toEmail is
// pending or followed, Offer returns that share. It rejects a directory that could not be installed in its current state.
func (s *Service) Offer(ctx context.Context, ws account.Workspace, from account.User, directory, toEmail string) (share Share, err error) {
	toEmail, valid := account.CleanEmail(toEmail)
	if !valid {
		return share, apperr.Invalid.New("Field 'toEmail' must be an email address, such as ada@example.com.")
	} else if toEmail == from.Email {
		return share, apperr.Invalid.New("Field 'toEmail' is your own address. Share the folder with someone else.")
	}
	origin, err := s.Replicas.EnsureOrigin(ctx, ws, directory)
	if err != nil {
		return share, err
	} else if _, err := s.Replicas.GetPreview(ctx, origin); err != nil {
		return share, err
	}
	id := uuid.NewV7()
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := s.checkPendingLimit(ctx, tx, from, toEmail, origin); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			UPDATE shares SET state = 'revoked' WHERE anchor_id = $1 AND to_email = $2
			AND (state = 'declined' OR state = 'accepted' AND NOT `+isFollowed+`)`, string(origin), toEmail)
		if err != nil {
			return err
		}
		rowCount, err := tx.Exec(ctx, `
			INSERT INTO shares (id, workspace_id, anchor_id, user_id, to_email, state, created_at)
			VALUES ($1, $2, $3, $4, $5, 'pending', $6) ON CONFLICT DO NOTHING`,
			id.String(), ws.ID, string(origin), from.ID, toEmail, s.Now().UnixMilli())
		if err == nil && rowCount > 0 {
			err = recordAudit(ctx, tx, audit.ShareOffered, id.String())
		}
		if err != nil {
			return err
		}
		share, err = scanShare(tx.QueryRow(ctx, selectShares+` AND a.id = $1 AND shares.to_email = $2`, string(origin), toEmail))
		return err
	})
	if db.IsForeignKeyViolation(err) {
		return share, apperr.NotFound.New("The folder %q has just been deleted.", directory)
	}
	return share, err
}

// checkPendingLimit counts per sender, so that no sender can exhaust another's limit or learn of their offers.
func (s *Service) checkPendingLimit(ctx context.Context, tx *db.Tx, from account.User, toEmail string, o replica.Origin) error {
	if _, err := account.LockUser(ctx, tx, from.ID); err != nil { // serializes the counts
		return err
	}
	var pendingCount int
	err := tx.QueryRow(ctx, `SELECT COUNT(*) FROM shares WHERE to_email = $1 AND state = 'pending' AND user_id = $2 AND anchor_id <> $3`,
		toEmail, from.ID, string(o)).Scan(&pendingCount)
	if err == nil && pendingCount >= s.MaxPending {
		return apperr.RateLimited.New("You have reached the limit of %d unanswered offers to this address (ROOST_MAX_PENDING_SHARES). "+
			"Revoke one, or wait for an answer.", s.MaxPending)
	}
	return err
}

// ListOutgoing returns up to limit shares of ws after afterID, oldest first, filtered by directory unless empty.
func (s *Service) ListOutgoing(ctx context.Context, ws account.Workspace, directory, afterID string, limit int) ([]Share, error) {
	return db.Collect(ctx, s.DB, scanShare, selectShares+`
		AND shares.workspace_id = $1 AND ($2 = '' OR a.path = $2) AND shares.id > $3 ORDER BY shares.id LIMIT $4`,
		ws.ID, directory, afterID, limit)
}

// Revoke ends share id of ws in any state, and orphans its replica if it has one. It is idempotent.
func (s *Service) Revoke(ctx context.Context, ws account.Workspace, id string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error { return s.revokeShare(ctx, tx, ws.ID, id) })
}

func (s *Service) revokeShare(ctx context.Context, tx *db.Tx, workspaceID, id string) error {
	const whereOwned = ` WHERE id = $2 AND workspace_id = $1`
	if err := updateShares(ctx, tx, audit.ShareRevoked, `state = 'revoked'`+whereOwned+` AND state <> 'revoked'`, workspaceID, id); err != nil {
		return err
	}
	replicaID, err := db.ScanValue[string](tx.QueryRow(ctx, `SELECT replica_id FROM shares`+whereOwned, workspaceID, id))
	if err != nil {
		return mapNotFound(err)
	}
	return s.Replicas.Orphan(ctx, tx, replicaID)
}

// Retire revokes every share of an anchor, and leaves their replicas to replica.Service.Retire. It handles agent.Store.OnRetire.
func Retire(ctx context.Context, e agent.AnchorEvent) error {
	return updateShares(ctx, e.Tx, audit.ShareRevoked, `state = 'revoked' WHERE anchor_id = $1 AND state <> 'revoked'`, e.AnchorID)
}

// RevokeForMember revokes the shares of e.WorkspaceID that are pending for e.UserID, or that feed that user's personal workspace.
// It handles account.Service.OnRemoveMember.
func (s *Service) RevokeForMember(ctx context.Context, e account.MemberRemoval) error {
	// Pending shares come first, so that the next statement sees one whose acceptance committed concurrently.
	err := updateShares(ctx, e.Tx, audit.ShareRevoked, `state = 'revoked'
		WHERE workspace_id = $1 AND state = 'pending' AND to_email = (SELECT email FROM users WHERE id = $2)`, e.WorkspaceID, e.UserID)
	if err != nil {
		return err
	}
	ids, err := db.Collect(ctx, e.Tx, db.ScanValue[string], `
		SELECT s.id FROM shares s JOIN replicas r ON r.id = s.replica_id JOIN users u ON u.home_id = r.workspace_id
		WHERE s.workspace_id = $1 AND s.state = 'accepted' AND u.id = $2`, e.WorkspaceID, e.UserID)
	for _, id := range ids {
		if err == nil {
			err = s.revokeShare(ctx, e.Tx, e.WorkspaceID, id)
		}
	}
	return err
}

// updateShares runs an UPDATE of shares whose text after SET is clauses, and records action for each changed row.
func updateShares(ctx context.Context, tx *db.Tx, action audit.Action, clauses string, args ...any) error {
	ids, err := db.Collect(ctx, tx, db.ScanValue[string], `UPDATE shares SET `+clauses+` RETURNING id`, args...)
	for _, id := range ids {
		if err == nil {
			err = recordAudit(ctx, tx, action, id)
		}
	}
	return err
}

// recordAudit adds action on share id to the audit log of the workspace that offered it.
func recordAudit(ctx context.Context, tx *db.Tx, action audit.Action, id string) error {
	change, toEmail := audit.Change{Action: action, Target: audit.Target{ID: id}}, ""
	err := tx.QueryRow(ctx, `
		SELECT s.workspace_id, COALESCE(a.path, ''), s.to_email FROM shares s LEFT JOIN anchors a ON a.id = s.anchor_id
		WHERE s.id = $1`, id).Scan(&change.WorkspaceID, &change.Target.Name, &toEmail)
	if err != nil {
		return err
	}
	change.Details = audit.Details{"to": toEmail}
	return audit.Record(ctx, tx, change)
}

var errSuspended = apperr.Conflict.New("This share is suspended, because its folder was removed or replaced. Its sender can resume it.")

// Suspend suspends the pending and followed shares of e.AnchorID. It handles agent.Store.OnReplace.
func Suspend(ctx context.Context, e agent.AnchorEvent) error {
	return updateShares(ctx, e.Tx, audit.ShareSuspended, `suspended = TRUE
		WHERE anchor_id = $1 AND NOT suspended AND state IN ('pending', 'accepted')`, e.AnchorID)
}

// Resume lifts the suspension of share id in ws, which then serves the directory that is at its path now. It fails if that
// directory is missing or could not be shared. It is idempotent.
func (s *Service) Resume(ctx context.Context, ws account.Workspace, id string) (Share, error) {
	share, err := scanShare(s.DB.QueryRow(ctx, selectShares+` AND shares.workspace_id = $1 AND shares.id = $2`, ws.ID, id))
	if err != nil {
		return Share{}, err
	}
	// GetPreview records the directory, so no revision of an earlier one is sent.
	if _, err := s.Replicas.GetPreview(ctx, share.origin); err != nil {
		return Share{}, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		return updateShares(ctx, tx, audit.ShareResumed, `suspended = FALSE WHERE id = $1 AND suspended`, id)
	})
	s.Replicas.NotifyRevision(string(share.origin))
	share.Suspended = false
	return share, err
}
