package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/tool"
)

const (
	searchToolCount       = 2 // search_tools and its dispatcher
	maxSearchHits         = 8
	maxSearchResultTokens = 4000 // a result stays in the history of later turns
	maxSampledNames       = 50   // of one server, in the system prompt
)

type searchArgs struct {
	Query string `json:"query" jsonschema:"A few words that describe the action and its object, or a tool's exact name."`
}

var searchSpec = tool.Define[searchArgs]("search_tools",
	"Finds more tools by keyword, and returns the name, description and argument schema of the best matches. Run one with "+tool.DispatcherName+".")

// newSearchTools returns search_tools over servers, and the dispatcher that calls what it finds.
func newSearchTools(servers []*catalogServer, maxTokens int) []tool.Tool {
	searchTool := searchSpec.Bind(func(_ context.Context, args searchArgs) (tool.Result, error) {
		return tool.Result{Output: searchTools(servers, args.Query, min(maxTokens, maxSearchResultTokens))}, nil
	})
	searchTool.Output = tool.PublicOutput
	return []tool.Tool{searchTool, tool.NewDispatcher()}
}

// searchTools returns the definitions of the best matches that fit in maxTokens, and always the first.
func searchTools(servers []*catalogServer, query string, maxTokens int) string {
	hits := findExactNames(servers, strings.TrimSpace(query))
	indexes := make([]*search.Segment, len(servers))
	for i, s := range servers {
		indexes[i] = s.list.getIndex()
	}
	hits = append(hits, search.RankItems(query, maxSearchHits-min(len(hits), maxSearchHits), func(hit search.ItemHit) bool {
		return servers[hit.Segment].selection.names[hit.Item] != "" && !slices.Contains(hits, hit)
	}, indexes...)...)
	if len(hits) == 0 {
		return "No tool matches. Try synonyms, in the language of the tools' names."
	}
	var output strings.Builder
	var omittedNames []string
	for _, hit := range hits {
		s := servers[hit.Segment]
		name, r := s.selection.names[hit.Item], s.list.tools[hit.Item]
		definition := fmt.Sprintf("## %s\n%s\nArguments: %s\n\n", name, r.description, r.schema)
		if tokenCount := llm.EstimateTokens(definition); tokenCount <= maxTokens || output.Len() == 0 {
			maxTokens -= tokenCount
			output.WriteString(definition)
		} else {
			omittedNames = append(omittedNames, name)
		}
	}
	if len(omittedNames) > 0 {
		fmt.Fprintf(&output, "These also match; search for a name to get its schema: %s\n", strings.Join(omittedNames, ", "))
	}
	return strings.TrimSpace(output.String())
}

// findExactNames returns the allowed tools that the model or their server calls name.
func findExactNames(servers []*catalogServer, name string) (hits []search.ItemHit) {
	for i, s := range servers {
		index, found := s.selection.indexes[name]
		if !found {
			index, found = s.list.findTool(name)
		}
		if found && s.selection.names[index] != "" {
			hits = append(hits, search.ItemHit{Segment: i, Item: index})
		}
	}
	return hits
}

// describeSearchedServers returns the system prompt section for search_tools. Evenly spaced tool names, of about maxTokens
// in all, show the model what each server is for.
func describeSearchedServers(servers []*catalogServer, maxTokens int) string {
	const tokensPerName = 10
	var text strings.Builder
	text.WriteString("You have more tools than are defined here. Find them with search_tools, and run them with " + tool.DispatcherName +
		". Search before you say that you cannot do something.\n")
	for _, s := range servers {
		names := s.selection.allowedNames
		sample := make([]string, min(len(names), maxSampledNames, max(1, maxTokens/tokensPerName/len(servers))))
		for i := range sample {
			sample[i] = names[i*len(names)/len(sample)]
		}
		fmt.Fprintf(&text, "- The MCP server %q has %d tools, such as %s.\n", s.Name, len(names), strings.Join(sample, ", "))
	}
	return text.String()
}
