package memory_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"roost/internal/knowledge/embedder"
	"roost/internal/llm"
	"roost/internal/llm/usage"
	"roost/internal/memory"
	"roost/internal/memory/memorytest"
)

type hostedEmbedder struct{ catEmbedder }

func (*hostedEmbedder) ID() string { return "pets" }

type meteredEmbedder struct {
	embedder.Embedder
	model llm.Embedding
}

func (m meteredEmbedder) Embed(ctx context.Context, texts []string, purpose llm.Purpose) ([][]float32, error) {
	return m.model.Embed(ctx, texts, purpose)
}

func TestRecallIsChargedToWorkspaceAndUsesKeywordsAtBudgetLimit(t *testing.T) {
	s, model := memorytest.Open(t), &hostedEmbedder{}
	meter := must(usage.Open(t.Context(), usage.Config{DB: s.DB, Now: func() time.Time { return testTime }}))
	s.Embedder = meteredEmbedder{model, meter.WrapEmbedding("acme", "pets", model)}
	scope := s.NewScope("ada")
	for i := range 20 {
		s.Observe(scope, []memory.Observation{{Content: fmt.Sprint("Note ", i)}})
	}
	s.Observe(scope, []memory.Observation{{Content: "Has a cat"}})

	if err := meter.SetBudgetLimit(t.Context(), usage.Cap{Kind: usage.Workspace, Tokens: new(int64(0))}); err != nil {
		t.Fatal(err)
	}
	assertFound(t, s, scope, memory.Query{Text: "feline"})
	assertFound(t, s, scope, memory.Query{Text: "cat"}, "Has a cat")
	if err := meter.RemoveBudgetLimit(t.Context(), usage.Workspace, ""); err != nil {
		t.Fatal(err)
	}
	assertFound(t, s, scope, memory.Query{Text: "feline"}, "Has a cat")

	report := must(meter.BuildReport(t.Context(), usage.Payer{Kind: usage.Workspace, ID: scope.Workspace}, usage.GetMonth(testTime)))
	if report.Total.Calls != 4 {
		t.Errorf("expected 4 calls (one query and three batches), got %+v", report.Total)
	}
}
