package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"roost/internal/platform/outbound"
	"roost/internal/platform/sandbox"
)

func (s *Server) openSandbox(context.Context) error {
	c := s.settings.Commands
	for _, dir := range c.SandboxPrograms {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
			return fmt.Errorf("ROOST_SANDBOX_PROGRAMS entry %q must be the absolute path of a directory", dir)
		}
	}
	dial, err := outbound.NewDialer(s.settings.AllowHosts)
	s.sandbox = sandbox.New(sandbox.Config{
		Unconfined: c.Unconfined, Dial: dial, Programs: c.SandboxPrograms, Private: s.listPrivateDirs(),
		MaxMemory: c.SandboxMemory, MaxProcesses: c.SandboxProcesses, MaxFileBytes: c.SandboxFileBytes, MaxTempBytes: c.SandboxTempBytes,
	})
	return err
}

// listPrivateDirs returns the directories that no sandboxed program may read.
func (s *Server) listPrivateDirs() []string { return []string{s.settings.Data, s.getModelCacheDir()} }

// DescribeSandbox returns a one-line description of the sandbox, or the reason that it is unavailable.
func (s *Server) DescribeSandbox() string {
	if err := s.sandbox.Check(); err != nil {
		return "none. " + err.Error()
	} else if s.sandbox.IsUnconfined() {
		return "off (ROOST_UNCONFINED), so commands run with this user's full permissions"
	}
	return "bubblewrap"
}
