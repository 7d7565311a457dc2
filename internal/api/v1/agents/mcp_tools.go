package agents

import (
	"context"

	"roost/internal/api/httpx"
	"roost/internal/tool/mcp"
)

type mcpServerParams struct {
	AgentParams
	Name string `path:"name" doc:"The server's name in the agent's mcpServers."`
}

type mcpServerTools struct {
	Tools []mcp.ToolInfo `json:"tools" doc:"Every tool that the server declares to the caller, by name."`
}

func (h definitionHandler) listMCPServerTools(ctx context.Context, in *mcpServerParams) (*httpx.Reply[mcpServerTools], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	tools, err := h.Integrations.DescribeTools(ctx, httpx.Principal(ctx), a, in.Name)
	return &httpx.Reply[mcpServerTools]{Body: mcpServerTools{tools}}, err
}
