package trial_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

var factPattern = regexp.MustCompile(`Fact\d+`)

// replyWithFacts answers with each distinct fact in its last message. For "read", it first makes three reads in one step.
func replyWithFacts(r llmtest.Request) llmtest.Reply {
	last := r.LastMessage()
	if strings.HasSuffix(last.Text, "read") {
		call := llm.ToolCall{Name: "read_document", Arguments: `{"file":"report.txt"}`}
		return llmtest.Reply{Calls: []llm.ToolCall{call, call, call}}
	} else if strings.HasSuffix(last.Text, "condense") {
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "read_document", Arguments: `{"file":"report.txt","summarize":true}`}}}
	}
	for _, result := range last.Results {
		last.Text += result.Output
	}
	facts := slices.Compact(slices.Sorted(slices.Values(factPattern.FindAllString(last.Text, -1))))
	return llmtest.Reply{Text: "Found: " + strings.Join(facts, " ")}
}

func TestSmallContext(t *testing.T) {
	t.Parallel()
	const factCount = 20
	report := file{Name: "report.txt"}
	for i := range factCount {
		report.Content += strings.Repeat("The quarterly report has nothing new on this subject.\n", 150) + fmt.Sprintf("Fact%d holds.\n\n", i)
	}
	for name, test := range map[string]struct {
		size         int
		isConfigured bool
	}{"4k, configured": {4096, true}, "4k, from a rejection": {4096, false}, "16k, from a rejection": {16_384, false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model := startWithModel(t, replyWithFacts, func(s *server.Settings) {
				if test.isConfigured {
					s.Models.ContextSize = uint(test.size)
				}
			})
			model.SetContextSize(test.size)
			id := s.CreateReadyDraft(object{"use_vector": true, "max_context_turns": 100}, report)

			expectContains(t, s.Ask(id, "I live in Lisbon. Now read").Output, "Found:")
			overflowCount := model.CountOverflows()
			expectEqual(t, overflowCount > 0, !test.isConfigured)
			for _, question := range []string{"Summarise this", "condense"} {
				expectEqual(t, len(factPattern.FindAllString(s.Ask(id, question).Output, -1)), factCount)
			}
			first := getLastRequest(model)
			for i := range 8 {
				expectContains(t, s.Ask(id, fmt.Sprint("What does the quarterly report say on subject ", i, "?")).Output, "Found:")
			}
			last := getLastRequest(model)
			expectContains(t, last.LastMessage().Text, "<passage")
			expectEqual(t, []any{last.System, last.Tools}, []any{first.System, first.Tools})

			s.Do("POST "+chatPath+id, servertest.JSON(object{"query": strings.Repeat("語", test.size)})).
				Expect(413, fmt.Sprintf("context size of %d tokens", test.size))
			expectContains(t, s.Ask(id, "Still there?").Output, "Found:")
			expectEqual(t, model.CountOverflows(), overflowCount)

			// An OpenAI client's history is summarized, and its next request reuses those summaries.
			s.Do("PUT "+draftsPath+id, "").Expect(200)
			var models struct{ Data []struct{ ID string } }
			s.Do("GET /v1/models", "").Expect(200).Decode(&models)
			var messages []object
			for i := range test.size / 100 {
				messages = append(messages, object{"role": "user", "content": fmt.Sprint(i, strings.Repeat(" word", 100))}, object{"role": "assistant", "content": "ok"})
			}
			var callCounts []int
			for _, question := range []string{"one", "two"} {
				requestCount := len(model.Requests())
				body := object{"model": models.Data[0].ID, "max_tokens": 100_000, "messages": append(messages, object{"role": "user", "content": question})}
				s.Do("POST /v1/chat/completions", servertest.JSON(body)).Expect(200, "Found:")
				callCounts = append(callCounts, len(model.Requests())-requestCount)
			}
			expectEqual(t, []any{callCounts[0] > 1, callCounts[1], model.CountOverflows()}, []any{true, 1, overflowCount})
		})
	}
}
