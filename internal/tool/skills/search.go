package skills

import (
	"fmt"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/knowledge/search"
	"roost/internal/tool"
)

const maxHits = 8

type searchArgs struct {
	Query string `json:"query" jsonschema:"Words that the passage is likely to contain."`
}

var searchMemoriesSpec = tool.Define[searchArgs]("search_curated_memories",
	"Returns the passages that best match a query, from the curated memories that are not shown in full.")

// SearchPassages searches the memories that BuildPrompt omits, on behalf of a model without tools. It returns "" if the
// model has tools.
func SearchPassages(b definition.Definition, question string, limits Limits) string {
	if hasTools(b) {
		return ""
	}
	_, omitted := fitMemories(b.Memories, limits.MemoryTokens)
	return strings.TrimSpace(searchSegments(omitted, buildSegments(omitted), question, limits.ResultTokens))
}

func buildSegments(memories []definition.Memory) (segments []*search.Segment) {
	for _, m := range memories {
		segments = append(segments, search.Build([]search.Page{{Text: m.Text}}))
	}
	return segments
}

func searchSegments(memories []definition.Memory, segments []*search.Segment, query string, maxTokens int) string {
	ranking := search.NewRanking(query)
	for id, segment := range segments {
		ranking.Add(id, segment)
	}
	output, _ := renderWithinBudget(ranking.GetTopHits(maxHits), maxTokens, func(hit search.Hit) string {
		return formatMemory(memories[hit.Segment].Name, segments[hit.Segment].GetChunk(hit.Chunk).Text)
	})
	return output
}

func formatMemory(name, text string) string {
	return fmt.Sprintf("<memory name=%q>\n%s\n</memory>\n", name, text)
}
