package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlockPattern   = regexp.MustCompile("(?s)```.*?```")
	linkPattern        = regexp.MustCompile(`\]\(([^):]+)\)`) // a colon marks an absolute URL
	headingPattern     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuationPattern = regexp.MustCompile(`[^\w -]`)
)

// TestDocumentationLinks checks that every relative link and anchor resolves, and that docs/README.md links to every page.
func TestDocumentationLinks(t *testing.T) {
	t.Chdir("../..")
	var pages, indexedPages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		matches, err := filepath.Glob(pattern)
		if err != nil || len(matches) == 0 {
			t.Fatalf("no files match %s: %v", pattern, err)
		}
		pages = append(pages, matches...)
	}
	const indexPage = "docs/README.md"
	for _, page := range pages {
		for _, link := range linkPattern.FindAllStringSubmatch(readProse(t, page), -1) {
			relativePath, anchor, hasAnchor := strings.Cut(link[1], "#")
			target := page
			if relativePath != "" {
				target = filepath.Join(filepath.Dir(page), relativePath)
			}
			if page == indexPage {
				indexedPages = append(indexedPages, target)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: link %s: %v", page, link[1], err)
			} else if hasAnchor && !slices.Contains(listAnchors(readProse(t, target)), anchor) {
				t.Errorf("%s: link %s: %s has no such heading", page, link[1], target)
			}
		}
	}
	for _, page := range pages {
		if strings.HasPrefix(page, "docs/") && page != indexPage && !slices.Contains(indexedPages, page) {
			t.Errorf("%s does not link to %s", indexPage, page)
		}
	}
}

// readProse returns the Markdown file at path without its code blocks.
func readProse(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlockPattern.ReplaceAllString(string(content), "")
}

// listAnchors returns the anchor that GitHub generates for each heading in markdown.
func listAnchors(markdown string) (anchors []string) {
	for _, heading := range headingPattern.FindAllStringSubmatch(markdown, -1) {
		anchors = append(anchors, strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return anchors
}
