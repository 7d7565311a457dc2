package knowledge

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

// randomEmbedder returns random vectors immediately, so that a benchmark measures only the search.
type randomEmbedder struct{ fakeEmbedder }

func (*randomEmbedder) Embed(context.Context, []string, llm.Purpose) ([][]float32, error) {
	vector := make([]float32, 384)
	for i := range vector {
		vector[i] = rand.Float32() - 0.5
	}
	return [][]float32{vector}, nil
}

// Word frequencies follow a Zipf distribution. The query's terms range from very common to rare.
func BenchmarkSearch100000Chunks(b *testing.B) {
	var words []string
	for _, rank := range []uint64{5, 30, 100, 300, 1000, 5000} {
		words = append(words, generateWord(rank))
	}
	query := strings.Join(words, " ")
	for _, documents := range []int{10, 1000} {
		l := New(Config{Embedder: &randomEmbedder{fakeEmbedder{traits: embedder.Traits{ID: "noise"}}}})
		ix := l.buildSyntheticIndex(documents, 100_000/documents)
		for _, method := range []Method{Keyword, Dense, Hybrid} {
			b.Run(fmt.Sprintf("%s in %d documents", method, documents), func(b *testing.B) {
				for b.Loop() {
					if found, err := ix.SearchBy(b.Context(), query, 10, method); len(found) != 10 {
						b.Fatal(found, err)
					}
				}
			})
		}
		l.Close()
	}
}

// buildSyntheticIndex caches generated documents and their vectors, and returns their index.
func (l *IndexManager) buildSyntheticIndex(documents, chunks int) *Index {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 0)), 1.2, 3, 30_000)
	pages := make([]search.Page, chunks)
	for i := range pages {
		var text strings.Builder
		for range 120 {
			text.WriteString(generateWord(zipf.Uint64()) + " ")
		}
		pages[i].Text = text.String()
	}
	stored, ix := search.Build(pages).Bytes(), &Index{manager: l}
	for i := range documents {
		segment, _ := search.Decode(slices.Clone(stored))
		vectors := search.NewVectors(segment.ChunkCount())
		for chunk := range segment.ChunkCount() {
			embeddings, _ := l.cfg.Embedder.Embed(context.Background(), nil, llm.ForDocument)
			_ = vectors.Set(chunk, embeddings[0])
		}
		e := entry{name: fmt.Sprint(i), key: fmt.Sprint(i)}
		l.cache.Set(e.key, segment)
		l.cache.Set(getVectorsKey(e.key, l.embedderTag), vectors)
		ix.entries = append(ix.entries, e)
	}
	return ix
}

func generateWord(rank uint64) string {
	return "wor" + strings.Map(func(digit rune) rune { return digit - '0' + 'k' }, fmt.Sprint(rank))
}
