package extract_test

import (
	"strings"
	"testing"

	"roost/internal/knowledge/extract/extracttest"
)

func TestSheetHeaderNeedsEvidence(t *testing.T) {
	buildRow := func(style, a, b string) string {
		return strings.ReplaceAll(`<row><c s="?" t="str"><v>`+a+`</v></c><c s="?" t="str"><v>`+b+"</v></c></row>", "?", style)
	}
	for _, c := range []struct {
		description, firstStyle, bodyStyle, before, after, table string
		isLabelled                                               bool
	}{
		{description: "no evidence"},
		{description: "bold", firstStyle: "1", isLabelled: true},
		{description: "filled", firstStyle: "2", isLabelled: true},
		{description: "every row is bold", firstStyle: "1", bodyStyle: "1"},
		{description: "a frozen pane", before: `<pane ySplit="1" state="frozen"/>`, isLabelled: true},
		{description: "frozen data rows", before: `<pane ySplit="3" state="frozen"/>`},
		{description: "an autofilter", after: `<autoFilter ref="A1:B51"/>`, isLabelled: true},
		{description: "a table part", table: `<table ref="A1:B51"/>`, isLabelled: true},
		{description: "a table part with no header", firstStyle: "1", table: `<table ref="A1:B51" headerRowCount="0"/>`},
	} {
		t.Run(c.description, func(t *testing.T) {
			parts := extracttest.NewSheetParts("S", c.before+buildRow(c.firstStyle, "Bikes", "Yard")+
				repeatNumbered(buildRow(c.bodyStyle, "Lockers #", "Cellar #"), 50)+c.after)
			parts["xl/_rels/workbook.xml.rels"] = extracttest.BuildRelations("worksheet=sheet.xml", "styles=styles.xml")
			parts["xl/styles.xml"] = `<styleSheet><fonts><font/><font><b/></font></fonts>` +
				`<cellXfs><xf/><xf fontId="1"/><xf fillId="2"/></cellXfs></styleSheet>`
			if c.table != "" {
				parts["xl/_rels/sheet.xml.rels"], parts["xl/table.xml"] = extracttest.BuildRelations("table=table.xml"), c.table
			}
			expected := "Lockers 40 | Cellar 40"
			if c.isLabelled {
				expected = "Bikes: Lockers 40 | Yard: Cellar 40"
			}
			assertHasLine(t, extractAsFormat(t, "xlsx", parts.Zip()), expected)
		})
	}
}

func TestHeaderEvidenceInContent(t *testing.T) {
	for _, c := range []struct{ description, first, body, line string }{
		{"only words", "Bikes,Yard", "Lockers #,Cellar #", "Lockers 40 | Cellar 40"},
		{"common names", "Full name,Job title", "Clerk #,Cook #", "Full name: Clerk 40 | Job title: Cook 40"},
		{"a category", "Shrub,Soil", "Shrub #,clay", "Shrub: Shrub 40 | Soil: clay"},
		{"long texts", "Rule,Why", "Rule #,because the door sticks in week #", "Rule: Rule 40 | Why: because the door sticks in week 40"},
		{"codes", "Gadget,Shelf", "Lamp #,AB-#", "Gadget: Lamp 40 | Shelf: AB-40"},
		{"upper case", "SHRUB,SOIL", "Shrub #,Clay #", "SHRUB: Shrub 40 | SOIL: Clay 40"},
		{"one number among words", "Owner,Ann\nAge,30", "Lockers #,Cellar #", "Lockers 40 | Cellar 40"},
		{"an amount like a year", "rent,1950", "power #,#", "power 40 | 40"},
		{"years above amounts like years", "Item,2023,2024\nkiwi,2000,1999", "fig,#,2", "Item: fig | 2023: 40 | 2024: 2"},
		{"dates", "Item,31.01.2024,2/29/24", "fig,#,2", "Item: fig | 31.01.2024: 40 | 2/29/24: 2"},
		{"quarters", "Item,Q1 2024,2023/24", "fig,#,2", "Item: fig | Q1 2024: 40 | 2023/24: 2"},
		{"dates in every row", "fig,2024-01-31", "kiwi #,2024-02-01", "kiwi 40 | 2024-02-01"},
	} {
		t.Run(c.description, func(t *testing.T) {
			assertHasLine(t, mustExtract(t, extractor, "a.csv", []byte(c.first+"\n"+repeatNumbered(c.body+"\n", 50))), c.line)
		})
	}
}

func TestSmallTableWithEmptyCellsIsLabelled(t *testing.T) {
	doc := mustExtract(t, extractor, "a.csv", []byte("Payee,In,Out\nAcme,250,\nBorel,,250\n"))
	assertHasLine(t, doc, "Payee: Acme | In: 250")
	assertHasLine(t, doc, "Payee: Borel | Out: 250")
}

func TestWordsAbovePhrasesAreAHeader(t *testing.T) {
	text := "Mentor,Apprentice\n"
	for name := range strings.FieldsSeq("Alder Birch Cedar Elm Fir Hazel Ivy Larch Maple Oak Pine Rowan Spruce Willow Yew") {
		text += name + " Smithson," + name + " Johansen\n"
	}
	assertHasLine(t, mustExtract(t, extractor, "a.csv", []byte(text)), "Mentor: Oak Smithson | Apprentice: Oak Johansen")
}

func TestTableStyleMarksHeader(t *testing.T) {
	buildTable := func(properties string) string {
		return "<tbl><tblPr" + properties + "</tblPr>" + strings.NewReplacer("[", "<tc><p><r><t>", "]", "</t></r></p></tc>").Replace(
			"<tr>[Fig][Kiwi][Plum]</tr><tr>[ripe][][sour]</tr></tbl>")
	}
	for properties, isLabelled := range map[string]bool{
		`><tblStyle val="Derived"/><tblLook firstRow="1"/>`:                                 true,
		`><tblStyle val="Derived"/><tblLook val="04A0"/>`:                                   true,
		`><tblStyle val="Derived"/><tblLook val="0480" firstRow="0"/>`:                      false,
		`><tblStyle val="Grid"/><tblLook firstRow="1"/>`:                                    false,
		` firstRow="1"><tableStyleId>{5C22544A-7EE6-4342-B048-85BDC9FD1C3A}</tableStyleId>`: true,
		` firstRow="1"><tableStyleId>{5940675A-B579-460E-94D1-54222C63F5DA}</tableStyleId>`: false,
		`><tableStyleId>{5C22544A-7EE6-4342-B048-85BDC9FD1C3A}</tableStyleId>`:              false,
	} {
		parts := extracttest.NewWordParts(buildTable(properties))
		parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("styles=styles.xml")
		parts["word/styles.xml"] = `<styles><style styleId="Grid"/><style styleId="Derived"><basedOn val="Light"/></style>` +
			`<style styleId="Light"><tblStylePr type="firstRow"><rPr><b/></rPr></tblStylePr></style></styles>`
		if text := extractAsFormat(t, "docx", parts.Zip()).Pages[0].Text; strings.Contains(text, "Plum: sour") != isLabelled {
			t.Errorf("%s: expected labels to be %v in %q", properties, isLabelled, text)
		}
	}
}
