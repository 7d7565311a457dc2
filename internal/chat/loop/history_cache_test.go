package loop

import (
	"strings"
	"testing"
)

func newCachedHistory(id string, answerBytes int) *cachedHistory {
	p, answer := &cachedHistory{sessionID: id, fromSeq: 10, untilSeq: 10 + minCachedExchanges}, strings.Repeat("a", answerBytes)
	for seq := p.fromSeq; seq < p.untilSeq; seq++ {
		p.exchanges = append(p.exchanges, Exchange{seq: seq, Answer: answer})
	}
	return p
}

func TestCachedHistoryReturnsOnlyCoveredRange(t *testing.T) {
	const end = 10 + minCachedExchanges
	for name, c := range map[string]struct{ from, until, cached, nextSeq int64 }{
		"turns ran on another server": {10, 90, minCachedExchanges, end},
		"compacted":                   {14, 90, minCachedExchanges - 4, end},
		"compacted past its end":      {50, 90, 0, 50},
		"a wider window":              {5, 90, 0, 5},
	} {
		if cached, nextSeq := newCachedHistory("a", 1).getRange(c.from, c.until); int64(len(cached)) != c.cached || nextSeq != c.nextSeq {
			t.Errorf("%s: %d exchanges are cached, and the rest start at %d", name, len(cached), nextSeq)
		}
	}
}

func TestHistoryCacheStaysWithinItsBudget(t *testing.T) {
	c := newHistoryCache()
	for _, id := range []string{"a", "b", "c"} {
		c.putEntry(newCachedHistory(id, maxCacheBytes/minCachedExchanges/3))
	}
	c.entries.CleanUp()
	if entryCount := c.entries.EstimatedSize(); entryCount != 2 {
		t.Errorf("%d entries of over a third of the budget are cached, expected 2", entryCount)
	}
	c.evictAnchor("")
	if c.takeEntry("a") != nil || c.takeEntry("b") != nil || c.takeEntry("c") != nil {
		t.Error("an entry outlived its anchor")
	}
}
