package extract

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// budget shares memory among parsers, any of which may need the full per-document limit. Each gets one block free, so a
// small document never waits. It acquires further blocks from pool and, when that is empty, waits for exclusive, whose
// owner grows without blocks. That owner never waits, so there is no deadlock.
type budget struct {
	blockSize int64               // in bytes
	pool      *semaphore.Weighted // of blocks
	exclusive *semaphore.Weighted
}

func newBudget(documentLimit int64) *budget {
	const blocksPerLimit, poolBlocks = 64, 6
	return &budget{documentLimit / blocksPerLimit, semaphore.NewWeighted(poolBlocks), semaphore.NewWeighted(1)}
}

// lease is one parser's share of a budget.
type lease struct {
	*budget
	blockCount  int64 // from the pool
	isExclusive bool
}

// growTo extends the lease to total bytes. It returns false if ctx is done first.
func (l *lease) growTo(ctx context.Context, total int64) bool {
	for !l.isExclusive && total > (1+l.blockCount)*l.blockSize {
		if l.pool.TryAcquire(1) {
			l.blockCount++
			continue
		}
		if l.exclusive.Acquire(ctx, 1) != nil {
			return false
		}
		l.pool.Release(l.blockCount)
		l.blockCount, l.isExclusive = 0, true
	}
	return true
}

func (l *lease) releaseMemory() {
	l.pool.Release(l.blockCount)
	if l.isExclusive {
		l.exclusive.Release(1)
	}
}
