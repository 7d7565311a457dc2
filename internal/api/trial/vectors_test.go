package trial_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/knowledge/encoder/encodertest"
	"roost/internal/knowledge/search"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

var (
	garageFile  = file{Name: "garage.txt", Content: "Car permits."}
	canteenFile = file{Name: "canteen.txt", Content: "Soup is served at noon."}
)

func waitForVectors(t *testing.T, s *servertest.Server, id string) {
	t.Helper()
	polltest.WaitUntil(t, "the vectors are ready", func() (servertest.DraftStatus, bool) {
		status := s.GetDraftStatus(id)
		return status, status.Vectors == "ready"
	})
}

// searchFilenames returns the file names of the search results, joined by spaces.
func searchFilenames(s *servertest.Server, id, method, query string) string {
	var response struct{ Sources []search.Passage }
	s.Do("GET /api/v1/agents/search/"+id+"?method="+method+"&q="+url.QueryEscape(query), "").Expect(200).Decode(&response)
	var names []string
	for _, p := range response.Sources {
		names = append(names, p.Filename)
	}
	return strings.Join(names, " ")
}

func TestProviderEmbeddingsMatchSynonyms(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"openai/small", "google/gemini-embedding-001"} {
		address := llmtest.StartEmbeddingServer(t, func(text string) []float32 {
			return llmtest.EmbedText(text, map[string]string{"automobile": "car", "汽车": "car"})
		})
		s := servertest.Start(t, func(c *server.Settings) {
			c.Documents.Embedder, c.Models.Model = name, "openai/unused"
			c.Models.OpenAIBaseURL, c.Models.GeminiBaseURL, c.Models.GeminiKey = address, address, "key"
		})
		longFile := file{Name: "long.txt", Content: strings.Repeat("Nothing here is about anything much. ", 3000)}
		id := s.CreateReadyDraft(searchableConfig, garageFile, canteenFile, longFile)
		waitForVectors(t, s, id)
		expectEqual(t, searchFilenames(s, id, "keyword", "automobile"), "")
		expectEqual(t, searchFilenames(s, id, "hybrid", "automobile"), "garage.txt")
		expectEqual(t, searchFilenames(s, id, "hybrid", "汽车"), "garage.txt")
		expectEqual(t, searchFilenames(s, id, "hybrid", "xqzzy"), "")

		s.Do("DELETE /api/v1/agents/user/"+id, "")
		expectEqual(t, len(s.ListFiles()), 0)
	}
}

func TestBuiltInEmbedderLoadsFromDirectory(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(c *server.Settings) {
		c.Documents.Embedder, c.Documents.EmbedderDir = "", encodertest.WriteModel(t)
	})
	id := s.CreateReadyDraft(searchableConfig, garageFile, canteenFile)
	waitForVectors(t, s, id)
	expectEqual(t, searchFilenames(s, id, "dense", canteenFile.Content), "canteen.txt garage.txt")
	expectEqual(t, searchFilenames(s, id, "dense", "Wo ist die Suppe?"), "")

	german := s.GetDraftStatus(s.CreateReadyDraft(searchableConfig, file{Name: "a.txt", Content: "Die Suppe wird um zwölf serviert und ist heiß."}))
	expectEqual(t, german.Vectors, "off")
	expectContains(t, german.VectorsNote, "only English")

	s.Restart(func() { s.Settings.Documents.Embedder = "off" })
	expectContains(t, s.GetDraftStatus(id).VectorsNote, "ROOST_EMBEDDER")
	expectEqual(t, searchFilenames(s, id, "hybrid", "soup"), "canteen.txt")
}

func TestSearchIsByKeywordWhileTheDownloadFails(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(hub.Close)
	s := servertest.Start(t, func(c *server.Settings) {
		c.Documents.Embedder, c.Documents.HFEndpoint, c.Storage.Cache = "", hub.URL, t.TempDir()
	})
	s.CreateReadyDraft(object{"use_vector": false}, garageFile)
	expectEqual(t, requests.Load(), int64(0))

	id := s.CreateReadyDraft(searchableConfig, garageFile, canteenFile)
	polltest.WaitUntil(t, "the download is retried", func() (int64, bool) {
		requestCount := requests.Load()
		return requestCount, requestCount >= 2
	})
	status := s.GetDraftStatus(id)
	expectEqual(t, status.Vectors, "building")
	expectContains(t, status.VectorsNote, "by keyword", "503", "HF_ENDPOINT")
	expectEqual(t, searchFilenames(s, id, "hybrid", "soup"), "canteen.txt")
}

func TestInvalidDocumentSettingsFailStartup(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	s.Roost().Close()
	for expected, c := range map[string]server.Documents{
		`"anthropic" has no embedding models`: {Embedder: "anthropic/any"},
		"set OPENAI_API_KEY":                  {Embedder: "openai/text-embedding-3-small"},
		`Unknown provider "acme"`:             {Embedder: "acme/any"},
		"ROOST_EMBEDDER must be":              {Embedder: "minilm"},
		"ROOST_EMBEDDER_DIR":                  {EmbedderDir: t.TempDir()},
		"ROOST_TESSERACT":                     {Embedder: "off", Tesseract: s.Path("absent")},
	} {
		settings := s.Settings
		settings.Documents = c
		opened, err := server.Open(t.Context(), settings, server.Options{Log: slog.New(slog.DiscardHandler)})
		if err == nil {
			opened.Close()
			t.Fatalf("%+v was accepted", c)
		}
		expectContains(t, err.Error(), expected)
	}
}
