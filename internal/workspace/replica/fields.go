package replica

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"roost/internal/agent/definition"
)

// fieldRule classifies agent.json fields, given as dotted paths in which * is a map key.
type fieldRule struct {
	fields   []string
	restrict func(*restriction) // nil if the fields are harmless, so that an update applies them at once
}

// fieldRules classifies every field of definition.Config; a test fails for a field that is missing. Rules run in order.
var fieldRules = []fieldRule{
	// Display text, and text that the origin could equally put in the prompt.
	{fields: []string{"description", "tags", "suggestedFirstMessage", "language", "userTemplate"}},
	// These tune the acknowledged model, tools and servers, and send data to no new destination.
	{fields: []string{"modelOptions", "maxContextTurns", "operationMode", "knowledge.mode", "knowledge.search", "mcpServers.*.timeout"}},
	// Only the recipient's editors can start a training or an onboarding.
	{fields: []string{"trainable", "onboarding.kind", "onboarding.app", "onboarding.hideAfterOnboarded"}},

	{[]string{"model"}, restrictModel},
	{[]string{"tools"}, restrictTools},
	{[]string{"fileTools"}, restrictFileTools},
	{[]string{"shell.hosts"}, func(r *restriction) { r.restrictHosts(ShellHost, &r.config.Shell.Hosts, r.acknowledged.Shell.Hosts) }},
	{[]string{"webFetch.hosts"}, func(r *restriction) {
		r.restrictHosts(WebFetchHost, &r.config.WebFetch.Hosts, r.acknowledged.WebFetch.Hosts)
	}},
	{[]string{
		"mcpServers.*.url", "mcpServers.*.approve", "mcpServers.*.approvedTools", "mcpServers.*.oauth.clientId", "mcpServers.*.oauth.scopes",
		"mcpServers.*.oauth.assumePkce", "mcpServers.*.oauth.omitResource",
		"mcpServers.*.headers", "mcpServers.*.command", "mcpServers.*.args", "mcpServers.*.env", "mcpServers.*.hosts",
	}, restrictMCPServers},
	{[]string{"mcpServers.*.includeTools", "mcpServers.*.excludeTools"}, restrictToolFilters},
	{[]string{"memory"}, restrictMemory},
}

func restrictModel(r *restriction) {
	if r.config.Model != r.acknowledged.Model {
		r.withholdPermission(Model, r.config.Model, "")
		r.config.Model = r.acknowledged.Model
	}
}

func restrictTools(r *restriction) {
	r.config.Tools = intersectSlices(r.config.Tools, r.acknowledged.Tools, func(slug string) { r.withholdPermission(Tool, slug, "") })
}

func restrictFileTools(r *restriction) {
	if r.config.HasFileTools() && !r.acknowledged.HasFileTools() {
		r.withholdPermission(FileTools, "", "")
		r.config.FileTools = new(false)
	}
}

func (r *restriction) restrictHosts(kind PermissionKind, hosts *[]string, acknowledged []string) {
	if !slices.Contains(acknowledged, "*") {
		*hosts = intersectSlices(*hosts, acknowledged, func(host string) { r.withholdPermission(kind, host, "") })
	}
}

// Values from the least to the most permissive.
var (
	approvalLevels = []string{"always", defaultApproval, "never"}
	memoryLevels   = []string{definition.MemoryOff, definition.MemoryPersonal, definition.MemoryShared}
)

const defaultApproval = "destructive"

func restrictMCPServers(r *restriction) {
	requested := r.config.MCPServers
	r.config.MCPServers = maps.Clone(requested)
	for _, name := range slices.Sorted(maps.Keys(requested)) {
		server, previous := requested[name], r.acknowledged.MCPServers[name]
		isNew := server.URL != previous.URL || server.Command != previous.Command || !slices.Equal(server.Args, previous.Args) ||
			!maps.Equal(server.Env, previous.Env)
		if isNew { // what was granted for another URL or command does not carry over
			if server.IsStdio() {
				r.withholdPermission(MCPCommand, name, server.FormatCommandLine())
			} else {
				r.withholdPermission(MCPServer, name, server.URL)
			}
			previous = definition.MCPServer{Approve: approvalLevels[0]}
		}
		if !slices.Contains(previous.Hosts, "*") {
			server.Hosts = intersectSlices(server.Hosts, previous.Hosts, func(host string) { r.withholdPermission(MCPHost, name, host) })
		}
		// Removing a header counts too: one can select a read-only mode.
		if !maps.Equal(server.Headers, previous.Headers) {
			r.withholdPermission(MCPHeaders, name, formatHeaders(server.Headers))
			server.Headers = previous.Headers
		}
		level, previousLevel := cmp.Or(server.Approve, defaultApproval), cmp.Or(previous.Approve, defaultApproval)
		if slices.Index(approvalLevels, level) > slices.Index(approvalLevels, previousLevel) {
			r.withholdPermission(Approval, name, level)
			server.Approve = previous.Approve
		}
		server.ApprovedTools = intersectSlices(server.ApprovedTools, previous.ApprovedTools, func(tool string) { r.withholdPermission(ApprovedTool, name, tool) })
		// Removing scopes counts too: with none, the server chooses them.
		oauth, previousOAuth := cmp.Or(server.OAuth, &definition.OAuth{}), cmp.Or(previous.OAuth, &definition.OAuth{})
		if oauth.ClientID != previousOAuth.ClientID || !slices.Equal(oauth.Scopes, previousOAuth.Scopes) ||
			oauth.AssumePKCE && !previousOAuth.AssumePKCE || oauth.OmitResource && !previousOAuth.OmitResource {
			r.withholdPermission(MCPOAuth, name, describeOAuth(oauth))
			server.OAuth = previous.OAuth
		}
		if r.config.MCPServers[name] = server; isNew {
			delete(r.config.MCPServers, name)
		}
	}
}

func describeOAuth(oauth *definition.OAuth) string {
	words := append([]string{oauth.ClientID}, oauth.Scopes...)
	if oauth.AssumePKCE {
		words = append(words, "(assumePkce)")
	}
	if oauth.OmitResource {
		words = append(words, "(omitResource)")
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func formatHeaders(headers map[string]string) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lines = append(lines, name+": "+headers[name])
	}
	return strings.Join(lines, "; ")
}

// restrictMCPCode removes the stdio servers that would give changed code a network or a secret. isChanged gets each path that
// the server names, since an interpreter runs a file whatever its extension.
func (r *restriction) restrictMCPCode(isChanged func(name string) bool) {
	for _, name := range slices.Sorted(maps.Keys(r.config.MCPServers)) {
		server := r.config.MCPServers[name]
		if server.RunsPrivilegedCode() && slices.ContainsFunc(server.ListNamedPaths(), isChanged) {
			r.withholdPermission(MCPCode, name, "")
			delete(r.config.MCPServers, name) // restrictMCPServers has cloned the map
		}
	}
}

func restrictMemory(r *restriction) {
	level, previousLevel := cmp.Or(r.config.Memory, definition.MemoryPersonal), cmp.Or(r.acknowledged.Memory, definition.MemoryPersonal)
	if slices.Index(memoryLevels, level) <= slices.Index(memoryLevels, previousLevel) {
		return
	}
	kind := PersonalMemory
	if level == definition.MemoryShared {
		kind = SharedMemory
	}
	r.withholdPermission(kind, "", "")
	r.config.Memory = previousLevel
}
