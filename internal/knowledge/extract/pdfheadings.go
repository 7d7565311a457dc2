package extract

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"roost/internal/knowledge/extract/pdf"
)

const (
	maxHeadingLength    = 120  // characters
	minHeadingSizeRatio = 1.12 // of a heading's font size to the body's
	maxTitleRepeats     = 2    // beyond which a title with no number is a running header or a label
)

// candidate is one or more lines whose style differs from the body text.
type candidate struct {
	Heading
	style pdf.Style
	depth int // of its section number
}

// buildOutlineFromStyles detects headings by font style and section number.
func buildOutlineFromStyles(pages [][]textLine) []Heading {
	body := detectBodyStyle(pages)
	var candidates []candidate
	for p, lines := range pages {
		if entries := parseTOCEntries(lines, len(pages)); len(entries) < minTOCEntries || 2*len(entries) < len(lines) {
			candidates = append(candidates, findCandidates(lines, p+1, body)...)
		}
	}
	candidates = removeFalseHeadings(candidates)

	// If most candidates are numbered, those in other styles are labels and captions.
	numberedStyles, numbered := map[pdf.Style]bool{}, 0
	for _, c := range candidates {
		if c.depth > 0 {
			numberedStyles[c.style], numbered = true, numbered+1
		}
	}
	if 2*numbered > len(candidates) {
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return !numberedStyles[c.style] })
	}
	if len(candidates) < 2 {
		return nil
	}
	outline := make([]Heading, len(candidates))
	for i, c := range candidates {
		// A lower rank encloses a higher one: size decides, then weight, the number, and capitals.
		c.Level = 2*max(1, c.depth) - int(c.style.Size*200) - 50*boolToInt(c.style.Bold)
		c.Level -= boolToInt(c.depth < 2 && isUpperCase(c.Title))
		outline[i] = c.Heading
	}
	return outline
}

// detectBodyStyle returns the style that most of the text is in.
func detectBodyStyle(pages [][]textLine) pdf.Style {
	bytesByStyle := map[pdf.Style]int{{}: 0}
	for _, lines := range pages {
		for _, line := range lines {
			bytesByStyle[line.style] += len(line.text)
		}
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(bytesByStyle)), func(a, b pdf.Style) int {
		return cmp.Or(cmp.Compare(bytesByStyle[a], bytesByStyle[b]), cmp.Compare(a.Size, b.Size), boolToInt(a.Bold)-boolToInt(b.Bold))
	})
}

func isUpperCase(text string) bool {
	return strings.ContainsFunc(text, unicode.IsUpper) && !strings.ContainsFunc(text, unicode.IsLower)
}

func boolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func findCandidates(lines []textLine, page int, body pdf.Style) []candidate {
	var candidates []candidate
	for i := 0; i < len(lines); i++ {
		style, title := lines[i].style, lines[i].text
		larger := body.Size > 0 && style.Size >= body.Size*minHeadingSizeRatio
		if !larger && (!style.Bold || body.Bold || style.Size < body.Size) {
			continue
		}
		// A title may wrap, or follow a line such as "Chapter 2".
		for ; i+1 < len(lines) && len(title) <= 4*maxHeadingLength; i++ {
			next := lines[i+1]
			depth, words := splitSectionNumber(title)
			followsNumber := depth > 0 && words == "" && next.style.Size >= style.Size && next.style.Bold == style.Bold
			wraps := next.style == style && (!isUpperCase(title) || isUpperCase(next.text))
			if nextDepth, _ := splitSectionNumber(next.text); nextDepth > 0 || !wraps && !followsNumber {
				break
			}
			style, title = next.style, title+" "+next.text
		}
		title = normalizePDFTitle(title)
		depth, words := splitSectionNumber(title)
		// Bold also marks table rows, which no paragraph follows.
		precedesParagraph := i+1 < len(lines) && isProse(lines[i+1].text)
		if (depth > 0 && words == "" || isTitle(words, depth > 0)) && (larger || depth > 0 || precedesParagraph) {
			candidates = append(candidates, candidate{Title: title, Page: page, style: style, depth: depth})
		}
	}
	return candidates
}

// isTitle is false for sentences, list items, formulae and rows of figures.
func isTitle(words string, numbered bool) bool {
	first, _ := utf8.DecodeRuneInString(words)
	last, _ := utf8.DecodeLastRuneInString(words)
	length, letters := utf8.RuneCountInString(words), utf8.RuneCountInString(foldLetters(words))
	if length > maxHeadingLength || letters == 0 || strings.Contains(words, ". . .") {
		return false
	}
	return numbered || letters >= 2 && 3*letters >= 2*length && unicode.IsLetter(first) && !unicode.IsLower(first) &&
		!strings.ContainsRune(".,;:。、", last)
}

func isProse(line string) bool {
	const minLength = 30 // bytes
	letters := len(foldLetters(line))
	return letters >= minLength && 3*letters >= 2*len(line)
}

// removeFalseHeadings drops running headers, recurring labels, and the large text of a title page.
func removeFalseHeadings(candidates []candidate) []candidate {
	repeats, lastPage := map[string]int{}, map[pdf.Style]int{}
	for _, c := range candidates {
		repeats[foldLetters(c.Title)]++
		lastPage[c.style] = c.Page
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		isDuplicate := seen[c.Title]
		seen[c.Title] = true
		if c.depth > 0 {
			return isDuplicate
		}
		onlyOnCover := lastPage[c.style] == 1 && len(lastPage) > 1
		return repeats[foldLetters(c.Title)] > maxTitleRepeats || onlyOnCover
	})
}
