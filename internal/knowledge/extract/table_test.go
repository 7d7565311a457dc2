package extract_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

// repeatNumbered repeats a pattern, with each # as the number of the repeat.
func repeatNumbered(pattern string, n int) string {
	var out strings.Builder
	for i := 1; i <= n; i++ {
		out.WriteString(strings.ReplaceAll(pattern, "#", fmt.Sprint(i)))
	}
	return out.String()
}

func assertHasLine(t *testing.T, doc *extract.Document, line string) {
	t.Helper()
	if text := joinPageText(doc.Pages); !strings.Contains("\n"+text+"\n", "\n"+line+"\n") {
		t.Errorf("no line %q in\n%.400s\n…\n%s", line, text, text[max(0, len(text)-300):])
	}
}

func TestCSVValuesAreLabelledWithColumnNames(t *testing.T) {
	const header, labelledLine = "Item,Note,Price\n", "Item: fig 40 | Note: ripe | Price: 40"
	body := repeatNumbered("fig #,ripe,#\n", 50)
	withSeparator := func(comma string) string { return strings.ReplaceAll(header+body, ",", comma) }
	for _, c := range []struct{ description, name, data, line string }{
		{"commas", "a.csv", header + body, labelledLine},
		{"tabs with no name", "", withSeparator("\t"), labelledLine},
		{"bars", "a.txt", withSeparator("|"), labelledLine},
		{"a sep line", "a.csv", "sep=;\r\n" + withSeparator(";"), labelledLine},
		{"decimal commas", "a.csv", "Item;Price\n" + repeatNumbered("fig;#,5\n", 50), "Item: fig | Price: 40,5"},
		{"titles", "a.csv", "Fruit,,\nPrepared by,Sales\n\n" + header + body, labelledLine},
		{"a wide title", "a.csv", "By,Sales\n\nItem,Price\n" + repeatNumbered("fig,#\n", 50), "Item: fig | Price: 40"},
		{"empty rows", "a.csv", header + ",,\n" + repeatNumbered("fig #,ripe,#\n\n", 50), labelledLine},
		{"a quoted newline", "a.csv", header + body + "kiwi,\"a,\nb\",2", "Item: kiwi | Note: a, b | Price: 2"},
		{"an empty value", "a.csv", header + body + "kiwi,,2", "Item: kiwi | Price: 2"},
		{"a value like its name", "a.csv", header + "Item,x,1\n" + body, labelledLine},
		{"inches", "a.csv", header + `5" pipe,new,2` + "\n" + body, `Item: 5" pipe | Note: new | Price: 2`},
		{"after an open quote", "a.csv", header + "\"kiwi,new,2\n" + body, labelledLine},
		{"an open quote", "a.csv", header + "\"kiwi,new,2\n" + body, `"kiwi,new,2`},
		{"a stray comma", "a.csv", header + body + "kiwi,big,green,2", "kiwi | big | green | 2"},
		{"an unnamed column", "a.csv", ",Note,Price\n" + body, "column 1: fig 40 | Note: ripe | Price: 40"},
		{"years", "a.csv", "Item,2023,2024\n" + repeatNumbered("fig,#,2\n", 50), "Item: fig | 2023: 40 | 2024: 2"},
		{"a second table", "a.csv", header + body + "\nStaff\nName,Desk,Age\n" + repeatNumbered("clerk,east,#\n", 50),
			"Name: clerk | Desk: east | Age: 40"},
		{"a remark", "a.csv", header + body + "\nPrices may change", "Prices may change"},
		{"no header", "a.csv", body, "fig 40 | ripe | 40"},
		{"no header, and only words", "a.csv", repeatNumbered("fig #,ripe\n", 50), "fig 40 | ripe"},
		{"a doubtful header", "a.csv", "Item,1,2\n" + repeatNumbered("fig,#,2\n", 50), "[first row: Item | 1 | 2]"},
		{"a small table", "a.csv", "Item,Fig\nColour,Green", "Colour | Green"},
		{"one column", "a.csv", "Quote\n" + repeatNumbered("yes #\n", 9) + "well, no", "well, no"},
		{"prose", "a.txt", repeatNumbered("Well, it is #, then\n", 50), "Well, it is 40, then"},
	} {
		t.Run(c.description, func(t *testing.T) {
			assertHasLine(t, mustExtract(t, extractor, c.name, []byte(c.data)), c.line)
		})
	}
}

func TestLongTablesOfEveryFormat(t *testing.T) {
	const line = "Item: fig | Price: 1500"
	buildRow := func(a, b string) string {
		return "<tr><tc>" + buildParagraph("", a) + "</tc><tc>" + buildParagraph("", b) + "</tc></tr>"
	}
	assertHasLine(t, extractAsFormat(t, "docx", extracttest.NewWordParts(
		"<tbl>"+buildRow("Item", "Price")+repeatNumbered(buildRow("fig", "#"), 2000)+"</tbl>").Zip()), line)

	rows := [][]string{{"Item", "Price"}}
	for i := range 2000 {
		rows = append(rows, []string{"fig", fmt.Sprint(i + 1)})
	}
	for prefix, doc := range map[string]*extract.Document{
		"Fruit,": extractAsFormat(t, "xlsx", extracttest.BuildXLSX("Fruit", rows...)),
		"":       extractAsFormat(t, "csv", []byte("Item,Price\n"+repeatNumbered("fig,#\n", 2000))),
	} {
		assertHasLine(t, doc, line)
		first := 1
		for _, page := range doc.Pages {
			last := first + strings.Count(page.Text, "\n") - 1
			if expected := strings.TrimSpace(fmt.Sprintf("%s rows %d–%d", prefix, first, last)); page.Locator != expected {
				t.Errorf("locator %q, expected %q", page.Locator, expected)
			}
			first = last + 1
		}
	}
}

func TestMergedHeader(t *testing.T) {
	text := func(ref, s string) string { return `<c r="` + ref + `" t="str"><v>` + s + "</v></c>" }
	parts := extracttest.NewSheetParts("S", "<row>"+text("A1", "Item")+text("B1", "Spring")+"</row><row>"+
		text("B2", "Units")+text("C2", "Price")+"</row>"+
		repeatNumbered(`<row><c t="str"><v>fig</v></c><c><v>#</v></c><c><v>2</v></c></row>`, 50)+
		`<mergeCell ref="A1:A2"/><mergeCell ref="B1:C1"/>`)
	assertHasLine(t, extractAsFormat(t, "xlsx", parts.Zip()), "Item: fig | Spring Units: 40 | Spring Price: 2")
}

func TestLongColumnNamesAreTruncated(t *testing.T) {
	long := strings.Repeat("question ", 1000)
	doc := mustExtract(t, extractor, "a.csv", []byte(long+"one,"+long+"two\n"+repeatNumbered("#,2\n", 1000)))
	if text := joinPageText(doc.Pages); len(text) > 200_000 || !strings.HasSuffix(text, "question two: 2\n") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-200:])
	}
}

func TestJSON(t *testing.T) {
	assertPages(t, extractAsFormat(t, "json", []byte(`{"a": "caf\u00e9 \ud83d\ude00 \\u00e9 \u0022\n"}`)),
		extract.Page{Text: `{"a": "café 😀 \\u00e9 \u0022\n"}`})
	extractAsFormat(t, "json", []byte("{\"a\": 1}\n{\"a\": 2}\n"))
	extractAsFormat(t, "text", []byte("[section]\nkey=1"))

	minified := extractAsFormat(t, "json", []byte("["+strings.Repeat("1,", 10_000)+"1]"))
	if actual := minified.Pages[1].Locator; actual != "line 1, from character 16385" {
		t.Errorf("locator %q", actual)
	}
}
