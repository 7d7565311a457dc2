package gemini

import (
	"context"

	"google.golang.org/genai"

	"roost/internal/llm"
	"roost/internal/llm/remote"
)

// NewEmbeddingAPI returns the batchEmbedContents API at e, which needs a key. It accepts 100 texts of 2,048 tokens.
func NewEmbeddingAPI(e remote.Endpoint) remote.EmbeddingAPI {
	getService := newServiceGetter(e)
	return func(ctx context.Context, model string, texts []string, purpose llm.Purpose) ([][]float32, error) {
		models, err := getService(model)
		if err != nil {
			return nil, err
		}
		contents := make([]*genai.Content, len(texts))
		for i, text := range texts {
			contents[i] = genai.NewContentFromText(text, genai.RoleUser)
		}
		config := &genai.EmbedContentConfig{TaskType: "RETRIEVAL_DOCUMENT"}
		if purpose == llm.ForQuery {
			config.TaskType = "RETRIEVAL_QUERY"
		}
		reply, err := models.EmbedContent(ctx, model, contents, config)
		if err != nil {
			return nil, err
		}
		var vectors [][]float32
		for _, embedding := range reply.Embeddings {
			if embedding != nil {
				vectors = append(vectors, embedding.Values)
			}
		}
		return vectors, nil
	}
}
