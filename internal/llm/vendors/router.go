package vendors

import (
	"context"
	"net/url"
	"strings"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/ollama"
	"roost/internal/llm/remote"
)

const (
	// maxLookupWait is how long a provider's first turn waits for its context size.
	maxLookupWait = time.Second
	// maxOllamaPortWait replaces maxLookupWait for a server on ollamaPort, because a turn that starts before Ollama is
	// detected may be truncated.
	maxOllamaPortWait = 15 * time.Second
	ollamaPort        = "11434"
)

// router selects the API for a provider's calls, and knows the context sizes that its server reports.
type router struct {
	api        remote.API
	ollama     *ollama.Client // nil if the server can't be Ollama
	getSetting func(model string) int
	info       *remote.Lookup[serverInfo] // nil for the kind Ollama
	maxWait    time.Duration
}

type serverInfo struct {
	remote.Listing
	isOllama bool
}

// newRouter returns a router that calls api and takes context sizes from lister, unless the server is Ollama. That is
// detected behind an OpenAI base URL too, because Ollama's OpenAI-compatible API truncates prompts without an error.
func newRouter(s Source, api remote.API, lister remote.Lister, ollamaClient *ollama.Client) *router {
	r := &router{api: api, getSetting: s.GetContextSetting, maxWait: maxLookupWait}
	if s.Kind == Ollama {
		r.ollama = ollamaClient
		return r
	}
	if s.Kind != Google && s.Kind != Anthropic && strings.TrimRight(s.BaseURL, "/") == ollamaClient.GetCompatibleURL() {
		r.ollama = ollamaClient
	}
	if u, err := url.Parse(s.BaseURL); err == nil && u.Port() == ollamaPort {
		r.maxWait = maxOllamaPortWait
	} else if isOpenAIHost(s.GetBaseURL()) {
		r.maxWait = 0 // its listing has no context sizes
	}
	r.info = remote.NewLookup(func(ctx context.Context) (info serverInfo, err error) {
		if info.Listing, err = lister.Collect(ctx); err == nil && r.ollama != nil {
			info.isOllama, err = r.ollama.Detect(ctx, info.Names)
		}
		return info, err
	})
	return r
}

func (r *router) getInfo(ctx context.Context) serverInfo {
	if r.info == nil {
		return serverInfo{isOllama: true}
	}
	return r.info.Peek(ctx, r.maxWait)
}

// callAPI is a remote.API.
func (r *router) callAPI(ctx context.Context, call *remote.Call) (remote.Result, error) {
	if r.ollama != nil && r.getInfo(ctx).isOllama {
		return r.ollama.Chat(ctx, call)
	}
	return r.api(ctx, call)
}

// getContextSize returns the configured size of model, or else the one that the server reports.
func (r *router) getContextSize(ctx context.Context, model string) llm.ContextSize {
	if r.ollama != nil && r.getInfo(ctx).isOllama {
		return r.ollama.GetContextSize(ctx, model, maxLookupWait)
	}
	if setting := r.getSetting(model); setting > 0 {
		return llm.ContextSize{Tokens: setting, Source: llm.ContextFromSetting}
	}
	if listed := r.getInfo(ctx).GetContextSize(model); listed > 0 {
		return llm.ContextSize{Tokens: listed, Source: llm.ContextFromListing}
	}
	return llm.ContextSize{}
}
