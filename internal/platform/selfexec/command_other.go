//go:build !linux

package selfexec

import (
	"context"
	"os"
	"os/exec"
)

// NewCommand runs this binary. The child exits when it next uses the pipes of a parent that has exited.
func NewCommand(ctx context.Context, name string) (*exec.Cmd, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path)
	cmd.Args = []string{name}
	return cmd, nil
}
