package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"roost/internal/server"
)

type serveCommand struct {
	server.Settings `embed:""`
}

func (s *serveCommand) Run(ctx context.Context, con console) (err error) {
	if s.Data, err = resolveDataDir(s.Data); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen on %s (--listen, ROOST_LISTEN): %w", s.Listen, err)
	}
	defer listener.Close()
	log := s.Operations.NewLogger(con.err)
	slog.SetDefault(log) // so that libraries write in the same format
	srv, err := server.Open(ctx, s.Settings, server.Options{Log: log})
	if err != nil {
		return err
	}
	defer srv.Close()

	address := listener.Addr().(*net.TCPAddr)
	host := address.String()
	if address.IP.IsUnspecified() {
		host = fmt.Sprintf("localhost:%d", address.Port)
	}
	url := cmp.Or(strings.TrimSuffix(s.PublicURL, "/"), "http://"+host)
	models := strings.Join(srv.ListProviders(), ", ")
	if models == "" {
		models = "none, so answers quote the documents; add one at " + url + "/admin/providers"
	}
	serveErr := make(chan error, 1)
	go func() { serveErr <- srv.Serve(ctx, listener) }() // requests need not wait for the sandbox probe
	fmt.Fprintf(con.out, "Roost is serving at %s\n  Data:    %s\n  Models:  %s\n  Sandbox: %s\n", url, s.Data, models, srv.DescribeSandbox())
	if srv.SetupToken != "" {
		fmt.Fprintf(con.out, "\nCreate the first administrator with this one-time link:\n  %s/setup#%s\n", url, srv.SetupToken)
	}
	if srv.RecoveryToken != "" {
		fmt.Fprintf(con.out, "\nThis link lets %s back in, once, within an hour:\n  %s/recover#%s\n", s.Recover, url, srv.RecoveryToken)
	}
	return <-serveErr
}

// resolveDataDir returns the absolute path of configured, or else "roost" in the user's data directory.
func resolveDataDir(configured string) (string, error) {
	if configured != "" {
		return filepath.Abs(configured)
	}
	base, err := os.Getenv("XDG_DATA_HOME"), error(nil)
	if base == "" && runtime.GOOS == "darwin" {
		base, err = os.UserConfigDir()
	} else if base == "" {
		base, err = os.UserHomeDir()
		base = filepath.Join(base, ".local", "share")
	}
	if err != nil {
		return "", fmt.Errorf("name a data directory with --data or ROOST_DATA: %w", err)
	}
	return filepath.Join(base, "roost"), nil
}
