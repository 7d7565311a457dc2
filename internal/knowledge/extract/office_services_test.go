//go:build services

package extract_test

import (
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
)

func TestReferenceOfficeFiles(t *testing.T) {
	for _, c := range []struct{ format, locator, text string }{
		{"docx", "Abstract", "AutoGen is an open-source framework"},
		{"docx", "d666f1f7-46cb-42bd-9a39-9a39cf2a509f", "\n7 | 8 | 9 | 10 | 11 | 12\n"},
		{"xlsx", "Sheet1, rows 1–24", "\nAlpha: 87 | Beta: 93 | Gamma: 95 | Delta: 80\n"},
		{"epub", "Chapter 1: Test Content", "\n- A bullet point\n"},
	} {
		doc := extractAsFormat(t, c.format, readFile(t, getReferencePath(t, "test."+c.format)))
		if !slices.ContainsFunc(doc.Pages, func(p extract.Page) bool {
			return p.Locator == c.locator && strings.Contains(p.Text, c.text)
		}) {
			t.Errorf("%s: no %q under %q", c.format, c.text, c.locator)
		}
	}
}
