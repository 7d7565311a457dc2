package knowledge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"roost/internal/knowledge/extract"
)

// blockingExtractor blocks on every file whose name starts with "blocked" until its context ends.
type blockingExtractor struct {
	Extractor
	started chan struct{}
}

func (e blockingExtractor) Extract(ctx context.Context, name string, data []byte) (*extract.Document, error) {
	if strings.HasPrefix(name, "blocked") {
		e.started <- struct{}{}
		<-ctx.Done()
	}
	return e.Extractor.Extract(ctx, name, data)
}

func TestLargeFilesOfOneWorkspaceBlockNoOtherWork(t *testing.T) {
	x := newFixture(t)
	extractor := blockingExtractor{x.extractor, make(chan struct{}, 2*getFileConcurrency())}
	x.extractor = extractor
	largeText := strings.Repeat("filler line\n", 100_000)
	for _, anchorID := range []string{"first", "second"} {
		directory := x.createSource("busy", anchorID)
		for i := range getFileConcurrency() {
			x.writeDocument(directory, fmt.Sprintf("blocked-%d.txt", i), fmt.Sprint(anchorID, i, largeText))
		}
		_, err := x.ListDocuments(t.Context(), directory.Source) // starts indexing
		x.requireNoError(err)
	}
	for range getFileConcurrency() {
		<-extractor.started
	}

	for name, directory := range map[string]testSource{
		"small file in another workspace":  x.createSource("idle", "note", "note.txt", "zebra"),
		"large file in another workspace":  x.createSource("idle", "report", "note.txt", "zebra\n"+largeText),
		"small file in the same workspace": x.createSource("busy", "colleague", "note.txt", "zebra"),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		index, err := x.Sync(ctx, directory.Source)
		cancel()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		x.assertFound(index, "zebra", "note.txt")
	}
}

func TestConversionsBlockNoSmallFile(t *testing.T) {
	x := newFixture(t)
	extractor := blockingExtractor{x.extractor, make(chan struct{}, getFileConcurrency())}
	x.extractor = extractor
	directory := x.createSource("busy", "archive")
	for i := range getFileConcurrency() {
		x.writeDocument(directory, fmt.Sprintf("blocked-%d.doc", i), fmt.Sprint(i))
	}
	_, err := x.ListDocuments(t.Context(), directory.Source) // starts indexing
	x.requireNoError(err)
	for range getFileConcurrency() {
		<-extractor.started
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	index, err := x.Sync(ctx, x.createSource("busy", "colleague", "note.txt", "zebra").Source)
	x.requireNoError(err)
	x.assertFound(index, "zebra", "note.txt")
}

func TestSlotPoolServesLeastBusyWorkspaceThenSmallestFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newSlotPool(4)
		ctx, cancel := context.WithCancel(t.Context())
		var mu sync.Mutex
		var granted []string
		requestSlot := func(workspaceID string, fileBytes int64) {
			go func() {
				if pool.acquireSlot(ctx, workspaceID, fileBytes) == nil {
					mu.Lock()
					defer mu.Unlock()
					granted = append(granted, fmt.Sprint(workspaceID, fileBytes))
				}
			}()
			synctest.Wait()
		}
		requestSlot("a", 9)
		requestSlot("a", 8)
		requestSlot("a", 7) // waits: a holds half of the pool
		requestSlot("a", 1)
		requestSlot("b", 9)
		requestSlot("c", 9)
		requestSlot("d", 9) // waits: the pool is empty
		for _, workspaceID := range []string{"a", "a"} {
			pool.releaseSlot(workspaceID)
			synctest.Wait()
		}
		if expected := []string{"a9", "a8", "b9", "c9", "d9", "a1"}; !slices.Equal(granted, expected) {
			t.Errorf("granted %v, expected %v", granted, expected)
		}
		cancel()
		synctest.Wait()
		if len(pool.requests) != 0 {
			t.Errorf("%d cancelled requests are still pending", len(pool.requests))
		}
	})
}
