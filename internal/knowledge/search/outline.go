package search

import (
	"fmt"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Heading starts a section on a page.
type Heading struct {
	Title string
	Level int // from 1
}

// Section is an entry of a document's outline. Its pages include those of the deeper sections that follow it.
type Section struct {
	Heading
	From, To int
}

// FormatPageRange returns a label such as "pages 2-5".
func (s Section) FormatPageRange() string {
	if s.From == s.To {
		return fmt.Sprintf("page %d", s.From)
	}
	return fmt.Sprintf("pages %d-%d", s.From, s.To)
}

// A sectionStart is the position of a heading: a page index from 0, and a byte offset in its text.
type sectionStart struct{ level, page, offset uint32 }

const sectionStartBytes = 12

// SectionCount returns the number of entries in the outline.
func (s *Segment) SectionCount() int { return s.titles.len() }

// GetSection returns an entry of the outline, counted from 0.
func (s *Segment) GetSection(i int) Section {
	m := s.getSectionStart(i)
	section := Section{Heading{string(s.titles.getItem(i)), int(m.level)}, int(m.page) + 1, s.PageCount()}
	for j := i + 1; j < s.SectionCount(); j++ {
		if next := s.getSectionStart(j); next.level <= m.level {
			if section.To = int(next.page) + 1; next.offset < minSectionBytes { // only a running head precedes it
				section.To = max(section.From, section.To-1)
			}
			break
		}
	}
	return section
}

// FindSection returns the deepest section that a chunk lies in, or -1 if it comes before the first.
func (s *Segment) FindSection(chunk int) int {
	return findSectionIndex(s.getChunkRecord(chunk), s.SectionCount(), s.getSectionStart)
}

// findSectionIndex uses the midpoint of c, since a chunk may start with several consecutive headings.
func findSectionIndex(c chunk, n int, getStart func(int) sectionStart) int {
	return sort.Search(n, func(i int) bool {
		m := getStart(i)
		return m.page > c.page || m.page == c.page && m.offset > (c.start+c.end)/2
	}) - 1
}

func (s *Segment) getSectionStart(i int) sectionStart {
	record := s.sectionStarts[i*sectionStartBytes:]
	return sectionStart{getUint32(record, 0), getUint32(record, 1), getUint32(record, 2)}
}

// minSectionBytes is the minimum length of text before a heading that gets its own chunk.
const minSectionBytes = 200

// splitAtSections splits a page's text into chunks, starting a new one at each of starts.
func splitAtSections(text string, starts []sectionStart) (spans []span) {
	start := 0
	splitAt := func(end int) {
		for _, s := range splitChunks(text[start:end]) {
			spans = append(spans, span{start + s.start, start + s.end})
		}
		start = end
	}
	for _, m := range starts {
		if int(m.offset)-start >= minSectionBytes {
			splitAt(int(m.offset))
		}
	}
	splitAt(len(text))
	return spans
}

// numbering matches what may stand before a title on the page without being in the outline: "2.1", "Chapter 3:".
var numbering = regexp.MustCompile(`^(\S+ )?([\d.]+|[A-Z][\d.]*|[IVXL]+)[.:)]? `)

// locateHeadings returns the offset in text of each heading's line. A missing one gets the previous heading's offset.
func locateHeadings(page int, text string, headings []Heading) []sectionStart {
	const maxLookups = 200 // bounds the work on a page that claims thousands of headings
	starts, from := make([]sectionStart, len(headings)), 0
	for i, h := range headings {
		if i < maxLookups {
			from += findTitleLine(text[from:], h.Title)
		}
		starts[i] = sectionStart{uint32(h.Level), uint32(page), uint32(from)}
	}
	return starts
}

// findTitleLine returns the offset of the first line that is the title, or the first part of a title that wraps, or else 0.
func findTitleLine(text, title string) (offset int) {
	const minWrappedLength = 20 // bytes of letters and digits
	expected := foldAlphanumeric(title)
	for line := range strings.Lines(text) {
		if len(line) < 2*len(title)+40 && expected != "" {
			for _, actual := range []string{foldAlphanumeric(line), foldAlphanumeric(numbering.ReplaceAllString(line, ""))} {
				if actual == expected || len(actual) >= minWrappedLength && strings.HasPrefix(expected, actual) {
					return offset
				}
			}
		}
		offset += len(line)
	}
	return 0
}

// foldAlphanumeric keeps only letters and digits, in lower case.
func foldAlphanumeric(text string) string {
	return strings.Map(func(r rune) rune {
		if r == utf8.RuneError || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
