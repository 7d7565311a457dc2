package knowledge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

func TestSearchAndReadReturnPageNumbers(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "hr/leave.pdf", string(extracttest.BuildPDF("Welcome.", "Holidays carry over.", "Goodbye.")))
	ix := x.syncIndex(f)
	found, err := ix.Search(t.Context(), "holiday", 5)
	if err != nil || len(found) != 1 || found[0].Filename != "hr/leave.pdf" || found[0].Page != 2 {
		t.Fatalf("unexpected result: %v, %v", found, err)
	}
	pages, err := ix.Read(t.Context(), "hr/leave.pdf", 2, 99)
	if err != nil || len(pages) != 2 || !strings.Contains(pages[1].Text, "Goodbye") || pages[1].Page != 3 {
		t.Errorf("unexpected result: %v, %v", pages, err)
	}
	for _, pages := range [][2]int{{0, 1}, {4, 4}, {2, 1}} {
		if _, err := ix.Read(t.Context(), "hr/leave.pdf", pages[0], pages[1]); apperr.KindOf(err) != apperr.Invalid {
			t.Errorf("pages %v: %v", pages, err)
		}
	}
	if _, err := ix.Read(t.Context(), "../AGENTS.md", 1, 1); apperr.KindOf(err) != apperr.NotFound {
		t.Errorf("an unknown name returned %v", err)
	}
	if key := x.listBlobKeys()[0]; !strings.HasPrefix(key, GetBlobPrefix(f.Source)) {
		t.Errorf("the index is at %s, outside %s", key, GetBlobPrefix(f.Source))
	}
	x.restartManager()
	if afterRestart, _ := x.openIndex(f).Search(t.Context(), "holiday", 5); len(afterRestart) != 1 || afterRestart[0] != found[0] {
		t.Errorf("after a restart, got %v, expected %v", afterRestart, found)
	}
}

func TestScanIgnoresOrFailsInvalidDocuments(t *testing.T) {
	x := newFixture(t)
	x.cfg.MaxFileBytes = 20
	if docs := x.syncIndex(x.createSource("w", "bare")).Documents(); len(docs) != 0 {
		t.Errorf("a directory without knowledge/ has %v", docs)
	}
	f := x.createSource("w", "a", "a.txt", "apple", ".env", "apple", ".git/x", "apple", "~$a.docx", "apple",
		"../AGENTS.md", "apple", "big.txt", strings.Repeat("apple ", 9), "empty.txt", "")
	x.requireNoError(os.Symlink("../AGENTS.md", f.getDocumentPath("link.md")))
	ix := x.syncIndex(f)
	x.assertFound(ix, "apple", "a.txt")
	docs := ix.Documents()
	if len(docs) != 4 || docs[0].State != Ready || docs[1].State != Failed || docs[2].State != Failed ||
		!strings.Contains(docs[3].Error, "symbolic link") ||
		!strings.Contains(docs[1].Error, "MAX_UPLOAD_BYTES") ||
		docs[2].Error != "empty.txt cannot be read. The file is empty." {
		t.Errorf("got %+v", docs)
	}
}

func TestAFileIsExtractedOncePerWorkspace(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple", "twin.txt", "apple")
	x.syncIndex(f)
	x.restartManager()
	x.requireNoError(os.Rename(f.getDocumentPath("a.txt"), f.getDocumentPath("b.txt")))
	x.requireNoError(os.Remove(f.getDocumentPath("twin.txt")))
	x.assertFound(x.syncIndex(f), "apple", "b.txt")
	second := x.createSource("w", "b", "copy.txt", "apple")
	x.syncIndex(second)
	x.assertCounts(1, 1)
	x.syncIndex(x.createSource("other", "c", "a.txt", "apple"))
	x.assertCounts(2, 2)

	x.deleteSource(second)
	x.assertFound(x.syncIndex(f), "apple", "b.txt")
	x.assertCounts(2, 2)
	x.deleteSource(f)
	x.assertCounts(2, 1)
}

func TestMovedDirectoryIsNotReindexed(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple")
	x.syncIndex(f)
	moved := filepath.Join(t.TempDir(), "saved")
	x.requireNoError(os.Rename(f.dir, moved))
	if _, err := x.Sync(t.Context(), f.Source); apperr.KindOf(err) != apperr.NotFound {
		t.Errorf("a missing directory returned %v", err)
	}
	x.requireNoError(x.DeleteUnreferenced(t.Context()))
	f.FS = os.DirFS(moved)
	x.assertFound(x.openIndex(f), "apple", "a.txt")
	x.assertCounts(1, 1)
}

func TestOpenReindexesOnlyChangedFiles(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple", "b.txt", "berry", "c.txt", "cherry")
	old := x.openIndex(f)
	x.assertFound(old, "apple", "a.txt")
	x.writeDocument(f, "a.txt", "melon")
	x.requireNoError(os.Remove(f.getDocumentPath("c.txt")))
	if !reflect.DeepEqual(x.openIndex(f).Documents(), old.Documents()) {
		t.Error("Open did not use its cache")
	}
	x.advanceClock(5 * time.Second)
	x.assertFound(x.openIndex(f), "apple cherry", "")
	x.assertFound(x.openIndex(f), "melon berry", "a.txt b.txt")
	x.assertFound(old, "apple berry cherry", "b.txt")
	x.assertCounts(4, 2)
}

func TestConcurrentSyncsShareExtractions(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple")
	started, release := x.blockExtractions()
	ctx, cancel := context.WithCancel(t.Context())
	first := make(chan error)
	go func() {
		_, err := x.Sync(ctx, f.Source)
		first <- err
	}()
	<-started
	if docs, err := x.ListDocuments(t.Context(), f.Source); err != nil || len(docs) != 1 || docs[0].State != Pending {
		t.Errorf("during extraction: %v, %v", docs, err)
	}
	x.writeDocument(f, "late.txt", "lime")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if ix, err := x.Sync(t.Context(), f.Source); err != nil || len(ix.Documents()) != 2 {
				t.Errorf("a later Sync missed the later file, or failed: %v", err)
			}
		})
	}
	cancel()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled Sync returned %v", err)
	}
	close(release)
	callers.Wait()
	x.assertCounts(2, 2)
	if docs, err := x.ListDocuments(t.Context(), f.Source); err != nil || docs[0].State != Ready || x.getCachedBytes() != 0 {
		t.Errorf("got %v, %v, with %d bytes loaded", docs, err, x.getCachedBytes())
	}
}

func TestOnlyTransientFailuresAreRetried(t *testing.T) {
	for _, tc := range []struct {
		err                error
		expectedError      string
		expectedRetryState string
	}{
		{apperr.Invalid.New("It is corrupt."), "a.txt cannot be read. It is corrupt.", Failed},
		{apperr.TooLarge.New("It is too long."), "a.txt cannot be read. It is too long.", Ready},
		{errors.New("/private/path"), "a.txt cannot be read. The server failed while indexing it, and will try again.", Ready},
	} {
		for _, wait := range []func(*fixture){(*fixture).restartManager, func(x *fixture) { x.advanceClock(time.Minute) }} {
			x := newFixture(t)
			f := x.createSource("w", "a", "a.txt", "apple")
			x.beforeExtract = func(context.Context) error { return tc.err }
			x.syncIndex(f)
			x.beforeExtract = nil
			x.advanceClock(10 * time.Second)
			if doc := x.syncIndex(f).Documents()[0]; doc.State != Failed || doc.Error != tc.expectedError {
				t.Errorf("%v: at first, got %+v", tc.err, doc)
			}
			wait(x)
			if doc := x.openIndex(f).Documents()[0]; doc.State != tc.expectedRetryState {
				t.Errorf("%v: later, got %+v", tc.err, doc)
			}
		}
	}
}

// uncancellableExtractor ignores context cancellation.
type uncancellableExtractor struct{ Extractor }

func (f uncancellableExtractor) Extract(ctx context.Context, name string, data []byte) (*extract.Document, error) {
	return f.Extractor.Extract(context.WithoutCancel(ctx), name, data)
}

func TestSyncAfterAnchorDeletionLeavesNoBlobs(t *testing.T) {
	for _, isEvicted := range []bool{true, false} { // false simulates a Sync on another server, or one started after Evict
		x := newFixture(t)
		x.extractor = uncancellableExtractor{x.extractor}
		f := x.createSource("w", "a", "a.txt", "apple")
		started, release := x.blockExtractions()
		done := make(chan error)
		go func() {
			_, err := x.Sync(t.Context(), f.Source)
			done <- err
		}()
		<-started
		if isEvicted {
			x.Evict(f.Anchor)
		}
		x.execSQL(`DELETE FROM anchors WHERE id = $1`, f.Anchor)
		x.requireNoError(x.DeleteUnreferenced(t.Context()))
		close(release)
		if err := <-done; apperr.KindOf(err) == "" {
			t.Errorf("Sync returned %v", err)
		}
		x.assertCounts(1, 0)
	}
}

func TestDeleteDuringSyncRemovesAllData(t *testing.T) {
	x := newFixture(t)
	for round := range 25 {
		var files []string
		for i := range 12 {
			files = append(files, fmt.Sprint(i, ".txt"), fmt.Sprint("secret ", i))
		}
		f := x.createSource("w", fmt.Sprint(round), files...)
		started, release := x.blockExtractions()
		close(release)
		var searchers sync.WaitGroup
		searchers.Go(func() {
			if ix, err := x.Sync(t.Context(), f.Source); err == nil {
				_, _ = ix.Search(t.Context(), "secret", 5)
			}
		})
		for range 1 + round%12 {
			<-started
		}
		x.deleteSource(f)
		if remaining := x.listBlobKeys(); len(remaining) > 0 {
			t.Fatalf("round %d left %v", round, remaining)
		}
		searchers.Wait()
		if x.assertCounts(x.extractions.Load(), 0); x.getCachedBytes() != 0 {
			t.Fatalf("round %d left %d bytes in memory", round, x.getCachedBytes())
		}
	}
}

func TestMissingAndCorruptBlobsAreRebuilt(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple", "b.txt", "berry")
	x.syncIndex(f)
	keys := x.listBlobKeys()
	x.requireNoError(x.cfg.Blobs.Delete(t.Context(), keys[0]))
	x.requireNoError(x.cfg.Blobs.Put(t.Context(), keys[1], strings.NewReader("noise")))
	for range 2 {
		x.restartManager()
		x.assertFound(x.openIndex(f), "apple berry", "a.txt b.txt")
		x.assertCounts(4, 2)
	}
}

func TestRebuildFailureAffectsOnlyItsDocument(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple")
	x.syncIndex(f)
	x.requireNoError(x.cfg.Blobs.Delete(t.Context(), x.listBlobKeys()[0]))
	x.writeDocument(f, "b.txt", "berry")
	ix := x.syncIndex(f)
	x.beforeExtract = func(context.Context) error { return apperr.TooLarge.New("It is too long.") }
	x.assertFound(ix, "apple berry", "b.txt")
	if doc := x.syncIndex(f).Documents()[0]; doc.State != Failed {
		t.Errorf("got %+v", doc)
	}
}

func TestCacheIsBoundedAndEvictsIdleEntries(t *testing.T) {
	x := newFixture(t)
	x.cfg.MemoryBudget = 2500
	x.restartManager()
	padding := strings.Repeat(" pad", 200)
	f := x.createSource("w", "a", "a.txt", "fruit a"+padding, "b.txt", "fruit b"+padding, "c.txt", "fruit c"+padding)
	ix := x.syncIndex(f)
	x.assertFound(ix, "fruit", "a.txt b.txt c.txt")
	x.evictIdle()
	if x.cache.EstimatedSize() != 2 || len(x.states) != 1 {
		t.Errorf("in use: %d segments and %d index states in memory", x.cache.EstimatedSize(), len(x.states))
	}
	x.advanceClock(2 * idleTimeout)
	x.evictIdle()
	if x.getCachedBytes() != 0 || len(x.states) != 0 {
		t.Errorf("idle: %d bytes and %d index states in memory", x.getCachedBytes(), len(x.states))
	}
	x.assertFound(ix, "fruit", "a.txt b.txt c.txt")
	x.assertCounts(3, 3)
}

func TestCloseStopsWorkAndRecordsNoFailure(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "a.txt", "apple")
	started := make(chan struct{})
	x.beforeExtract = func(ctx context.Context) error {
		close(started)
		<-ctx.Done()
		return ctx.Err()
	}
	_, err := x.ListDocuments(t.Context(), f.Source)
	x.requireNoError(err)
	<-started
	x.Close()
	if _, err := x.Sync(t.Context(), f.Source); apperr.KindOf(err) != apperr.Unavailable {
		t.Errorf("after Close, Sync returned %v", err)
	}
	if rows, err := x.loadEntries(t.Context(), f.Anchor); err != nil || len(rows) > 0 {
		t.Errorf("got %v, %v", rows, err)
	}
}

func (x *fixture) getCachedBytes() uint64 {
	x.cache.CleanUp()
	return x.cache.WeightedSize()
}
