package extract_test

import (
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

var htmlCases = []struct{ description, source, expected string }{
	{"scripts", "10<sup>6</sup> CO<sub>2</sub> $25<sup><a href=#n>1</a></sup> 4<sup>th</sup> 7<sup>[2]</sup>", "10⁶ CO₂ $25¹ 4th 7[2]"},
	{"a script in several elements", "2<sup>1<b>0</b></sup>5 e<sup>x + 1</sup>", "2¹⁰5 e^(x + 1)"},
	{"strikethrough", "<del>30</del>60 <s>a <b>b</b></s> c <strike>d</strike>", "~~30~~60 ~~a b~~ c ~~d~~"},
	{"struck blocks", "<del><p>a<ul><li>b</ul></del>c", "~~a~~\n\n- ~~b~~\nc"},
	{"an unclosed struck paragraph", `<p style="text-decoration: line-through">a<p>b`, "~~a~~\n\nb"},
	{"inline CSS", `5<span style="VERTICAL-ALIGN:super">2</span> 6<font style="position:relative;top:-3.5pt">1</font>`, "5² 6¹"},
	{"classes", `<style>/* x */ .a,span.b{vertical-align:sub} p.c{text-decoration:line-through}</style>H<span class="b c">2</span>O`, "H₂O"},
	{"selectors", `<style>.price .was,#old,.a>b,s.x.y:hover{text-decoration:line-through}</style><p class=price><i><span class=was>30</span></i>20` +
		`<p class=a><span class=was>1</span> <span id=old>2</span> <b>3</b> <i><b>4</b></i>`, "~~30~~20\n\n1 ~~2 3~~ 4"},
	{"small shifted text", `CO<span style="font-size:.58em;position:relative;top:.33em">2</span> 3<span style="font-size:70%;vertical-align:top">2</span>` +
		` <span style="vertical-align:top">4</span> <span style="position:relative;top:3px">5</span>`, "CO₂ 3² 4 5"},
	{"hidden cells", `<table><tr><th>A<th>B<tr><td>1<td colspan=3 style="display:none"><td hidden>9<td>2</table>`, "A | B\n1 | 2"},
	{"icons in cells", `<table><tr><td><svg aria-label=Yes></svg><td><i title=No></i><td><span title=Hint>3</span></table>`, "Yes | No | 3"},
	{"symbol fonts", `50 <font face=Symbol>m</font>g <span style='font-family:"Wingdings"'>þ<span style="font-family:Arial">m</span></span>`, "50 µg ☑m"},
	{"a hidden sort key", `<span style="display:none">007</span>7`, "7"},
	{"MathML", "<math><msup><mn>10</mn><mn>6</mn></msup><mo>+</mo><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation>x</annotation></math>", "10⁶+(1)/(2)"},
	{"links", `<li><a href="https://a.test/f(1)">the <b>form</b></a>, <a href="/about">us</a>, <a href="a b.pdf">rules</a>`,
		"- [the form](https://a.test/f%281%29), us, [rules](a%20b.pdf)"},
	{"useless addresses", `<a href="mailto:a@b.test">a@b.test</a> <a href="javascript:x()">b</a><a href="https://a.test"></a>`, "a@b.test b"},
	{"navigation", `<nav><a href="https://a.test">a</a></nav><ul class="main-menu"><li><a href="https://b.test">b</a></ul>`, "a\n- b"},
	{"a linked heading", `<h1><a href="https://a.test">a</a></h1>b`, "a (https://a.test)\n\nb"},
	{"ticks", `<input type=checkbox checked>Yes <input type=radio>No <input value=Ann><input type=password value=x>`, "☒ Yes ☐ No Ann"},
	{"a choice", "<li>Risk: <select><option>Low<option selected>High<option>None</select> now", "- Risk: High now"},
	{"no choice", "<select><option>Low<option>High</select>", "Low High"},
	{"list numbers", "<ol type=a start=3><li>x<ol type=I><li value=4>y<li>z</ol><li>w</ol>", "c. x\nIV. y\nV. z\nd. w"},
	{"East Asian list numbers", `<ol start=12 style="list-style-type:simp-chinese-informal"><li>x</ol>`, "十二. x"},
	{"a reversed list", "<ol reversed><li>x<li>y</ol><ol reversed start=9><li>z<li>w</ol>", "2. x\n1. y\n9. z\n8. w"},
	{"row spans", "<table><tr><th>Site<th>Part<th>Count<tr><td rowspan=2>York<td>Nut<td rowspan=0>4<tr><td>Bolt<tr><td>Bath<td>Pin</table>",
		"Site | Part | Count\nYork | Nut | 4\nYork | Bolt | 4\nBath | Pin | 4"},
	{"a row span ends with its group", "<table><tbody><tr><td rowspan=9>a<td>b<tbody><tr><td>c<td>d</table>", "a | b\nc | d"},
	{"column spans", "<table><caption>Fees</caption><tr><td colspan=2>a<td>b<tr><td>c<td>d<td>e</table>", "Fees\n\na | | b\nc | d | e"},
	{"three header rows", "<table><tr><th rowspan=3>Item<th colspan=3>Sales<tr><th colspan=2>2023<th rowspan=2>2024<tr><th>H1<th>H2" +
		"<tr><th>Fig<td>&nbsp;<td>2<td>3</table>",
		"Item | Sales\nItem | 2023 | | 2024\nItem | H1 | H2 | 2024\nItem: Fig | Sales 2023 H2: 2 | Sales 2024: 3"},
	{"a second header", "<table><tr><th>A<th>B<tr><td>1<td>2<tr><th>C<th>D<th>E<tr><td>3<td><td>4</table>", "A | B\n1 | 2\nC | D | E\nC: 3 | E: 4"},
	{"a bold header", "<table><tr><td><b>Fig</b><td><b>Kiwi</b><td><b>Plum</b><tr><td>ripe<td><td>sour</table>", "Fig | Kiwi | Plum\nFig: ripe | Plum: sour"},
	{"row headers", "<table><tr><th>Owner<td>Ann<td>Bo<tr><th>Age<td><td>4</table>", "Owner | Ann | Bo\nAge | | 4"},
	{"a nested table", "<table><tr><th>A<th>B<tr><td><table><tr><td>1<td>2<tr><td>3<td>4</table><td>5</table>", "A | B\n[1, 2; 3, 4] | 5"},
	{"a layout table", "<table><tr><td>Menu<td><p>Intro<table><tr><td>a<td>1<tr><td>b<td>2</table></table>", "Menu\n\nIntro\n\na | 1\nb | 2"},
	{"a stray end tag", "<div><table><tr><td>a</div><td>b</table>", "a | b"},
	{"unclosed tags", strings.Repeat("<font>", 1000) + "<table><tr><td>1<sup>2</sup><td>b", "1² | b"},
}

func TestHTMLContent(t *testing.T) {
	for _, c := range htmlCases {
		t.Run(c.description, func(t *testing.T) {
			for name, data := range map[string][]byte{"a.html": []byte(c.source), "a.epub": extracttest.BuildEPUB(c.source)} {
				if actual := joinPageText(mustExtract(t, extractor, name, data).Pages); actual != c.expected {
					t.Errorf("%s:\n  actual %q\nexpected %q", name, actual, c.expected)
				}
			}
		})
	}
}

func TestEPUBStyleSheet(t *testing.T) {
	parts := extracttest.NewBookParts(`10<span class="up">6</span>`)
	parts["book/a.css"] = ".up { vertical-align: super }"
	parts["book/index.opf"] = strings.Replace(parts["book/index.opf"], "<manifest>", `<manifest><item id="s" href="a.css" media-type="text/css"/>`, 1)
	assertHasLine(t, extractAsFormat(t, "epub", parts.Zip()), "10⁶")
}

func TestHeadingsInLayoutTablesStartSections(t *testing.T) {
	assertPages(t, extractAsFormat(t, "html", []byte("<table><tr><td><h1>A</h1>one<td><h1>B</h1>two</table>")),
		extract.Page{Text: "A\n\none", Locator: "A"}, extract.Page{Text: "B\n\ntwo", Locator: "B"})
}

func TestLinkAddressesAreBounded(t *testing.T) {
	doc := extractAsFormat(t, "html", []byte(repeatNumbered(`<p><a href="https://a.test/`+strings.Repeat("x", 200)+`#">item #</a>`, 1000)))
	if text := joinPageText(doc.Pages); len(text) > 30_000 || !strings.HasSuffix(text, "item 1000") || len(doc.Notes) != 1 {
		t.Errorf("%d bytes, with notes %q", len(text), doc.Notes)
	}
}

func TestRowSpansCountTowardMemoryLimit(t *testing.T) {
	source := "<table><tr>" + strings.Repeat("<td rowspan=0>a", 5000) + strings.Repeat("<tr><td>b", 5000)
	_, err := extract.New(extract.Config{MaxMemory: 16 << 20}).Extract(t.Context(), "a.html", []byte(source))
	assertErrorKind(t, err, apperr.TooLarge, "ROOST_PARSE_MEMORY")
}

func TestLongMarkupTablesAreLabelled(t *testing.T) {
	const line = "Fruit: fig 90 | 7: a\\|b"
	htmlTable := "<table><tr><th>Fruit<th>7" + repeatNumbered("<tr><td>fig #<td>a|b", 99) + "</table>"
	pipeTable := "| Fruit | 7 |\n|:--|--:|\n" + repeatNumbered("| fig # | a\\|b |\n", 99)
	assertHasLine(t, mustExtract(t, extractor, "a.html", []byte(htmlTable)), line)
	assertHasLine(t, mustExtract(t, extractor, "a.md", []byte("Intro\n\n"+htmlTable+"\n\nEnd")), line)
	assertHasLine(t, mustExtract(t, extractor, "a.md", []byte("Intro\n"+pipeTable+"\nEnd")), line)
	for _, unchanged := range []string{"```\n" + pipeTable + "```\n", "| a | b |\n|---|---|\n| 1 | 2 |\n"} {
		assertPages(t, mustExtract(t, extractor, "a.md", []byte(unchanged)), extract.Page{Text: unchanged})
	}
}

func TestDataURIsAreOmitted(t *testing.T) {
	payload := strings.Repeat("iVBO+w0/", 10)
	for _, c := range []struct{ name, source, expected string }{
		{"a.md", "![pump](data:image/png;base64," + payload + "==) Restart", "![pump](data:image/png;base64,…) Restart"},
		{"a.md", "[a]: data:image/png;base64," + payload + "\nRestart it", "[a]: data:image/png;base64,…\nRestart it"},
		{"a.md", "![](data:image/png;base64," + payload + "\n" + payload + "\nAA)", "![](data:image/png;base64,…)"},
		{"a.md", "![](data:image/svg+xml," + strings.Repeat("%3Csvg", 20) + ")", "![](data:image/svg+xml,…)"},
		{"a.md", "`data:text/plain;base64,aGk=`", "`data:text/plain;base64,aGk=`"},
		{"a.html", `<img src="data:image/png;base64,` + payload + `" alt=pump><pre>data:;base64,` + payload + "</pre>", "pump\n\ndata:;base64,…"},
		{"a.json", `["data:image\/png;base64,` + strings.ReplaceAll(payload, "/", `\/`) + `"]`, `["data:image\/png;base64,…"]`},
	} {
		assertPages(t, mustExtract(t, extractor, c.name, []byte(c.source)), extract.Page{Text: c.expected})
	}
}

func assertRendersHTML(t *testing.T, source string) {
	t.Helper()
	doc, err := extract.HTML([]byte(source), "")
	if assertInvariants(t, doc, err); err == nil && strings.ContainsAny(joinPageText(doc.Pages), "\x01\x02\x03") {
		t.Fatalf("%s left an internal mark in %q", source, doc.Pages)
	}
}

func FuzzHTML(f *testing.F) {
	for _, c := range htmlCases {
		f.Add(c.source[:min(len(c.source), 400)])
	}
	f.Fuzz(assertRendersHTML)
}

// FuzzHTMLNesting maps each byte to a tag or a text, since byte mutations rarely produce misnested elements.
func FuzzHTMLNesting(f *testing.F) {
	tokens := []string{"a", "1", " é ", "b", "2", "<br>", "<input type=radio>"}
	for _, tag := range []string{
		"table", "tr", "td", "td rowspan=2", "th colspan=2", "thead", "caption", "h1", "h2", "p", "pre", "ol reversed", "li", "b",
		"sup", "s", "a href=http://a", "a", "select", "option selected", "template", "mfrac",
	} {
		tokens = append(tokens, "<"+tag+">", "<"+tag+">", "</"+strings.Fields(tag)[0]+">")
	}
	f.Add([]byte("The quick brown fox jumps over the lazy dog"))
	f.Fuzz(func(t *testing.T, indexes []byte) {
		var source strings.Builder
		for _, index := range indexes {
			source.WriteString(tokens[int(index)%len(tokens)])
		}
		assertRendersHTML(t, source.String())
	})
}

func TestCSSMatchingIsBounded(t *testing.T) {
	page := "<style>" + strings.Repeat(".a .b{text-decoration:line-through}", 16) + "</style>" +
		strings.Repeat("<div>", 250) + strings.Repeat("<i class=b>x</i>", 6000)
	assertNoteSubstrings(t, mustExtract(t, extractor, "a.html", []byte(page)), "too complex")
}
