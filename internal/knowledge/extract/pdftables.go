package extract

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"roost/internal/knowledge/extract/pdf"
	"roost/internal/knowledge/extract/pdf/layout"
)

// maxMarginLines is the most lines, such as running headers and page numbers, between a table and the page's edge if the
// table continues on another page.
const maxMarginLines = 4

// trailingLeader matches a dot leader that has no space before it.
var trailingLeader = regexp.MustCompile(`\.{4,}$`)

// pdfTableFormatter formats the tables of consecutive pages. It stores the header of a table that ends a page.
type pdfTableFormatter struct {
	header  row
	columns []layout.Extent
}

// formatPage returns the text of page, with the lines of each table replaced by its formatted rows. page.Text must be
// normalized.
func (f *pdfTableFormatter) formatPage(page pdf.Page) string {
	previous := *f
	if *f = (pdfTableFormatter{}); len(page.Tables) == 0 {
		return page.Text
	}
	lines := strings.Split(page.Text, "\n")
	var output []string
	end := 0
	for i, table := range page.Tables {
		output, end = append(output, lines[end:table.FirstLine]...), table.FirstLine+len(table.Rows)
		rows, bodyStart := convertPDFRows(table)
		if len(rows) == 0 {
			continue
		}
		var header row
		for _, level := range rows[:bodyStart] {
			header = buildLabels(header, level)
		}
		if bodyStart == 0 && i == 0 && table.FirstLine <= maxMarginLines && slices.EqualFunc(table.Columns, previous.columns, layout.Extent.Overlaps) && previous.header.cells != nil {
			bodyStart = 1
			if slices.ContainsFunc(rows[0].cells, func(c cell) bool { return c.text == previous.header.getCellText(c.col) }) {
				header = buildLabels(row{}, rows[0]) // the page repeats the header
			} else {
				header = previous.header
				rows = slices.Insert(rows, 0, row{number: rows[0].number - 1, cells: header.cells})
			}
		}
		if len(lines)-end <= maxMarginLines {
			*f = pdfTableFormatter{header, table.Columns}
		}
		if header.cells == nil && slices.ContainsFunc(rows[0].cells, func(c cell) bool { return isValue(c.text) }) {
			for _, r := range rows { // writeTable would repeat the first row, which is data
				output = append(output, r.formatUnlabelled(0))
			}
			continue
		}
		writeTable(rows, header, bodyStart, func(_ int, line string) bool {
			output = append(output, strings.TrimPrefix(line, formatColumnName(0)+": ")) // row labels often have no column name
			return true
		})
	}
	return strings.Join(append(output, lines[end:]...), "\n")
}

// convertPDFRows returns the rows of table that have text, and how many of them are in its header. A vertically merged
// cell is repeated in each of its rows.
func convertPDFRows(table pdf.Table) (rows []row, headerCount int) {
	merged := make([]pdf.Cell, len(table.Columns)) // RowSpan counts the remaining rows
	number := 0
	for i, cells := range table.Rows {
		var r row
		for col, c := range cells {
			if c.Text = trailingLeader.ReplaceAllString(normalizePDFText(c.Text), ""); c.Text == "" && merged[col].RowSpan > 0 {
				c = merged[col]
			}
			r.addCell(col, max(c.ColumnSpan, 1), c.Text)
			merged[col] = pdf.Cell{Text: truncateMiddle(c.Text, maxRepeatBytes), ColumnSpan: c.ColumnSpan, RowSpan: c.RowSpan - 1}
		}
		if len(r.cells) == 0 {
			continue
		}
		if number++; len(r.cells) == 1 && r.cells[0].col == 0 {
			number++ // a section label is not labelled, like a remark after an empty row
		}
		if r.number = number; i < table.HeaderCount {
			headerCount++
		}
		rows = append(rows, r)
	}
	return rows, headerCount
}

// formatScannedTable is the ocr.TableFormatter that writes a table like one in a PDF's text layer.
func formatScannedTable(table layout.Table, words []layout.Word) string {
	converted := pdf.Table{Columns: table.Columns, HeaderCount: table.HeaderCount}
	for r, cells := range table.Rows {
		cellLines := make([][]string, len(cells))
		for i, c := range cells {
			for _, indexes := range c.Lines {
				var parts []string
				for _, index := range indexes {
					parts = append(parts, words[index].Text)
				}
				cellLines[i] = append(cellLines[i], strings.Join(parts, " "))
			}
		}
		recordCount := 1
		if r >= table.HeaderCount {
			recordCount = countRecords(cellLines)
		}
		for record := range recordCount {
			recordCells := make([]pdf.Cell, len(cells))
			for i, lines := range cellLines {
				lines = lines[record*len(lines)/recordCount : (record+1)*len(lines)/recordCount]
				recordCells[i] = pdf.Cell{Text: markLineEndHyphens(strings.Join(lines, "\n")), ColumnSpan: cells[i].ColumnSpan}
			}
			converted.Rows = append(converted.Rows, recordCells)
		}
	}
	placeholder := strings.Repeat("\n", len(converted.Rows)-1) // a line for each row
	return new(pdfTableFormatter).formatPage(pdf.Page{Text: placeholder, Tables: []pdf.Table{converted}})
}

// countRecords returns 1, unless the row of cells is several rows that imprecise word boxes made look like one: every
// filled cell has the same number of lines, and one has a number on each.
func countRecords(cells [][]string) int {
	lineCount, hasNumbers := 0, false
	lacksDigit := func(text string) bool { return !strings.ContainsFunc(text, unicode.IsDigit) }
	for _, lines := range cells {
		if len(lines) == 0 {
			continue
		} else if lineCount > 0 && len(lines) != lineCount {
			return 1
		}
		lineCount, hasNumbers = len(lines), hasNumbers || !slices.ContainsFunc(lines, lacksDigit)
	}
	if !hasNumbers {
		return 1
	}
	return lineCount
}
