package agents

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/workspace/revision"
)

// RegistryConfig holds the dependencies of RegisterAgentRoutes.
type RegistryConfig struct {
	DB        *db.DB
	Agents    *agent.Store
	History   *revision.History
	Knowledge *knowledge.IndexManager
	Cleaner   *turn.Cleaner
}

type agentHandler struct {
	RegistryConfig
	api *httpx.API
}

// RegisterAgentRoutes registers the agent registry routes on api.
func RegisterAgentRoutes(api *httpx.API, c RegistryConfig) {
	h := agentHandler{c, api}
	const viewer, editor = account.Viewer, account.Editor
	httpx.Register(api, newAgentRoute(viewer, http.MethodGet, "/agents", "listAgents", "List the registered agents"), h.listAgents)
	registerRoute := newAgentRoute(editor, http.MethodPost, "/agents", "registerAgent", "Register a directory as an agent, or update its registration", 409, 412)
	httpx.RegisterRaw(api, registerRoute, describeRegister, h.registerAgent)
	httpx.Register(api, newAgentRoute(editor, http.MethodPost, "/agents/{slug}/apps",
		"createApp", "Declare a new app of an agent", 409).WithStatus(http.StatusCreated), h.createApp)
	previewDeleteRoute := newAgentRoute(editor, http.MethodGet, "/delete-preview", "previewDelete",
		"List the agents, onboarding answers, shares and listings that deleting a directory affects")
	previewDeleteRoute.Access = httpx.Member(editor, account.ScopeShare) // the reply names the recipients of shares
	httpx.Register(api, previewDeleteRoute, h.previewDelete)
	httpx.Register(api, newAgentRoute(editor, http.MethodPatch, "/agents/root", "renameDefaultAgent", "Rename the default agent"), h.renameDefaultAgent)
	httpx.Register(api, newAgentRoute(editor, http.MethodPatch, "/agents/{slug}", "updateAgent", "Change an agent's name or icon"), h.updateAgent)
	httpx.Register(api, newAgentRoute(editor, http.MethodPost, "/agents/{slug}/disabled", "setAgentDisabled",
		"Disable or enable an agent for new sessions"), h.setAgentDisabled)
	httpx.Register(api, newAgentRoute(editor, http.MethodDelete, "/agents/{slug}", "unregisterAgent",
		"Unregister an agent, keeping its files and sessions"), h.unregisterAgent)
	httpx.Register(api, newAgentRoute(viewer, http.MethodGet, "/anchors", "listUnregisteredAnchors",
		"List the anchors of unregistered agents"), h.listAnchors)
	httpx.Register(api, newAgentRoute(account.Owner, http.MethodDelete, "/anchors/{anchorId}", "eraseAnchor",
		"Delete all users' sessions and all other state of an unregistered anchor, but not its files"), h.purgeAnchor)
}

func newAgentRoute(role account.Role, method, path, id, summary string, errorStatuses ...int) httpx.Route {
	return httpx.NewRoute("Agents", method, "/v1/ws/{ws}"+path, httpx.Member(role, account.ScopeAgents), id, summary, errorStatuses...)
}

func getWorkspace(ctx context.Context) account.Workspace { return httpx.Workspace(ctx).Workspace }

func (h agentHandler) listAgents(ctx context.Context, _ *struct{}) (*httpx.Reply[agentList], error) {
	agents, err := h.Agents.List(ctx, getWorkspace(ctx))
	list := agentList{Agents: make([]registeredAgent, len(agents))}
	for i, a := range agents {
		list.Agents[i] = newRegisteredAgent(h.Agents, a)
	}
	return &httpx.Reply[agentList]{Body: list}, err
}

type agentRegistration struct {
	Path string `json:"path" minLength:"1" doc:"A folder in the drive. It is made if it is missing."`
	Slug string `json:"slug" doc:"Lower-case kebab, up to 40 characters. A path that is an agent already keeps its own."`
	AgentDisplay
	Apps notNull[[]appDeclaration] `json:"apps,omitzero" doc:"Each is made or updated, by its path. Others stay."`
}

func describeRegister(op *huma.Operation, schemas huma.Registry) {
	op.RequestBody = &huma.RequestBody{Required: true, Content: httpx.JSONContent[agentRegistration](schemas)}
	op.Parameters = append(op.Parameters, &huma.Param{
		In: "header", Name: "If-None-Match", Schema: &huma.Schema{Type: huma.TypeString},
		Description: "With *, the reply is 412 if the path is already an agent.",
	})
	reply := httpx.JSONContent[registeredReply](schemas)
	op.Responses["200"] = &huma.Response{Description: "The path was an agent already", Content: reply}
	op.Responses["201"] = &huma.Response{Description: "Registered", Content: reply}
}

// registerAgent is a raw route only so that both success statuses, 200 and 201, are documented.
func (h agentHandler) registerAgent(w http.ResponseWriter, r *http.Request) error {
	var in agentRegistration
	if err := h.api.Decode(r.Body, &in); err != nil {
		return err
	}
	ctx := r.Context()
	principal := httpx.Principal(ctx)
	apps, err := in.toAppSpecs(principal)
	if err != nil {
		return err
	}
	result, err := h.Agents.RegisterWithApps(ctx, getWorkspace(ctx), agent.Registration{
		Path: in.Path, Slug: in.Slug, Display: in.toDisplay(), CreateOnly: r.Header.Get("If-None-Match") == "*",
		CanDeclareApp: func(app agent.AppSpec) bool { return authorizeAppDeclaration(principal, app.Scopes) == nil },
	}, apps, principal.User.ID)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if result.Created {
		status = http.StatusCreated
		h.History.RecordFirstRevision(ctx, result.Agent)
	}
	reply := registeredReply{Agent: newRegisteredAgent(h.Agents, result.Agent), Apps: make([]reconciledApp, len(result.Apps))}
	for i, app := range result.Apps {
		reply.Apps[i] = newReconciledApp(result.Agent, app)
	}
	return httpx.WriteJSON(w, status, reply)
}

type defaultAgentRename struct {
	Name agentName `json:"name"`
}

func (h agentHandler) renameDefaultAgent(ctx context.Context, in *struct{ Body defaultAgentRename }) (*httpx.Reply[defaultAgentName], error) {
	err := h.Agents.RenameRoot(ctx, getWorkspace(ctx), string(in.Body.Name))
	return &httpx.Reply[defaultAgentName]{Body: defaultAgentName{Name: in.Body.Name}}, err
}

type updateAgentInput struct {
	Slug string `path:"slug"`
	Body AgentDisplay
}

func (h agentHandler) updateAgent(ctx context.Context, in *updateAgentInput) (*httpx.Reply[agentReply], error) {
	a, err := h.Agents.Update(ctx, getWorkspace(ctx), in.Slug, in.Body.toDisplay())
	return NewReply(h.Agents, a, err)
}

type disableInput struct {
	Slug string `path:"slug"`
	Body struct {
		Disabled bool `json:"disabled"`
	}
}

func (h agentHandler) setAgentDisabled(ctx context.Context, in *disableInput) (*httpx.Reply[agentReply], error) {
	a, err := h.Agents.Disable(ctx, getWorkspace(ctx), in.Slug, in.Body.Disabled)
	return NewReply(h.Agents, a, err)
}

type slugInput struct {
	Slug string `path:"slug"`
}

func (h agentHandler) unregisterAgent(ctx context.Context, in *slugInput) (*httpx.Reply[removed], error) {
	if httpx.Principal(ctx).App != nil { // viewers can use apps, and must not reset onboarding through one
		if a, err := h.Agents.GetBySlug(ctx, getWorkspace(ctx), in.Slug); err != nil {
			return nil, err
		} else if a.OnboardedAt != 0 {
			return nil, apperr.Forbidden.New("An app cannot unregister %q, since that would clear its onboarding.", in.Slug)
		}
	}
	return &httpx.Reply[removed]{Body: removed{OK: true}}, h.Agents.Delete(ctx, getWorkspace(ctx), in.Slug)
}
