package connection

import (
	"context"
	"encoding/json/v2"
	"net/netip"
	"net/url"
	"testing"

	"roost/internal/tool/mcp/mcptest"
)

// assertConnects completes a sign-in that returns to serverURL, refreshes its token, and returns the client ID that it used.
func (f *fixture) assertConnects(serverURL string) string {
	f.t.Helper()
	ctx := f.t.Context()
	authorizeURL := must(f.Start(ctx, testPrincipal, f.request, serverURL))
	must(f.Complete(ctx, 1, f.provider.Authorize(authorizeURL, "ada").Query()))
	grant := must(f.Find(ctx, testPrincipal, f.request.Target))
	if _, err := grant.Token(ctx, must(grant.Token(ctx, ""))); err != nil || f.provider.GetRefreshCount() != 1 {
		f.t.Errorf("%d refreshes: %v", f.provider.GetRefreshCount(), err)
	}
	return must(url.Parse(authorizeURL)).Query().Get("client_id")
}

func TestClientDocumentIsPreferredOverRegistrationOnPublicHTTPS(t *testing.T) {
	for name, c := range map[string]struct {
		publicURL, address, clientID string
		cannotRegister               bool
		expectsDocument              bool
	}{
		"public":                   {publicURL: "https://roost.example.com", address: "1.2.3.4", expectsDocument: true},
		"pre-registered":           {publicURL: "https://roost.example.com", address: "1.2.3.4", clientID: "registered"},
		"http":                     {publicURL: "http://roost.example.com", address: "1.2.3.4"},
		"private address":          {publicURL: "https://roost.example.com", address: "10.0.0.7"},
		"private name":             {publicURL: "https://roost.internal", address: "1.2.3.4"},
		"private, no registration": {publicURL: "https://roost.internal", address: "10.0.0.7", cannotRegister: true, expectsDocument: true},
	} {
		t.Run(name, func(t *testing.T) {
			var f *fixture
			options := mcptest.OAuthOptions{FetchClientDocument: func(string) []byte { return must(json.Marshal(must(f.GetClientDocument()))) }}
			if c.clientID != "" || c.cannotRegister {
				options.ClientID, options.ClientSecret = "registered", "secret"
			}
			f = newFixture(t, options)
			f.PublicURL, f.request.ClientID = c.publicURL, c.clientID
			if c.clientID != "" {
				f.request.ClientSecret = "secret"
			}
			f.LookupIP = func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr(c.address)}, nil
			}
			if clientID := f.assertConnects(c.publicURL); (clientID == c.publicURL+ClientDocumentPath) != c.expectsDocument {
				t.Errorf("client ID %q, expected the document's: %t", clientID, c.expectsDocument)
			}
		})
	}
}

func TestProviderThatDoesNotAdvertisePKCENeedsOptIn(t *testing.T) {
	for name, options := range map[string]mcptest.OAuthOptions{
		"Cognito":                {IssuerPath: "/eu-west-1_Pool"},
		"Entra ID":               {IssuerPath: "/5f1c0a52/v2.0", RejectResource: true},
		"Entra ID, multi-tenant": {IssuerPath: "/organizations/v2.0", ReportedIssuerPath: "/{tenantid}/v2.0", RejectResource: true},
	} {
		t.Run(name, func(t *testing.T) {
			options.ClientID, options.ClientSecret, options.ChallengeMethods = "registered", "secret", []string{}
			f := newFixture(t, options)
			f.request.ClientID, f.request.ClientSecret, f.request.Scopes = "registered", "secret", []string{"notes"}
			_, err := f.CreateLink(t.Context(), testPrincipal, f.request)
			assertErrorContains(t, err, "oauth.assumePkce")
			if f.request.AssumePKCE = true; options.RejectResource {
				_, err = f.Complete(t.Context(), 1, f.authorizeRequest())
				assertErrorContains(t, err, "oauth.omitResource")
				f.request.OmitResource = true
			}
			f.assertConnects("https://roost.example")
		})
	}
}

func TestOptInDoesNotOverrideProviderMetadata(t *testing.T) {
	for expected, options := range map[string]mcptest.OAuthOptions{
		"does not support PKCE with S256": {ChallengeMethods: []string{"plain"}},
		"does not match issuer":           {IssuerPath: "/organizations/v2.0", ReportedIssuerPath: "/other/v2.0"},
	} {
		f := newFixture(t, options)
		f.request.AssumePKCE = true
		_, err := f.Start(t.Context(), testPrincipal, f.request, "https://roost.example")
		assertErrorContains(t, err, expected)
	}
}
