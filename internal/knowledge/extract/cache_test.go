//go:build !race

package extract_test

import (
	"os"
	"path/filepath"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

// This compiles the engine twice, which would take minutes under the race detector.
func TestCacheIsPopulatedOnceAndRepaired(t *testing.T) {
	dir := t.TempDir()
	extractWithCache := func() (entry string, info os.FileInfo) {
		e := extract.New(extract.Config{CacheDir: dir})
		defer e.Close()
		prepared := make(chan error)
		go func() { prepared <- e.Prepare(t.Context()) }()
		assertPages(t, mustExtract(t, e, "a.pdf", extracttest.BuildPDF("text")), extract.Page{Text: "text"})
		if err := <-prepared; err != nil {
			t.Fatal(err)
		}
		entries, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
		if len(entries) != 1 {
			t.Fatalf("cache entries: %q", entries)
		}
		info, err := os.Stat(entries[0])
		if err != nil {
			t.Fatal(err)
		}
		return entries[0], info
	}
	entry, first := extractWithCache()
	if _, second := extractWithCache(); !os.SameFile(first, second) {
		t.Error("the engine was compiled again")
	}
	if err := os.Truncate(entry, first.Size()/2); err != nil {
		t.Fatal(err)
	}
	if _, repaired := extractWithCache(); repaired.Size() <= first.Size()/2 {
		t.Error("expected the corrupt entry to be replaced")
	}
}
