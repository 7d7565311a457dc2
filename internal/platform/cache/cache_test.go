package cache

import (
	"testing"
	"testing/synctest"
	"time"
)

func getSize(_, size int) int { return size }

func TestTotalSizeStaysWithinMaxBytes(t *testing.T) {
	c := New(1000, getSize)
	for key := range 100 {
		c.Set(key, 100)
	}
	c.CleanUp()
	if size := c.WeightedSize(); size != 1000 {
		t.Errorf("size = %d, expected 1000", size)
	}
}

func TestOversizedEntryIsCachedAfterRepeatedMisses(t *testing.T) {
	c := New(1000, getSize)
	for key := range 10 {
		c.Set(key, 100)
	}
	for range 5 {
		if _, ok := c.GetIfPresent(-1); !ok {
			c.Set(-1, 5000)
		}
		c.CleanUp()
	}
	if _, ok := c.GetIfPresent(-1); !ok || c.EstimatedSize() != 1 {
		t.Errorf("cached = %t with %d entries, expected the oversized entry alone", ok, c.EstimatedSize())
	}
}

// synctest.Test also fails if the cache leaves a goroutine behind.
func TestIdleEntryExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewExpiring(1000, getSize, time.Minute, time.Now)
		c.Set(1, 10)
		c.Set(2, 20)
		time.Sleep(45 * time.Second)
		c.GetIfPresent(2)
		time.Sleep(45 * time.Second)
		c.CleanUp()
		if size := c.WeightedSize(); size != 20 {
			t.Errorf("size = %d, expected 20", size)
		}
	})
}
