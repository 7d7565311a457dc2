package app

import (
	"context"
	"errors"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

func TestStatus(t *testing.T) {
	f := newFixture(t)
	registered, _, err := f.Agents.Register(t.Context(), f.owner.Workspace, agent.Registration{Path: "desk", Slug: "desk"})
	requireNoError(t, err)
	created, err := f.Agents.CreateApp(t.Context(), registered, agent.AppSpec{Path: "web", Slug: "web", Command: "serve"}, 1)
	requireNoError(t, err)
	_, err = f.Agents.DB.Exec(t.Context(), `INSERT INTO servers (id, expires_at) VALUES ('a', 0), ('b', 0)`)
	requireNoError(t, err)
	now := time.Now()
	f.Now = func() time.Time { now = now.Add(time.Second); return now }

	type report struct {
		server string
		state  State
	}
	errLocked, errDatabase := apperr.Forbidden.New("Onboarding is required."), errors.New("database unavailable")
	for name, test := range map[string]struct {
		reports         []report
		disabledAt      int64
		accessErr       error
		expectedState   State
		expectedMessage string
		expectedError   error
	}{
		"never started":                            {expectedState: Stopped},
		"one server's latest state":                {reports: []report{{"a", Installing}, {"a", Running}}, expectedState: Running, expectedMessage: "from a"},
		"the latest server's state":                {reports: []report{{"a", Starting}, {"b", Running}, {"a", Failed}}, expectedState: Failed, expectedMessage: "from a"},
		"stopped on one of two servers":            {reports: []report{{"b", Running}, {"a", Running}, {"a", Stopped}}, expectedState: Running, expectedMessage: "from b"},
		"stopped on its only server":               {reports: []report{{"a", Failed}, {"a", Stopped}}, expectedState: Stopped},
		"denied access overrides the process":      {reports: []report{{"a", Running}}, accessErr: errLocked, expectedState: Locked, expectedMessage: errLocked.Error()},
		"a disabled agent overrides denied access": {disabledAt: 1, accessErr: errLocked, expectedState: Disabled, expectedMessage: errDisabled.Error()},
		"an internal error is not a state":         {accessErr: errDatabase, expectedState: Stopped, expectedError: errDatabase},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := f.Agents.DB.Exec(t.Context(), `DELETE FROM app_runs`)
			requireNoError(t, err)
			for _, report := range test.reports {
				f.LeaseOwner = report.server
				f.saveStatus(created.ID, report.state, "from "+report.server)
			}
			f.CheckAccess = func(context.Context, agent.Agent, agent.App, account.Role) (bool, error) {
				return false, test.accessErr
			}
			app := Registered{App: created.App, Agent: agent.Agent{DisabledAt: test.disabledAt}}
			actual, err := f.getStatus(t.Context(), app, account.Editor)
			if actual.State != test.expectedState || actual.ErrorMessage != test.expectedMessage || !errors.Is(err, test.expectedError) {
				t.Errorf("got %s, %q and %v; expected %s, %q and %v",
					actual.State, actual.ErrorMessage, err, test.expectedState, test.expectedMessage, test.expectedError)
			}
		})
	}
}
