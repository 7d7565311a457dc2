package llm

import "errors"

// MaxRefits bounds how often a caller shrinks and resends one request after ErrTooLong.
const MaxRefits = 6

// MinReplyTokens is the least space for a reply with which a request is still sent.
const MinReplyTokens = 128

// GetPromptLimit returns how many of contextSize tokens a prompt may use. The rest is reserved for the reply: the
// max_tokens of options, up to half of the context, or by default a quarter of it.
func GetPromptLimit(contextSize int, options map[string]any) int {
	const maxDefaultReplyTokens = 32_000
	if o, _ := ParseOptions(options); o.MaxTokens != nil {
		return contextSize - min(int(*o.MaxTokens), contextSize/2)
	}
	return contextSize - min(contextSize/4, maxDefaultReplyTokens)
}

// LimitReply returns options with any max_tokens lowered to replyTokens, since some servers reject a request whose prompt
// and max_tokens together exceed the context.
func LimitReply(options map[string]any, replyTokens int) map[string]any {
	replyTokens = max(replyTokens, MinReplyTokens)
	if o, _ := ParseOptions(options); o.MaxTokens == nil || *o.MaxTokens <= int64(replyTokens) {
		return options
	}
	limited, _ := MergeOptions(options, map[string]any{"max_tokens": replyTokens}) // options were parsed above
	return limited
}

// ReduceContextSize returns the context size to assume, in the tokens of EstimateTokens, after request failed with err,
// an ErrTooLong. assumedSize is the size that request was fitted to, or 0. The result is positive, and below a nonzero
// assumedSize.
func ReduceContextSize(assumedSize int, request Request, err error) int {
	promptTokens := request.EstimateTokens()
	if rejection, ok := errors.AsType[*TooLongError](err); ok && rejection.ContextSize > 0 {
		size := rejection.ContextSize
		if rejection.PromptTokens > promptTokens { // the estimate is too low for this text or this tokenizer
			size = max(size*promptTokens/rejection.PromptTokens, 1)
		}
		if assumedSize == 0 || size < assumedSize {
			return size
		}
	}
	if assumedSize > 0 {
		promptTokens = min(promptTokens, assumedSize)
	}
	return max(promptTokens*3/4, 1)
}
