package extract

import (
	"maps"
	"slices"
	"strings"
)

// Table is a range of a CSV file or a sheet, with the cells as the file stores them.
type Table struct {
	Sheet       string   // empty in a CSV file
	Page        int      // the first page of its sheet
	Title       string   // the rows above the header
	ColumnNames []string // empty where the header has no name
	SkippedRows []int    // the numbers of the records whose fields cannot be assigned to columns

	columns []int // the sheet's column for each of ColumnNames
	rows    []row
}

// Cell is a value in a Table. The zero Cell is blank.
type Cell struct {
	Text     string // as displayed; a spreadsheet's date is in ISO 8601
	Number   string // the number that a spreadsheet stores, if any, in the syntax of strconv.ParseFloat
	IsStruck bool   // all of it is struck out
	IsRepeat bool   // the value is that of a merged cell that starts in an earlier row
}

// sourceCell holds what a cell's text omits. An empty Text means the cell's text.
type sourceCell struct {
	col int
	Cell
}

// RowCount returns the number of rows below the header.
func (t Table) RowCount() int { return len(t.rows) }

// GetRowNumber returns the sheet's number, from 1, of the row at rowIndex.
func (t Table) GetRowNumber(rowIndex int) int { return t.rows[rowIndex].number }

// GetCell returns a cell. A cell that is merged across columns is in the first of them.
func (t Table) GetCell(rowIndex, columnIndex int) (c Cell) {
	r, col := &t.rows[rowIndex], t.columns[columnIndex]
	i, found := r.findCell(col)
	if !found || r.cells[i].col != col {
		return c
	}
	if j, found := slices.BinarySearchFunc(r.sources, col, func(s sourceCell, col int) int { return s.col - col }); found {
		c = r.sources[j].Cell
	}
	if c.Text == "" {
		c.Text = unescapeSeparator(r.cells[i].text)
	} else if inner, ok := strings.CutPrefix(r.cells[i].text, "~~"); ok && !strings.HasPrefix(c.Text, "~~") {
		c.IsStruck = strings.Index(inner, "~~") == len(inner)-len("~~")
	}
	return c
}

func unescapeSeparator(text string) string { return strings.ReplaceAll(text, `\|`, "|") }

// addSheetTables adds the tables among rows to the document. It must precede the addTable call for rows.
func (r *documentParser) addSheetTables(sheet string, rows []row) {
	for _, current := range rows {
		slices.SortStableFunc(current.sources, func(a, b sourceCell) int { return a.col - b.col })
	}
	for len(rows) > 0 && r.canContinue() {
		header, bodyStart := findHeader(rows)
		end := findTableEnd(rows, header, bodyStart)
		for _, block := range splitAdjacentTables(rows[:end]) {
			table := buildTable(block)
			table.Sheet, table.Page = sheet, len(r.doc.Pages)+1
			if i := len(r.doc.Tables) - 1; i >= 0 && table.isContinuationOf(r.doc.Tables[i]) {
				previous := &r.doc.Tables[i]
				previous.rows, previous.SkippedRows = append(previous.rows, table.rows...), append(previous.SkippedRows, table.SkippedRows...)
			} else if len(table.rows) > 0 {
				r.doc.Tables = append(r.doc.Tables, table)
			}
		}
		rows = rows[end:]
	}
}

// isContinuationOf reports whether t only repeats the header of previous, as after a page break.
func (t Table) isContinuationOf(previous Table) bool {
	return t.Title == "" && t.Sheet == previous.Sheet && slices.Equal(t.columns, previous.columns) && slices.Equal(t.ColumnNames, previous.ColumnNames)
}

// isFirstRowHeader accepts the headers that findHeader does not: that of a single column or of no data, one in which
// a few names look like values, such as 100m, and any plausible first record of a CSV file, where a header is the convention.
func isFirstRowHeader(rows []row) bool {
	isValueOrKey := func(c cell) bool { return isValue(c.text) || strings.HasSuffix(c.text, ":") }
	if first := rows[0]; first.fieldCount == len(first.cells) && isHeader(first, rows[1:min(len(rows), sampleRows)]) &&
		!slices.ContainsFunc(first.cells, isValueOrKey) {
		return true
	}
	valueCount, textOverValueCount := 0, 0
	for _, c := range rows[0].cells {
		if isValue(c.text) {
			valueCount++
		} else if len(rows) > 1 && isValue(rows[1].getCellText(c.col)) {
			textOverValueCount++
		}
	}
	return valueCount == 0 && (len(rows) == 1 || len(listUsedColumns(rows)) == 1) || valueCount > 0 && textOverValueCount > valueCount
}

// listUsedColumns returns the columns in which a cell of rows starts, in ascending order.
func listUsedColumns(rows ...[]row) []int {
	used := map[int]bool{}
	for _, group := range rows {
		for _, r := range group {
			for _, c := range r.cells {
				used[c.col] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(used))
}

// splitAdjacentTables splits rows at each empty column that separates tables of different lengths. Otherwise an empty
// column is only spacing within one table.
func splitAdjacentTables(rows []row) (blocks [][]row) {
	const maxGapsTested = 16
	columns, start, gapCount := listUsedColumns(rows), 0, 0
	for i := 2; i+2 <= len(columns) && gapCount < maxGapsTested; i++ {
		if columns[i] == columns[i-1]+1 || i-start < 2 {
			continue
		}
		gapCount++
		var left, right []row
		for _, r := range rows {
			leftPart, rightPart := r, r
			index, _ := r.findCell(columns[i])
			if leftPart.cells, rightPart.cells = r.cells[:index], r.cells[index:]; index > 0 {
				left = append(left, leftPart)
			}
			if index < len(r.cells) {
				right = append(right, rightPart)
			}
		}
		isSeparate := len(left) > 1 && len(right) > 1 && left[len(left)-1].number != right[len(right)-1].number &&
			right[len(right)-1].number-right[0].number < len(right)+1 && !isValue(right[len(right)-1].cells[0].text)
		if header, _ := findHeader(right); isSeparate && header.cells != nil {
			blocks, rows, start = append(blocks, left), right, i
		}
	}
	return append(blocks, rows)
}

// buildTable finds the header of rows, which are one table.
func buildTable(rows []row) (table Table) {
	header, bodyStart := findHeader(rows)
	if header.cells == nil && isFirstRowHeader(rows) {
		header, bodyStart = rows[0], 1
	}
	headerStart := max(bodyStart-1, 0)
	if header.cells != nil {
		header, headerStart, bodyStart = combineHeaderRows(rows, header, bodyStart)
	} else if slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) > 1 }) {
		for len(rows[bodyStart].cells) == 1 && rows[bodyStart].fieldCount != malformedRecord && !isValue(rows[bodyStart].cells[0].text) {
			bodyStart++
		}
		headerStart = bodyStart
	}
	var titles []string
	for _, r := range rows[:headerStart] {
		titles = append(titles, r.formatUnlabelled(r.cells[0].col))
	}
	table.Title = normalizeTitle(strings.Join(titles, "; "))
	for _, r := range rows[bodyStart:] {
		switch {
		case r.fieldCount == malformedRecord, header.fieldCount > 0 && r.getEndColumn() > header.fieldCount:
			table.SkippedRows = append(table.SkippedRows, r.number)
		case header.cells != nil && len(r.cells) > 1 && slices.Equal(r.cells, rows[bodyStart-1].cells): // a repeated header
		default:
			table.rows = append(table.rows, r)
		}
	}
	table.columns = listUsedColumns(table.rows, []row{header})
	for _, col := range table.columns {
		name := header.getCellText(col)
		if name != "" && bodyStart-headerStart == 1 { // findHeader truncates long names
			name = rows[headerStart].getCellText(col)
		}
		table.ColumnNames = append(table.ColumnNames, unescapeSeparator(name))
	}
	return table
}

// combineHeaderRows extends header to two rows where no merged cell marks them, as in a CSV file. It returns the names
// and the range of rows that they come from.
func combineHeaderRows(rows []row, header row, bodyStart int) (names row, start, end int) {
	last := rows[bodyStart-1]
	hasValue := func(r row) bool {
		return slices.ContainsFunc(r.cells, func(c cell) bool { return isValue(c.text) && !isPeriod(c.text) })
	}
	isAmbiguous := func(r row) bool { // a name is missing or repeated
		distinct := map[string]bool{}
		for _, c := range r.cells {
			distinct[c.text] = true
		}
		return len(distinct) < max(r.getEndColumn(), rows[len(rows)-1].getEndColumn())-min(r.cells[0].col, rows[len(rows)-1].cells[0].col)
	}
	combineRows := func(groups, names row) row {
		groups.cells = slices.Clone(groups.cells)
		for i, c := range groups.cells { // a group extends to the next one
			if _, hasName := names.findCell(c.col); hasName && i+1 < len(groups.cells) {
				groups.cells[i].end = groups.cells[i+1].col
			} else if hasName {
				groups.cells[i].end = max(c.end, names.getEndColumn())
			}
		}
		return buildLabels(groups, names)
	}
	if bodyStart > 1 {
		above := rows[bodyStart-2]
		if !slices.Equal(header.cells, buildLabels(row{}, last).cells) {
			return header, bodyStart - 2, bodyStart
		}
		isGroupRow := len(above.cells) > 1 && !strings.HasSuffix(above.cells[0].text, ":")
		if above.number+1 == last.number && isGroupRow && !hasValue(above) && isAmbiguous(last) {
			return combineRows(above, last), bodyStart - 2, bodyStart
		}
	}
	if bodyStart+1 < len(rows) {
		next, below := rows[bodyStart], rows[bodyStart+1]
		startsBlank := next.cells[0].col > below.cells[0].col
		if next.number == last.number+1 && len(next.cells) > 1 && !slices.ContainsFunc(next.cells, func(c cell) bool { return isValue(c.text) }) &&
			hasTextOverValue(next, below) && (startsBlank || isAmbiguous(last)) {
			return combineRows(last, next), bodyStart - 1, bodyStart + 1
		}
	}
	return header, bodyStart - 1, bodyStart
}
