package agents

import (
	"context"
	"encoding/json/v2"
	"net/http"

	"roost/internal/agent/connection"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/audit"
)

// connectionsPagePath is the web app's connection list, which also displays errors.
const connectionsPagePath = "/connections"

// registerOAuthRoutes registers the browser routes of the OAuth flow. They are public so that a signed-out user is
// redirected to a page too, but they accept only a sign-in, never an API key.
func (h connectionHandler) registerOAuthRoutes(api *httpx.API) {
	registerStep := func(path string, step oauthStep) {
		httpx.RegisterRaw(api, httpx.Route{Method: http.MethodGet, Path: path, Access: httpx.Public, Hidden: true}, nil, h.newRedirectHandler(step))
	}
	registerStep(connection.LinkPath+"{token}", h.openLink)
	registerStep(connection.CallbackPath, h.handleCallback)
	httpx.RegisterRaw(api, httpx.Route{Method: http.MethodGet, Path: connection.ClientDocumentPath, Access: httpx.Public, Hidden: true},
		nil, h.serveClientDocument)
	httpx.Register(api, httpx.NewRoute(connectionsTag, http.MethodGet, "/v1/connections/problems/{problem}", httpx.SignedIn,
		"getConnectionProblem", "Read why a browser was sent to /connections?problem=", 404), h.getConnectionError)
}

func (h connectionHandler) serveClientDocument(w http.ResponseWriter, _ *http.Request) error {
	document, err := h.Connections.GetClientDocument()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "public, max-age=3600")
	return json.MarshalWrite(w, document)
}

// An oauthStep returns the redirect URL or, with an error, the originating page if it is known.
type oauthStep func(r *http.Request, user account.User) (string, error)

func (h connectionHandler) newRedirectHandler(step oauthStep) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		var location string
		user, err := httpx.OptionalUser(r.Context())
		if user != nil {
			location, err = step(r, *user)
		} else if err == nil {
			err = apperr.Unauthorized.New("This browser was not signed in to Roost, so nothing was connected. Open the link again.")
		}
		if apperr.KindOf(err) != "" {
			location = connectionsPagePath + "?problem=" + h.Connections.SealFailure(connection.Failure{Message: err.Error(), RedirectTo: location})
		} else if err != nil {
			return err
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		http.Redirect(w, r, location, http.StatusSeeOther)
		return nil
	}
}

func (h connectionHandler) openLink(r *http.Request, user account.User) (string, error) {
	ctx := r.Context()
	request, err := h.Connections.Open(ctx, user.ID, r.PathValue("token"))
	if err != nil {
		return request.RedirectTo, err
	}
	authorizeURL, err := h.Connections.Start(ctx, account.Principal{Kind: account.UserPrincipal, User: user}, request, httpx.ServerURL(ctx))
	if err != nil {
		return request.RedirectTo, err
	}
	return authorizeURL, nil
}

func (h connectionHandler) handleCallback(r *http.Request, user account.User) (string, error) {
	ctx := audit.WithAuthenticatedActor(r.Context(), audit.NewUserActor(user.ID, user.Name, user.Email))
	return h.Connections.Complete(ctx, user.ID, r.URL.Query())
}

type connectionProblem struct {
	Message    string `json:"message"`
	RedirectTo string `json:"redirectTo,omitempty" doc:"The page that the person came from."`
}

type sealedErrorInput struct {
	Problem string `path:"problem"`
}

func (h connectionHandler) getConnectionError(_ context.Context, in *sealedErrorInput) (*httpx.Reply[connectionProblem], error) {
	p, err := h.Connections.UnsealFailure(in.Problem)
	return &httpx.Reply[connectionProblem]{Body: connectionProblem(p)}, err
}
