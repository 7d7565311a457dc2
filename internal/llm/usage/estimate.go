package usage

import "roost/internal/llm"

// maxTokens is per call, so that no reported value can overflow a sum and fail the shared batch.
const maxTokens = 1 << 32

// computeAmount returns a call's usage, estimating unreported tokens: most providers report usage only at the end of a
// stream, but also bill interrupted streams. A rejected call uses no tokens.
func computeAmount(req llm.Request, reply llm.Reply, err error, interrupted bool) Amount {
	clamp := func(n int64) int64 { return min(max(n, 0), maxTokens) }
	reported := Amount{Calls: 1, PromptTokens: clamp(reply.Usage.Prompt), CompletionTokens: clamp(reply.Usage.Completion)}
	reported.CachedTokens = min(clamp(reply.Usage.Cached), reported.PromptTokens)
	if err != nil && !interrupted && reply.Message.Text == "" {
		return reported
	}
	a := reported
	if a.PromptTokens == 0 {
		a.PromptTokens = int64(req.EstimateTokens())
	}
	if a.CompletionTokens == 0 || err != nil { // Anthropic reports 1 in its first event, and the total only in its last
		a.CompletionTokens = max(a.CompletionTokens, int64(reply.Message.EstimateTokens()-llm.Message{}.EstimateTokens())) // without the framing
	}
	if a != reported {
		a.UnreportedCalls = 1
	}
	return a
}
