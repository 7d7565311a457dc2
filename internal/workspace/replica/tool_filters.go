package replica

import (
	"maps"
	"slices"
)

// restrictToolFilters withholds each MCP tool that includeTools and excludeTools allow and their acknowledged values do
// not. A narrower filter applies at once.
func restrictToolFilters(r *restriction) {
	r.config.MCPServers = maps.Clone(r.config.MCPServers)
	for _, name := range slices.Sorted(maps.Keys(r.config.MCPServers)) {
		server, previous := r.config.MCPServers[name], r.acknowledged.MCPServers[name]
		var addedTools []string
		if len(server.IncludeTools) == 0 && len(previous.IncludeTools) > 0 {
			addedTools = []string{"*"}
		}
		for _, tool := range slices.Concat(server.IncludeTools, previous.ExcludeTools) {
			if server.AllowsTool(tool) && !previous.AllowsTool(tool) {
				addedTools = append(addedTools, tool)
			}
		}
		if len(addedTools) == 0 {
			continue
		}
		for _, tool := range addedTools {
			r.withholdPermission(MCPTool, name, tool)
		}
		// The intersection is expressed with exclusions, because an empty includeTools allows every tool.
		excluded := slices.Concat(server.ExcludeTools, previous.ExcludeTools, slices.DeleteFunc(slices.Clone(previous.IncludeTools), server.AllowsTool))
		if server.ExcludeTools = excluded; len(previous.IncludeTools) > 0 {
			server.IncludeTools = previous.IncludeTools
		}
		r.config.MCPServers[name] = server
	}
}
