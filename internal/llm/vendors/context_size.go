package vendors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/cache"
)

const (
	// MinContextSize is the smallest size that can be configured or estimated.
	MinContextSize = 2048
	// MaxContextSize is the largest size that can be configured.
	MaxContextSize = 100_000_000

	learnedSizeTTL    = time.Hour // a server may be restarted with a larger context
	learnedCacheBytes = 1 << 20
	learnedEntryBytes = 128
)

// contextSizes selects the context sizes of one provider's models. What it learns is only a cache: another server learns
// the same from one rejected request.
type contextSizes struct {
	// getReported returns the size without what rejections showed.
	getReported func(ctx context.Context, model string) llm.ContextSize
	learned     *cache.Cache[string, learnedSize]
}

type learnedSize struct {
	llm.ContextSize
	expiresAt time.Time
}

func newContextSizes(getReported func(context.Context, string) llm.ContextSize) *contextSizes {
	learned := cache.New(learnedCacheBytes, func(model string, _ learnedSize) int { return len(model) + learnedEntryBytes })
	return &contextSizes{getReported: getReported, learned: learned}
}

func (s *contextSizes) describeSize(ctx context.Context, model string) llm.ContextSize {
	reported, learned := s.getReported(ctx, model), s.getLearned(model)
	// Ollama's size is the num_ctx of the request, so its rejection shows only that one prompt was underestimated.
	isEstimateRefuted := learned.Source == llm.ContextFromEstimate &&
		(reported.Source == llm.ContextFromOllama || reported.Tokens > 0 && learned.Tokens >= reported.Tokens)
	if reported.Source == llm.ContextFromSetting || isEstimateRefuted {
		return reported
	}
	return cmp.Or(learned, reported)
}

func (s *contextSizes) getLearned(model string) llm.ContextSize {
	if size, ok := s.learned.GetIfPresent(model); ok && time.Now().Before(size.expiresAt) {
		return size.ContextSize
	}
	return llm.ContextSize{}
}

// recordRejection learns the size that rejection states, or else an upper bound from the size of req.
func (s *contextSizes) recordRejection(model string, req llm.Request, rejection *llm.TooLongError) {
	size := llm.ContextSize{Tokens: rejection.ContextSize, Source: llm.ContextFromRejection}
	if size.Tokens <= 0 {
		if rejection.PromptTokens == 0 && slices.ContainsFunc(req.Messages, hasImages) {
			return // the request may have exceeded a limit on bytes, which says nothing about tokens
		}
		requestTokens := cmp.Or(rejection.PromptTokens, req.EstimateTokens())
		if options, _ := llm.ParseOptions(req.Options); options.MaxTokens != nil { // Generate has validated them
			requestTokens += int(*options.MaxTokens)
		}
		if requestTokens < MinContextSize {
			return // no model's context is that small, so the rejection has another cause
		}
		// A bound just below the request would take many rejections to converge.
		size = llm.ContextSize{Tokens: max(requestTokens*3/4, MinContextSize), Source: llm.ContextFromEstimate}
		if known := s.getLearned(model); known.Source == llm.ContextFromRejection || known.Tokens > 0 && known.Tokens <= size.Tokens {
			return
		}
	}
	s.learned.Set(model, learnedSize{size, time.Now().Add(learnedSizeTTL)})
}

func hasImages(m llm.Message) bool {
	return len(m.Images) > 0 || slices.ContainsFunc(m.Results, func(r llm.ToolResult) bool { return len(r.Images) > 0 })
}

// observedModel updates sizes from the outcome of each call.
type observedModel struct {
	model llm.Model
	name  string
	sizes *contextSizes
}

func (m observedModel) Generate(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	reply, err := m.model.Generate(ctx, req, onDelta)
	if errors.Is(err, llm.ErrTooLong) {
		rejection, _ := errors.AsType[*llm.TooLongError](err)
		m.sizes.recordRejection(m.name, req, cmp.Or(rejection, &llm.TooLongError{}))
	} else if learned := m.sizes.getLearned(m.name); learned.Tokens > 0 && reply.Usage.Prompt > int64(learned.Tokens) {
		m.sizes.learned.Invalidate(m.name) // the model accepted a larger prompt
	}
	return reply, err
}
