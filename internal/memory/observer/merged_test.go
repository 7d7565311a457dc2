package observer_test

import (
	"encoding/json/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
)

const mergedNote = "My city is Porto, and I like tea"

// callLine matches the tool call line at the end of a message in the observer's input.
var callLine = regexp.MustCompile(`\\ncall .*?}"}`)

// newMergedFixture returns a fixture whose agent has merged a note about a city with others, and those others.
func newMergedFixture(t *testing.T) (x fixture, merged observation, others []string) {
	var hasMerged atomic.Bool
	x = newFixture(t, "", func(input string) llmtest.Reply {
		var notes []item
		if json.Unmarshal([]byte(input), &notes, jsonopt.Lenient) != nil {
			return echoNotes(callLine.ReplaceAllString(input, `"}`))
		} else if hasMerged.Swap(true) { // restored parts are not merged again
			return llmtest.Reply{Text: `{"notes":[]}`}
		}
		var from []int
		for _, n := range notes {
			from = append(from, n.N)
		}
		return newNotesReply(object{"text": mergedNote, "from": from})
	})
	others = []string{"I like tea"}
	for _, letter := range "abcdefg" {
		others = append(others, strings.Repeat(string(letter), 3500))
	}
	sendMessages(x.User, "My city is Porto", others...)
	x.advancePastIdleDelay()
	return x, x.waitForMemory(x.User, mergedNote)[0], others
}

func TestOnlyContradictedPartOfMergeIsReplaced(t *testing.T) {
	x, _, others := newMergedFixture(t)
	sendMessages(x.User, "My city is Lisbon")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, append(others, "My city is Lisbon")...)
}

func TestEditedMergeIsNotReplaced(t *testing.T) {
	x, merged, _ := newMergedFixture(t)
	const edited = "My city is Braga, and I like tea"
	x.Do("PATCH "+memoryPath+"/"+merged.ID, `{"content":"`+edited+`"}`).Expect(200)
	sendMessages(x.User, "My city is Lisbon")
	x.advancePastIdleDelay()
	x.waitForMemory(x.User, edited, "My city is Lisbon")
}
