package apps

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"uuid"

	"roost/internal/platform/apperr"
)

// loopbackDomain needs no DNS: browsers resolve its subdomains themselves, and let them set Secure cookies.
const loopbackDomain = "localhost"

var domainNamePattern = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*$`)

// Origins assigns each app its own origin: its ID as a subdomain, with Roost's scheme and port. IDs are never reused, so no
// app inherits another's browser storage.
type Origins struct{ domain string }

// NewOrigins takes ROOST_APPS_DOMAIN and ROOST_PUBLIC_URL, either of which may be empty.
func NewOrigins(domain, publicURL string) (Origins, error) {
	switch domain = strings.ToLower(domain); {
	case domain == "":
		return Origins{loopbackDomain}, nil
	case !domainNamePattern.MatchString(domain):
		return Origins{}, fmt.Errorf("ROOST_APPS_DOMAIN: %q must be like apps.example.com, with no scheme, port or wildcard", domain)
	case !strings.HasPrefix(strings.ToLower(publicURL), "https://"):
		return Origins{}, errors.New("ROOST_APPS_DOMAIN needs an https ROOST_PUBLIC_URL, since an app's cookie must be Secure")
	}
	return Origins{domain}, nil
}

// CSPSource returns the Content-Security-Policy source that matches every app origin.
func (o Origins) CSPSource() string { return "*." + o.domain + ":*" }

// getAppOrigin returns the origin of appID for a client that connects to Roost at serverURL.
func (o Origins) getAppOrigin(appID, serverURL string) (string, error) {
	server, err := url.Parse(serverURL)
	if err != nil {
		return "", err
	}
	address, _ := netip.ParseAddr(server.Hostname())
	if o.domain == loopbackDomain && !address.IsLoopback() && !strings.HasSuffix("."+server.Hostname(), "."+loopbackDomain) {
		return "", apperr.Conflict.New("Apps open only on the server's own machine until an administrator sets ROOST_APPS_DOMAIN.")
	}
	host := appID + "." + o.domain
	if server.Port() != "" {
		host = net.JoinHostPort(host, server.Port())
	}
	return server.Scheme + "://" + host, nil
}

// parseAppID returns the app ID in the Host header value host, or "".
func (o Origins) parseAppID(host string) string {
	id, ok := strings.CutSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), "."+o.domain)
	if _, err := uuid.Parse(id); !ok || err != nil {
		return ""
	}
	return id
}

func (o Origins) isAppHost(host string) bool { return o.parseAppID(host) != "" }
