package usage

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

var testScope = Scope{UserID: 1, WorkspaceID: "w", AnchorID: "a", AgentName: "Desk", Purpose: Chat}

// stubModel returns the same usage and error from every call.
type stubModel struct {
	usage llm.Usage
	err   error
}

func (f stubModel) Generate(context.Context, llm.Request, func(llm.Delta)) (llm.Reply, error) {
	return llm.Reply{Usage: f.usage}, f.err
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openMeter(t testing.TB, store *db.DB) *Meter {
	m, err := Open(t.Context(), Config{DB: store, Now: func() time.Time { return time.Date(2031, 12, 31, 23, 0, 0, 0, time.UTC) }})
	requireNoError(t, err)
	return m
}

func callModel(m *Meter, s Scope, model stubModel) error {
	_, err := m.Wrap(s, llm.Choice{Provider: "p", Name: "m", Model: model}).Model.Generate(context.Background(), llm.Request{}, nil)
	return err
}

func getTotalUsage(t *testing.T, m *Meter) Amount {
	r, err := m.BuildReport(t.Context(), Payer{}, "2031-12")
	requireNoError(t, err)
	return r.Total
}

func TestFailedAndCanceledCallsAreCounted(t *testing.T) {
	m := openMeter(t, dbtest.Open(t))
	var observedCalls []Call
	m.OnCall = func(c Call) { observedCalls = append(observedCalls, c) }
	requireNoError(t, callModel(m, testScope, stubModel{usage: llm.Usage{Prompt: 7}}))
	requireNoError(t, m.SetPrice(t.Context(), Price{"p/m", 2, 0.5, 10}))
	invalidNameScope := testScope
	invalidNameScope.AgentName = "\x00\xff"
	for _, model := range []stubModel{
		{llm.Usage{Prompt: 1e6, Cached: 4e5, Completion: 1e5}, context.Canceled}, {llm.Usage{Prompt: -5}, errors.New("broken")},
	} {
		if err := callModel(m, invalidNameScope, model); !errors.Is(err, model.err) {
			t.Errorf("got %v, expected %v", err, model.err)
		}
	}
	expected := Amount{Calls: 3, PromptTokens: 1e6 + 7, CachedTokens: 4e5, CompletionTokens: 1e5, UnpricedTokens: 7, Cost: 2.4}
	if actual := getTotalUsage(t, m); actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
	if len(observedCalls) != 3 || observedCalls[1].Usage.Cached != 4e5 || observedCalls[2].Err == nil {
		t.Errorf("OnCall received %+v", observedCalls)
	}
}

func TestServersShareBudgetLimitAndCountCallsOnce(t *testing.T) {
	store := dbtest.Open(t)
	requireNoError(t, openMeter(t, store).SetBudgetLimit(t.Context(), Cap{Kind: Workspace, Tokens: new(int64(400))}))
	meters := []*Meter{openMeter(t, store), openMeter(t, store)}
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			m, s := meters[i%2], testScope
			s.UserID = int64(i)
			for n := range int64(50) {
				err := callModel(m, s, stubModel{usage: llm.Usage{Prompt: 1}})
				if n%10 == 9 {
					err = errors.Join(err, m.Flush(t.Context()))
				}
				userSpent, spentErr := m.getSpent(t.Context(), monthKey{"2031-12", NewUserPayer(s.UserID)})
				if err = errors.Join(err, spentErr); err != nil || userSpent.Tokens != n+1 {
					t.Errorf("after %d calls, %d tokens: %v", n+1, userSpent.Tokens, err)
					return
				}
			}
		})
	}
	wg.Wait()
	for _, m := range meters {
		f, _ := errors.AsType[*apperr.Error](callModel(m, testScope, stubModel{}))
		if f == nil || f.RetryAfter != time.Hour || !strings.Contains(f.Error(), "400 tokens is used up. It resets on 1 January 2032") {
			t.Errorf("got %v", f)
		}
	}
	if actual := getTotalUsage(t, meters[0]); actual.Calls != 400 {
		t.Errorf("got %+v", actual)
	}
}

func TestFlushRetryIsIdempotent(t *testing.T) {
	m := openMeter(t, dbtest.Open(t))
	requireNoError(t, callModel(m, testScope, stubModel{usage: llm.Usage{Prompt: 5}}))
	first := m.openBatch
	canceledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	if m.Flush(canceledCtx) == nil {
		t.Fatal("expected Flush to fail")
	}
	assertSpent := func() {
		t.Helper()
		if actual, err := m.getSpent(t.Context(), monthKey{"2031-12", NewUserPayer(1)}); err != nil || actual.Tokens != 5 {
			t.Errorf("got %+v, %v", actual, err)
		}
	}
	assertSpent()
	requireNoError(t, m.Flush(t.Context()))
	m.sealedBatch = first // simulates a lost commit acknowledgement
	assertSpent()
	if actual := getTotalUsage(t, m); actual.PromptTokens != 5 {
		t.Errorf("got %+v", actual)
	}
}

func TestRateLimiterRefillsAndEvictsIdleBuckets(t *testing.T) {
	now := time.Unix(1e9, 0)
	r := RateLimiter{PerMinute: 2, Now: func() time.Time { return now }}
	requireNoError(t, errors.Join(r.Take("a"), r.Take("a"), r.Take("b")))
	f, _ := errors.AsType[*apperr.Error](r.Take("a"))
	if f == nil || math.Round(f.RetryAfter.Seconds()) != 30 {
		t.Fatalf("got %+v", f)
	}
	now = now.Add(30 * time.Second)
	requireNoError(t, r.Take("a"))
	now = now.Add(2 * time.Minute)
	if requireNoError(t, r.Take("c")); len(r.buckets) != 1 {
		t.Errorf("got %d buckets, expected 1", len(r.buckets))
	}
}

// BenchmarkCall measures the metering overhead per call, without budget limits and with both kinds.
func BenchmarkCall(b *testing.B) {
	m := openMeter(b, dbtest.Open(b))
	calls := func(b *testing.B) {
		for b.Loop() {
			requireNoError(b, callModel(m, testScope, stubModel{usage: llm.Usage{Prompt: 1}}))
		}
	}
	b.Run("uncapped", calls)
	requireNoError(b, m.Flush(b.Context()))
	for _, kind := range []Kind{User, Workspace} {
		requireNoError(b, m.SetBudgetLimit(b.Context(), Cap{Kind: kind, Tokens: new(int64(math.MaxInt64))}))
	}
	b.Run("capped", calls)
}
