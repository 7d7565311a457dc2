package connection

import (
	"context"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

// ClientDocumentPath is the path of this server's client ID metadata document.
const ClientDocumentPath = "/v1/connections/client.json"

// clientMetadata drops the MarshalJSON method, which would omit the other fields of a struct that embeds it.
type clientMetadata oauthex.ClientRegistrationMetadata

// ClientDocument is an OAuth client ID metadata document. Its URL is the client's ID at any provider that fetches it.
type ClientDocument struct {
	ClientID string `json:"client_id"`
	clientMetadata
}

// GetClientDocument returns this server's document, or an apperr.NotFound if PublicURL is not an https URL.
func (s *Service) GetClientDocument() (ClientDocument, error) {
	baseURL := strings.TrimSuffix(s.PublicURL, "/")
	if !strings.HasPrefix(baseURL, "https://") {
		return ClientDocument{}, apperr.NotFound.New("A client ID metadata document needs an https ROOST_PUBLIC_URL.")
	}
	metadata := newClientMetadata(baseURL+CallbackPath, "none")
	metadata.ClientURI = baseURL
	return ClientDocument{baseURL + ClientDocumentPath, clientMetadata(metadata)}, nil
}

func newClientMetadata(redirectURL, authMethod string) oauthex.ClientRegistrationMetadata {
	applicationType := "web"
	if !strings.HasPrefix(redirectURL, "https://") {
		applicationType = "native" // OpenID providers allow a loopback redirect only to these
	}
	return oauthex.ClientRegistrationMetadata{
		ClientName: "Roost", ApplicationType: applicationType, RedirectURIs: []string{redirectURL}, TokenEndpointAuthMethod: authMethod,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
}

// findDocumentClientID returns the document's URL if p should identify this server by it, or else "". A provider that cannot
// fetch the document reports that only on its own page, so a private host uses dynamic registration wherever p offers it.
func (s *Service) findDocumentClientID(ctx context.Context, p provider, redirectURL string) string {
	document, err := s.GetClientDocument()
	if err != nil || !p.ClientIDMetadataDocumentSupported || document.RedirectURIs[0] != redirectURL {
		return ""
	}
	u, err := url.Parse(document.ClientID)
	if err != nil || p.RegistrationEndpoint != "" && outbound.IsPrivateHost(ctx, s.LookupIP, u.Hostname()) {
		return ""
	}
	return document.ClientID
}
