package remote

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCachedQuirksExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, key := NewQuirkCache(), quirkKey{model: "m"}
		cache.updateEntry(key, cache.loadEntry(key), 1, true)
		if entry := cache.loadEntry(key); entry.quirks != 1 {
			t.Errorf("before quirkTTL: %+v", entry)
		}
		time.Sleep(quirkTTL + time.Second)
		if entry := cache.loadEntry(key); entry.quirks != 0 || !entry.omitsThinkTag {
			t.Errorf("after quirkTTL: %+v", entry)
		}
	})
}
