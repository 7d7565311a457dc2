package loop

import (
	"context"
	"slices"
	"time"

	"roost/internal/platform/cache"
	"roost/internal/session"
)

const (
	// A shorter history is as fast to reload as to cache.
	minCachedExchanges = 16
	// maxCacheBytes bounds the cache across all sessions. cacheTTL is how long an entry outlives its session's last turn.
	maxCacheBytes = 32 << 20
	cacheTTL      = 5 * time.Minute
	// exchangeOverheadBytes estimates the memory that an exchange uses, excluding its text.
	exchangeOverheadBytes = 512
)

// cachedHistory is a session's exchanges whose question seq is in [fromSeq, untilSeq). An exchange is immutable once the
// next has started, so the entry stays valid whichever server runs later turns.
type cachedHistory struct {
	sessionID, anchorID string
	fromSeq, untilSeq   int64
	exchanges           []Exchange // prepared for replay; their messages are shared and immutable
	sizeBytes           int
}

// loadHistory returns the last limit exchanges before the current one. It reads only those that are not cached.
func (l *loop) loadHistory(ctx context.Context, limit int) ([]Exchange, error) {
	if limit == 0 || l.turn.InputSeq == 1 {
		return nil, nil
	}
	fromSeq, summary, err := l.Sessions.GetReplayStart(ctx, l.turn.Turn, limit)
	if err != nil {
		return nil, err
	}
	cached, untilSeq := l.historyCache.takeEntry(l.turn.SessionID).getRange(fromSeq, l.current.seq)
	rows, err := l.Sessions.ReplayFrom(ctx, l.turn.Turn, untilSeq)
	if err != nil {
		return nil, err
	}
	loaded := buildExchanges(rows)
	if len(loaded) == 0 {
		return nil, session.ErrTurnGone
	}
	cached = append(cached, prepareForReplay(loaded[:len(loaded)-1])...)
	l.historyCache.putEntry(&cachedHistory{
		sessionID: l.turn.SessionID, anchorID: l.turn.anchorID, fromSeq: fromSeq, untilSeq: l.current.seq, exchanges: cached,
	})
	if summary != "" {
		return slices.Concat([]Exchange{newSummaryExchange(summary)}, cached), nil
	}
	return slices.Clone(cached), nil
}

// getRange returns the cached prefix of the range [fromSeq, untilSeq), and the seq at which the uncached part starts.
func (entry *cachedHistory) getRange(fromSeq, untilSeq int64) (cached []Exchange, nextSeq int64) {
	if entry == nil || fromSeq < entry.fromSeq || fromSeq > entry.untilSeq || untilSeq < entry.untilSeq {
		return nil, fromSeq
	}
	return slices.DeleteFunc(entry.exchanges, func(x Exchange) bool { return x.seq < fromSeq }), entry.untilSeq
}

// historyCache caches the decoded history of long sessions between turns, by session ID.
type historyCache struct {
	entries *cache.Cache[string, *cachedHistory]
}

func newHistoryCache() historyCache {
	return historyCache{cache.NewExpiring(maxCacheBytes, func(_ string, entry *cachedHistory) int { return entry.sizeBytes }, cacheTTL, time.Now)}
}

// takeEntry removes and returns the entry of sessionID, or returns nil.
func (c historyCache) takeEntry(sessionID string) *cachedHistory {
	entry, _ := c.entries.Invalidate(sessionID)
	return entry
}

func (c historyCache) putEntry(entry *cachedHistory) {
	entry.sizeBytes = exchangeOverheadBytes * len(entry.exchanges)
	for _, x := range entry.exchanges {
		entry.sizeBytes += len(x.Question) + len(x.Answer)
		for _, m := range x.messages {
			entry.sizeBytes += len(m.Text)
			for _, call := range m.Calls {
				entry.sizeBytes += len(call.Arguments)
			}
			for _, result := range m.Results {
				entry.sizeBytes += len(result.Output)
			}
			if m.Native != nil {
				entry.sizeBytes += len(m.Native.Data)
			}
		}
	}
	if len(entry.exchanges) >= minCachedExchanges && entry.sizeBytes <= maxCacheBytes {
		c.entries.Set(entry.sessionID, entry)
	}
}

func (c historyCache) evictAnchor(anchorID string) {
	for sessionID, entry := range c.entries.All() {
		if entry.anchorID == anchorID {
			c.entries.Invalidate(sessionID)
		}
	}
}

// EvictIdleHistories frees the cached histories that have expired. The owner of r calls it periodically.
func (r *Runner) EvictIdleHistories(context.Context) error {
	r.historyCache.entries.CleanUp()
	r.summaryCache.CleanUp()
	return nil
}
