package remote

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"

	"roost/internal/llm"
)

// This file has every pattern that classifies a provider's error. They match APIError.formatForMatching, because few
// providers have error codes.
var (
	contextOverflowPattern = regexp.MustCompile(`^413 |context[ _]?(length|window|size|limit)|(prompt|input) is too long|` +
		`exceeds the maximum number of tokens|maximum (model|prompt) length`)
	rejectedKeyPattern = regexp.MustCompile(`^401 |api key not valid`)
	transientPattern   = regexp.MustCompile(`^(408|429|5\d\d) |^0 .*(overloaded|server_error|api_error|rate_limit)`)
	noCreditPattern    = regexp.MustCompile(`insufficient_quota`)
	// llama.cpp and LM Studio abort every concurrent request, whatever its size, when their shared KV cache is full.
	fullKVCachePattern = regexp.MustCompile(`context size has been exceeded`)
)

// Quirks holds the workarounds that a client applies, because they depend on its API's wire format.
type Quirks struct {
	NoStreaming              bool
	NoStreamOptions          bool
	NoEncryptedReasoning     bool
	NeedsMaxCompletionTokens bool
	NeedsBetweenTools        bool // Claude's thinking type that replaces "disabled"
	NeedsResponses           bool
	NoResponses              bool // overrides NeedsResponses
}

// A quirk is a rejection and its workaround.
type quirk struct {
	pattern *regexp.Regexp
	// apply changes c to avoid the rejection, and reports whether c had the rejected feature.
	apply func(c *Call) bool
	// isPerRequest means that the rejection is about one request's content, so it is not cached for the model.
	isPerRequest bool
}

// quirkSet has a bit for each index of quirks.
type quirkSet uint64

// quirks is in order of both matching and application. Learning from rejections avoids a list of models, which would go
// stale.
var quirks = []quirk{
	// Tools: Ollama, vLLM, llama.cpp, OpenRouter, LiteLLM.
	{pattern: regexp.MustCompile(`not support (tool|function call)(s|ing| use| calling)|--enable-auto-tool-choice|tools param requires --jinja|` +
		`that support tool use|not support parameters: \[[^\]]*'tools'`), apply: (*Call).removeTools},
	{pattern: matchUnsupported(`tool_choice`), apply: (*Call).ReplaceForcedToolCall},

	// Images in tool results: Gemini 2; text-only models; an image that the provider can't use.
	{pattern: regexp.MustCompile(`multimodal function responses`), apply: func(c *Call) bool { return enableFlag(&c.hasNoNativeToolImages) }},
	{pattern: regexp.MustCompile(`not a multimodal model|support (image|vision|multimodal)|image(s| input)? (is |are )?not supported|` +
		`image_url is only supported|unknown variant .image_url|missing data required for image`), apply: (*Call).removeToolImages},
	{pattern: regexp.MustCompile(`^4.*(image|unsupported mime type)`), apply: (*Call).removeToolImages, isPerRequest: true},
	{pattern: regexp.MustCompile(`unexpected role 'user' after role 'tool'`), apply: func(c *Call) bool { return enableFlag(&c.needsReplyToTools) }}, // Mistral

	// The choice between OpenAI's APIs. GPT models take tools on Chat Completions only without reasoning.
	{pattern: regexp.MustCompile(`/chat/completions .*(v1/responses|function tools with reasoning_effort)`), apply: func(c *Call) bool { return enableFlag(&c.Quirks.NeedsResponses) }},
	{pattern: regexp.MustCompile(`^(404|405|501) \S*/responses |/responses .*(support\w* (the )?responses api|'/v1/responses' api)`), apply: func(c *Call) bool { return enableFlag(&c.Quirks.NoResponses) }},
	{pattern: regexp.MustCompile(`function tools with reasoning_effort`), apply: func(c *Call) bool {
		if len(c.Tools) > 0 {
			c.Options.ReasoningEffort = "none"
		}
		return len(c.Tools) > 0
	}},
	{pattern: regexp.MustCompile(`use 'max_completion_tokens'`), apply: func(c *Call) bool { return enableFlag(&c.Quirks.NeedsMaxCompletionTokens) }},
	{pattern: regexp.MustCompile(`encrypted content is not supported`), apply: func(c *Call) bool { return enableFlag(&c.Quirks.NoEncryptedReasoning) }},
	{pattern: matchUnsupported(`prompt_cache_key`), apply: func(c *Call) bool { return clearValues(&c.CacheKey) }}, // LiteLLM
	{pattern: matchUnsupported(`stream_options`), apply: func(c *Call) bool { return enableFlag(&c.Quirks.NoStreamOptions) }},
	{pattern: regexp.MustCompile(`verified to stream|'stream' does not support|not support stream|stream(ing)? is not supported|tools with stream|` +
		`tool use in streaming mode`),
		apply: func(c *Call) bool { return enableFlag(&c.Quirks.NoStreaming) }},

	// Reasoning settings: Claude, Gemini, Ollama, OpenAI.
	{pattern: regexp.MustCompile(`between_tools.* instead|use .*between_tools`), apply: func(c *Call) bool { return enableFlag(&c.Quirks.NeedsBetweenTools) }},
	{pattern: regexp.MustCompile(`thinking\.type\.(disabled|between_tools)|only works in thinking mode|reasoning is mandatory|'none' is not supported`),
		apply: (*Call).minimizeThinking},
	{pattern: regexp.MustCompile(`thinking\.type\.enabled|budget_tokens: extra inputs`), apply: (*Call).replaceThinkingBudget},
	{pattern: regexp.MustCompile(`not support thinking|thinking( level)? is not supported`), apply: func(c *Call) bool {
		return clearValues(&c.Options.ThinkingBudget) || clearValues(&c.Options.ReasoningEffort)
	}},
	{pattern: matchUnsupported(`(reasoning_)?effort`), apply: func(c *Call) bool { return clearValues(&c.Options.ReasoningEffort) }},
	{pattern: matchUnsupported(`reasoning(_content|_details)?|extra_content|thinking_blocks`), apply: (*Call).removeReasoning}, // Groq, Cerebras

	// Sampling parameters.
	{pattern: matchUnsupported(`top_k`), apply: func(c *Call) bool { return clearValues(&c.Options.TopK) }},
	{pattern: matchUnsupported(`temperature|top_p`), apply: func(c *Call) bool { return clearValues(&c.Options.Temperature, &c.Options.TopP) }},
	{pattern: matchUnsupported(`min_p|(repetition|repeat)_penalty`), apply: func(c *Call) bool { return clearValues(&c.Options.MinP, &c.Options.RepetitionPenalty) }},
	{pattern: matchUnsupported(`((frequency|presence)_?)?penalty`), apply: func(c *Call) bool {
		return clearValues(&c.Options.FrequencyPenalty, &c.Options.PresencePenalty)
	}},
	{pattern: matchUnsupported(`seed`), apply: func(c *Call) bool { return clearValues(&c.Options.Seed) }},

	// Response formats: with tools on Gemini 2, Groq and llama.cpp; on a model that has none.
	{pattern: regexp.MustCompile(`function calling with a response mime type|json mode cannot be combined|grammar constraints with tools`),
		apply: func(c *Call) bool { return len(c.Tools) > 0 && c.replaceResponseFormat() }},
	{pattern: regexp.MustCompile(`'(response_format|text\.format)' of type '\w+' is not supported|response_format type is unavailable|` +
		`not support (response|output)[ _]format|json mode is not enabled|not support parameters: \[[^\]]*'response_format'`), apply: (*Call).replaceResponseFormat},

	// Stored reasoning. These are last, since the workarounds above change the prefix.
	{pattern: regexp.MustCompile(`bound to a different conversation`), apply: (*Call).removeStaleReasoning},
	{pattern: regexp.MustCompile(`signature|encrypted`), apply: (*Call).removeReasoning, isPerRequest: true}, // the key changed
}

// matchUnsupported matches a rejection of the parameters, which is a regular expression, regardless of their value.
func matchUnsupported(parameters string) *regexp.Regexp {
	const rejection = `(not support|unsupported|deprecated|may not|may only|cannot both|not permitted|not enabled|unrecognized|no endpoints found|unknown (name|parameter|field))`
	parameters = `\b(` + parameters + `)\b`
	return regexp.MustCompile(parameters + `.*` + rejection + `|` + rejection + `.*` + parameters)
}

// applyQuirks applies the workarounds in set to c.
func (c *Call) applyQuirks(set quirkSet) {
	for i, q := range quirks {
		if set&(1<<i) != 0 {
			q.apply(c)
		}
	}
}

// findQuirk returns the first quirk outside of applied that explains why c failed with err, or 0. It modifies c.
func (c *Call) findQuirk(err error, applied quirkSet) quirkSet {
	r, ok := errors.AsType[*APIError](err)
	if !ok || r.Status == http.StatusTooManyRequests || r.isContextOverflow() || r.matchesPattern(rejectedKeyPattern) {
		return 0
	}
	text := r.formatForMatching()
	for i, q := range quirks {
		if applied&(1<<i) == 0 && q.pattern.MatchString(text) && q.apply(c) {
			return 1 << i
		}
	}
	return 0
}

// removePerRequest returns the quirks in s that hold for every request to the model.
func (s quirkSet) removePerRequest() quirkSet {
	for i, q := range quirks {
		if q.isPerRequest {
			s &^= 1 << i
		}
	}
	return s
}

func enableFlag(flag *bool) bool {
	*flag = true
	return true
}

// clearValues zeroes the values, and reports whether any was set.
func clearValues[T comparable](values ...*T) (wasSet bool) {
	var zero T
	for _, value := range values {
		wasSet = wasSet || *value != zero
		*value = zero
	}
	return wasSet
}

// removeTools does nothing if the request requires a tool call, so that the provider's error is reported.
func (c *Call) removeTools() bool {
	if len(c.Tools) == 0 || c.isToolRequired {
		return false
	}
	c.Tools = nil
	c.System += "\n\nYou have no tools. If a request needs one, say that this model cannot use them."
	for i, m := range c.history {
		c.history[i] = convertToolCallsToText(m)
	}
	return true
}

// ReplaceForcedToolCall replaces llm.ToolsRequired with an instruction, and reports whether c required a call.
func (c *Call) ReplaceForcedToolCall() bool {
	if c.ToolChoice != llm.ToolsRequired || len(c.Tools) == 0 {
		return false
	}
	c.ToolChoice = llm.ToolsOptional
	c.System += "\n\nYou must call one of your tools before you answer."
	return true
}

func (c *Call) removeToolImages() (hadImages bool) {
	for i, m := range c.history {
		if hasToolImages(m) {
			c.history[i].Results, hadImages = replaceImages(m.Results, "[The tool returned an image, which this model cannot view.]"), true
		}
	}
	return hadImages
}

// minimizeThinking replaces a request for no thinking with the lowest effort that every API has.
func (c *Call) minimizeThinking() bool {
	if !c.Options.IsThinkingOff() {
		return false
	}
	c.Options.ThinkingBudget, c.Options.ReasoningEffort = nil, "low"
	return true
}

// replaceThinkingBudget replaces a number of tokens with automatic thinking at a similar effort.
func (c *Call) replaceThinkingBudget() bool {
	budget := c.Options.ThinkingBudget
	if budget == nil || *budget <= 0 {
		return false
	}
	effort := "high"
	if *budget <= 4096 {
		effort = "low"
	} else if *budget <= 16384 {
		effort = "medium"
	}
	c.Options.ThinkingBudget, c.Options.ReasoningEffort = new(int64(-1)), cmp.Or(c.Options.ReasoningEffort, effort)
	return true
}

// replaceResponseFormat replaces the constraint with an instruction. newCall has added it if there is no schema.
func (c *Call) replaceResponseFormat() bool {
	if c.ResponseFormat != nil && len(c.ResponseFormat.Schema) > 0 {
		c.System += "\n\n" + JSONInstruction + " It must match this JSON Schema: " + string(c.ResponseFormat.Schema)
	}
	return clearValues(&c.ResponseFormat)
}
