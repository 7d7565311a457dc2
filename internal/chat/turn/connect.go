package turn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"roost/internal/agent"
	"roost/internal/agent/connection"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/platform/apperr"
	"roost/internal/platform/sandbox"
	"roost/internal/tool"
	"roost/internal/tool/mcp"
	"roost/internal/workspace/loader"
)

// Integrations resolves an agent's MCP servers, with their keys and each user's connections.
type Integrations struct {
	Agents      *agent.Store
	Loader      *loader.Loader
	Pool        *mcp.Pool
	Connections *connection.Service
	Sandbox     *sandbox.Sandbox
	Local       *Local // nil on a server
}

// mcpServer is an agent's MCP server, with its call settings and its OAuth connection target.
type mcpServer struct {
	mcp.Server
	target        connection.Target
	declaresOAuth bool // agent.json declares OAuth
}

// isConnectable is false for a command, and for a server with an API key, which all users share.
func (s mcpServer) isConnectable() bool {
	return s.Command == nil && s.Key == "" && s.Headers.Get("Authorization") == ""
}

func (m *Integrations) listServers(ctx context.Context, a agent.Agent, c definition.Config) ([]mcpServer, error) {
	keys, err := m.Agents.GetKeys(ctx, a.Anchor.ID, c.MCPServers)
	if err != nil {
		return nil, err
	}
	secrets, err := m.loadSecrets(ctx, a, c)
	if err != nil {
		return nil, err
	}
	var servers []mcpServer
	for _, name := range slices.Sorted(maps.Keys(c.MCPServers)) {
		entry := c.MCPServers[name]
		s := mcpServer{
			Name: name, URL: entry.URL, Key: keys[name], Timeout: time.Duration(entry.Timeout) * time.Second, Approve: entry.Approve,
			ApprovedTools: entry.ApprovedTools, IncludeTools: entry.IncludeTools, ExcludeTools: entry.ExcludeTools,
			target: connection.Target{Anchor: a.Anchor.ID, Name: name, URL: entry.URL},
		}
		m.configureTransport(&s.Server, a, entry, secrets)
		if m.Local != nil {
			s.Key = m.Local.MCPKeys[entry.URL]
		} else if oauth := entry.OAuth; oauth != nil {
			s.declaresOAuth, s.target.ClientID, s.target.Scopes = true, oauth.ClientID, oauth.Scopes
			s.target.AssumePKCE, s.target.OmitResource = oauth.AssumePKCE, oauth.OmitResource
			if oauth.ClientID != "" {
				s.target.ClientSecret, s.Key = s.Key, ""
			}
		}
		servers = append(servers, s)
	}
	return servers, nil
}

// FindTarget returns the connection target of the MCP server name, if users can connect to it.
func (m *Integrations) FindTarget(ctx context.Context, a agent.Agent, name string) (connection.Target, error) {
	def, err := m.Loader.LoadDefinition(a)
	if err != nil {
		return connection.Target{}, err
	}
	servers, err := m.listServers(ctx, a, def.Config)
	if err != nil {
		return connection.Target{}, err
	}
	return findConnectableTarget(servers, name)
}

func findConnectableTarget(servers []mcpServer, name string) (connection.Target, error) {
	switch i := slices.IndexFunc(servers, func(s mcpServer) bool { return s.Name == name }); {
	case i < 0:
		return connection.Target{}, apperr.NotFound.New("This agent has no MCP server named %.100q to connect.", name)
	case !servers[i].isConnectable():
		return connection.Target{}, apperr.Conflict.New("The MCP server %q has an API key or is a command, so nobody needs to connect to it.", name)
	default:
		return servers[i].target, nil
	}
}

// getChatPagePath returns the web app's path for a session.
func getChatPagePath(a agent.Agent, sessionID string) string {
	if a.Anchor.Path == "" {
		return "/drafts/" + a.Anchor.ID
	}
	return "/w/" + a.Workspace.Slug + "/s/" + url.PathEscape(sessionID)
}

type connectArgs struct {
	Integration string `json:"integration" jsonschema:"The MCP server's name."`
}

var connectSpec = tool.Define[connectArgs]("connect_integration",
	"Says whether the user has connected their own account to an MCP server and, if not, gives a link with which they can.")

func (m *Integrations) newConnectTool(principal account.Principal, servers []mcpServer, redirectTo string) []tool.Tool {
	var names []string
	for _, s := range servers {
		if s.isConnectable() {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 || !principal.IsUser() || m.Local != nil {
		return nil
	}
	connect := connectSpec.Bind(func(ctx context.Context, args connectArgs) (tool.Result, error) {
		target, err := findConnectableTarget(servers, args.Integration)
		if err != nil {
			return tool.Result{}, err
		}
		output, err := m.describeConnection(ctx, principal, connection.Request{Target: target, RedirectTo: redirectTo})
		return tool.Result{Output: output}, err
	})
	connect.Description += fmt.Sprintf(" The servers are %q.", names)
	return []tool.Tool{connect}
}

func (m *Integrations) describeConnection(ctx context.Context, principal account.Principal, r connection.Request) (string, error) {
	if connected, err := m.Connections.IsConnected(ctx, principal, r.Target); err != nil {
		return "", err
	} else if connected {
		return fmt.Sprintf("The user is connected to %q.", r.Name), nil
	}
	link, err := m.Connections.CreateLink(ctx, principal, r)
	if err != nil {
		return "", err
	}
	label := strings.Join(strings.FieldsFunc(r.Name, func(c rune) bool { return c <= ' ' || strings.ContainsRune("[]<>\\`", c) }), " ")
	return "The user needs to connect. Give them this link exactly as it is, and ask them to tell you when they are " +
		"back. It works only for them, for a day, and returns to this chat.\n\n[Connect " + label + "](" + link + ")", nil
}

// WarmMCP connects to each of the agent's MCP servers and lists its tools. A server that requires OAuth passes, because
// each user connects to it from the chat.
func (m *Integrations) WarmMCP(ctx context.Context, a agent.Agent) error {
	def, err := m.Loader.LoadDefinition(a)
	if err != nil {
		return err
	}
	servers, err := m.listServers(ctx, a, def.Config)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(16)
	for _, server := range servers {
		if server.Command != nil { // only a turn starts a process
			continue
		}
		g.Go(func() error {
			err := m.Pool.Handshake(ctx, a.Anchor.ID, server.Server)
			if _, unconnected := errors.AsType[*mcp.UnconnectedError](err); unconnected {
				return nil
			}
			return err
		})
	}
	return g.Wait()
}
