// Package onboarding implements the setup that a workspace must complete before using an agent, and who may complete it.
package onboarding

import (
	"context"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/workspace/files"
	"roost/internal/workspace/loader"
)

// Service checks and records onboarding. It is safe for concurrent use.
type Service struct {
	DB     *db.DB
	Agents *agent.Store
	Files  *files.Service
	Loader *loader.Loader
}

// AppliesTo reports whether a can require onboarding. A draft is usable immediately, and requires it once saved. The
// default agent has no registration to record it on.
func AppliesTo(a agent.Agent) bool { return a.Anchor.Path != "" && !a.IsRoot() }

// GetDeclared returns the onboarding configuration that applies to a, or nil.
func GetDeclared(a agent.Agent, c definition.Config) *definition.Onboarding {
	if !AppliesTo(a) {
		return nil
	}
	return c.Onboarding
}

// CheckOnboarded returns an error if a requires onboarding. It rereads the agent, because a may be stale.
func (s *Service) CheckOnboarded(ctx context.Context, a agent.Agent, c definition.Config) error {
	if GetDeclared(a, c) == nil {
		return nil
	}
	switch current, err := s.Agents.GetByAnchor(ctx, a.Workspace, a.Anchor.ID); {
	case err != nil || current.OnboardedAt != 0:
		return err
	case current.Slug == "": // otherwise unregistering an agent would unlock its sessions
		return apperr.OnboardingRequired.New("This agent needs onboarding, and is not registered. An editor can register it again.")
	default:
		return apperr.OnboardingRequired.New("%s needs onboarding first. An editor can complete it on the agent's page.", current.Label())
	}
}

// AuthorizeApp is CheckOnboarded for one of an agent's apps. The onboarding app is never locked, and is hidden after
// onboarding. Its credential can complete or clear onboarding at any time, so role must be at least editor.
func (s *Service) AuthorizeApp(ctx context.Context, a agent.Agent, app agent.App, role account.Role) (hidden bool, err error) {
	def, err := s.Loader.LoadDefinition(a)
	if err != nil {
		return false, err
	}
	c := def.Config
	if !isOnboardingApp(a, c, app) {
		return false, s.CheckOnboarded(ctx, a, c)
	}
	if !role.AtLeast(account.Editor) {
		return true, apperr.Forbidden.New("Only the workspace's editors can open the onboarding app of %s.", a.Label())
	}
	hide := c.Onboarding.HideAfterOnboarded
	return a.OnboardedAt != 0 && (hide == nil || *hide), nil
}

// isOnboardingApp compares the app's path, which unlike its slug is the same in every copy of the agent.
func isOnboardingApp(a agent.Agent, c definition.Config, app agent.App) bool {
	o := GetDeclared(a, c)
	return o != nil && o.Kind == definition.OnboardingApp && path.Clean(o.App) == app.Path
}

// FindApp returns the app that onboards an agent, and whether one is registered.
func (s *Service) FindApp(ctx context.Context, a agent.Agent, c definition.Config) (app agent.App, found bool, err error) {
	apps, err := s.Agents.ListApps(ctx, s.DB, a.Anchor.ID)
	if i := slices.IndexFunc(apps, func(app agent.App) bool { return isOnboardingApp(a, c, app) }); i >= 0 {
		return apps[i], true, err
	}
	return app, false, err
}

// AuthorizeAnswerWrite handles files.Service.OnAnswerWrite. It rejects e if the agent declares
// an onboarding that the app does not conduct. Viewers can use every other app, and would change the answers through it.
func (s *Service) AuthorizeAnswerWrite(ctx context.Context, e files.AnswerWrite) error {
	agents, err := s.Agents.List(ctx, e.Workspace)
	if err != nil {
		return err
	}
	for _, a := range agents {
		if drive.FoldPath(a.Anchor.Path) != drive.FoldPath(e.AgentPath) { // the drive may be case-insensitive
			continue
		}
		def, err := s.Loader.LoadDefinition(a)
		if err != nil {
			return err
		} else if GetDeclared(a, def.Config) == nil {
			continue
		}
		if app, found, err := s.FindApp(ctx, a, def.Config); err != nil {
			return err
		} else if !found || app.ID != e.AppID {
			return apperr.Forbidden.New("An app cannot change the onboarding answers of %s unless \"onboarding.app\" names it. "+
				"Store other state in ROOST_APP_DATA, or under a name in %s that starts with a dot.", a.Label(), definition.LocalDir)
		}
	}
	return nil
}

// SetOnboarded marks a as onboarded, or clears the mark and ends its onboarding session. Repeating it changes no timestamp.
// Among apps, only the one that c declares may call it.
func (s *Service) SetOnboarded(ctx context.Context, principal account.Principal, a agent.Agent, c definition.Config, onboarded bool) (agent.Agent, error) {
	if a.IsRoot() {
		return a, apperr.Invalid.New("The default agent has no onboarding.")
	}
	if principal.App != nil {
		if app, found, err := s.FindApp(ctx, a, c); err != nil {
			return a, err
		} else if !found || app.ID != principal.App.ID {
			return a, apperr.Forbidden.New("Only the app that \"onboarding.app\" names in this agent's agent.json may do this.")
		}
	}
	err := s.DB.Write(ctx, func(tx *db.Tx) (err error) {
		if !onboarded {
			if err := session.UnbindAlias(ctx, tx, GetSessionAddress(a)); err != nil {
				return err
			}
		}
		a, err = s.Agents.SetOnboarded(ctx, tx, a, onboarded)
		return err
	})
	return a, err
}
