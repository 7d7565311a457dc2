package openai

import (
	"context"

	sdk "github.com/openai/openai-go/v4"

	"roost/internal/llm"
	"roost/internal/llm/remote"
)

// NewEmbeddingAPI returns the embeddings API at e. OpenAI accepts 8,192 tokens per text and 300,000 per request.
func NewEmbeddingAPI(e remote.Endpoint) remote.EmbeddingAPI {
	return func(ctx context.Context, model string, texts []string, _ llm.Purpose) ([][]float32, error) {
		service := sdk.NewEmbeddingService(buildRequestOptions(e)...)
		reply, err := service.New(ctx, sdk.EmbeddingNewParams{
			Model: model, Input: sdk.EmbeddingNewParamsInputUnion{OfArrayOfStrings: texts},
		})
		if err != nil || reply == nil {
			return nil, err
		}
		vectors := make([][]float32, len(reply.Data))
		for _, item := range reply.Data {
			if item.Index < 0 || item.Index >= int64(len(vectors)) {
				continue // the missing vector fails the call
			}
			vector := make([]float32, len(item.Embedding.OfFloatArray))
			for i, x := range item.Embedding.OfFloatArray {
				vector[i] = float32(x)
			}
			vectors[item.Index] = vector
		}
		return vectors, nil
	}
}
