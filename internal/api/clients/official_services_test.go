//go:build services

package clients

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func requireEnv(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set. ROOST_BIN is a build of ./cmd/roost, and .ci/install-clients prints the rest.", variable)
	}
	return value
}

func TestOfficialClients(t *testing.T) {
	dir := requireEnv(t, "ROOST_TEST_CLIENTS")
	roost := servertest.Launch(t, requireEnv(t, "ROOST_BIN"), t.TempDir(), "OPENAI_BASE_URL="+llmtest.New(t, generateReply).URL)
	admin := servertest.SignIn(t, roost.Anonymous, servertest.AdminEmail)
	seedWorkspace(admin.Client)
	var created struct{ Key string }
	admin.Do("POST "+workspacePath+"/keys", `{"name":"clients","scopes":["sessions","files:read"]}`).Expect(201).Decode(&created)

	// The environment has no proxy, and no address but this server's.
	runClient := func(name, expected, program string, args ...string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), program, args...)
			cmd.Env = []string{
				"OPENAI_BASE_URL=" + roost.URL + "/v1", "OPENAI_API_KEY=" + created.Key, "MCP_URL=" + roost.URL + workspacePath + "/mcp",
				"PICTURE=" + newImageURL(), "NODE_PATH=" + filepath.Join(dir, "node_modules"),
			}
			if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(expected).Match(out) {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	python := filepath.Join(dir, "venv/bin/python")
	runClient("openai for Python", "passed", python, "testdata/openai_client.py")
	runClient("openai for Node", "passed", "node", "testdata/openai_client.cjs")
	runClient("mcp for Python", "passed", python, "testdata/mcp_client.py")

	// The suite can send no credential, so a proxy adds it. Its other scenarios need capabilities that Roost does not
	// advertise, or tools that only the suite's own test server has.
	target, err := url.Parse(roost.URL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+created.Key)
	}})
	t.Cleanup(proxy.Close)
	for _, scenario := range []string{"server-initialize", "ping", "tools-list", "dns-rebinding-protection"} {
		runClient(scenario, `Passed: [1-9]\d*/\d+, 0 failed`,
			"node", filepath.Join(dir, "node_modules/.bin/conformance"), "server", "--url", proxy.URL+workspacePath+"/mcp", "--scenario", scenario)
	}
}
