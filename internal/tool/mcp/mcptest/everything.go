//go:build services

package mcptest

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// launcherScript runs the server, which takes its transport from argv[2], and a proxy from a Unix socket to its port. It
// exits when its standard input closes, so it cannot outlive a test process that is killed.
const launcherScript = `
const net = require("node:net");
net.createServer((outer) => {
  const inner = net.connect(process.env.PORT, "127.0.0.1");
  outer.on("error", () => inner.destroy()).pipe(inner).on("error", () => outer.destroy()).pipe(outer);
}).listen(process.env.SOCKET, () => import(process.argv[1]));
process.stdin.on("end", () => process.exit()).resume();
`

// StartReferenceServer starts the MCP server that .ci/install-mcp installs, and returns its URL on 127.0.0.1. That server
// binds every interface and has a tool that prints its environment, so it runs with a minimal environment in a
// loopback-only network namespace. It needs node, unshare and ip.
func StartReferenceServer(t testing.TB) string {
	t.Helper()
	script := os.Getenv("ROOST_TEST_MCP_EVERYTHING")
	if script == "" {
		t.Fatal("ROOST_TEST_MCP_EVERYTHING is not set: evaluate the output of .ci/install-mcp")
	}
	dir, err := os.MkdirTemp("", "mcp") // t.TempDir can be too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "socket")
	startIsolated(t, script, socket)

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	proxy.Transport = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	listener := httptest.NewServer(proxy)
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	return listener.URL + "/mcp"
}

func startIsolated(t testing.TB, script, socket string) {
	t.Helper()
	cmd := exec.Command("unshare", "--map-root-user", "--net",
		"sh", "-c", `ip link set lo up && exec node -e "$0" "$1" streamableHttp`, launcherScript, script)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin", "PORT=3001", "SOCKET=" + socket}
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill := func() { _ = cmd.Process.Kill() }
	t.Cleanup(func() {
		kill()
		_ = cmd.Wait()
	})
	defer time.AfterFunc(time.Minute, kill).Stop()
	var output []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); output = append(output, lines.Text()) {
		if strings.Contains(lines.Text(), "listening on port") {
			return
		}
	}
	t.Fatalf("the MCP reference server did not start:\n%s", strings.Join(output, "\n"))
}
