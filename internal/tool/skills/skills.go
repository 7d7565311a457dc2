// Package skills exposes an agent's skills and curated memories to a model: a bounded part in the system prompt, and the
// rest through read-only tools.
package skills

import (
	"fmt"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/llm"
)

// Limits bounds what skills and memories add to a request, in the tokens of llm.EstimateTokens.
type Limits struct {
	SkillTokens  int // of the skill list in the system prompt
	MemoryTokens int // of the memories in the system prompt
	ResultTokens int // of one tool result
}

// maxNameListTokens bounds each list of names.
const maxNameListTokens = 1200

// BuildPrompt returns the system prompt section for skills and memories. It changes only when they or limits do.
func BuildPrompt(b definition.Definition, limits Limits) string {
	if !hasTools(b) { // without tools, no skill can be loaded
		return strings.TrimSpace(describeMemories(b.Memories, limits.MemoryTokens, "their passages that bear on a message come with it"))
	}
	return strings.TrimSpace(describeSkills(b.Skills, limits.SkillTokens) + "\n" +
		describeMemories(b.Memories, limits.MemoryTokens, "search them with search_curated_memories, or read one with read_memory"))
}

func hasTools(b definition.Definition) bool {
	return b.Config.OperationMode != definition.ModeConversational
}

func describeMemories(memories []definition.Memory, maxTokens int, retrievalHint string) string {
	if len(memories) == 0 {
		return ""
	}
	rendered, omitted := fitMemories(memories, maxTokens)
	text := "These are your curated memories.\n" + rendered
	if len(omitted) > 0 {
		text += "These memories are not shown; " + retrievalHint + ":\n" +
			formatNameList(omitted, maxTokens/2, func(m definition.Memory) string { return m.Name })
	}
	return text
}

func fitMemories(memories []definition.Memory, maxTokens int) (rendered string, omitted []definition.Memory) {
	return renderWithinBudget(memories, maxTokens, func(m definition.Memory) string {
		return formatMemory(m.Name, llm.TruncateToTokens(m.Text, maxTokens)) // a truncated text exceeds maxTokens with its tags
	})
}

// renderWithinBudget renders each item that fits in what remains of maxTokens, and returns the others as omitted.
func renderWithinBudget[T any](items []T, maxTokens int, render func(T) string) (rendered string, omitted []T) {
	var text strings.Builder
	for _, item := range items {
		part := render(item)
		if tokenCount := llm.EstimateTokens(part); tokenCount <= maxTokens {
			maxTokens -= tokenCount
			text.WriteString(part)
		} else {
			omitted = append(omitted, item)
		}
	}
	return text.String(), omitted
}

// formatNameList returns one name per line, followed by the count of those that exceed maxTokens or maxNameListTokens.
func formatNameList[T any](items []T, maxTokens int, name func(T) string) string {
	text, omitted := renderWithinBudget(items, min(maxTokens, maxNameListTokens), func(item T) string { return "- " + name(item) + "\n" })
	if len(omitted) > 0 {
		text += fmt.Sprintf("- and %d more\n", len(omitted))
	}
	return text
}
