package bench

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"roost/internal/knowledge/encoder"
	"roost/internal/knowledge/search"
	"roost/internal/server/servertest"
)

// searchLimit is the number of passages requested, enough to include ten distinct files or pages.
const searchLimit = 40

// launchWithEmbedder starts a server with the built-in model, and waits until that has been downloaded.
func launchWithEmbedder(b *testing.B, env ...string) (user servertest.User, dataDir string) {
	dataDir = b.TempDir()
	p := launchServer(b, dataDir, append(env, "ROOST_EMBEDDER=", "HF_ENDPOINT="+os.Getenv("HF_ENDPOINT"))...)
	user = servertest.SignIn(b, p.Anonymous, servertest.AdminEmail)
	id := user.CreateDraft(retrievalConfig, servertest.File{Name: "first.txt", Content: "This is the text that starts the download."})
	waitForStatus(b, user, id, isEmbedded)
	deleteDraft(user, id)
	return user, dataDir
}

// countEmbeddedTokens counts the tokens of every stored chunk, including its two special tokens.
func countEmbeddedTokens(b *testing.B, dataDir string) (tokens int) {
	cache, err := os.UserCacheDir()
	requireNoError(b, err)
	dir, _ := encoder.FindCached(filepath.Join(cache, "roost"))
	model, err := encoder.Load(dir, encoder.Options{})
	requireNoError(b, err)
	defer model.Close()
	blobs, err := filepath.Glob(filepath.Join(dataDir, "blobs/knowledge/*/*/*"))
	requireNoError(b, err)
	for _, name := range blobs {
		data, err := os.ReadFile(name)
		requireNoError(b, err)
		if segment, err := search.Decode(data); err == nil { // the others hold vectors
			for chunk := range segment.ChunkCount() {
				tokens += 2 + len(model.Tokenize(segment.GetEmbeddingText(chunk)))
			}
		}
	}
	return tokens
}

func isEmbedded(s servertest.DraftStatus) bool { return isReady(s) && s.Vectors == "ready" }

func searchPassages(user servertest.User, id, query, method string) []search.Passage {
	var found struct{ Sources []search.Passage }
	user.Do(fmt.Sprintf("GET /api/v1/agents/search/%s?limit=%d&method=%s&q=%s", id, searchLimit, method, url.QueryEscape(query)), "").
		Expect(200).Decode(&found)
	return found.Sources
}

// scores collects nDCG values by search method.
type scores map[string][]float64

func (s scores) addScore(method string, score float64) { s[method] = append(s[method], score) }

func (s scores) reportMeans(b *testing.B) {
	for method, values := range s {
		var sum float64
		for _, score := range values {
			sum += score
		}
		b.ReportMetric(100*sum/float64(len(values)), method)
	}
	b.ReportMetric(0, "ns/op")
}

func forEachDataset(b *testing.B, measure func(*testing.B, []collection, scores)) {
	for _, name := range slices.Sorted(maps.Keys(datasets)) {
		b.Run(name, func(b *testing.B) {
			s := scores{}
			measure(b, datasets[name](b), s)
			s.reportMeans(b)
		})
	}
}

// BenchmarkQuality reports nDCG@10 through the search route. Run it with -benchtime 1x. ROOST_EMBEDDER_FLOAT32 is passed on.
func BenchmarkQuality(b *testing.B) {
	user, _ := launchWithEmbedder(b, "ROOST_EMBEDDER_FLOAT32="+fmt.Sprint(os.Getenv("ROOST_EMBEDDER_FLOAT32") != ""))
	forEachDataset(b, func(b *testing.B, set []collection, s scores) {
		for _, c := range set {
			id := user.CreateDraft(retrievalConfig, c.files...)
			waitForStatus(b, user, id, func(s servertest.DraftStatus) bool { return isReady(s) && s.Vectors != "building" })
			for _, q := range c.questions {
				for _, method := range []string{"keyword", "dense", "hybrid"} {
					s.addScore(method, q.ndcg(searchPassages(user, id, q.text, method)))
				}
			}
			deleteDraft(user, id)
		}
	})
}

// BenchmarkPipelineQuality reports the same for the Python pipeline.
func BenchmarkPipelineQuality(b *testing.B) {
	peer := startPipeline(b)
	forEachDataset(b, func(b *testing.B, set []collection, s scores) {
		for _, c := range set {
			for i, ranked := range peer.indexAndSearch(b, c).Results {
				s.addScore("pipeline", c.questions[i].ndcg(ranked))
			}
		}
	})
}

// BenchmarkQualityAtReady searches a new draft as soon as it is ready. Each question needs its own upload, so it uses an
// evenly spaced sample, and also reports keyword and fully embedded hybrid search on that sample.
func BenchmarkQualityAtReady(b *testing.B) {
	const sampleSize = 30
	user, _ := launchWithEmbedder(b)
	forEachDataset(b, func(b *testing.B, set []collection, s scores) {
		total := 0
		for _, c := range set {
			total += len(c.questions)
		}
		step := max(total/sampleSize, 1)
		for _, c := range set {
			var id string
			for i := 0; i < len(c.questions); i += step {
				if id != "" {
					deleteDraft(user, id)
				}
				id = user.CreateDraft(retrievalConfig, c.files...)
				waitForStatus(b, user, id, isReady)
				s.addScore("at-ready", c.questions[i].ndcg(searchPassages(user, id, c.questions[i].text, "hybrid")))
			}
			waitForStatus(b, user, id, func(s servertest.DraftStatus) bool { return s.Vectors != "building" })
			for i := 0; i < len(c.questions); i += step {
				for _, method := range []string{"keyword", "hybrid"} {
					s.addScore(method, c.questions[i].ndcg(searchPassages(user, id, c.questions[i].text, method)))
				}
			}
			deleteDraft(user, id)
		}
	})
}

// BenchmarkEmbedded times from the start of an upload to ready and to fully embedded, against the Python pipeline with its
// model loaded. Roost's PDF worker restarts each iteration, since the pipeline run exceeds its idle timeout.
func BenchmarkEmbedded(b *testing.B) {
	user, dataDir := launchWithEmbedder(b)
	peer := startPipeline(b)
	for _, name := range []string{"R-intro.pdf", "fullrefman.pdf"} {
		b.Run(name, func(b *testing.B) {
			pdf := readManual(b, name)
			var ready, embedded, pipelineTimes samples
			var run pipelineRun
			for b.Loop() {
				var id string
				embedded.measureCall(func() {
					ready.measureCall(func() {
						id = user.CreateDraft(retrievalConfig, pdf)
						waitForStatus(b, user, id, isReady)
					})
					waitForStatus(b, user, id, isEmbedded)
				})
				b.ReportMetric(float64(countEmbeddedTokens(b, dataDir)), "tokens")
				deleteDraft(user, id)
				if name == "R-intro.pdf" { // the long manual shows how Roost scales
					run = peer.indexAndSearch(b, collection{files: []servertest.File{pdf}})
				}
				pipelineTimes = append(pipelineTimes, time.Duration(run.Seconds*float64(time.Second)))
			}
			b.ReportMetric(ready.getMedianMS(), "ready-ms")
			b.ReportMetric(embedded.getMedianMS(), "embedded-ms")
			if run.Tokens > 0 {
				b.ReportMetric(pipelineTimes.getMedianMS(), "pipeline-ms")
				b.ReportMetric(float64(run.Tokens), "pipeline-tokens")
				b.ReportMetric(float64(run.Cut), "pipeline-tokens-cut")
			}
		})
	}
}
