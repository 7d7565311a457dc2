package marketplace

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/draft"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/jsonopt"
)

// CreateTrialDraft creates a draft from listing id. It is ready immediately, since it shares its origin's index.
func (s *Service) CreateTrialDraft(ctx context.Context, drafts *draft.Service, principal account.Principal, id string) (draft.Draft, error) {
	l, err := s.getInstallable(ctx, s.DB, id)
	if err != nil {
		return draft.Draft{}, err
	}
	return drafts.CreatePopulated(ctx, principal, l.AgentName, func(a agent.Agent) error {
		declaration, err := s.Replicas.PopulateDraft(ctx, l.origin, a)
		if err := cmp.Or(s.checkNotSuspended(ctx, l.ID), err); err != nil {
			return err
		}
		text, err := json.Marshal(declaration, jsonopt.Stable)
		if err != nil {
			return err
		}
		_, err = s.DB.Exec(ctx, `INSERT INTO listing_trials (anchor_id, listing_id, user_id, declaration) VALUES ($1, $2, $3, $4)`,
			a.Anchor.ID, l.ID, principal.User.ID, string(text))
		return err
	})
}

// CheckSave rejects saving a trial draft whose listing can no longer be installed. It implements draft.SaveHook.
func (s *Service) CheckSave(ctx context.Context, tx *db.Tx, draftID string) error {
	var id string
	err := tx.QueryRow(ctx, `SELECT listing_id FROM listing_trials WHERE anchor_id = $1`, draftID).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err = s.getInstallable(ctx, tx, id); GetErrorCode(err) != "" {
		return apperr.Conflict.New("This draft came from the marketplace, and can no longer be saved. %v", err)
	}
	return err
}

// Register registers a draft that is being saved. A trial draft gets its listing's icon and apps, which are confined to
// their own agent, as a clone's are. It implements draft.SaveHook.
func (s *Service) Register(ctx context.Context, tx *db.Tx, a agent.Agent) error {
	var (
		userID      int64
		text        = "{}"
		declaration agent.Declaration
	)
	err := tx.QueryRow(ctx, `DELETE FROM listing_trials WHERE anchor_id = $1 RETURNING user_id, declaration`, a.Anchor.ID).
		Scan(&userID, &text)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if err := json.Unmarshal([]byte(text), &declaration); err != nil {
		return err
	}
	a.Icon = declaration.Icon
	if err := s.Agents.Insert(ctx, tx, a); err != nil || len(declaration.Apps) == 0 {
		return err
	}
	_, err = s.Agents.ReconcileApps(ctx, tx, a, declaration.Apps, userID, true)
	return err
}
