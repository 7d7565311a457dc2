package usage

import (
	"context"
	"time"

	"roost/internal/llm"
)

type scopeKey struct{}

// ChargeEmbeddings returns a context that attributes embedding usage to workspaceID. No user is charged, since all members
// and agents share the vectors.
func ChargeEmbeddings(ctx context.Context, workspaceID string) context.Context {
	return context.WithValue(ctx, scopeKey{}, Scope{WorkspaceID: workspaceID, Purpose: Embedding})
}

// WrapEmbedding is Wrap for an embedding model. The scope comes from ChargeEmbeddings; a call without one is still counted,
// but unattributed.
func (m *Meter) WrapEmbedding(provider, name string, model llm.Embedding) llm.Embedding {
	return &meteredEmbedding{model, m, llm.Choice{Provider: provider, Name: name}}
}

type meteredEmbedding struct {
	llm.Embedding
	meter  *Meter
	choice llm.Choice
}

// Embed estimates the token count, which not every provider reports. A rejected call uses no tokens.
func (m *meteredEmbedding) Embed(ctx context.Context, texts []string, purpose llm.Purpose) ([][]float32, error) {
	s, _ := ctx.Value(scopeKey{}).(Scope)
	s.Purpose = Embedding
	if err := m.meter.authorizeCall(ctx, s, m.choice); err != nil {
		return nil, err
	}
	startTime, a := time.Now(), Amount{Calls: 1}
	vectors, err := m.Embedding.Embed(ctx, texts, purpose)
	if err == nil || ctx.Err() != nil {
		a.UnreportedCalls = 1
		for _, text := range texts {
			a.PromptTokens += int64(llm.EstimateTokens(text))
		}
	}
	m.meter.recordCall(s, m.choice, a, Call{Usage: llm.Usage{Prompt: a.PromptTokens}, Duration: time.Since(startTime), Err: err})
	return vectors, err
}
