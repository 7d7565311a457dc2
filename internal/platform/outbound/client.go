// Package outbound provides the HTTP client for every URL that a user or a model supplies. It connects only to public
// addresses and to the operator's allowlist.
package outbound

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"roost/internal/platform/apperr"
)

const maxRedirects = 10

// New returns the guarded client. Each entry of allow (ROOST_ALLOW_HOSTS) is a non-public host:port or CIDR range that it
// may reach. A rejection is an apperr.Forbidden.
//
// Each socket's address is checked just before it connects, which covers redirects and DNS rebinding. HTTP_PROXY and
// HTTPS_PROXY are ignored, because a proxy would resolve the name itself, unchecked.
//
// The caller must set the overall deadline and the body size limit.
func New(allow []string) (*http.Client, error) {
	policy, err := parsePolicy(allow)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: httpOnlyTransport{&http.Transport{
			DialContext:            policy.dialContext,
			ForceAttemptHTTP2:      true,
			MaxIdleConns:           100,
			MaxIdleConnsPerHost:    8,
			IdleConnTimeout:        90 * time.Second,
			TLSHandshakeTimeout:    15 * time.Second,
			MaxResponseHeaderBytes: 256 << 10,
		}},
	}, nil
}

// NewDialer returns the guarded client's dial function, for use by a proxy.
func NewDialer(allow []string) (func(ctx context.Context, network, target string) (net.Conn, error), error) {
	policy, err := parsePolicy(allow)
	return policy.dialContext, err
}

func (r addressPolicy) dialContext(ctx context.Context, network, target string) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout: 30 * time.Second,
		Control: func(_, resolved string, _ syscall.RawConn) error {
			if addr, err := netip.ParseAddrPort(resolved); err == nil && r.isAllowed(target, addr) {
				return nil
			}
			// The resolved address stays out of the message, which would otherwise map the internal network.
			return apperr.Forbidden.New("%s is not a public address; an operator can allow it in ROOST_ALLOW_HOSTS", target)
		},
	}
	return dialer.DialContext(ctx, network, target)
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return apperr.Upstream.New("More than %d redirects", maxRedirects)
	}
	next.Header.Del("Referer") // it contains the previous URL's query, which may hold a key
	return nil
}

// httpOnlyTransport rejects schemes other than http and https with a user-facing error.
type httpOnlyTransport struct{ *http.Transport }

func (t httpOnlyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, apperr.Forbidden.New("Only http and https URLs are allowed")
	}
	return t.Transport.RoundTrip(req)
}
