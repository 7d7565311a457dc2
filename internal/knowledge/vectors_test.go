package knowledge

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"roost/internal/knowledge/embedder"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/apperr"
	"roost/internal/platform/polltest"
)

// fakeEmbedder knows one synonym, records the chunks that it embeds, and can be intercepted.
type fakeEmbedder struct {
	traits      embedder.Traits
	beforeEmbed func(ctx context.Context, text string, purpose llm.Purpose) error

	mu     sync.Mutex
	chunks []string
}

func (m *fakeEmbedder) Traits() embedder.Traits              { return m.traits }
func (m *fakeEmbedder) WaitUntilReady(context.Context) error { return nil }
func (m *fakeEmbedder) GetWaitReason() string                { return "" }
func (m *fakeEmbedder) Close()                               {}

func (m *fakeEmbedder) Embed(ctx context.Context, texts []string, purpose llm.Purpose) ([][]float32, error) {
	if m.beforeEmbed != nil {
		if err := m.beforeEmbed(ctx, texts[0], purpose); err != nil {
			return nil, err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if purpose == llm.ForDocument {
		m.chunks = append(m.chunks, texts[0])
	}
	return [][]float32{llmtest.EmbedText(texts[0], map[string]string{"automobile": "car"})}, nil
}

func (m *fakeEmbedder) getEmbeddedChunks() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.chunks)
}

// pauseAt makes a chunk that contains word signal reached, and block until release is closed or its job stops.
func (m *fakeEmbedder) pauseAt(word string) (reached, release chan struct{}) {
	reached, release = make(chan struct{}, 100), make(chan struct{})
	m.beforeEmbed = func(ctx context.Context, text string, purpose llm.Purpose) error {
		if purpose == llm.ForDocument && strings.Contains(text, word) {
			reached <- struct{}{}
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	}
	return reached, release
}

// restartWithEmbedder restarts the manager with a new embedder whose batch size is 1.
func (x *fixture) restartWithEmbedder(id string) *fakeEmbedder {
	m := &fakeEmbedder{traits: embedder.Traits{ID: id, EnglishOnly: true, Local: true, BatchSize: 1, Concurrency: 1}}
	x.Close()
	x.cfg.Embedder = m
	x.restartManager()
	return m
}

func (x *fixture) awaitVectors(f testSource, expectedState, expectedNote string) {
	x.t.Helper()
	polltest.WaitUntil(x.t, "the vectors are "+expectedState, func() (string, bool) {
		state, note, err := x.GetVectorState(x.t.Context(), f.Source)
		x.requireNoError(err)
		return state + ": " + note, state == expectedState && strings.Contains(note, expectedNote)
	})
}

func (x *fixture) assertEmbedded(m *fakeEmbedder, chunks, blobs int) {
	x.t.Helper()
	// Replaced vectors are deleted after the new ones are ready.
	polltest.WaitUntilEqual(x.t, "the blob count", blobs, func() int { return len(x.listBlobKeys()) })
	if actual := len(m.getEmbeddedChunks()); actual != chunks {
		x.t.Errorf("%d chunks embedded, expected %d", actual, chunks)
	}
}

// generateMarkdown returns Markdown in which each of n sections is a chunk.
func generateMarkdown(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "# Part\n\nThe step%d is done.\n\n", i)
	}
	return text.String()
}

func TestFileIsEmbeddedOnceAndVectorsAreDeletedWithIt(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("first")
	a := x.createSource("w", "a", "garage.txt", "Car permits.", "canteen.txt", "Soup.")
	b := x.createSource("w", "b", "copy.txt", "Car permits.")
	x.awaitVectors(a, Ready, "")
	x.awaitVectors(b, Ready, "")
	x.restartManager()
	x.assertFound(x.syncIndex(b), "automobile", "copy.txt")
	x.assertEmbedded(m, 2, 4)

	x.writeDocument(a, "garage.txt", "Bicycle sheds.")
	x.awaitVectors(a, Ready, "")
	x.assertFound(x.syncIndex(a), "automobile", "")
	x.assertEmbedded(m, 3, 6)

	x.deleteSource(a)
	x.assertFound(x.syncIndex(b), "automobile", "copy.txt")
	x.deleteSource(b)
	x.assertEmbedded(m, 3, 0)
}

func TestEmbedderChangeReembedsWithoutExtraction(t *testing.T) {
	x := newFixture(t)
	x.restartWithEmbedder("first")
	f := x.createSource("w", "a", "garage.txt", "Car permits.")
	x.awaitVectors(f, Ready, "")
	m := x.restartWithEmbedder("second")
	x.requireNoError(x.Resume(t.Context()))
	x.assertEmbedded(m, 0, 2) // the old vectors stay until there are new ones
	x.awaitVectors(f, Ready, "")
	x.assertEmbedded(m, 1, 2)
}

func TestUnsearchedAndNonEnglishDocumentsAreNotEmbedded(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("first")
	f := x.createSource("w", "a", "garage.txt", "Car permits.", "de.txt", "Die Garage ist für das Auto und den Bus.")
	f.Mode = Unsearched
	x.assertFound(x.syncIndex(f), "automobile", "")
	x.awaitVectors(f, Off, "does not search")
	x.assertEmbedded(m, 0, 2)
	f.Mode = Passages
	x.awaitVectors(f, Ready, "")
	x.assertEmbedded(m, 1, 3)
	x.assertFound(x.syncIndex(f), "automobile Garage", "de.txt garage.txt")
}

func TestWorkspacesAreScheduledRoundRobin(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("first")
	reached, release := m.pauseAt("step0 ")
	long := x.createSource("w", "a", "manual.md", generateMarkdown(20))
	x.syncIndex(long)
	<-reached
	x.syncIndex(x.createSource("other", "b", "memo.txt", "A memo that is longer than the manual."+strings.Repeat(" ", 900)))
	x.syncIndex(x.createSource("w", "c", "note.txt", "A note."))
	close(release)
	x.awaitVectors(long, Ready, "")
	if order := m.getEmbeddedChunks(); !strings.Contains(order[1], "memo") || !strings.Contains(order[2], "note") {
		t.Errorf("the order was %q", order)
	}
}

func TestEmbeddingResumesAfterRestart(t *testing.T) {
	x := newFixture(t)
	reached, _ := x.restartWithEmbedder("same").pauseAt("step7 ")
	x.syncIndex(x.createSource("w", "a", "manual.md", generateMarkdown(10)))
	<-reached
	m := x.restartWithEmbedder("same")
	x.requireNoError(x.Resume(t.Context()))
	polltest.WaitUntil(t, "manual.md is embedded", func() ([]any, bool) {
		rows, err := x.loadEntries(t.Context(), "a")
		return []any{rows, err}, err == nil && rows["manual.md"].embedded
	})
	x.assertEmbedded(m, 3, 2)
}

func TestEvictStopsEmbedding(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("first")
	reached, _ := m.pauseAt("step2 ")
	f := x.createSource("w", "a", "manual.md", generateMarkdown(10))
	x.syncIndex(f)
	<-reached
	x.deleteSource(f)
	x.awaitVectors(x.createSource("w", "b", "next.txt", "Next."), Ready, "") // the one worker is free again
	x.Close()
	x.assertEmbedded(m, 3, 2)
}

func TestSearchHitsAreEmbeddedWithPriority(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("first")
	release := x.queue.pauseWorkers()
	f := x.createSource("w", "a", "manual.md", generateMarkdown(50))
	x.assertFound(x.syncIndex(f), "step49", "manual.md")
	release(0)
	x.awaitVectors(f, Ready, "")
	order := m.getEmbeddedChunks()
	if index := slices.IndexFunc(order, func(text string) bool { return strings.Contains(text, "step49") }); index > 25 {
		t.Errorf("the hit was embedded at index %d", index)
	}
	x.assertEmbedded(m, 50, 2)
}

func TestSearchFallsBackWhenEmbedderFails(t *testing.T) {
	for name, before := range map[string]func(context.Context, string, llm.Purpose) error{
		"fails": func(context.Context, string, llm.Purpose) error { return apperr.Upstream.New("No.") },
		"hangs": func(ctx context.Context, _ string, _ llm.Purpose) error { <-ctx.Done(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			x := newFixture(t)
			x.restartWithEmbedder("first").beforeEmbed = before
			x.assertFound(x.syncIndex(x.createSource("w", "a", "garage.txt", "Car permits.")), "car", "garage.txt")
		})
	}
}

func TestFailingDocumentIsReportedAndBlocksNoOther(t *testing.T) {
	x := newFixture(t)
	recovered := make(chan struct{})
	x.restartWithEmbedder("first").beforeEmbed = func(_ context.Context, text string, _ llm.Purpose) error {
		select {
		case <-recovered:
		default:
			if text == "Bad." {
				return apperr.Upstream.New("The provider refused.")
			}
		}
		return nil
	}
	bad := x.createSource("w", "a", "bad.txt", "Bad.")
	x.awaitVectors(bad, Building, "The provider refused.")
	x.awaitVectors(x.createSource("w", "b", "good.txt", "Good enough."), Ready, "")
	close(recovered)
	x.awaitVectors(bad, Ready, "")
}

func TestCorruptVectorsAreRebuilt(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("first")
	f := x.createSource("w", "a", "garage.txt", "Car permits.")
	x.awaitVectors(f, Ready, "")
	x.restartManager()
	ix := x.syncIndex(f)
	x.requireNoError(x.cfg.Blobs.Put(t.Context(), getVectorsKey(ix.entries[0].key, x.embedderTag), strings.NewReader("damaged")))
	x.assertFound(ix, "permits", "garage.txt")
	x.awaitVectors(f, Ready, "")
	x.assertFound(ix, "automobile", "garage.txt")
	x.assertEmbedded(m, 2, 2)

	x.requireNoError(os.Remove(f.getDocumentPath("garage.txt")))
	x.assertFound(x.syncIndex(f), "automobile", "")
	x.assertEmbedded(m, 2, 0)
}
