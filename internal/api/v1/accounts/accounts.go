// Package accounts serves the account routes: setup, sign-in and sign-out, single sign-on, passwords, users, workspaces and
// their members, invitations, and API keys.
package accounts

import (
	"context"
	"net/http"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/auth/sso"
)

const accountsTag = "Accounts"

type handler struct {
	api      *httpx.API
	accounts *account.Service
	Config
}

// Config holds the dependencies of Register other than the account service.
type Config struct {
	SSO *sso.Service // nil if there is no identity provider
	// InterruptTurns stops the turns that userID, their keys or their apps started, on any server.
	InterruptTurns func(ctx context.Context, userID int64) error
	TransferSteps  []account.TransferStep
}

// Register registers the account routes on api.
func Register(api *httpx.API, accounts *account.Service, c Config) {
	h := handler{api, accounts, c}
	h.registerAccountRoutes()
	h.registerSSORoutes()
	h.registerDeactivationRoutes()
	h.registerWorkspaceRoutes()
	h.registerInvitationRoutes()
	h.registerKeyRoutes()
}

func (h handler) registerAccountRoutes() {
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodGet, "/v1/setup", httpx.Public,
		"getSetup", "Show whether the first administrator is still to be created, and who is signed in"), h.getSetup)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/api/v1/login", httpx.Public,
		"login", "Sign in", 401, 403, 429), h.handleLogin)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/api/v1/logout", httpx.SignedIn,
		"logout", "End this sign-in"), h.handleLogout)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/setup", httpx.Public,
		"setup", "Create the first administrator and sign in", 403, 409).WithStatus(http.StatusCreated), h.createFirstAdmin)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/recovery", httpx.Public,
		"recoverAdministrator", "Sign in with the link that the server's console printed", 403), h.recoverAdmin)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodGet, "/v1/me", httpx.SignedIn,
		"getProfile", "Get your profile and sign-in methods"), h.getProfile)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodGet, "/v1/whoami", httpx.SignedIn,
		"whoami", "Show the caller and their workspaces"), h.getIdentity)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPatch, "/v1/me", httpx.SignedIn,
		"setName", "Set your display name"), h.setName)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/me/password", httpx.SignedIn,
		"changePassword", "Change your password and end your other sign-ins", 403, 429), h.changePassword)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/users", httpx.Admin,
		"createUser", "Create a user", 409).WithStatus(http.StatusCreated), h.createUser)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodGet, "/v1/users", httpx.Admin,
		"listUsers", "List users, oldest first"), h.listUsers)
	httpx.Register(h.api, httpx.NewRoute(accountsTag, http.MethodPost, "/v1/users/{id}/password", httpx.Admin,
		"resetPassword", "Reset a user's password and end all their sign-ins", 404), h.resetPassword)
}

// done is the response body of a route that returns no data.
type done struct {
	OK bool `json:"ok"`
}

func newOKReply(err error) (*httpx.Reply[done], error) {
	return &httpx.Reply[done]{Body: done{OK: true}}, err
}
