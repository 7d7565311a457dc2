package mcptest

import (
	"cmp"
	"crypto/rand"
	"encoding/json/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"roost/internal/platform/jsonopt"
)

// OAuthOptions configures NewOAuth.
type OAuthOptions struct {
	ClientID, ClientSecret string // if set, this is the only client, and none can register
	OmitMetadataURL        bool   // omits resource_metadata from the challenge
	Resource               string // what the metadata claims to describe, if not the server

	// FetchClientDocument, if set, enables client ID metadata documents. It returns the content of the URL clientID.
	FetchClientDocument func(clientID string) []byte

	// These reproduce Microsoft Entra ID and Amazon Cognito.
	IssuerPath         string   // if set, the only metadata is OpenID Connect's, under this path
	ReportedIssuerPath string   // the path of the metadata's issuer, if not IssuerPath
	ChallengeMethods   []string // the advertised PKCE methods; nil for S256, and empty to omit the field
	RejectResource     bool     // rejects the resource parameter, and requires scope in token requests
}

// OAuth is a Server behind a strict authorization server on another port. Access tokens last an hour. Refresh tokens
// rotate, and reusing one revokes its grant.
type OAuth struct {
	*Server
	Hosts []string // of both, for outbound.New

	t       testing.TB
	options OAuthOptions
	issuer  string

	lock          sync.Mutex
	clients       map[string]string // redirect URI by client id
	codes         map[string]url.Values
	accessTokens  map[string]*grant
	refreshTokens map[string]*grant
	sessions      map[string]string // user by MCP session id
	lastCaller    string
	refreshCount  int
	requiredScope string
	isDown        bool
}

type grant struct {
	user, scope, refreshToken string
	isRevoked                 bool
}

// NewOAuth starts both servers, which stop when the test ends. The test fails if two users share an MCP session.
func NewOAuth(t testing.TB, options OAuthOptions) *OAuth {
	t.Helper()
	o := &OAuth{
		t: t, options: options, clients: map[string]string{}, codes: map[string]url.Values{},
		accessTokens: map[string]*grant{}, refreshTokens: map[string]*grant{}, sessions: map[string]string{},
	}
	provider := httptest.NewServer(http.HandlerFunc(o.serveProvider))
	t.Cleanup(provider.Close)
	o.issuer = provider.URL
	o.Server = New(t, Options{authorize: o.authorizeRequest})
	o.Hosts = []string{o.Host, provider.Listener.Addr().String()}
	return o
}

// Authorize simulates the consent of user at authorizeURL, and returns the redirect URL.
func (o *OAuth) Authorize(authorizeURL, user string) *url.URL {
	o.t.Helper()
	o.lock.Lock()
	defer o.lock.Unlock()
	endpoint, query, _ := strings.Cut(authorizeURL, "?")
	params, _ := url.ParseQuery(query)
	if strings.HasPrefix(params.Get("client_id"), "https://") && o.options.FetchClientDocument != nil {
		o.registerFromDocument(params.Get("client_id"))
	}
	isKnownClient := o.clients[params.Get("client_id")] == params.Get("redirect_uri") || params.Get("client_id") == o.options.ClientID
	if endpoint != o.issuer+"/authorize" || !isKnownClient || !strings.HasPrefix(params.Get("scope"), "notes") ||
		!o.options.RejectResource && params.Get("resource") != o.URL || params.Get("code_challenge_method") != "S256" {
		o.t.Fatalf("invalid authorization request %s", authorizeURL)
	}
	code := rand.Text()
	params.Set("person", user)
	o.codes[code] = params
	redirectURL, _ := url.Parse(params.Get("redirect_uri"))
	issuer := o.issuer + strings.Replace(cmp.Or(o.options.ReportedIssuerPath, o.options.IssuerPath), "{tenantid}", "5f1c0a52", 1)
	reply := url.Values{"code": {code}, "state": {params.Get("state")}, "iss": {issuer}}
	if o.options.RejectResource && params.Has("resource") {
		reply.Del("code")
		reply.Set("error", "invalid_target")
	}
	redirectURL.RawQuery = reply.Encode()
	return redirectURL
}

// registerFromDocument validates the client ID metadata document at clientID, as MCP requires of an authorization server.
func (o *OAuth) registerFromDocument(clientID string) {
	o.t.Helper()
	var document struct {
		ClientID     string   `json:"client_id"`
		ClientName   string   `json:"client_name"`
		RedirectURIs []string `json:"redirect_uris"`
		AuthMethod   string   `json:"token_endpoint_auth_method"`
	}
	content := o.options.FetchClientDocument(clientID)
	u, err := url.Parse(clientID)
	if err != nil || len(u.Path) < 2 || json.Unmarshal(content, &document) != nil || document.ClientID != clientID ||
		document.ClientName == "" || len(document.RedirectURIs) == 0 || document.AuthMethod != "none" {
		o.t.Fatalf("invalid client ID metadata document at %s: %s", clientID, content)
	}
	o.clients[clientID] = document.RedirectURIs[0]
}

// ExpireAccessTokens invalidates every access token.
func (o *OAuth) ExpireAccessTokens() {
	o.lock.Lock()
	defer o.lock.Unlock()
	clear(o.accessTokens)
}

// RevokeGrants revokes every grant.
func (o *OAuth) RevokeGrants() {
	o.lock.Lock()
	defer o.lock.Unlock()
	for _, g := range o.refreshTokens {
		g.isRevoked = true
	}
}

// RequireScope makes the MCP server require scope in addition to "notes".
func (o *OAuth) RequireScope(scope string) {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.requiredScope = scope
}

// SetDown sets whether the authorization server responds with 503.
func (o *OAuth) SetDown(isDown bool) {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.isDown = isDown
}

// GetRefreshCount counts the attempts to refresh a token.
func (o *OAuth) GetRefreshCount() int {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.refreshCount
}

// ListValidTokens returns the valid access and refresh tokens.
func (o *OAuth) ListValidTokens() (tokens []string) {
	o.lock.Lock()
	defer o.lock.Unlock()
	for token, g := range o.accessTokens {
		if !g.isRevoked {
			tokens = append(tokens, token, g.refreshToken)
		}
	}
	return tokens
}

// LastCaller returns the user of the latest authorized POST to the MCP server.
func (o *OAuth) LastCaller() string {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.lastCaller
}

func (o *OAuth) authorizeRequest(w http.ResponseWriter, r *http.Request) bool {
	const metadata = "/.well-known/oauth-protected-resource/mcp"
	o.lock.Lock()
	defer o.lock.Unlock()
	g := o.accessTokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
	switch {
	case r.URL.Path == metadata:
		writeJSON(w, http.StatusOK, object{
			"resource": cmp.Or(o.options.Resource, o.URL), "authorization_servers": []string{o.issuer + o.options.IssuerPath},
			"scopes_supported": []string{"notes"},
		})
		return false
	case g == nil || g.isRevoked:
		if !o.options.OmitMetadataURL {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+metadata+`?`+r.URL.RawQuery+`"`)
		}
		w.WriteHeader(http.StatusUnauthorized)
		return false
	case !strings.Contains(g.scope, o.requiredScope):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+o.requiredScope+`"`)
		w.WriteHeader(http.StatusForbidden)
		return false
	}
	if session := r.Header.Get("Mcp-Session-Id"); session != "" {
		if o.sessions[session] = cmp.Or(o.sessions[session], g.user); o.sessions[session] != g.user {
			o.t.Errorf("%s used the session of %s", g.user, o.sessions[session])
		}
	}
	if r.Method == http.MethodPost {
		o.lastCaller = g.user
	}
	return true
}

func (o *OAuth) serveProvider(w http.ResponseWriter, r *http.Request) {
	o.lock.Lock()
	defer o.lock.Unlock()
	metadataPath := "/.well-known/oauth-authorization-server"
	if o.options.IssuerPath != "" {
		metadataPath = o.options.IssuerPath + "/.well-known/openid-configuration"
	}
	switch {
	case o.isDown:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == metadataPath:
		metadata := object{
			"issuer":                 o.issuer + cmp.Or(o.options.ReportedIssuerPath, o.options.IssuerPath),
			"authorization_endpoint": o.issuer + "/authorize", "token_endpoint": o.issuer + "/token",
			"revocation_endpoint": o.issuer + "/revoke", "code_challenge_methods_supported": []string{"S256"},
			"authorization_response_iss_parameter_supported": true,
			"client_id_metadata_document_supported":          o.options.FetchClientDocument != nil,
		}
		if methods := o.options.ChallengeMethods; len(methods) > 0 {
			metadata["code_challenge_methods_supported"] = methods
		} else if methods != nil {
			delete(metadata, "code_challenge_methods_supported")
		}
		if o.options.ClientID == "" {
			metadata["registration_endpoint"] = o.issuer + "/register"
		}
		writeJSON(w, http.StatusOK, metadata)
	case r.URL.Path == "/register":
		var client struct {
			RedirectURIs [1]string `json:"redirect_uris"`
		}
		_ = json.UnmarshalRead(r.Body, &client, jsonopt.Lenient) // Authorize rejects a client with no redirect URI
		id := rand.Text()
		o.clients[id] = client.RedirectURIs[0]
		writeJSON(w, http.StatusCreated, object{"client_id": id})
	case !o.authenticateClient(r):
		writeJSON(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": r.Header.Get("Authorization")})
	case r.URL.Path == "/revoke":
		if g := o.refreshTokens[r.FormValue("token")]; g != nil {
			g.isRevoked = true
		}
	case r.URL.Path == "/token":
		o.issueTokens(w, r)
	}
}

func (o *OAuth) authenticateClient(r *http.Request) bool {
	if id, secret, ok := r.BasicAuth(); ok {
		return id == o.options.ClientID && secret == o.options.ClientSecret
	}
	return o.clients[r.FormValue("client_id")] != ""
}

func (o *OAuth) issueTokens(w http.ResponseWriter, r *http.Request) {
	var g *grant
	switch r.FormValue("grant_type") {
	case "authorization_code":
		params := o.codes[r.FormValue("code")]
		delete(o.codes, r.FormValue("code"))
		if params.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) &&
			params.Get("redirect_uri") == r.FormValue("redirect_uri") {
			g = &grant{user: params.Get("person"), scope: params.Get("scope")}
		}
	case "refresh_token":
		o.refreshCount++
		if g = o.refreshTokens[r.FormValue("refresh_token")]; g != nil && g.refreshToken != r.FormValue("refresh_token") {
			g.isRevoked = true
		}
	}
	hasAudience := r.FormValue("resource") == o.URL
	if o.options.RejectResource {
		hasAudience = !r.Form.Has("resource") && r.FormValue("scope") != ""
	}
	if g == nil || g.isRevoked || !hasAudience {
		writeJSON(w, http.StatusBadRequest, object{"error": "invalid_grant"})
		return
	}
	accessToken := rand.Text()
	g.refreshToken = rand.Text()
	o.accessTokens[accessToken], o.refreshTokens[g.refreshToken] = g, g
	writeJSON(w, http.StatusOK, object{"access_token": accessToken, "refresh_token": g.refreshToken, "token_type": "Bearer", "expires_in": 3600})
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsonopt.Stable) // the client may have disconnected
}
