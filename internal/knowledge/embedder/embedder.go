// Package embedder provides embeddings from a provider or from the built-in model, which it downloads and loads on demand.
package embedder

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
)

// Embedder turns texts into vectors. It is safe for concurrent use.
type Embedder interface {
	Traits() Traits
	// WaitUntilReady returns once Embed can be called, which may take a download. It fails only if ctx ends.
	WaitUntilReady(ctx context.Context) error
	// GetWaitReason returns a message on what WaitUntilReady is waiting for, or "" if nothing.
	GetWaitReason() string
	// Embed returns a vector for each of at most Traits.BatchSize texts.
	Embed(ctx context.Context, texts []string, purpose llm.Purpose) ([][]float32, error)
	// Close must be called after all other calls have returned.
	Close()
}

// Traits are the constant properties of an embedder.
type Traits struct {
	ID          string // vectors can be compared only if this is the same
	EnglishOnly bool
	Local       bool // it runs on this machine's CPUs
	BatchSize   int  // texts in one call
	Concurrency int  // calls at once
}

// Config holds the settings for embedding.
type Config struct {
	Name     string // ROOST_EMBEDDER: "" for the built-in model, "off", or provider/model
	Dir      string // ROOST_EMBEDDER_DIR: a directory with the built-in model, which is then not downloaded
	Float32  bool   // ROOST_EMBEDDER_FLOAT32
	Endpoint string // HF_ENDPOINT
	CacheDir string

	Providers *llm.Providers
	Log       *slog.Logger
	// Meter, if set, wraps a provider's model. The built-in one costs nothing.
	Meter func(provider, name string, model llm.Embedding) llm.Embedding
}

// New returns the embedder that c names, which is nil for "off". It neither downloads nor loads a model.
func New(c Config) (Embedder, error) {
	switch c.Name {
	case "off":
		return nil, nil
	case "":
		return newBuiltIn(c)
	}
	provider, model, _ := strings.Cut(c.Name, "/")
	if provider == "" || model == "" {
		return nil, apperr.Invalid.New(`ROOST_EMBEDDER must be empty, "off" or provider/model, and is %q.`, c.Name)
	}
	embedding, err := c.Providers.GetEmbeddingModel(provider, model)
	if err != nil {
		return nil, apperr.Invalid.New("ROOST_EMBEDDER cannot be used. %w", err)
	}
	if c.Meter != nil {
		embedding = c.Meter(provider, model, embedding)
	}
	return hosted{embedding}, nil
}

// IsFailure reports whether err from Embed is a failure of the embedder, not a pending download or one caller's budget
// limit.
func IsFailure(err error) bool {
	return err != nil && !errors.Is(err, ErrNotDownloaded) && apperr.KindOf(err) != apperr.OverBudget
}

// hosted is a provider's model, which is assumed to be multilingual.
type hosted struct{ llm.Embedding }

// Traits has a batch that every server takes: OpenAI allows 2,048 texts, Gemini 100 and text-embeddings-inference 32.
func (h hosted) Traits() Traits { return Traits{ID: h.ID(), BatchSize: 32, Concurrency: 4} }

func (hosted) WaitUntilReady(context.Context) error { return nil }
func (hosted) GetWaitReason() string                { return "" }
func (hosted) Close()                               {}
