//go:build services

package main

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/extract/extracttest"
)

// extractReadmeScript returns the README's install command, and a script of its other commands. In place of a second
// terminal, the script starts the server in the background and waits for it.
func extractReadmeScript(t *testing.T) (install, script string) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```(?:sh|bash)\n(.*?)```").FindAllStringSubmatch(string(readme), -1) {
		script += block[1]
	}
	install, script, _ = strings.Cut(script, "\n")
	if !strings.HasPrefix(install, "go install") || !strings.Contains(script, "roost serve\n") {
		t.Fatalf("the README no longer starts by installing and serving: %s", install)
	}
	// A failure on the left of && would not end the script.
	script = strings.ReplaceAll(script, " && ", "\n")
	const waitCommand = "until curl -sf http://127.0.0.1:8787/healthz; do kill -0 $!; sleep 0.1; done\n"
	return install, strings.Replace(script, "roost serve\n", "roost serve &\n"+waitCommand, 1)
}

// TestReadme installs Roost both ways, and runs the README with each binary outside the checkout.
func TestReadme(t *testing.T) {
	install, script := extractReadmeScript(t)
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	for method, setUp := range map[string]string{
		"go install": `cd "$CHECKOUT"` + "\n" + install,
		"archive": `RELEASE_DIR=. RELEASE_TRIMPATH=false "$CHECKOUT/deploy/release" "$(go env GOHOSTOS)/$(go env GOHOSTARCH)"
			sha256sum --check SHA256SUMS; tar -xzf roost_*.tar.gz; PATH=$(realpath roost_*/):$PATH`,
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			out := runInCleanHome(t, checkout, setUp+"\n"+`[[ $(command -v roost) == "$HOME"/* ]]; roost --version; cd "$HOME/work"`+"\n"+script)
			for _, expected := range []string{
				`(?m)^roost v\d`, `(?s)manual.pdf, page 2.*Run the installer.*manual.pdf, page 2.*Pushed \d+ changes`,
				`(?m)^handbook .*active`,
			} {
				if !regexp.MustCompile(expected).MatchString(out) {
					t.Errorf("nothing matches %s in:\n%s", expected, out)
				}
			}
		})
	}
}

// runInCleanHome runs script in a new home directory that shares only Go's caches. It uses new network and PID namespaces,
// so the README's port is free, downloads fail and no process outlives it. A fresh clone is mounted over checkout, because
// Go's build cache is keyed by path.
func runInCleanHome(t *testing.T, checkout, script string) string {
	home := t.TempDir()
	work := filepath.Join(home, "work")
	pdf := extracttest.BuildPDF("Welcome.", "Run the installer to install it.")
	if err := cmp.Or(os.Mkdir(work, 0o755), os.WriteFile(filepath.Join(work, "manual.pdf"), pdf, 0o644)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "CHECKOUT=" + checkout, "CGO_ENABLED=0", "GOPROXY=off"}
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Env = home, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
		return string(out)
	}
	// The checkout may belong to another user.
	run("bash", "-ec", `for dir in "$CHECKOUT"{,/.git}; do git config --global --add safe.directory "$dir"; done
		git clone -q "file://$CHECKOUT" clone`)
	mounts := []string{"--dev-bind", "/", "/", "--bind", filepath.Join(home, "clone"), checkout}
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.CommandContext(ctx, "go", "env", name).Output()
		if err != nil {
			t.Fatal(err)
		}
		dir := strings.TrimSpace(string(value))
		env, mounts = append(env, name+"="+dir), append(mounts, "--bind", dir, dir) // it may be inside the checkout
	}
	return run("bwrap", append(mounts, "--unshare-net", "--unshare-pid", "--proc", "/proc", "--die-with-parent",
		"bash", "-euo", "pipefail", "-c", script)...)
}

func TestBashCompletion(t *testing.T) {
	script := newCLIUser(t).runCommand("completion bash", 0) + `
		try() { COMP_WORDS=(roost "$@") COMP_CWORD=$#; _roost; echo "${COMPREPLY[*]}"; }
		try pu; try push dir --dr; try push di`
	out, err := exec.CommandContext(t.Context(), "bash", "-c", script).CombinedOutput()
	if err != nil || string(out) != "push pull\n--dry-run\n\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
