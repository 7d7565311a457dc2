package extract_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

// extractAsFormat extracts data without a file name, and asserts that format is detected from the content.
func extractAsFormat(t *testing.T, format string, data []byte) *extract.Document {
	t.Helper()
	doc := mustExtract(t, extractor, "", data)
	if doc.Format != format {
		t.Errorf("format %q, expected %q", doc.Format, format)
	}
	return doc
}

// assertHeadings compares doc's outline with expected entries of the form "level title @page".
func assertHeadings(t *testing.T, doc *extract.Document, expected ...string) {
	t.Helper()
	var actual []string
	for _, h := range doc.Outline {
		actual = append(actual, fmt.Sprintf("%d %s @%d", h.Level, h.Title, h.Page))
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("outline:\n  actual %q\nexpected %q", actual, expected)
	}
}

func buildParagraph(format, text string) string {
	return "<p><pPr>" + format + "</pPr><r><t>" + text + "</t></r></p>"
}

func newWordFixture() extracttest.Parts {
	box := "<txbxContent>" + buildParagraph("", "Boxed") + "</txbxContent>"
	parts := extracttest.NewWordParts(buildParagraph(`<pStyle val="berschrift1"/>`, "Vertrag") + buildParagraph(`<pStyle val="Mine"/>`, "Preis") +
		`<p><pPr><tabs><tab/></tabs><pPrChange><pPr><pStyle val="Mine"/></pPr></pPrChange></pPr><r><t>Pay </t></r>
		<del><r><delText>9</delText><tab/></r></del><moveFrom><r><t>gone</t></r></moveFrom><ins><r><t>12</t></r></ins>
		<r><instrText>PAGE</instrText><footnoteReference id="2"/><commentReference id="0"/>
		<AlternateContent><Choice>` + box + `</Choice><Fallback>` + box + `</Fallback></AlternateContent></r></p>` +
		buildListItem(1, 0, "One") + buildListItem(1, 1, "Sub") + buildListItem(1, 1, "Sub") + buildListItem(1, 0, "Two") + buildListItem(1, 1, "Sub") + buildListItem(2, 0, "Anew") +
		`<sdt><sdtContent>` + buildParagraph(`<outlineLvl val="0"/>`, "Ende") + `</sdtContent></sdt>
		<p><oMath><f><num><t>1</t></num><den><t>2</t></den></f></oMath><chart/></p>`)
	parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("styles=s.xml", "numbering=n.xml", "footnotes=f.xml",
		"comments=/word/c.xml", "header=h.xml", "footer=h.xml")
	parts["word/s.xml"] = `<styles><style styleId="berschrift1"><name val="heading 1"/></style>
		<style styleId="H3"><name val="Heading 3"/></style><style styleId="Mine"><basedOn val="H3"/></style></styles>`
	parts["word/n.xml"] = `<numbering><abstractNum abstractNumId="4">
		<lvl ilvl="0"><start val="1"/><numFmt val="upperRoman"/><lvlText val="%1."/></lvl>
		<lvl ilvl="1"><start val="1"/><numFmt val="lowerLetter"/><lvlText val="%1(%2)"/></lvl></abstractNum>
		<num numId="1"><abstractNumId val="4"/></num>
		<num numId="2"><abstractNumId val="4"/><lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num></numbering>`
	parts["word/f.xml"] = `<footnotes><footnote id="0"><p/></footnote>
		<footnote id="2">` + buildParagraph("", "Net") + `</footnote></footnotes>`
	parts["word/c.xml"] = `<comments><comment id="0" author="Legal">` + buildParagraph("", "Why?") + `</comment></comments>`
	parts["word/h.xml"] = "<hdr>" + buildParagraph("", "Draft") + "</hdr>"
	return parts
}

func TestDOCXExtraction(t *testing.T) {
	strict := newWordFixture()
	for name, xml := range strict {
		strict[name] = strings.NewReplacer(
			"schemas.openxmlformats.org/wordprocessingml/2006", "purl.oclc.org/ooxml/wordprocessingml",
			"schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument").Replace(xml)
	}
	for _, parts := range []extracttest.Parts{newWordFixture(), strict} {
		doc := extractAsFormat(t, "docx", parts.Zip())
		assertPages(t, doc,
			extract.Page{Locator: "Preis", Text: "Vertrag\n\nPreis\n\nPay 12 [footnote 2] [comment 0]\n\nBoxed\n\n" +
				"I. One\n  I(a) Sub\n  I(b) Sub\nII. Two\n  II(a) Sub\nI. Anew"},
			extract.Page{Locator: "Ende", Text: "Ende\n\n(1)/(2)"},
			extract.Page{Locator: "Footnotes", Text: "[footnote 2] Net"},
			extract.Page{Locator: "Comments", Text: "[comment 0] Legal: Why?"},
			extract.Page{Locator: "Headers and footers", Text: "Draft"})
		assertHeadings(t, doc, "1 Vertrag @1", "2 Preis @1", "1 Ende @2", "1 Footnotes @3", "1 Comments @4",
			"1 Headers and footers @5")
		if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "chart's data is missing") {
			t.Errorf("notes: %q", doc.Notes)
		}
	}
}

func newWordTableFixture() extracttest.Parts {
	buildCell := func(format, text string) string {
		return "<tc><tcPr>" + format + "</tcPr>" + buildParagraph("", text) + "</tc>"
	}
	return extracttest.NewWordParts("<tbl><tr>" + buildCell(`<gridSpan val="2"/>`, "Wide") + buildCell("", "C") + "</tr><tr>" +
		buildCell(`<vMerge val="restart"/>`, "Tall") + buildCell("", "a|b") +
		"<tc><tbl><tr>" + buildCell("", "1") + buildCell("", "2") + "</tr><tr>" + buildCell("", "3") + "</tr></tbl></tc></tr><tr>" +
		buildCell("<vMerge/>", "") + buildCell("", "") + buildCell("", "z") + "</tr>" +
		"<tr><trPr><del/></trPr>" + buildCell("", "deleted") + `</tr><tr><gridBefore val="2"/>` + buildCell("", "late") + "</tr></tbl>")
}

func TestWordTable(t *testing.T) {
	assertPages(t, extractAsFormat(t, "docx", newWordTableFixture().Zip()),
		extract.Page{Text: "Wide | | C\nTall | a\\|b | [1, 2; 3]\nTall | | z\n| | late"})
}

func newSlidesFixture() extracttest.Parts {
	text := func(s string) string { return "<txBody>" + buildParagraph("", s) + "</txBody>" }
	parts := extracttest.NewSlideParts(
		"<grpSp><grpSp>"+extracttest.BuildShape("body", "Grouped")+"</grpSp></grpSp>"+extracttest.BuildShape("title", "Plan"), "<pic/>",
		`<tbl><tr><tc gridSpan="2">`+text("Wide")+`</tc><tc hMerge="1"/><tc>`+text("C")+`</tc></tr></tbl><relIds dm="r1"/>`)
	parts["ppt/_rels/0.xml.rels"] = extracttest.BuildRelations("notesSlide=notes.xml", "diagramData=art.xml")
	parts["ppt/notes.xml"] = "<notes>" + extracttest.BuildShape("body", "Smile") + extracttest.BuildShape("sldNum", "3") + "</notes>"
	parts["ppt/art.xml"] = "<dataModel><pt><t>" + buildParagraph("", "Step") + "</t></pt></dataModel>"
	return parts
}

func TestPPTXExtraction(t *testing.T) {
	doc := extractAsFormat(t, "pptx", newSlidesFixture().Zip())
	assertPages(t, doc, extract.Page{Locator: "slide 1: Plan", Text: "Plan\n\nGrouped"}, extract.Page{Locator: "slide 2"},
		extract.Page{Locator: "slide 3", Text: "Wide | | C\n\nStep\n\nSpeaker notes: Smile"})
	assertHeadings(t, doc, "1 Plan @1", "1 slide 2 @2", "1 slide 3 @3")
	if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "slide 2") {
		t.Errorf("notes: %q", doc.Notes)
	}
}

func newEPUBFixture() extracttest.Parts {
	parts := extracttest.NewBookParts("<h1>One</h1>a<h2>More</h2>b", "<img src=x>", "<p>c")
	parts["book/toc.ncx"] = `<ncx><navLabel><text>Last</text></navLabel><content src="part%200.xhtml#top"/></ncx>`
	parts["META-INF/encryption.xml"] = `<encryption><CipherReference URI="book/font.otf"/></encryption>`
	return parts
}

func TestEPUBExtraction(t *testing.T) {
	doc := extractAsFormat(t, "epub", newEPUBFixture().Zip())
	assertPages(t, doc, extract.Page{Locator: "One", Text: "One\n\na"}, extract.Page{Locator: "More", Text: "More\n\nb"},
		extract.Page{Locator: "Last", Text: "c"})
	assertHeadings(t, doc, "1 One @1", "2 More @2", "1 Last @3")
}

func TestMarkdownAndHTMLOutlines(t *testing.T) {
	for name, source := range map[string]string{
		"a.md":   "intro\n\nA\n===\n#### B\nb\n\nC\n---\nc\n# D",
		"a.html": "intro<h1>A</h1><h4>B</h4>b<h2>C</h2>c<h1>D</h1>",
	} {
		assertHeadings(t, mustExtract(t, extractor, name, []byte(source)), "1 A @2", "2 B @2", "2 C @3", "1 D @4")
	}
}

func newStyledCellFixture(format, value string) extracttest.Parts {
	parts := extracttest.NewSheetParts("S", `<row><c s="1"><f>X()</f><v>`+value+"</v></c></row>")
	parts["xl/_rels/workbook.xml.rels"] = extracttest.BuildRelations("worksheet=sheet.xml", "styles=styles.xml")
	id, builtIn := strings.CutPrefix(format, "id ")
	if !builtIn {
		id = "164"
	}
	parts["xl/styles.xml"] = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode='` + format + `'/></numFmts>
		<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf/><xf numFmtId="` + id + `"/></cellXfs></styleSheet>`
	return parts
}

func TestSheetNumbers(t *testing.T) {
	for _, c := range []struct{ format, stored, expected string }{
		{"id 14", "45323", "2024-02-01"},
		{"dd/mm/yy", "45323.5", "2024-02-01 12:00:00"},
		{"mmm", "45323", "2024-02-01"},
		{"id 14", "59", "1900-02-28"},
		{"h:mm AM/PM", "0.75", "18:00:00"},
		{"[h]:mm", "1.5", "36:00:00"},
		{`0 "days"`, "5", "5 days"},
		{`"$"#,##0.00`, "1234.5", "$1,234.50"},
		{"id 9", "0.256", "26% (exactly 25.6%)"},
		{"id 10", "0.07", "7.00%"},
		{"#,##0,", "1234567", "1,235 (exactly 1234567)"},
		{"0;[Red]0", "-5", "5 (exactly -5)"},
		{"00000", "501", "00501"},
		{"id 0", "0.30000000000000004", "0.3"},
		{"General", "12345678901234567", "12345678901234567"},
	} {
		if actual := extractAsFormat(t, "xlsx", newStyledCellFixture(c.format, c.stored).Zip()).Pages[0].Text; actual != c.expected+"\n" {
			t.Errorf("%s as %s: got %q, expected %q", c.stored, c.format, actual, c.expected)
		}
	}
	mac := newStyledCellFixture("id 14", "43861")
	mac["xl/workbook.xml"] = strings.Replace(mac["xl/workbook.xml"], "<sheets>", `<workbookPr date1904="1"/><sheets>`, 1)
	assertPages(t, extractAsFormat(t, "xlsx", mac.Zip()), extract.Page{Locator: "S, row 1", Text: "2024-02-01\n"})
}

func newSheetFixture() extracttest.Parts {
	parts := extracttest.NewSheetParts("Stock", `<dimension ref="A1:XFD1048576"/>
		<row r="2"><c r="B2" t="s"><v>0</v></c><c t="b"><v>1</v></c><c t="e"><v>#DIV/0!</v></c></row>
		<row><c r="C3"><f>1+1</f><v/></c><c t="str"><f>X()</f><v>a_x000D_b</v></c></row>
		<row r="1048576"><c r="XFD1048576"><v>7</v></c></row>
		<mergeCell ref="B2:B1000000"/><mergeCell ref="F1:XFC1048576"/>`)
	parts["xl/strings.xml"] = "<sst><si><r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si></sst>"
	return parts
}

func TestSheetCells(t *testing.T) {
	doc := extractAsFormat(t, "xlsx", newSheetFixture().Zip())
	assertPages(t, doc, extract.Page{
		Locator: "Stock, rows 2–1048576", Text: "東京 | TRUE | #DIV/0!\n東京 | =1+1 | a b\n| column 16384: 7\n",
	})
	assertHeadings(t, doc, "1 Stock @1")
	if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "formulas") {
		t.Errorf("notes: %q", doc.Notes)
	}
}
