package app

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// State is the status of an app.
type State string

// The states of an app.
const (
	Stopped    State = "stopped" // the next request starts it
	Installing State = "installing"
	Starting   State = "starting"
	Running    State = "running"
	Failed     State = "failed"
	Locked     State = "locked"   // Config.CheckAccess denies access
	Disabled   State = "disabled" // its agent is disabled
)

// Status is an app with its user-visible state.
type Status struct {
	Registered
	Hidden       bool
	State        State
	ErrorMessage string // set if it has failed or may not be used

	OwnerInactive bool // the user who registered it is not an active member, so it cannot start
}

// GetStatuses returns the status of each of apps in ws for role. The result is the same on every server.
func (s *Service) GetStatuses(ctx context.Context, ws account.Workspace, role account.Role, apps ...agent.App) ([]Status, error) {
	if len(apps) == 0 {
		return nil, nil
	}
	members, err := s.Accounts.ListMembers(ctx, ws.ID)
	if err != nil {
		return nil, err
	}
	statuses := make([]Status, len(apps))
	for i, app := range apps {
		r, err := s.loadRegistered(ctx, ws, app)
		if err != nil {
			return nil, err
		}
		if statuses[i], err = s.getStatus(ctx, r, role); err != nil {
			return nil, err
		}
		statuses[i].OwnerInactive = !slices.ContainsFunc(members, func(m account.Member) bool {
			return m.User.ID == app.RegisteredBy && !m.Deactivated
		})
	}
	return statuses, nil
}

func (s *Service) getStatus(ctx context.Context, r Registered, role account.Role) (status Status, err error) {
	status = Status{Registered: r, State: Stopped}
	switch status.Hidden, err = s.checkAppAccess(ctx, r, role); {
	case errors.Is(err, errDisabled):
		status.State, status.ErrorMessage = Disabled, err.Error()
		return status, nil
	case apperr.KindOf(err) != "":
		status.State, status.ErrorMessage = Locked, err.Error()
		return status, nil
	case err != nil:
		return status, err
	}
	err = s.DB.QueryRow(ctx, `SELECT state, problem FROM app_runs WHERE app_id = $1 ORDER BY changed_at DESC LIMIT 1`, r.ID).
		Scan(&status.State, &status.ErrorMessage)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return status, err
}

// saveStatus stores the state of this server's process of appID. It is informational, so a failure is only logged.
func (s *Service) saveStatus(appID string, state State, errorMessage string) {
	ctx := context.WithoutCancel(s.lifetimeCtx)
	var err error
	if state == Stopped {
		_, err = s.DB.Exec(ctx, `DELETE FROM app_runs WHERE app_id = $1 AND holder = $2`, appID, s.LeaseOwner)
	} else {
		_, err = s.DB.Exec(ctx, `
			INSERT INTO app_runs (app_id, holder, state, problem, changed_at) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (app_id, holder) DO UPDATE SET state = $3, problem = $4, changed_at = $5`,
			appID, s.LeaseOwner, string(state), errorMessage, s.Now().UnixMilli())
	}
	if err != nil && !db.IsForeignKeyViolation(err) { // the app has just been removed
		s.Log.Error("could not record an app's status", "app", appID, "error", err)
	}
}
