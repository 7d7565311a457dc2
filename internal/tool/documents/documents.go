// Package documents exposes an agent's documents to a model: the list in its prompt, the passage format, and the search and
// read tools.
package documents

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

const (
	defaultPassages, maxPassages = 8, 20

	// hintTokens is the space in a result for the statement of how to continue.
	hintTokens = 40
	// minPartTokens is the smallest useful part of a page.
	minPartTokens = 100
)

type searchArgs struct {
	Query string `json:"query" jsonschema:"A question or keywords, in the document's language"`
	Limit int    `json:"limit,omitempty" jsonschema:"8 by default, at most 20"`
}

type readArgs struct {
	File      string `json:"file" jsonschema:"The name, exactly as listed"`
	FromPage  int    `json:"from_page,omitempty" jsonschema:"Counted from 1"`
	ToPage    int    `json:"to_page,omitempty"`
	Part      int    `json:"part,omitempty" jsonschema:"The part of from_page, if a result names one"`
	Summarize bool   `json:"summarize,omitempty" jsonschema:"Get notes on all the pages if they are too long to read at once"`
}

var (
	searchSpec = tool.Define[searchArgs]("search_documents",
		"Search the documents, and get the best passages with their file and page. "+
			"If they do not answer the question, search again with other words.")
	readSpec = tool.Define[readArgs]("read_document",
		"Read whole pages of a document, by default from its start. A long range stops early, and the result says how to go on.")
)

// NewTools returns read_document and, as the index's mode allows, search_documents and browse_document. It returns none if
// no document is readable.
func NewTools(ix *knowledge.Index, summarizer *Summarizer) (tools []tool.Tool) {
	if len(listReadableDocuments(ix)) == 0 {
		return nil
	}
	if ix.Mode() != knowledge.Unsearched {
		tools = append(tools, bindTool(searchSpec, ix, searchDocuments))
	}
	if ix.Mode() == knowledge.PageIndex {
		tools = append(tools, bindTool(browseSpec, ix, browseDocument))
	}
	return append(tools, readSpec.Bind(func(ctx context.Context, args readArgs) (tool.Result, error) {
		if args.Summarize {
			return summarizeRange(ctx, ix, summarizer, args)
		}
		return readDocument(ctx, ix, args)
	}))
}

func bindTool[Args any](spec tool.Spec[Args], ix *knowledge.Index, run func(context.Context, *knowledge.Index, Args) (tool.Result, error)) tool.Tool {
	return spec.Bind(func(ctx context.Context, args Args) (tool.Result, error) { return run(ctx, ix, args) })
}

func searchDocuments(ctx context.Context, ix *knowledge.Index, args searchArgs) (tool.Result, error) {
	passages, err := ix.Search(ctx, args.Query, min(cmp.Or(max(args.Limit, 0), defaultPassages), maxPassages))
	if err != nil {
		return tool.Result{}, err
	}
	if len(passages) == 0 {
		return tool.Result{Output: "No passage matches. Try other words, or read the document."}, nil
	}
	if fitted, completeCount := FitPassages(passages, tool.GetResultLimit(ctx)-hintTokens); completeCount < len(passages) {
		return newResult(fitted, "More text matches than fits your context. Search with narrower words, or read these pages."), nil
	}
	return tool.Result{Output: RenderPassages(passages), Sources: passages}, nil
}

func readDocument(ctx context.Context, ix *knowledge.Index, args readArgs) (tool.Result, error) {
	from, to := cmp.Or(args.FromPage, 1), cmp.Or(args.ToPage, math.MaxInt)
	pages, err := ix.Read(ctx, args.File, from, min(from, to))
	if err != nil {
		return tool.Result{}, err
	}
	maxTokens := tool.GetResultLimit(ctx) - hintTokens
	part, parts := cmp.Or(args.Part, 1), splitPage(pages[0], maxTokens)
	if part < 1 || part > len(parts) {
		return tool.Result{}, apperr.Invalid.New("Page %d has no part %d: its parts run from 1 to %d.",
			from, part, len(parts))
	}
	sources := []search.Passage{parts[part-1]}
	if part < len(parts) {
		return newResult(sources, fmt.Sprintf("This is part %d of %d of page %d. To go on, call read_document with "+
			"from_page %d and part %d.", part, len(parts), from, from, part+1)), nil
	}
	lastPage := getPageCount(ix, args.File)
	for n, tokens := from+1, estimatePassageTokens(sources[0]); n <= min(to, lastPage); n++ {
		if pages, err = ix.Read(ctx, args.File, n, n); err != nil {
			return tool.Result{}, err
		}
		if tokens += estimatePassageTokens(pages[0]); tokens > maxTokens {
			return newResult(sources, fmt.Sprintf("Stopped after page %d of %d. To go on, call read_document with "+
				"from_page %d.", n-1, lastPage, n)), nil
		}
		sources = append(sources, pages...)
	}
	if to < lastPage {
		return newResult(sources, fmt.Sprintf("The document goes on to page %d.", lastPage)), nil
	}
	return newResult(sources, "This is the end of the document."), nil
}

func newResult(sources []search.Passage, hint string) tool.Result {
	return tool.Result{Output: RenderPassages(sources) + "\n" + hint, Sources: sources}
}

func getPageCount(ix *knowledge.Index, name string) int {
	for _, doc := range ix.Documents() {
		if doc.Name == name {
			return doc.Pages
		}
	}
	return 0
}

// splitPage splits a page that exceeds maxTokens when rendered, at newlines or spaces where possible.
func splitPage(page search.Passage, maxTokens int) (parts []search.Passage) {
	if estimatePassageTokens(page) <= maxTokens {
		return []search.Passage{page}
	}
	remaining := page.Text
	if hasStrikethrough(page) {
		maxTokens -= llm.EstimateTokens(strikethroughHint) + 1
	}
	page.Text = ""
	textTokens := max(maxTokens-estimatePassageTokens(page), minPartTokens/2)
	for remaining != "" || len(parts) == 0 {
		text := llm.TruncateToTokens(remaining, textTokens)
		if escapeTokens := llm.EstimateTokens(EscapeTags(text)) - llm.EstimateTokens(text); escapeTokens > 0 {
			text = llm.TruncateToTokens(text, textTokens-escapeTokens)
		}
		part, size := page, len(text)
		if size < len(remaining) {
			size = findPartEnd(text)
		}
		part.Text, part.ChunkID = remaining[:size], fmt.Sprintf("%s.%d", page.ChunkID, len(parts)+1)
		parts, remaining = append(parts, part), remaining[size:]
	}
	return parts
}

func findPartEnd(text string) int {
	for _, separator := range []string{"\n", " "} {
		if i := strings.LastIndex(text, separator); i > len(text)/2 {
			return i + 1
		}
	}
	return len(text)
}
