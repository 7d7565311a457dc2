package knowledge

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"roost/internal/knowledge/extract"
)

// maxSmallFileBytes is the size up to which a file is indexed from a separate slotPool, so that it never waits for a
// larger file.
const maxSmallFileBytes = 1 << 20

// estimateCost returns the size by which e is scheduled. A file that starts LibreOffice is never small.
func (e entry) estimateCost() int64 {
	if extract.NeedsConversion(e.name) {
		return maxSmallFileBytes + e.size
	}
	return e.size
}

// slotPool bounds the number of files that are indexed at once. A workspace gets a slot only while it holds fewer
// slots than are free, so one workspace gets at most half of the pool, a second a quarter, and so on. It is safe for
// concurrent use.
type slotPool struct {
	mu         sync.Mutex
	freeCount  int
	heldCounts map[string]int // by workspace ID
	requests   []*slotRequest
}

type slotRequest struct {
	workspaceID string
	fileBytes   int64
	granted     chan struct{}
}

func newSlotPool(slotCount int) *slotPool {
	return &slotPool{freeCount: slotCount, heldCounts: map[string]int{}}
}

// acquireSlot blocks until workspaceID gets a slot for a file of fileBytes, or ctx ends. On success the caller must call
// releaseSlot.
func (p *slotPool) acquireSlot(ctx context.Context, workspaceID string, fileBytes int64) error {
	request := &slotRequest{workspaceID, fileBytes, make(chan struct{})}
	p.mu.Lock()
	p.requests = append(p.requests, request)
	p.grantSlots()
	p.mu.Unlock()
	select {
	case <-request.granted:
		return nil
	case <-ctx.Done():
		p.mu.Lock()
		wasPending := p.removeRequest(request)
		p.mu.Unlock()
		if !wasPending {
			p.releaseSlot(workspaceID)
		}
		return ctx.Err()
	}
}

func (p *slotPool) releaseSlot(workspaceID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.freeCount++
	if p.heldCounts[workspaceID]--; p.heldCounts[workspaceID] == 0 {
		delete(p.heldCounts, workspaceID)
	}
	p.grantSlots()
}

// isBusy reports whether any slot is held.
func (p *slotPool) isBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.heldCounts) > 0
}

// grantSlots serves the workspace that holds the fewest slots first, and then the smallest file. The caller holds mu.
func (p *slotPool) grantSlots() {
	for len(p.requests) > 0 {
		next := slices.MinFunc(p.requests, func(a, b *slotRequest) int {
			return cmp.Or(cmp.Compare(p.heldCounts[a.workspaceID], p.heldCounts[b.workspaceID]), cmp.Compare(a.fileBytes, b.fileBytes))
		})
		if p.heldCounts[next.workspaceID] >= p.freeCount {
			return
		}
		p.removeRequest(next)
		p.freeCount--
		p.heldCounts[next.workspaceID]++
		close(next.granted)
	}
}

// removeRequest reports whether request was pending. The caller holds mu.
func (p *slotPool) removeRequest(request *slotRequest) bool {
	index := slices.Index(p.requests, request)
	if index >= 0 {
		p.requests = slices.Delete(p.requests, index, index+1)
	}
	return index >= 0
}
