package selfexec

import (
	"context"
	"os/exec"
	"syscall"
)

// NewCommand runs the current executable, even if an upgrade has replaced its file. The kernel kills the child with its
// parent. A separate process group keeps a terminal's Ctrl-C from failing its work during graceful shutdown.
func NewCommand(ctx context.Context, name string) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args = []string{name}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd, nil
}
