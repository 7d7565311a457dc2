package turn

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path"
	"slices"

	"roost/internal/agent"
	"roost/internal/agent/connection"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/platform/apperr"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/tool/filetools"
	"roost/internal/tool/mcp"
	"roost/internal/workspace/loader"
)

// maxRequestTools is the most tools that OpenAI accepts in one request.
const maxRequestTools = 128

// listAuthorizedServers returns the MCP servers of a, each with the connection of principal if there is one.
func (m *Integrations) listAuthorizedServers(ctx context.Context, principal account.Principal, a agent.Agent, c definition.Config) ([]mcpServer, error) {
	servers, err := m.listServers(ctx, a, c)
	if err != nil {
		return nil, err
	}
	for i, s := range servers {
		servers[i].Principal = principal.ID()
		if s.isConnectable() {
			if servers[i].Grant, err = m.Connections.Find(ctx, principal, s.target); err != nil {
				return nil, err
			}
		}
	}
	return servers, nil
}

// addMCPTools adds the MCP tools that are visible to principal, and the connect tool if any server uses OAuth.
func (b *ToolBuilder) addMCPTools(
	ctx context.Context, toolSet *turnTools, principal account.Principal, snapshot loader.Snapshot, c loop.Conversation, budget Budget,
) error {
	m, a := b.Integrations, snapshot.Agent
	servers, err := m.listAuthorizedServers(ctx, principal, a, snapshot.Config)
	if err != nil || len(servers) == 0 {
		return err
	}
	poolServers, usesOAuth := make([]mcp.Server, len(servers)), map[string]bool{}
	for i, s := range servers {
		poolServers[i], usesOAuth[s.Name] = s.Server, s.declaresOAuth || !s.Grant.IsZero()
	}
	scope := mcp.Scope{Owner: a.Anchor.ID, SaveFile: func(ctx context.Context, name string, data []byte) (string, error) {
		return path.Join(filetools.WorkPath, name), b.saveResultFile(ctx, a, GetWorkDir(b.Volume, a.Anchor.ID, c.SessionID), name, data)
	}}
	for _, t := range toolSet.tools {
		scope.ReservedNames = append(scope.ReservedNames, t.Name)
	}
	mcpCatalog := m.Pool.OpenCatalog(ctx, scope, poolServers)
	for _, failure := range mcpCatalog.Failures {
		_, isUnconnected := errors.AsType[*mcp.UnconnectedError](failure.Err)
		usesOAuth[failure.Server] = usesOAuth[failure.Server] || isUnconnected
		switch {
		case !isUnconnected:
		case m.Local != nil:
			failure.Err = fmt.Errorf("The MCP server %q needs a key in ROOST_MCP_KEYS.", failure.Server)
		case !principal.IsUser():
			failure.Err = fmt.Errorf("The MCP server %q needs a connection. %w", failure.Server, connection.ErrNoUser)
		default: // not a fault, so only the model is told
			toolSet.unavailable = append(toolSet.unavailable, fmt.Errorf("%w If the request needs it, call connect_integration.", failure.Err))
			continue
		}
		toolSet.unavailable = append(toolSet.unavailable, failure.Err)
		toolSet.unavailableServers = append(toolSet.unavailableServers, session.UnavailableServer{Name: failure.Server, Error: failure.Err.Error()})
	}
	servers = slices.DeleteFunc(servers, func(s mcpServer) bool { return !usesOAuth[s.Name] })
	connectTools := m.newConnectTool(principal, servers, getChatPagePath(a, c.SessionID))
	offer := mcpCatalog.BuildOffer(mcp.Limits{
		ToolCount:  maxRequestTools - c.ClientToolCount - len(toolSet.tools) - len(connectTools),
		ToolTokens: budget.Tools, ResultTokens: budget.Result,
	})
	toolSet.tools = slices.Concat(toolSet.tools, offer.Tools, connectTools)
	toolSet.systemPrompt, toolSet.isPromptUntrusted = joinParagraphs(toolSet.systemPrompt, offer.Prompt), offer.HasInstructions
	if offer.HasSearch {
		toolSet.findTool = mcpCatalog.FindTool
	}
	return nil
}

// saveResultFile writes data to the file name in workDir, within the quota of the workspace of a. Its error reveals no path.
func (b *ToolBuilder) saveResultFile(ctx context.Context, a agent.Agent, workDir drive.Dir, name string, data []byte) error {
	err := b.Quota.Reserve(ctx, a.Workspace, int64(len(data)))
	if err == nil {
		err = workDir.EnsureExists()
	}
	if err == nil {
		err = workDir.WriteFile(name, bytes.NewReader(data))
	}
	if err != nil && apperr.KindOf(err) == "" {
		return errors.New("the session's work directory is not writable")
	}
	return err
}

// DescribeTools connects to the MCP server name of a as principal, and returns all of its tools.
func (m *Integrations) DescribeTools(ctx context.Context, principal account.Principal, a agent.Agent, name string) ([]mcp.ToolInfo, error) {
	def, err := m.Loader.LoadDefinition(a)
	if err != nil {
		return nil, err
	}
	servers, err := m.listAuthorizedServers(ctx, principal, a, def.Config)
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(servers, func(s mcpServer) bool { return s.Name == name })
	if index < 0 {
		return nil, apperr.NotFound.New("This agent has no MCP server named %.100q.", name)
	}
	return m.Pool.DescribeTools(ctx, a.Anchor.ID, servers[index].Server)
}

// ListDiagnostics returns a warning for each MCP server of a whose last handshake failed, and for each filtered tool name
// that a server does not declare. It waits for no server.
func (m *Integrations) ListDiagnostics(ctx context.Context, principal account.Principal, a agent.Agent, def definition.Definition) (warnings []definition.Problem) {
	if len(def.Config.MCPServers) == 0 {
		return nil
	}
	addWarning := func(pointer jsontext.Pointer, format string, args ...any) {
		warning := def.NewConfigDiagnostic(pointer, fmt.Sprintf(format, args...))
		warning.Warning = true
		warnings = append(warnings, warning)
	}
	const serversPointer = jsontext.Pointer("/mcpServers")
	servers, err := m.listAuthorizedServers(ctx, principal, a, def.Config)
	if err != nil {
		addWarning(serversPointer, "the status of the MCP servers is unknown, because their credentials could not be read")
	}
	for _, s := range servers {
		status, pointer := m.Pool.GetStatus(a.Anchor.ID, s.Server), serversPointer.AppendToken(s.Name)
		if status.Err != nil {
			addWarning(pointer, "the MCP server %q is unavailable, so chats lack its tools. %v", s.Name, status.Err)
		} else if len(status.UnknownTools) > 0 {
			addWarning(pointer, `"includeTools" or "excludeTools" names tools that the MCP server %q does not have: %q`, s.Name, status.UnknownTools)
		}
	}
	return warnings
}
