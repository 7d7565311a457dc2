//go:build services

package sandbox

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

func TestConfined(t *testing.T) { testLifecycle(t, Config{}) }

func writeTree(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

func TestConfinedFileSystemIsolation(t *testing.T) {
	t.Setenv("SERVER_SECRET", "SECRET")
	root := writeTree(t, map[string]string{
		"bin/greet": "#!/bin/sh\necho greeted", "data/roost.db": "SECRET", "data/other/AGENTS.md": "SECRET", "data/work/old": "",
		"data/mine/AGENTS.md": "mine\n", "data/mine/.env": "SECRET", "data/mine/nested/AGENTS.md": "SECRET", "data/mine/nested/.env": "SECRET",
	})
	data := filepath.Join(root, "data")
	must(0, os.Symlink(filepath.Join(data, "roost.db"), filepath.Join(data, "mine/.env.link")))
	s := New(Config{Programs: []string{root}, Private: []string{data}})
	out, _, err := runCommand(t, s, Command{
		Script: `greet; cat /agent/AGENTS.md; echo new >old && cat old; whoami; grep CapEff /proc/self/status
			exec 2>/dev/null
			grep -r SECRET /agent /work $DATA; cat /agent/.env.link /agent/../other/AGENTS.md
			cat /proc/[0-9]*/environ | grep -a SECRET
			for dir in / /agent /agent/nested /usr /etc /dev; do test -w $dir && echo "$dir is writable"; done
			unshare --user true && echo "made a namespace"`,
		Env: []string{"DATA=" + data}, Dir: "/work",
		Mounts: []Mount{
			{Dir: filepath.Join(data, "mine"), Target: "/agent", Hide: []string{".env", ".env.link", "nested/.env", "nested", "absent"}},
			{Dir: filepath.Join(data, "work"), Target: "/work", Writable: true},
		},
	})
	if expected := "greeted\nmine\nnew\nagent\nCapEff:\t0000000000000000\n"; out != expected || err != nil {
		t.Errorf("got %q, %v\nexpected %q", out, err, expected)
	}
}

func TestConfinedNetwork(t *testing.T) {
	newTextHandler := func(text string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	site, blockedSite := httptest.NewServer(newTextHandler("site")), httptest.NewServer(newTextHandler("hidden"))
	defer site.Close()
	defer blockedSite.Close()
	s := New(Config{Dial: must(outbound.NewDialer([]string{site.Listener.Addr().String()}))})
	const curlWithProxy = "curl -s --noproxy '' "
	for _, c := range []struct {
		Command
		expected string
	}{
		{Command{Script: "curl -s " + site.URL + "; echo failed $?"}, "failed 7"},
		{Command{Script: "curl -s " + site.URL + "; echo failed $?", Hosts: []string{"*"}}, "failed 7"},
		{Command{Script: curlWithProxy + site.URL, Hosts: []string{"127.0.0.1"}}, "site"},
		{Command{Script: curlWithProxy + "--proxytunnel " + site.URL, Hosts: []string{"127.0.0.1"}}, "site"},
		{Command{Script: curlWithProxy + site.URL, Hosts: []string{"other.test"}}, "not among the hosts"},
		{Command{Script: curlWithProxy + blockedSite.URL, Hosts: []string{"*"}}, "ROOST_ALLOW_HOSTS"},
		{Command{Script: "curl -s $API", Hosts: []string{"*"}, API: newTextHandler("the API"), APIVar: "API", Port: 61081}, "the API"},
	} {
		if out, _, err := runCommand(t, s, c.Command); !strings.Contains(out, c.expected) || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", c.Script, out, err, c.expected)
		}
	}
}

func TestConfinedLimits(t *testing.T) {
	s := New(Config{MaxMemory: 128 << 20, MaxProcesses: 20, MaxFileBytes: 1 << 20, MaxTempBytes: 2 << 20})
	for script, expected := range map[string]string{
		"for i in $(seq 40); do sleep 600 & done":                     "fork",
		"head -c 2000000 /dev/zero >big; wc -c <big":                  "1048576",
		"for i in 1 2 3; do head -c 1000000 /dev/zero >/tmp/$i; done": "No space left",
		`python3 -c 'bytearray(200 << 20)'`:                           "MemoryError",
	} {
		if out, _, err := runCommand(t, s, Command{Script: script}); !strings.Contains(out, expected) || err != nil {
			t.Errorf("%s: got %q, %v; expected %q", script, out, err, expected)
		}
	}
	concurrentScript := `for i in 1 2 3; do (setsid python3 -c 'import time; b = b"x" * (60 << 20); time.sleep(600)' &); done; sleep 600`
	if out, _, err := runCommand(t, s, Command{Script: concurrentScript, Timeout: time.Minute}); apperr.KindOf(err) != apperr.TooLarge {
		t.Errorf("three processes over the limit together: %q, %v", out, err)
	}
	if out, _, _ := runCommand(t, New(Config{}), Command{Script: `node -p 1+1; python3 -c 'print(3)'`}); out != "2\n3\n" {
		t.Errorf("under the default limits: %q", out)
	}
}

func TestConfinedStopKillsDetachedChild(t *testing.T) {
	dir, waitForStart, waitForExit := createFIFO(t)
	p := must(New(Config{}).Start(t.Context(), Command{
		Script: `setsid sh -c 'trap "" TERM HUP; ` + fifoWriterScript + `'; while :; do :; done`,
		Mounts: []Mount{{Dir: dir, Target: "/work", Writable: true}}, Dir: "/work",
	}))
	waitForStart()
	p.Stop()
	waitForExit()
}

// Root and other users start a sandbox in different ways, so root runs the tests again as another user.
func TestSandboxAsUnprivilegedUser(t *testing.T) {
	dir := must(os.MkdirTemp("", "sandbox-test"))
	defer os.RemoveAll(dir)
	must(0, os.Chmod(dir, 0o755))
	must(0, os.WriteFile(filepath.Join(dir, "test"), must(os.ReadFile(must(os.Executable()))), 0o755))
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.run=^TestConfined", "-test.timeout=100s")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func BenchmarkCommand(b *testing.B) {
	mounts := []Mount{{Dir: b.TempDir(), Target: "/agent"}, {Dir: b.TempDir(), Target: "/work", Writable: true}}
	for name, c := range map[string]struct {
		Config
		hosts []string
	}{"unconfined": {Config: Config{Unconfined: true}}, "confined": {}, "with a proxy": {hosts: []string{"a.test"}}} {
		b.Run(name, func(b *testing.B) {
			s := New(c.Config)
			for b.Loop() {
				if out, code, err := runCommand(b, s, Command{Script: "true", Mounts: mounts, Hosts: c.hosts}); code != 0 {
					b.Fatal(out, err)
				}
			}
		})
	}
}
