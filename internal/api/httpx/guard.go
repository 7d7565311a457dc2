package httpx

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"roost/internal/platform/apperr"
)

// guard runs the checks that precede routing. They prevent CSRF and DNS rebinding, and reject URLs that are not valid text.
type guard struct {
	isHTTPS     bool
	hosts       map[string]bool
	origins     map[string]bool
	crossOrigin *http.CrossOriginProtection
}

// hostnamePattern allows underscores, which the names of Compose services may contain.
var hostnamePattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)

func newGuard(cfg Config) (*guard, error) {
	g := &guard{
		hosts:       map[string]bool{"localhost": true, normalizeHostname(cfg.Listen): true},
		origins:     map[string]bool{},
		crossOrigin: http.NewCrossOriginProtection(),
	}
	if cfg.PublicURL != "" {
		publicURL, err := g.addTrustedOrigin(cfg.PublicURL)
		if err != nil {
			return nil, fmt.Errorf("ROOST_PUBLIC_URL: %w", err)
		}
		g.isHTTPS = publicURL.Scheme == "https"
		g.hosts[normalizeHostname(publicURL.Host)] = true
	}
	for _, alias := range cfg.HostAliases {
		if alias = strings.TrimSpace(alias); !hostnamePattern.MatchString(alias) {
			return nil, fmt.Errorf("ROOST_HOST_ALIASES: %q must be a host name like host.docker.internal, with no scheme, port or wildcard", alias)
		}
		g.hosts[normalizeHostname(alias)] = true
	}
	for _, origin := range cfg.AllowedOrigins {
		if _, err := g.addTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("ROOST_ALLOWED_ORIGINS: %w", err)
		}
	}
	return g, nil
}

// addTrustedOrigin allows the origin address, normalized as browsers send it: lowercase and without a default port.
func (g *guard) addTrustedOrigin(address string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(address)), "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		strings.Contains(u.Host, "*") || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return nil, fmt.Errorf("%q must be like https://roost.example.com, with no path or wildcard", address)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	origin := strings.TrimSuffix(u.String(), defaultPort)
	g.origins[origin] = true
	return u, g.crossOrigin.AddTrustedOrigin(origin)
}

// getCookieName uses the __Host- prefix under HTTPS, so that a sibling subdomain cannot set the cookie.
func (g *guard) getCookieName() string {
	if g.isHTTPS {
		return "__Host-roost_session"
	}
	return "roost_session"
}

// checkRequest validates the Host, Origin and URL of r, and sets the CORS headers for an allowed origin.
func (g *guard) checkRequest(w http.ResponseWriter, r *http.Request) *apperr.Error {
	if host := normalizeHostname(r.Host); !g.isAllowedHost(host) {
		return apperr.Forbidden.New("Roost does not answer to the host name %q. Set ROOST_PUBLIC_URL to the address that people use, "+
			"or add the name to ROOST_HOST_ALIASES.", host)
	}
	w.Header().Add("Vary", "Origin")
	if origin := r.Header.Get("Origin"); g.origins[origin] {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Credentials", "true")
		w.Header().Set("Access-Control-Expose-Headers", "Content-Disposition, ETag, Retry-After, X-Request-Id")
	} else if isPreflight(r) || g.crossOrigin.Check(r) != nil {
		return apperr.Forbidden.New(
			"Requests from the origin %.200q are refused. To allow them, add it to ROOST_ALLOWED_ORIGINS.", origin)
	}
	return checkURL(r.URL)
}

// isFromSiblingHost reports whether r is a non-navigation request from an untrusted same-site host, such as an app's.
// Browsers send the cookie with such a request regardless of SameSite.
func (g *guard) isFromSiblingHost(r *http.Request) bool {
	if r.Header.Get("Sec-Fetch-Site") != "same-site" || r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	pageURL, err := url.Parse(cmp.Or(r.Header.Get("Origin"), r.Referer()))
	return err != nil || !g.origins[pageURL.Scheme+"://"+pageURL.Host]
}

// isAllowedHost prevents DNS rebinding, which requires a host name that the attacker controls. IP addresses are therefore
// safe.
func (g *guard) isAllowedHost(host string) bool {
	if g.hosts[host] {
		return true
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

func normalizeHostname(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

// writePreflight allows any requested method and headers, because an allowed origin is already trusted with credentials.
func writePreflight(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}

func checkURL(u *url.URL) *apperr.Error {
	if !isText(u.Path) {
		return apperr.Invalid.New("The path must be UTF-8 text without NUL.")
	}
	// ServeMux would redirect these, and a client that follows the redirect would act on a different path.
	if strings.Contains(u.Path, "//") || (u.Path != "/" && path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/")) {
		return apperr.Invalid.New("The path must not have an empty, '.' or '..' segment.")
	}
	if query, err := url.QueryUnescape(u.RawQuery); err != nil || !isText(query) {
		return apperr.Invalid.New("The query must be percent-encoded UTF-8 text without NUL.")
	}
	return nil
}

// isText reports whether PostgreSQL would accept s as text.
func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
