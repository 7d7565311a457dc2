package observer_test

import (
	"sync/atomic"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
)

func TestResponseWithoutValidCitationsIsRetried(t *testing.T) {
	var attemptCount atomic.Int32
	x := newFixture(t, "", func(input string) llmtest.Reply {
		if attemptCount.Add(1) == 1 {
			return newNotesReply(object{"text": "uncited"}, object{"text": "miscited", "from": []int{999}})
		}
		return echoNotes(input)
	})
	sendMessages(x.User, "I like tea")
	polltest.WaitUntil(t, "the model call is retried", func() (int32, bool) {
		x.advancePastIdleDelay()
		callCount := attemptCount.Load()
		return callCount, callCount > 1
	})
	x.waitForMemory(x.User, "I like tea")
}
