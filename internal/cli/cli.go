// Package cli implements the command line.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"roost/internal/server"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the server."`
	Backup  backupCommand  `cmd:"" help:"Write one archive of a server's data, while it serves."`
	Restore restoreCommand `cmd:"" help:"Restore an archive into an empty data directory, database and bucket."`

	Init  initCommand  `cmd:"" group:"On a folder:" help:"Make a new agent's folder."`
	Chat  chatCommand  `cmd:"" group:"On a folder:" help:"Talk to an agent, or to documents."`
	Check checkCommand `cmd:"" group:"On a folder:" help:"Report a folder's problems by file and line."`
	Eval  evalCommand  `cmd:"" group:"On a folder:" help:"Ask the questions in .agents/evals, and check the answers."`

	Login  loginCommand  `cmd:"" group:"With a server:" help:"Sign in to a server."`
	Logout logoutCommand `cmd:"" group:"With a server:" help:"End that sign-in, and forget it."`
	Agents agentsCommand `cmd:"" group:"With a server:" help:"List a workspace's agents."`
	Push   pushCommand   `cmd:"" group:"With a server:" help:"Send a folder's changes, and register it as an agent."`
	Pull   pullCommand   `cmd:"" group:"With a server:" help:"Fetch an agent's changes into a folder."`

	Completion completionCommand `cmd:"" help:"Print a completion script for a shell."`
	Version    kong.VersionFlag  `help:"Print the version."`
}

type console struct{ out, err io.Writer }

// Main runs one command, and returns the process's exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal terminates immediately

	parser := kong.Must(&commands{}, kong.Name("roost"), kong.Description("Roost gives a team its own AI agents."),
		kong.Vars{"version": "roost " + server.Version()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(stdout, stderr), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(console{stdout, stderr}))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		printSanitized(stderr, "roost: %v\n", err)
		return exitUsage
	}
	if err := command.Run(); err != nil {
		printSanitized(stderr, "roost: %v\n", err)
		if exit, ok := errors.AsType[exitError](err); ok {
			return exit.code
		}
		return exitFailure
	}
	return exitOK
}
