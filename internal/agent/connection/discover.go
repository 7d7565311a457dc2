package connection

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

// errNoOAuth means that a server names no authorization server, and is not one itself.
var errNoOAuth = errors.New("it does not offer OAuth, so it needs either no sign-in or an API key")

// provider is the authorization server of an MCP server.
type provider struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string
}

// SupportsOAuth reports whether an MCP server that rejected an anonymous request uses any form of OAuth.
func SupportsOAuth(ctx context.Context, httpClient *http.Client, serverURL string) bool {
	_, err := discoverProvider(ctx, httpClient, serverURL)
	return !errors.Is(err, errNoOAuth) && ctx.Err() == nil
}

// discoverProvider sends the query of serverURL to the MCP endpoint only, and keeps it out of errors.
func discoverProvider(ctx context.Context, httpClient *http.Client, serverURL string) (p provider, err error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	// An unauthenticated request gets the server's Bearer challenge, if it has one.
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, serverURL, strings.NewReader(ping))
	if err != nil {
		return p, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := httpClient.Do(req)
	if err != nil {
		return p, err
	}
	resp.Body.Close()
	challenge := parseBearerChallenge(resp)
	server, _ := url.Parse(redactURL(serverURL))  // valid, since the request succeeded
	issuer := server.Scheme + "://" + server.Host // before RFC 9728, a server was its own authorization server
	p.resource, p.scopes = server.String(), strings.Fields(challenge["scope"])
	metadata, metadataErr := fetchResourceMetadata(ctx, httpClient, server, challenge["resource_metadata"])
	if metadataErr == nil {
		issuer, p.resource = metadata.AuthorizationServers[0], metadata.Resource
		if len(p.scopes) == 0 {
			p.scopes = metadata.ScopesSupported
		}
	}
	p.AuthServerMeta, err = fetchProviderMetadata(ctx, httpClient, issuer)
	switch {
	case p.AuthServerMeta == nil && metadataErr != nil:
		return p, metadataErr
	case err != nil:
		return p, err
	case p.AuthServerMeta == nil || p.AuthorizationEndpoint == "" || p.TokenEndpoint == "":
		return p, errors.New("its authorization server does not publish its endpoints")
	}
	return p, nil
}

// discoverUsableProvider is discoverProvider for a sign-in to t, which requires PKCE with S256.
func discoverUsableProvider(ctx context.Context, httpClient *http.Client, t Target) (provider, error) {
	p, err := discoverProvider(ctx, httpClient, t.URL)
	switch {
	case err != nil || slices.Contains(p.CodeChallengeMethodsSupported, "S256"):
	case len(p.CodeChallengeMethodsSupported) > 0:
		err = errors.New("its authorization server does not support PKCE with S256")
	case !t.AssumePKCE:
		err = errors.New("its authorization server does not advertise PKCE. If it supports S256, as Microsoft Entra ID and Amazon " +
			"Cognito do, set the server's oauth.assumePkce to true. Entra ID also needs oauth.omitResource")
	}
	return p, err
}

// tenantPlaceholder replaces the tenant in the issuer that Microsoft Entra ID reports at its multi-tenant endpoints.
const tenantPlaceholder = "{tenantid}"

var multiTenantIssuerPattern = regexp.MustCompile(`^(https?://[^/]+/)(?:common|organizations)(/v2\.0)/?$`)

func fetchProviderMetadata(ctx context.Context, httpClient *http.Client, issuer string) (*oauthex.AuthServerMeta, error) {
	if match := multiTenantIssuerPattern.FindStringSubmatch(issuer); match != nil {
		metadataURL := strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
		if metadata, _ := oauthex.GetAuthServerMeta(ctx, metadataURL, match[1]+tenantPlaceholder+match[2], httpClient); metadata != nil {
			return metadata, nil
		}
	}
	return auth.GetAuthServerMetadata(ctx, issuer, httpClient)
}

// matchesIssuer compares the iss parameter of a callback with expected, in which tenantPlaceholder matches one path segment.
func matchesIssuer(expected, iss string) bool {
	prefix, suffix, isTemplate := strings.Cut(expected, "/"+tenantPlaceholder+"/")
	if tenant, _, _ := strings.Cut(strings.TrimPrefix(iss, prefix+"/"), "/"); isTemplate {
		expected = prefix + "/" + tenant + "/" + suffix
	}
	return iss == expected
}

func parseBearerChallenge(resp *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // a malformed one is ignored
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}

// fetchResourceMetadata reads metadataURL or, if empty, the well-known URLs. The metadata must describe server or its
// origin, so that a server cannot request a token that is valid at another.
func fetchResourceMetadata(
	ctx context.Context, httpClient *http.Client, server *url.URL, metadataURL string,
) (*oauthex.ProtectedResourceMetadata, error) {
	origin := server.Scheme + "://" + server.Host
	wellKnown := origin + "/.well-known/oauth-protected-resource"
	candidateURLs := slices.Compact([]string{wellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), wellKnown})
	if metadataURL != "" {
		candidateURLs = []string{metadataURL}
	}
	var firstErr error
	for _, candidateURL := range candidateURLs {
		for _, resource := range slices.Compact([]string{server.String(), origin, origin + "/"}) {
			found, err := oauthex.GetProtectedResourceMetadata(ctx, candidateURL, resource, httpClient)
			if err == nil && len(found.AuthorizationServers) > 0 {
				return found, nil
			}
			firstErr = cmp.Or(firstErr, err, errors.New("its metadata names no authorization server"))
		}
	}
	if metadataURL == "" {
		return nil, errNoOAuth
	}
	// The library's error starts with the URL, into which a server may have copied its query.
	return nil, errors.New("its OAuth metadata can't be used: " + describeError(cmp.Or(errors.Unwrap(firstErr), firstErr)))
}

// resolveClient returns t's configured client, or else registers one. A registration is never reused across connections,
// since a provider reports an expired client only on its own page, with no redirect back.
func (p provider) resolveClient(ctx context.Context, httpClient *http.Client, t Target, requestedScopes []string, callback string) (client, error) {
	c := client{
		Resource: p.resource, ClientID: t.ClientID, ClientSecret: t.ClientSecret, RedirectURL: callback, Scopes: t.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: p.AuthorizationEndpoint, TokenURL: p.TokenEndpoint},
	}
	if t.OmitResource {
		c.Resource = ""
	}
	if len(c.Scopes) == 0 {
		c.Scopes = slices.Concat(p.scopes, requestedScopes)
		if slices.Contains(p.ScopesSupported, "offline_access") {
			c.Scopes = append(c.Scopes, "offline_access")
		}
		c.Scopes = slices.Compact(slices.Sorted(slices.Values(c.Scopes)))
	}
	if strings.HasPrefix(p.RevocationEndpoint, "https://") || isSameHost(p.RevocationEndpoint, p.TokenEndpoint) {
		c.RevokeURL = p.RevocationEndpoint // the library checks the other endpoints for TLS, but not this one
	}
	method := p.selectAuthMethod("client_secret_basic", "client_secret_post")
	if c.ClientID == "" {
		registered, err := p.registerClient(ctx, httpClient, c)
		if err != nil {
			return c, err
		}
		c.ClientID, c.ClientSecret = registered.ClientID, registered.ClientSecret
		method = cmp.Or(registered.TokenEndpointAuthMethod, method)
	}
	// Always set AuthStyle: the library's auto-detection sends a code or a refresh token twice.
	c.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if c.ClientSecret != "" && method == "client_secret_basic" {
		c.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	}
	return c, nil
}

func (p provider) registerClient(ctx context.Context, httpClient *http.Client, c client) (*oauthex.ClientRegistrationResponse, error) {
	if p.RegistrationEndpoint == "" {
		var alternative string
		if p.ClientIDMetadataDocumentSupported {
			alternative = ". Or give Roost an https ROOST_PUBLIC_URL that the provider can reach"
		}
		return nil, apperr.Conflict.New("its provider does not register clients by itself. Register one there with the "+
			"redirect URI %s, and put its id in the server's oauth.clientId%s", c.RedirectURL, alternative)
	}
	metadata := newClientMetadata(c.RedirectURL, p.selectAuthMethod("none", "client_secret_basic", "client_secret_post"))
	metadata.Scope = strings.Join(c.Scopes, " ")
	return oauthex.RegisterClient(ctx, p.RegistrationEndpoint, &metadata, httpClient)
}

// selectAuthMethod returns the first of methods that the provider supports, or else methods[0].
func (p provider) selectAuthMethod(methods ...string) string {
	return methods[max(0, slices.IndexFunc(methods, func(m string) bool {
		return slices.Contains(p.TokenEndpointAuthMethodsSupported, m)
	}))]
}

func isSameHost(a, b string) bool {
	u, errA := outbound.ParseURL(a)
	v, errB := outbound.ParseURL(b)
	return errA == nil && errB == nil && u.Scheme == v.Scheme && u.Host == v.Host
}
