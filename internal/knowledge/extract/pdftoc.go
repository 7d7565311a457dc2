package extract

import (
	"slices"
	"sort"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/pdf"
)

const (
	tocSearchPages    = 30  // leading pages that are searched for a table of contents
	minTOCEntries     = 3   // on a contents page
	maxTOCTitleLength = 200 // bytes
	maxPageDrift      = 8   // change in the page offset between two entries, from unnumbered pages
)

// tocEntry is a line that ends in a page number.
type tocEntry struct {
	title      string
	key        string // the letters of the title, without its section number
	depth      int    // of its section number
	pageNumber int    // 0 for a roman numeral
	style      pdf.Style
}

// buildOutlineFromTOC parses the table of contents. Ordinary tables look similar, so a list is accepted only if most of its
// titles are found on the pages that it gives.
func buildOutlineFromTOC(pages [][]textLine) []Heading {
	finder := titleFinder{pages: pages, letters: make([]string, len(pages))}
	for first := 0; first < min(tocSearchPages, len(pages)); first++ {
		entries, end := collectTOCEntries(pages, first)
		if len(entries) == 0 {
			continue
		}
		// Use the first list: lists of figures and per-chapter contents come after it.
		if outline := finder.resolvePages(filterAscending(entries), first, end); outline != nil {
			return outline
		}
		first = end - 1
	}
	return nil
}

// collectTOCEntries returns the entries of the table of contents on the pages in [first, end).
func collectTOCEntries(pages [][]textLine, first int) (entries []tocEntry, end int) {
	previousMedian := 0
	for end = first; end < len(pages); end++ {
		pageEntries := parseTOCEntries(pages[end], len(pages))
		hasEnoughEntries := len(pageEntries) >= minTOCEntries || len(pageEntries) > 0 && end > first
		if !hasEnoughEntries || 4*len(pageEntries) < len(pages[end]) || pageEntries[len(pageEntries)/2].pageNumber < previousMedian {
			break
		}
		entries, previousMedian = append(entries, pageEntries...), pageEntries[len(pageEntries)/2].pageNumber
	}
	return entries, end
}

func parseTOCEntries(lines []textLine, pageCount int) []tocEntry {
	var entries []tocEntry
	titlePrefix := "" // the first lines of a numbered title that wraps
	for _, line := range lines {
		title, pageNumber, ok := cutPageNumber(line.text)
		depth, words := splitSectionNumber(line.text)
		if !ok || pageNumber > 2*pageCount+tocSearchPages || depth > 0 && words == "" {
			if depth > 0 {
				titlePrefix = line.text + " "
			} else if titlePrefix != "" && len(titlePrefix) < maxTOCTitleLength {
				titlePrefix += line.text + " "
			}
			continue
		}
		if depth == 0 && len(titlePrefix) < maxTOCTitleLength {
			title = titlePrefix + title
		}
		titlePrefix, title = "", normalizePDFTitle(title)
		depth, words = splitSectionNumber(title)
		if words == "" {
			words = title
		}
		if key := foldLetters(words); key != "" && len(title) <= maxTOCTitleLength && !strings.Contains(title, ". . . .") {
			entries = append(entries, tocEntry{title, key, depth, pageNumber, line.style})
		}
	}
	return entries
}

// cutPageNumber splits "Title . . . . 12" or "Preface iv".
func cutPageNumber(line string) (title string, pageNumber int, ok bool) {
	const leaders = " .·…_\t．・"
	rest := strings.TrimRight(line, "0123456789")
	pageNumber, err := strconv.Atoi(line[len(rest):])
	if rest == line {
		rest, err = strings.TrimRight(line, "ivx"), nil
	}
	title = strings.TrimRight(rest, leaders)
	gap := rest[len(title):]
	return title, pageNumber, err == nil && rest != line && gap != "" && gap != "."
}

// filterAscending returns the longest subsequence with non-decreasing page numbers, which drops headers and footers.
func filterAscending(entries []tocEntry) []tocEntry {
	var tails []int // tails[n] ends the best run of n+1 entries
	predecessors := make([]int, len(entries))
	for i, e := range entries {
		n := sort.Search(len(tails), func(n int) bool { return entries[tails[n]].pageNumber > e.pageNumber })
		if predecessors[i] = -1; n > 0 {
			predecessors[i] = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, i)
		}
		tails[n] = i
	}
	var run []tocEntry
	for i := tails[len(tails)-1]; i >= 0; i = predecessors[i] {
		run = append(run, entries[i])
	}
	slices.Reverse(run)
	return run
}

// titleFinder looks for titles in a document. Its pages are counted from 0.
type titleFinder struct {
	pages   [][]textLine
	letters []string // foldLetters of each line of each page; computed lazily
}

func (f titleFinder) getPageLetters(page int) string {
	if page < 0 || page >= len(f.pages) {
		return ""
	}
	if f.letters[page] == "" {
		var out strings.Builder
		for _, line := range f.pages[page] {
			out.WriteString(foldLetters(line.text) + "\n")
		}
		f.letters[page] = "\n" + out.String()
	}
	return f.letters[page]
}

// hasTitleLine reports whether a line of page consists of e's title.
func (f titleFinder) hasTitleLine(e tocEntry, page int) bool {
	letters := f.getPageLetters(page)
	return strings.Contains(letters, "\n"+e.key+"\n") || strings.Contains(letters, "\n"+foldLetters(e.title)+"\n")
}

func (f titleFinder) containsTitle(e tocEntry, page int) bool {
	return f.hasTitleLine(e, page) || strings.Contains(strings.ReplaceAll(f.getPageLetters(page), "\n", ""), e.key)
}

// estimatePageOffset returns the difference between page index and printed number that matches most of the first entries.
func (f titleFinder) estimatePageOffset(entries []tocEntry, first, end int) (offset, matchCount int) {
	const sampleSize = 20
	for candidateOffset := -tocSearchPages; candidateOffset < end+2*tocSearchPages; candidateOffset++ {
		n := 0
		for _, e := range entries[:min(sampleSize, len(entries))] {
			if page := e.pageNumber + candidateOffset; e.pageNumber > 0 && (page < first || page >= end) && f.hasTitleLine(e, page) {
				n++
			}
		}
		if n > matchCount {
			offset, matchCount = candidateOffset, n
		}
	}
	return offset, matchCount
}

// resolvePages maps entries, listed on pages [first, end), to physical pages. It returns nil if too few titles match.
func (f titleFinder) resolvePages(entries []tocEntry, first, end int) []Heading {
	offset, matchCount := f.estimatePageOffset(entries, first, end)
	if matchCount < 2 {
		return nil
	}
	var outline []Heading
	var top tocEntry // the last entry of the first level
	confirmedCount, lastPage := 0, 0
	for _, e := range entries {
		page, from, to := e.pageNumber+offset, e.pageNumber+offset-maxPageDrift, e.pageNumber+offset+maxPageDrift
		if e.pageNumber == 0 {
			page, from, to = -1, 0, offset
		}
		found := f.containsTitle(e, page)
		for p := max(from, lastPage); !found && p <= to; p++ {
			if found = (p < first || p >= end) && f.hasTitleLine(e, p); found {
				if page = p; e.pageNumber > 0 {
					offset = p - e.pageNumber
				}
			}
		}
		if page < 0 || page >= len(f.pages) || !found && e.depth == 0 {
			continue
		}
		if found {
			confirmedCount, lastPage = confirmedCount+1, page
		}
		level := max(1, e.depth)
		if e.depth == 0 && (e.style.Size < top.style.Size || top.style.Bold && !e.style.Bold) {
			level = 2
		} else if level == 1 {
			top = e
		}
		outline = append(outline, Heading{Title: e.title, Level: level, Page: page + 1})
	}
	if confirmedCount < minTOCEntries || 2*confirmedCount <= len(entries) {
		return nil
	}
	return outline
}
