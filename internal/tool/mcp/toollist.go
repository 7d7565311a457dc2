package mcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"roost/internal/agent/definition"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

// maxSelections bounds the cached selections of one tool list. It has several only while agent.json is edited, or if
// several servers of an agent share an endpoint.
const maxSelections = 8

// toolList is what a server declares in a handshake, and caches what turns derive from it. It is safe for concurrent use.
type toolList struct {
	tools        []remoteTool // sorted by name
	instructions string
	hasResources bool

	indexOnce sync.Once
	index     *search.Segment

	mu         sync.Mutex
	selections map[string]*toolSelection
}

// toolSelection is the tools of a list that one server's filters allow. It is immutable.
type toolSelection struct {
	names        []string       // the model's name for each tool of the list, or "" if it is filtered out
	indexes      map[string]int // the inverse of names
	allowedNames []string       // the allowed tools' names on the server
	tokenCount   int            // of the allowed tools' definitions
}

// isEqual reports whether both lists exist and declare the same, so that the caches of either are valid for both.
func (l *toolList) isEqual(other *toolList) bool {
	return l != nil && other != nil && l.instructions == other.instructions && l.hasResources == other.hasResources &&
		slices.EqualFunc(l.tools, other.tools, func(a, b remoteTool) bool {
			return a.name == b.name && a.description == b.description && slices.Equal(a.schema, b.schema) &&
				a.destructive == b.destructive && a.hasHint == b.hasHint
		})
}

// findTool returns the index of the tool that the server calls name.
func (l *toolList) findTool(name string) (index int, found bool) {
	return slices.BinarySearchFunc(l.tools, name, func(r remoteTool, name string) int { return cmp.Compare(r.name, name) })
}

// getIndex returns the search index of all tools, which the first search builds.
func (l *toolList) getIndex() *search.Segment {
	l.indexOnce.Do(func() {
		items := make([]search.Item, len(l.tools))
		for i, r := range l.tools {
			items[i] = search.Item{Name: r.name, Description: r.description}
		}
		l.index = search.BuildItems(items)
	})
	return l.index
}

// selectTools names the tools that s allows. A name starts with prefix, is not in reservedNames, and does not depend on
// the filters of s.
func (l *toolList) selectTools(s Server, prefix string, reservedNames []string) *toolSelection {
	reservedNames = slices.DeleteFunc(slices.Clone(reservedNames), func(name string) bool { return !strings.HasPrefix(name, prefix+"__") })
	key := fmt.Sprintf("%q%q%q%q", prefix, reservedNames, s.IncludeTools, s.ExcludeTools)
	l.mu.Lock()
	defer l.mu.Unlock()
	if selection := l.selections[key]; selection != nil {
		return selection
	}
	selection := &toolSelection{names: make([]string, len(l.tools)), indexes: map[string]int{}}
	allocator := newNameAllocator(reservedNames)
	for i, r := range l.tools {
		if name := allocator.allocateToolName(prefix, r.name); s.allowsTool(r.name) {
			selection.names[i], selection.indexes[name] = name, i
			selection.allowedNames = append(selection.allowedNames, r.name)
			selection.tokenCount += llm.Tool{Name: name, Description: r.description, Schema: r.schema}.EstimateTokens()
		}
	}
	if l.selections == nil || len(l.selections) >= maxSelections {
		l.selections = map[string]*toolSelection{}
	}
	l.selections[key] = selection
	return selection
}

// allowsTool reports whether IncludeTools and ExcludeTools allow the tool that the server calls name.
func (s Server) allowsTool(name string) bool {
	return definition.MCPServer{IncludeTools: s.IncludeTools, ExcludeTools: s.ExcludeTools}.AllowsTool(name)
}
