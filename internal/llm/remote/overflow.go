package remote

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"roost/internal/llm"
)

// The patterns capture the figures of a context overflow in their only group. The first match wins.
var (
	contextSizePatterns = compilePatterns(
		`maximum (?:context|prompt|model|allowed input) length (?:is |of |\()(\d+)`, // OpenAI, vLLM, OpenRouter, xAI
		`context (?:length|size) (?:is only |\()(\d+)`,                              // vLLM, llama.cpp, Together
		`"n_ctx": ?(\d+)`,                   // llama.cpp
		`\d+(?: tokens)? > (\d+)`,           // Anthropic
		`tokens allowed \(?(\d+)`,           // Gemini
		`with (\d+) maximum context length`, // Mistral
		`max input tokens=(\d+)`,            // LiteLLM
		`configured limit of (\d+)`,         // OpenAI
	)
	promptTokensPatterns = compilePatterns(
		`(\d+) in (?:the|your) (?:messages|prompt)`, // OpenAI, vLLM: without the completion
		`(\d+) input tokens`,                        // vLLM
		`"n_prompt_tokens": ?(\d+)`,                 // llama.cpp
		`(?:resulted in|requested(?: about)?|contains|too long:|limit:) (\d+)(?: tokens| \+)`,
		`(?:token count|input|request|input length|prompt \(length) \(?(\d+)`,
		`got=(\d+)`, // LiteLLM
	)
	thousandsSeparator = regexp.MustCompile(`(\d),(\d{3})`)
)

func compilePatterns(patterns ...string) (compiled []*regexp.Regexp) {
	for _, pattern := range patterns {
		compiled = append(compiled, regexp.MustCompile(pattern))
	}
	return compiled
}

func (r *APIError) isContextOverflow() bool {
	return r.Status != http.StatusTooManyRequests && r.matchesPattern(contextOverflowPattern) && !r.matchesPattern(fullKVCachePattern)
}

// parseTooLongError returns the figures that r states.
func (r *APIError) parseTooLongError() *llm.TooLongError {
	text := thousandsSeparator.ReplaceAllString(strings.ToLower(r.Message), "$1$2") + r.body
	findNumber := func(patterns []*regexp.Regexp) int {
		for _, pattern := range patterns {
			if match := pattern.FindStringSubmatch(text); match != nil {
				number, _ := strconv.ParseInt(match[1], 10, 32) // saturates on overflow
				return int(number)
			}
		}
		return 0
	}
	return &llm.TooLongError{ContextSize: findNumber(contextSizePatterns), PromptTokens: findNumber(promptTokensPatterns)}
}
