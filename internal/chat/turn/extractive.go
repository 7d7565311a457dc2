package turn

import (
	"context"
	"fmt"
	"strings"

	"roost/internal/chat/loop"
	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/tool/documents"
	"roost/internal/workspace/loader"
)

// Extractive names the built-in fallback for a server that has no model provider.
const Extractive = "extractive"

const (
	maxQuotedPassages = 3
	noModelNotice     = "No model is configured, so Roost can only quote the documents. An administrator can add one under " +
		"Model providers, or start the server with GEMINI_API_KEY, OPENAI_API_KEY or ANTHROPIC_API_KEY, or with " +
		"OLLAMA_BASE_URL or OPENAI_BASE_URL for a local server."
)

func (p *Planner) buildExtractivePlan(ctx context.Context, snapshot loader.Snapshot, question string, attachmentPages []search.Passage) (plan loop.Plan, err error) {
	quoteCount := maxQuotedPassages
	if len(attachmentPages) > 0 {
		plan.Sources = rankAttachmentPages(attachmentPages, question)
	} else if summaryDocs := documents.SelectForSummary(snapshot.Index, question); len(summaryDocs) > 0 {
		quoteCount = PassagesPerQuestion
		plan.Sources, err = samplePages(ctx, snapshot.Index, summaryDocs, quoteCount)
	} else {
		plan.Sources, err = searchIndex(ctx, snapshot.Index, question, PassagesPerQuestion, knowledge.Hybrid)
	}
	notice := noModelNotice
	if p.Local != nil {
		notice = noLocalModelNotice
	}
	answer := joinParagraphs(formatQuotes(snapshot, plan.Sources[:min(len(plan.Sources), quoteCount)]), notice)
	plan.Model, plan.Message = llm.Choice{Provider: Extractive, Name: Extractive, Model: fixedModel(answer)}, question
	return plan, err
}

// rankAttachmentPages ranks pages, which have no index, by keyword. If none matches, it returns the first chunk.
func rankAttachmentPages(pages []search.Passage, question string) (ranked []search.Passage) {
	texts := make([]search.Page, len(pages))
	for i, page := range pages {
		texts[i].Text = page.Text
	}
	segment, ranking := search.Build(texts), search.NewRanking(question)
	ranking.Add(0, segment)
	hits := ranking.GetTopHits(maxQuotedPassages)
	if len(hits) == 0 && segment.ChunkCount() > 0 {
		hits = []search.Hit{{}}
	}
	for _, hit := range hits {
		chunk := segment.GetChunk(hit.Chunk)
		p := pages[chunk.Page-1]
		p.Text, p.Score, p.ChunkID = chunk.Text, hit.Score, fmt.Sprint(p.ChunkID, ":", hit.Chunk)
		ranked = append(ranked, p)
	}
	return ranked
}

// samplePages approximates a summary with the start of up to maxPages evenly spaced pages.
func samplePages(ctx context.Context, index *knowledge.Index, docs []knowledge.Document, maxPages int) (passages []search.Passage, err error) {
	docs = docs[:min(len(docs), maxPages)]
	for _, doc := range docs {
		pagesPerDoc := min(maxPages/len(docs), doc.Pages)
		for i := range pagesPerDoc {
			pageNumber := 1 + i*(doc.Pages-1)/max(pagesPerDoc-1, 1)
			page, err := index.Read(ctx, doc.Name, pageNumber, pageNumber)
			if err != nil {
				return nil, err
			}
			if page[0].Text = fmt.Sprintf("%.400s", strings.TrimSpace(page[0].Text)); page[0].Text != "" {
				passages = append(passages, page[0])
			}
		}
	}
	return passages, nil
}

func formatQuotes(snapshot loader.Snapshot, sources []search.Passage) string {
	var parts []string
	for _, p := range sources {
		location := strings.TrimSuffix(fmt.Sprintf("%s, page %d, %s", p.Filename, p.Page, p.Locator), ", ")
		parts = append(parts, location+":\n\n"+formatBlockQuote(p.Text))
	}
	docs := snapshot.Index.Documents()
	switch {
	case len(docs) == 0 && len(sources) == 0:
		parts = append(parts, "This agent has no documents to quote.")
	case len(sources) == 0 && snapshot.Index.Mode() == knowledge.Unsearched:
		parts = append(parts, "This agent's documents are not searched; set use_vector to true to search them.")
	case len(sources) == 0:
		parts = append(parts, "No passage in the documents matches this question.")
	}
	for _, doc := range docs {
		if doc.Error != "" && len(parts) < len(sources)+maxQuotedPassages {
			parts = append(parts, doc.Error)
		}
	}
	return joinParagraphs(parts...)
}

// fixedModel is a model that always returns its own text.
type fixedModel string

func (q fixedModel) Generate(_ context.Context, _ llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	onDelta(llm.Delta{Text: string(q)})
	return llm.Reply{Message: llm.Message{Role: llm.RoleAssistant, Text: string(q)}, Finish: llm.FinishStop}, nil
}
