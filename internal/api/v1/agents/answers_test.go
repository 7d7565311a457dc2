package agents_test

import (
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/server/servertest"
)

func TestSaveAnswersEnforcesTotalSizeLimit(t *testing.T) {
	f := newOnboardingFixture(t, chatOnboardingConfig)
	f.writeOnDisk("desk/.agents/local/never-shown.txt", strings.Repeat("x", 17<<10))
	s := f.openSession(f.Client)
	saveAnswer := func(path, word string, n int) apitest.Reply {
		return sendMessage(f.Client, s, "call save_answers "+servertest.JSON(object{"path": path, "content": strings.Repeat(word, n)}))
	}
	saveAnswer("a.md", "alpha", 2000).Expect(200, "Saved")
	saveAnswer("b.md", "bravo", 2000).Expect(200, "Save a shorter text").ExpectAbsent("Saved")
	saveAnswer("a.md", "delta", 2000).Expect(200, "Saved")
	saveAnswer("b.md", "bravo", 1000).Expect(200, "Saved")
	f.Do(markBySlugRequest, onboardedTrue).Expect(200)
	f.startSession().Expect(200)
	f.expectPrompt("alpha", "delta", "bravo")
}
