//go:build services

package mcp

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"roost/internal/platform/outbound"
	"roost/internal/platform/sandbox"
	"roost/internal/tool/mcp/mcptest"
)

func TestConfinedStdioServer(t *testing.T) { testStdioServer(t, sandbox.Config{}) }

func TestStdioServerReachesRegistryOnlyAtStartup(t *testing.T) {
	startSite := func() string {
		return strings.TrimPrefix(startServer(t, func(http.ResponseWriter, *http.Request) {}), "http://")
	}
	registry, listedHost, unlistedHost := startSite(), startSite(), startSite()
	dial, err := outbound.NewDialer([]string{registry, listedHost, unlistedHost})
	if err != nil {
		t.Fatal(err)
	}
	f := newStdioFixture(t, newProcessPool(t, sandbox.Config{Dial: dial}, 0), fmt.Sprintf(`
		get_status() { curl -s --noproxy '' -o /dev/null -w '%%{http_code} ' http://$1; }
		get_statuses() { get_status %s; get_status %s; get_status %s; }
		startup_statuses=$(get_statuses)`, registry, listedHost, unlistedHost)+mcptest.StdioScript)
	f.Command.Hosts, f.Command.RegistryHosts = []string{listedHost}, []string{registry}
	f.assertReply("reply=$startup_statuses/$(get_statuses)", "200 200 403 /403 200 403 ")
	_, err = f.runScript(t.Context(), "exit 1")
	assertErrorContains(t, err, unlistedHost+" is not among the hosts")
}

func TestReferenceServerOverStdio(t *testing.T) {
	installDir, script, found := strings.Cut(os.Getenv("ROOST_TEST_MCP_EVERYTHING"), "/node_modules/")
	node, err := exec.LookPath("node")
	if err == nil {
		node, err = filepath.EvalSymlinks(node)
	}
	if !found || err != nil {
		t.Fatalf("the test needs node, and ROOST_TEST_MCP_EVERYTHING under node_modules: %v", err)
	}
	var config sandbox.Config
	if !strings.HasPrefix(node, "/usr/") {
		config.Programs = []string{filepath.Dir(filepath.Dir(node))}
	}
	t.Setenv("SERVER_VARIABLE", "inherited")
	s := Server{Name: "ref", Principal: "user:1", Secrets: []string{`pass"word`}, Command: &Command{
		Args: []string{"node", "node_modules/" + script, "stdio"}, Env: map[string]string{"TOKEN": `pass"word`},
		GetMount: func(context.Context) (sandbox.Mount, error) {
			return sandbox.Mount{Dir: installDir, Target: "/agent"}, nil
		},
	}}
	tools := listToolsByName(t, newProcessPool(t, config, 0), "a", s)
	assertEcho(t, tools["ref__echo"])
	if actual, err := runTool(t, tools["ref__get-env"], `{}`); err != nil || !strings.Contains(actual, `"TOKEN": "***"`) || strings.Contains(actual, "inherited") {
		t.Errorf("get-env = %s, %v", actual, err)
	}
}
