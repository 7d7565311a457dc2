package agents

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"roost/internal/agent/definition"
	"roost/internal/api/httpx"
	"roost/internal/workspace/loader"
)

type resolvedAgent struct {
	AgentSummary
	SuggestedFirstMessage string               `json:"suggestedFirstMessage,omitempty"`
	NeedsModel            bool                 `json:"needsModel,omitzero" doc:"Chat onboarding is required, and no model is available."`
	Trainable             bool                 `json:"trainable"`
	Memory                string               `json:"memory" doc:"personal, shared or off."`
	Model                 string               `json:"model,omitempty" doc:"Absent for the server's default."`
	Tools                 []string             `json:"tools"`
	FileTools             bool                 `json:"fileTools"`
	MCPServers            []resolvedServer     `json:"mcpServers"`
	UsesMCPFile           bool                 `json:"usesMcpFile,omitzero" doc:"The MCP servers are from .mcp.json, and not from agent.json."`
	Skills                []resolvedSkill      `json:"skills"`
	Memories              []resolvedMemory     `json:"memories"`
	Documents             []resolvedDocument   `json:"documents"`
	Vectors               string               `json:"vectors" enum:"building,ready,off"`
	VectorsNote           string               `json:"vectorsNote,omitempty"`
	Problems              []definition.Problem `json:"problems"`
}

type resolvedServer struct {
	Name    string `json:"name"`
	Origin  string `json:"origin" doc:"Where a key goes. The rest of the URL, which may be secret, is in agent.json."`
	HasKey  bool   `json:"hasKey"`
	Command string `json:"command,omitempty" doc:"The program of a stdio server, whose origin is empty."`
}

type resolvedSkill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Path        string `json:"path" doc:"Of the skill's folder, in the agent's."`
}

type resolvedMemory struct {
	Name string `json:"name"`
	Path string `json:"path" doc:"In the agent's folder."`
}

type resolvedDocument struct {
	Name  string   `json:"name" doc:"The path inside knowledge/."`
	Size  int64    `json:"size"`
	State string   `json:"state" enum:"pending,ready,failed"`
	Pages int      `json:"pages"`
	Error string   `json:"error,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

func (h definitionHandler) getResolvedAgent(ctx context.Context, in *AgentParams) (*httpx.Reply[resolvedAgent], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	view, err := h.Loader.Inspect(ctx, a)
	if err != nil {
		return nil, err
	}
	keys, err := h.Agents.GetKeys(ctx, a.Anchor.ID, view.Config.MCPServers)
	if err != nil {
		return nil, err
	}
	resolved := newResolvedAgent(view, keys)
	resolved.AgentSummary, resolved.Problems = h.summarizeAgent(ctx, a, view.Definition, view.Problem)
	resolved.Trainable = a.IsRoot() || view.Config.IsTrainable()
	if resolved.Onboarding.Owed && resolved.Onboarding.Kind == definition.OnboardingChat {
		_, err := h.Models.Resolve(ctx, view.Config.Model)
		resolved.NeedsModel = err != nil
	}
	return &httpx.Reply[resolvedAgent]{Body: resolved}, nil
}

func newResolvedAgent(view loader.View, keys map[string]string) resolvedAgent {
	config := view.Config
	resolved := resolvedAgent{
		SuggestedFirstMessage: config.SuggestedFirstMessage, Memory: cmp.Or(config.Memory, definition.MemoryPersonal),
		UsesMCPFile: view.UsesMCPFile,
		Model:       config.Model, Tools: config.Tools, FileTools: config.HasFileTools(), Vectors: view.Vectors, VectorsNote: view.VectorsNote,
	}
	for _, name := range slices.Sorted(maps.Keys(config.MCPServers)) {
		server := config.MCPServers[name]
		resolved.MCPServers = append(resolved.MCPServers, resolvedServer{Name: name, Origin: server.Origin(), HasKey: keys[name] != "", Command: server.Command})
	}
	for _, s := range view.Skills {
		resolved.Skills = append(resolved.Skills, resolvedSkill{s.Name, s.Description, s.Dir})
	}
	for _, m := range view.Memories {
		resolved.Memories = append(resolved.Memories, resolvedMemory{m.Name, m.Path()})
	}
	for _, doc := range view.Documents {
		resolved.Documents = append(resolved.Documents, resolvedDocument{doc.Name, doc.Size, doc.State, doc.Pages, doc.Error, doc.Notes})
	}
	return resolved
}
