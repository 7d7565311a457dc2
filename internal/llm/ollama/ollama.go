// Package ollama is the client for Ollama's native API. Unlike Ollama's OpenAI-compatible API, it can set the context size,
// and have a prompt that exceeds it rejected instead of truncated.
package ollama

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"roost/internal/llm"
	"roost/internal/llm/remote"
	"roost/internal/platform/apperr"
	"roost/internal/platform/cache"
)

const (
	// defaultContextSize fits an agent's tools, passages and history. Ollama allocates memory for all of it when it loads
	// a model, so a model's maximum is not a safe default.
	defaultContextSize = 16384

	modelCacheBytes = 1 << 20
	modelEntryBytes = 512
)

// Client is safe for concurrent use.
type Client struct {
	endpoint   remote.Endpoint
	rootURL    string
	getSetting func(model string) int

	mu     sync.Mutex // makes the lookup and insertion of a model atomic
	models *cache.Cache[string, *remote.Lookup[modelInfo]]
}

// NewClient does no I/O. e.BaseURL may end in /v1 or /api. getSetting returns a model's configured context size, or 0.
func NewClient(e remote.Endpoint, getSetting func(model string) int) *Client {
	rootURL := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(e.BaseURL, "/"), "/v1"), "/api")
	models := cache.New(modelCacheBytes, func(name string, _ *remote.Lookup[modelInfo]) int { return len(name) + modelEntryBytes })
	return &Client{endpoint: e, rootURL: rootURL, getSetting: getSetting, models: models}
}

// GetCompatibleURL returns the base URL of the server's OpenAI-compatible API.
func (c *Client) GetCompatibleURL() string { return c.rootURL + "/v1" }

// Detect reports whether the server, whose OpenAI-compatible API listed modelNames, is Ollama. It makes a request only if
// every name has a tag, as Ollama's do.
func (c *Client) Detect(ctx context.Context, modelNames []string) (bool, error) {
	if slices.ContainsFunc(modelNames, func(name string) bool { return !strings.Contains(name, ":") }) {
		return false, nil
	}
	body, err := c.endpoint.Send(ctx, c.rootURL+"/", nil)
	if _, isRejected := errors.AsType[*remote.APIError](err); isRejected {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer body.Close()
	greeting, err := io.ReadAll(io.LimitReader(body, 64))
	return string(greeting) == "Ollama is running", err
}

// ListModels is a remote.Lister. It lists no context sizes, since requests set them.
func (c *Client) ListModels(ctx context.Context, add func(string, int) bool) error {
	var list struct {
		Models []struct {
			Name         string       `json:"name"`
			Capabilities capabilities `json:"capabilities"`
		} `json:"models"`
	}
	if err := c.endpoint.FetchJSON(ctx, c.rootURL+"/api/tags", nil, &list); err != nil {
		return explainUnreachable(err)
	}
	for _, model := range list.Models {
		if len(model.Capabilities) == 0 { // older versions report them only for one model at a time
			info, _ := c.getLookup(model.Name).Get(ctx) // a failure is reported when the model is used
			model.Capabilities = info.capabilities
		}
		if model.Capabilities.mayInclude("completion") && !add(model.Name, 0) {
			break
		}
	}
	return ctx.Err()
}

// GetContextSize returns the num_ctx of requests for model. maxWait is as for remote.Lookup.Peek.
func (c *Client) GetContextSize(ctx context.Context, model string, maxWait time.Duration) llm.ContextSize {
	return c.getLookup(model).Peek(ctx, maxWait).selectContextSize(c.getSetting(model))
}

type capabilities []string

// mayInclude is also true if the server reported no capabilities.
func (c capabilities) mayInclude(name string) bool { return len(c) == 0 || slices.Contains(c, name) }

type modelInfo struct {
	capabilities   capabilities
	maxContextSize int // 0 if unknown
	ownContextSize int // what the Modelfile or the server's configuration specifies, or 0
}

// selectContextSize does not depend on the request, because Ollama reloads a model when num_ctx changes.
func (m modelInfo) selectContextSize(setting int) llm.ContextSize {
	size := llm.ContextSize{Tokens: setting, Source: llm.ContextFromSetting}
	if setting == 0 {
		size = llm.ContextSize{Tokens: max(defaultContextSize, m.ownContextSize), Source: llm.ContextFromOllama}
	}
	size.Tokens = min(size.Tokens, cmp.Or(m.maxContextSize, size.Tokens))
	return size
}

func (c *Client) getLookup(model string) *remote.Lookup[modelInfo] {
	c.mu.Lock()
	defer c.mu.Unlock()
	lookup, ok := c.models.GetIfPresent(model)
	if !ok {
		lookup = remote.NewLookup(func(ctx context.Context) (modelInfo, error) { return c.fetchModelInfo(ctx, model) })
		c.models.Set(model, lookup)
	}
	return lookup
}

var numCtxPattern = regexp.MustCompile(`(?m)^num_ctx\s+(\d{1,9})$`)

func (c *Client) fetchModelInfo(ctx context.Context, model string) (modelInfo, error) {
	var shown struct {
		Capabilities         capabilities   `json:"capabilities"`
		Parameters           string         `json:"parameters"`
		Metadata             map[string]any `json:"model_info"`
		RemoteHost           string         `json:"remote_host"`
		ServingContextLength int            `json:"serving_context_length"`
	}
	if err := c.endpoint.FetchJSON(ctx, c.rootURL+"/api/show", map[string]string{"model": model}, &shown); err != nil {
		return modelInfo{}, err
	}
	architecture, _ := shown.Metadata["general.architecture"].(string)
	maximum, _ := shown.Metadata[architecture+".context_length"].(float64)
	info := modelInfo{capabilities: shown.Capabilities, maxContextSize: max(int(maximum), 0), ownContextSize: shown.ServingContextLength}
	if shown.RemoteHost != "" || strings.HasSuffix(model, ":cloud") || strings.HasSuffix(model, "-cloud") {
		info.ownContextSize = info.maxContextSize // a hosted model uses no local memory
	} else if match := numCtxPattern.FindStringSubmatch(shown.Parameters); match != nil {
		info.ownContextSize, _ = strconv.Atoi(match[1]) // the pattern admits only digits
	}
	return info, nil
}

// explainError adds the remedy to an error from a request for model.
func (c *Client) explainError(err error, model string) error {
	if apiErr, ok := errors.AsType[*remote.APIError](err); ok && apiErr.Status == http.StatusNotFound && strings.HasPrefix(apiErr.Message, "model ") {
		return apperr.Upstream.New("The provider %q has no model %q: run `ollama pull %s` on its server.", c.endpoint.Provider, model, model)
	}
	return explainUnreachable(err)
}

func explainUnreachable(err error) error {
	if !remote.IsUnreachable(err) {
		return err
	}
	// The outer *url.Error holds the URL, which errors must not include.
	return fmt.Errorf("Ollama is unreachable, so start it or check the base URL: %w", errors.Unwrap(err))
}
