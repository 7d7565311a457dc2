// Package apps serves agents' apps: the /v1 management routes and the reverse proxy at each app's origin.
package apps

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/lifecycle/app"
	"roost/internal/platform/apperr"
)

// Config holds the dependencies of Register.
type Config struct {
	Apps           *app.Service
	Agents         *agent.Store
	Log            *slog.Logger
	Origins        Origins
	AllowedOrigins []string        // ROOST_ALLOWED_ORIGINS, which may frame apps as Roost does
	Stopping       context.Context // canceled when server shutdown begins
}

type handler struct{ Config }

// Register registers the app routes on api, and diverts requests for app hosts to the proxy.
func Register(api *httpx.API, cfg Config) {
	h := handler{cfg}
	const viewer, editor, appPath = account.Viewer, account.Editor, "/apps/{slug}"
	httpx.Register(api, newRoute(viewer, http.MethodGet, "/apps", "listApps", "List apps"), h.listApps)
	httpx.Register(api, newRoute(viewer, http.MethodGet, appPath, "getApp", "Get an app"), h.getApp)
	launchRoute := newRoute(viewer, http.MethodGet, appPath+"/launch", "launchApp", "Redirect to an app's origin", http.StatusConflict)
	launchRoute.Status = http.StatusSeeOther
	httpx.RegisterRaw(api, launchRoute, func(op *huma.Operation, _ huma.Registry) {
		op.Responses["303"] = &huma.Response{Description: "Redirect to the app, with a one-time token"}
	}, h.launchApp)
	httpx.Register(api, newRoute(editor, http.MethodGet, appPath+"/logs", "getAppLogs", "Read an app's latest output"), h.getLogs)
	httpx.Register(api, newRoute(editor, http.MethodPost, appPath+"/restart", "restartApp", "Restart an app", http.StatusConflict), h.restartApp)
	httpx.Register(api, newRoute(editor, http.MethodDelete, appPath, "removeApp", "Unregister an app and delete its data"), h.removeApp)
	api.RouteHosts(h.Origins.isAppHost, http.HandlerFunc(h.serveApp))
}

func newRoute(role account.Role, method, path, id, summary string, errorStatuses ...int) httpx.Route {
	return httpx.NewRoute("Apps", method, "/v1/ws/{ws}"+path, httpx.Member(role, account.ScopeApps), id, summary, errorStatuses...)
}

func getWorkspace(ctx context.Context) account.Workspace { return httpx.Workspace(ctx).Workspace }

type listedApp struct {
	Slug           string          `json:"slug"`
	Path           string          `json:"path" doc:"From the drive's root."`
	Name           string          `json:"name" doc:"Its slug, if it was given none."`
	Hidden         bool            `json:"hidden" doc:"Leave it out of navigation. A link still opens it."`
	Status         app.State       `json:"status" enum:"stopped,installing,starting,running,failed,locked,disabled"`
	Problem        string          `json:"problem,omitempty" doc:"Why it failed, or may not be used."`
	Agent          string          `json:"agent" doc:"Its agent's slug."`
	Icon           string          `json:"icon,omitempty"`
	Command        string          `json:"command"`
	InstallCommand string          `json:"installCommand,omitempty"`
	Port           int             `json:"port,omitzero"`
	Scopes         []account.Scope `json:"apiScopes" enum:"files:read,files:write,memory,sessions,agents,services,integrations,apps,share,publish,members"`
	Confined       bool            `json:"confined" doc:"It arrived in a replica, so it reaches only its own agent."`
	Unattended     bool            `json:"unattended,omitempty" doc:"It cannot start, since the person whose role it acts with has left."`

	CodeUnacknowledged bool `json:"codeUnacknowledged,omitempty" doc:"A replica's update changed its code. Until that is acknowledged it has no network access or, if it has an install command, runs the acknowledged code."`
}

func newListedApp(l app.Status) listedApp {
	return listedApp{
		Slug: l.Slug, Path: l.DrivePath(), Name: l.Label(), Hidden: l.Hidden, Status: l.State, Problem: l.ErrorMessage,
		Agent: l.Agent.Slug, Icon: l.Icon, Command: l.Command, InstallCommand: l.InstallCommand, Port: l.Port,
		Scopes: l.Scopes, Confined: l.Confined, Unattended: l.OwnerInactive, CodeUnacknowledged: l.CodeUnacknowledged,
	}
}

type listInput struct {
	httpx.Paging
	Agent string `query:"agent" doc:"Only the apps of the agent with this slug."`
}

func (h handler) listApps(ctx context.Context, in *listInput) (*httpx.Reply[httpx.Page[listedApp]], error) {
	apps, err := h.loadAppPage(ctx, in)
	if err != nil {
		return nil, err
	}
	listed, err := h.Apps.GetStatuses(ctx, getWorkspace(ctx), httpx.Workspace(ctx).Role, apps...)
	return httpx.NewPageReply(in.Paging, listed, newListedApp, func(l app.Status) string { return l.Slug }), err
}

func (h handler) loadAppPage(ctx context.Context, in *listInput) ([]agent.App, error) {
	if in.Agent == "" {
		return h.Agents.ListWorkspaceApps(ctx, getWorkspace(ctx), in.Cursor, in.Limit+1)
	}
	a, err := h.Agents.GetBySlug(ctx, getWorkspace(ctx), in.Agent)
	if err != nil {
		return nil, err
	}
	apps, err := h.Agents.ListApps(ctx, h.Agents.DB, a.Anchor.ID)
	slices.SortFunc(apps, func(a, b agent.App) int { return strings.Compare(a.Slug, b.Slug) })
	return slices.DeleteFunc(apps, func(a agent.App) bool { return a.Slug <= in.Cursor }), err
}

type slugInput struct {
	Slug string `path:"slug"`
}

func (h handler) getApp(ctx context.Context, in *slugInput) (*httpx.Reply[listedApp], error) {
	registered, err := h.Agents.GetAppBySlug(ctx, getWorkspace(ctx), in.Slug)
	if err != nil {
		return nil, err
	}
	listed, err := h.Apps.GetStatuses(ctx, getWorkspace(ctx), httpx.Workspace(ctx).Role, registered)
	if err != nil {
		return nil, err
	}
	return &httpx.Reply[listedApp]{Body: newListedApp(listed[0])}, nil
}

func (h handler) launchApp(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	if httpx.Principal(ctx).App != nil { // it would impersonate the user who registered it, and gain the other app's scopes
		return apperr.Forbidden.New("An app cannot open an app.")
	}
	registered, err := h.Apps.Launch(ctx, getWorkspace(ctx), r.PathValue("slug"), httpx.Workspace(ctx).Role)
	if err != nil {
		return err
	}
	origin, err := h.Origins.getAppOrigin(registered.ID, httpx.ServerURL(ctx))
	if err != nil {
		return err
	}
	grant := app.Grant{Token: httpx.Token(ctx), Workspace: getWorkspace(ctx).Slug, Parent: httpx.ServerURL(ctx)}
	http.Redirect(w, r, origin+tokenExchangePath+"?ticket="+h.Apps.IssueLaunchToken(registered.App, grant), http.StatusSeeOther)
	return nil
}

type appLogs struct {
	Text string `json:"text"`
}

func (h handler) getLogs(ctx context.Context, in *slugInput) (*httpx.Reply[appLogs], error) {
	registered, err := h.Agents.GetAppBySlug(ctx, getWorkspace(ctx), in.Slug)
	if err != nil {
		return nil, err
	}
	text, err := h.Apps.ReadLogs(registered)
	return &httpx.Reply[appLogs]{Body: appLogs{text}}, err
}

func (h handler) restartApp(ctx context.Context, in *slugInput) (*httpx.Reply[listedApp], error) {
	if err := h.Apps.Restart(ctx, getWorkspace(ctx), in.Slug); err != nil {
		return nil, err
	}
	return h.getApp(ctx, in)
}

type appRemoved struct {
	OK bool `json:"ok"`
}

func (h handler) removeApp(ctx context.Context, in *slugInput) (*httpx.Reply[appRemoved], error) {
	return &httpx.Reply[appRemoved]{Body: appRemoved{OK: true}}, h.Apps.Remove(ctx, getWorkspace(ctx), in.Slug)
}
