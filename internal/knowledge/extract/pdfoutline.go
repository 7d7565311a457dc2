package extract

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"roost/internal/knowledge/extract/pdf"
)

// textLine is a line of a PDF that is not blank.
type textLine struct {
	text  string
	style pdf.Style // zero if unknown
}

// buildPDFOutline uses the bookmarks, else the table of contents, else font styles. The pages must be normalized by
// normalizePDFText.
func buildPDFOutline(content *pdf.Content) []Heading {
	var outline []Heading
	for _, b := range content.Bookmarks {
		if title := normalizePDFTitle(normalizePDFText(strings.ReplaceAll(b.Title, "\r", " "))); title != "" {
			outline = append(outline, Heading{Title: title, Level: b.Depth, Page: b.Page})
		}
	}
	if len(outline) == 0 {
		pages := splitTextLines(content.Pages)
		if outline = buildOutlineFromTOC(pages); len(outline) == 0 {
			outline = buildOutlineFromStyles(pages)
		}
	}
	// Sort by page, and convert ranks to consecutive levels.
	slices.SortStableFunc(outline, func(a, b Heading) int { return cmp.Compare(a.Page, b.Page) })
	var parentRanks []int // the ranks of the headings that enclose this one
	for i, h := range outline {
		parentCount, _ := slices.BinarySearch(parentRanks, h.Level)
		parentRanks = append(parentRanks[:parentCount], h.Level)
		outline[i].Level = len(parentRanks)
	}
	return outline
}

// linkMarkup matches a link as inline.FormatLink writes it.
var linkMarkup = regexp.MustCompile(`\[([^\]]*)\]\(\S+\)`)

func splitTextLines(pages []pdf.Page) [][]textLine {
	lines := make([][]textLine, len(pages))
	for p, page := range pages {
		texts := strings.Split(page.Text, "\n")
		for i, text := range texts {
			if strings.Contains(text, "](") {
				text = linkMarkup.ReplaceAllString(text, "$1")
			}
			line := textLine{text: strings.TrimSpace(text)}
			if len(page.Styles) == len(texts) {
				line.style = page.Styles[i]
			}
			if line.text != "" {
				lines[p] = append(lines[p], line)
			}
		}
	}
	return lines
}

func normalizePDFTitle(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, lineEndHyphen, "")), " ")
}

// sectionNumber matches "2", "2.1.", "A.3", "IV.", "Chapter 2" and "第2章" at the start of a title.
var sectionNumber = regexp.MustCompile(`^(?:(?i:chapter|part|appendix|annex|section|article|item|kapitel|teil|anhang|` +
	`chapitre|partie|annexe|capítulo|parte|capitolo|глава|часть) (?:\d+[A-Z]?|[A-Z]|[IVX]+)(?:[.:]? |\.?$)|` +
	`第 ?[\d一二三四五六七八九十]+ ?[章部]|\d{1,2}\.? |[IVX]+\. |((?:\d{1,2}|[A-Z])(?:\.\d{1,3})+)\.? )`)

// splitSectionNumber returns the depth of title's section number, or 0 if it has none, and the words after it.
func splitSectionNumber(title string) (depth int, words string) {
	match := sectionNumber.FindStringSubmatch(title)
	if match == nil {
		return 0, title
	}
	return 1 + strings.Count(match[1], "."), title[len(match[0]):]
}

// foldLetters returns the letters of text in lower case, for comparing titles.
func foldLetters(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
