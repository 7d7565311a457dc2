package turn

import (
	"context"
	"strings"

	"roost/internal/agent"
	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/tool/documents"
)

// PassagesPerQuestion is how many passages a chat retrieves before the model is called.
const PassagesPerQuestion = 8

// Searcher searches agents' documents outside a turn.
type Searcher struct{ Authorizer *Authorizer }

// Search returns up to limit passages of a that match query. With knowledge.Hybrid, it is the retrieval that a turn does.
func (s *Searcher) Search(ctx context.Context, a agent.Agent, query string, limit int, method knowledge.Method) ([]search.Passage, error) {
	snapshot, err := s.Authorizer.LoadOnboarded(ctx, a)
	if err != nil {
		return nil, err
	}
	if err := s.Authorizer.openIndex(ctx, &snapshot); err != nil {
		return nil, err
	}
	return searchIndex(ctx, snapshot.Index, query, limit, method)
}

func searchIndex(ctx context.Context, index *knowledge.Index, query string, limit int, method knowledge.Method) ([]search.Passage, error) {
	if index.Mode() == knowledge.Unsearched {
		return nil, nil
	}
	return index.SearchBy(ctx, query, limit, method)
}

// retrievedContext is the document content that the model receives before its first step.
type retrievedContext struct {
	documents.Excerpt
	outlines string // for the system prompt
	memories string // passages of the curated memories, if the model cannot search them itself
}

// retrievePassages returns the passages that match the question, or the documents that it asks to summarize.
func (p promptInput) retrievePassages(ctx context.Context) (documents.Excerpt, error) {
	c := p.conversation
	if summaryDocs := documents.SelectForSummary(p.Index, c.Question); len(summaryDocs) > 0 {
		// With an attachment, "this" refers to it.
		if len(c.Attachments) > 0 || c.IsMessageSent() && !strings.Contains(p.Prompt+p.Config.UserTemplate, "{context}") {
			return documents.Excerpt{}, nil
		}
		return documents.ReadFullText(ctx, p.Index, summaryDocs, p.summarizer, p.budget.FullText)
	}
	passages, err := searchIndex(ctx, p.Index, c.Question, PassagesPerQuestion, knowledge.Hybrid)
	maxTokens := min(p.budget.Passages, max(p.budget.FullText-llm.EstimateTokens(p.attachments.text), p.budget.Passages/4))
	fitted, completeCount := documents.FitPassages(passages, maxTokens)
	excerpt := documents.Excerpt{Text: documents.RenderPassages(fitted), Sources: fitted}
	if completeCount < len(passages) {
		excerpt.Text += "\nMore text matches than fits your context."
		if len(p.toolSet.tools) > 0 {
			excerpt.Text += " Call search_documents or read_document if you need it."
		}
	}
	return excerpt, err
}

func (retrieved retrievedContext) renderText() string {
	return joinParagraphs(retrieved.Text, retrieved.memories)
}
