package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/server/servertest"
	"roost/internal/workspace/files"
)

// cliUser runs the binary with a separate home directory.
type cliUser struct {
	t     *testing.T
	home  string
	env   []string
	stdin string
}

func newCLIUser(t *testing.T, env ...string) cliUser {
	return cliUser{t: t, home: t.TempDir(), env: env}
}

func (p cliUser) withStdin(text string) cliUser {
	p.stdin = text
	return p
}

// runCommand fails the test unless command exits with code and its output contains all texts.
func (p cliUser) runCommand(command string, code int, texts ...string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), os.Args[0], strings.Fields(command)...)
	cmd.Dir, cmd.Stdin = p.home, strings.NewReader(p.stdin)
	cmd.Env = append([]string{"HOME=" + p.home, noRaceExitDelay}, p.env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		p.t.Fatalf("roost %s: expected exit code %d, got %v: %s", command, code, err, out)
	}
	for _, text := range texts {
		if !strings.Contains(string(out), text) {
			p.t.Fatalf("roost %s: no %q in %s", command, text, out)
		}
	}
	return string(out)
}

func (p cliUser) resolvePath(name string) string { return filepath.Join(p.home, name) }

// writeFile makes the file executable if content starts with "#!".
func (p cliUser) writeFile(name, content string) {
	mode := fs.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	p.requireNoError(cmp.Or(os.MkdirAll(filepath.Dir(p.resolvePath(name)), 0o755), os.WriteFile(p.resolvePath(name), []byte(content), mode)))
}

func (p cliUser) requireNoError(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// expectTree compares the contents of dir with expected. An executable's name ends in *, and an empty directory's in /.
func expectTree(t *testing.T, dir string, expected map[string]string) {
	t.Helper()
	actual := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		delete(actual, filepath.Dir(name)+"/")
		info, err := entry.Info()
		if err != nil || entry.IsDir() {
			actual[name+"/"] = ""
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		if info.Mode()&0o100 != 0 {
			name += "*"
		}
		actual[name] = string(content)
		return err
	})
	if err != nil || !maps.Equal(actual, expected) {
		t.Fatalf("%s contains %q, expected %q (%v)", dir, actual, expected, err)
	}
}

func TestPushAndPull(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	server, _ := launchAndSignIn(t, data)
	drive := filepath.Join(data, "drives/admin/agents/help")
	ada, bob := newCLIUser(t), newCLIUser(t)
	for _, p := range []cliUser{ada, bob} {
		p.withStdin(servertest.Password+"\n").runCommand("login "+server.URL+" --email "+servertest.AdminEmail, 0, "workspace admin")
	}
	expected := map[string]string{"AGENTS.md": "one", "run.sh*": "#!/bin/sh", "docs/50% #1?.md": "odd", "old/deep/empty": ""}
	for name, content := range expected {
		ada.writeFile("help/"+strings.TrimSuffix(name, "*"), content)
	}
	for _, name := range []string{".git/config", ".env", "docs/.ENV.local", "app/node_modules/x.js", ".agents/local/me.md"} {
		ada.writeFile("help/"+name, "private")
	}
	ada.requireNoError(os.Symlink(".env", ada.resolvePath("help/link")))

	ada.runCommand("push", 1, "no AGENTS.md")
	ada.runCommand("push help --dry-run", 0, "add       AGENTS.md", "4 changes")
	bob.runCommand("pull help", 1, `no agent "help"`)
	ada.runCommand("push help --name Helper", 0, "skip      link", "4 changes")
	expectTree(t, drive, expected)
	ada.runCommand("push help", 0, "0 changes")
	bob.runCommand("agents", 0, "help  Helper  active  agents/help")
	bob.runCommand("pull copy --agent help", 0, "4 changes")
	expectTree(t, bob.resolvePath("copy"), expected)

	// A directory becomes a file and a mode changes, and neither reverts the other user's edit.
	bob.requireNoError(cmp.Or(os.RemoveAll(bob.resolvePath("copy/old")), os.Chmod(bob.resolvePath("copy/run.sh"), 0o644)))
	bob.writeFile("copy/old", "file")
	bob.runCommand("push copy", 0, "delete    old/deep/empty", "3 changes")
	ada.writeFile("help/AGENTS.md", "two")
	ada.runCommand("push help", 0, "keep      run.sh", "1 change ")
	ada.runCommand("pull help", 0, "3 changes")
	ada.runCommand("push help --force --delete", 0, "0 changes")
	expected = map[string]string{"AGENTS.md": "two", "run.sh": "#!/bin/sh", "docs/50% #1?.md": "odd", "old": "file"}
	expectTree(t, drive, expected)
	if _, err := os.Stat(ada.resolvePath("help/.agents/local/me.md")); err != nil {
		t.Errorf("a pull deleted a private file: %v", err)
	}

	// One conflict aborts all changes, in either direction.
	bob.writeFile("copy/AGENTS.md", "three")
	bob.writeFile("copy/new.md", "new")
	bob.runCommand("push copy", 3, "conflict  AGENTS.md", "--force")
	bob.runCommand("pull copy", 3, "conflict  AGENTS.md")
	expectTree(t, drive, expected)
	bob.runCommand("pull copy --force", 0, "keep      new.md")
	expected["new.md"] = "new"
	expectTree(t, bob.resolvePath("copy"), expected)

	// A pull never writes through a symlink, even with --force.
	bob.writeFile("copy/link/x", "x")
	bob.runCommand("push copy", 0)
	ada.runCommand("pull help --force", 3, "blocked   link/x")

	// A deleted local directory is pulled again, and never pushed as deletions.
	bob.requireNoError(os.RemoveAll(bob.resolvePath("copy")))
	bob.runCommand("push copy", 1, "no AGENTS.md")
	bob.runCommand("pull copy", 0, "6 changes")
}

func TestPullPreservesLocalFilesWhenRemoteIsEmptyOrReplaced(t *testing.T) {
	t.Parallel()
	server, admin := launchAndSignIn(t, t.TempDir())
	const ws = "/v1/ws/admin"
	p := newCLIUser(t, "ROOST_URL="+server.URL, "ROOST_WORKSPACE=admin", "ROOST_API_KEY="+newKey(admin))
	p.writeFile("help/AGENTS.md", "mine")
	p.writeFile("help/notes.md", "only copy")
	p.runCommand("push help", 0)
	p.runCommand("pull help/notes.md --agent help", 1, "not a folder")

	admin.Do("DELETE "+ws+"/files/agents/help/AGENTS.md", "").Expect(200)
	admin.Do("DELETE "+ws+"/files/agents/help/notes.md", "").Expect(200)
	p.runCommand("pull help", 0, "keep      notes.md", "0 changes")
	p.runCommand("push help", 0, "2 changes")

	// The slug is reassigned to another agent.
	admin.Do("DELETE "+ws+"/agents/help", "").Expect(200)
	admin.Do("PUT "+ws+"/files/desk/AGENTS.md", "theirs").Expect(201)
	admin.Do("POST "+ws+"/agents", `{"path":"desk","slug":"help"}`).Expect(201)
	p.runCommand("pull help", 3, "conflict  AGENTS.md")
	expectTree(t, p.resolvePath("help"), map[string]string{"AGENTS.md": "mine", "notes.md": "only copy"})
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	server, admin := launchAndSignIn(t, t.TempDir())
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server was sent %s", r.URL)
	}))
	defer other.Close()
	redirect := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()

	ada, signIn := newCLIUser(t), "login "+server.URL+"/ --email "+servertest.AdminEmail
	ada.runCommand("agents", 1, "roost login")
	ada.runCommand("login "+server.URL, 2, "--email")
	ada.runCommand("login example.com --email a@example.com", 2, "https://")
	ada.withStdin("wrong password").runCommand(signIn, 1)
	ada.withStdin(servertest.Password).runCommand(signIn+" -w nowhere", 1)
	ada.withStdin(servertest.Password).runCommand("login "+redirect.URL+" --email a@example.com", 1, "redirects")
	ada.withStdin(servertest.Password).runCommand(signIn, 0)
	ada.runCommand("agents --json", 0, "[]")
	ada.runCommand("agents --url "+other.URL, 1, "not signed in")

	logins := ada.resolvePath(".config/roost/logins.json")
	if runtime.GOOS == "darwin" {
		logins = ada.resolvePath("Library/Application Support/roost/logins.json")
	}
	stored, err := os.ReadFile(logins)
	info, statErr := os.Stat(logins)
	if ada.requireNoError(cmp.Or(err, statErr)); info.Mode().Perm() != 0o600 || strings.Contains(string(stored), servertest.Password) {
		t.Errorf("the logins have mode %v: %s", info.Mode(), stored)
	}
	ada.runCommand("logout", 0)
	ada.runCommand("agents", 1, "not signed in")
	ada.requireNoError(os.WriteFile(logins, stored, 0o600))
	ada.runCommand("agents", 1, "check ROOST_API_KEY") // logout also revoked the token on the server

	key := newKey(admin)
	newCLIUser(t, "ROOST_API_KEY="+key).runCommand("agents", 2, "ROOST_URL")
	ada.withStdin(key).runCommand("login "+server.URL+" --key -w admin", 0)
	ada.runCommand("agents", 0, "no agents")
	ada.runCommand("logout", 0)
}

func newKey(admin servertest.User) string {
	var created struct{ Key string }
	admin.Do("POST /v1/ws/admin/keys", `{"name":"ci","scopes":["agents","files:read","files:write"]}`).Expect(201).Decode(&created)
	return created.Key
}

func TestPushPreservesConcurrentEdits(t *testing.T) {
	t.Parallel()
	server, admin := launchAndSignIn(t, t.TempDir(), "MAX_UPLOAD_BYTES=100")
	const prompt = "/v1/ws/admin/files/agents/help/AGENTS.md"
	address, err := url.Parse(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	var racing atomic.Bool
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(address); r.In.Method == http.MethodPut && racing.Swap(false) {
			admin.Do("PUT "+prompt, "theirs")
		}
	}})
	defer proxy.Close()
	ci := newCLIUser(t, "ROOST_URL="+proxy.URL, "ROOST_WORKSPACE=admin", "ROOST_API_KEY="+newKey(admin))
	ci.writeFile("help/AGENTS.md", "one")
	ci.writeFile("help/big", strings.Repeat("x", 101))
	ci.runCommand("push help", 1, "MAX_UPLOAD_BYTES", "big")
	ci.runCommand("agents", 0, "no agents")
	ci.requireNoError(os.Remove(ci.resolvePath("help/big")))
	ci.runCommand("push help", 0)

	ci.writeFile("help/AGENTS.md", "two")
	racing.Store(true)
	ci.runCommand("push help", 3, "changed while")
	admin.Do("GET "+prompt, "").Expect(200, "theirs")

	admin.Do("PUT /v1/ws/admin/files/agents/help/extra/x.md", "x").Expect(201)
	admin.Do("DELETE /v1/ws/admin/files/agents/help/extra/x.md?prune=elsewhere", "").Expect(400, "prune")
	ci.runCommand("push help --force", 0, "keep      extra/x.md")
	ci.runCommand("push help --delete", 0, "delete    extra/x.md")
	admin.Do("GET /v1/ws/admin/files?path=agents/help", "").Expect(200, "AGENTS.md").ExpectAbsent("extra")
	admin.Do("GET "+prompt, "").Expect(200, "two")
}

func TestPullRejectsInvalidManifest(t *testing.T) {
	t.Parallel()
	for name, expected := range map[string]string{
		"../out": "not allowed", "a/../../out": "not allowed", "/out": "not allowed", ".": "not allowed",
		".GIT/hooks/pre-commit": "not allowed", ".env": "not allowed", "not-as-listed": "changed while",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"agents":[{"slug":"help","anchorId":"1","anchorPath":"help"}],"files":{%q:{"etag":%q,"size":1}}}`, name, files.ComputeETag([]byte("x")))
		}))
		p := newCLIUser(t, "ROOST_URL="+server.URL, "ROOST_WORKSPACE=team", "ROOST_API_KEY=key")
		p.writeFile("work/help/mine", "mine")
		p.runCommand("pull work/help", map[string]int{"not allowed": 1, "changed while": 3}[expected], expected)
		expectTree(t, p.resolvePath("work"), map[string]string{"help/mine": "mine"})
		server.Close()
	}
}

func TestUsage(t *testing.T) {
	t.Parallel()
	p := newCLIUser(t)
	p.runCommand("--version", 0, "roost ")
	p.runCommand("frobnicate", 2)
	p.runCommand("completion tcsh", 2, "bash")
	p.runCommand("completion bash", 0, "--dry-run")
}
