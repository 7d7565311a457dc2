package draft

import (
	"context"
	"errors"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
)

// Discard deletes draft id of principal, with its files, keys and chats.
func (s *Service) Discard(ctx context.Context, principal account.Principal, id string) error {
	err := requireAffectedRow(s.DB.Exec(ctx, `UPDATE drafts SET phase = 'erasing', holder = $4 WHERE id = $3 AND`+isActive,
		principal.User.ID, s.getNowMillis(), id, s.LeaseOwner))
	if err == nil {
		s.tryReconcile(ctx, id)
	}
	return err
}

// DeleteSaved unregisters an agent in the drive of principal. If it was created as a draft and its directory contains no
// other agent, it is deleted like a draft. Any other directory is user data, and remains.
func (s *Service) DeleteSaved(ctx context.Context, principal account.Principal, id string) error {
	a, err := s.Agents.GetByID(ctx, principal.Home, id)
	if err != nil {
		return err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := s.Agents.Unregister(ctx, tx, a); err != nil {
			return err
		}
		if hasOthers, err := s.Agents.HasNestedAgents(ctx, tx, a); err != nil || hasOthers || !a.Anchor.Drafted {
			return err
		}
		return s.insertDraft(ctx, tx, principal, Draft{Agent: a, Phase: phaseDeleting})
	})
	if err == nil {
		s.tryReconcile(ctx, a.Anchor.ID)
	}
	return err
}

// abortCreation deletes a draft whose creation failed. If that fails too, the draft is deleted at its deadline.
func (s *Service) abortCreation(ctx context.Context, d Draft) {
	_, err := s.DB.Exec(context.WithoutCancel(ctx),
		`UPDATE drafts SET phase = 'erasing' WHERE id = $1 AND phase IN ('receiving', 'ready')`, d.ID)
	if err != nil { // the draft's own files may have filled the disk
		s.logFailure("delete an incomplete draft", errors.Join(err, s.Volume.Drafts().RemoveAll(d.ID)))
		return
	}
	s.tryReconcile(ctx, d.ID)
}

// deleteDraft is idempotent. The row is deleted last, since it marks the deletion as pending.
func (s *Service) deleteDraft(ctx context.Context, d Draft) error {
	s.getWarmUp(d.ID).cancelAndWait()
	if err := s.Cleaner.ReleaseAgent(ctx, d.ID); err != nil {
		return err
	}
	if err := s.Volume.Drafts().RemoveAll(d.ID); err != nil {
		return err
	}
	if d.Anchor.Path != "" {
		if err := s.Volume.Drive(d.Workspace.Slug).RemoveAll(d.Anchor.Path); err != nil {
			return err
		}
	}
	if err := s.Agents.DeleteAnchor(ctx, d.ID); err != nil {
		return err
	}
	return errors.Join(s.Knowledge.DeleteUnreferenced(ctx), s.History.DeleteUnreferencedBlobs(ctx), s.DB.PurgeDeletedData(ctx))
}
