package sharing

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/api/v1/agents"
	"roost/internal/lifecycle/marketplace"
	"roost/internal/llm/usage"
	"roost/internal/platform/apperr"
)

func (h marketplaceHandler) registerOnboardingRoutes() {
	const path = "/onboarding"
	httpx.Register(h.api, newWorkspaceRoute(http.MethodGet, path, "getWorkspaceOnboarding", "See whether the workspace is onboarded"), h.getOnboarding)
	httpx.Register(h.api, newWorkspaceRoute(http.MethodPost, path, "onboardWorkspace",
		"Name the default agent and install starter agents, once", 409), h.onboardWorkspace)
	httpx.Register(h.api, newWorkspaceRoute(http.MethodPost, path+"/recommendations", "recommendAgents",
		"Recommend four official agents for a purpose, or none"), h.recommendAgents)
}

type workspaceOnboarding struct {
	Onboarded   bool   `json:"onboarded"`
	OnboardedAt int64  `json:"onboardedAt,omitzero"`
	Name        string `json:"duetName,omitempty" doc:"The default agent's name now."`
	Purpose     string `json:"purpose,omitempty"`
	Goal        string `json:"goal,omitempty"`
}

func (h marketplaceHandler) getOnboarding(ctx context.Context, _ *struct{}) (*httpx.Reply[workspaceOnboarding], error) {
	o, err := h.marketplace.GetOnboarding(ctx, httpx.Workspace(ctx).Workspace)
	return &httpx.Reply[workspaceOnboarding]{Body: workspaceOnboarding{o.OnboardedAt != 0, o.OnboardedAt, o.Name, o.Purpose, o.Goal}}, err
}

type onboardWorkspaceRequest struct {
	Body struct {
		Name     agents.Name `json:"duetName" doc:"The default agent's name."`
		Purpose  string      `json:"purpose,omitempty" minLength:"1" maxLength:"1000"`
		Goal     string      `json:"goal,omitempty" minLength:"1" maxLength:"100"`
		Selected []string    `json:"selectedNames,omitempty" maxItems:"50" doc:"Official agents, by agentName. Required unless skip is true."`
		Skip     bool        `json:"skip,omitempty" doc:"True selects none."`
	}
}

type onboardedWorkspace struct {
	_           struct{}         `json:"-" additionalProperties:"false"`
	Name        agents.Name      `json:"duetName"`
	OnboardedAt int64            `json:"onboardedAt"`
	Results     []starterResult  `json:"results"`
	PullError   marketplace.Code `json:"pullError,omitempty" enum:"pull_failed" doc:"Present if any result failed in this way."`
}

type starterResult struct {
	_            struct{}        `json:"-" additionalProperties:"false"`
	Name         string          `json:"name"`
	OK           bool            `json:"ok"`
	Subscription *subscription   `json:"subscription,omitempty" doc:"If ok."`
	Failure      *installRefusal `json:"failure,omitempty" doc:"If not."`
	Campaign     bool            `json:"campaign,omitempty" doc:"On a failure: the operator added this agent."`
}

func (h marketplaceHandler) onboardWorkspace(ctx context.Context, in *onboardWorkspaceRequest) (*httpx.Reply[onboardedWorkspace], error) {
	body := in.Body
	if body.Skip {
		body.Selected = nil
	} else if body.Selected == nil {
		return nil, apperr.Invalid.New("Field 'selectedNames' is required, unless 'skip' is true.")
	}
	onboardedAt, results, err := h.marketplace.Onboard(ctx, httpx.Workspace(ctx).Workspace, httpx.Principal(ctx).User.ID,
		marketplace.Onboarding{Name: string(body.Name), Purpose: body.Purpose, Goal: body.Goal}, body.Selected)
	reply := onboardedWorkspace{Name: body.Name, OnboardedAt: onboardedAt}
	for _, r := range results {
		item := starterResult{Name: r.Name, OK: r.Err == nil}
		if item.OK {
			item.Subscription = new(toSubscription(r.Subscription))
		} else {
			item.Failure, item.Campaign = new(newInstallErrorBody(r.Err)), r.Campaign
		}
		if marketplace.GetErrorCode(r.Err) == marketplace.PullFailed {
			reply.PullError = marketplace.PullFailed
		}
		reply.Results = append(reply.Results, item)
	}
	return &httpx.Reply[onboardedWorkspace]{Body: reply}, err
}

type recommendRequest struct {
	Body struct {
		Purpose  string   `json:"purpose" minLength:"1" maxLength:"1000"`
		TagHints []string `json:"tagHints,omitempty" maxItems:"3" enum:"sales,marketing,engineering,customer-support,operations,people,product,personal"`
	}
}

type recommendations struct {
	_               struct{}         `json:"-" additionalProperties:"false"`
	Recommendations []recommendation `json:"recommendations" doc:"Four, the best first, or none."`
}

type recommendation struct {
	_         struct{} `json:"-" additionalProperties:"false"`
	AgentName string   `json:"agentName"`
	Reason    string   `json:"reason" minLength:"1" maxLength:"200"`
}

func (h marketplaceHandler) recommendAgents(ctx context.Context, in *recommendRequest) (*httpx.Reply[recommendations], error) {
	ctx = usage.ChargeEmbeddings(ctx, httpx.Workspace(ctx).Workspace.ID)
	recommended, err := h.marketplace.Recommend(ctx, in.Body.Purpose, in.Body.TagHints)
	var reply recommendations
	for _, entry := range recommended {
		reply.Recommendations = append(reply.Recommendations, recommendation{AgentName: entry.AgentName, Reason: entry.Reason})
	}
	return &httpx.Reply[recommendations]{Body: reply}, err
}
