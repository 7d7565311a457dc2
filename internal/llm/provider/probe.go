package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"roost/internal/llm"
)

const (
	probeTimeout   = time.Minute // a local server may have to load the model first
	probeMaxTokens = 16          // the minimum that OpenAI's Responses API accepts
)

// ProbeResult is the result of Registry.Test.
type ProbeResult struct {
	Models  []string
	Problem string // an error message, or empty on success
}

// Test lists a provider's models and, if it has a default model, makes one minimal call. It stores nothing. A server that
// lists no models passes if that call succeeds.
func (r *Registry) Test(ctx context.Context, spec Spec) (ProbeResult, error) {
	s, err := r.buildSource(ctx, spec)
	if err != nil {
		return ProbeResult{}, err
	}
	s.KeySetting = "that it is whole and still valid"
	p := r.newProvider(s)

	models, listErr := p.List(ctx)
	err = listErr
	if s.DefaultModel != "" && !errors.Is(err, llm.ErrKeyRejected) {
		callCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		_, err = p.Model(s.DefaultModel).Generate(callCtx, llm.Request{
			Messages: []llm.Message{{Role: llm.RoleUser, Text: "Say OK."}},
			Options:  map[string]any{"max_tokens": float64(probeMaxTokens)},
		}, nil)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("It took over %.0f seconds.", probeTimeout.Seconds())
		}
	}
	result := ProbeResult{Models: models}
	switch {
	case errors.Is(err, llm.ErrKeyRejected):
		result.Problem = err.Error()
	case err != nil && listErr != nil:
		result.Problem = fmt.Sprint("No list of models came back: check the base URL. ", listErr)
	case err != nil:
		result.Problem = fmt.Sprintf("The model %q did not answer: check its name, or choose another. %v", s.DefaultModel, err)
	case s.DefaultModel == "" && len(models) == 0:
		result.Problem = "The server lists no chat model: load one there, or name one here."
	}
	return result, ctx.Err()
}
