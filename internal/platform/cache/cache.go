// Package cache provides otter caches that are bounded in bytes. They keep no goroutine, so they need no Close.
package cache

import (
	"iter"
	"math"
	"time"

	"github.com/maypok86/otter/v2"
)

// Cache maps keys to values. It is safe for concurrent use.
type Cache[K comparable, V any] struct{ store }

// store is the subset of otter.Cache[any, any] that Cache uses. The compiler instantiates a generic type again in every
// package from which it is reachable, which for otter takes about a second each time; an interface stops that here.
type store interface {
	GetIfPresent(key any) (any, bool)
	Set(key, value any) (any, bool)
	Invalidate(key any) (any, bool)
	All() iter.Seq2[any, any]
	InvalidateAll()
	CleanUp()
	EstimatedSize() int
	WeightedSize() uint64
}

// New returns a cache whose entries total at most maxBytes, as getSize measures them. A larger entry counts as maxBytes,
// so that it can be cached alone.
func New[K comparable, V any](maxBytes int64, getSize func(K, V) int) *Cache[K, V] {
	return NewExpiring(maxBytes, getSize, 0, nil)
}

// NewExpiring is New, and an entry also expires idleTimeout after its last use. The owner calls CleanUp periodically to
// free the expired entries.
func NewExpiring[K comparable, V any](maxBytes int64, getSize func(K, V) int, idleTimeout time.Duration, now func() time.Time) *Cache[K, V] {
	return &Cache[K, V]{newStore(maxBytes, func(key, value any) int { return getSize(key.(K), value.(V)) }, idleTimeout, now)}
}

func newStore(maxBytes int64, getSize func(key, value any) int, idleTimeout time.Duration, now func() time.Time) store {
	maxBytes = max(maxBytes, 1) // otter treats 0 as unbounded
	options := &otter.Options[any, any]{
		MaximumWeight: uint64(maxBytes),
		Weigher: func(key, value any) uint32 {
			return uint32(min(int64(getSize(key, value)), maxBytes, math.MaxUint32))
		},
	}
	if idleTimeout > 0 {
		options.ExpiryCalculator, options.Clock = otter.ExpiryAccessing[any, any](idleTimeout), ticklessClock(now)
	}
	return otter.Must(options)
}

// GetIfPresent returns the value of key, and whether there is one.
func (c *Cache[K, V]) GetIfPresent(key K) (V, bool) { return castValue[V](c.store.GetIfPresent(key)) }

// Set stores value under key.
func (c *Cache[K, V]) Set(key K, value V) { c.store.Set(key, value) }

// Invalidate removes key, and returns the value that it had, if any.
func (c *Cache[K, V]) Invalidate(key K) (V, bool) { return castValue[V](c.store.Invalidate(key)) }

// All yields the entries in no particular order. The cache may be modified meanwhile.
func (c *Cache[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		c.store.All()(func(key, value any) bool { return yield(key.(K), value.(V)) })
	}
}

func castValue[V any](value any, isPresent bool) (V, bool) {
	typed, _ := value.(V)
	return typed, isPresent
}

// ticklessClock is an otter.Clock that disables otter's periodic clean-up goroutine.
type ticklessClock func() time.Time

func (now ticklessClock) NowNano() int64                  { return now().UnixNano() }
func (ticklessClock) Tick(time.Duration) <-chan time.Time { return nil }
