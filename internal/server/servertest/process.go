package servertest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
)

// Process is a server that runs as a subprocess.
type Process struct {
	Anonymous apitest.Client
	URL       string
	Pid       int

	cmd *exec.Cmd
}

// Launch runs "program serve" on a free port until the test ends, and returns once it has printed its address. It inherits
// only PATH, HOME and XDG_CACHE_HOME. It has no embedder unless env sets ROOST_EMBEDDER, which may be empty.
func Launch(t testing.TB, program, dataDir string, env ...string) *Process {
	t.Helper()
	cmd := exec.Command(program, "serve", "--data", dataDir, "--listen", "127.0.0.1:0")
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	cmd.Env = append(cmd.Env, "ROOST_EMBEDDER=off", "ROOST_MEMORY_MODEL=off")
	cmd.Env = append(append(cmd.Env, "ROOST_ADMIN_EMAIL="+AdminEmail, "ROOST_ADMIN_PASSWORD="+Password), env...)
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p := &Process{Pid: cmd.Process.Pid, cmd: cmd}
	t.Cleanup(p.Kill)
	banner, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("the server did not start: %v", err)
	}
	go func() { _, _ = io.Copy(io.Discard, out) }()
	p.URL = strings.TrimSpace(banner[strings.LastIndex(banner, " "):])
	p.Anonymous = apitest.NewClient(t, p.URL)
	return p
}

// Kill sends SIGKILL to simulate a crash.
func (p *Process) Kill() { _ = p.Signal(os.Kill) }

// Signal sends a signal and waits for the process to end.
func (p *Process) Signal(sig os.Signal) error {
	if err := p.cmd.Process.Signal(sig); err != nil {
		return err
	}
	return p.cmd.Wait()
}
