package remote

import (
	"context"
	"fmt"
	"slices"

	"roost/internal/llm"
)

// An EmbeddingAPI makes one attempt, with no retry of its own.
type EmbeddingAPI func(ctx context.Context, model string, texts []string, purpose llm.Purpose) ([][]float32, error)

// NewEmbeddingFactory returns a function that creates the named embedding model on api.
func (e Endpoint) NewEmbeddingFactory(api EmbeddingAPI) func(name string) llm.Embedding {
	return func(name string) llm.Embedding { return &embedding{endpoint: e, name: name, api: api} }
}

type embedding struct {
	endpoint Endpoint
	name     string
	api      EmbeddingAPI
}

func (m *embedding) ID() string { return m.endpoint.BaseURL + " " + m.name }

func (m *embedding) Embed(ctx context.Context, texts []string, purpose llm.Purpose) ([][]float32, error) {
	for attempt := 1; ; attempt++ {
		vectors, err := m.api(ctx, m.name, texts, purpose)
		isEmpty := func(vector []float32) bool { return len(vector) == 0 }
		if err == nil && (len(vectors) != len(texts) || slices.ContainsFunc(vectors, isEmpty)) {
			err = fmt.Errorf("it did not return a vector for each of %d texts", len(texts))
		}
		if err == nil {
			return vectors, nil
		}
		// A query is latency-sensitive and its vector is optional, so it is not retried.
		if purpose == llm.ForQuery || attempt == maxAttempts || !waitForRetry(ctx, err, attempt) {
			return nil, m.endpoint.WrapError(ctx, err)
		}
	}
}
