package loop

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

// generateText returns up to maxTokens of English, Chinese, code or digits.
func generateText(random *rand.Rand, maxTokens int) string {
	sample := []string{"The leave policy applies. ", "休假政策适用于所有员工。", "if (x[i] != nil) {\n", "3141592653"}[random.IntN(4)]
	return "." + llm.TruncateToTokens(strings.Repeat(sample, maxTokens/5+1), random.IntN(maxTokens))
}

// For random sizes, histories and results, every turn completes, and no request leaves less than MinReplyTokens or its
// max_tokens. With an unknown size, that holds for each request after the turn's first rejected step.
func TestNoRequestExceedsTheContextSize(t *testing.T) {
	f := newFixture(t, 60_000)
	f.runner.MaxSteps, f.runner.MaxToolResultBytes = 25, 100_000
	for seed := range uint64(18) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			size, isSizeKnown := []int{2048, 4096, 8192, 16_384}[random.IntN(4)], seed%3 != 0
			plan := Plan{System: generateText(random, size/5)}
			if isSizeKnown {
				plan.ContextSize = size
			}
			if random.IntN(2) == 0 {
				plan.Options = map[string]any{"max_tokens": 1 + random.IntN(2*size)}
			}
			outputs := []string{"ok", generateText(random, size/4), generateText(random, size), generateText(random, 3*size)}
			for i, output := range outputs {
				plan.Tools = append(plan.Tools, tool.Tool{Name: fmt.Sprint("tool", i), Run: func(context.Context, jsontext.Value) (tool.Result, error) {
					return tool.Result{Output: output}, nil
				}})
			}
			for turnIndex := range 6 {
				question, remainingSteps, mayReject := fmt.Sprint("question ", turnIndex, generateText(random, size/5)), random.IntN(4)*random.IntN(5), !isSizeKnown
				plan.Message = generateText(random, size/2) + paragraphBreak + question
				plan.Model.Model = modelFunc(func(request llm.Request) (llm.Message, error) {
					replyTokens := llm.MinReplyTokens
					if options, _ := llm.ParseOptions(request.Options); options.MaxTokens != nil {
						replyTokens = int(*options.MaxTokens)
					}
					if tokens := request.EstimateTokens(); tokens+replyTokens > size {
						if !mayReject {
							t.Errorf("turn %d: a request has %d+%d tokens of %d", turnIndex, tokens, replyTokens, size)
						}
						mayReject = mayReject && request.System == summaryPrompt
						return llm.Message{}, &llm.TooLongError{ContextSize: size}
					} else if request.System == summaryPrompt {
						return llm.Message{Text: generateText(random, size/3)}, nil
					}
					checkRequest(t, request, question, outputs)
					reply := llm.Message{Text: generateText(random, size/10)}
					if remainingSteps--; remainingSteps >= 0 {
						for i := range 1 + random.IntN(3)*random.IntN(6) {
							reply.Calls = append(reply.Calls, llm.ToolCall{
								ID: fmt.Sprint(i), Name: fmt.Sprint("tool", random.IntN(len(outputs))), Arguments: fmt.Sprintf(`{"a":%q}`, generateText(random, size/20)),
							})
						}
					}
					return reply, nil
				})
				if outcome, err := f.runPlan(t, question, plan).Wait(t.Context()); err != nil || outcome.Err != nil || remainingSteps != -1 {
					t.Fatalf("turn %d with size %d ended with %v and %v, %d steps early", turnIndex, size, err, outcome.Err, remainingSteps+1)
				}
			}
		})
	}
}

// checkRequest verifies that request has question, that calls and results are paired, and that each result is one of
// outputs or says that it is truncated.
func checkRequest(t *testing.T, request llm.Request, question string, outputs []string) {
	t.Helper()
	if !slices.ContainsFunc(request.Messages, func(m llm.Message) bool { return strings.Contains(m.Text, question) }) {
		t.Error("the request lacks the question")
	}
	var calls []llm.ToolCall
	for _, m := range request.Messages {
		if !slices.EqualFunc(calls, m.Results, func(call llm.ToolCall, result llm.ToolResult) bool { return call.ID == result.CallID }) {
			t.Errorf("%d results follow %d calls", len(m.Results), len(calls))
		}
		for _, result := range m.Results {
			if !slices.Contains(outputs, result.Output) && !strings.Contains(result.Output, "[Cut: ") {
				t.Errorf("a result is truncated without a notice: %.100q", result.Output)
			}
		}
		calls = m.Calls
	}
}

func TestAbridgedHistoryKeepsItsPrefix(t *testing.T) {
	f := newFixture(t, 60_000)
	var requests [][]string
	model := modelFunc(func(request llm.Request) (llm.Message, error) {
		requests = append(requests, formatMessages(request.Messages))
		return llm.Message{Text: "ok"}, nil
	})
	for i := range 10 {
		question := fmt.Sprint("fact ", i)
		f.runPlan(t, question, Plan{Model: llm.Choice{Model: model}, ContextSize: 4096, Message: strings.Repeat("word ", 600) + question})
	}
	previous, last := requests[8], requests[9]
	if len(requests) != 10 || !strings.HasSuffix(last[0], "fact 0") || !slices.Equal(previous[:16], last[:16]) {
		t.Errorf("got %d requests, the last two of which are %.80q and %.80q", len(requests), previous, last)
	}
}

func TestOversizedMessageIsRejectedWithoutAModelCall(t *testing.T) {
	f := newFixture(t, 60_000)
	callCount := 0
	plan := Plan{ContextSize: 4096, Model: llm.Choice{Model: modelFunc(func(llm.Request) (llm.Message, error) {
		callCount++
		return llm.Message{Text: "ok"}, nil
	})}}
	for text, isOversized := range map[string]bool{"short": false, strings.Repeat("語", 4000): true, "short again": false} {
		plan.Message = text
		outcome, _ := f.runPlan(t, text, plan).Wait(t.Context())
		isRejected := errors.Is(outcome.Err, llm.ErrTooLong) && apperr.KindOf(outcome.Err) == apperr.TooLarge &&
			strings.Contains(outcome.Err.Error(), "4096 tokens") && strings.Contains(outcome.Err.Error(), "about 5200 tokens")
		if isRejected != isOversized {
			t.Errorf("%.20q ended with %v", text, outcome.Err)
		}
	}
	if callCount != 2 {
		t.Errorf("got %d model calls, expected 2", callCount)
	}
}

func TestEstimatedSizeDoesNotRejectAMessage(t *testing.T) {
	f := newFixture(t, 60_000)
	providers, _ := llm.NewProviders("", llm.Provider{
		Name: "p",
		Model: func(string) llm.Model {
			return modelFunc(func(llm.Request) (llm.Message, error) { return llm.Message{Text: "ok"}, nil })
		},
		GetContextSize: func(context.Context, string) llm.ContextSize {
			return llm.ContextSize{Tokens: 2048, Source: llm.ContextFromEstimate}
		},
	})
	model, err := providers.Resolve(t.Context(), "p/m")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Repeat("word ", 2000)
	if outcome, _ := f.runPlan(t, text, Plan{Model: model, ContextSize: 2048, Message: text}).Wait(t.Context()); outcome.End.Result != "ok" {
		t.Errorf("the turn ended with %v", outcome.Err)
	}
}

func TestRejectedMessageDoesNotCompactLaterTurns(t *testing.T) {
	f := newFixture(t, 60_000)
	var lastRequest []string
	model := modelFunc(func(request llm.Request) (llm.Message, error) {
		if lastRequest = formatMessages(request.Messages); strings.HasSuffix(lastRequest[len(lastRequest)-1], "oversized image") {
			return llm.Message{}, &llm.TooLongError{}
		}
		return llm.Message{Text: strings.Repeat("word ", 100)}, nil
	})
	for _, text := range []string{"first fact", "second fact", "oversized image", "next"} {
		f.runTurn(t, text, model)
	}
	if len(lastRequest) != 5 || lastRequest[0] != "user:first fact" {
		t.Errorf("got the request %.60q", lastRequest)
	}
}

// truncatedModel ends every reply of modelFunc at the token limit.
type truncatedModel struct{ modelFunc }

func (m truncatedModel) Generate(ctx context.Context, request llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	reply, err := m.modelFunc.Generate(ctx, request, onDelta)
	reply.Finish = llm.FinishLength
	return reply, err
}

func TestTruncatedSummaryIsMarked(t *testing.T) {
	f := newFixture(t, 100)
	var firstMessage string
	model := truncatedModel{func(request llm.Request) (llm.Message, error) {
		firstMessage = request.Messages[0].Text
		return llm.Message{Text: strings.Repeat("word ", 100)}, nil
	}}
	for _, text := range []string{"q1", "q2"} {
		f.runPlan(t, text, Plan{Model: llm.Choice{Model: model}, Message: text})
	}
	if !strings.HasSuffix(firstMessage, failedSummaryNotice) {
		t.Errorf("got the summary %q", firstMessage)
	}
}
