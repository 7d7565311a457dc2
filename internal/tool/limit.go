package tool

import (
	"cmp"
	"context"
)

// MaxResultTokens is the size of one page of results on a model with a large or unknown context size.
const MaxResultTokens = 24_000

type resultLimitKey struct{}

// WithResultLimit returns the context for a call whose result should have at most maxTokens. Zero means MaxResultTokens.
func WithResultLimit(ctx context.Context, maxTokens int) context.Context {
	return context.WithValue(ctx, resultLimitKey{}, maxTokens)
}

// GetResultLimit returns the size, in the tokens of llm.EstimateTokens, by which the Run that received ctx paginates.
func GetResultLimit(ctx context.Context) int {
	maxTokens, _ := ctx.Value(resultLimitKey{}).(int)
	return cmp.Or(maxTokens, MaxResultTokens)
}
