package usage

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"roost/internal/llm"
)

func TestUnreportedTokensAreEstimated(t *testing.T) {
	req := llm.Request{System: strings.Repeat("s", 40), Tools: []llm.Tool{{Name: "look"}}, Messages: []llm.Message{
		{Text: "Hi", Images: []llm.Image{{}}}, {Results: []llm.ToolResult{{Output: strings.Repeat("r", 32)}}},
	}}
	message, errStream := llm.Message{Text: strings.Repeat("word", 50)}, errors.New("broken")
	newEstimate := func(prompt, completion int64) Amount {
		return Amount{Calls: 1, UnreportedCalls: 1, PromptTokens: prompt, CompletionTokens: completion}
	}
	for name, c := range map[string]struct {
		reply    llm.Reply
		err      error
		expected Amount
	}{
		"reported":          {llm.Reply{Message: message, Usage: llm.Usage{Prompt: 7, Completion: 2}}, nil, Amount{Calls: 1, PromptTokens: 7, CompletionTokens: 2}},
		"never reported":    {llm.Reply{Message: message}, nil, newEstimate(1063, 54)},
		"interrupted":       {llm.Reply{Message: message}, context.Canceled, newEstimate(1063, 54)},
		"interrupted early": {llm.Reply{}, context.Canceled, newEstimate(1063, 0)},
		"reported at first": {llm.Reply{Message: message, Usage: llm.Usage{Prompt: 7, Completion: 1}}, context.Canceled, newEstimate(7, 54)},
		"truncated stream":  {llm.Reply{Message: message}, errStream, newEstimate(1063, 54)},
		"rejected":          {llm.Reply{}, errStream, Amount{Calls: 1}},
		"out of range":      {llm.Reply{Usage: llm.Usage{Prompt: math.MaxInt64, Completion: -1}}, nil, Amount{Calls: 1, PromptTokens: maxTokens}},
	} {
		if actual := computeAmount(req, c.reply, c.err, errors.Is(c.err, context.Canceled)); actual != c.expected {
			t.Errorf("%s: got %+v, expected %+v", name, actual, c.expected)
		}
	}
}
