package sandbox

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

func getProxyVariables(url string) []string {
	const loopbackHosts = "localhost,127.0.0.1,::1"
	return []string{
		"HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "NO_PROXY=" + loopbackHosts,
		"http_proxy=" + url, "https_proxy=" + url, "no_proxy=" + loopbackHosts,
		"NODE_USE_ENV_PROXY=1",
	}
}

// proxy is a command's only network egress: an HTTP proxy restricted to hosts.
type proxy struct {
	hosts, startupHosts []string
	startupCtx          context.Context // startupHosts are reachable until it ends
	onDialError         func(address string, err error)
	guardedDial         func(ctx context.Context, network, address string) (net.Conn, error)
	httpProxy           httputil.ReverseProxy
}

func newProxy(startupCtx context.Context, c Command, dial func(context.Context, string, string) (net.Conn, error)) *proxy {
	p := &proxy{hosts: c.Hosts, startupHosts: c.StartupHosts, startupCtx: startupCtx, onDialError: c.OnDialError, guardedDial: dial}
	p.httpProxy = httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:    &http.Transport{DialContext: p.dialAllowedHost, DisableKeepAlives: true, DisableCompression: true},
		ErrorHandler: writeProxyError,
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	return p
}

func (p *proxy) dialAllowedHost(ctx context.Context, network, address string) (conn net.Conn, err error) {
	defer func() {
		if err != nil && ctx.Err() == nil && p.onDialError != nil {
			p.onDialError(address, err)
		}
	}()
	matchesAddress := func(pattern string) bool { return outbound.MatchesHost(pattern, address) }
	if slices.ContainsFunc(p.hosts, matchesAddress) {
		return p.guardedDial(ctx, network, address)
	}
	if p.startupCtx.Err() != nil || !slices.ContainsFunc(p.startupHosts, matchesAddress) {
		return nil, apperr.Forbidden.New("%s is not among the hosts that this command may reach: %s", address, cmp.Or(strings.Join(p.hosts, ", "), "none"))
	}
	conn, err = p.guardedDial(ctx, network, address)
	if err == nil {
		context.AfterFunc(p.startupCtx, func() { conn.Close() })
	}
	return conn, err
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		p.httpProxy.ServeHTTP(w, r)
		return
	}
	upstream, err := p.dialAllowedHost(r.Context(), "tcp", r.Host)
	if err != nil {
		writeProxyError(w, r, err)
		return
	}
	defer upstream.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	defer context.AfterFunc(r.Context(), func() { upstream.Close() })()
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() { // ends when client is closed
		_, _ = io.Copy(upstream, buffered)
		upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}

func writeProxyError(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if apperr.KindOf(err) == apperr.Forbidden {
		status = http.StatusForbidden
	}
	http.Error(w, outbound.DescribeError(err), status)
}
