package trial_test

import (
	"fmt"
	"testing"

	"roost/internal/llm/llmtest"
)

// These sessions are long enough for the server to cache their history between turns.
func TestLongSessionSendsHistoryWindowEachTurn(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, func(r llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "re " + r.LastMessage().Text} })
	const window = 18
	id := s.CreateReadyDraft(object{"max_context_turns": window})
	var history []string
	for i := range window + 4 {
		text := fmt.Sprint("message ", i)
		s.Ask(id, text)
		var actual []string
		for _, m := range getLastRequest(model).Messages {
			actual = append(actual, m.Text)
		}
		history = append(history, text, "re "+text)
		expectEqual(t, fmt.Sprint(actual), fmt.Sprint(history[2*max(i-window, 0):len(history)-1]))
	}
}
