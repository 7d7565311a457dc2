package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
)

// abridgedTokens is the size to which a result, or a call's arguments, of an earlier step is reduced.
const abridgedTokens = 100

// Notices that tell the model what a request omits, and how to get it.
const (
	olderResultNotice  = "the rest no longer fits your context; repeat the call if you need it"
	newestResultNotice = "the rest does not fit your context; to get it, make one call at a time, for a smaller range or with narrower arguments"
	omittedArguments   = `{"omitted":"these arguments no longer fit your context"}`
	omittedQuoteNotice = "[Text or images that came with this message do not fit your context. Search, read or ask for them if needed.]"
)

// generateReply calls the model with a request that fits its context. If the provider rejects the request as too long
// anyway, it rebuilds the plan for a smaller size and retries.
func (l *loop) generateReply(ctx context.Context, onDelta func(llm.Delta)) (llm.Reply, error) {
	var rejection error
	rejectedTokens := 0
	for attempt := 0; ; attempt++ {
		request, fits, err := l.fitRequest(ctx)
		if err != nil {
			return llm.Reply{}, err
		} else if !fits && rejection != nil && request.EstimateTokens() >= rejectedTokens {
			return llm.Reply{}, rejection
		}
		reply, err := l.plan.Model.Model.Generate(ctx, request, onDelta)
		if l.statedSize > 0 && reply.Usage.Prompt > 0 { // the estimate omits replayed reasoning, for example
			underestimate := min(int(reply.Usage.Prompt)-request.EstimateTokens(), l.statedSize/2)
			l.plan.ContextSize = min(l.plan.ContextSize, l.statedSize-underestimate)
		}
		if !errors.Is(err, llm.ErrTooLong) || reply.Message.Text != "" || attempt == llm.MaxRefits {
			return reply, err
		}
		l.end.Usage.Add(reply.Usage)
		rejection, rejectedTokens = err, request.EstimateTokens()
		if stated, ok := errors.AsType[*llm.TooLongError](err); ok && stated.ContextSize > 0 {
			l.statedSize = stated.ContextSize
		}
		if err := l.rebuildPlan(ctx, llm.ReduceContextSize(l.plan.ContextSize, request, err)); err != nil {
			return llm.Reply{}, err
		}
	}
}

// fitRequest returns the next request, reduced until it leaves space for the reply. Each reduction applies to the rest of
// the turn, so that later steps share the request's prefix; stored events are unchanged. If nothing more can be removed,
// fits is false, and it is an error only if the request exceeds a size that the provider or an administrator stated.
func (l *loop) fitRequest(ctx context.Context) (request llm.Request, fits bool, err error) {
	request = l.buildRequest()
	size := l.plan.ContextSize
	if size == 0 {
		return request, true, nil
	}
	limit, tokens := llm.GetPromptLimit(size, request.Options), request.EstimateTokens()
	if tokens > limit {
		if err := l.checkMessageSize(request); err != nil {
			return request, false, err
		}
	}
	// In order of the information lost.
	for _, reduce := range []func(){
		func() { l.current.truncateNewestResults(size * 3 / 10) },
		func() { l.plan.History = abridgeHistory(l.plan.History) },
		func() {
			if historyTokens := estimateHistoryTokens(l.plan.History); historyTokens > limit/4 || len(l.current.messages) == 1 {
				l.compactHistory(ctx, min(historyTokens, limit-(tokens-historyTokens))/4)
			}
		},
		func() { l.current.abridgeSteps(len(l.current.messages) - 2) },
		func() {
			if estimateMessageTokens(l.current.messages[1:max(len(l.current.messages)-2, 1)]) > limit/4 {
				l.omitSteps(len(l.current.messages) - 2)
			}
		},
		func() {
			if l.isMessageSent() {
				l.current.abridgeQuestion(l.plan.ShortMessage, math.MaxInt32, l.plan.Images)
			}
		},
		func() { l.omitSteps(len(l.current.messages) - 2) },
		func() { l.current.abridgeNewestCalls() },
		func() { l.current.shrinkNewestResults(tokens - limit) },
		func() { l.compactHistory(ctx, 0) },
		func() { l.current.abridgeQuestion(l.plan.ShortMessage, tokens-limit, l.plan.Images) },
	} {
		if tokens <= limit {
			break
		}
		reduce()
		request = l.buildRequest()
		tokens = request.EstimateTokens()
	}
	// These lose the most, so they apply only if the request would otherwise be rejected.
	for _, reduce := range []func(){
		func() { l.shrinkHistory(tokens + llm.MinReplyTokens - l.statedSize) },
		func() { l.omitSteps(len(l.current.messages)) },
	} {
		if l.exceedsStatedSize(tokens) {
			reduce()
			request = l.buildRequest()
			tokens = request.EstimateTokens()
		}
	}
	if l.exceedsStatedSize(tokens) {
		return request, false, l.newTooLargeError(tokens)
	}
	request.Options = llm.LimitReply(request.Options, size-tokens)
	return request, tokens <= limit, nil
}

func (l *loop) exceedsStatedSize(promptTokens int) bool {
	return l.statedSize > 0 && promptTokens+llm.MinReplyTokens > l.statedSize
}

// checkMessageSize fails if the user's message cannot fit even without any history, before a compaction is paid for.
func (l *loop) checkMessageSize(request llm.Request) error {
	request.System, request.Messages = l.plan.System, []llm.Message{{Text: l.current.Question}}
	if tokens := request.EstimateTokens(); l.exceedsStatedSize(tokens) {
		return l.newTooLargeError(tokens)
	}
	return nil
}

func (l *loop) newTooLargeError(promptTokens int) error {
	messageTokens := llm.EstimateTokens(l.current.Question) + len(l.current.messages[0].Images)*llm.ImageTokens
	advice := "Shorten the message, attach its text as a file"
	if messageTokens < promptTokens/4 {
		advice = "Shorten the agent's prompt, give it fewer tools"
	}
	return apperr.TooLarge.New("The model %s/%s has a context size of %d tokens, so %w: the message has about %d tokens, and the "+
		"agent's instructions and tools about %d. %s, or use a model with a larger context.", l.plan.Model.Provider, l.plan.Model.Name,
		l.statedSize, llm.ErrTooLong, messageTokens, max(promptTokens-messageTokens, 0), advice)
}

func estimateMessageTokens(messages []llm.Message) (tokens int) {
	for _, m := range messages {
		tokens += m.EstimateTokens()
	}
	return tokens
}

func estimateHistoryTokens(history []Exchange) (tokens int) {
	for _, x := range history {
		tokens += estimateMessageTokens(x.messages)
	}
	return tokens
}

// abridgeHistory keeps what the user and the model said, and removes quoted passages, images and most of each tool result.
// An exchange is abridged in the same way in every turn, so that requests keep a common prefix.
func abridgeHistory(history []Exchange) []Exchange {
	history = slices.Clone(history)
	for i := range history {
		history[i].abridgeSteps(len(history[i].messages))
		history[i].abridgeQuestion(history[i].Question, math.MaxInt32, nil)
	}
	return history
}

// abridgeQuestion frees up to excessTokens from the text that the first message of x quotes before question, which is
// x.Question by default, and replaces its images. It changes nothing if the result would be no shorter.
func (x *Exchange) abridgeQuestion(question string, excessTokens int, images []llm.Image) {
	question = cmp.Or(question, x.Question)
	text := omittedQuoteNotice
	for _, file := range x.Attachments {
		text += fmt.Sprintf("\n[Attached: %q]", file.Name)
	}
	if quoted, found := strings.CutSuffix(x.messages[0].Text, question); found {
		quoted = llm.TruncateToTokens(quoted, llm.EstimateTokens(quoted)-excessTokens-llm.EstimateTokens(text)-5)
		if start := strings.LastIndex(quoted, "<passage "); start > strings.LastIndex(quoted, "</passage>") {
			quoted = quoted[:start] // an open tag would enclose the question
		}
		text = strings.TrimSpace(text + paragraphBreak + quoted)
	}
	abridged := llm.Message{Role: llm.RoleUser, Text: text + paragraphBreak + question, Images: images}
	if abridged.EstimateTokens() < x.messages[0].EstimateTokens() {
		x.messages = slices.Concat([]llm.Message{abridged}, x.messages[1:])
	}
}

// abridgeSteps truncates the long results and arguments in the first messageCount messages of x.
func (x *Exchange) abridgeSteps(messageCount int) {
	x.messages = slices.Clone(x.messages) // other turns share them
	for i := range max(messageCount, 0) {
		abridgeCalls(&x.messages[i])
		truncateResults(&x.messages[i], 2*abridgedTokens, abridgedTokens, olderResultNotice)
	}
}

func (x *Exchange) abridgeNewestCalls() {
	if calls, _ := x.getLastStep(); calls != nil {
		abridgeCalls(&x.messages[len(x.messages)-2])
	}
}

func abridgeCalls(m *llm.Message) {
	for i, call := range m.Calls {
		if llm.EstimateTokens(call.Arguments) > 2*abridgedTokens {
			m.Calls, m.Native = slices.Clone(m.Calls), nil // Native repeats the arguments
			m.Calls[i].Arguments = omittedArguments
		}
	}
}

// truncateResults truncates each result of m that exceeds thresholdTokens to maxTokens, which include the notice.
func truncateResults(m *llm.Message, thresholdTokens, maxTokens int, notice string) {
	m.Results = slices.Clone(m.Results)
	for i, result := range m.Results {
		if estimateResultTokens(result) <= thresholdTokens {
			continue
		}
		imageCount := min(len(result.Images), maxTokens*2/3/llm.ImageTokens)
		suffix := fmt.Sprintf("\n\n[Cut: %s.]", notice)
		if imageCount < len(result.Images) {
			suffix = fmt.Sprintf("\n\n[Cut, with %d images: %s.]", len(result.Images)-imageCount, notice)
		}
		m.Results[i].Images = result.Images[:imageCount]
		m.Results[i].Output = llm.TruncateToTokens(result.Output, maxTokens-imageCount*llm.ImageTokens-llm.EstimateTokens(suffix)) + suffix
	}
}

func estimateResultTokens(result llm.ToolResult) int {
	return llm.EstimateTokens(result.Output) + len(result.Images)*llm.ImageTokens
}

func (x *Exchange) truncateNewestResults(maxTokens int) {
	maxTokens = max(maxTokens, abridgedTokens)
	truncateResults(&x.messages[len(x.messages)-1], maxTokens, maxTokens, newestResultNotice)
}

// shrinkNewestResults frees excessTokens from the last step's results. Short results stay complete, and long ones share
// the remaining space equally.
func (x *Exchange) shrinkNewestResults(excessTokens int) {
	_, results := x.getLastStep()
	sizes, availableTokens := make([]int, len(results)), -excessTokens
	for i, result := range results {
		sizes[i] = estimateResultTokens(result)
		availableTokens += sizes[i]
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := availableTokens / (len(sizes) - i); size > share {
			x.truncateNewestResults(share)
			return
		}
		availableTokens -= size
	}
}

// omitSteps removes the current exchange's messages between its question and index end. A notice replaces them.
func (l *loop) omitSteps(end int) {
	if end <= 1 {
		return
	}
	for _, m := range l.current.messages[1:end] {
		for _, call := range m.Calls {
			l.omittedCalls = append(l.omittedCalls, fmt.Sprintf("%.64s %.100s", call.Name, call.Arguments))
		}
	}
	l.current.messages = slices.Concat(l.current.messages[:1], l.current.messages[end:])
}

// formatOmittedCalls returns the notice for the steps that omitSteps removed.
func formatOmittedCalls(calls []string) string {
	newestFirst := slices.Clone(calls)
	slices.Reverse(newestFirst)
	return fmt.Sprintf("[You already made %d tool calls for this message whose results no longer fit your context. Repeat one only "+
		"if it changes nothing and you need its result. The latest first: %s]",
		len(calls), llm.TruncateToTokens(strings.Join(newestFirst, "; "), abridgedTokens))
}
