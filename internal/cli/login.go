package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"roost/internal/cli/client"
)

// targetFlags select a server and a workspace.
type targetFlags struct {
	URL       string `env:"ROOST_URL" help:"The server (default: that of the last login). With ROOST_API_KEY, no login is needed."`
	Workspace string `short:"w" env:"ROOST_WORKSPACE" placeholder:"SLUG" help:"The workspace (default: the login's)."`
}

func getConfigDir() (client.ConfigDir, error) {
	dir, err := os.UserConfigDir()
	return client.ConfigDir(filepath.Join(dir, "roost")), err
}

// newClient returns a client with a credential that was issued for the selected server.
func (t targetFlags) newClient() (_ *client.Client, err error) {
	login := client.Login{Token: strings.TrimSpace(os.Getenv("ROOST_API_KEY"))}
	switch {
	case login.Token == "":
		_, login, err = loadLogin(t.URL)
	case t.URL == "" || t.Workspace == "":
		err = withExitCode(exitUsage, errors.New("ROOST_API_KEY needs ROOST_URL and ROOST_WORKSPACE"))
	default:
		login.URL, err = parseServerURL(t.URL)
	}
	login.Workspace = cmp.Or(t.Workspace, login.Workspace)
	return client.New(login), err
}

func parseServerURL(text string) (string, error) {
	origin, err := client.ParseURL(text)
	if err != nil {
		return "", withExitCode(exitUsage, err)
	}
	return origin, nil
}

// loadLogin returns the stored login for address, or the latest one if address is empty.
func loadLogin(address string) (configDir client.ConfigDir, _ client.Login, err error) {
	if address != "" {
		if address, err = parseServerURL(address); err != nil {
			return configDir, client.Login{}, err
		}
	}
	if configDir, err = getConfigDir(); err != nil {
		return configDir, client.Login{}, err
	}
	logins, err := configDir.LoadLogins()
	if err != nil {
		return configDir, client.Login{}, err
	}
	for _, login := range logins {
		if address == "" || login.URL == address {
			return configDir, login, nil
		}
	}
	return configDir, client.Login{}, fmt.Errorf("you are not signed in; run 'roost login %s'", cmp.Or(address, "URL"))
}

// replaceLogin deletes the login for origin, and prepends replacements.
func replaceLogin(configDir client.ConfigDir, origin string, replacements ...client.Login) error {
	logins, err := configDir.LoadLogins()
	if err != nil {
		return err
	}
	return configDir.SaveLogins(append(replacements, slices.DeleteFunc(logins, func(l client.Login) bool { return l.URL == origin })...))
}

type loginCommand struct {
	URL       string `arg:"" optional:"" env:"ROOST_URL" default:"http://127.0.0.1:8787" help:"The server."`
	Email     string `xor:"how" help:"Your email. The password is asked for, or read from standard input."`
	Key       bool   `xor:"how" help:"Use an API key, which is asked for or read from standard input. It needs --workspace."`
	Workspace string `short:"w" env:"ROOST_WORKSPACE" placeholder:"SLUG" help:"The workspace to use (default: your personal one)."`
}

func (l *loginCommand) Validate() error {
	if l.Key && l.Workspace == "" {
		return errors.New("--key needs --workspace")
	} else if !l.Key && l.Email == "" && !isTerminal(os.Stdin) {
		return errors.New("without a terminal, give --email or --key")
	}
	return nil
}

func (l *loginCommand) Run(ctx context.Context, con console) error {
	origin, err := parseServerURL(l.URL)
	if err != nil {
		return err
	}
	configDir, err := getConfigDir()
	if err != nil {
		return err
	}
	u, err := url.Parse(origin)
	if err == nil && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		fmt.Fprintf(con.err, "Warning: %s is not https, so the network can read your credential.\n", origin)
	}
	apiClient := client.New(client.Login{URL: origin, Workspace: l.Workspace})
	if err := l.obtainToken(ctx, con, apiClient); err != nil {
		return err
	} else if _, err := apiClient.ListAgents(ctx); err != nil { // validates the workspace and any API key
		return err
	} else if err := replaceLogin(configDir, origin, apiClient.Login); err != nil {
		return err
	}
	printSanitized(con.out, "Signed in to %s, workspace %s.\n", origin, apiClient.Workspace)
	return nil
}

func (l *loginCommand) obtainToken(ctx context.Context, con console, apiClient *client.Client) (err error) {
	if l.Key {
		apiClient.Token, err = promptSecret(ctx, con, "API key")
		return err
	}
	if l.Email == "" {
		if l.Email, err = promptLine(ctx, con, "Email", readLine); err != nil {
			return err
		}
	}
	password, err := promptSecret(ctx, con, "Password")
	if err != nil {
		return err
	}
	return apiClient.SignIn(ctx, l.Email, password)
}

func readLine() (string, error) {
	line, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimRight(line, "\r\n"), err
}

// promptSecret is promptLine without echo.
func promptSecret(ctx context.Context, con console, label string) (string, error) {
	stdin := int(os.Stdin.Fd())
	state, err := term.GetState(stdin)
	if err != nil { // not a terminal
		return promptLine(ctx, con, label, readLine)
	}
	defer fmt.Fprintln(con.err)
	defer func() { _ = term.Restore(stdin, state) }() // ReadPassword does not restore it after an interrupt
	return promptLine(ctx, con, label, func() (string, error) {
		secret, err := term.ReadPassword(stdin)
		return string(secret), err
	})
}

// promptLine prints label if standard input is a terminal, and reads a line until ctx ends.
func promptLine(ctx context.Context, con console, label string, read func() (string, error)) (string, error) {
	if isTerminal(os.Stdin) {
		fmt.Fprintf(con.err, "%s: ", label)
	}
	line, err := readWithContext(ctx, read)
	if err == nil && line == "" {
		err = withExitCode(exitUsage, fmt.Errorf("%s is empty", label))
	}
	return line, err
}

type logoutCommand struct {
	URL string `arg:"" optional:"" env:"ROOST_URL" help:"The server (default: that of the last login)."`
}

func (l *logoutCommand) Run(ctx context.Context, con console) error {
	configDir, stored, err := loadLogin(l.URL)
	if err != nil {
		return err
	} else if err := replaceLogin(configDir, stored.URL); err != nil {
		return err
	} else if err := client.New(stored).SignOut(ctx); err != nil {
		return fmt.Errorf("the credential was deleted locally, but the server did not revoke it: %w", err)
	}
	fmt.Fprintf(con.out, "Signed out of %s.\n", stored.URL)
	return nil
}
