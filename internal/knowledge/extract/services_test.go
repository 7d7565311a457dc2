//go:build services

package extract_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

// getManualPath returns the path of a PDF from Debian's r-doc-pdf.
func getManualPath(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("ROOST_R_MANUALS"), "/usr/share/R/doc/manual"), name)
}

func getReferencePath(t *testing.T, name string) string {
	dir := os.Getenv("ROOST_REFERENCE_DIR")
	if dir == "" {
		t.Fatal("ROOST_REFERENCE_DIR is not set")
	}
	return filepath.Join(dir, "data", "documents", name)
}

func readFile(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func runPdftotext(t testing.TB, path string) string {
	text, err := exec.CommandContext(t.Context(), "pdftotext", path, "-").Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// countWords counts runs of letters and digits. Japanese has no spaces, so there each character is a word.
func countWords(counts map[string]int, text string) {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(norm.NFKC.String(text), isSeparator) {
		if !strings.ContainsFunc(word, func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana) }) {
			counts[word]++
			continue
		}
		for _, r := range word {
			counts[string(r)]++
		}
	}
}

func TestWordsAgreeWithPdftotext(t *testing.T) {
	for path, minOverlap := range map[string]float64{
		getManualPath("R-intro.pdf"):                                     0.99,
		getReferencePath(t, "multicolumn.pdf"):                           0.99,
		getReferencePath(t, "pdflatex-outline.pdf"):                      0.99,
		getReferencePath(t, "japanese-jo.pdf"):                           0.99,
		getReferencePath(t, "SPARSE-2024-INV-1234_borderless_table.pdf"): 0.99,
		getReferencePath(t, "GeoTopo-komprimiert.pdf"):                   0.90, // the two space formulae differently
	} {
		actual, expected := map[string]int{}, map[string]int{}
		for _, page := range mustExtract(t, extractor, path, readFile(t, path)).Pages {
			countWords(actual, page.Text)
		}
		countWords(expected, runPdftotext(t, path))
		var shared, total float64
		for word, n := range expected {
			shared, total = shared+float64(min(n, actual[word])), total+float64(n)
		}
		t.Logf("%s: %.2f%% of %.0f words", filepath.Base(path), 100*shared/total, total)
		if total == 0 || shared/total < minOverlap {
			t.Errorf("%s is below %v", path, minOverlap)
		}
	}
}

func TestUnreadableReferenceFilesAreRejected(t *testing.T) {
	for name, substring := range map[string]string{
		"libreoffice-writer-password.pdf": "password",
		"test_mskanji.csv":                "encoding",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := extractor.Extract(t.Context(), name, readFile(t, getReferencePath(t, name)))
			assertErrorKind(t, err, apperr.Invalid, substring)
		})
	}
}

func TestReferenceBlogPost(t *testing.T) {
	doc := mustExtract(t, extractor, "post", readFile(t, getReferencePath(t, "test_blog.html")))
	if section := doc.Pages[2]; section.Locator != "Experiment Setup" || !strings.Contains(section.Text, "\n- top_p: ") {
		t.Errorf("third section: %q", section)
	}
	if text := joinPageText(doc.Pages); strings.Contains(text, "function(") || strings.Contains(text, "<div") {
		t.Error("the text holds script or markup")
	}
}

// BenchmarkManuals reports wall time as a multiple of pdftotext's, which runs between the iterations.
func BenchmarkManuals(b *testing.B) {
	for _, c := range []struct {
		name, file string
		running    bool
	}{
		{"R-intro/no-worker", "R-intro.pdf", false},
		{"R-intro/worker-running", "R-intro.pdf", true},
		{"fullrefman/no-worker", "fullrefman.pdf", false},
	} {
		b.Run(c.name, func(b *testing.B) {
			data := readFile(b, getManualPath(c.file))
			var extractTime, pdftotextTime time.Duration
			pages := 0
			for b.Loop() {
				e := extract.New(extract.Config{})
				if err := e.Prepare(b.Context()); err != nil {
					b.Fatal(err)
				}
				if c.running {
					mustExtract(b, e, "a.pdf", extracttest.BuildPDF("warm"))
				}
				start := time.Now()
				pages += len(mustExtract(b, e, c.file, data).Pages)
				extractTime += time.Since(start)
				e.Close()
				start = time.Now()
				runPdftotext(b, getManualPath(c.file))
				pdftotextTime += time.Since(start)
			}
			b.ReportMetric(float64(extractTime)/float64(b.N), "ns/op")
			b.ReportMetric(extractTime.Seconds()*1000/float64(pages), "ms/page")
			b.ReportMetric(float64(extractTime)/float64(pdftotextTime), "x-pdftotext")
		})
	}
}
