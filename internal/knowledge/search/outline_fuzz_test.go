package search

import (
	"strings"
	"testing"
)

// FuzzOutline takes a form feed for the end of a page, and each line that starts with # for a heading.
func FuzzOutline(f *testing.F) {
	f.Add("# Birds\n" + strings.Repeat("word ", 50) + "\n## 1.1 Owls\n\f\fhead\n### é\n# Bats\n#")
	f.Fuzz(func(t *testing.T, text string) {
		var pages []Page
		for text := range strings.SplitSeq(text, "\f") {
			page := Page{Text: text}
			for line := range strings.Lines(text) {
				if title := strings.TrimLeft(line, "#"); title != line {
					page.Headings = append(page.Headings, Heading{title, len(line) - len(title)})
				}
			}
			pages = append(pages, page)
		}
		s, err := Decode(Build(pages).Bytes())
		if err != nil {
			t.Fatal(err)
		}
		for i := range s.SectionCount() {
			if section := s.GetSection(i); section.From < 1 || section.From > section.To || section.To > len(pages) {
				t.Errorf("%+v in %d pages", section, len(pages))
			}
		}
		for i := range s.ChunkCount() {
			if n := s.FindSection(i); n >= 0 && s.GetSection(n).From > s.GetChunk(i).Page {
				t.Errorf("%+v comes before its section, %+v", s.GetChunk(i), s.GetSection(n))
			}
		}
	})
}
