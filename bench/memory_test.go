package bench

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/embedder"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/memory"
	"roost/internal/memory/memorytest"
	"roost/internal/platform/jsonopt"
)

// BenchmarkMemoryQuality reports nDCG@10 of LoCoMo's evidence turns, stored as past sessions. Run it with -benchtime 1x.
// Choose between designs on "development" alone.
func BenchmarkMemoryQuality(b *testing.B) {
	b.Run("development", func(b *testing.B) { measureMemoryQuality(b, 0, 1) })
	b.Run("held-out", func(b *testing.B) { measureMemoryQuality(b, 2, 3, 4) })
}

func measureMemoryQuality(b *testing.B, conversations ...int) {
	var dated []struct{ Conversation map[string]any }
	requireNoError(b, json.Unmarshal(readDataFile(b, "locomo/locomo-first5.json"), &dated, jsonopt.Lenient))
	cache, err := os.UserCacheDir()
	requireNoError(b, err)
	keyword, hybrid := memorytest.Open(b), memorytest.Open(b)
	hybrid.Embedder, err = embedder.New(embedder.Config{
		Dir: os.Getenv("ROOST_EMBEDDER_DIR"), Endpoint: os.Getenv("HF_ENDPOINT"), CacheDir: cache + "/roost", Log: hybrid.Log,
	})
	requireNoError(b, err)
	defer hybrid.Embedder.Close()
	requireNoError(b, hybrid.Embedder.WaitUntilReady(b.Context()))

	s, collections, questionCount := scores{}, loadLoCoMo(b), 0
	for _, i := range conversations {
		c := collections[i]
		questionCount += len(c.questions)
		for method, store := range map[string]memorytest.Store{"keyword": keyword, "hybrid": hybrid} {
			scope, numbers := storeConversation(b, store, c, dated[i].Conversation)
			store.MustSearch(scope, memory.Query{Text: "first", Messages: true})
			requireNoError(b, store.MaintainIndexes(b.Context()))
			for _, q := range c.questions {
				var ranked []search.Passage
				for _, hit := range store.MustSearch(scope, memory.Query{Text: q.text, Limit: rankCutoff, Messages: true}) {
					ranked = append(ranked, search.Passage{Filename: fmt.Sprintf("%s-%d.txt", numbers[hit.SessionID], hit.Seqs[0])})
				}
				s.addScore(method, q.ndcg(ranked))
			}
		}
	}
	var vectors, messages float64
	requireNoError(b, hybrid.DB.QueryRow(b.Context(), `SELECT (SELECT COUNT(*) FROM memory_vectors), COUNT(*) FROM events`).Scan(&vectors, &messages))
	b.ReportMetric(vectors/messages, "vectors/message")
	b.ReportMetric(float64(questionCount), "questions")
	s.reportMeans(b)
}

// storeConversation returns the set's number for each session that it stores.
func storeConversation(b *testing.B, store memorytest.Store, c collection, fields map[string]any) (memory.Scope, map[string]string) {
	scope, turns, numbers := store.NewScope("reader"), map[string][]string{}, map[string]string{}
	for _, f := range c.files {
		number, _, _ := strings.Cut(f.Name, "-")
		if turns[number] = append(turns[number], f.Content); f.Name != fmt.Sprintf("%s-%d.txt", number, len(turns[number])) {
			b.Fatalf("turn %s is out of order", f.Name)
		}
	}
	for number, messages := range turns {
		startTime, err := time.Parse("3:04 pm on 2 January, 2006", fmt.Sprint(fields["session_"+number+"_date_time"]))
		requireNoError(b, err)
		numbers[store.InsertSession(scope, startTime, messages...)] = number
	}
	return scope, numbers
}

// randomEmbedder returns random vectors with the built-in model's dimension, which cost the same to scan.
type randomEmbedder struct{ embedder.Embedder }

func (randomEmbedder) Traits() embedder.Traits { return embedder.Traits{ID: "noise", BatchSize: 1024} }

func (randomEmbedder) Embed(_ context.Context, texts []string, _ llm.Purpose) (vectors [][]float32, _ error) {
	for _, text := range texts {
		random, vector := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(text))), 0)), make([]float32, 384)
		for i := range vector {
			vector[i] = random.Float32() - 0.5
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

// BenchmarkMemoryRecall searches 100,000 observations. It excludes the time to embed the query.
func BenchmarkMemoryRecall(b *testing.B) {
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 10, 30_000)
	generateText := func(n int) string {
		var text strings.Builder
		for range n {
			fmt.Fprintf(&text, "w%d ", words.Uint64())
		}
		return text.String()
	}
	store := memorytest.Open(b)
	scope, observations := store.NewScope("reader"), make([]memory.Observation, 100_000)
	for i := range observations {
		observations[i].Content = generateText(15)
	}
	store.Observe(scope, observations)
	for _, method := range []string{"keyword", "hybrid"} {
		b.Run(method, func(b *testing.B) {
			if method == "hybrid" {
				store.Embedder = randomEmbedder{}
			}
			recall := func() {
				if hits := store.MustSearch(scope, memory.Query{Text: generateText(6), Limit: rankCutoff, Messages: true}); len(hits) != rankCutoff {
					b.Fatalf("got %d hits", len(hits))
				}
			}
			recall()
			requireNoError(b, store.MaintainIndexes(b.Context()))
			store.Evict(scope.Anchor)
			var cold samples
			cold.measureCall(recall)
			for b.Loop() {
				recall()
			}
			b.ReportMetric(cold.getMedianMS(), "cold-ms")
			store.Evict(scope.Anchor)
		})
	}
}
