package marketplace

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"errors"
	"slices"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
	"roost/internal/platform/db"
	"roost/internal/platform/job"
	"roost/internal/platform/jsonopt"
	"roost/internal/workspace/replica"
)

// Onboarding is the profile that a workspace submitted on its first visit.
type Onboarding struct {
	Name          string // of the default agent
	Purpose, Goal string
	OnboardedAt   int64 // epoch milliseconds, or zero before onboarding
}

// Result is the result of installing one agent during onboarding.
type Result struct {
	Name         string
	Campaign     bool // requested only by ROOST_CAMPAIGN_AGENTS
	Subscription replica.Replica
	Err          error
}

// GetOnboarding returns the onboarding of ws, with the current name of its default agent.
func (s *Service) GetOnboarding(ctx context.Context, ws account.Workspace) (o Onboarding, err error) {
	err = s.DB.QueryRow(ctx, `SELECT purpose, goal, onboarded_at FROM workspace_onboardings WHERE workspace_id = $1`, ws.ID).
		Scan(&o.Purpose, &o.Goal, &o.OnboardedAt)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return o, err
	}
	root, err := s.Agents.GetRoot(ctx, ws)
	o.Name = root.Name
	return o, err
}

// pendingOnboarding is the stored work of an onboarding. It is idempotent, since each agent has one path.
type pendingOnboarding struct {
	UserID   int64
	RootName string
	Names    []string
}

// Onboard runs once per workspace. It names the default agent, and installs names and then CampaignAgents. Each has a
// result, and a failure does not stop the others. After a crash, resumeOnboarding finishes it.
func (s *Service) Onboard(ctx context.Context, ws account.Workspace, userID int64, o Onboarding, names []string,
) (onboardedAt int64, results []Result, err error) {
	ctx = context.WithoutCancel(ctx) // it cannot be retried, so a client disconnect must not cancel it
	onboardedAt, pending := s.Now().UnixMilli(), pendingOnboarding{userID, o.Name, names}
	text, err := json.Marshal(pending, jsonopt.Stable)
	if err != nil {
		return 0, nil, err
	}
	rowCount, err := s.DB.Exec(ctx, `
		INSERT INTO workspace_onboardings (workspace_id, purpose, goal, onboarded_at, owed, holder) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT DO NOTHING`, ws.ID, o.Purpose, o.Goal, onboardedAt, string(text), s.LeaseOwner)
	if err != nil {
		return 0, nil, err
	} else if rowCount == 0 {
		return 0, nil, apperr.Conflict.New("This workspace has been onboarded already.")
	}
	if err = s.Agents.RenameRoot(ctx, ws, o.Name); err == nil { // it is audited only once it can no longer be reverted
		err = s.DB.Write(ctx, func(tx *db.Tx) error { return audit.Record(ctx, tx, ws.NewAuditChange(audit.WorkspaceOnboarded)) })
	}
	if err != nil {
		_, revertErr := s.DB.Exec(ctx, `DELETE FROM workspace_onboardings WHERE workspace_id = $1`, ws.ID)
		return 0, nil, errors.Join(err, revertErr)
	}
	results = s.installStarters(ctx, ws, userID, names)
	return onboardedAt, results, s.completeOnboarding(ctx, ws)
}

func (s *Service) completeOnboarding(ctx context.Context, ws account.Workspace) error {
	_, err := s.DB.Exec(ctx, `UPDATE workspace_onboardings SET owed = NULL, holder = NULL WHERE workspace_id = $1`, ws.ID)
	return err
}

// NewOnboardingRecoveryJob returns the job that finishes the workspace onboarding of a dead server. It waits until any
// interrupted install in the workspace has been reverted, because that install still occupies its path.
func (s *Service) NewOnboardingRecoveryJob() job.Kind {
	return job.Kind{Name: "resume_onboarding", Run: s.resumeOnboarding, Query: `
		SELECT workspace_id FROM workspace_onboardings o WHERE owed IS NOT NULL AND holder IS NULL
		AND NOT EXISTS (SELECT 1 FROM replicas r WHERE r.workspace_id = o.workspace_id AND r.phase = 'installing')`}
}

func (s *Service) resumeOnboarding(ctx context.Context, workspaceID string) error {
	ws := account.Workspace{ID: workspaceID}
	var encoded []byte
	err := s.DB.QueryRow(ctx, `
		SELECT w.slug, w.name, o.owed FROM workspace_onboardings o JOIN workspaces w ON w.id = o.workspace_id
		WHERE w.id = $1 AND o.owed IS NOT NULL AND o.holder IS NULL`, workspaceID).Scan(&ws.Slug, &ws.Name, &encoded)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	var pending pendingOnboarding
	if err := json.Unmarshal(encoded, &pending); err != nil {
		return err
	}
	if err := s.Agents.RenameRoot(ctx, ws, pending.RootName); err != nil {
		return err
	}
	s.installStarters(ctx, ws, pending.UserID, pending.Names)
	return s.completeOnboarding(ctx, ws)
}

func (s *Service) installStarters(ctx context.Context, ws account.Workspace, userID int64, names []string) (results []Result) {
	resultsByListing := map[string]Result{} // several names may resolve to one listing
	for i, name := range slices.Concat(names, s.CampaignAgents) {
		id := name
		if o, found := findOfficialByName(name); found {
			id = o.ID
		}
		r, repeated := resultsByListing[id]
		if r.Name, r.Campaign = name, i >= len(names); repeated && r.Campaign {
			continue
		}
		if !repeated {
			r.Subscription, r.Err = s.Install(ctx, ws, userID, InstallRequest{ListingID: id})
			if r.Err != nil && GetErrorCode(r.Err) == "" {
				s.Log.ErrorContext(ctx, "could not install an agent while onboarding", "workspace", ws.Slug, "error", r.Err)
				r.Err = codedError{InstallFailed, r.Err}
			}
		}
		resultsByListing[id], results = r, append(results, r)
	}
	return results
}
