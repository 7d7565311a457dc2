package httpx

import (
	"net/http"
	"strings"

	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
)

var errOffline = apperr.Forbidden.New("An update changed this app's code. Until an editor acknowledges it, the app can only read, " +
	"write files and complete its onboarding.")

// requestTarget is the workspace resource that a request addresses.
type requestTarget struct {
	method   string
	route    string // the route's path after the workspace, such as /agents/{slug}
	agent    string // the value of {slug}
	file     string // the value of {path...}
	isOpenAI bool
}

func parseTarget(r *http.Request) requestTarget {
	_, route, _ := strings.Cut(r.Pattern, workspacePath)
	return requestTarget{method: r.Method, route: route, agent: r.PathValue("slug"), file: r.PathValue("path"), isOpenAI: isOpenAIPath(r.URL.Path)}
}

// isAllowedOffline reports whether an offline app may make the request. Every write that is not listed is denied, because
// turns, approvals and training jobs send the caller's data over the network.
func (t requestTarget) isAllowedOffline() bool {
	return t.method == http.MethodGet || t.method == http.MethodHead || t.route == "/files/{path...}" || t.route == "/app/onboarded"
}

// isAllowedConfined reports whether a confined app may make the request. Unlisted routes, including new ones, are denied.
func (t requestTarget) isAllowedConfined(app *account.App, scope account.Scope) bool {
	hasRoutePrefix := func(prefix string) bool { return strings.HasPrefix(t.route+"/", prefix+"/") }
	switch {
	case hasRoutePrefix("/app"): // addressed by the credential itself
		return true
	case hasRoutePrefix("/agent/sessions"): // the app sees only its own sessions, and turn.Authorizer checks the agent
		return true
	case hasRoutePrefix("/mcp"), t.isOpenAI: // these list only the app's agent, and turn.Authorizer also checks it
		return true
	case hasRoutePrefix("/files/{path...}"):
		return drive.IsWithin(t.file, app.AgentPath)
	case hasRoutePrefix("/agents/{slug}"):
		usesAgent := scope == account.ScopeSessions || scope == account.ScopeMemory || hasRoutePrefix("/agents/{slug}/train")
		return t.agent == app.AgentSlug && (usesAgent || t.method == http.MethodGet)
	}
	return false
}
