package turn

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
	"roost/internal/chat/loop"
	"roost/internal/chat/onboarding"
	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/table"
	"roost/internal/memory"
	"roost/internal/platform/drive"
	"roost/internal/platform/sandbox"
	"roost/internal/session"
	"roost/internal/tool"
	"roost/internal/tool/catalog"
	"roost/internal/tool/documents"
	"roost/internal/tool/filetools"
	"roost/internal/tool/memories"
	"roost/internal/tool/skills"
	"roost/internal/tool/tables"
	"roost/internal/workspace/files"
	"roost/internal/workspace/loader"
	"roost/internal/workspace/quota"
	"roost/internal/workspace/replica"
	"roost/internal/workspace/revision"
)

// ToolBuilder builds the tools of a turn.
type ToolBuilder struct {
	Accounts       *account.Service
	Agents         *agent.Store
	Loader         *loader.Loader
	Catalog        *catalog.Catalog
	Integrations   *Integrations
	Onboarding     *onboarding.Service
	Memory         *memory.Store
	Sessions       *session.Store
	Files          *files.Service
	History        *revision.History
	Replicas       *replica.Service
	Extractor      *extract.Extractor
	Queries        *table.Engine
	AttachedTables *tables.Attachments
	Sandbox        *sandbox.Sandbox
	Quota          *quota.Tracker
	Volume         drive.Volume
	ShellTimeout   time.Duration
	Local          *Local // nil on a server
}

// turnTools is the set of tools that a model may call in one turn.
type turnTools struct {
	tools        []tool.Tool
	systemPrompt string  // for the system prompt
	tableSchemas string  // for the system prompt; it quotes documents
	unavailable  []error // one per unavailable MCP server

	unavailableServers []session.UnavailableServer         // those of unavailable that the user is shown
	findTool           func(name string) (tool.Tool, bool) // set if some tools are reachable only by search
	isPromptUntrusted  bool                                // systemPrompt quotes an MCP server
}

func (b *ToolBuilder) buildChatTools(
	ctx context.Context, principal account.Principal, grant Grant, c loop.Conversation, budget Budget, summarizer *documents.Summarizer,
) (toolSet turnTools, err error) {
	snapshot := grant.Snapshot
	if snapshot.Config.OperationMode == definition.ModeConversational {
		return toolSet, nil
	}
	if toolSet.tools, err = b.Catalog.SelectTools(snapshot.Config.Tools, newFetchPolicy(snapshot.Definition, c)); err != nil {
		return toolSet, err
	}
	toolSet.tools = append(toolSet.tools, documents.NewTools(snapshot.Index, summarizer)...)
	toolSet.tools = append(toolSet.tools, skills.NewTools(b.Loader.GetFS(snapshot.Agent), snapshot.Definition, budget.getSkillLimits())...)
	turn := memories.Turn{SessionID: c.SessionID, Question: c.Question, GetExposure: c.GetExposure}
	toolSet.tools = append(toolSet.tools, memories.NewTools(b.Memory, newMemoryScope(principal, snapshot), turn)...)

	// A key gets no more of the drive through a model than it would through the files API.
	agentPath, workDir := snapshot.Agent.Anchor.Path, GetWorkDir(b.Volume, snapshot.Agent.Anchor.ID, c.SessionID)
	canReadAgentDir := agentPath != "" && !drive.IsPrivate(agentPath) && snapshot.Config.HasFileTools() && principal.HasScope(account.ScopeFilesRead)
	hasWorkDir := workDir.Exists()
	if canReadAgentDir || hasWorkDir || hasShell(snapshot.Config) {
		scope := filetools.Scope{
			Files: b.Files, Agents: b.Agents, Volume: b.Volume, Quota: b.Quota,
			Agent: snapshot.Agent, FS: b.Loader.GetFS(snapshot.Agent), CanReadAgentDir: canReadAgentDir, Work: workDir, Extractor: b.Extractor,
			IsEditor:        grant.Role.AtLeast(account.Editor) && principal.HasScope(account.ScopeFilesWrite),
			App:             principal.App,
			DescribeViewers: func(name string) string { return b.describeViewers(ctx, snapshot.Agent, name) },
			IsVersioned: func(name, hash string) bool {
				return b.Local == nil && b.History.EnsureVersioned(ctx, snapshot.Agent, name, hash)
			},
			IsAttachment: func(name string) bool {
				found, err := b.Sessions.HasAttachment(ctx, c.SessionID, name)
				return found || err != nil
			},
		}
		toolSet.tools, toolSet.systemPrompt = append(toolSet.tools, filetools.NewTools(scope)...), filetools.BuildPrompt(scope)
	}
	b.addShellTool(&toolSet, principal, snapshot, workDir)

	tableCatalog, err := snapshot.Index.GetCatalog(ctx)
	if err != nil {
		return toolSet, err
	}
	if hasWorkDir {
		attached, err := b.AttachedTables.ListFiles(ctx, snapshot.Agent.Anchor.ID, c.SessionID, workDir)
		if err != nil {
			return toolSet, err
		}
		tableCatalog = tableCatalog.AddFiles(attached)
	}
	toolSet.tools = append(toolSet.tools, tables.NewTools(b.Queries, tableCatalog)...)
	toolSet.tableSchemas = tables.BuildPrompt(tableCatalog, budget.Tables)

	err = b.addMCPTools(ctx, &toolSet, principal, snapshot, c, budget)
	return toolSet, err
}

// buildInterviewTools offers the connect tool for the agent's MCP servers, but lists and calls none of their tools.
func (b *ToolBuilder) buildInterviewTools(ctx context.Context, principal account.Principal, snapshot loader.Snapshot, sessionID string) (toolSet turnTools, err error) {
	a := snapshot.Agent
	servers, err := b.Integrations.listServers(ctx, a, snapshot.Config)
	if err != nil {
		return toolSet, err
	}
	toolSet.tools = b.Integrations.newConnectTool(principal, servers, fmt.Sprintf("/w/%s/a/%s/setup", a.Workspace.Slug, a.Slug))
	toolSet.tools = append(toolSet.tools, b.Onboarding.NewTools(a, snapshot.Config)...)
	if workDir := GetWorkDir(b.Volume, a.Anchor.ID, sessionID); workDir.Exists() {
		scope := filetools.Scope{
			Files: b.Files, Agents: b.Agents, Volume: b.Volume, Quota: b.Quota, Agent: a, Work: workDir, Extractor: b.Extractor,
		}
		toolSet.tools, toolSet.systemPrompt = append(toolSet.tools, filetools.NewTools(scope)...), filetools.BuildPrompt(scope)
	}
	return toolSet, nil
}

// ListToolNames returns the sorted names of the tools in an owner's turn with a, except those of MCP servers. It calls no
// server, and ignores onboarding.
func (b *ToolBuilder) ListToolNames(ctx context.Context, principal account.Principal, a agent.Agent) (names []string, err error) {
	snapshot, err := b.Loader.LoadSnapshot(ctx, a)
	if err == nil {
		err = b.Loader.OpenIndex(ctx, &snapshot)
	}
	if err != nil {
		return nil, err
	}
	snapshot.Config.MCPServers = nil
	toolSet, err := b.buildChatTools(ctx, principal, Grant{Role: account.Owner, Snapshot: snapshot}, loop.Conversation{SessionID: "none"}, NewBudget(0), nil)
	for _, t := range toolSet.tools {
		names = append(names, t.Name)
	}
	return slices.Sorted(slices.Values(names)), err
}

func newFetchPolicy(def definition.Definition, c loop.Conversation) catalog.FetchPolicy {
	texts := make([]string, 0, 2+2*len(def.Skills))
	texts = append(texts, def.Prompt, def.Config.UserTemplate)
	for _, skill := range def.Skills {
		texts = append(texts, skill.Description, skill.Body)
	}
	return catalog.FetchPolicy{Hosts: def.Config.WebFetch.Hosts, AgentTexts: texts, GetExposure: c.GetExposure}
}

// describeViewers describes who else can read the file name in the directory of a. On error, it assumes that others can.
func (b *ToolBuilder) describeViewers(ctx context.Context, a agent.Agent, name string) string {
	if b.Local != nil {
		return localViewers
	}
	members, others := "", "whoever follows this folder"
	if list, err := b.Accounts.ListMembers(ctx, a.Workspace.ID); err != nil {
		members = "the members of " + a.Workspace.Name
	} else if len(list) > 1 {
		members = fmt.Sprintf("all %d members of %s", len(list), a.Workspace.Name)
	}
	if followers, err := b.Replicas.ListFollowers(ctx, a.Workspace, path.Join(a.Anchor.Path, name)); err == nil {
		others = followers.String()
	}
	if members != "" && others != "" {
		return members + ", and by " + others
	}
	return members + others
}
