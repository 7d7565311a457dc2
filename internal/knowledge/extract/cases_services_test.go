//go:build services

package extract_test

import (
	"encoding/json/v2"
	"path/filepath"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
)

// TestReferenceCases reads files that reproduce public bug reports of other extractors.
func TestReferenceCases(t *testing.T) {
	directory := getReferencePath(t, "../../cases/documents")
	var cases []struct {
		File        string   `json:"file"`
		Description string   `json:"what"`
		Expected    []string `json:"must_contain"`
		Forbidden   []string `json:"must_not_contain"`
	}
	if err := json.Unmarshal(readFile(t, filepath.Join(directory, "cases.json")), &cases); err != nil || len(cases) == 0 {
		t.Fatalf("cases.json has %d cases: %v", len(cases), err)
	}
	fullExtractor := extract.New(extract.Config{Tesseract: "tesseract", LibreOffice: "soffice"})
	t.Cleanup(fullExtractor.Close)
	normalizeSpace := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, c := range cases {
		t.Run(c.File, func(t *testing.T) {
			var text string
			for _, page := range mustExtract(t, fullExtractor, c.File, readFile(t, filepath.Join(directory, c.File))).Pages {
				text += page.Text + "\n"
			}
			text = normalizeSpace(text)
			for _, expected := range c.Expected {
				if !strings.Contains(text, normalizeSpace(expected)) {
					t.Errorf("%s: %q is missing from %.1000q", c.Description, expected, text)
				}
			}
			for _, forbidden := range c.Forbidden {
				if strings.Contains(text, normalizeSpace(forbidden)) {
					t.Errorf("%s: %q is in %.1000q", c.Description, forbidden, text)
				}
			}
		})
	}
}
