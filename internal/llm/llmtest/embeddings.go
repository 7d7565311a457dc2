package llmtest

import (
	"encoding/json/v2"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode"

	"roost/internal/platform/jsonopt"
)

// EmbedText returns the sum of a deterministic pseudorandom vector per word of text. Each key of synonyms is embedded as
// its value.
func EmbedText(text string, synonyms map[string]string) []float32 {
	vector := make([]float32, 256)
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if canonical, ok := synonyms[word]; ok {
			word = canonical
		}
		hash := fnv.New64a()
		hash.Write([]byte(word))
		random := rand.New(rand.NewPCG(hash.Sum64(), 0))
		for i := range vector {
			vector[i] += float32(random.NormFloat64())
		}
	}
	return vector
}

// StartEmbeddingServer starts a server of OpenAI's embeddings and Gemini's batchEmbedContents, and returns its base URL. The
// script gives a text's vector; nil fails the request with 400.
func StartEmbeddingServer(t testing.TB, script func(text string) []float32) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			Input    []string
			Requests []struct {
				Content struct{ Parts [1]struct{ Text string } }
			}
		}
		err := json.UnmarshalRead(r.Body, &req, jsonopt.Lenient)
		texts, limit := req.Input, 2048
		if strings.HasSuffix(r.URL.Path, ":batchEmbedContents") {
			texts, limit = nil, 100
			for _, request := range req.Requests {
				texts = append(texts, request.Content.Parts[0].Text)
			}
		} else if !strings.HasSuffix(r.URL.Path, "/embeddings") {
			http.NotFound(w, r)
			return
		}
		isRejected := err != nil || len(texts) == 0 || len(texts) > limit || slices.Contains(texts, "")
		var items []object
		for i, text := range texts {
			vector := script(text)
			isRejected = isRejected || vector == nil
			items = append(items, object{"index": i, "embedding": vector, "values": vector})
		}
		switch {
		case isRejected:
			writeJSON(w, http.StatusBadRequest, chat{}.buildErrorBody(http.StatusBadRequest, "The input cannot be embedded."))
		case req.Input == nil:
			writeJSON(w, http.StatusOK, object{"embeddings": items})
		default:
			slices.Reverse(items) // clients must order the results by index
			writeJSON(w, http.StatusOK, object{"object": "list", "data": items})
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}
