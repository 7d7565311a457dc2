package shell

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"roost/internal/platform/drive"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/sandbox"
	"roost/internal/tool"
)

func newScope(t testing.TB, cfg sandbox.Config) Scope {
	volume, err := drive.OpenVolume(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := Scope{Sandbox: sandbox.New(cfg), Timeout: time.Minute, Work: volume.Work().Sub("a/s"), AgentDir: volume.Drive("acme"), VisiblePath: "."}
	if err := s.AgentDir.EnsureExists(); err != nil {
		t.Fatal(err)
	}
	return s
}

func runCommand(t testing.TB, s Scope, command string) tool.Result {
	t.Helper()
	args, _ := json.Marshal(runArgs{command}, jsonopt.Stable)
	result, err := NewTool(s).Run(t.Context(), args)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestOutputAndExitStatusFormat(t *testing.T) {
	s := newScope(t, sandbox.Config{Unconfined: true})
	for command, expected := range map[string]string{
		"true":                          "[Exit code 0]",
		"printf oops >&2; exit 2":       "oops\n[Exit code 2]",
		`printf 'a\000b\377'`:           "a\uFFFDb\uFFFD\n[Exit code 0]",
		"yes | head -c 99996; echo end": "y\n\n[70000 bytes of output are cut here. To see them, send the output to a file.]\ny\n",
		"seq 100000":                    "99999\n100000\n[Exit code 0]",
		"touch $(seq 52)":               "[2 more are not offered.",
	} {
		if actual := runCommand(t, s, command).Output; !strings.Contains(actual, expected) || len(actual) > 2*maxRetainedBytes+200 {
			t.Errorf("%s: got %.300q, expected %q", command, actual, expected)
		}
	}
	s.Timeout = 20 * time.Millisecond
	if actual := runCommand(t, s, "sleep 600").Output; !strings.Contains(actual, "Stopped after 20ms") {
		t.Error(actual)
	}
}

func TestResultListsChangedFiles(t *testing.T) {
	s := newScope(t, sandbox.Config{Unconfined: true})
	runCommand(t, s, "echo 1 >same; echo 1 >grown")
	actual := runCommand(t, s, `echo 2 >>grown; mkdir a .cache; echo >a/b; echo >.cache/c; ln -s "$AGENT" link; mkfifo pipe; chmod 0 a`)
	if expected := []tool.File{{Name: "grown", Size: 4}, {Name: "a/b", Size: 1}}; !reflect.DeepEqual(actual.Files, expected) {
		t.Errorf("got %+v", actual)
	}
	if info, err := s.Work.Stat("a"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("expected directory mode 0700: %v, %v", info, err)
	}
}

func TestRejectsMissingSandboxAndEscapingSymlink(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	s := newScope(t, sandbox.Config{})
	if _, err := NewTool(s).Run(t.Context(), []byte(`{"command":"true"}`)); !strings.Contains(fmt.Sprint(err), "ROOST_UNCONFINED") {
		t.Errorf("without a sandbox: %v", err)
	}
	s, outside := newScope(t, sandbox.Config{Unconfined: true}), t.TempDir()
	agentPath, _ := resolveHostPath(s.AgentDir)
	if err := os.Symlink(outside, agentPath+"/out"); err != nil {
		t.Fatal(err)
	}
	s.AgentDir = s.AgentDir.Sub("out")
	if _, err := NewTool(s).Run(t.Context(), []byte(`{"command":"true"}`)); err == nil || strings.Contains(err.Error(), agentPath) {
		t.Errorf("expected a redacted error for a symlink that escapes the drive: %v", err)
	}
}
