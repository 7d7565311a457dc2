package documents

import (
	"context"
	"fmt"
	"strings"

	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

// maxBrowseTokens is the size limit for the outline in one result.
const maxBrowseTokens = 7_000

type browseArgs struct {
	File    string `json:"file" jsonschema:"The document's name, exactly as listed"`
	Section int    `json:"section,omitempty" jsonschema:"The id of the section to open; by default the whole document"`
	From    int    `json:"from,omitempty" jsonschema:"The id to go on from, if a result was cut"`
}

var browseSpec = tool.Define[browseArgs]("browse_document",
	"See a document's tree of sections with their pages, or the part under one section. "+
		"Then read the pages that look right with read_document.")

func browseDocument(ctx context.Context, ix *knowledge.Index, args browseArgs) (tool.Result, error) {
	sections, err := ix.GetOutline(ctx, args.File)
	if err != nil {
		return tool.Result{}, err
	}
	if args.Section < 0 || args.Section > len(sections) {
		return tool.Result{}, apperr.Invalid.New("%s has no section %d: its ids run from 1 to %d.", args.File, args.Section, len(sections))
	}
	from, to := 0, len(sections)
	if args.Section > 0 {
		from = args.Section - 1
		to = from + 1 + countDescendants(sections, from)
	}
	return tool.Result{Output: renderOutline(sections, min(max(from, args.From-1), to), to, min(maxBrowseTokens, tool.GetResultLimit(ctx)-hintTokens))}, nil
}

func countDescendants(sections []search.Section, i int) (n int) {
	for i+1+n < len(sections) && sections[i+1+n].Level > sections[i].Level {
		n++
	}
	return n
}

// renderOutline renders sections[from:to] to the greatest depth that fits in maxTokens. A section's id is its 1-based index.
func renderOutline(sections []search.Section, from, to, maxTokens int) string {
	if from == to {
		return "There are no more sections."
	}
	minLevel, maxLevel := sections[from].Level, 0
	for _, s := range sections[from:to] {
		minLevel, maxLevel = min(minLevel, s.Level), max(maxLevel, s.Level)
	}
	if from+1+countDescendants(sections, from) >= to {
		minLevel++ // opening a section always shows its children
	}
	for depth := maxLevel; ; depth-- {
		text, next := renderToDepth(sections, from, to, depth, maxTokens)
		if next == to {
			return text
		} else if depth <= minLevel {
			return text + fmt.Sprintf("The list goes on: call browse_document with from %d.", next+1)
		}
	}
}

// renderToDepth returns the lines that fit, and the index of the first section that did not.
func renderToDepth(sections []search.Section, from, to, depth, maxTokens int) (text string, next int) {
	var out strings.Builder
	for next = from; next < to; next++ {
		s := sections[next]
		line := fmt.Sprintf("%s[%d] %s (%s", strings.Repeat("  ", s.Level-1), next+1, formatLabel(s.Title), s.FormatPageRange())
		collapsedCount := 0
		if s.Level >= depth {
			collapsedCount = countDescendants(sections, next)
		}
		if collapsedCount > 0 {
			line += fmt.Sprintf("; %d sections inside", collapsedCount)
		}
		if maxTokens -= llm.EstimateTokens(line) + 2; maxTokens < 0 {
			break
		}
		out.WriteString(line + ")\n")
		next += collapsedCount
	}
	return out.String(), min(next, to)
}

// BuildOutlinePrompt returns the system prompt section with the top levels of each document's outline. It returns "" unless
// the mode is PageIndex and there are at most maxDocuments documents.
func BuildOutlinePrompt(ctx context.Context, ix *knowledge.Index, maxTokens int) (string, error) {
	const maxDocuments = 6
	docs := listReadableDocuments(ix)
	if ix.Mode() != knowledge.PageIndex || len(docs) == 0 || len(docs) > maxDocuments {
		return "", nil
	}
	var out strings.Builder
	for _, doc := range docs {
		sections, err := ix.GetOutline(ctx, doc.Name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&out, "The sections of %s:\n%s\n", quoteName(doc.Name), renderOutline(sections, 0, len(sections), maxTokens/len(docs)))
	}
	return "<documents>\n" + strings.TrimSpace(out.String()) + "\n</documents>", nil
}
