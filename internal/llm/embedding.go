package llm

import (
	"context"

	"roost/internal/platform/apperr"
)

// Purpose says whether a text is a document or a query, for models that embed them differently.
type Purpose int

// The purposes.
const (
	ForDocument Purpose = iota
	ForQuery
)

// Embedding is a provider's embedding model. It is safe for concurrent use.
type Embedding interface {
	// ID uniquely identifies the model, even if two servers use the same model name.
	ID() string
	// Embed returns a vector for each text, in one request.
	Embed(ctx context.Context, texts []string, purpose Purpose) ([][]float32, error)
}

// GetEmbeddingModel returns a provider's embedding model, without doing any I/O.
func (ps *Providers) GetEmbeddingModel(provider, model string) (Embedding, error) {
	p, err := ps.findProvider(provider)
	switch {
	case err != nil:
		return nil, err
	case p.Embedding == nil:
		return nil, apperr.Invalid.New("The provider %q has no embedding models.", p.Name)
	case p.Model == nil:
		return nil, apperr.Unavailable.New("The provider %q is not configured: set %s.", p.Name, p.Setting)
	}
	return p.Embedding(model), nil
}
