package agents_test

import (
	"net/http"
	"strings"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func TestOneUserCannotExhaustTrainingWorkers(t *testing.T) {
	model := llmtest.New(t, func(request llmtest.Request) llmtest.Reply {
		if strings.Contains(request.LastMessage().Text, "Milk first.") {
			return llmtest.Reply{Text: "never finishes", Resume: t.Context().Done()}
		}
		return llmtest.Reply{Text: "Notes."}
	})
	f := newAgentFixture(t, servertest.WithModel(model))
	for range 10 {
		f.Do("POST "+trainingPath, inlineFileBody).Expect(http.StatusAccepted)
	}
	otherEditor := f.NewMember("team", "colleague@example.com", account.Editor)
	f.waitForJob(otherEditor.Do("POST "+trainingPath, `{"files":[{"filename":"hours.txt","content":"Closed on Mondays."}]}`), "done")
}
