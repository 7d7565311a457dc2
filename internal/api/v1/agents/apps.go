package agents

import (
	"context"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
)

type appDeclaration struct {
	Path           string          `json:"path" doc:"From the drive's root, and inside the agent's folder."`
	Slug           string          `json:"slug" doc:"An app keeps its first slug. One that is taken gets a suffix."`
	Command        string          `json:"command" minLength:"1" doc:"A shell command that serves HTTP on $PORT."`
	Scopes         []account.Scope `json:"apiScopes" enum:"files:read,files:write,memory,sessions,agents,services,integrations,apps,share,publish,members"`
	InstallCommand string          `json:"installCommand,omitempty" minLength:"1" doc:"Runs once for each change."`
	Port           int             `json:"port,omitzero" minimum:"1" maximum:"65535"`
	Name           string          `json:"name,omitempty" minLength:"1" maxLength:"64"`
	Icon           string          `json:"icon,omitempty"`
}

// toAppSpecs returns the declared apps, or an error if principal may not declare them.
func (in agentRegistration) toAppSpecs(principal account.Principal) (specs []agent.AppSpec, err error) {
	if in.Apps.value == nil {
		return nil, nil
	}
	for _, app := range *in.Apps.value {
		spec, err := app.toSpec(principal, in.Path)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// toSpec returns the declaration for the agent at agentPath, or an error if principal may not declare it.
func (app appDeclaration) toSpec(principal account.Principal, agentPath string) (agent.AppSpec, error) {
	if err := authorizeAppDeclaration(principal, app.Scopes); err != nil {
		return agent.AppSpec{}, err
	}
	appPath, err := agent.GetRelativeAppPath(agentPath, app.Path)
	return agent.AppSpec{
		Path: appPath, Slug: app.Slug, Name: app.Name, Icon: app.Icon,
		Command: app.Command, InstallCommand: app.InstallCommand, Port: app.Port, Scopes: app.Scopes,
	}, err
}

func authorizeAppDeclaration(principal account.Principal, scopes []account.Scope) error {
	if principal.App != nil {
		return apperr.Forbidden.New("An app cannot register apps.")
	}
	// Otherwise a key could escalate to any scope through an app that it declares.
	if i := slices.IndexFunc(scopes, func(s account.Scope) bool { return !principal.HasScope(s) }); i >= 0 {
		return apperr.Forbidden.New("This key lacks the scope '%s', so it cannot give it to an app.", scopes[i])
	}
	return nil
}

type createAppInput struct {
	Slug string `path:"slug"`
	Body appDeclaration
}

func (h agentHandler) createApp(ctx context.Context, in *createAppInput) (*httpx.Reply[reconciledApp], error) {
	if in.Slug == account.RootSlug {
		return nil, apperr.Invalid.New("The default agent cannot have apps.")
	}
	a, err := h.Agents.GetBySlug(ctx, getWorkspace(ctx), in.Slug)
	if err != nil {
		return nil, err
	}
	principal := httpx.Principal(ctx)
	spec, err := in.Body.toSpec(principal, a.Anchor.Path)
	if err != nil {
		return nil, err
	}
	app, err := h.Agents.CreateApp(ctx, a, spec, principal.User.ID)
	return &httpx.Reply[reconciledApp]{Body: newReconciledApp(a, app)}, err
}

type reconciledApp struct {
	_      struct{}         `json:"-" additionalProperties:"false"`
	Slug   string           `json:"slug"`
	Path   string           `json:"path" minLength:"1"`
	Status agent.AppOutcome `json:"status" enum:"created,updated,unchanged"`
}

func newReconciledApp(a agent.Agent, app agent.ReconciledApp) reconciledApp {
	return reconciledApp{Slug: app.Slug, Path: path.Join(a.Anchor.Path, app.Path), Status: app.Outcome}
}
