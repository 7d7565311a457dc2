package draft

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/job"
)

// minUploadTimeout is the minimum time allowed for an upload, regardless of Config.TTL.
const minUploadTimeout = 6 * time.Hour

// NewReconcileJob returns the job that deletes expired drafts, takes over those of dead servers, and retries this server's
// failed saves and deletions. Deadlines are enforced without it, since every read and write checks them.
func (s *Service) NewReconcileJob() job.Kind {
	return job.Kind{
		Name: "reconcile_draft",
		Query: `SELECT id FROM drafts WHERE deadline <= $1 AND phase NOT IN ('saving', 'erasing')
			UNION SELECT id FROM drafts WHERE holder IS NULL AND phase IN ('receiving', 'creating', 'warming', 'saving', 'erasing')
			UNION SELECT id FROM drafts WHERE holder = $2 AND phase IN ('saving', 'erasing')`,
		GetArgs: func() []any { return []any{s.getNowMillis(), s.LeaseOwner} },
		Run: func(ctx context.Context, id string) error {
			if err := errors.Join(s.claimDraft(ctx, id), s.reconcileDraft(ctx, id)); err != nil {
				return err
			}
			// Completing the job here would reset the attempts of the server that has the lease.
			otherOwners, err := db.Collect(ctx, s.DB, db.ScanValue[string],
				`SELECT holder FROM drafts WHERE id = $1 AND holder <> $2 AND phase IN ('saving', 'erasing')`, id, s.LeaseOwner)
			if len(otherOwners) > 0 {
				return job.Snooze(time.Second)
			}
			return err
		},
	}
}

// ResumeWarmUps restarts the warm-ups that this server has leased but is not running, such as after a full disk.
func (s *Service) ResumeWarmUps(ctx context.Context) error {
	ids, err := db.Collect(ctx, s.DB, db.ScanValue[string],
		`SELECT id FROM drafts WHERE holder = $1 AND phase IN ('creating', 'warming')`, s.LeaseOwner)
	for _, id := range ids {
		err = errors.Join(err, s.reconcileDraft(ctx, id))
	}
	return err
}

// claimDraft takes the lease of draft id if it has expired or its server has died. An interrupted upload is deleted.
func (s *Service) claimDraft(ctx context.Context, id string) error {
	_, err := s.DB.Exec(ctx, `
		UPDATE drafts SET holder = $2,
		       phase = CASE WHEN phase = 'receiving' OR (deadline <= $3 AND phase <> 'saving') THEN 'erasing' ELSE phase END
		WHERE id = $1 AND (holder IS NULL OR (deadline <= $3 AND phase NOT IN ('saving', 'erasing')))`, id, s.LeaseOwner, s.getNowMillis())
	return err
}

// reconcileDraft resumes the pending phase of draft id if this server has its lease.
func (s *Service) reconcileDraft(ctx context.Context, id string) error {
	unlock, err := s.lockDirectory(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	idle := s.getWarmUp(id) == nil // before the read, so that a warm-up that ends between the two is not repeated
	d, err := scanDraft(s.DB.QueryRow(ctx, selectDrafts+` WHERE d.id = $1 AND d.holder = $2`, id, s.LeaseOwner))
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if d.Workspace, err = s.Accounts.GetWorkspaceByID(ctx, d.Workspace.ID); err != nil {
		return err
	}
	switch {
	case d.Phase == phaseDeleting:
		return s.deleteDraft(ctx, d)
	case d.Phase == phaseSaving:
		_, err = s.finishSave(ctx, d)
	case (d.Phase == Creating || d.Phase == Warming) && idle:
		if err = s.finishEdit(ctx, id); err == nil {
			s.startWarmUp(d)
		}
	}
	return err
}

// tryReconcile is for a request whose state change is already committed: if this fails, the reconcile job retries.
func (s *Service) tryReconcile(ctx context.Context, id string) {
	s.logFailure("delete an agent", s.reconcileDraft(context.WithoutCancel(ctx), id))
}

// DeleteOrphanedUploads removes the uploads that dead servers were staging. Each entry's name starts with its server's id.
func (s *Service) DeleteOrphanedUploads(ctx context.Context) error {
	scratch := s.Volume.Scratch()
	entries, err := fs.ReadDir(scratch, ".")
	for _, entry := range entries {
		leaseOwner, _, _ := strings.Cut(entry.Name(), ".")
		alive, aliveErr := lease.IsAlive(ctx, s.DB, leaseOwner)
		if aliveErr == nil && !alive {
			aliveErr = scratch.RemoveAll(entry.Name())
		}
		err = errors.Join(err, aliveErr)
	}
	return err
}

func (s *Service) logFailure(action string, err error) {
	if err != nil {
		s.Log.Error("could not "+action, "error", err)
	}
}

// ExpireOnTransfer expires the drafts of a user who loses their personal workspace, where drafts are saved.
func (s *Service) ExpireOnTransfer(ctx context.Context, tx *db.Tx, transfer account.OwnershipTransfer) error {
	if !transfer.Workspace.Personal {
		return nil
	}
	_, err := tx.Exec(ctx, `UPDATE drafts SET deadline = $2 WHERE owner_id = $1`, transfer.From.ID, s.getNowMillis())
	return err
}
