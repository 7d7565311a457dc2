package trial_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestEmbeddingUsageIsMeteredAndStopsAtBudgetLimit(t *testing.T) {
	t.Parallel()
	var canteenEmbedCount atomic.Int64
	address := llmtest.StartEmbeddingServer(t, func(text string) []float32 {
		if strings.Contains(text, "Soup") {
			canteenEmbedCount.Add(1)
		}
		return llmtest.EmbedText(text, map[string]string{"automobile": "car"})
	})
	s := servertest.Start(t, func(c *server.Settings) {
		c.Documents.Embedder, c.Models.Model, c.Models.OpenAIBaseURL = "openai/small", "openai/unused", address
	})
	s.Do("PUT /v1/admin/caps", `{"kind":"person","name":"","tokens":0}`).ExpectAbsent(`"error"`)
	id := s.CreateReadyDraft(searchableConfig, garageFile)
	waitForVectors(t, s, id)
	expectEqual(t, searchFilenames(s, id, "hybrid", "automobile"), "garage.txt")
	var report struct {
		Total struct{ Calls, PromptTokens int }
	}
	s.Do("GET /v1/ws/"+s.Workspace+"/usage", "").Expect(200, `"embedding"`, `"openai/small"`).Decode(&report)
	if report.Total.Calls != 2 || report.Total.PromptTokens == 0 {
		t.Errorf("the usage of a document and a query is %+v", report.Total)
	}

	s.Do("PUT /v1/admin/caps", `{"kind":"workspace","name":"`+s.Workspace+`","tokens":1}`).ExpectAbsent(`"error"`)
	expectEqual(t, searchFilenames(s, id, "hybrid", "automobile"), "")
	blockedID := s.CreateReadyDraft(searchableConfig, canteenFile)
	polltest.WaitUntil(t, "the status names the budget limit", func() (servertest.DraftStatus, bool) {
		status := s.GetDraftStatus(blockedID)
		return status, strings.Contains(status.VectorsNote, "monthly cap")
	})
	expectEqual(t, searchFilenames(s, blockedID, "hybrid", "soup"), "canteen.txt")
	expectEqual(t, canteenEmbedCount.Load(), int64(0))

	s.Do("DELETE /v1/admin/caps?kind=workspace&name="+s.Workspace, "")
	expectEqual(t, searchFilenames(s, id, "hybrid", "automobile"), "garage.txt") // the rejection did not trigger the embedder's backoff
	waitForVectors(t, s, blockedID)
}
