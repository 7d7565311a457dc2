// Package mcp manages connections to MCP servers over streamable HTTP or stdio, and exposes their tools to a model.
package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"roost/internal/agent/connection"
	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
)

// The values of Server.Approve.
const (
	ApproveDestructive = "destructive" // ask unless the tool declares itself read-only or non-destructive
	ApproveAlways      = "always"
	ApproveNever       = "never"
)

const (
	defaultTimeout        = 30 * time.Second
	defaultInstallTimeout = 2 * time.Minute // for a command that may have to download its package
	minCallTimeout        = 5 * time.Minute
	minSecretBytes        = 6 // redacting shorter strings would corrupt ordinary words
	maxCauseBytes         = 2000
)

// Server is one MCP server of an agent.
type Server struct {
	Name, URL string
	Key       string           // sent as a Bearer token, to the URL's own origin only
	Grant     connection.Grant // instead of Key: one user's tokens, also sent only to that origin
	Timeout   time.Duration    // bounds the handshake; zero is a default. A call gets this or five minutes, whichever is longer.
	Approve   string           // when a call needs the user's approval; empty is ApproveDestructive

	Headers     http.Header // with secrets expanded; sent to the URL's own origin only
	Command     *Command    // instead of URL, for a stdio server
	Principal   string      // the caller, required with Command: principals never share a process
	Secrets     []string    // the secret values in Headers or Command.Env, which are redacted from whatever the server returns
	ConfigError error       // if set, the server is unavailable for this reason

	ApprovedTools []string // names on the server of the tools that need no approval, whatever Approve is
	IncludeTools  []string // if not empty, the names on the server of the only tools that are offered
	ExcludeTools  []string // names on the server of the tools that are never offered
}

// Validate returns an apperr.Invalid if s is misconfigured. It makes no connection.
func (s Server) Validate() error {
	if s.ConfigError != nil {
		return s.ConfigError
	}
	if s.Command != nil && s.Principal == "" {
		return apperr.Invalid.New("MCP server %q is a command, which runs only for a principal.", s.Name)
	}
	if _, err := outbound.ParseURL(s.URL); err != nil && s.Command == nil {
		return apperr.Invalid.New("MCP server %q needs a 'url' that starts with http:// or https://.", s.Name)
	}
	if s.Timeout < 0 {
		return apperr.Invalid.New("MCP server %q has a negative 'timeout'.", s.Name)
	}
	switch s.Approve {
	case "", ApproveDestructive, ApproveAlways, ApproveNever:
		return nil
	}
	return apperr.Invalid.New("MCP server %q has 'approve' %q; use destructive, always or never.", s.Name, s.Approve)
}

func (s Server) getHandshakeTimeout() time.Duration {
	if s.Command != nil && len(s.Command.RegistryHosts) > 0 {
		return cmp.Or(s.Timeout, defaultInstallTimeout)
	}
	return cmp.Or(s.Timeout, defaultTimeout)
}

// getFirstWaitTimeout returns how long a turn waits for the first handshake, or zero to wait until that ends: a server with its own
// Timeout, or with a package to download, is expected to be slow.
func (s Server) getFirstWaitTimeout() time.Duration {
	if s.Timeout > 0 || s.getHandshakeTimeout() == defaultInstallTimeout {
		return 0
	}
	return firstWaitTimeout
}

func (s Server) getCallTimeout() time.Duration { return max(s.Timeout, minCallTimeout) }

// endpoint is a URL and its credentials, or a command.
type endpoint struct {
	id       endpointID
	url, key string
	grant    connection.Grant
	headers  http.Header
	command  *Command
	secrets  []string
}

// endpointID is equal for the servers that share a session. Users with different grants never do, nor do the principals of a
// command.
type endpointID struct {
	owner, principal string
	digest           string // of the URL, the key and the headers, or of the command
	grant            connection.Grant
}

func newEndpoint(owner string, s Server) endpoint {
	id := endpointID{owner: owner, digest: hashValues(s.URL, s.Key, s.Headers, s.Secrets, s.Command.Digest()), grant: s.Grant}
	if s.Command != nil {
		id.principal = s.Principal
	}
	return endpoint{id: id, url: s.URL, key: s.Key, grant: s.Grant, headers: s.Headers, command: s.Command, secrets: s.Secrets}
}

// hasKey reports whether requests carry a fixed Authorization header.
func (e endpoint) hasKey() bool { return e.key != "" || e.headers.Get("Authorization") != "" }

// UnconnectedError means that a server requires OAuth, and the grant is missing, revoked or lacks a scope.
type UnconnectedError struct{ Server string }

func (e *UnconnectedError) Error() string {
	return fmt.Sprintf("The MCP server %q needs the user to connect their account, or to connect it again.", e.Server)
}

// errUnconnected is converted to an UnconnectedError by wrapUnconnected, since an endpoint has no server name.
var errUnconnected = errors.New("unconnected")

func (s Server) wrapUnconnected(err error) error {
	if errors.Is(err, errUnconnected) {
		return apperr.Conflict.New("%w", &UnconnectedError{s.Name})
	}
	return err
}

// newError returns the error "MCP <step> failed for <URL or program>: <cause>". It wraps nothing, since the errors of net/http and the
// SDK contain the full URL.
func (e endpoint) newError(step, cause string) error {
	u, _ := url.Parse(e.url) // Validate has passed
	cause = e.redactSecrets(cause)
	if len(cause) > maxCauseBytes {
		cause = strings.ToValidUTF8(cause[:maxCauseBytes], "") + "…"
	}
	if e.command != nil {
		return apperr.Upstream.New("MCP %s failed for the command %.100s: %s", step, e.command.Args[0], cause)
	}
	return apperr.Upstream.New("MCP %s failed for %s: %s", step, outbound.RedactURL(u), cause)
}

// redactSecrets masks the secrets, the key, the URL's credentials and extraSecrets in text, since servers often echo the request.
func (e endpoint) redactSecrets(text string, extraSecrets ...string) string {
	u, _ := url.Parse(e.url) // Validate has passed
	text = newRedactor(e.secrets, minOutputSecretBytes).Replace(text)
	password, _ := u.User.Password()
	if u.RawQuery != "" {
		text = strings.ReplaceAll(text, "?"+u.RawQuery, "?***") // regardless of minSecretBytes
	}
	secrets := append([]string{e.key, u.RawQuery, password, u.User.Username()}, extraSecrets...)
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		_, escaped, _ := strings.Cut(pair, "=")
		secrets = append(secrets, escaped)
	}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
