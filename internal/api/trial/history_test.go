package trial_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/server"
)

func TestTemplateHistoryIsCompacted(t *testing.T) {
	t.Parallel()
	script := func(r llmtest.Request) llmtest.Reply {
		if !strings.Contains(r.System, "keep the notes") && strings.Count(r.System+r.Messages[0].Text, "message number") > 10 {
			return llmtest.Reply{Status: 400, Text: "The request exceeds the model's maximum context length."}
		} else if strings.Contains(r.System, "keep the notes") {
			return replyWithContextLimit(r)
		}
		return llmtest.Reply{Text: "ok"}
	}
	for _, template := range []string{"system_prompt_template", "human_prompt_template"} {
		for name, tokens := range map[string]int{"proactively": 200, "when the provider rejects": 60_000} {
			t.Run(template+" "+name, func(t *testing.T) {
				t.Parallel()
				s, model := startWithModel(t, script, func(s *server.Settings) { s.Limits.HistoryTokens = tokens })
				id := s.CreateReadyDraft(object{"max_context_turns": 1000, template: "H[{chat_history}]"})
				s.Ask(id, "I live in Lisbon.")
				for i := range 14 {
					expectEqual(t, s.Ask(id, fmt.Sprint("message number ", i)).Output, "ok")
				}
				r := getLastRequest(model)
				expectEqual(t, len(r.Messages), 1)
				expectContains(t, r.System+r.LastMessage().Text, "Notes: Lisbon true", "User: message number 12\nAssistant: ok]")
				rejected := slices.ContainsFunc(model.Requests(), func(r llmtest.Request) bool { return script(r).Status != 0 })
				expectEqual(t, rejected, tokens > 200)
			})
		}
	}
}
