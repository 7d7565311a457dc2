package openai

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"math"
	"regexp"
	"strings"

	sdk "github.com/openai/openai-go/v4"

	"roost/internal/llm/remote"
	"roost/internal/platform/jsonopt"
)

// The model list has no capability data, so non-chat models are identified by name.
const (
	nonChatPattern       = `(?i)^$|embed|rerank|whisper|\btts\b`
	openAINonChatPattern = nonChatPattern + `|audio|realtime|transcribe|image|dall-e|sora|moderation|search-|instruct|davinci|babbage`
)

// NewCompatibleModelLister lists the chat models of a compatible server.
func NewCompatibleModelLister(e remote.Endpoint) remote.Lister {
	return newFilteredLister(e, nonChatPattern)
}

// NewModelLister lists the chat models of OpenAI itself.
func NewModelLister(e remote.Endpoint) remote.Lister {
	return newFilteredLister(e, openAINonChatPattern)
}

func newFilteredLister(e remote.Endpoint, pattern string) remote.Lister {
	return func(ctx context.Context, add func(string, int) bool) error {
		excluded := regexp.MustCompile(pattern)
		service := sdk.NewModelService(buildRequestOptions(e)...)
		pages := service.ListAutoPaging(ctx)
		var lmStudioSizes map[string]int
		for pages.Next() {
			model := pages.Current()
			if model.OwnedBy == lmStudioOwner && lmStudioSizes == nil {
				lmStudioSizes = fetchLMStudioSizes(ctx, e)
			}
			if !excluded.MatchString(model.ID) && !add(model.ID, cmp.Or(lmStudioSizes[model.ID], parseContextSize(model.RawJSON()))) {
				break
			}
		}
		return pages.Err()
	}
}

// parseContextSize returns the context size in an entry of a model list, or 0. Each server has its own field for it.
func parseContextSize(entry string) int {
	var fields map[string]any
	_ = json.Unmarshal([]byte(entry), &fields, jsonopt.Lenient) // the SDK has parsed it
	meta, _ := fields["meta"].(map[string]any)
	for _, value := range []any{
		meta["n_ctx"],                // llama.cpp; its n_ctx_train is the model's maximum, not the size being served
		fields["max_model_len"],      // vLLM
		fields["context_length"],     // OpenRouter
		fields["context_window"],     // Groq
		fields["max_context_length"], // Mistral
		fields["max_input_tokens"],   // LiteLLM
	} {
		if size, _ := value.(float64); size >= 1 && size <= math.MaxInt32 {
			return int(size)
		}
	}
	return 0
}

// lmStudioOwner is the owned_by of every model in LM Studio's list, which has no context sizes.
const lmStudioOwner = "organization_owner"

// fetchLMStudioSizes returns the context sizes of the loaded models from LM Studio's own API, or none if that fails.
func fetchLMStudioSizes(ctx context.Context, e remote.Endpoint) map[string]int {
	var list struct {
		Data []struct {
			ID   string `json:"id"`
			Size int    `json:"loaded_context_length"`
		} `json:"data"`
	}
	sizes := map[string]int{}
	if root, ok := strings.CutSuffix(strings.TrimRight(e.BaseURL, "/"), "/v1"); ok && e.FetchJSON(ctx, root+"/api/v0/models", nil, &list) == nil {
		for _, model := range list.Data {
			sizes[model.ID] = model.Size
		}
	}
	return sizes
}
