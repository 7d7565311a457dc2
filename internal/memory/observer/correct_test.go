package observer_test

import (
	"testing"

	"roost/internal/server/servertest"
)

func TestCorrectionStoresNewFactAndMessageIsStillObserved(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	sendMessages(x.User, "I live in Porto")
	x.advancePastIdleDelay()
	old := x.waitForMemory(x.User, "I live in Porto")[0]

	message := "I moved, and took up golf\ncall remember " + servertest.JSON(object{"content": "I live in Lisbon", "replaces": old.ID})
	sendMessages(x.User, message)
	x.waitForMemory(x.User, "I live in Lisbon")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, "I live in Lisbon", message)
}

func TestForgetResultPromptsModelToCallRemember(t *testing.T) {
	x := newFixture(t, "", echoNotes)
	sendMessages(x.User, "I live in Porto")
	x.advancePastIdleDelay()
	id := sendMessages(x.User, "I moved to Lisbon\ncall forget "+servertest.JSON(object{"id": x.waitForMemory(x.User, "I live in Porto")[0].ID}))
	x.Do("GET "+sessionsPath+"/"+id+"/history", "").Expect(200, "Forgotten.", "call remember")
}

func TestCorrectingMergedNotePreservesOtherParts(t *testing.T) {
	x, merged, others := newMergedFixture(t)
	sendMessages(x.User, "My city is Lisbon\ncall remember "+servertest.JSON(object{"content": "My city is Lisbon", "replaces": merged.ID}))
	x.waitForMemory(x.User, mergedNote, "My city is Lisbon")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, append(others, "My city is Lisbon")...)
}
