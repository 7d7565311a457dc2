package outbound

import (
	"cmp"
	"net"
	"net/url"
	"strings"
)

// MatchesHost reports whether address, a host:port, matches pattern: example.com, *.example.com, either with a port, or *.
func MatchesHost(pattern, address string) bool {
	host, port, err := net.SplitHostPort(strings.ToLower(address))
	if err != nil {
		return false
	}
	host, pattern = strings.TrimSuffix(host, "."), strings.ToLower(pattern)
	if name, patternPort, err := net.SplitHostPort(pattern); err == nil && patternPort == port {
		pattern = name
	}
	return pattern == "*" || pattern == host || (strings.HasPrefix(pattern, "*.") && strings.HasSuffix(host, pattern[1:]))
}

// GetHostPort returns the lower-case host:port of an http or https URL, with the scheme's default port if u has none.
func GetHostPort(u *url.URL) string {
	defaultPort := "443"
	if u.Scheme == "http" {
		defaultPort = "80"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort))
}
