package extract_test

import (
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

func newSheetObjectsFixture() extracttest.Parts {
	buildAnchor := func(row, content string) string {
		return "<twoCellAnchor><from><col>0</col><row>" + row + "</row></from>" + content + "</twoCellAnchor>"
	}
	parts := extracttest.NewSheetParts("S", `<sheetData>
		<row><c t="s" s="3"><v>3</v></c><c t="str" s="3"><v>Value</v></c></row>
		<row><c t="s"><v>0</v></c><c s="1"><v>30</v></c></row>
		<row hidden="1"><c t="s" s="1"><v>1</v></c><c t="s" s="2"><v>2</v></c></row>
		<row><c t="str"><v>Form</v></c><c t="str"><f>HYPERLINK("https://example.com/b","Guide")</f><v>Guide</v></c></row>
		<row><c t="str"><v>Signed</v></c></row></sheetData>
		<cfRule dxfId="0"/><hyperlink ref="A4" r:id="r0"/><drawing r:id="r1"/><legacyDrawing r:id="r2"/>`)
	parts["xl/_rels/workbook.xml.rels"] = extracttest.BuildRelations("worksheet=sheet.xml", "sharedStrings=strings.xml", "styles=styles.xml")
	parts["xl/styles.xml"] = `<styleSheet><fonts><font/><font><strike/></font><font><name val="Wingdings"/></font><font><b/></font></fonts>
		<cellXfs><xf/><xf fontId="1"/><xf fontId="2"/><xf fontId="3"/></cellXfs><dxfs><dxf><font><strike/></font></dxf></dxfs></styleSheet>`
	parts["xl/strings.xml"] = "<sst><si><r><t>10</t></r>" + buildRun(`<vertAlign val="superscript"/>`, "6") + buildRun(`<rFont val="Symbol"/>`, " m") +
		"</si><si><r><t>30</t></r>" + buildRun("<b/>", "60") + "</si><si><t>ü</t></si><si><t>Name</t></si></sst>"
	parts["xl/_rels/sheet.xml.rels"] = extracttest.BuildRelations("hyperlink=https://example.com/a", "drawing=drawing.xml", "vmlDrawing=controls.vml")
	parts["xl/drawing.xml"] = "<wsDr>" + buildAnchor("20", `<chart r:id="r0"/>`) + buildAnchor("9", extracttest.BuildTextBox(0, 0, 1, 1, "Net of tax")) + "</wsDr>"
	parts["xl/_rels/drawing.xml.rels"] = extracttest.BuildRelations("chart=chart.xml")
	parts["xl/chart.xml"] = buildChart("Trend", "<ser><val><f>S!B2:B3</f></val></ser>")
	parts["xl/controls.vml"] = `<xml><v:shape><v:textbox><div>Yes<br></div></v:textbox><x:ClientData ObjectType="Checkbox">
		<x:Anchor>1, 5, 3, 18, 2, 0, 5, 1</x:Anchor><x:Checked>1</x:Checked></x:ClientData></v:shape>
		<v:shape><x:ClientData ObjectType="Radio"><x:Anchor>1, 5, 4, 0, 2, 0, 5, 0</x:Anchor></x:ClientData></v:shape></xml>`
	return parts
}

func TestSheetFormatsAndObjects(t *testing.T) {
	doc := extractAsFormat(t, "xlsx", newSheetObjectsFixture().Zip())
	assertParagraphs(t, doc, "Name | Value", "10⁶ µ | ~~30~~", "~~30~~60 | ✓", "[Form](https://example.com/a) | [Guide](https://example.com/b)",
		"Signed | ☒ Yes ☐", "Net of tax", "Chart: Trend", "Data: S!B2:B3")
	assertNoteSubstrings(t, doc, "hidden", "Conditional formatting")
	for _, c := range []struct {
		rowIndex, columnIndex int
		expected              extract.Cell
	}{
		{0, 1, extract.Cell{Text: "30", Number: "30", IsStruck: true}},
		{1, 0, extract.Cell{Text: "~~30~~60"}},
		{2, 0, extract.Cell{Text: "Form"}},
		{2, 1, extract.Cell{Text: "Guide"}},
	} {
		if actual := doc.Tables[0].GetCell(c.rowIndex, c.columnIndex); actual != c.expected {
			t.Errorf("cell %d, %d is %+v, expected %+v", c.rowIndex, c.columnIndex, actual, c.expected)
		}
	}
}
