package accounts

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/auth/sso"
	"roost/internal/platform/apperr"
)

const (
	ssoTag       = "Single sign-on"
	callbackPath = "/v1/sso/callback"
)

var errNoSSO = apperr.NotFound.New("This server has no single sign-on. ROOST_OIDC_ISSUER sets it up.")

func (h handler) registerSSORoutes() {
	httpx.Register(h.api, httpx.NewRoute(ssoTag, http.MethodPost, "/v1/sso/start", httpx.Public,
		"startSignOn", "Get the provider's address for this browser to open", 401, 404, 502), h.startSignOn)
	httpx.RegisterRaw(h.api, httpx.Route{Method: http.MethodGet, Path: callbackPath, Access: httpx.Public, Hidden: true}, nil, h.finishSignOn)
	httpx.Register(h.api, httpx.NewRoute(ssoTag, http.MethodGet, "/v1/sso/problems/{problem}", httpx.Public,
		"getSignOnProblem", "Read why a browser came back with ?sso-problem=", 404), h.getSignOnError)
	httpx.Register(h.api, httpx.NewRoute(ssoTag, http.MethodDelete, "/v1/users/{id}/sign-on", httpx.Admin,
		"resetSignOn", "Remove a user's password and identity, so that their next single sign-on links them", 404, 409), h.resetSignOn)
}

type signOn struct {
	Label string `json:"label" doc:"Follows \"Continue with\"."`
	Only  bool   `json:"only" doc:"Passwords are turned off."`
}

func (h handler) getSignOnSettings() *signOn {
	if h.SSO == nil {
		return nil
	}
	return &signOn{Label: h.SSO.Label(), Only: !h.accounts.HasPasswords()}
}

// newFlowCookie returns the SSO flow cookie, with the sign-in cookie's attributes and prefix. An empty value expires it.
func (h handler) newFlowCookie(value string) http.Cookie {
	cookie := h.api.NewCookie(account.SignIn{Token: value})
	cookie.Name = strings.TrimSuffix(cookie.Name, "session") + "sso"
	if value != "" {
		cookie.MaxAge = int(sso.FlowTTL.Seconds())
	}
	return cookie
}

type signOnRequest struct {
	ReturnTo   string `json:"returnTo,omitempty" doc:"A page of the web app. Anything else means /."`
	Invitation string `json:"invitation,omitempty" maxLength:"100" doc:"The token of an invitation to accept."`
	Link       bool   `json:"link,omitempty" doc:"Link the identity to the user who is signed in."`
}

type signOnAddress struct {
	URL string `json:"url"`
}

func (h handler) startSignOn(ctx context.Context, in *struct{ Body signOnRequest }) (*cookieReply[signOnAddress], error) {
	if h.SSO == nil {
		return nil, errNoSSO
	}
	request := sso.Request{Callback: httpx.ServerURL(ctx) + callbackPath, ReturnTo: in.Body.ReturnTo, Invitation: in.Body.Invitation}
	if in.Body.Link {
		var err error
		if request.Linking, err = getOptionalUserID(ctx); err != nil {
			return nil, err
		} else if request.Linking == 0 {
			return nil, apperr.Unauthorized.New("Sign in to the account that you want to link.")
		}
	}
	authorizeURL, flowState, err := h.SSO.Start(ctx, request)
	return &cookieReply[signOnAddress]{h.newFlowCookie(flowState), signOnAddress{authorizeURL}}, err
}

// getOptionalUserID returns the signed-in user's ID, or 0 for an anonymous caller.
func getOptionalUserID(ctx context.Context) (int64, error) {
	currentUser, err := httpx.OptionalUser(ctx)
	if currentUser == nil {
		return 0, err
	}
	return currentUser.ID, nil
}

// finishSignOn redirects to the originating page, with either a sign-in cookie or a sealed error.
func (h handler) finishSignOn(w http.ResponseWriter, r *http.Request) error {
	if h.SSO == nil {
		return errNoSSO
	}
	userID, err := getOptionalUserID(r.Context())
	if err != nil {
		return err
	}
	expiredCookie, flowState := h.newFlowCookie(""), ""
	if cookie, err := r.Cookie(expiredCookie.Name); err == nil {
		flowState = cookie.Value
	}
	signIn, returnURL, err := h.SSO.Finish(r.Context(), flowState, r.URL.Query(), userID)
	if !errors.Is(err, sso.ErrFlowMismatch) {
		http.SetCookie(w, &expiredCookie)
	}
	switch {
	case err == nil:
		http.SetCookie(w, new(h.api.NewCookie(signIn)))
	case apperr.KindOf(err) == "":
		return err
	default:
		u, _ := url.Parse(returnURL) // returnURL is a serialized url.URL
		query := u.Query()
		query.Set("sso-problem", h.SSO.SealError(err))
		u.RawQuery = query.Encode()
		returnURL = u.String()
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, returnURL, http.StatusSeeOther)
	return nil
}

type signOnProblem struct {
	Message string `json:"message"`
}

type sealedErrorPath struct {
	Problem string `path:"problem"`
}

func (h handler) getSignOnError(_ context.Context, in *sealedErrorPath) (*httpx.Reply[signOnProblem], error) {
	if h.SSO == nil {
		return nil, errNoSSO
	}
	message, err := h.SSO.UnsealError(in.Problem)
	return &httpx.Reply[signOnProblem]{Body: signOnProblem{message}}, err
}

func (h handler) resetSignOn(ctx context.Context, in *userPath) (*httpx.Reply[done], error) {
	return newOKReply(h.accounts.ResetSignOn(ctx, in.UserID))
}
