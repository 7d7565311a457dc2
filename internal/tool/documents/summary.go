package documents

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"roost/internal/knowledge"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/tool"
)

// Patterns that detect a summary request. A missed request still gets its passages, and the model can call read_document.
var (
	summaryPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\pL*(?:summar|zusammen|r[ée]sum[eéaio]|riass|samenvat|sammanfatt|резюм|لخص|تلخيص)\pL*|` +
			`\b(?:tl;?dr|recap|gist|synopsis|overview|takeaways|(?:main|key) (?:points|ideas|findings))\b|\babout\W*$|` +
			`总结|總結|概括|摘要|要約`)
	})
	stopWordPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[aisl]|i[nst]|of|to|me|my|up|do|ce|le|la|el|il|un|the|and|for|you|can|are|all|its|one|` +
			`two|few|our|das|den|die|eine?|mir|moi|les|por|(?:document|dokument|documento|file|fichier|datei|` +
			`pdf|paper|report|article|text|book|manual|attachment|upload|content|sentence|bullet|point|paragraph)[se]?|please|` +
			`bitte|fasse?|favor|plaît|this|that|these|those|them|diese[nrs]?|cette|este|esta|quest[oa]|could|would|will|give|` +
			`write|make|provide|want|need|like|what|with|whole|entire|full|everything|short|brief|briefly|quick|quickly|` +
			`detailed|detail|executive|attached|uploaded|just|three|five|thanks|[请請一下这這个個份篇文档檔件書书をこのしてください]+)$`)
	})
)

// IsSummaryRequest reports whether message is a short request for a summary of anything.
func IsSummaryRequest(message string) bool {
	const maxRequestBytes = 300
	return len(message) <= maxRequestBytes && summaryPattern().MatchString(strings.ToLower(message))
}

// SelectForSummary returns the documents that message asks to summarize in full ("Summarise this"): those that it names, or
// else all. It returns none if message has a specific topic ("Summarise the leave policy").
func SelectForSummary(ix *knowledge.Index, message string) []knowledge.Document {
	if !IsSummaryRequest(message) {
		return nil
	}
	message = strings.ToLower(message)
	readableDocs := listReadableDocuments(ix)
	matched, message := findMentionedDocuments(readableDocs, message)
	words := strings.FieldsFunc(summaryPattern().ReplaceAllString(message, " "), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	switch {
	case slices.ContainsFunc(words, func(word string) bool { return !stopWordPattern().MatchString(word) }):
		return nil
	case matched != nil:
		return matched
	}
	return readableDocs
}

// findMentionedDocuments returns the documents named in the lower-case message, and message without those names. The
// longest alias wins, so that "report.pdf" does not also match report.docx.
func findMentionedDocuments(docs []knowledge.Document, message string) (matched []knowledge.Document, remainder string) {
	docsByAlias := map[string][]knowledge.Document{}
	for _, doc := range docs {
		name := strings.ToLower(path.Base(doc.Name))
		for _, alias := range slices.Compact([]string{name, strings.TrimSuffix(name, path.Ext(name))}) {
			if strings.Contains(message, alias) {
				docsByAlias[alias] = append(docsByAlias[alias], doc)
			}
		}
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, alias := range slices.SortedFunc(maps.Keys(docsByAlias), longestFirst) {
		mention := regexp.MustCompile(`(^|[^\pL\d])` + regexp.QuoteMeta(alias) + `($|[^\pL\d])`)
		if remainder := mention.ReplaceAllString(message, " "); remainder != message {
			matched, message = append(matched, docsByAlias[alias]...), remainder
		}
	}
	return matched, message
}

// ReadFullText returns docs in about maxTokens: their text if it fits, and otherwise notes on it.
func ReadFullText(ctx context.Context, ix *knowledge.Index, docs []knowledge.Document, summarizer *Summarizer, maxTokens int) (Excerpt, error) {
	// No further document is started after this many tokens, so that "Summarise this" does not read a whole library.
	const maxLibraryTokens = 100_000
	var pages []search.Passage
	tokens, statement := 0, ""
	for i, doc := range docs {
		if tokens > maxLibraryTokens {
			statement = fmt.Sprintf("\nThis omits the last %d documents, from %s on. Say so, or call read_document with summarize for "+
				"those that you need.", len(docs)-i, quoteName(doc.Name))
			break
		}
		docPages, docTokens, err := readPages(ctx, ix, doc.Name, 1, doc.Pages)
		if err != nil {
			return Excerpt{}, err
		}
		pages, tokens = append(pages, docPages...), tokens+docTokens
	}
	excerpt, err := summarizer.QuoteOrSummarize(ctx, pages, maxTokens-llm.EstimateTokens(statement))
	excerpt.Text += statement
	return excerpt, err
}

// QuoteOrSummarize returns pages verbatim if they fit in maxTokens. Otherwise it quotes the leading files that fit in half
// of maxTokens, and summarizes the others.
func (s *Summarizer) QuoteOrSummarize(ctx context.Context, pages []search.Passage, maxTokens int) (Excerpt, error) {
	if _, count := FitPassages(pages, maxTokens); count == len(pages) {
		return Excerpt{RenderPassages(pages), pages}, nil
	}
	_, count := FitPassages(pages, maxTokens/2)
	for count > 0 && pages[count-1].Filename == pages[count].Filename {
		count--
	}
	quoted := RenderPassages(pages[:count])
	notes, err := s.Summarize(ctx, pages[count:], maxTokens-llm.EstimateTokens(quoted))
	return Excerpt{strings.TrimSpace(quoted + "\n" + notes.Text), slices.Concat(pages[:count], notes.Sources)}, err
}

// readPages returns the pages from and to, inclusive, and their size. It stops early, with more than one summary can
// cover.
func readPages(ctx context.Context, ix *knowledge.Index, name string, from, to int) (pages []search.Passage, tokens int, err error) {
	for n := from; n <= to && tokens <= maxSummaryTokens; n++ {
		page, err := ix.Read(ctx, name, n, n)
		if err != nil {
			return nil, 0, err
		}
		pages, tokens = append(pages, page...), tokens+estimatePassageTokens(page[0])
	}
	return pages, tokens, nil
}

func summarizeRange(ctx context.Context, ix *knowledge.Index, summarizer *Summarizer, args readArgs) (tool.Result, error) {
	from, to := cmp.Or(args.FromPage, 1), cmp.Or(args.ToPage, math.MaxInt)
	if _, err := ix.Read(ctx, args.File, from, min(from, to)); err != nil { // validates the arguments
		return tool.Result{}, err
	}
	pages, _, err := readPages(ctx, ix, args.File, from, min(to, getPageCount(ix, args.File)))
	if err != nil {
		return tool.Result{}, err
	}
	excerpt, err := summarizer.QuoteOrSummarize(ctx, pages, tool.GetResultLimit(ctx))
	return tool.Result{Output: excerpt.Text, Sources: excerpt.Sources}, err
}

func listReadableDocuments(ix *knowledge.Index) []knowledge.Document {
	return slices.DeleteFunc(ix.Documents(), func(doc knowledge.Document) bool { return doc.State != knowledge.Ready })
}
