package agents

import (
	"context"
	"net/http"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/platform/apperr"
	"roost/internal/session"
	"roost/internal/workspace/loader"
)

// OnboardingConfig holds the dependencies of RegisterOnboardingRoutes.
type OnboardingConfig struct {
	Agents     *agent.Store
	Loader     *loader.Loader
	Onboarding *onboarding.Service
	Sessions   *session.Store
	Turns      *turn.Service
}

type onboardingHandler struct{ OnboardingConfig }

// RegisterOnboardingRoutes registers the agent onboarding routes on api.
func RegisterOnboardingRoutes(api *httpx.API, c OnboardingConfig) {
	h := onboardingHandler{c}
	httpx.Register(api, newOnboardingRoute("/agents/{slug}/onboarding-session", account.ScopeSessions, "openOnboardingSession",
		"Open an agent's onboarding conversation, starting it if need be"), h.openSession)
	httpx.Register(api, newOnboardingRoute("/agents/{slug}/onboarded", account.ScopeAgents, "setAgentOnboarded",
		"Mark an agent onboarded, or clear the mark"), h.setOnboardedBySlug)
	httpx.Register(api, newOnboardingRoute("/agent/sessions/{sessionId}/onboarded", account.ScopeAgents, "setOnboardedFromSession",
		"Mark an agent onboarded from its onboarding conversation, or clear the mark"), h.setOnboardedFromSession)
	httpx.Register(api, newOnboardingRoute("/app/onboarded", account.ScopeAgents, "setOnboardedFromApp",
		"Mark the calling app's agent onboarded, or clear the mark"), h.setOnboardedFromApp)
}

func newOnboardingRoute(path string, scope account.Scope, id, summary string) httpx.Route {
	return httpx.NewRoute("Onboarding", http.MethodPost, "/v1/ws/{ws}"+path, httpx.Member(account.Editor, scope), id, summary, 404, 409)
}

type onboardingSession struct {
	_         struct{} `json:"-" additionalProperties:"false"`
	SessionID string   `json:"sessionId" minLength:"1"`
}

func (h onboardingHandler) openSession(ctx context.Context, in *slugInput) (*httpx.Reply[onboardingSession], error) {
	a, err := h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, in.Slug)
	if err != nil {
		return nil, err
	}
	id, err := h.Turns.OpenOnboarding(ctx, httpx.Principal(ctx), a)
	return &httpx.Reply[onboardingSession]{Body: onboardingSession{SessionID: id}}, err
}

type onboardedMark struct {
	Onboarded bool `json:"onboarded" doc:"False locks the agent again, and starts a new conversation."`
}

type onboardedBySlugInput struct {
	Slug string `path:"slug"`
	Body onboardedMark
}

func (h onboardingHandler) setOnboardedBySlug(ctx context.Context, in *onboardedBySlugInput) (*Reply, error) {
	a, err := h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, in.Slug)
	if err != nil {
		return nil, err
	}
	return h.setOnboarded(ctx, a, in.Body)
}

func (h onboardingHandler) setOnboardedFromApp(ctx context.Context, in *struct{ Body onboardedMark }) (*Reply, error) {
	app := httpx.Principal(ctx).App
	if app == nil {
		return nil, apperr.Forbidden.New("This takes an app's credential, ROOST_APP_API_KEY. Others name the agent by its slug.")
	}
	a, err := h.Agents.GetByAnchor(ctx, httpx.Workspace(ctx).Workspace, app.AnchorID)
	if err != nil {
		return nil, err
	}
	return h.setOnboarded(ctx, a, in.Body)
}

func (h onboardingHandler) setOnboarded(ctx context.Context, a agent.Agent, body onboardedMark) (*Reply, error) {
	principal := httpx.Principal(ctx)
	agentDefinition, err := h.Loader.LoadDefinition(a)
	if err != nil && principal.App != nil { // only an app's authorization depends on the definition
		return nil, err
	}
	a, err = h.Onboarding.SetOnboarded(ctx, principal, a, agentDefinition.Config, body.Onboarded)
	return NewReply(h.Agents, a, err)
}

type onboardedFromSessionInput struct {
	ID   string `path:"sessionId"`
	Body onboardedMark
}

func (h onboardingHandler) setOnboardedFromSession(ctx context.Context, in *onboardedFromSessionInput) (*Reply, error) {
	membership := httpx.Workspace(ctx)
	s, err := h.Sessions.GetSession(ctx, onboarding.NewSessionOwner(httpx.Principal(ctx), membership), in.ID)
	if err != nil {
		return nil, err
	} else if !s.Onboarding {
		return nil, apperr.Forbidden.New("This is an ordinary session. Only an agent's onboarding conversation can do this.")
	}
	a, err := h.Agents.GetByAnchor(ctx, membership.Workspace, s.AnchorID)
	if err != nil {
		return nil, err
	}
	agentDefinition, err := h.Loader.LoadDefinition(a)
	if err != nil {
		return nil, err
	}
	a, err = h.Onboarding.SetFromConversation(ctx, a, agentDefinition.Config, s.ID, in.Body.Onboarded)
	return NewReply(h.Agents, a, err)
}
