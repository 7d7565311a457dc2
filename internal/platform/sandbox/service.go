package sandbox

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections bounds the server's descriptors that one command can hold through one service.
const maxConnections = 256

const systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

// getServerPath returns PATH, or systemPath if a supervisor started the server without one.
func getServerPath() string { return cmp.Or(os.Getenv("PATH"), systemPath) }

// getBaseEnvironment returns the variables that every command starts with.
func (s *Sandbox) getBaseEnvironment(path, tempDir string) []string {
	for _, dir := range slices.Backward(s.cfg.Programs) {
		path = filepath.Join(dir, "bin") + ":" + path
	}
	return []string{"PATH=" + path, "HOME=" + tempDir, "TMPDIR=" + tempDir, "LANG=C.UTF-8"}
}

// service is an HTTP handler that the server exposes to a command on a loopback port.
type service struct {
	handler      http.Handler
	getVariables func(url string) []string
}

func (s *Sandbox) listServices(startupCtx context.Context, c Command) (services []service) {
	if len(c.Hosts)+len(c.StartupHosts) > 0 {
		services = append(services, service{newProxy(startupCtx, c, s.cfg.Dial), getProxyVariables})
	}
	if c.API != nil {
		services = append(services, service{c.API, func(url string) []string { return []string{c.APIVar + "=" + url} }})
	}
	return services
}

// serveConnections accepts from listener until ctx ends, which also cancels the requests in flight.
func (s service) serveConnections(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler: s.handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	_ = server.Serve(netutil.LimitListener(listener, maxConnections))
}
