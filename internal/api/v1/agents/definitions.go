package agents

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/api/httpx"
	"roost/internal/auth/account"
	"roost/internal/chat/onboarding"
	"roost/internal/chat/turn"
	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/db"
	"roost/internal/workspace/loader"
)

// DefinitionConfig holds the dependencies of RegisterDefinitionRoutes.
type DefinitionConfig struct {
	DB         *db.DB
	Agents     *agent.Store
	Loader     *loader.Loader
	Models     *llm.Providers
	Onboarding *onboarding.Service
	Validator  *turn.Validator
	Searcher   *turn.Searcher

	Integrations *turn.Integrations
}

type definitionHandler struct{ DefinitionConfig }

// RegisterDefinitionRoutes registers the routes for resolved definitions, document search, MCP server keys and secrets on api.
func RegisterDefinitionRoutes(api *httpx.API, c DefinitionConfig) {
	const agentPath, keyPath = "/agents/{slug}", "/agents/{slug}/mcp-servers/{name}/key"
	h := definitionHandler{c}
	viewAccess, editAccess := httpx.Member(account.Viewer, account.ScopeAgents), httpx.Member(account.Editor, account.ScopeAgents)
	readAccess := httpx.Member(account.Viewer, account.ScopeFilesRead)

	httpx.Register(api, newDefinitionRoute(http.MethodGet, "/resolved-agents", viewAccess, "listResolvedAgents", "List agents with their resolved definitions"), h.listResolvedAgents)
	httpx.Register(api, newDefinitionRoute(http.MethodGet, agentPath+"/resolved", viewAccess, "getResolvedAgent", "Get an agent's resolved definition"), h.getResolvedAgent)
	httpx.Register(api, newDefinitionRoute(http.MethodGet, agentPath+"/mcp-servers/{name}/tools", editAccess, "listMcpServerTools", "List an MCP server's tools", 409, 502), h.listMCPServerTools)
	httpx.Register(api, newDefinitionRoute(http.MethodGet, agentPath+"/search", readAccess, "searchAgentDocuments", "Search an agent's documents", 409), h.searchDocuments)
	httpx.Register(api, newDefinitionRoute(http.MethodGet, agentPath+"/document-pages/{name...}", readAccess, "getAgentDocumentPage", "Read a page of a document's extracted text"), h.getDocumentPage)
	httpx.Register(api, newDefinitionRoute(http.MethodPut, keyPath, editAccess, "setMcpServerKey", "Set an MCP server's key", 409), h.setKey)
	httpx.Register(api, newDefinitionRoute(http.MethodDelete, keyPath, editAccess, "deleteMcpServerKey", "Remove an MCP server's key"), h.deleteKey)
	httpx.Register(api, newDefinitionRoute(http.MethodPost, "/mcp-servers/validate", editAccess, "validateMcpServer", "Check an MCP server's entry without storing it"), validateMCPServer)
	h.registerSecretRoutes(api, editAccess)

	getSchema := sync.OnceValues(definition.GenerateSchema)
	httpx.RegisterRaw(api, httpx.Route{
		Method: http.MethodGet, Path: "/agent.schema.json", Access: httpx.Public,
		ID: "getAgentSchema", Summary: "Get the JSON Schema of agent.json", Tag: agentsTag,
	}, func(op *huma.Operation, schemas huma.Registry) {
		op.Responses["200"] = &huma.Response{Content: httpx.JSONContent[map[string]any](schemas)}
	}, func(w http.ResponseWriter, _ *http.Request) error {
		s, err := getSchema()
		if err != nil {
			return err
		}
		return httpx.WriteJSON(w, http.StatusOK, s)
	})
}

const agentsTag = "Agents"

func newDefinitionRoute(method, path string, access httpx.Access, id, summary string, errorStatuses ...int) httpx.Route {
	return httpx.Route{Method: method, Path: "/v1/ws/{ws}" + path, Access: access, ID: id, Summary: summary, Tag: agentsTag, Errors: errorStatuses}
}

// AgentParams holds the path parameter that identifies an agent.
type AgentParams struct {
	Slug string `path:"slug" doc:"The default agent's is root."`
}

func (h definitionHandler) findAgent(ctx context.Context, slug string) (agent.Agent, error) {
	return h.Agents.GetBySlug(ctx, httpx.Workspace(ctx).Workspace, slug)
}

type searchRequest struct {
	AgentParams
	Query string `query:"q" required:"true"`
	Limit int    `query:"limit" minimum:"1" maximum:"100" doc:"By default, as many as a chat retrieves."`
}

type agentSources struct {
	Sources []search.Passage `json:"sources"`
}

func (h definitionHandler) searchDocuments(ctx context.Context, in *searchRequest) (*httpx.Reply[agentSources], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	sources, err := h.Searcher.Search(ctx, a, in.Query, cmp.Or(in.Limit, turn.PassagesPerQuestion), knowledge.Hybrid)
	return &httpx.Reply[agentSources]{Body: agentSources{sources}}, err
}

type documentPageRequest struct {
	AgentParams
	Name string `path:"name" doc:"The document's name, as the agent lists it."`
	Page int    `query:"page" default:"1" minimum:"1"`
}

func (h definitionHandler) getDocumentPage(ctx context.Context, in *documentPageRequest) (*httpx.Reply[knowledge.DocumentPage], error) {
	a, err := h.findAgent(ctx, in.Slug)
	if err != nil {
		return nil, err
	}
	page, err := h.Loader.Knowledge.ReadPage(ctx, h.Loader.GetDocumentSource(a), in.Name, in.Page)
	return &httpx.Reply[knowledge.DocumentPage]{Body: page}, err
}
