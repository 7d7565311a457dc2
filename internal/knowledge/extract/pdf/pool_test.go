package pdf_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/knowledge/extract/pdf"
)

func TestMain(m *testing.M) {
	pdf.ServeIfChild()
	os.Exit(m.Run())
}

var highLimits = pdf.Limits{Pages: 100_000, Text: 1 << 30, Memory: 1 << 30, Time: time.Hour}

func newPool(t *testing.T) *pdf.Pool {
	p := pdf.NewPool("")
	t.Cleanup(p.Close)
	return p
}

// assertReadsPagesInOrder reads a PDF of count pages, each containing label and its index, and checks their order.
func assertReadsPagesInOrder(t *testing.T, p *pdf.Pool, label string, count int) {
	t.Helper()
	expected := make([]string, count)
	for i := range expected {
		expected[i] = label + strconv.Itoa(i)
	}
	actual, err := p.Read(t.Context(), extracttest.BuildPDF(expected...), highLimits)
	if err != nil || len(actual.Pages) != count {
		t.Errorf("got %v and error %v, expected %d pages", actual, err, count)
		return
	}
	for i, page := range actual.Pages {
		if page.Text != expected[i] {
			t.Errorf("page %d is %q, expected %q", i, page.Text, expected[i])
		}
	}
}

// buildSlowPDF returns a small file whose pages each unpack to size bytes of operators that draw nothing.
func buildSlowPDF(pages, size int) []byte {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(bytes.Repeat([]byte("q Q "), size/4))
	_ = w.Close()
	var f extracttest.File
	content := f.AddStream("/Filter /FlateDecode", packed.Bytes())
	for range pages {
		f.AddPage("", content)
	}
	return f.Bytes()
}

func TestPageOrderIsPreservedAcrossInstances(t *testing.T) {
	p := newPool(t)
	p.SetScheduling(4, time.Millisecond, time.Hour)
	assertReadsPagesInOrder(t, p, "page", 300)
}

func TestReadResumesOnAnotherWorker(t *testing.T) {
	p := newPool(t)
	p.SetScheduling(2, 0, time.Hour) // one page per time slice
	var readers sync.WaitGroup
	for i := range p.Size() + 2 {
		readers.Go(func() { assertReadsPagesInOrder(t, p, strconv.Itoa(i)+"/", 10) })
	}
	readers.Wait()
}

func TestLargeDocumentsDoNotStarveSmallOnes(t *testing.T) {
	p := newPool(t)
	p.SetScheduling(2, 10*time.Millisecond, time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	huge := buildSlowPDF(20_000, 1<<20) // minutes of work
	var readers sync.WaitGroup
	for range p.Size() {
		readers.Go(func() {
			if _, err := p.Read(ctx, huge, highLimits); !errors.Is(err, context.Canceled) {
				t.Errorf("a huge document ended with %v before the small one was read", err)
			}
		})
	}
	for p.BusyCount() < p.Size() {
		runtime.Gosched()
	}
	assertReadsPagesInOrder(t, p, "small", 2)
	cancel()
	readers.Wait()
}

func TestLimitViolationIsIsolatedToOneDocument(t *testing.T) {
	lowMemory, shortTimeout := highLimits, highLimits
	lowMemory.Memory, shortTimeout.Time = 40<<20, 50*time.Millisecond
	p := newPool(t)
	for expected, limits := range map[pdf.Rejection]pdf.Limits{pdf.TooMuchMemory: lowMemory, pdf.TooSlow: shortTimeout} {
		var concurrentRead sync.WaitGroup
		concurrentRead.Go(func() { assertReadsPagesInOrder(t, p, "during", 50) })
		if _, err := p.Read(t.Context(), buildSlowPDF(100, 32<<20), limits); !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
		concurrentRead.Wait()
		assertReadsPagesInOrder(t, p, "after", 2)
	}
}

func TestEachDocumentHasItsOwnMemoryBudget(t *testing.T) {
	limits := highLimits
	limits.Memory = 40 << 20
	p := newPool(t)
	for range 12 {
		if _, err := p.Read(t.Context(), extracttest.BuildPDF("text"), limits); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIdleWorkersExit(t *testing.T) {
	p := newPool(t)
	p.SetScheduling(2, time.Second, time.Millisecond)
	p.Prewarm()
	p.WaitForWorkersToExit()
	assertReadsPagesInOrder(t, p, "page", 1)
	p.WaitForWorkersToExit()
	assertReadsPagesInOrder(t, p, "again", 1)
}

func TestInternalErrorsAreNotRejections(t *testing.T) {
	closed := newPool(t)
	closed.Prewarm()
	closed.Close()
	unwritableDir := pdf.NewPool(os.DevNull)
	defer unwritableDir.Close()
	for substring, p := range map[string]*pdf.Pool{"shut down": closed, "cache": unwritableDir} {
		_, err := p.Read(t.Context(), extracttest.BuildPDF("text"), highLimits)
		if _, isRejected := errors.AsType[pdf.Rejection](err); err == nil || isRejected || !strings.Contains(err.Error(), substring) {
			t.Errorf("got %v, expected an error with %q", err, substring)
		}
	}
}
