//go:build services

package extract

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/extract/pdf"
)

// scoreOutline compares actual with bookmarks. An entry matches a bookmark with the same page and letters, ignoring any
// section number.
func scoreOutline(actual []Heading, bookmarks []pdf.Bookmark) (precision, recall float64) {
	getTitleKey := func(title string) string {
		_, words := splitSectionNumber(normalizePDFTitle(normalizePDFText(title)))
		if len(words) > 2 && words[1] == ' ' && words == title { // "A Title", of an appendix
			words = words[2:]
		}
		return foldLetters(words)
	}
	unmatched, matchCount := slices.Clone(bookmarks), 0.0
	for _, h := range actual {
		i := slices.IndexFunc(unmatched, func(b pdf.Bookmark) bool {
			return b.Page == h.Page && (getTitleKey(b.Title) == getTitleKey(h.Title) || foldLetters(b.Title) == getTitleKey(h.Title) ||
				getTitleKey(b.Title) == foldLetters(h.Title))
		})
		if i >= 0 {
			unmatched, matchCount = slices.Delete(unmatched, i, i+1), matchCount+1
		}
	}
	return matchCount / float64(max(1, len(actual))), matchCount / float64(len(bookmarks))
}

// ROOST_OUTLINE_PDFS, a list like PATH, names other files with bookmarks to score, with no minimum score.
func TestOutlinesAgreeWithHiddenBookmarks(t *testing.T) {
	paths, minScore := filepath.SplitList(os.Getenv("ROOST_OUTLINE_PDFS")), 0.0
	if len(paths) == 0 {
		minScore = 0.8
		manuals := cmp.Or(os.Getenv("ROOST_R_MANUALS"), "/usr/share/R/doc/manual")
		for name := range strings.FieldsSeq("intro admin data exts FAQ ints lang") {
			paths = append(paths, filepath.Join(manuals, "R-"+name+".pdf"))
		}
	}
	e := New(Config{})
	defer e.Close()
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		content, err := e.pdfs.Read(t.Context(), data, e.getPDFLimits())
		if err != nil || len(content.Bookmarks) == 0 {
			t.Fatalf("%s has no bookmarks, or %v", path, err)
		}
		limits := e.getPDFLimits()
		limits.NoBookmarks = true
		hidden, err := e.pdfs.Read(t.Context(), data, limits)
		if err != nil {
			t.Fatal(err)
		}
		for i, page := range hidden.Pages {
			hidden.Pages[i].Text = normalizePDFText(page.Text)
		}
		for _, method := range []struct {
			name string
			find func([][]textLine) []Heading
		}{{"contents", buildOutlineFromTOC}, {"headings", buildOutlineFromStyles}} {
			start := time.Now()
			outline := method.find(splitTextLines(hidden.Pages))
			elapsed := time.Since(start).Round(100 * time.Microsecond)
			precision, recall := scoreOutline(outline, content.Bookmarks)
			t.Logf("%-26s %s: %4d for %4d bookmarks, precision %.3f, recall %.3f, %v", filepath.Base(path), method.name,
				len(outline), len(content.Bookmarks), precision, recall, elapsed)
			if min(precision, recall) < minScore {
				t.Errorf("%s is below %v", path, minScore)
			}
		}
	}
}
