package loop

import (
	"reflect"
	"slices"
	"testing"

	"roost/internal/llm"
	"roost/internal/session"
)

func newUserEvent(text string) session.Event { return session.Event{Type: session.User, Text: text} }

func newAssistantEvent(text string, callIDs ...string) session.Event {
	event := session.Event{Type: session.Assistant, Text: text}
	for _, id := range callIDs {
		event.Calls = append(event.Calls, llm.ToolCall{ID: id, Name: "lookup"})
	}
	return event
}

func newToolEvent(callID, output string) session.Event {
	return session.Event{Type: session.ToolResult, Tool: &llm.ToolResult{CallID: callID, Name: "lookup", Output: output}}
}

func newRows(events ...session.Event) (rows []session.Row) {
	for i, event := range events {
		rows = append(rows, session.Row{Seq: int64(i + 1), Event: event})
	}
	return rows
}

// formatMessages returns "role:text" for each message, and "tool:output" for each tool result.
func formatMessages(messages []llm.Message) (lines []string) {
	for _, m := range messages {
		if m.Role != llm.RoleTool {
			lines = append(lines, string(m.Role)+":"+m.Text)
		}
		for _, result := range m.Results {
			lines = append(lines, "tool:"+result.Output)
		}
	}
	return lines
}

func TestReplayBuildsValidMessages(t *testing.T) {
	question, failure := newUserEvent("q"), session.Event{Type: session.Failed}
	for name, test := range map[string]struct {
		events   []session.Event
		expected []string
	}{
		"events before the first question are omitted": {
			[]session.Event{newAssistantEvent("hello"), question, newAssistantEvent("a")}, []string{"user:q", "assistant:a"},
		},
		"a context event replaces the question": {
			[]session.Event{question, {Type: session.Context, Text: "passages q"}, newAssistantEvent("a")},
			[]string{"user:passages q", "assistant:a"},
		},
		"results are in call order": {
			[]session.Event{question, newAssistantEvent("", "1", "2"), newToolEvent("2", "two"), newToolEvent("1", "one"), newAssistantEvent("a")},
			[]string{"user:q", "assistant:", "tool:one", "tool:two", "assistant:a"},
		},
		"an unanswered approval is declined": {
			[]session.Event{question, newAssistantEvent("", "1"), {Type: session.Ask}},
			[]string{"user:q", "assistant:", "tool:" + notApprovedText, "assistant:" + missingAnswerText},
		},
		"an interrupted question gets a placeholder answer": {
			[]session.Event{question, {Type: session.Interrupted}}, []string{"user:q", "assistant:" + missingAnswerText},
		},
		"a question that failed without output is omitted": {
			[]session.Event{newUserEvent("rejected"), failure, question, newAssistantEvent("a")}, []string{"user:q", "assistant:a"},
		},
		"a failure after output is retained": {
			[]session.Event{question, newAssistantEvent("partial"), failure}, []string{"user:q", "assistant:partial"},
		},
	} {
		plan := Plan{History: prepareForReplay(buildExchanges(newRows(test.events...)))}
		_, messages := plan.buildMessages(Exchange{})
		if actual := formatMessages(messages); !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}

func TestRecoveryClosesOpenMessagesAndCalls(t *testing.T) {
	question, delta := newUserEvent("q"), session.Event{Type: session.Delta, Text: "ab"}
	for name, test := range map[string]struct{ stored, expected []session.Event }{
		"deltas without a message": {[]session.Event{question, delta, delta}, []session.Event{newAssistantEvent("abab")}},
		"a complete message":       {[]session.Event{question, delta, newAssistantEvent("ab")}, nil},
		"one of two calls is open": {
			[]session.Event{question, newAssistantEvent("", "1", "2"), newToolEvent("1", "one")},
			[]session.Event{newErrorResult(llm.ToolCall{ID: "2", Name: "lookup"}, unknownOutcomeText)},
		},
	} {
		if actual := buildClosingEvents(newRows(test.stored...)); !reflect.DeepEqual(actual, test.expected) {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
}
