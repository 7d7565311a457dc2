package turn

import (
	"context"

	"roost/internal/chat/loop"
	"roost/internal/llm"
	"roost/internal/tool"
	"roost/internal/tool/skills"
)

// Budget divides a model's context between the parts of a request. Each share is an upper limit, in the tokens of
// llm.EstimateTokens. The shares depend only on the context size, so the prompt's prefix is the same in every turn.
type Budget struct {
	ContextSize int // 0 if unknown

	Tools           int // the definitions of MCP tools
	Skills          int // the list of skills
	CuratedMemories int // the agent's curated memories
	Memory          int // the snapshot of the user's memory
	DocumentList    int // the list of documents, and separately their outlines
	Tables          int // the schemas of tables
	Passages        int // the passages retrieved for a message
	FullText        int // a message's attachments, or the documents that it asks to summarize
	Result          int // one tool result
}

// NewBudget returns the shares of a model with contextSize tokens. Each has a maximum, so that a turn costs no more on a
// very large model than on a large one. A contextSize of 0, which means unknown, gets the maximums.
func NewBudget(contextSize int) Budget {
	getShare := func(percent, maxTokens int) int {
		if contextSize == 0 {
			return maxTokens
		}
		return min(contextSize*percent/100, maxTokens)
	}
	return Budget{
		ContextSize:     contextSize,
		Tools:           getShare(15, 16_000),
		Skills:          getShare(8, 10_000),
		CuratedMemories: getShare(5, 5_000),
		Memory:          getShare(6, 8_000),
		DocumentList:    getShare(4, 2_700),
		Tables:          getShare(8, 6_000),
		Passages:        getShare(20, tool.MaxResultTokens),
		FullText:        getShare(30, tool.MaxResultTokens),
		Result:          getShare(25, tool.MaxResultTokens),
	}
}

func (b Budget) getSkillLimits() skills.Limits {
	return skills.Limits{SkillTokens: b.Skills, MemoryTokens: b.CuratedMemories, ResultTokens: b.Result}
}

// getBudget returns the budget of a turn of c with model.
func getBudget(ctx context.Context, model llm.Choice, c loop.Conversation) Budget {
	if c.ContextSize > 0 {
		return NewBudget(c.ContextSize)
	}
	return NewBudget(model.GetContextSize(ctx))
}

// limitQuotes lowers the shares for a message's quoted text, so that a third of the space that the rest of the plan
// leaves remains for history and results. buildBarePlan returns the plan without quoted text.
func (b Budget) limitQuotes(buildBarePlan func() loop.Plan, options map[string]any) Budget {
	const largeContextSize = 200_000 // the maximum shares are a small part of it, so the plan need not be measured
	if b.ContextSize == 0 || b.ContextSize >= largeContextSize {
		return b
	}
	plan := buildBarePlan()
	request := llm.Request{System: plan.System, Messages: []llm.Message{{Text: plan.Message}}}
	for _, t := range plan.Tools {
		request.Tools = append(request.Tools, t.Tool)
	}
	quoteTokens := max(llm.GetPromptLimit(b.ContextSize, options)-request.EstimateTokens(), 0) * 2 / 3
	b.FullText, b.Passages = min(b.FullText, quoteTokens), min(b.Passages, quoteTokens)
	return b
}
