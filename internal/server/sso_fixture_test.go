package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json/v2"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"roost/internal/api/httpx/apitest"
	"roost/internal/platform/jsonopt"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

type object = servertest.Object

// ssoFixture is a server with an identity provider on a loopback port.
type ssoFixture struct {
	*servertest.Server
	t             *testing.T
	issuer        string
	key           ed25519.PrivateKey // signs the next token
	isUnavailable atomic.Bool
	codes         sync.Map // of grant
	userInfo      atomic.Value
}

type grant struct {
	authorizeParams url.Values
	token           string
}

func newSSOFixture(t *testing.T, configure func(*server.SignOn)) *ssoFixture {
	r := &ssoFixture{t: t}
	_, r.key, _ = ed25519.GenerateKey(nil)
	mux := http.NewServeMux()
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: r.key.Public(), KeyID: "k", Algorithm: oidc.EdDSA}}})
	for path, handler := range map[string]func(*http.Request) (int, any){
		"/.well-known/openid-configuration": r.serveMetadata, "/token": r.serveToken,
		"/userinfo": func(*http.Request) (int, any) { return http.StatusOK, r.userInfo.Load() },
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
			status, body := handler(req)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.MarshalWrite(w, body, jsonopt.Stable)
		})
	}
	provider := httptest.NewServer(mux)
	t.Cleanup(provider.Close)
	r.issuer = provider.URL
	r.Server = servertest.Start(t, func(c *server.Settings) {
		c.SignOn.Issuer, c.SignOn.ClientID, c.SignOn.ClientSecret = r.issuer, "roost", "secret"
		configure(&c.SignOn)
	})
	return r
}

func (r *ssoFixture) serveMetadata(req *http.Request) (int, any) {
	if r.isUnavailable.Load() {
		return http.StatusServiceUnavailable, nil
	}
	baseURL := "http://" + req.Host
	return http.StatusOK, object{
		"issuer": baseURL, "authorization_endpoint": baseURL + "/authorize", "token_endpoint": baseURL + "/token", "jwks_uri": baseURL + "/keys",
		"userinfo_endpoint": baseURL + "/userinfo", "id_token_signing_alg_values_supported": []string{oidc.EdDSA},
	}
}

func (r *ssoFixture) serveToken(req *http.Request) (int, any) {
	stored, _ := r.codes.LoadAndDelete(req.FormValue("code"))
	g, _ := stored.(grant)
	if _, secret, _ := req.BasicAuth(); secret != "secret" || g.authorizeParams.Get("redirect_uri") != req.FormValue("redirect_uri") ||
		g.authorizeParams.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(req.FormValue("code_verifier")) {
		return http.StatusBadRequest, object{"error": "invalid_grant"}
	}
	return http.StatusOK, object{"access_token": "a", "token_type": "Bearer", "id_token": g.token}
}

// signInAttempt holds the state cookie and callback request of a sign-in that the provider has authorized.
type signInAttempt struct{ cookie, callback string }

// beginSignIn starts a sign-in, for which the provider issues an ID token with email and extraClaims.
func (r *ssoFixture) beginSignIn(browser apitest.Client, request, email string, extraClaims object) signInAttempt {
	r.t.Helper()
	var started struct{ URL string }
	reply := browser.Do("POST /v1/sso/start", request).Expect(http.StatusOK)
	reply.Decode(&started)
	address, _ := url.Parse(started.URL)
	params, code := address.Query(), rand.Text()
	claims := object{
		"iss": r.issuer, "aud": "roost", "sub": "id of " + email, "email": email, "email_verified": true,
		"nonce": params.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(claims, extraClaims)
	r.userInfo.Store(object{"sub": claims["sub"]})
	r.codes.Store(code, grant{params, oidctest.SignIDToken(r.key, "k", oidc.EdDSA, servertest.JSON(claims))})
	cookie, _, _ := strings.Cut(reply.Header.Get("Set-Cookie"), ";")
	return signInAttempt{cookie, "GET /v1/sso/callback?code=" + code + "&state=" + params.Get("state")}
}

// signInResult is the result of a signInAttempt: an authenticated client or an error.
type signInResult struct {
	apitest.Client
	t                      *testing.T
	redirectURL, errorBody string
	signedIn               bool
}

func (r *ssoFixture) finishSignIn(browser apitest.Client, a signInAttempt) signInResult {
	r.t.Helper()
	reply := browser.WithoutRedirects().WithHeader("Cookie", a.cookie).Do(a.callback, "").Expect(http.StatusSeeOther)
	o := signInResult{Client: r.Anonymous, t: r.t, redirectURL: reply.Header.Get("Location")}
	for _, cookie := range (&http.Response{Header: reply.Header}).Cookies() {
		if cookie.Name == "roost_session" {
			o.Client, o.signedIn = o.WithToken(cookie.Value), true
		}
	}
	if page, _ := url.Parse(o.redirectURL); page.Query().Has("sso-problem") {
		o.errorBody = r.Anonymous.Do("GET /v1/sso/problems/"+page.Query().Get("sso-problem"), "").Expect(http.StatusOK).Body
	}
	return o
}

func (r *ssoFixture) signIn(email string, extraClaims object) signInResult {
	r.t.Helper()
	return r.finishSignIn(r.Anonymous, r.beginSignIn(r.Anonymous, "{}", email, extraClaims))
}

func (o signInResult) expectSignedIn() signInResult {
	o.t.Helper()
	if !o.signedIn || o.errorBody != "" {
		o.t.Fatalf("not signed in: %s", o.errorBody)
	}
	return o
}

func (o signInResult) expectRejected(reason string) {
	o.t.Helper()
	if o.signedIn || !strings.Contains(o.errorBody, reason) {
		o.t.Errorf("signed in: %t, error %q; expected %q", o.signedIn, o.errorBody, reason)
	}
}
