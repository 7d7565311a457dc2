// Package usage records the tokens and cost of model calls, and enforces monthly budget limits and rate limits. A cost is
// an estimate in dollars, based on the prices at the time of the call, and not a bill.
package usage

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"roost/internal/llm"
	"roost/internal/platform/db"
)

// Purpose says what a model was called for.
type Purpose string

// The purposes. Chat includes onboarding and compaction.
const (
	Chat      Purpose = "chat"
	Memory    Purpose = "memory"
	Training  Purpose = "training"
	Embedding Purpose = "embedding"
)

// Scope identifies the user, workspace and agent to which a model call is attributed.
type Scope struct {
	UserID                int64 // the creator, for an API key or an app; zero for an embedding
	WorkspaceID, AnchorID string
	AgentName             string
	Purpose               Purpose
}

func (s Scope) listPayers() []Payer {
	if s.Purpose == Embedding {
		return []Payer{{Workspace, s.WorkspaceID}}
	}
	return []Payer{NewUserPayer(s.UserID), {Workspace, s.WorkspaceID}}
}

// Call is a completed model call.
type Call struct {
	Provider string
	Purpose  Purpose
	Usage    llm.Usage
	Duration time.Duration
	Err      error
}

// Config holds a Meter's dependencies.
type Config struct {
	DB     *db.DB
	Now    func() time.Time
	OnCall func(Call) // optional; called on the caller's goroutine, so it must not block
}

// Meter counts model calls and enforces budget limits. It counts in memory to avoid a commit per call, so its owner must
// call Flush periodically and before closing the database. It is safe for concurrent use.
type Meter struct {
	Config
	writerID string // this Meter's id in usage_writers

	refreshMu sync.Mutex
	rules     atomic.Pointer[rules]

	flushMu     sync.Mutex
	mu          sync.Mutex
	openBatch   *batch // accumulates new calls
	sealedBatch *batch // being written or awaiting a retry; nil if there is none
}

// Open returns a Meter with the prices and budget limits loaded.
func Open(ctx context.Context, c Config) (*Meter, error) {
	m := &Meter{Config: c, writerID: rand.Text(), openBatch: newBatch(1)}
	return m, m.Refresh(ctx)
}

// Wrap returns choice with a model that checks budget limits before each call and records it, even if it fails.
func (m *Meter) Wrap(s Scope, choice llm.Choice) llm.Choice {
	choice.Model = &meteredModel{m, s, choice}
	return choice
}

// ResolveModel returns the model of models that ref names, wrapped by Wrap.
func (m *Meter) ResolveModel(ctx context.Context, models *llm.Providers, s Scope, ref string) (llm.Choice, error) {
	choice, err := models.Resolve(ctx, ref)
	if err != nil {
		return choice, err
	}
	return m.Wrap(s, choice), nil
}

type meteredModel struct {
	meter  *Meter
	scope  Scope
	choice llm.Choice
}

func (m *meteredModel) Generate(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (llm.Reply, error) {
	if err := m.meter.authorizeCall(ctx, m.scope, m.choice); err != nil {
		return llm.Reply{}, err
	}
	startTime := time.Now()
	reply, err := m.choice.Model.Generate(ctx, req, onDelta)
	call := Call{Usage: reply.Usage, Duration: time.Since(startTime), Err: err}
	m.meter.recordCall(m.scope, m.choice, computeAmount(req, reply, err, ctx.Err() != nil), call)
	return reply, err
}

// authorizeCall checks the budget limits and ctx before a model call.
func (m *Meter) authorizeCall(ctx context.Context, s Scope, choice llm.Choice) error {
	if err := m.Check(ctx, s, choice); err != nil {
		return err
	}
	return ctx.Err() // so that a call that was never sent is not estimated
}

// recordCall adds an authorized call's usage to the open batch and invokes OnCall.
func (m *Meter) recordCall(s Scope, choice llm.Choice, a Amount, call Call) {
	model := formatModelName(choice)
	if price, ok := m.rules.Load().prices[model]; ok {
		a.Cost = price.computeCost(a)
	} else {
		a.UnpricedTokens = a.getTotalTokens()
	}
	s.AgentName = sanitizeName(s.AgentName)
	now := m.Now()
	m.mu.Lock()
	day := dayKey{now.UTC().Format(time.DateOnly), model, s}
	m.openBatch.days[day] = m.openBatch.days[day].addAmount(a)
	for _, payer := range s.listPayers() {
		month := monthKey{GetMonth(now), payer}
		m.openBatch.months[month] = m.openBatch.months[month].addSpent(Spent{a.getTotalTokens(), a.Cost})
	}
	m.mu.Unlock()
	if m.OnCall != nil {
		call.Provider, call.Purpose = choice.Provider, s.Purpose
		m.OnCall(call)
	}
}

func formatModelName(c llm.Choice) string { return sanitizeName(c.Provider + "/" + c.Name) }

// sanitizeName makes name valid for the database, so that it cannot fail the shared batch.
func sanitizeName(name string) string {
	return fmt.Sprintf("%.200s", db.SanitizeText(name))
}
