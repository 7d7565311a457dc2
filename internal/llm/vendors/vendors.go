// Package vendors defines the provider kinds, and builds an llm.Provider from a base URL and a key.
package vendors

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/anthropic"
	"roost/internal/llm/gemini"
	"roost/internal/llm/ollama"
	"roost/internal/llm/openai"
	"roost/internal/llm/remote"
	"roost/internal/platform/apperr"
)

// DefaultTimeout is long because a model that is reasoning, or reading a long prompt on a CPU, sends nothing.
const DefaultTimeout = 5 * time.Minute

// Config holds the settings for models. Every field may be empty.
type Config struct {
	Model            string // ROOST_MODEL
	GeminiKey        string // GEMINI_API_KEY
	GeminiBaseURL    string // GOOGLE_GEMINI_BASE_URL
	OpenAIKey        string // OPENAI_API_KEY
	OpenAIBaseURL    string // OPENAI_BASE_URL
	AnthropicKey     string // ANTHROPIC_API_KEY
	AnthropicBaseURL string // ANTHROPIC_BASE_URL
	OllamaKey        string // OLLAMA_API_KEY
	OllamaBaseURL    string // OLLAMA_BASE_URL
	ContextSize      uint   // ROOST_CONTEXT_SIZE: of every model of these providers

	Timeout time.Duration // ROOST_MODEL_TIMEOUT: the idle timeout of a response
}

// Kind identifies the API that a provider implements.
type Kind string

// The kinds. A vendor's kind is also the name of its built-in provider.
const (
	Google     Kind = "google"
	OpenAI     Kind = "openai"
	Anthropic  Kind = "anthropic"
	Ollama     Kind = "ollama"
	Compatible Kind = "compatible" // any server that implements OpenAI's Chat Completions
)

// BaseURL returns the vendor's default base URL, or "" if k is not a vendor.
func (k Kind) BaseURL() string {
	return map[Kind]string{Google: gemini.BaseURL, OpenAI: openai.BaseURL, Anthropic: anthropic.BaseURL}[k]
}

// IsSelfHosted reports whether providers of kind k need a base URL and may have no key.
func (k Kind) IsSelfHosted() bool { return k == Compatible || k == Ollama }

// Source is the configuration from which a provider is built.
type Source struct {
	Name         string
	Kind         Kind
	BaseURL      string // empty for the vendor's default
	Key          string
	KeySetting   string // named in errors when the key is missing or rejected
	DefaultModel string // empty for the vendor's, or the first that a compatible server lists

	// GetContextSetting returns a model's configured context size, or 0. It may be nil.
	GetContextSetting func(model string) int

	isFromEnvironment bool
}

// GetBaseURL returns the base URL that requests go to.
func (s Source) GetBaseURL() string { return cmp.Or(s.BaseURL, s.Kind.BaseURL()) }

// Factory creates providers that share one connection pool.
type Factory struct {
	// BuiltIn holds google, openai and anthropic as the settings describe them, and then ollama if they enable it.
	BuiltIn []Source

	client *http.Client
}

// New checks the settings. It does no I/O.
func New(c Config) (*Factory, error) {
	if err := errors.Join(
		checkURL("GOOGLE_GEMINI_BASE_URL", c.GeminiBaseURL),
		checkURL("OPENAI_BASE_URL", c.OpenAIBaseURL),
		checkURL("ANTHROPIC_BASE_URL", c.AnthropicBaseURL),
		checkURL("OLLAMA_BASE_URL", c.OllamaBaseURL),
	); err != nil {
		return nil, err
	}
	if c.Timeout < 0 {
		return nil, apperr.Invalid.New("ROOST_MODEL_TIMEOUT must be positive.")
	}
	if c.ContextSize != 0 && (c.ContextSize < MinContextSize || c.ContextSize > MaxContextSize) {
		return nil, apperr.Invalid.New("ROOST_CONTEXT_SIZE must be from %d to %d tokens.", MinContextSize, MaxContextSize)
	}
	newSource := func(kind Kind, baseURL, setting, key string) Source {
		key = strings.TrimSpace(key) // one read from a file ends in a newline
		return Source{
			Name: string(kind), Kind: kind, BaseURL: baseURL, Key: key, KeySetting: setting, isFromEnvironment: true,
			GetContextSetting: func(string) int { return int(c.ContextSize) },
		}
	}
	factory := &Factory{client: remote.NewClient(cmp.Or(c.Timeout, DefaultTimeout)), BuiltIn: []Source{
		newSource(Google, c.GeminiBaseURL, "GEMINI_API_KEY", c.GeminiKey),
		newSource(OpenAI, c.OpenAIBaseURL, "OPENAI_API_KEY", c.OpenAIKey),
		newSource(Anthropic, c.AnthropicBaseURL, "ANTHROPIC_API_KEY", c.AnthropicKey),
	}}
	if c.OllamaBaseURL != "" {
		factory.BuiltIn = append(factory.BuiltIn, newSource(Ollama, c.OllamaBaseURL, "OLLAMA_API_KEY", c.OllamaKey))
	}
	return factory, nil
}

// NewProvider does no I/O. A vendor's provider is configured only if it has a key. The kind OpenAI prefers Responses, except
// at OPENAI_BASE_URL, which usually names a local server.
func (m *Factory) NewProvider(s Source) llm.Provider {
	e := remote.Endpoint{Provider: s.Name, BaseURL: s.GetBaseURL(), Key: s.Key, KeySetting: s.KeySetting, Client: m.client}
	e.QuirkCache = remote.NewQuirkCache()
	p := llm.Provider{Name: s.Name, Setting: s.KeySetting}
	if s.GetContextSetting == nil {
		s.GetContextSetting = func(string) int { return 0 }
	}
	ollamaClient := ollama.NewClient(e, s.GetContextSetting)
	var api remote.API
	var lister remote.Lister
	switch {
	case s.Kind == Ollama:
		compatible := e // the same embedding ID as at /v1, so changing a provider's kind keeps its vectors
		compatible.BaseURL = ollamaClient.GetCompatibleURL()
		lister, p.Embedding = ollamaClient.ListModels, compatible.NewEmbeddingFactory(openai.NewEmbeddingAPI(compatible))
	case s.Kind == Google:
		p.DefaultModel, api, lister = gemini.DefaultModel, gemini.NewGenerateAPI(e), gemini.NewModelLister(e)
		p.Embedding = e.NewEmbeddingFactory(gemini.NewEmbeddingAPI(e))
	case s.Kind == Anthropic:
		p.DefaultModel, api, lister = anthropic.DefaultModel, anthropic.NewMessagesAPI(e), anthropic.NewModelLister(e)
	case isOpenAIHost(e.BaseURL):
		p.DefaultModel, api, lister = openai.DefaultModel, openai.NewResponsesAPI(e), openai.NewModelLister(e)
		p.Embedding = e.NewEmbeddingFactory(openai.NewEmbeddingAPI(e))
	default:
		api, lister = openai.NewAPI(e, s.Kind == OpenAI && !s.isFromEnvironment), openai.NewCompatibleModelLister(e)
		p.Embedding = e.NewEmbeddingFactory(openai.NewEmbeddingAPI(e))
	}
	router := newRouter(s, api, lister, ollamaClient)
	sizes := newContextSizes(router.getContextSize)
	p.GetContextSize = sizes.describeSize
	if isVendor := p.DefaultModel != ""; !isVendor || s.Key != "" {
		p.Model = func(name string) llm.Model { return observedModel{e.NewModel(name, router.callAPI), name, sizes} }
	}
	p.DefaultModel, p.List = cmp.Or(s.DefaultModel, p.DefaultModel), e.CacheModelList(lister)
	return p
}

// isOpenAIHost also matches regional hosts, such as eu.api.openai.com.
func isOpenAIHost(baseURL string) bool {
	u, err := url.Parse(baseURL)
	return err == nil && strings.HasSuffix("."+u.Hostname(), ".api.openai.com")
}

// checkURL omits value from its error, since it may contain a password.
func checkURL(setting, value string) error {
	u, err := url.Parse(value)
	if value != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return apperr.Invalid.New("%s must be an http:// or https:// URL.", setting)
	}
	return nil
}
