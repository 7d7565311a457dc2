package extract

import (
	"strings"
	"testing"

	"roost/internal/knowledge/extract/pdf"
	"roost/internal/knowledge/extract/pdf/layout"
)

// buildTablePage returns a page with a title, a table whose first column starts at left, and a page number. The cells of
// each of lines are separated by "|".
func buildTablePage(left float32, headerCount int, lines ...string) pdf.Page {
	table := pdf.Table{FirstLine: 1, HeaderCount: headerCount}
	for _, line := range lines {
		var cells []pdf.Cell
		for text := range strings.SplitSeq(line, "|") {
			cells = append(cells, pdf.Cell{Text: text})
		}
		table.Rows = append(table.Rows, cells)
	}
	for range table.Rows[0] {
		table.Columns, left = append(table.Columns, layout.Extent{Left: left, Right: left + 40}), left+100
	}
	return pdf.Page{Text: "Title\n" + strings.Join(lines, "\n") + "\n7", Tables: []pdf.Table{table}}
}

func TestPDFTableHeaderContinuesOnNextPage(t *testing.T) {
	for name, c := range map[string]struct {
		next     pdf.Page
		expected string
	}{
		"same columns":    {buildTablePage(0, 0, "Mill||75.50"), "Payee | Out | In\nPayee: Mill | In: 75.50"},
		"repeated header": {buildTablePage(0, 0, "Payee|Out|In", "Mill||75.50"), "Payee | Out | In\nPayee: Mill | In: 75.50"},
		"new header":      {buildTablePage(0, 1, "Town|Homes|Shops", "Alder||14"), "Town | Homes | Shops\nTown: Alder | Shops: 14"},
		"other columns":   {buildTablePage(50, 0, "Mill||75.50"), "Mill | | 75.50"},
	} {
		t.Run(name, func(t *testing.T) {
			var formatter pdfTableFormatter
			formatter.formatPage(buildTablePage(0, 1, "Payee|Out|In", "Orchard|40.00|"))
			if actual := formatter.formatPage(c.next); actual != "Title\n"+c.expected+"\n7" {
				t.Error(actual)
			}
		})
	}
}

func TestPDFTableMergedCells(t *testing.T) {
	page := buildTablePage(0, 2, "|Spring|", "|Sown|Reaped", "Grain:||", "Rye.......|8|", "||9")
	rows := page.Tables[0].Rows
	rows[0][1].ColumnSpan, rows[3][0].RowSpan = 2, 2
	expected := "Title\n| Spring\n| Sown | Reaped\nGrain:\nRye | Spring Sown: 8\nRye | Spring Reaped: 9\n7"
	if actual := new(pdfTableFormatter).formatPage(page); actual != expected {
		t.Error(actual)
	}
}

func TestCountRecords(t *testing.T) {
	for expected, cells := range map[int][][]string{
		1: {{"Cost of", "sales"}, {"140"}},
		2: {{"Iron", "Zinc"}, nil, {"14 mg", "7 mg"}},
	} {
		if actual := countRecords(cells); actual != expected {
			t.Errorf("counted %d records in %q", actual, cells)
		}
	}
}

func TestScannedTableHasColumnNames(t *testing.T) {
	var words []layout.Word
	table := layout.Table{Columns: make([]layout.Extent, 3), HeaderCount: 1}
	for _, texts := range [][]string{{"Payee", "In", "Out"}, {"Acme Borel", "", "310.00 86.10[?]"}} {
		cells := make([]layout.Cell, len(texts))
		for i, text := range texts {
			for line := range strings.FieldsSeq(text) {
				cells[i].Lines, words = append(cells[i].Lines, []int{len(words)}), append(words, layout.Word{Text: line})
			}
		}
		table.Rows = append(table.Rows, cells)
	}
	if actual := formatScannedTable(table, words); actual != "Payee | In | Out\nPayee: Acme | Out: 310.00\nPayee: Borel | Out: 86.10[?]" {
		t.Error(actual)
	}
}
