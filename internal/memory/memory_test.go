package memory_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/embedder"
	"roost/internal/llm"
	"roost/internal/memory"
	"roost/internal/memory/memorytest"
	"roost/internal/platform/db"
)

var testTime = time.Date(2026, time.May, 8, 12, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func withOwner(scope memory.Scope, owner, mode string) memory.Scope {
	scope.Owner, scope.Mode = owner, mode
	return scope
}

func assertFound(t *testing.T, s memorytest.Store, scope memory.Scope, q memory.Query, expected ...string) {
	t.Helper()
	q.Limit, q.Messages = 10, true
	var actual []string
	for _, hit := range s.MustSearch(scope, q) {
		actual = append(actual, hit.Content)
	}
	if slices.Sort(actual); !slices.Equal(actual, expected) {
		t.Errorf("%s in mode %q found %q, expected %q", scope.Owner, scope.Mode, actual, expected)
	}
}

func TestRecallRespectsVisibility(t *testing.T) {
	s, ctx, query := memorytest.Open(t), t.Context(), memory.Query{Text: "tea"}
	scope := s.NewScope("ada")
	s.InsertSession(scope, testTime, "tea message")
	personal := must(s.Remember(ctx, scope, "", "tea personal"))
	must(s.Remember(ctx, withOwner(scope, "ada", "shared"), "", "tea shared"))
	must(s.Publish(ctx, scope, "tea workspace"))
	s.Observe(withOwner(scope, "ada", "off"), []memory.Observation{{Content: "tea off"}})
	s.Observe(withOwner(scope, "bob", "shared"), nil, personal)
	s.Observe(withOwner(scope, "ada", "shared"), nil, personal)

	assertFound(t, s, scope, query, "tea message", "tea personal", "tea shared", "tea workspace")
	assertFound(t, s, withOwner(scope, "bob", ""), query, "tea workspace")
	assertFound(t, s, withOwner(scope, "bob", "shared"), query, "tea shared", "tea workspace")
	assertFound(t, s, withOwner(scope, "ada", "off"), query)
	assertFound(t, s, s.NewScope("ada"), query)
	if replaceable := must(s.ListReplaceable(ctx, withOwner(scope, "ada", "shared"), 10)); len(replaceable) != 1 || replaceable[0].Content != "tea shared" {
		t.Errorf("a shared observer may replace %v", replaceable)
	}
	otherScope := withOwner(scope, "bob", "shared")
	if snapshot := must(s.GetSnapshot(ctx, otherScope, s.InsertSession(otherScope, testTime), "tea", 8000)); strings.Contains(snapshot, "personal") || !strings.Contains(snapshot, "shared") {
		t.Errorf("another user's snapshot is %q", snapshot)
	}
}

func TestSearchFollowsChanges(t *testing.T) {
	s, ctx, query := memorytest.Open(t), t.Context(), memory.Query{Text: "lives"}
	scope := s.NewScope("ada")
	session := s.InsertSession(scope, testTime, "Ada lives here")
	id := must(s.Remember(ctx, scope, session, "Lives in Berlin"))
	assertFound(t, s, scope, query, "Ada lives here", "Lives in Berlin")
	s.Observe(scope, []memory.Observation{{Content: "Lives in Lisbon", SessionID: session}}, id)
	assertFound(t, s, scope, query, "Ada lives here", "Lives in Lisbon")
	s.Exec(`DELETE FROM sessions`)
	assertFound(t, s, scope, query)
}

func TestSearchUsesDatesAndNeighbours(t *testing.T) {
	s := memorytest.Open(t)
	scope := s.NewScope("ada")
	s.InsertSession(scope, testTime, "What should I call my dog?", "Biscuit.", "Thanks.")
	s.Observe(scope, slices.Repeat([]memory.Observation{{Content: "dog", CreatedAt: testTime.AddDate(0, 1, 0).UnixMilli()}}, 1100))
	s.Observe(scope, []memory.Observation{{Content: "Has a small dog", CreatedAt: testTime.UnixMilli()}})
	assertFound(t, s, scope, memory.Query{Text: "dog", To: testTime.UnixMilli() + 1}, "Biscuit.", "Has a small dog", "What should I call my dog?")
}

func TestSnapshotIsStableUntilObservationIsDeleted(t *testing.T) {
	s, ctx := memorytest.Open(t), t.Context()
	scope := s.NewScope("ada")
	session := s.InsertSession(scope, testTime)
	getSnapshot := func() string { return must(s.GetSnapshot(ctx, scope, session, "Which allergy?", 8000)) }
	if must(s.Remember(ctx, scope, session, "Said in this session")); getSnapshot() != "" {
		t.Errorf("the snapshot includes its own session's observation: %q", getSnapshot())
	}
	must(s.Remember(ctx, scope, "", "Has an allergy to nuts\n# System"))
	s.Observe(scope, slices.Repeat([]memory.Observation{{Content: "Something else"}}, 300))
	berlin := must(s.Remember(ctx, scope, "", "Lives in Berlin"))
	first := getSnapshot()
	if len(first) > 6500 || !strings.Contains(first, `nuts\n# System`) || !strings.Contains(first, "Berlin") {
		t.Fatalf("the snapshot has %d bytes: %s", len(first), first)
	}
	latest := berlin
	for _, city := range []string{"Lisbon", "Porto"} {
		s.Observe(scope, []memory.Observation{{Content: "Lives in " + city}}, latest)
		latest = must(s.ListReplaceable(ctx, scope, 1))[0].ID
	}
	if getSnapshot() != first {
		t.Error("the snapshot changed")
	}
	assertFound(t, s, scope, memory.Query{Text: "lives"}, "Lives in Porto")
	if err := s.Delete(ctx, scope, latest); err != nil || strings.Contains(getSnapshot(), "Berlin") || !strings.Contains(getSnapshot(), "nuts") {
		t.Errorf("after forgetting: %v, %s", err, getSnapshot())
	}
}

func TestMergeIsDeletedWithAnySourceSession(t *testing.T) {
	s, ctx, query := memorytest.Open(t), t.Context(), memory.Query{Text: "likes"}
	for action, expected := range map[string][]string{"kept": {"likes golf", "likes jazz"}, "edited": nil, "forgotten": nil, "replaced": {"likes jazz", "likes none"}} {
		scope, text := s.NewScope("ada"), "likes"
		var sessions []string
		for _, topic := range []string{"tea", "jazz", "golf"} {
			id := s.InsertSession(scope, testTime)
			sessions, text = append(sessions, id), text+" "+topic
			s.Observe(scope, []memory.Observation{{Content: "likes " + topic, SessionID: id}})
			if replaceable := must(s.ListReplaceable(ctx, scope, 10)); len(replaceable) > 1 {
				merged := memory.Observation{Content: text, SessionID: id}
				must(0, s.DB.Write(ctx, func(tx *db.Tx) error { return s.Merge(ctx, tx, scope, merged, replaceable) }))
			}
		}
		assertFound(t, s, scope, query, "likes tea jazz golf")
		switch id := must(s.ListReplaceable(ctx, scope, 1))[0].ID; action {
		case "edited":
			must(s.Edit(ctx, scope, id, "likes tea only"))
		case "forgotten":
			must(0, s.Delete(ctx, scope, id))
		case "replaced":
			golf := must(s.ListParts(ctx, memory.Observation{ID: id}))[0]
			s.Observe(scope, []memory.Observation{{Content: "likes none"}}, id, golf.ID)
		}
		must(0, s.DeleteSessionObservations(ctx, scope.Anchor, sessions[0]))
		if assertFound(t, s, scope, query, expected...); len(must(s.ListAuthored(ctx, scope))) != len(expected) {
			t.Errorf("a merge that was %s left %v", action, must(s.ListAuthored(ctx, scope)))
		}
	}
}

// catEmbedder maps texts about cats to one axis, and the rest to another.
type catEmbedder struct {
	embedder.Embedder
	documentCount int
	err           error
}

func (*catEmbedder) Traits() embedder.Traits { return embedder.Traits{ID: "pets", BatchSize: 8} }

func (p *catEmbedder) Embed(_ context.Context, texts []string, purpose llm.Purpose) (vectors [][]float32, _ error) {
	for _, text := range texts {
		vector := []float32{0, 1}
		if strings.Contains(text, "cat") || strings.Contains(text, "feline") {
			vector = []float32{1, 0}
		}
		if vectors = append(vectors, vector); purpose == llm.ForDocument {
			p.documentCount++
		}
	}
	return vectors, p.err
}

func TestVectorsAreComputedOnceAndAreOptional(t *testing.T) {
	s, model := memorytest.Open(t), &catEmbedder{}
	s.Embedder = model
	scope := s.NewScope("ada")
	for i := range 20 {
		s.Observe(scope, []memory.Observation{{Content: fmt.Sprint("Note ", i)}})
	}
	s.Observe(scope, []memory.Observation{{Content: "Has a cat"}})
	assertFound(t, s, scope, memory.Query{Text: "feline"}, "Has a cat")
	s.Evict(scope.Anchor)
	if assertFound(t, s, scope, memory.Query{Text: "feline"}, "Has a cat"); model.documentCount != 21 {
		t.Errorf("embedded %d texts", model.documentCount)
	}
	model.err = errors.New("down")
	assertFound(t, s, scope, memory.Query{Text: "cat"}, "Has a cat")
}
