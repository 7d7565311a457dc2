package definition

import "slices"

// AllowsTool reports whether IncludeTools and ExcludeTools allow the tool that the server calls name.
func (s MCPServer) AllowsTool(name string) bool {
	return (len(s.IncludeTools) == 0 || slices.Contains(s.IncludeTools, name)) && !slices.Contains(s.ExcludeTools, name)
}
