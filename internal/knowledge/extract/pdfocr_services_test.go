//go:build services

package extract_test

import (
	"image/color"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kovidgoyal/imaging"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

func newOCRExtractor(t *testing.T, cfg extract.Config) *extract.Extractor {
	if cfg.Tesseract == "" {
		var err error
		if cfg.Tesseract, err = exec.LookPath("tesseract"); err != nil {
			t.Fatal(err)
		}
	}
	e := extract.New(cfg)
	t.Cleanup(e.Close)
	return e
}

func TestOCRExtractsScannedPages(t *testing.T) {
	var f extracttest.File
	addScanPage(&f, drawScan(t, scanText), "q -420 0 0 -180 460 680 cm /I Do Q") // upside down
	f.AddText("typed")
	addScanPage(&f, drawScan(t, scanText), partialScanContent+buildStamp(0, 640, 3)) // under a stamp
	addScannedPage(&f)
	doc := mustExtract(t, newOCRExtractor(t, extract.Config{}), "a.pdf", f.Bytes())
	for i, expected := range []string{scanText, "typed", scanText} {
		if !strings.Contains(strings.ReplaceAll(doc.Pages[i].Text, "\n\n", "\n"), expected) {
			t.Errorf("page %d: %q", i+1, doc.Pages[i].Text)
		}
	}
	if count := strings.Count(doc.Pages[2].Text, "envelope 7C1E55A0"); count != 3 {
		t.Errorf("the stamp occurs %d times", count)
	}
	if len(doc.Notes) != 1 || doc.Notes[0] != "OCR found no words on page 4." {
		t.Errorf("notes: %q", doc.Notes)
	}

	_, err := newOCRExtractor(t, extract.Config{OCRLanguages: "eng+none"}).Extract(t.Context(), "a.pdf", f.Bytes())
	assertErrorKind(t, err, apperr.Unavailable, "ROOST_OCR_LANGUAGES")
}

func TestOCRExtractsImages(t *testing.T) {
	e := newOCRExtractor(t, extract.Config{})
	for _, test := range []struct {
		text     string
		degrees  float64
		expected string
	}{
		{scanText, 97, "The ferry leaves the harbour at noon."},
		{"4275 3310", 180, "4275 3310"},
		{"Payee\tPaid in\tPaid out\nAcme\t250.00\nBorel\t\t310.00\nCorvid\t120.75\nDunmore\t\t86.10", 2, "Payee: Borel | Paid out: 310.00"},
	} {
		doc := mustExtract(t, e, "a.png", encodePNG(t, imaging.Rotate(drawScan(t, test.text), test.degrees, color.White)))
		if !strings.Contains(doc.Pages[0].Text, test.expected) {
			t.Errorf("expected %q, got %+v", test.expected, doc)
		}
	}
	_, err := e.Extract(t.Context(), "a.png", encodePNG(t, drawScan(t, "Животные допускаются лишь\nс письменного согласия жильцов")))
	assertErrorKind(t, err, apperr.Invalid, "ROOST_OCR_LANGUAGES")
}

func TestReferenceScan(t *testing.T) {
	data := readFile(t, getReferencePath(t, "MEDRPT-2024-PAT-3847_medical_report_scan.pdf"))
	_, err := extractor.Extract(t.Context(), "a.pdf", data)
	assertErrorKind(t, err, apperr.Unavailable, "install tesseract")
	for i, page := range mustExtract(t, newOCRExtractor(t, extract.Config{}), "a.pdf", data).Pages {
		if !strings.Contains(page.Text, "MEDRPT-2024-PAT-3847") {
			t.Errorf("page %d: %q", i+1, page.Text)
		}
	}
}

// The program here prints its environment as one word once, and hangs on every later page.
func TestOCRTimeoutReturnsCompletedPages(t *testing.T) {
	t.Setenv("ROOST_SECRET", "hidden")
	program := filepath.Join(t.TempDir(), "tesseract")
	script := `#!/bin/sh
mkdir "$0.ran" || exec sleep 600
printf '5\t1\t1\t1\t1\t1\t0\t0\t9999\t9999\t99\t%s\n' "$(env | tr '\n' ' ')"
`
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	var f extracttest.File
	for range 10 {
		addScanPage(&f, drawScan(t, "No entry"), partialScanContent)
	}
	doc := mustExtract(t, newOCRExtractor(t, extract.Config{Tesseract: program, Timeout: 3 * time.Second}), "a.pdf", f.Bytes())
	if text := joinPageText(doc.Pages); !strings.Contains(text, "OMP_THREAD_LIMIT=1") || strings.Contains(text, "hidden") {
		t.Errorf("text: %q", text)
	}
	if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "–10. Split the file, or raise ROOST_PARSE_TIMEOUT") {
		t.Errorf("notes: %q", doc.Notes)
	}
}

func TestReferenceArabic(t *testing.T) {
	text := mustExtract(t, extractor, "a.pdf", readFile(t, getReferencePath(t, "habibi.pdf"))).Pages[0].Text
	if strings.Count(text, "حَبيبي") != 2 || !strings.Contains(text, "habibi") {
		t.Errorf("got %+q", text)
	}
}
