package extract_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

var buildRun = extracttest.BuildRun

// assertParagraphs compares the non-empty lines of doc with expected.
func assertParagraphs(t *testing.T, doc *extract.Document, expected ...string) {
	t.Helper()
	var actual []string
	for _, page := range doc.Pages {
		actual = append(actual, strings.FieldsFunc(page.Text, func(c rune) bool { return c == '\n' })...)
	}
	if a, e := strings.Join(actual, "\n"), strings.Join(expected, "\n"); a != e {
		t.Errorf("actual:\n%s\nexpected:\n%s", a, e)
	}
}

// assertNoteSubstrings asserts that doc has one note for each of substrings, in order.
func assertNoteSubstrings(t *testing.T, doc *extract.Document, substrings ...string) {
	t.Helper()
	isMatch := len(doc.Notes) == len(substrings)
	for i := 0; isMatch && i < len(substrings); i++ {
		isMatch = strings.Contains(doc.Notes[i], substrings[i])
	}
	if !isMatch {
		t.Errorf("notes %q, expected %q", doc.Notes, substrings)
	}
}

func joinParagraphs(contents ...string) string {
	return "<p>" + strings.Join(contents, "</p><p>") + "</p>"
}

func buildField(data, instruction, result string) string {
	if result != "" {
		result = `<r><fldChar fldCharType="separate"/></r>` + result
	}
	return `<r><fldChar fldCharType="begin">` + data + "</fldChar></r><r><instrText>" + instruction + "</instrText></r>" + result +
		`<r><fldChar fldCharType="end"/></r>`
}

func newWordRunsFixture() extracttest.Parts {
	const raised, lowered, struck = `<vertAlign val="superscript"/>`, `<vertAlign val="subscript"/>`, "<strike/>"
	parts := extracttest.NewWordParts(joinParagraphs(
		buildRun("", "10")+buildRun(raised, "−")+buildRun(raised, "12")+buildRun("", " CO")+buildRun(lowered, "2")+
			buildRun("", " x")+buildRun(raised, "a+")+buildRun(raised, "b")+buildRun("", " 10")+buildRun(`<position val="8"/>`, "3"),
		buildRun(struck, "3")+buildRun("<dstrike/>", "0")+buildRun(struck+raised, "1")+buildRun(`<strike val="0"/>`, "60")+
			buildRun("<rPrChange><rPr><strike/></rPr></rPrChange>", " days"),
		"<pPr><rPr><strike/></rPr></pPr>"+buildRun("", "$25")+buildRun(`<rStyle val="Raised"/>`, "1")+
			`<r><rPr><rStyle val="Raised"/></rPr><footnoteReference id="2"/></r>`,
		`<pPr><pStyle val="Derived"/></pPr>`+buildRun("", "old ")+buildRun(`<strike val="false"/>`, "new ")+buildRun(`<rStyle val="Struck"/>`, "toggled"),
		buildRun("", "50 ")+`<r><sym font="Symbol" char="F06D"/><t>g </t></r>`+buildRun(`<rFonts ascii="Symbol"/>`, "\uf0b1 5 W ")+
			buildField("", `SYMBOL 179 \f "Symbol" \s 10`, "")+`<r><sym font="Wingdings" char="00FC"/><sym font="Other" char="F041"/></r>`,
		buildRun("", "12")+buildRun("<vanish/>", "34"),
		`<hyperlink r:id="r1" anchor="top">`+buildRun("", "this ")+buildRun("", "form")+"</hyperlink>"+buildRun("", ", ")+
			`<hyperlink anchor="_Toc1">`+buildRun("", "contents")+"</hyperlink>"+buildRun("", ", ")+
			`<hyperlink r:id="r1">`+buildRun("", "example.com/a")+"</hyperlink>",
		buildField("", `HYPERLINK "https://example.com/b c" \o "Tip"`, buildRun("", "field"))+buildRun("", " and ")+
			`<fldSimple instr='HYPERLINK \h "https://example.com/d"'>`+buildRun("", "simple")+"</fldSimple>",
		`<r><fldChar fldCharType="begin"/></r>`, buildRun("", "After an unclosed field"),
	) + `<tbl><tblPr><tblStyle val="Void"/></tblPr><tr><tc>` + buildParagraph("", "cell") + "</tc></tr></tbl>" + buildParagraph("", "End"))
	parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("styles=s.xml", "hyperlink=https://example.com/a")
	parts["word/s.xml"] = `<styles><style styleId="Raised"><rPr>` + raised + `</rPr></style>
		<style styleId="Struck"><rPr><strike/></rPr></style><style styleId="Derived"><basedOn val="Struck"/></style>
		<style styleId="Void"><rPr><strike/></rPr><tblStylePr><rPr><vanish/></rPr></tblStylePr></style></styles>`
	return parts
}

func TestWordRuns(t *testing.T) {
	doc := extractAsFormat(t, "docx", newWordRunsFixture().Zip())
	assertParagraphs(t, doc, "10⁻¹² CO₂ x^(a+b) 10³", "~~30¹~~60 days", "$25¹ [footnote 2]", "~~old~~ new toggled",
		"50 µg ± 5 Ω ≥✓\ufffd", "12", "[this form](https://example.com/a#top), contents, example.com/a",
		"[field](https://example.com/b%20c) and [simple](https://example.com/d)", "After an unclosed field", "~~cell~~", "End")
	assertNoteSubstrings(t, doc, "symbol-font", "hidden")
}

func newWordFormFixture() extracttest.Parts {
	buildCheckBox := func(settings string) string {
		return buildField("<ffData><checkBox>"+settings+"</checkBox></ffData>", "FORMCHECKBOX", "")
	}
	buildList := func(settings, result string) string {
		return buildField("<ffData><ddList>"+settings+`<listEntry val="Low"/><listEntry val="High"/></ddList></ffData>`, "FORMDROPDOWN", result)
	}
	buildControl := func(properties, content string) string {
		return "<sdt><sdtPr>" + properties + "</sdtPr><sdtContent>" + content + "</sdtContent></sdt>"
	}
	return extracttest.NewWordParts(joinParagraphs(
		buildCheckBox(`<default val="1"/><checked val="0"/>`)+buildCheckBox("<checked/>")+buildCheckBox(`<default val="1"/>`)+buildCheckBox(""),
		buildList(`<result val="1"/>`, ""), buildList("", buildRun("", "Low")),
		buildField(`<ffData><textInput><default val="x"/></textInput></ffData>`, "FORMTEXT", buildRun("", "Typed")),
		buildControl(`<checkbox><checked val="1"/></checkbox>`, buildRun("", "☐"))+buildRun("", " Yes"),
		buildRun("", "Risk: ")+buildControl("<showingPlcHdr/>", buildRun("", "Choose an ")+buildRun("", "item."))+buildRun("", "!"),
		buildControl(`<dropDownList><listItem displayText="A"/></dropDownList>`, buildRun("", "Chosen")),
	) + "<tbl><tr>" + buildControl("<showingPlcHdr/>", "<tc>"+buildParagraph("", "[Name]")+"</tc>") + "<tc>" + buildParagraph("", "7") + "</tc></tr></tbl>")
}

func TestWordForms(t *testing.T) {
	assertParagraphs(t, extractAsFormat(t, "docx", newWordFormFixture().Zip()),
		"☐☒☒☐", "High", "Low", "Typed", "☒ Yes", "Risk: [not filled in]!", "Chosen", "[placeholder: Name] | 7")
}

func buildListLevel(depth, start int, format, pattern, settings string) string {
	return fmt.Sprintf(`<lvl ilvl="%d"><start val="%d"/><numFmt val="%s"/><lvlText val="%s"/>%s</lvl>`, depth, start, format, pattern, settings)
}

func buildListItem(list, depth int, text string) string {
	return buildParagraph(fmt.Sprintf(`<numPr><ilvl val="%d"/><numId val="%d"/></numPr>`, depth, list), text)
}

func newWordListsFixture() extracttest.Parts {
	parts := extracttest.NewWordParts(buildListItem(1, 0, "a") + buildListItem(1, 1, "b") + buildListItem(1, 0, "") + buildListItem(3, 0, "c") +
		buildListItem(1, 1, "d") + buildListItem(2, 0, "e") + buildListItem(1, 2, "f") + buildListItem(1, 3, "g"))
	parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("numbering=n.xml", "styles=s.xml")
	parts["word/s.xml"] = `<styles><style styleId="Legal"><numId val="1"/></style></styles>`
	parts["word/n.xml"] = `<numbering><abstractNum abstractNumId="0">` + buildListLevel(0, 11, "chineseCounting", "第%1条", "") +
		buildListLevel(1, 1, "decimal", "%1.%2", `<isLgl/><lvlRestart val="0"/>`) +
		buildListLevel(2, 1, "bullet", "\uf0fb", `<rPr><rFonts ascii="Wingdings"/></rPr>`) +
		buildListLevel(3, 1, "bullet", "\uf0b7", `<rPr><rFonts ascii="Symbol"/></rPr>`) + `</abstractNum>
		<abstractNum abstractNumId="1"><numStyleLink val="Legal"/></abstractNum>
		<num numId="1"><abstractNumId val="0"/></num><num numId="3"><abstractNumId val="1"/></num>
		<num numId="2"><abstractNumId val="0"/><lvlOverride ilvl="0">` + buildListLevel(0, 1, "upperRoman", "%1.", "") + "</lvlOverride></num></numbering>"
	return parts
}

func TestWordLists(t *testing.T) {
	assertParagraphs(t, extractAsFormat(t, "docx", newWordListsFixture().Zip()),
		"第十一条 a", "  11.1 b", "第十三条 c", "  13.2 d", "XIV. e", "    - ✗ f", "      - g")
}

func TestWordNumberingFormats(t *testing.T) {
	for _, c := range []struct {
		format   string
		number   int
		expected string
	}{
		{"chineseCountingThousand", 20, "二十"}, {"chineseCountingThousand", 105, "一百零五"}, {"chineseCountingThousand", 110, "一百一十"},
		{"chineseLegalSimplified", 12, "壹拾贰"}, {"japaneseCounting", 115, "百十五"}, {"koreanCounting", 21, "이십일"},
		{"ideographDigital", 10, "一〇"}, {"ideographTraditional", 3, "丙"}, {"ganada", 2, "나"}, {"aiueoFullWidth", 6, "カ"},
		{"decimalEnclosedCircle", 20, "⑳"}, {"decimalEnclosedCircle", 21, "21"}, {"decimalFullWidth", 12, "１２"},
		{"russianLower", 3, "в"}, {"hebrew1", 15, "טו"}, {"upperLetter", 28, "BB"}, {"lowerRoman", 1994, "mcmxciv"},
		{"ordinal", 12, "12th"}, {"ordinal", 22, "22nd"}, {"ordinalText", 3, "Third"}, {"decimalZero", 7, "07"}, {"unknown", 7, "7"},
	} {
		parts := extracttest.NewWordParts(buildListItem(1, 0, "a"))
		parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("numbering=n.xml")
		parts["word/n.xml"] = "<numbering><abstractNum>" + buildListLevel(0, c.number, c.format, "%1", "") +
			`</abstractNum><num numId="1"><abstractNumId val="0"/></num></numbering>`
		assertParagraphs(t, extractAsFormat(t, "docx", parts.Zip()), c.expected+" a")
	}
}

func buildChart(title, series string) string {
	return "<chartSpace><chart><title><tx><rich>" + buildParagraph("", title) + "</rich></tx></title><plotArea>" + series + "</plotArea></chart></chartSpace>"
}

func newWordObjectsFixture() extracttest.Parts {
	buildPoints := extracttest.BuildChartPoints
	categories := "<cat><multiLvlStrCache><lvl>" + buildPoints("Q3", "Q4", "Q1") + "</lvl><lvl>" + buildPoints("2024", "", "2025") + "</lvl></multiLvlStrCache></cat>"
	parts := extracttest.NewWordParts(`<altChunk r:id="r0"/><altChunk r:id="r1"/>` +
		joinParagraphs(`<OLEObject r:id="r2"/>`, `<OLEObject r:id="r3"/>`, `<chart r:id="r4"/>`, `<chart r:id="r5"/>`, `<chart r:id="r6"/>`))
	parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("aFChunk=chunk.dat", "aFChunk=chunk.docx", "package=book.xlsx",
		"package=damaged.xlsx", "chart=bars.xml", "chartEx=waterfall.xml", "chart=uncached.xml")
	parts["[Content_Types].xml"] = `<Types><Override PartName="/word/chunk.dat" ContentType="text/html"/></Types>`
	parts["word/chunk.dat"] = "<p>From <b>HTML</b></p>"
	parts["word/chunk.docx"] = string(extracttest.BuildDOCX("From DOCX"))
	parts["word/book.xlsx"] = string(extracttest.BuildXLSX("S", []string{"From", "XLSX"}))
	parts["word/damaged.xlsx"] = parts["word/book.xlsx"][:100]
	parts["word/bars.xml"] = buildChart("Sales", "<ser><tx><strCache>"+buildPoints("North")+"</strCache></tx>"+categories+
		`<val><numCache><formatCode>"$"#,##0</formatCode>`+buildPoints("1200", "", "900")+"</numCache></val></ser><ser>"+categories+
		"<val><numCache><formatCode>0%</formatCode>"+buildPoints("0.25", "0.5")+"</numCache></val></ser>"+
		"<extLst><ser><val>"+buildPoints("666")+"</val></ser></extLst><valAx><title><rich>"+buildParagraph("", "Net")+"</rich></title></valAx>"+
		"<ser><xVal><numCache><formatCode>m/d/yy</formatCode>"+buildPoints("45323")+"</numCache></xVal><yVal>"+buildPoints("7")+"</yVal></ser>")
	parts["word/waterfall.xml"] = `<chartSpace><data id="0"><strDim><lvl><pt idx="0">Tax</pt></lvl></strDim>
		<numDim><lvl formatCode="0.0"><pt idx="0">-4</pt></lvl></numDim></data>
		<chart><series><tx><txData><v>Cash</v></txData></tx><dataId val="0"/></series></chart></chartSpace>`
	parts["word/uncached.xml"] = `<chartSpace><ser><val><f>S!A1</f></val></ser><externalData r:id="r0"/></chartSpace>`
	parts["word/_rels/uncached.xml.rels"] = extracttest.BuildRelations("package=book.xlsx")
	return parts
}

func TestWordObjects(t *testing.T) {
	doc := extractAsFormat(t, "docx", newWordObjectsFixture().Zip())
	assertParagraphs(t, doc, "From HTML", "From DOCX", "From | XLSX",
		"Chart: Sales", "Axes: Net", "Category | North | Series 2",
		"Category: 2024 Q3 | North: $1,200 | Series 2: 25%", "Category: 2024 Q4 | Series 2: 50%", "Category: 2025 Q1 | North: $900",
		"X | Series 3", "2024-02-01 | 7", "Chart", "Category | Cash", "Tax | -4.0", "Chart", "From | XLSX")
	assertNoteSubstrings(t, doc, "damaged.xlsx was not read")
}

func TestChartUsesPercentFormatOfAxis(t *testing.T) {
	for grouping, expected := range map[string]string{"clustered": "1 | 25%", "percentStacked": "1 | 0.25"} {
		parts := extracttest.NewWordParts(`<chart r:id="r0"/>`)
		parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("chart=c.xml")
		parts["word/c.xml"] = buildChart("Share", `<grouping val="`+grouping+`"/><ser><val><numCache>`+extracttest.BuildChartPoints("0.25")+
			`</numCache></val></ser><valAx><numFmt formatCode="0%"/></valAx>`)
		assertParagraphs(t, extractAsFormat(t, "docx", parts.Zip()), "Chart: Share", "Category | Series 1", expected)
	}
}

func TestHeadingOmitsLinkAddress(t *testing.T) {
	parts := extracttest.NewWordParts(`<p><pPr><outlineLvl val="0"/></pPr><hyperlink r:id="r0">` + buildRun("", "Leave") + "</hyperlink></p>")
	parts["word/_rels/document.xml.rels"] = extracttest.BuildRelations("hyperlink=https://example.com/a_(b)")
	assertPages(t, extractAsFormat(t, "docx", parts.Zip()), extract.Page{Locator: "Leave", Text: "[Leave](https://example.com/a_(b))"})
}
