package remote

import (
	"errors"
	"fmt"
	"testing"

	"roost/internal/llm"
)

func TestTooLongErrorHasStatedFigures(t *testing.T) {
	for _, c := range []struct {
		source, message           string
		contextSize, promptTokens int
	}{
		{"OpenAI", "This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens.", 128000, 130000},
		{"OpenAI", "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens (8000 in the messages, 1000 in the completion).", 8192, 8000},
		{"OpenAI", "Your input exceeds the context window of this model.", 0, 0},
		{"Anthropic", "prompt is too long: 213462 tokens > 200000 maximum", 200000, 213462},
		{"Anthropic", "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000, decrease input length or `max_tokens` and try again", 200000, 188240},
		{"Bedrock", "Input is too long for requested model.", 0, 0},
		{"Gemini", "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).", 1048575, 1196265},
		{"vLLM", "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum context length is 32768 tokens and your request has 26113 input tokens (8192 > 32768 - 26113).", 32768, 26113},
		{"vLLM", "The decoder prompt (length 5000) is longer than the maximum model length of 4096.", 4096, 5000},
		{"vLLM", "Input length (265330) exceeds model's maximum context length (262144).", 262144, 265330},
		{"llama.cpp", "request (10031 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192, 10031},
		{"OpenRouter", "This endpoint's maximum context length is 64000 tokens. However, you requested about 70000 tokens (69000 of text input, 1000 of tool input).", 64000, 70000},
		{"Mistral", "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length", 32768, 40000},
		{"LiteLLM", "litellm.ContextWindowExceededError: litellm._pre_call_checks: Context Window exceeded for given call. Model=m, Max Input Tokens=4096, Got=5000", 4096, 5000},
		{"LiteLLM", "Requested token count exceeds the model's maximum context length of 65,536 tokens", 65536, 0},
		{"xAI", "This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131072, 537812},
		{"Together", "The input (131073 tokens) is longer than the model's context length (131072 tokens).", 131072, 131073},
	} {
		err := Endpoint{}.WrapError(t.Context(), ParseAPIError(400, fmt.Appendf(nil, `{"error":{"message":%q}}`, c.message)))
		actual, ok := errors.AsType[*llm.TooLongError](err)
		if !ok || !errors.Is(err, llm.ErrTooLong) || *actual != (llm.TooLongError{ContextSize: c.contextSize, PromptTokens: c.promptTokens}) {
			t.Errorf("%s: %s: got %#v", c.source, c.message, actual)
		}
	}
}
