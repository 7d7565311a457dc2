package replica

import (
	"context"
	"errors"
	"io/fs"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
)

// SetPaused pauses or resumes, in tx, the updates of every replica installed from listingID. Paused replicas keep working,
// with the LastError Quarantined.
func (s *Service) SetPaused(ctx context.Context, tx *db.Tx, listingID string, paused bool) error {
	_, err := tx.Exec(ctx, `UPDATE replicas SET paused = $2 WHERE listing_id = $1 AND listing_id <> ''`, listingID, paused)
	return err
}

// Orphan permanently stops the updates of replica id, in tx. It keeps its files, its agents keep working, and it stays
// read-only until it is detached or deleted. It is a no-op for a replica that is not following.
func (s *Service) Orphan(ctx context.Context, tx *db.Tx, id string) error {
	_, err := tx.Exec(ctx, `UPDATE replicas SET phase = 'orphaned', error_code = $2 WHERE id = $1 AND phase = 'following'`,
		id, string(Revoked))
	return err
}

// Retire orphans the replicas that follow an anchor. It handles agent.Store.OnRetire.
func (s *Service) Retire(ctx context.Context, e agent.AnchorEvent) error {
	_, err := e.Tx.Exec(ctx, orphanByOriginQuery, e.AnchorID, string(OriginDeleted))
	return err
}

const orphanByOriginQuery = `UPDATE replicas SET phase = 'orphaned', error_code = $2 WHERE origin = $1 AND phase = 'following'`

var (
	errStaleCopy  = errors.New("replica copy is stale")
	errUnreviewed = apperr.Conflict.New("An update requests new permissions, which detaching would grant. Review and acknowledge it first.")
)

// Detach converts a following or orphaned replica to an ordinary directory with every file of its applied version. Its
// agent.json then applies unrestricted, so Detach fails while any permission is unacknowledged. It is idempotent.
// beforeCommit, unless nil, runs in the transaction, and only the first time.
func (s *Service) Detach(ctx context.Context, ws account.Workspace, id string, beforeCommit func(*db.Tx) error) (Replica, error) {
	err := s.Files.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
		for {
			r, err := s.getAfterRecovery(ctx, d, ws, id)
			if err != nil || r.phase == phaseDetached {
				return nil, err
			}
			if err := s.syncCopyLocked(ctx, d, r); err != nil {
				return nil, err
			}
			restoredVersion, err := s.restoreMissingFiles(ctx, d, r)
			if err != nil {
				return nil, s.classifyError(ctx, CopyFailed, err)
			}
			err = s.modifyReplica(ctx, ws, id, func(tx *db.Tx, r Replica, applied, acknowledged *version) error {
				if len(listNewPermissions(applied, acknowledged)) > 0 {
					return errUnreviewed
				} else if r.copying != "" || r.applied != restoredVersion {
					return errStaleCopy
				} else if err := r.recordAudit(ctx, tx, audit.SubscriptionDetached); err != nil {
					return err
				} else if err := s.detachRows(ctx, tx, r, applied); err != nil || beforeCommit == nil {
					return err
				}
				return beforeCommit(tx)
			})
			if !errors.Is(err, errStaleCopy) {
				return []string{r.Path}, err
			}
		}
	})
	if err != nil {
		return Replica{}, err
	}
	return s.Get(ctx, ws, id)
}

// getAfterRecovery returns replica id, after reverting a crashed install. The caller holds the drive's lock.
func (s *Service) getAfterRecovery(ctx context.Context, d drive.Dir, ws account.Workspace, id string) (Replica, error) {
	if err := s.revertInstall(ctx, d, ws, id); err != nil {
		return Replica{}, err
	}
	return s.Get(ctx, ws, id)
}

// detachRows detaches the database rows of r. Its agents keep sharing the index of the applied documents.
func (s *Service) detachRows(ctx context.Context, tx *db.Tx, r Replica, applied *version) error {
	anchors, err := s.Agents.ListReplicaAnchors(ctx, tx, r.ID)
	if err != nil {
		return err
	}
	for _, a := range anchors {
		if d, ok := applied.findAgent(a.Source.Key); ok {
			if err := knowledge.ShareBlobs(ctx, tx, a.ID, applied.WorkspaceID, applied.listDocumentHashes(d)); err != nil {
				return err
			}
		}
	}
	if err := s.Agents.DetachAnchors(ctx, tx, r.ID); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		UPDATE replicas SET phase = 'detached', deleting = FALSE, error_code = '', copy_failed = FALSE,
			applied = NULL, acknowledged = NULL, copied = NULL, copying = NULL WHERE id = $1`, r.ID)
	return err
}

// Delete removes a following or orphaned replica with its directory, including .agents/local, and unregisters its agents.
// Their anchors remain. A detached directory is rejected. beforeCommit, unless nil, runs in the transaction, before the
// replica's row is deleted. After a crash, recoverReplica finishes the deletion without it.
func (s *Service) Delete(ctx context.Context, ws account.Workspace, id string, beforeCommit func(*db.Tx) error) error {
	return s.removeReplica(ctx, ws, id, `UPDATE replicas SET deleting = TRUE WHERE id = $1`, beforeCommit)
}

// removeReplica deletes replica id if markQuery, which records the intent, matches its row.
func (s *Service) removeReplica(ctx context.Context, ws account.Workspace, id, markQuery string, beforeCommit func(*db.Tx) error) error {
	return s.Files.WithScratch(func(scratch drive.Dir, trash string) error {
		return s.Files.ModifyDrive(ctx, ws, func(d drive.Dir) ([]string, error) {
			r, err := s.getAfterRecovery(ctx, d, ws, id)
			if err != nil {
				return nil, err
			} else if r.phase == phaseDetached {
				return nil, apperr.Conflict.New("%q is no longer a replica. Delete it as any other folder.", r.Path)
			}
			ctx := context.WithoutCancel(ctx)
			if rowCount, err := s.DB.Exec(ctx, markQuery, id); err != nil || rowCount == 0 {
				return nil, err
			}
			// The directory is removed first, so that a crash never leaves its files writable.
			moveErr := d.Move(r.Path, scratch, trash)
			if err = moveErr; err == nil || errors.Is(err, fs.ErrNotExist) {
				err = s.DB.Write(ctx, func(tx *db.Tx) error { return s.deleteRows(ctx, tx, r, beforeCommit) })
			}
			if err != nil {
				if moveErr == nil {
					err = errors.Join(err, scratch.Move(trash, d, r.Path))
				}
				_, resetErr := s.DB.Exec(ctx, `UPDATE replicas SET deleting = FALSE WHERE id = $1`, id)
				err = errors.Join(err, resetErr)
			}
			return []string{r.Path}, err
		})
	})
}

func (s *Service) deleteRows(ctx context.Context, tx *db.Tx, r Replica, beforeCommit func(*db.Tx) error) error {
	if _, err := lockReplica(ctx, tx, r.Workspace, r.ID); err != nil {
		return err
	}
	if beforeCommit != nil {
		if err := beforeCommit(tx); err != nil {
			return err
		}
	}
	if err := s.Agents.UnregisterReplica(ctx, tx, r.ID); err != nil {
		return err
	} else if err := s.Agents.DetachAnchors(ctx, tx, r.ID); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM replicas WHERE id = $1`, r.ID); err != nil {
		return err
	}
	return r.recordAudit(ctx, tx, audit.SubscriptionDeleted)
}
