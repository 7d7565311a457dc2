package extract_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

// layoutFonts has Courier as /C. At 10 points, each of its characters is 6 points wide.
const layoutFonts = "/Font << /C << /Type /Font /Subtype /Type1 /BaseFont /Courier >> >>"

func drawCourier(x, y int, operators string) string {
	return fmt.Sprintf(" q BT /C 10 Tf %d %d Td %s ET Q ", x, y, operators)
}

func TestPDFTextFromPositions(t *testing.T) {
	notice := drawCourier(100, 700, "(Notice is 3060 days) Tj") // "30" spans x = 160 to 172
	choices := drawCourier(115, 700, "(Yes) Tj 50 0 Td (No) Tj")
	for name, c := range map[string]struct{ content, annotations, expected string }{
		"gaps in TJ":     {content: drawCourier(50, 700, "[(one) -200 (eu) 30 (ro) -200 (a) -200 (day)] TJ"), expected: "one euro a day"},
		"gaps in Tc":     {content: drawCourier(50, 700, "(cos) Tj 3 Tc (ta) Tj 0 Tc (day) Tj"), expected: "cost a day"},
		"letter spacing": {content: drawCourier(50, 700, "[(T)-400(E)-400(R)-400(M)-400(S)-1000(O)-400(F)-1000(U)-400(S)-400(E)] TJ"), expected: "TERMS OF USE"},
		"spaced digits":  {content: drawCourier(50, 700, "[(4)-400(1)-400(3)-400(2)-400(7)] TJ"), expected: "4 1 3 2 7"},
		"scripts": {
			content:  drawCourier(50, 700, "(10) Tj /C 6 Tf 4 Ts (6) Tj /C 10 Tf 0 Ts ( t of CO) Tj /C 6 Tf -2 Ts (2) Tj /C 10 Tf 0 Ts (.) Tj"),
			expected: "10⁶ t of CO₂.",
		},
		"footnote number": {content: drawCourier(50, 700, "/C 6 Tf 4 Ts (1) Tj /C 10 Tf 0 Ts (25 a month) Tj"), expected: "¹25 a month"},
		"fraction":        {content: drawCourier(50, 700, "(33) Tj /C 6 Tf 4 Ts (1) Tj /C 10 Tf 0 Ts (/) Tj /C 6 Tf (3) Tj"), expected: "33¹/₃"},
		"raised currency": {content: drawCourier(50, 700, "/C 6 Tf 4 Ts ($) Tj /C 10 Tf 0 Ts (25) Tj"), expected: "$25"},
		"small capitals":  {content: drawCourier(50, 700, "(T) Tj /C 7 Tf (ERMS) Tj"), expected: "TERMS"},
		"struck by line":  {content: notice + "160 703 m 172 703 l S", expected: "Notice is ~~30~~60 days"},
		"struck by fill":  {content: notice + "100 702.5 54 0.6 re f", expected: "~~Notice is~~ 3060 days"},
		"underlined":      {content: notice + "160 699 m 172 699 l S", expected: "Notice is 3060 days"},
		"highlighted":     {content: "160 698 12 10 re f" + notice, expected: "Notice is 3060 days"},
		"grid line":       {content: notice + "20 703 m 500 703 l S", expected: "Notice is 3060 days"},
		"struck by annotation": {
			content: notice, annotations: "<< /Subtype /StrikeOut /Rect [0 0 612 792] /QuadPoints [160 709 172 709 160 698 172 698] >>",
			expected: "Notice is ~~30~~60 days",
		},
		"link": {
			content: notice, annotations: "<< /Subtype /Link /Rect [100 698 154 709] /A << /S /URI /URI (https://example.com/a) >> >>",
			expected: "[Notice is](https://example.com/a) 3060 days",
		},
		"widgets": {
			content: choices, expected: "☐ Yes ☒ No",
			annotations: "<< /Subtype /Widget /Rect [100 698 110 708] /AS /Off >> << /Subtype /Widget /Rect [150 698 160 708] /AS /1 >>",
		},
		"text field": {
			content: drawCourier(50, 700, "(City:) Tj"), expected: "City: Lisbon",
			annotations: "<< /Subtype /Widget /FT /Tx /Rect [90 696 200 710] /V (Lisbon) >>",
		},
		"drawn ticks":  {content: choices + "100 698 10 10 re S 150 698 10 10 re S 152 703 m 154 700 l 158 706 l S", expected: "☐ Yes ☒ No"},
		"chart legend": {content: choices + "100 698 10 10 re B 150 698 10 10 re B", expected: "Yes No"},
	} {
		// The result is the same in a scaled form object, and in any direction.
		for _, matrix := range []string{"1 0 0 1 0 0", "0 .75 -.75 0 600 0", "-1 0 0 -1 612 792"} {
			if c.annotations != "" && matrix != "1 0 0 1 0 0" {
				continue
			}
			t.Run(name+" "+matrix, func(t *testing.T) {
				f := extracttest.File{PageEntries: "/Annots [" + c.annotations + "]"}
				form := f.AddStream("/Subtype /Form /BBox [0 0 612 792] /Resources << "+layoutFonts+" >>", []byte(c.content))
				f.AddPage("/XObject << /X "+form+" >>", f.AddStream("", []byte(matrix+" cm /X Do")))
				assertPages(t, mustExtract(t, extractor, "a.pdf", f.Bytes()), extract.Page{Text: c.expected})
			})
		}
	}
}

func TestPDFColumnsDrawnAcross(t *testing.T) {
	var content string
	for i, row := range [][2]string{
		{"Members may take six books at a", "Guests may read in the hall but"},
		{"time and keep them until the li-", "may not take any of the books"},
		{"brary asks for them to be sent", "out of the building at any time"},
		{"back.", "of the day."},
	} {
		content += drawCourier(50, 700-12*i, "("+row[0]+") Tj 210 0 Td ("+row[1]+") Tj")
	}
	const expected = "Members may take six books at a time and keep them until the library asks for them to be sent back. " +
		"Guests may read in the hall but may not take any of the books out of the building at any time of the day."
	for _, rotation := range []string{"0", "90", "180", "270"} {
		f := extracttest.File{PageEntries: "/Rotate " + rotation}
		f.AddPage(layoutFonts, f.AddStream("", []byte(content)))
		if actual := mustExtract(t, extractor, "a.pdf", f.Bytes()).Pages[0].Text; strings.ReplaceAll(actual, "\n", " ") != expected {
			t.Errorf("rotation %s: got %q", rotation, actual)
		}
	}
}

func TestPDFSymbolFontCodes(t *testing.T) {
	for font, expected := range map[string]string{"ABCDEF+SymbolMT": "µλ", "ABCDEF+Wingdings-Regular": "○●", "F3": "µ\uF06C"} {
		var f extracttest.File
		toUnicode := f.AddStream("", []byte("begincmap 1 begincodespacerange <00> <ff> endcodespacerange "+
			"2 beginbfchar <41> <F06D> <42> <F06C> endbfchar endcmap"))
		f.AddPage("/Font << /C << /Type /Font /Subtype /Type1 /BaseFont /Courier >> /S << /Type /Font /Subtype /TrueType "+
			"/BaseFont /"+font+" /FirstChar 65 /LastChar 66 /Widths [600 600] /ToUnicode "+toUnicode+" >> >>",
			f.AddStream("", []byte(drawCourier(50, 700, "(a dose of ) Tj /S 10 Tf (AB) Tj"))))
		assertPages(t, mustExtract(t, extractor, "a.pdf", f.Bytes()), extract.Page{Text: "a dose of " + expected})
	}
}

func TestPDFKeepsOwnHyphenAtLineEnd(t *testing.T) {
	for drawn, expected := range map[string]string{
		"cut-and-\npaste":     "cut-and-paste",
		"state-\nof-the-art":  "state-of-the-art",
		"well-estab-\nlished": "well-established",
		"self-\nservice":      "self-service",
		"e-\nmail":            "e-mail",
		"pre-\nand post-war":  "pre- and post-war",
		// A long text with no other break was set without hyphenation.
		strings.Repeat("line\n", 50) + "risk-\ntakers": strings.Repeat("line\n", 50) + "risk-takers",
	} {
		assertPages(t, mustExtract(t, extractor, "a.pdf", extracttest.BuildPDF(drawn)), extract.Page{Text: expected})
	}
}

func TestPDFTableIsLabelled(t *testing.T) {
	var f extracttest.File
	for _, rows := range [][]string{
		{"Payee|Paid out|Paid in", "Orchard|40.00|", "Mill||75.50", "Harbor|9.10|"},
		{"Forge||12.25", "Dairy|6.00|", "Tannery||31.00", "Bakery|2.75|"},
	} {
		content := ""
		for r, row := range rows {
			for c, text := range strings.Split(row, "|") {
				content += drawCourier(50+100*c, 700-14*r, "("+text+") Tj")
			}
		}
		f.AddPage(layoutFonts, f.AddStream("", []byte(content)))
	}
	text := joinPageText(mustExtract(t, extractor, "statement.pdf", f.Bytes()).Pages)
	for _, expected := range []string{"Payee: Orchard | Paid out: 40.00\nPayee: Mill | Paid in: 75.50", "Payee: Forge | Paid in: 12.25"} {
		if !strings.Contains(text, expected) {
			t.Errorf("%q is not in:\n%s", expected, text)
		}
	}
}
