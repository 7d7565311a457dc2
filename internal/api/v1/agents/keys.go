package agents

import (
	"context"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

// MCPServerParams holds the path parameters that identify an MCP server.
type MCPServerParams struct {
	AgentParams
	Name string `path:"name" doc:"The server's name in agent.json."`
}

type mcpServerKey struct {
	Key string `json:"key" maxLength:"8192" writeOnly:"true" doc:"Sent as a Bearer token, to the server's present origin only."`
}

type setKeyInput struct {
	MCPServerParams
	Body mcpServerKey
}

func (h definitionHandler) setKey(ctx context.Context, in *setKeyInput) (*struct{}, error) {
	key, err := parseSecretValue("key", in.Body.Key)
	if err != nil {
		return nil, err
	}
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	agentDefinition, err := h.Loader.LoadDefinition(a)
	if err != nil {
		return nil, err
	}
	server, ok := agentDefinition.Config.MCPServers[in.Name]
	if !ok {
		return nil, apperr.NotFound.New("This agent's agent.json has no MCP server %.80q.", in.Name)
	}
	if server.IsStdio() {
		return nil, apperr.Conflict.New("The MCP server %.80q is a command, so it has no key. Reference a secret in its 'env'.", in.Name)
	}
	return nil, h.storeKey(ctx, a, in.Name, server.URL, key)
}

// deleteKey does not load the agent definition, so a key can be deleted even if the definition is invalid.
func (h definitionHandler) deleteKey(ctx context.Context, in *MCPServerParams) (*struct{}, error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	return nil, h.storeKey(ctx, a, in.Name, "", "")
}

func (h definitionHandler) storeKey(ctx context.Context, a agent.Agent, server, url, key string) error {
	return h.DB.Write(ctx, func(tx *db.Tx) error { return h.Agents.SetKey(ctx, tx, a.Anchor.ID, server, url, key) })
}
