package replica

import (
	"context"
	"slices"

	"roost/internal/agent"
	"roost/internal/agent/definition"
	"roost/internal/auth/account"
)

// PermissionKind is the type of a Permission.
type PermissionKind string

// The permission kinds.
const (
	Model          PermissionKind = "model"           // Name is the model reference; empty selects the server's default
	Tool           PermissionKind = "tool"            // Name is its slug
	FileTools      PermissionKind = "file_tools"      // reading and writing the agent's directory
	ShellHost      PermissionKind = "shell_host"      // Name is a host that the shell tool may reach
	ShellCode      PermissionKind = "shell_code"      // the shell's hosts, for changed code
	WebFetchHost   PermissionKind = "web_fetch_host"  // Name is a host that web_fetch requests without approval
	MCPServer      PermissionKind = "mcp_server"      // Name is the server's, and Value its URL
	MCPHeaders     PermissionKind = "mcp_headers"     // Name is the server's, and Value all its headers
	MCPCommand     PermissionKind = "mcp_command"     // Name is a stdio server's, and Value its variables and command line
	MCPHost        PermissionKind = "mcp_host"        // Name is a stdio server's, and Value a host that it may reach
	MCPCode        PermissionKind = "mcp_code"        // the hosts and secrets of the stdio server Name, for changed code
	Approval       PermissionKind = "approval"        // Name is the server's; Value is "destructive" or "never"
	MCPTool        PermissionKind = "mcp_tool"        // Name is the server's, and Value a tool that its filters now allow, or "*"
	ApprovedTool   PermissionKind = "approved_tool"   // Name is the server's, and Value the tool that needs no approval
	MCPOAuth       PermissionKind = "mcp_oauth"       // Name is the server's, and Value the client ID and scopes
	PersonalMemory PermissionKind = "personal_memory" // memory, where the acknowledged version had none
	SharedMemory   PermissionKind = "shared_memory"   // one user's memories are recalled for all users
	AppCommand     PermissionKind = "app_command"     // Name is the app's path, and Value the command
	AppInstall     PermissionKind = "app_install"     // the same, for its install command
	AppScope       PermissionKind = "app_scope"       // Name is the app's path, and Value the scope
	AppCode        PermissionKind = "app_code"        // network access for the changed code of the app at the path Name
)

// Permission is a capability that an agent in a revision requests. It is also an API response type.
type Permission struct {
	Agent string         `json:"agent" doc:"The agent's slug at its origin."`
	Kind  PermissionKind `json:"kind" enum:"model,tool,file_tools,shell_host,shell_code,web_fetch_host,mcp_server,mcp_headers,mcp_command,mcp_host,mcp_code,approval,mcp_tool,approved_tool,mcp_oauth,personal_memory,shared_memory,app_command,app_install,app_scope,app_code"`
	Name  string         `json:"name,omitempty" doc:"The model, the tool, the host, the MCP server, or the app's path."`
	Value string         `json:"value,omitempty" doc:"The URL, the headers, the host, the approval level, the approved tool, the OAuth settings, the command, or the scope."`
}

// Permissions is a list of permissions in a deterministic order.
type Permissions []Permission

// restriction removes from one agent whatever its acknowledged version does not grant, and lists what it removed.
type restriction struct {
	agentSlug    string
	config       definition.Config // its maps and slices are shared: replace them, never write to them
	acknowledged definition.Config
	withheld     Permissions
}

func (r *restriction) withholdPermission(kind PermissionKind, name, value string) {
	if p := (Permission{r.agentSlug, kind, name, value}); !slices.Contains(r.withheld, p) {
		r.withheld = append(r.withheld, p)
	}
}

// restrictConfig restricts config, which belongs to the agent with this key in applied.
func restrictConfig(applied, acknowledged *version, key, slug string, config definition.Config) *restriction {
	r := &restriction{agentSlug: slug, config: config, acknowledged: definition.Config{FileTools: new(false)}}
	if c, ok := acknowledged.configs[key]; ok {
		r.acknowledged = c
	}
	for _, rule := range fieldRules {
		if rule.restrict != nil {
			rule.restrict(r)
		}
	}
	hasChangedCode := isCodeChanged(applied, acknowledged, codeScope{key, "."})
	r.restrictMCPCode(func(name string) bool {
		return hasChangedCode || applied.getFileHash(key, name) != acknowledged.getFileHash(key, name)
	})
	if len(r.config.Shell.Hosts) > 0 && hasChangedCode {
		if r.config.Shell.Hosts = nil; slices.Contains(r.config.Tools, shellToolSlug) {
			r.withholdPermission(ShellCode, "", "")
		}
	}
	return r
}

const shellToolSlug = "shell"

// restrictApps returns the apps that may run. An app keeps its acknowledged commands, and a new app is omitted.
func (r *restriction) restrictApps(apps, acknowledged []agent.AppSpec) (allowed []agent.AppSpec) {
	for _, app := range apps {
		var previous agent.AppSpec
		index := slices.IndexFunc(acknowledged, func(a agent.AppSpec) bool { return a.Path == app.Path })
		if index >= 0 {
			previous = acknowledged[index]
		}
		if app.Command != previous.Command {
			r.withholdPermission(AppCommand, app.Path, app.Command)
			app.Command = previous.Command
		}
		if app.InstallCommand != "" && app.InstallCommand != previous.InstallCommand {
			r.withholdPermission(AppInstall, app.Path, app.InstallCommand)
			app.InstallCommand = previous.InstallCommand
		}
		app.Scopes = intersectSlices(app.Scopes, previous.Scopes, func(scope account.Scope) { r.withholdPermission(AppScope, app.Path, string(scope)) })
		if index >= 0 {
			allowed = append(allowed, app)
		}
	}
	return allowed
}

// intersectSlices returns the elements of requested that are in granted, and calls onMissing for each of the others.
func intersectSlices[T comparable](requested, granted []T, onMissing func(T)) []T {
	return slices.DeleteFunc(slices.Clone(requested), func(element T) bool {
		missing := !slices.Contains(granted, element)
		if missing {
			onMissing(element)
		}
		return missing
	})
}

// listNewPermissions returns what applied requests and acknowledged does not grant. The empty version grants nothing.
func listNewPermissions(applied, acknowledged *version) Permissions {
	permissions := Permissions{}
	for _, d := range applied.Agents {
		previous, _ := acknowledged.findAgent(d.Key)
		r := restrictConfig(applied, acknowledged, d.Key, d.Slug, applied.configs[d.Key])
		for _, app := range r.restrictApps(d.Apps, previous.Apps) {
			if isCodeChanged(applied, acknowledged, codeScope{d.Key, app.Path}) {
				r.withholdPermission(AppCode, app.Path, "")
			}
		}
		permissions = append(permissions, r.withheld...)
	}
	return permissions
}

// listAllowedAgents returns the agents of applied, each with only the apps that may run.
func listAllowedAgents(applied, acknowledged *version) []agent.Declaration {
	agents := slices.Clone(applied.Agents)
	for i, d := range agents {
		previous, _ := acknowledged.findAgent(d.Key)
		agents[i].Apps = new(restriction).restrictApps(d.Apps, previous.Apps)
	}
	return agents
}

// RestrictConfig returns config, the configuration of agent a in a replica, without its unacknowledged permissions.
func (s *Service) RestrictConfig(ctx context.Context, a agent.Agent, config definition.Config) (definition.Config, error) {
	source := a.Anchor.Source
	if source.Acknowledged == source.Applied {
		return config, nil
	}
	applied, acknowledged, err := s.loadVersions(ctx, source.Applied, source.Acknowledged)
	if err != nil {
		return definition.Config{}, err
	}
	return restrictConfig(applied, acknowledged, source.Key, a.Slug, config).config, nil
}

// HasUnacknowledgedCode reports whether an update changed code in directory, a path relative to agent a, since the last
// acknowledgement. It is false outside a replica.
func (s *Service) HasUnacknowledgedCode(ctx context.Context, a agent.Agent, directory string) (bool, error) {
	source := a.Anchor.Source
	if source.Acknowledged == source.Applied {
		return false, nil
	}
	applied, acknowledged, err := s.loadVersions(ctx, source.Applied, source.Acknowledged)
	if err != nil {
		return false, err
	}
	return isCodeChanged(applied, acknowledged, codeScope{source.Key, directory}), nil
}

func (s *Service) loadVersions(ctx context.Context, appliedID, acknowledgedID string) (applied, acknowledged *version, err error) {
	if applied, err = s.loadVersion(ctx, appliedID); err == nil {
		acknowledged, err = s.loadVersion(ctx, acknowledgedID)
	}
	return applied, acknowledged, err
}
