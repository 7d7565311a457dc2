package agents

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/api/httpx"
	"roost/internal/chat/onboarding"
	"roost/internal/platform/apperr"
)

// AgentSummary is an item of the resolved agent list.
type AgentSummary struct {
	ID           string          `json:"id"`
	AnchorID     string          `json:"anchorId"`
	Slug         string          `json:"slug"`
	Label        string          `json:"label"`
	Path         string          `json:"path" doc:"From the drive's root, which is a dot."`
	Icon         string          `json:"icon,omitempty" doc:"A path in the agent's folder."`
	Description  string          `json:"description"`
	Tags         []string        `json:"tags"`
	Disabled     bool            `json:"disabled"`
	Missing      bool            `json:"missing" doc:"The folder is not in the drive."`
	Onboarding   onboardingState `json:"onboarding"`
	ProblemCount int             `json:"problemCount" doc:"Warnings included."`
}

type onboardingState struct {
	Kind    string `json:"kind" enum:"none,chat,app,unknown" doc:"Unknown while the folder is missing or agent.json is malformed."`
	Owed    bool   `json:"owed"`
	App     string `json:"app,omitempty" doc:"A path in the agent's folder."`
	AppSlug string `json:"appSlug,omitempty" doc:"Of the app at that path, if one is registered."`
}

func (h definitionHandler) listResolvedAgents(ctx context.Context, in *httpx.Paging) (*httpx.Reply[httpx.Page[AgentSummary]], error) {
	agents, err := h.Agents.ListAfter(ctx, httpx.Workspace(ctx).Workspace, in.Cursor, in.Limit+1)
	if err != nil {
		return nil, err
	}
	return httpx.NewPageReply(*in, agents, func(a agent.Agent) AgentSummary {
		agentDefinition, err := h.Loader.LoadDefinition(a)
		summary, _ := h.summarizeAgent(ctx, a, agentDefinition, err)
		return summary
	}, func(a agent.Agent) string { return a.Slug }), nil
}

// summarizeAgent takes the results of LoadDefinition, including readErr, and returns the summary and all diagnostics.
func (h definitionHandler) summarizeAgent(ctx context.Context, a agent.Agent, agentDefinition definition.Definition, readErr error) (AgentSummary, []definition.Problem) {
	summary := AgentSummary{
		ID: a.ID, AnchorID: a.Anchor.ID, Slug: a.Slug, Label: a.Label(), Path: a.Anchor.Path, Icon: a.Icon,
		Description: agentDefinition.Config.Description, Tags: agentDefinition.Config.Tags, Disabled: a.DisabledAt != 0,
	}
	diagnostics := slices.Concat(agentDefinition.Diagnostics, agentDefinition.ListUnknownKeys(), h.Validator.ListConfigDiagnostics(agentDefinition),
		h.Integrations.ListDiagnostics(ctx, httpx.Principal(ctx), a, agentDefinition))
	diagnostic, isMalformed := errors.AsType[*definition.Problem](readErr)
	if readErr != nil && !isMalformed {
		if summary.Missing = apperr.KindOf(readErr) != ""; !summary.Missing {
			diagnostics = append(diagnostics, definition.Problem{File: ".", Line: 1, Message: "cannot be read; check its permissions"})
		}
	}
	switch declared := agentDefinition.Config.Onboarding; {
	case !onboarding.AppliesTo(a):
		if summary.Onboarding.Kind = "none"; declared != nil {
			diagnostics = append(diagnostics, newWarning(agentDefinition, "/onboarding", `"onboarding" has no effect on the default agent`))
		}
	case readErr != nil && (!isMalformed || diagnostic.File == definition.ConfigFile):
		summary.Onboarding = onboardingState{Kind: "unknown", Owed: a.OnboardedAt == 0}
	case declared != nil:
		summary.Onboarding = onboardingState{Kind: declared.Kind, Owed: a.OnboardedAt == 0, App: declared.App}
		diagnostics = append(diagnostics, h.resolveOnboardingApp(ctx, a, agentDefinition, &summary.Onboarding)...)
	default:
		summary.Onboarding.Kind = "none"
	}
	summary.ProblemCount = len(diagnostics)
	return summary, diagnostics
}

// resolveOnboardingApp sets state.AppSlug, or returns a warning if the onboarding app is not registered.
func (h definitionHandler) resolveOnboardingApp(ctx context.Context, a agent.Agent, agentDefinition definition.Definition, state *onboardingState) []definition.Problem {
	if state.Kind != definition.OnboardingApp {
		return nil
	}
	app, found, err := h.Onboarding.FindApp(ctx, a, agentDefinition.Config)
	if state.AppSlug = app.Slug; found || err != nil {
		return nil
	}
	return []definition.Problem{newWarning(agentDefinition, "/onboarding/app", fmt.Sprintf(
		`"onboarding.app" names %q, but no app is registered at %q`, state.App, path.Join(a.Anchor.Path, state.App)))}
}

func newWarning(agentDefinition definition.Definition, key jsontext.Pointer, message string) definition.Problem {
	p := agentDefinition.NewConfigDiagnostic(key, message)
	p.Warning = true
	return p
}
