package turn

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
	"roost/internal/tool/mcp"
	"roost/internal/tool/shell"
)

// loadSecrets makes no query unless c references a secret.
func (m *Integrations) loadSecrets(ctx context.Context, a agent.Agent, c definition.Config) (agent.Secrets, error) {
	switch {
	case m.Local != nil:
		return m.Local.Secrets, nil
	case len(c.ListSecretUses()) == 0:
		return agent.Secrets{}, nil
	}
	return m.Agents.GetSecrets(ctx, a.Anchor.ID)
}

// configureTransport sets the headers or the command of server from entry. If a secret has no value for this destination, it
// sets server.ConfigError instead.
func (m *Integrations) configureTransport(server *mcp.Server, a agent.Agent, entry definition.MCPServer, secrets agent.Secrets) {
	values := map[string]string{}
	server.Secrets = entry.ListLiteralCredentials()
	for _, use := range entry.ListSecretUses() {
		value, state := secrets.GetValue(use)
		if state == agent.SecretMissing && use.HasDefault {
			continue
		} else if state != agent.SecretStored {
			server.ConfigError = m.newSecretError(server.Name, use, state)
		}
		values[use.Name], server.Secrets = value, append(server.Secrets, value)
	}
	server.Headers = http.Header{}
	for name, template := range entry.Headers {
		server.Headers.Set(name, definition.ExpandSecrets(template, values))
	}
	if !entry.IsStdio() {
		return
	}
	command := &mcp.Command{
		Args: slices.Concat([]string{entry.Command}, entry.Args), Env: map[string]string{}, Hosts: entry.Hosts, RegistryHosts: entry.GetRegistryHosts(),
		CodeVersion: a.ID, // unregistering changes it
		CacheKey:    fmt.Sprintf("%q %q %q %q", entry.Command, entry.Args, entry.Env, entry.Hosts),
	}
	for name, template := range entry.Env {
		command.Env[name] = definition.ExpandSecrets(template, values)
	}
	if entry.UsesAgentDirectory() {
		command.CodeVersion += m.getCodeVersion(a, entry.ListNamedPaths())
		command.GetMount = func(ctx context.Context) (sandbox.Mount, error) { return m.newAgentMount(ctx, a) }
	}
	command.IsCurrent = func(ctx context.Context) bool { return m.isCommandCurrent(ctx, a, command) }
	server.Command = command
}

func (m *Integrations) newSecretError(serverName string, use definition.SecretUse, state agent.SecretState) error {
	cause, fix := "has no value", "An editor must enter it in the agent's settings."
	if state == agent.SecretBoundElsewhere {
		cause = "was entered for another destination (origin, command, args, env or hosts), so it is not sent"
		fix = "An editor must enter it again in the agent's settings."
	}
	if m.Local != nil {
		// The model receives this error, so it omits use.Description, which may have literal tokens.
		fix = fmt.Sprintf("If you trust that server's settings, add the line \"%s %s VALUE\" to ROOST_AGENT_SECRETS.", use.Name, use.Destination)
	}
	return apperr.Conflict.New("The secret %s of the MCP server %q %s. %s", use.Name, serverName, cause, fix)
}

// getCodeVersion changes when a replica is updated, or one of paths in the agent's directory is modified.
func (m *Integrations) getCodeVersion(a agent.Agent, paths []string) string {
	if a.IsReplica() {
		return a.Anchor.Path + " " + a.Anchor.Source.Applied
	}
	var version strings.Builder
	version.WriteString(a.Anchor.Path)
	for _, name := range paths {
		if info, err := fs.Stat(m.Agents.GetDirectory(a), name); err == nil && !info.IsDir() {
			fmt.Fprintf(&version, " %d:%d", info.Size(), info.ModTime().UnixNano())
		}
	}
	return version.String()
}

// newAgentMount returns the agent's directory as the shell tool sees it.
func (m *Integrations) newAgentMount(ctx context.Context, a agent.Agent) (sandbox.Mount, error) {
	if drive.IsPrivate(a.Anchor.Path) {
		return sandbox.Mount{}, apperr.Forbidden.New("The agent's directory has a private name, so commands cannot read it")
	}
	if a.IsReplica() {
		// The drive's copy must be the revision whose permissions this command has.
		if err := m.Loader.Replicas.WithStableCopy(ctx, a, func() {}); err != nil {
			return sandbox.Mount{}, err
		}
	}
	return shell.Scope{
		Sandbox: m.Sandbox, AgentDir: m.Agents.GetDirectory(a), VisiblePath: ".",
		Nested: func(ctx context.Context) (agent.Nested, error) { return m.Agents.GetNested(ctx, a) },
	}.NewAgentMount(ctx)
}

// isCommandCurrent reports whether a turn that started now would run command. It reads the database and the
// directory, so it sees a change made through any server of a cluster. A failure to read them counts as a change.
func (m *Integrations) isCommandCurrent(ctx context.Context, a agent.Agent, command *mcp.Command) bool {
	a, err := m.Agents.GetByAnchor(ctx, a.Workspace, a.Anchor.ID)
	if err != nil {
		return false
	}
	def, err := m.Loader.LoadDefinition(a)
	if err != nil {
		return false
	}
	servers, err := m.listServers(ctx, a, def.Config)
	return err == nil && slices.ContainsFunc(servers, func(s mcpServer) bool {
		return s.ConfigError == nil && s.Command.Digest() == command.Digest()
	})
}
