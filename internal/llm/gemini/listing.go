package gemini

import (
	"context"
	"slices"
	"strings"

	"roost/internal/llm/remote"
)

// NewModelLister lists the models at e that generate content, except text-to-speech models.
func NewModelLister(e remote.Endpoint) remote.Lister {
	getService := newServiceGetter(e)
	return func(ctx context.Context, add func(string, int) bool) error {
		models, err := getService(DefaultModel)
		if err != nil {
			return err
		}
		for model, err := range models.All(ctx) {
			if err != nil {
				return err
			}
			isChatModel := slices.Contains(model.SupportedActions, "generateContent") && !strings.Contains(model.Name, "-tts")
			if isChatModel && !add(strings.TrimPrefix(model.Name, "models/"), int(model.InputTokenLimit)) {
				break
			}
		}
		return nil
	}
}
