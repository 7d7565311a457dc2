package connection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

// client is Roost's OAuth client at one authorization server.
type client struct {
	oauth2.Config
	Resource  string // the tokens' audience (RFC 8707), or "" if the scopes determine it
	RevokeURL string
}

// getAudienceParameter returns the parameter that selects the API in authorization and token requests.
func (c client) getAudienceParameter() (name, value string) {
	if c.Resource == "" {
		return "scope", strings.Join(c.Scopes, " ")
	}
	return "resource", c.Resource
}

// tokens is the sealed state of a connection.
type tokens struct {
	Client          client
	Access, Refresh string
	RefreshAt       time.Time // zero if the access token has no known expiry
}

func (t *tokens) setIssued(issued *oauth2.Token, now time.Time) {
	t.Access, t.Refresh, t.RefreshAt = issued.AccessToken, cmp.Or(issued.RefreshToken, t.Refresh), time.Time{}
	if !issued.Expiry.IsZero() {
		ttl := time.Until(issued.Expiry) // the library computes Expiry from the real clock
		t.RefreshAt = now.Add(ttl - min(ttl/10, time.Minute))
	}
}

// refreshAccessToken leaves t unchanged on failure.
func (t *tokens) refreshAccessToken(ctx context.Context, httpClient *http.Client, now time.Time) error {
	if t.Refresh == "" {
		return ErrEnded
	}
	ctx, cancel := newTokenContext(ctx, httpClient)
	defer cancel()
	// oauth2's own refresh cannot send the resource, which MCP requires. This request can, and takes any grant type.
	c := t.Client
	audienceName, audience := c.getAudienceParameter()
	issued, err := (&clientcredentials.Config{
		ClientID: c.ClientID, ClientSecret: c.ClientSecret, TokenURL: c.Endpoint.TokenURL, AuthStyle: c.Endpoint.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {t.Refresh}, audienceName: {audience}},
	}).Token(ctx)
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok && isPermanentError(retrieveErr) {
		return ErrEnded
	} else if err != nil {
		return apperr.Upstream.New("The connection could not be renewed: %s", describeError(err))
	}
	t.setIssued(issued, now)
	return nil
}

// isPermanentError distinguishes a rejected grant or client (RFC 6749, 5.2) from a transient failure.
func isPermanentError(retrieveErr *oauth2.RetrieveError) bool {
	status := retrieveErr.Response.StatusCode
	return retrieveErr.ErrorCode != "" && retrieveErr.ErrorCode != "temporarily_unavailable" && retrieveErr.ErrorCode != "server_error" &&
		status != http.StatusTooManyRequests && status < http.StatusInternalServerError
}

// revokeGrant follows RFC 7009, under which revoking a refresh token also revokes its access tokens.
func (t *tokens) revokeGrant(ctx context.Context, httpClient *http.Client) {
	c := t.Client
	if c.RevokeURL == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	form := url.Values{"token": {cmp.Or(t.Refresh, t.Access)}, "client_id": {c.ClientID}}
	if c.Endpoint.AuthStyle == oauth2.AuthStyleInParams && c.ClientSecret != "" {
		form.Set("client_secret", c.ClientSecret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.Endpoint.AuthStyle == oauth2.AuthStyleInHeader {
		req.SetBasicAuth(url.QueryEscape(c.ClientID), url.QueryEscape(c.ClientSecret))
	}
	if resp, err := withoutRedirects(httpClient).Do(req); err == nil {
		resp.Body.Close()
	}
}

func newTokenContext(ctx context.Context, httpClient *http.Client) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, withoutRedirects(httpClient)), providerTimeout)
}

// withoutRedirects is for requests whose bodies hold secrets, which a redirect would carry elsewhere.
func withoutRedirects(httpClient *http.Client) *http.Client {
	direct := *httpClient
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &direct
}

// describeError omits the provider's error description, which may quote the rejected secret.
func describeError(err error) string {
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return strings.TrimSpace(fmt.Sprintf("HTTP %d %.40s", retrieveErr.Response.StatusCode, retrieveErr.ErrorCode))
	}
	return strings.TrimSuffix(fmt.Sprintf("%.400s", outbound.DescribeError(err)), ".")
}
