package knowledge

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/llm"
	"roost/internal/platform/apperr"
	"roost/internal/platform/db"
)

const carManual = "# Driving\n\nThe car is in the garage.\n\n# Prices\n\nThe fee is oldvalue for all of them.\n"

// upgradePipeline restarts the manager with an extractor of another version, which reads "oldvalue" as "newvalue".
func (x *fixture) upgradePipeline() {
	x.Close()
	x.extractorVersion.Store("next")
	x.editDocument = func(doc *extract.Document) {
		for i := range doc.Pages {
			doc.Pages[i].Text = strings.ReplaceAll(doc.Pages[i].Text, "oldvalue", "newvalue")
		}
	}
	x.restartManager()
	x.requireNoError(x.ScheduleReextraction(x.t.Context()))
}

// runReextractionJobs runs the due jobs as the queue does, and then the cleanup.
func (x *fixture) runReextractionJobs(ctx context.Context, sources ...testSource) error {
	kind := x.NewReextractionJob(func(_ context.Context, _, anchor string) (Source, error) {
		return sources[slices.IndexFunc(sources, func(f testSource) bool { return f.Anchor == anchor })].Source, nil
	})
	anchors, err := db.Collect(ctx, x.cfg.DB, db.ScanValue[string], kind.Query, kind.GetArgs()...)
	if err != nil {
		return err
	}
	for _, anchor := range anchors {
		if err := kind.Run(ctx, anchor); err != nil {
			return err
		}
	}
	return x.DeleteUnreferenced(ctx)
}

// assertBestHit checks that the best passage for query by method contains expected.
func (x *fixture) assertBestHit(ix *Index, method Method, query, expected string) {
	x.t.Helper()
	passages, err := ix.SearchBy(x.t.Context(), query, 1, method)
	if err != nil || len(passages) == 0 || !strings.Contains(passages[0].Text, expected) {
		x.t.Errorf("%s search for %q = %v, %v; expected %q", method, query, passages, err, expected)
	}
}

func TestPreviousTextAnswersUntilNewOneIsEmbedded(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("a")
	f := x.createSource("w", "a", "manual.md", carManual)
	x.awaitVectors(f, Ready, "")
	reached, release := m.pauseAt("newvalue")
	x.upgradePipeline()
	assertPreviousText := func(ix *Index) {
		t.Helper()
		x.assertBestHit(ix, Dense, "automobile", "garage")
		x.assertBestHit(ix, Keyword, "fee", "oldvalue")
	}
	assertPreviousText(x.openIndex(f))
	x.awaitVectors(f, Ready, "1 document is being read again")

	// Stop the job while it embeds, and restart.
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- x.runReextractionJobs(ctx, f) }()
	<-reached
	x.requireNoError(x.DeleteUnreferenced(t.Context()))
	assertPreviousText(x.syncIndex(f))
	cancel()
	if err := <-result; err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	x.upgradePipeline()
	runningTurn := x.openIndex(f)
	close(release)
	x.requireNoError(x.runReextractionJobs(t.Context(), f))

	x.assertBestHit(x.openIndex(f), Dense, "automobile", "garage")
	x.assertBestHit(x.openIndex(f), Dense, "newvalue", "newvalue")
	assertPreviousText(runningTurn)
	if _, note, _ := x.GetVectorState(t.Context(), f.Source); note != "" || x.extractions.Load() != 2 {
		t.Errorf("note %q after %d extractions, expected none after 2", note, x.extractions.Load())
	}
	x.advanceClock(replacedTextRetention)
	x.requireNoError(x.runReextractionJobs(t.Context(), f))
	x.assertEmbedded(m, 3, 2) // the unchanged chunk is not embedded again
}

func TestEmbedderFailurePostponesReplacement(t *testing.T) {
	x := newFixture(t)
	m := x.restartWithEmbedder("a")
	f := x.createSource("w", "a", "manual.md", carManual)
	x.awaitVectors(f, Ready, "")
	x.Close()
	m.beforeEmbed = func(context.Context, string, llm.Purpose) error { return apperr.Upstream.New("No quota.") }
	x.upgradePipeline()
	x.requireNoError(x.runReextractionJobs(t.Context(), f))
	x.assertBestHit(x.syncIndex(f), Keyword, "fee", "oldvalue")

	x.requireNoError(os.Remove(f.getDocumentPath("manual.md")))
	x.syncIndex(f)
	x.assertCounts(2, 0)
}

func TestNewReferencesReuseOutdatedText(t *testing.T) {
	x := newFixture(t)
	origin := x.createSource("w", "origin", "manual.md", carManual)
	x.syncIndex(origin)
	x.upgradePipeline()
	x.requireNoError(os.Rename(origin.getDocumentPath("manual.md"), origin.getDocumentPath("renamed.md")))
	replica := x.createSource("other", "replica", "manual.md", carManual)
	replica.OriginWorkspace = "w"
	x.assertFound(x.openIndex(origin), "oldvalue", "renamed.md")
	x.assertFound(x.openIndex(replica), "oldvalue", "manual.md")
	x.assertCounts(1, 1)
	x.assertFound(x.openIndex(x.createSource("unrelated", "copy", "manual.md", carManual)), "newvalue", "manual.md")

	x.requireNoError(x.runReextractionJobs(t.Context(), origin, replica))
	x.assertFound(x.openIndex(origin), "newvalue", "renamed.md")
	x.assertFound(x.openIndex(replica), "newvalue", "manual.md")
	x.deleteSource(origin)
	x.deleteSource(replica)
	x.assertCounts(3, 1)
}

func TestFailedReextractionKeepsText(t *testing.T) {
	for _, c := range []struct {
		kind       apperr.Kind
		afterRetry string
	}{{apperr.Invalid, "oldvalue"}, {apperr.TooLarge, "newvalue"}} {
		x := newFixture(t)
		f := x.createSource("w", "a", "manual.md", carManual)
		x.syncIndex(f)
		x.upgradePipeline()
		x.beforeExtract = func(context.Context) error { return c.kind.New("Parser limit.") }
		x.requireNoError(x.runReextractionJobs(t.Context(), f))
		passages, err := x.syncIndex(f).Search(t.Context(), "oldvalue", 1)
		if err != nil || len(passages) != 1 || !strings.HasSuffix(passages[0].Notes, "again failed. Parser limit.") {
			t.Errorf("%s: passages = %v, %v", c.kind, passages, err)
		}
		x.beforeExtract = nil
		x.advanceClock(time.Minute)
		x.requireNoError(x.runReextractionJobs(t.Context(), f))
		x.assertBestHit(x.syncIndex(f), Keyword, "fee", c.afterRetry)
	}
}

func TestInstalledProgramRereadsOnlyIncompleteDocuments(t *testing.T) {
	x := newFixture(t)
	x.extractorVersion.Store("1")
	f := x.createSource("w", "a", "complete.txt", "complete", "noted.pdf", "not a PDF")
	x.syncIndex(f)
	x.beforeExtract = func(context.Context) error { return apperr.Invalid.New("Install the program.") }
	x.writeDocument(f, "rejected.txt", "rejected")
	x.assertFound(x.syncIndex(f), "rejected", "")
	x.beforeExtract = nil
	for _, step := range []struct {
		version         string
		extractionCount int64
	}{{"1 ocr=eng", 2}, {"1", 0}, {"1 ocr=eng", 0}, {"1 ocr=deu", 2}, {"2", 3}} {
		x.extractions.Store(0)
		x.extractorVersion.Store(step.version)
		x.requireNoError(x.ScheduleReextraction(t.Context()))
		x.requireNoError(x.runReextractionJobs(t.Context(), f))
		x.assertFound(x.syncIndex(f), "rejected", "rejected.txt")
		if actual := x.extractions.Load(); actual != step.extractionCount {
			t.Errorf("version %q caused %d extractions, expected %d", step.version, actual, step.extractionCount)
		}
	}
}

func TestEditDuringReextractionWins(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "manual.md", carManual)
	x.syncIndex(f)
	x.upgradePipeline()
	x.beforeExtract = func(context.Context) error {
		x.beforeExtract = nil
		x.writeDocument(f, "manual.md", "edited")
		x.syncIndex(f)
		return nil
	}
	x.requireNoError(x.runReextractionJobs(t.Context(), f))
	x.assertFound(x.syncIndex(f), "edited", "manual.md")
	x.assertCounts(3, 1)
}

func TestReextractionWaitsForUploads(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "manual.md", carManual)
	x.syncIndex(f)
	x.upgradePipeline()
	x.requireNoError(x.smallFileSlots.acquireSlot(t.Context(), "other", 1))
	ctx, cancel := context.WithTimeout(t.Context(), pollInterval)
	defer cancel()
	if err := x.runReextractionJobs(ctx, f); err == nil {
		t.Error("the job completed during an upload")
	}
	x.assertCounts(1, 1)
}

func TestLostOutdatedTextIsExtractedUnderNewKey(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "manual.md", carManual)
	x.syncIndex(f)
	x.upgradePipeline()
	x.requireNoError(x.cfg.Blobs.Delete(t.Context(), x.listBlobKeys()[0]))
	x.assertFound(x.openIndex(f), "fee", "")
	x.assertFound(x.openIndex(f), "newvalue", "manual.md")
	x.assertCounts(2, 1)
}

func TestMissingDirectoryPostponesReextraction(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "manual.md", carManual)
	x.syncIndex(f)
	x.upgradePipeline()
	x.requireNoError(os.RemoveAll(f.dir))
	x.requireNoError(x.runReextractionJobs(t.Context(), f))
	rows, err := x.loadEntries(t.Context(), f.Anchor)
	if err != nil || rows["manual.md"].dueAt <= x.cfg.Now().UnixMilli() {
		t.Errorf("rows = %v, %v; expected a later due time", rows, err)
	}
}

func TestShortLivedProcessReextractsInPass(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "manual.md", carManual)
	x.syncIndex(f)
	x.Close()
	x.cfg.ShortLived = true
	x.upgradePipeline()
	x.assertFound(x.openIndex(f), "newvalue", "manual.md")
	x.assertCounts(2, 1)
}

func TestChangedFingerprintsDelayNoTurnAfterUpgrade(t *testing.T) {
	x := newFixture(t)
	f := x.createSource("w", "a", "manual.md", carManual)
	x.syncIndex(f)
	x.beforeExtract = func(context.Context) error { return apperr.Invalid.New("Unknown format.") }
	x.writeDocument(f, "rejected.txt", "rejected")
	x.syncIndex(f)
	x.beforeExtract = nil
	x.execSQL(`UPDATE knowledge_files SET fingerprint = 0`)
	x.upgradePipeline()
	x.assertFound(x.openIndex(f), "oldvalue rejected", "manual.md")
	x.assertCounts(2, 1)
	x.requireNoError(x.runReextractionJobs(t.Context(), f))
	x.assertFound(x.openIndex(f), "rejected", "rejected.txt")
	x.assertCounts(4, 3)
}
