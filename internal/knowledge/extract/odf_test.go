package extract_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

// buildODFXML returns a content part, or a flat document if root is "document". kind names the child of its body.
func buildODFXML(root, kind, body string) string {
	var namespaces strings.Builder
	for prefix, name := range map[string]string{
		"office": "office", "text": "text", "style": "style", "table": "table", "draw": "drawing", "presentation": "presentation",
		"number": "datastyle", "form": "form", "chart": "chart", "svg": "svg-compatible", "fo": "xsl-fo-compatible",
	} {
		fmt.Fprintf(&namespaces, ` xmlns:%s="urn:oasis:names:tc:opendocument:xmlns:%s:1.0"`, prefix, name)
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?><office:%[1]s%[2]s xmlns:xlink="http://www.w3.org/1999/xlink" `+
		`xmlns:dc="http://purl.org/dc/elements/1.1/" office:version="1.3" office:mimetype="application/vnd.oasis.opendocument.%[3]s">`+
		`%[4]s<office:body><office:%[3]s>%[5]s</office:%[3]s></office:body></office:%[1]s>`, root, namespaces.String(), kind, odfStylesXML, body)
}

func newODFParts(kind, body string) extracttest.Parts {
	return extracttest.Parts{"META-INF/manifest.xml": "<manifest/>", "content.xml": buildODFXML("document-content", kind, body)}
}

const odfStylesXML = `<office:font-face-decls><style:font-face style:name="F1" svg:font-family="Symbol" style:font-charset="x-symbol"/></office:font-face-decls>
<office:styles><style:style style:name="Removed" style:family="text"><style:text-properties style:text-line-through-style="solid"/></style:style></office:styles>
<office:automatic-styles>
<style:style style:name="up" style:family="text"><style:text-properties style:text-position="33% 58%"/></style:style>
<style:style style:name="down" style:family="text"><style:text-properties style:text-position="sub 58%"/></style:style>
<style:style style:name="struck" style:family="text" style:parent-style-name="Removed"/>
<style:style style:name="symbol" style:family="text"><style:text-properties style:font-name="F1"/></style:style>
<style:style style:name="struck" style:family="table-cell"><style:text-properties style:text-line-through-style="solid"/></style:style>
<style:style style:name="hidden" style:family="table"><style:table-properties table:display="false"/></style:style>
<text:list-style style:name="L">
<text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="." text:start-value="3"/>
<text:list-level-style-number text:level="2" style:num-format="a" style:num-suffix=")" text:display-levels="2"/>
</text:list-style></office:automatic-styles>`

const odtBody = `<text:tracked-changes><text:changed-region text:id="c"><text:deletion><office:change-info><dc:creator>Ana</dc:creator>
<dc:date>2024-01-02T00:00:00</dc:date></office:change-info><text:p>obsolete</text:p></text:deletion></text:changed-region></text:tracked-changes>
<text:h text:outline-level="1">Terms</text:h>
<text:p>10<text:span text:style-name="up">1</text:span><text:span text:style-name="up">2</text:span> cycles of
  CO<text:span text:style-name="down">2</text:span>, <text:change text:change-id="c"/>50 <text:span text:style-name="symbol">&#xF06D;</text:span>g.</text:p>
<text:p>Notice is <text:span text:style-name="struck">30</text:span> 60 days<text:note text:note-class="footnote"><text:note-citation>1</text:note-citation><text:note-body><text:p>Calendar days.</text:p></text:note-body></text:note></text:p>
<text:p>Use <text:a xlink:type="simple" xlink:href="https://example.com/form">this form</text:a></text:p>
<text:list text:style-name="L"><text:list-item><text:p>Pay</text:p><text:list><text:list-item><text:p>Cash</text:p></text:list-item></text:list></text:list-item></text:list>
<text:h text:outline-level="2">Sites</text:h>
<text:list text:style-name="L" text:continue-numbering="true"><text:list-item><text:p>Leave</text:p></text:list-item></text:list>
<table:table><table:table-column table:number-columns-repeated="2"/>
<table:table-row><table:table-cell table:number-rows-spanned="2"><text:p>North</text:p></table:table-cell><table:table-cell><text:p>12</text:p></table:table-cell></table:table-row>
<table:table-row><table:covered-table-cell/><table:table-cell><text:p>7</text:p></table:table-cell></table:table-row></table:table>`

var odtPages = []extract.Page{
	{Locator: "Terms", Text: "Terms\n\n10¹² cycles of CO₂, 50 µg.\n\nNotice is ~~30~~ 60 days [footnote 1]\n\n" +
		"Use [this form](https://example.com/form)\n\n3. Pay\n  3.a) Cash"},
	{Locator: "Sites", Text: "Sites\n\n4. Leave\n\nNorth | 12\nNorth | 7"},
	{Locator: "Footnotes", Text: "[footnote 1] Calendar days."},
}

func buildODFCell(attrs, text string) string {
	return "<table:table-cell " + attrs + "><text:p>" + text + "</text:p></table:table-cell>"
}

func buildODFSheet(rows ...string) string {
	return `<table:table table:name="Stock"><table:table-row>` + strings.Join(rows, "</table:table-row><table:table-row>") + "</table:table-row></table:table>"
}

var odsBody = buildODFSheet(
	buildODFCell("", "Item")+buildODFCell("", "Count"),
	buildODFCell("", "Gaskets")+buildODFCell(`office:value-type="float" office:value="41"`, "41"),
	buildODFCell("", "Valves")+buildODFCell(`office:value-type="float" office:value="2.5"`, "2,5"),
)

func buildODFBox(class string, x, y int, text string) string {
	return fmt.Sprintf(`<draw:frame %s svg:x="%dcm" svg:y="%dcm" svg:width="8cm" svg:height="1cm"><draw:text-box><text:p>%s</text:p></draw:text-box></draw:frame>`,
		class, x, y, text)
}

var odpBody = `<draw:page>` + buildODFBox("", 2, 9, "Last") + buildODFBox("", 2, 5, "First") + `</draw:page>`

func TestODT(t *testing.T) {
	doc := mustExtract(t, extractor, "a", newODFParts("text", odtBody).Zip())
	assertPages(t, doc, odtPages...)
	if doc.Format != "odt" || len(doc.Outline) != 3 || doc.Outline[1].Level != 2 {
		t.Errorf("format is %q and outline is %v", doc.Format, doc.Outline)
	}
}

func newODTObjectFixture() extracttest.Parts {
	parts := newODFParts("text", `<office:forms><form:form><form:checkbox form:id="c" form:label="Insured" form:current-state="checked"/></form:form></office:forms>
<text:h text:outline-level="1">Order</text:h>
<text:p><draw:control draw:control="c"/>, <field:fieldmark field:type="FORMCHECKBOX"/> Urgent, <field:fieldmark field:type="FORMDROPDOWN">`+
		`<field:param field:name="Dropdown_ListEntry" field:value="Low"/><field:param field:name="Dropdown_ListEntry" field:value="High"/>`+
		`<field:param field:name="Dropdown_Selected" field:value="1"/></field:fieldmark>`+
		`<office:annotation><dc:creator>Ana</dc:creator><dc:date>2024-01-02</dc:date><text:p>Check</text:p></office:annotation></text:p>
<text:p>Anchor<draw:frame><draw:text-box><text:p>Boxed</text:p></draw:text-box></draw:frame>
<draw:frame><draw:object xlink:href="./Object 1"/></draw:frame><draw:frame><draw:object xlink:href="./"/></draw:frame></text:p>`)
	parts["Object 1/content.xml"] = buildODFXML("document-content", "chart", `<chart:chart><chart:title><text:p>Levels</text:p></chart:title>`+odsBody+`</chart:chart>`)
	parts["styles.xml"] = `<styles><text:outline-style><text:outline-level-style text:level="1" style:num-format="I" style:num-prefix="Part "/></text:outline-style>
<style:header><text:p>Acme</text:p></style:header><style:header-left><text:p>Acme</text:p></style:header-left>
<style:footer style:display="false"><text:p>Draft</text:p></style:footer></styles>`
	return parts
}

func TestODTFormsFramesAndHeaders(t *testing.T) {
	assertPages(t, mustExtract(t, extractor, "a", newODTObjectFixture().Zip()),
		extract.Page{Locator: "Part I Order", Text: "Part I Order\n\n☒ Insured, ☐ Urgent, High [comment 1]\n\nAnchor\n\nBoxed\n\n" +
			"Chart: Levels\nItem | Count\nGaskets | 41\nValves | 2.5"},
		extract.Page{Locator: "Comments", Text: "[comment 1] Ana: Check"},
		extract.Page{Locator: "Headers and footers", Text: "Acme"})
}

func TestODSCellValues(t *testing.T) {
	for _, c := range []struct{ attrs, displayed, expected string }{
		{`office:value-type="currency" office:value="1234.5"`, "1.234,50 €", "1,234.50 €"},
		{`office:value-type="float" office:value="1234"`, "1.234", "1,234"},
		{`office:value-type="float" office:value="1.234"`, "1.234", "1.234"},
		{`office:value-type="float" office:value="501"`, "00501", "00501"},
		{`office:value-type="percentage" office:value="0.256"`, "26%", "26% (exactly 25.6%)"},
		{`office:value-type="float" office:value="0"`, "#DIV/0!", "#DIV/0!"},
		{`office:value-type="float" office:value="30" table:style-name="struck"`, "30", "~~30~~"},
		{`office:value-type="date" office:date-value="2024-02-01"`, "01/02/24", "2024-02-01"},
		{`office:value-type="date" office:date-value="2024-02-01T09:29:59.9999"`, "01/02/24 09:30", "2024-02-01 09:30:00"},
		{`office:value-type="time" office:time-value="PT36H05M00S"`, "36:05", "36:05:00"},
		{`office:value-type="boolean" office:boolean-value="true"`, "WAHR", "TRUE"},
		{`office:value-type="float" office:value="1"`, "TRUE", "TRUE"},
		{`table:number-columns-repeated="3"`, "x", "x | x | x"},
	} {
		doc := mustExtract(t, extractor, "a", newODFParts("spreadsheet", buildODFSheet(buildODFCell(c.attrs, c.displayed))).Zip())
		assertPages(t, doc, extract.Page{Locator: "Stock, row 1", Text: c.expected + "\n"})
	}
}

func TestODSSheets(t *testing.T) {
	doc := mustExtract(t, extractor, "a", newODFParts("spreadsheet", odsBody+`<table:table table:name="Old" table:style-name="hidden">
<table:table-row table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>
<table:table-row><table:table-cell table:formula="of:=1+1"/><table:table-cell><office:annotation><text:p>Why?</text:p></office:annotation></table:table-cell>
<table:table-cell table:formula="of:=T(1)"><text:p/></table:table-cell></table:table-row></table:table>`).Zip())
	assertPages(t, doc,
		extract.Page{Locator: "Stock, rows 1–3", Text: "Item | Count\nGaskets | 41\nValves | 2.5\n"},
		extract.Page{Locator: "Old (hidden), row 1000001", Text: "=1+1\n"},
		extract.Page{Locator: "Old (hidden), comments", Text: "B1000001: Why?"})
	if table := doc.Tables[0]; table.ColumnNames[1] != "Count" || table.GetCell(1, 1).Number != "2.5" {
		t.Errorf("columns are %q and the last cell is %v", table.ColumnNames, table.GetCell(1, 1))
	}
}

func TestODSHeadersAboveWords(t *testing.T) {
	header := "<table:table-row>" + buildODFCell("", "Parking") + buildODFCell("", "Ask Ana") + "</table:table-row>"
	var rows strings.Builder
	for i := range 26 {
		rows.WriteString("<table:table-row>" + buildODFCell("", fmt.Sprintf("Badges%c", 'a'+i)) + buildODFCell("", fmt.Sprintf("Ask Bo%c", 'a'+i)) + "</table:table-row>")
	}
	for _, c := range []struct {
		name, header, ranges, settings string
		isLabelled                     bool
	}{
		{name: "no evidence", header: header},
		{name: "header rows", header: "<table:table-header-rows>" + header + "</table:table-header-rows>", isLabelled: true},
		{name: "filter", header: header, isLabelled: true, ranges: `<table:database-ranges><table:database-range ` +
			`table:target-range-address="'A ''b'.A1:'A ''b'.B27" table:display-filter-buttons="true"/></table:database-ranges>`},
		{name: "frozen row", header: header, isLabelled: true, settings: `<config-item-map-entry name="A 'b">` +
			`<config-item name="VerticalSplitMode">2</config-item><config-item name="VerticalSplitPosition">1</config-item></config-item-map-entry>`},
	} {
		parts := newODFParts("spreadsheet", `<table:table table:name="A 'b">`+c.header+rows.String()+"</table:table>"+c.ranges)
		parts["settings.xml"] = c.settings
		if text := mustExtract(t, extractor, "a", parts.Zip()).Pages[0].Text; strings.Contains(text, "Parking: Badgesa") != c.isLabelled {
			t.Errorf("%s: expected labels to be %v in %q", c.name, c.isLabelled, text)
		}
	}
}

func TestODP(t *testing.T) {
	body := `<draw:page>` + buildODFBox("", 14, 7, "Flood damage") + buildODFBox("", 2, 5, "Covered") + buildODFBox("", 14, 5, "Not covered") +
		`<draw:g>` + buildODFBox("", 2, 7, "Fire damage") + `</draw:g>` + buildODFBox(`presentation:class="title"`, 2, 1, "Policy") +
		buildODFBox(`presentation:class="page-number"`, 2, 18, "1") +
		`<presentation:notes>` + buildODFBox(`presentation:class="notes"`, 0, 0, "Pause") + `</presentation:notes>` +
		`<office:annotation><text:p>Shorten</text:p></office:annotation></draw:page>` + odpBody
	assertPages(t, mustExtract(t, extractor, "a", newODFParts("presentation", body).Zip()),
		extract.Page{Locator: "slide 1: Policy", Text: "Policy\n\nCovered\n\nFire damage\n\nNot covered\n\nFlood damage\n\nSpeaker notes: Pause\n\nComment: Shorten"},
		extract.Page{Locator: "slide 2", Text: "First\n\nLast"})
}

func TestODFRejections(t *testing.T) {
	encrypted, truncated := newODFParts("text", odtBody), newODFParts("text", odtBody)
	encrypted["META-INF/manifest.xml"] = "<manifest><file-entry><encryption-data/></file-entry></manifest>"
	truncated["content.xml"] = strings.TrimSuffix(truncated["content.xml"], "</table:table></office:text></office:body></office:document-content>")
	repeated := newODFParts("spreadsheet", `<table:table><table:table-row table:number-rows-repeated="1000000">`+
		buildODFCell(`table:number-columns-repeated="16000"`, "x")+`</table:table-row></table:table>`)
	for _, c := range []struct {
		parts     extracttest.Parts
		kind      apperr.Kind
		substring string
	}{
		{encrypted, apperr.Invalid, "password"},
		{extracttest.Parts{"META-INF/manifest.xml": encrypted["META-INF/manifest.xml"], "encrypted-package": "x"}, apperr.Invalid, "password"},
		{truncated, apperr.Invalid, "damaged: content.xml"},
		{newODFParts("database", ""), apperr.Invalid, "OpenDocument"},
		{newODFParts("text", "<text:p/>"), apperr.Invalid, "no text"},
		{repeated, apperr.TooLarge, "ROOST_PARSE_MEMORY"},
	} {
		_, err := extractor.Extract(t.Context(), "a", c.parts.Zip())
		assertErrorKind(t, err, c.kind, c.substring)
	}
}

func FuzzODF(f *testing.F) {
	objects := newODTObjectFixture()
	f.Add(objects["content.xml"], objects["styles.xml"])
	for kind, body := range map[string]string{"text": odtBody, "spreadsheet": odsBody, "presentation": odpBody} {
		f.Add("<r>"+odfStylesXML+"<body><"+kind+">"+body+"</"+kind+"></body></r>", "<r/>")
	}
	e := extract.New(extract.Config{MaxMemory: 16 << 20})
	f.Cleanup(e.Close)
	f.Fuzz(func(t *testing.T, content, styles string) {
		doc, err := e.Extract(t.Context(), "", extracttest.Parts{
			"META-INF/manifest.xml": "<manifest/>", "content.xml": content, "styles.xml": styles, "Object 1/content.xml": objects["Object 1/content.xml"],
		}.Zip())
		assertInvariants(t, doc, err)
	})
}
