package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"roost/internal/platform/db"
)

// writerTTL far exceeds the time for which any server retries a batch.
const writerTTL = 90 * 24 * time.Hour

// batch holds the usage that one commit adds. Only Meter.openBatch is mutable.
type batch struct {
	number int64
	days   map[dayKey]Amount
	months map[monthKey]Spent
}

type dayKey struct {
	day, model string
	Scope
}

type monthKey struct {
	month Month
	Payer
}

func newBatch(number int64) *batch {
	return &batch{number: number, days: map[dayKey]Amount{}, months: map[monthKey]Spent{}}
}

// Flush stores all completed calls. On failure they stay in memory and still count against budget limits.
func (m *Meter) Flush(ctx context.Context) error {
	m.flushMu.Lock()
	defer m.flushMu.Unlock()
	if err := m.writeSealedBatch(ctx); err != nil {
		return err
	}
	m.mu.Lock()
	if len(m.openBatch.days) > 0 {
		m.sealedBatch, m.openBatch = m.openBatch, newBatch(m.openBatch.number+1)
	}
	m.mu.Unlock()
	return m.writeSealedBatch(ctx)
}

// writeSealedBatch is idempotent, so it can be retried after a commit with an unknown outcome.
func (m *Meter) writeSealedBatch(ctx context.Context) error {
	b := m.sealedBatch // modified only under m.flushMu, which the caller holds
	if b == nil {
		return nil
	}
	err := m.DB.Write(ctx, func(tx *db.Tx) error {
		isNew, err := tx.Exec(ctx, `
			INSERT INTO usage_writers AS w (id, batch, written_at) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET batch = $2, written_at = $3 WHERE w.batch < $2`, m.writerID, b.number, m.Now().UnixMilli())
		if err != nil || isNew == 0 {
			return err
		}
		if b.number == 1 {
			if _, err := tx.Exec(ctx, `DELETE FROM usage_writers WHERE written_at < $1`, m.Now().Add(-writerTTL).UnixMilli()); err != nil {
				return err
			}
		}
		return b.upsertRows(ctx, tx)
	})
	if err != nil {
		return fmt.Errorf("store usage: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sealedBatch = nil
	return nil
}

// upsertRows cannot deadlock across servers: each locks its month rows first, in sorted order, and batches that share a day
// row also share a month row.
func (b *batch) upsertRows(ctx context.Context, tx *db.Tx) error {
	compareKeys := func(a, b monthKey) int {
		return cmp.Or(cmp.Compare(a.month, b.month), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	}
	for _, k := range slices.SortedFunc(maps.Keys(b.months), compareKeys) {
		if _, err := tx.Exec(ctx, `
			INSERT INTO usage_months AS u (month, kind, id, tokens, cost) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (month, kind, id) DO UPDATE SET tokens = u.tokens + $4, cost = u.cost + $5`,
			string(k.month), string(k.Kind), k.ID, b.months[k].Tokens, b.months[k].Cost); err != nil {
			return err
		}
	}
	for k, a := range b.days {
		if _, err := tx.Exec(ctx, `
			INSERT INTO usage_days AS u (day, user_id, workspace_id, anchor_id, model, purpose, agent_name,
			    calls, unreported_calls, prompt_tokens, cached_tokens, completion_tokens, unpriced_tokens, cost)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
			ON CONFLICT (day, user_id, workspace_id, anchor_id, model, purpose) DO UPDATE SET agent_name = $7,
			    calls = u.calls + $8, unreported_calls = u.unreported_calls + $9, prompt_tokens = u.prompt_tokens + $10,
			    cached_tokens = u.cached_tokens + $11, completion_tokens = u.completion_tokens + $12,
			    unpriced_tokens = u.unpriced_tokens + $13, cost = u.cost + $14`,
			k.day, k.UserID, k.WorkspaceID, k.AnchorID, k.model, string(k.Purpose), k.AgentName,
			a.Calls, a.UnreportedCalls, a.PromptTokens, a.CachedTokens, a.CompletionTokens, a.UnpricedTokens, a.Cost); err != nil {
			return err
		}
	}
	return nil
}

// getSpent returns the stored usage for k plus this server's unflushed usage. One statement reads both the total and the
// last written batch number, so a concurrent flush neither omits nor double-counts a call.
func (m *Meter) getSpent(ctx context.Context, k monthKey) (total Spent, err error) {
	var sealed Spent
	m.mu.Lock()
	open, openNumber := m.openBatch.months[k], m.openBatch.number
	if m.sealedBatch != nil {
		sealed = m.sealedBatch.months[k]
	}
	m.mu.Unlock()

	var writtenNumber int64
	err = m.DB.QueryRow(ctx, `
		SELECT COALESCE(MAX(tokens), 0), COALESCE(MAX(cost), 0), COALESCE((SELECT batch FROM usage_writers WHERE id = $4), 0)
		FROM usage_months WHERE month = $1 AND kind = $2 AND id = $3`, string(k.month), string(k.Kind), k.ID, m.writerID).
		Scan(&total.Tokens, &total.Cost, &writtenNumber)
	if writtenNumber < openNumber-1 {
		total = total.addSpent(sealed)
	}
	if writtenNumber < openNumber {
		total = total.addSpent(open)
	}
	return total, err
}
