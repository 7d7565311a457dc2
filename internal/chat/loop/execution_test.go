package loop

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/knowledge/search"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/drive"
	"roost/internal/session"
	"roost/internal/tool"
)

type modelFunc func(llm.Request) (llm.Message, error)

func (f modelFunc) Generate(_ context.Context, request llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	message, err := f(request)
	onDelta(llm.Delta{Text: message.Text})
	return llm.Reply{Message: message}, err
}

type fixture struct {
	runner    *Runner
	principal account.Principal
	agent     agent.Agent
}

func newFixture(t *testing.T, historyTokens int) fixture {
	t.Parallel()
	database := dbtest.Open(t)
	serverLease, leaseErr := lease.Acquire(t.Context(), database)
	volume, volumeErr := drive.OpenVolume(t.TempDir())
	f := fixture{principal: accounttest.CreateUser(t, database, "ada@example.com")}
	agents := &agent.Store{DB: database, Volume: volume, Now: time.Now, MaxAgents: 1}
	a, _, err := agents.Register(t.Context(), f.principal.Home, agent.Registration{Path: "bot", Slug: "bot"})
	if err := errors.Join(leaseErr, volumeErr, err); err != nil {
		t.Fatal(err)
	}
	f.agent, f.runner = a, NewRunner(Config{
		Sessions: &session.Store{DB: database, LeaseOwner: serverLease.ID, Now: time.Now}, Log: slog.New(slog.DiscardHandler),
		MaxSteps: 5, MaxToolResultBytes: 1000, HistoryTokens: historyTokens,
	})
	t.Cleanup(func() { f.runner.Close(t.Context()) })
	return f
}

// runTurn runs text to completion in the session named after t. text is also the request id.
func (f fixture) runTurn(t *testing.T, text string, model modelFunc, tools ...tool.Tool) *Turn {
	t.Helper()
	return f.runPlan(t, text, Plan{Model: llm.Choice{Model: model}, Message: text, Tools: tools})
}

// runPlan is runTurn for a plan that lacks only its principal and history.
func (f fixture) runPlan(t *testing.T, text string, plan Plan) *Turn {
	t.Helper()
	address := session.Address{Owner: f.principal.ID(), Agent: f.agent, Name: t.Name()}
	turn, execution, err := f.runner.Begin(t.Context(), address, session.Input{Event: newUserEvent(text), RequestID: text})
	if err != nil {
		t.Fatal(err)
	} else if execution == nil {
		return turn
	}
	plan.Principal = f.principal
	conversation, err := execution.LoadConversation()
	if err == nil {
		plan.History, err = conversation.LoadHistory(t.Context(), 100)
	}
	if err == nil {
		err = execution.Run(plan)
	}
	execution.Finish(err)
	return turn
}

func TestCompaction(t *testing.T) {
	f := newFixture(t, 160) // of which 40 tokens are retained verbatim
	summaryMessages := formatMessages(newSummaryExchange("notes").messages)
	longAnswer := strings.Repeat("x", 800)
	for name, test := range map[string]struct {
		firstAnswer          string
		summaryErr           error
		rejectOnce           bool // the model returns llm.ErrTooLong for its first request of q3
		expectedPrefix       []string
		expectedSummaryCalls int
	}{
		"within the budget": {firstAnswer: "a", expectedPrefix: []string{"user:q1", "assistant:a", "user:q2", "assistant:ok"}},
		"over the budget":   {firstAnswer: longAnswer, expectedPrefix: summaryMessages, expectedSummaryCalls: 1},
		"the summary fails": { // each later turn tries again
			firstAnswer: longAnswer, summaryErr: errors.New("unavailable"), expectedSummaryCalls: 3,
			expectedPrefix: formatMessages(newSummaryExchange(failedSummaryNotice).messages),
		},
		"the model reports too long": {firstAnswer: longAnswer[:300], rejectOnce: true, expectedPrefix: summaryMessages, expectedSummaryCalls: 1},
	} {
		t.Run(name, func(t *testing.T) {
			var lastRequest []string
			summaryCalls := 0
			model := func(request llm.Request) (llm.Message, error) {
				if request.System == summaryPrompt {
					summaryCalls++
					return llm.Message{Text: "notes"}, test.summaryErr
				}
				switch lastRequest = formatMessages(request.Messages); lastRequest[len(lastRequest)-1] {
				case "user:q1":
					return llm.Message{Text: test.firstAnswer}, nil
				case "user:q3":
					if test.rejectOnce {
						test.rejectOnce = false
						return llm.Message{}, llm.ErrTooLong
					}
				}
				return llm.Message{Text: "ok"}, nil
			}
			for _, question := range []string{"q1", "q2", "q3", "q4"} {
				f.runTurn(t, question, model)
			}
			hasPrefix := slices.Equal(lastRequest[:min(len(lastRequest), len(test.expectedPrefix))], test.expectedPrefix)
			if !hasPrefix || !slices.Contains(lastRequest, "user:q3") || summaryCalls != test.expectedSummaryCalls {
				t.Errorf("got %d summary calls and the request %q, expected %d and the prefix %q",
					summaryCalls, lastRequest, test.expectedSummaryCalls, test.expectedPrefix)
			}
		})
	}
}

func TestRepeatedInputReturnsTheOriginalResult(t *testing.T) {
	f := newFixture(t, 1000)
	for name, modelErr := range map[string]error{"complete": nil, "failed": apperr.Upstream.New("The model failed.")} {
		t.Run(name, func(t *testing.T) {
			var callers []tool.Caller
			lookup := tool.Tool{Name: "lookup", Run: func(ctx context.Context, _ jsontext.Value) (tool.Result, error) {
				callers = append(callers, tool.GetCaller(ctx))
				return tool.Result{Output: "found", Sources: []search.Passage{{ChunkID: "c1"}}}, nil
			}}
			model := func(request llm.Request) (llm.Message, error) {
				if len(request.Messages) == 1 {
					return llm.Message{Text: "Searching.", Calls: newAssistantEvent("", "1").Calls}, nil
				}
				return llm.Message{Text: "Done."}, modelErr
			}
			original := f.runTurn(t, "q", model, lookup)
			repeat := f.runTurn(t, "q", model, lookup)
			repeat.Stop()

			expected, _ := original.Wait(t.Context())
			actual, err := repeat.Wait(t.Context())
			if err != nil || fmt.Sprint(actual.Err) != fmt.Sprint(modelErr) {
				t.Fatalf("got the errors %v and %v, expected nil and %v", err, actual.Err, modelErr)
			}
			actual.Err = expected.Err
			if repeat.Turn != original.Turn || len(actual.Calls) != 1 || !reflect.DeepEqual(actual, expected) {
				t.Errorf("got %v %+v, expected %v %+v", repeat.Turn, actual, original.Turn, expected)
			}
			var text strings.Builder
			for event := range repeat.Events(t.Context()) {
				if event.Type == session.Delta {
					text.WriteString(event.Text)
				}
			}
			if text.String() != "Searching.\n\nDone." {
				t.Errorf("the deltas add up to %q", text.String())
			}
			if len(callers) != 1 || callers[0].Principal.ID() != f.principal.ID() || callers[0].SessionID != original.SessionID {
				t.Errorf("got the tool callers %+v, expected only the sender in session %s", callers, original.SessionID)
			}
		})
	}
}

// unopenedThinkModel streams reasoning that its reply omits, as a model's first reply with an unopened </think> does.
type unopenedThinkModel struct{}

const unopenedThinkText = "Hm.\n</think>\n\nYes."

func (unopenedThinkModel) Generate(_ context.Context, _ llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	onDelta(llm.Delta{Text: unopenedThinkText})
	return llm.Reply{Message: llm.Message{Text: "Yes."}}, nil
}

func TestResultOmitsStreamedReasoning(t *testing.T) {
	f := newFixture(t, 60_000)
	outcome, _ := f.runPlan(t, "q", Plan{Model: llm.Choice{Model: unopenedThinkModel{}}, Message: "q", IsClientHistory: true}).Wait(t.Context())
	if outcome.End.Result != "Yes." || outcome.End.AnswerDigest != session.HashAnswer(unopenedThinkText) {
		t.Errorf("the turn ended with %+v", outcome.End)
	}
}
