package llm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"roost/internal/platform/apperr"
)

// ErrNoProvider is what Resolve returns on a server where no provider is configured.
var ErrNoProvider = errors.New("no model provider is configured")

// Provider is a named source of models.
type Provider struct {
	Name    string // holds no slash
	Setting string // the setting that configures it

	// DefaultModel is used by agents that specify no model. If it is empty, the first result of List is used.
	DefaultModel string
	// List returns the names of the provider's chat models. The caller must not modify the result.
	List func(ctx context.Context) ([]string, error)
	// Model returns the named model without doing any I/O. It is nil for a provider that is known but not configured.
	Model func(name string) Model
	// Embedding returns the named embedding model without doing any I/O. It is nil for a provider that has none.
	Embedding func(name string) Embedding
	// GetContextSize returns the named model's context size from a cache. It may be nil.
	GetContextSize func(ctx context.Context, name string) ContextSize
}

// ContextSize is a model's context size and its source. The zero value is an unknown size.
type ContextSize struct {
	Tokens int
	Source ContextSource
}

// ContextSource says where a context size came from.
type ContextSource string

// The sources, in order of precedence.
const (
	ContextFromSetting   ContextSource = "setting"
	ContextFromRejection ContextSource = "rejection" // the provider stated it when it rejected a request
	ContextFromEstimate  ContextSource = "estimate"  // an upper bound, from the size of a rejected request
	ContextFromListing   ContextSource = "listing"
	ContextFromOllama    ContextSource = "ollama" // the num_ctx that requests to Ollama set by default
)

// Choice is a resolved model reference.
type Choice struct {
	Provider, Name string
	Model          Model

	getContextSize func(ctx context.Context, name string) ContextSize
}

// GetContextSize returns the number of tokens that a request and its reply may total, or 0 if it is unknown. The result
// can change after Generate returns a TooLongError.
func (c Choice) GetContextSize(ctx context.Context) int { return c.DescribeContextSize(ctx).Tokens }

// DescribeContextSize is GetContextSize with the size's source.
func (c Choice) DescribeContextSize(ctx context.Context) ContextSize {
	if c.getContextSize == nil {
		return ContextSize{}
	}
	return c.getContextSize(ctx, c.Name)
}

// Providers is a server's providers, in order of preference. It is safe for concurrent use. The zero value is empty.
//
// A model reference is "provider/name", "provider" for its default model, "/name" for that model on the default provider,
// or "" for both defaults. A name may contain slashes.
type Providers struct {
	defaultProvider, defaultModel string

	mu        sync.RWMutex
	providers []Provider
	preferred string
}

// NewProviders returns a set that resolves the empty reference to defaultRef, the value of ROOST_MODEL.
func NewProviders(defaultRef string, providers ...Provider) (*Providers, error) {
	ps := &Providers{providers: slices.Clone(providers)}
	if err := ps.CheckReference(defaultRef); err != nil {
		return nil, apperr.Invalid.New("ROOST_MODEL must be provider/model. %w", err)
	}
	ps.defaultProvider, ps.defaultModel, _ = strings.Cut(defaultRef, "/")
	return ps, nil
}

// Replace swaps the set atomically; in-flight calls keep their model. Unless ROOST_MODEL names a provider, preferred
// becomes the default. It must be a configured provider's name, or empty.
func (ps *Providers) Replace(preferred string, providers ...Provider) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.preferred, ps.providers = preferred, slices.Clone(providers)
}

// GetDefaultProvider returns the provider for references that omit one, or "google" if none is configured.
func (ps *Providers) GetDefaultProvider() string {
	first := cmp.Or(ps.ListConfigured()...)
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	return cmp.Or(ps.defaultProvider, ps.preferred, first, "google")
}

// ListConfigured returns the names of the configured providers, in order of preference.
func (ps *Providers) ListConfigured() []string {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	var names []string
	for _, p := range ps.providers {
		if p.Model != nil {
			names = append(names, p.Name)
		}
	}
	return names
}

// CheckReference returns an error if ref names an unknown provider. A known but unconfigured one is accepted.
func (ps *Providers) CheckReference(ref string) error {
	provider, _, _ := strings.Cut(ref, "/")
	if provider == "" {
		return nil
	}
	_, err := ps.findProvider(provider)
	return err
}

// Resolve returns the model that ref identifies. It never substitutes one provider for another.
func (ps *Providers) Resolve(ctx context.Context, ref string) (Choice, error) {
	if len(ps.ListConfigured()) == 0 {
		return Choice{}, ErrNoProvider
	}
	provider, name, _ := strings.Cut(ref, "/")
	p, err := ps.findConfiguredProvider(cmp.Or(provider, ps.GetDefaultProvider()))
	if err != nil {
		return Choice{}, err
	}
	if name = cmp.Or(name, ps.GetDefaultModel(p.Name)); name == "" {
		modelNames, err := p.List(ctx)
		if err != nil {
			return Choice{}, err
		} else if len(modelNames) == 0 {
			return Choice{}, apperr.Upstream.New("The provider %q lists no chat model: name one.", p.Name)
		}
		name = modelNames[0]
	}
	return Choice{Provider: p.Name, Name: name, Model: p.Model(name), getContextSize: p.GetContextSize}, nil
}

// GetDefaultModel returns the default model of provider, or "" if its models must be listed to find it.
func (ps *Providers) GetDefaultModel(provider string) string {
	if ps.defaultModel != "" && provider == ps.GetDefaultProvider() {
		return ps.defaultModel
	}
	p, _ := ps.findProvider(provider)
	return p.DefaultModel
}

// ListModels returns the names of provider's chat models. The caller must not modify the result.
func (ps *Providers) ListModels(ctx context.Context, provider string) ([]string, error) {
	p, err := ps.findConfiguredProvider(provider)
	if err != nil {
		return nil, apperr.NotFound.New("%w", err)
	}
	return p.List(ctx)
}

func (ps *Providers) findConfiguredProvider(name string) (Provider, error) {
	p, err := ps.findProvider(name)
	if err != nil || p.Model != nil {
		return p, err
	}
	return p, apperr.Unavailable.New("The provider %q is not configured: add it under Providers, set %s, or use one that is: %s.",
		p.Name, p.Setting, cmp.Or(strings.Join(ps.ListConfigured(), ", "), "none yet"))
}

func (ps *Providers) findProvider(name string) (Provider, error) {
	ps.mu.RLock()
	defer ps.mu.RUnlock()
	var names []string
	for _, p := range ps.providers {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Provider{}, apperr.Invalid.New("Unknown provider %q. The providers are: %s.", name, strings.Join(names, ", "))
}
