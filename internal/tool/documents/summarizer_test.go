package documents

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

type modelFunc func(context.Context, llm.Request) (string, error)

func (f modelFunc) Generate(ctx context.Context, request llm.Request, _ func(llm.Delta)) (llm.Reply, error) {
	text, err := f(ctx, request)
	return llm.Reply{Message: llm.Message{Text: text}}, err
}

func buildPages(pageCount int, filler string) (pages []search.Passage) {
	for n := 1; n <= pageCount; n++ {
		pages = append(pages, search.Passage{Filename: "a.pdf", Page: n, ChunkID: fmt.Sprint(n), Text: fmt.Sprintf("%s F%d", filler, n)})
	}
	return pages
}

func TestSummaryCoversEveryPage(t *testing.T) {
	const pageCount = 40
	factPattern := regexp.MustCompile(`F\d+`)
	for name, test := range map[string]struct {
		actualSize, knownSize, statedSize int
		filler                            string
	}{
		"4k":                      {4096, 4096, 4096, strings.Repeat("word ", 600)},
		"4k, pages over a part":   {4096, 4096, 4096, strings.Repeat("語", 3000)},
		"16k from the rejection":  {16_384, 0, 16_384, strings.Repeat("word ", 600)},
		"8k that is never stated": {8192, 0, 0, strings.Repeat("word ", 600)},
	} {
		t.Run(name, func(t *testing.T) {
			var activeCalls atomic.Int64
			summarizer := &Summarizer{ContextSize: test.knownSize, Model: modelFunc(func(_ context.Context, request llm.Request) (string, error) {
				defer activeCalls.Add(-1)
				if activeCalls.Add(1) > maxConcurrentSummaryCalls {
					t.Error("too many concurrent calls")
				}
				if request.EstimateTokens() > test.actualSize*3/4 {
					if test.knownSize > 0 {
						t.Errorf("a request has %d tokens", request.EstimateTokens())
					}
					return "", &llm.TooLongError{ContextSize: test.statedSize}
				}
				return strings.Join(factPattern.FindAllString(request.Messages[0].Text, -1), " ") + strings.Repeat(" and", 50), nil
			})}
			excerpt, err := summarizer.QuoteOrSummarize(t.Context(), buildPages(pageCount, test.filler), 1000)
			facts := factPattern.FindAllString(excerpt.Text, -1)
			if err != nil || len(facts) != pageCount || llm.EstimateTokens(excerpt.Text) > 1000 || len(excerpt.Sources) < 2 {
				t.Errorf("got %v, %d facts and %d sources in %q", err, len(facts), len(excerpt.Sources), excerpt.Text)
			}
		})
	}
}

func TestSummaryIsBounded(t *testing.T) {
	pages := buildPages(maxSummaryParts+10, strings.Repeat("word ", 1500))
	summarizer := &Summarizer{ContextSize: 4096, Model: modelFunc(func(context.Context, llm.Request) (string, error) {
		return strings.Repeat("verbose ", 1000), nil
	})}
	excerpt, err := summarizer.Summarize(t.Context(), pages, 1000)
	if err != nil || !strings.Contains(excerpt.Text, fmt.Sprint("only the start of the text, up to page ", maxSummaryParts+1)) {
		t.Errorf("got %v and %q", err, excerpt.Text)
	}
	if _, err := summarizer.Summarize(t.Context(), pages, 1000); !strings.Contains(fmt.Sprint(err), "at most 400 model calls") {
		t.Errorf("a second summary in the turn returned %v", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	summarizer = &Summarizer{ContextSize: 4096, Model: modelFunc(func(context.Context, llm.Request) (string, error) {
		cancel()
		return "notes", nil
	})}
	if _, err := summarizer.Summarize(ctx, pages, 1000); !errors.Is(err, context.Canceled) || summarizer.callCount.Load() > maxConcurrentSummaryCalls {
		t.Errorf("after cancellation, got %v and %d calls", err, summarizer.callCount.Load())
	}
}

type truncatedModel struct{}

func (truncatedModel) Generate(context.Context, llm.Request, func(llm.Delta)) (llm.Reply, error) {
	return llm.Reply{Message: llm.Message{Text: "The first"}, Finish: llm.FinishLength}, nil
}

func TestTruncatedNotesAreMarked(t *testing.T) {
	excerpt, err := (&Summarizer{Model: truncatedModel{}}).Summarize(t.Context(), buildPages(2, "word"), 1000)
	if err != nil || !strings.Contains(excerpt.Text, "The first [These notes are cut here.]") {
		t.Errorf("got %v and %q", err, excerpt.Text)
	}
}
