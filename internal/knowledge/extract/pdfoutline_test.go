package extract_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

func assertPDFOutline(t *testing.T, data []byte, expected ...extract.Heading) {
	t.Helper()
	if actual := mustExtract(t, extractor, "a.pdf", data).Outline; !slices.Equal(actual, expected) {
		t.Errorf("outline:\n  actual %v\nexpected %v", actual, expected)
	}
}

func newHeading(title string, level, page int) extract.Heading {
	return extract.Heading{Title: title, Level: level, Page: page}
}

func TestBookmarks(t *testing.T) {
	expected := []extract.Heading{newHeading("Birds", 1, 1), newHeading("Café 日本語", 2, 1), newHeading("Owls", 3, 2), newHeading("Bats", 1, 3)}
	assertPDFOutline(t, extracttest.BuildOutlinedPDF(expected, "a", "b", "c"), expected...)
}

func TestBookmarksWithActionsGroupsAndACycle(t *testing.T) {
	var f extracttest.File
	f.AddText("a")
	f.AddText("b")
	f.Catalog = "/Outlines " + f.Add("<< /First "+f.ForwardRef(1)+" >>")
	group := f.Add(fmt.Sprintf("<< /Title (Group) /First %s /Next %s >>", f.ForwardRef(1), f.ForwardRef(2)))
	f.Add(fmt.Sprintf("<< /Title (Action) /A << /S /GoTo /D [%s /Fit] >> /First %s >>", f.PageRef(1), group))
	f.Add(fmt.Sprintf("<< /Title (Elsewhere) /A << /S /GoToR /F (b.pdf) /D [0 /Fit] >> /Next %s >>", f.ForwardRef(1)))
	f.Add(fmt.Sprintf("<< /Title (Gone) /Dest [99 0 R /Fit] /Next %s >>", f.ForwardRef(1)))
	f.Add(fmt.Sprintf("<< /Title (Last) /Dest [%s /Fit] >>", f.PageRef(2)))
	assertPDFOutline(t, f.Bytes(), newHeading("Group", 1, 1), newHeading("Action", 2, 1), newHeading("Last", 1, 2))
}

func TestPageLabelBookmarksAreIgnored(t *testing.T) {
	labels := []extract.Heading{newHeading("Page 1", 1, 1), newHeading("Page 2", 1, 2), newHeading("Page 3", 1, 3)}
	assertPDFOutline(t, extracttest.BuildOutlinedPDF(labels, "a", "b", "c"))
}

func TestOutlineFromTableOfContents(t *testing.T) {
	assertPDFOutline(t, extracttest.BuildPDF(
		"A Field Guide",
		"Contents\nPreface . . . . iv\n1 Birds . . . . 1\n1.1 Owls that hunt\nby night . . . . 2",
		"2 Bats 3\n2.1 Roosts......4\nIndex . . . . 5",
		"Preface\nwords",
		"1 Birds\nwords",
		"1.1 Owls that hunt by night\nwords",
		"a plate with no page number",
		"Chapter 2\nBats\nwords",
		"2.1 Roosts\nwords",
		"Index\nwords",
	), newHeading("Preface", 1, 4), newHeading("1 Birds", 1, 5), newHeading("1.1 Owls that hunt by night", 2, 6), newHeading("2 Bats", 1, 8),
		newHeading("2.1 Roosts", 2, 9), newHeading("Index", 1, 10))
}

// buildStyledPDF makes a page of each string. A line may begin with its font and size, as in "/B 14|Title".
func buildStyledPDF(pages ...string) []byte {
	var f extracttest.File
	for _, page := range pages {
		content := []byte("BT 24 TL 50 750 Td")
		for line := range strings.SplitSeq(page, "\n") {
			font, text, styled := strings.Cut(line, "|")
			if !styled {
				font, text = "/R 10", line
			}
			content = fmt.Appendf(content, " %s Tf (%s) '", font, text)
		}
		f.AddPage(helvetica, f.AddStream("", append(content, " ET"...)))
	}
	return f.Bytes()
}

const paragraph = "\nThe body of the text runs on in plain type for long enough to be taken for prose.\n"

func TestOutlineFromFontStyles(t *testing.T) {
	const header = "/B 12|Annual Report\n"
	assertPDFOutline(t, buildStyledPDF(
		"/B 30|The Cover",
		header+"/R 18|Results"+paragraph+"/B 10|Sales abroad"+paragraph+"1. A list item\n2. Another item",
		header+"/B 10|Region Total\nNorth 1,200 1,300\n/B 10|Total 1,200 1,300"+paragraph,
		header+"/R 18|Plans for the\n/R 18|coming year"+paragraph+"/B 10|Do not miss this sentence."+paragraph,
	), newHeading("Results", 1, 2), newHeading("Sales abroad", 2, 2), newHeading("Plans for the coming year", 1, 4))
}

func TestUnstructuredPDFHasEmptyOutline(t *testing.T) {
	assertPDFOutline(t, buildStyledPDF("/B 18|A Letter"+paragraph+"1. Buy milk\n2. Buy eggs"+paragraph, paragraph))
	assertPDFOutline(t, extracttest.BuildPDF("Stock\nApples 1\nPears 2\nPlums 3", "Apples and pears", "Plums", "words"))
}
