package share

import (
	"cmp"
	"context"
	"slices"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/workspace/replica"
)

var errNotPending = apperr.Conflict.New("This share has already been answered, or has just been revoked.")

// ListRequests returns up to limit pending shares of recipient after afterID, oldest first.
func (s *Service) ListRequests(ctx context.Context, recipient account.User, afterID string, limit int) ([]Share, error) {
	return db.Collect(ctx, s.DB, scanShare, selectShares+`
		AND shares.to_email = $1 AND shares.state = 'pending' AND NOT shares.suspended AND shares.id > $2
		ORDER BY shares.id LIMIT $3`, recipient.Email, afterID, limit)
}

// getRequest returns pending share id of recipient. Another user's share is not found.
func (s *Service) getRequest(ctx context.Context, recipient account.User, id string) (Share, error) {
	share, err := scanShare(s.DB.QueryRow(ctx, selectShares+` AND shares.to_email = $1 AND shares.id = $2`, recipient.Email, id))
	if err == nil && share.State != Pending {
		return Share{}, errNotPending
	} else if err == nil && share.Suspended {
		return Share{}, errSuspended
	}
	return share, err
}

// GetPreview returns what recipient would install by accepting share id now.
func (s *Service) GetPreview(ctx context.Context, recipient account.User, id string) (replica.Preview, error) {
	share, err := s.getRequest(ctx, recipient, id)
	if err != nil {
		return replica.Preview{}, err
	}
	preview, err := s.Replicas.GetPreview(ctx, share.origin)
	if _, requestErr := s.getRequest(ctx, recipient, id); requestErr != nil { // reading the origin may have suspended the share
		return replica.Preview{}, requestErr
	}
	return preview, err
}

// Acceptance is the destination of an accepted share.
type Acceptance struct {
	WorkspaceID string // the user must be able to edit it
	Path        string
	ETag        string // unless empty, the expected etag, from the preview
}

// Accept installs the directory of share id. After an error the share is still pending. Of a concurrent accept, decline and
// revocation, the first to commit takes effect.
func (s *Service) Accept(ctx context.Context, recipient account.User, id string, a Acceptance) (r replica.Replica, err error) {
	share, err := s.getRequest(ctx, recipient, id)
	if err != nil {
		return r, err
	}
	ws, err := s.getEditableWorkspace(ctx, recipient, a.WorkspaceID)
	if err != nil {
		return r, err
	}
	r, err = s.Replicas.Install(ctx, replica.InstallRequest{
		Origin: share.origin, Workspace: ws, Path: a.Path, UserID: recipient.ID, ShareID: id,
		BeforeCommit: func(tx *db.Tx, r replica.Replica) error {
			if a.ETag != "" && a.ETag != r.AppliedETag {
				return apperr.PreconditionFailed.New("The folder has changed since its preview. Review it again first.")
			}
			return storeResponse(context.WithoutCancel(ctx), tx, id, Accepted, r.ID)
		},
	})
	if err != nil { // if reading the origin suspended the share, err may name the files of another directory
		_, requestErr := s.getRequest(ctx, recipient, id)
		err = cmp.Or(requestErr, err)
	}
	return r, err
}

func (s *Service) getEditableWorkspace(ctx context.Context, user account.User, workspaceID string) (account.Workspace, error) {
	memberships, err := s.Accounts.ListMemberships(ctx, user.ID)
	if err != nil {
		return account.Workspace{}, err
	}
	i := slices.IndexFunc(memberships, func(m account.Membership) bool { return m.Workspace.ID == workspaceID })
	if i < 0 {
		return account.Workspace{}, apperr.NotFound.New("Field 'toWorkspaceId' is the id of no workspace of yours.")
	} else if !memberships[i].Role.AtLeast(account.Editor) {
		return account.Workspace{}, apperr.Forbidden.New("Accepting needs the role editor in the workspace, and yours is %s.", memberships[i].Role)
	}
	return memberships[i].Workspace, nil
}

// Decline declines share id. The directory may be offered again.
func (s *Service) Decline(ctx context.Context, recipient account.User, id string) error {
	if _, err := s.getRequest(ctx, recipient, id); err != nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error { return storeResponse(ctx, tx, id, Declined, "") })
}

func storeResponse(ctx context.Context, tx *db.Tx, id string, state State, replicaID string) error {
	rowCount, err := tx.Exec(ctx, `UPDATE shares SET state = $2, replica_id = $3 WHERE id = $1 AND state = 'pending' AND NOT suspended`,
		id, string(state), replicaID)
	if err != nil {
		return err
	} else if rowCount == 0 {
		return errNotPending
	}
	if state == Accepted {
		return recordAudit(ctx, tx, audit.ShareAccepted, id)
	}
	return recordAudit(ctx, tx, audit.ShareDeclined, id)
}

// GetReplicaID returns the ID of the replica that share id created in ws.
func (s *Service) GetReplicaID(ctx context.Context, ws account.Workspace, id string) (replicaID string, err error) {
	err = s.DB.QueryRow(ctx, `SELECT id FROM replicas WHERE workspace_id = $1 AND share_id = $2`, ws.ID, id).Scan(&replicaID)
	return replicaID, mapNotFound(err)
}

// GetSenders returns the sender of each share that has a replica in ws, by share ID.
func (s *Service) GetSenders(ctx context.Context, ws account.Workspace) (map[string]account.User, error) {
	senders := map[string]account.User{}
	_, err := db.Collect(ctx, s.DB, func(row db.Row) (id string, err error) {
		var u account.User
		err = row.Scan(&id, &u.ID, &u.Email, &u.Name)
		senders[id] = u
		return id, err
	}, `SELECT s.id, u.id, u.email, u.name FROM replicas r JOIN shares s ON s.id = r.share_id JOIN users u ON u.id = s.user_id
	    WHERE r.workspace_id = $1`, ws.ID)
	return senders, err
}
