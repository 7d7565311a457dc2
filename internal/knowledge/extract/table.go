package extract

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

const (
	smallTableBytes = 400 // up to this size, values are not labelled with column names
	maxLabelBytes   = 60  // of a repeated column name
	maxRepeatBytes  = 200 // of a repeated merged cell
	maxGap          = 12  // empty cells in a run that are written out
	cellCost        = 40  // bytes to account for a cell, beside its text
)

// cell is never empty. It covers the columns from col, counted from 0, up to end.
type cell struct {
	col, end int
	text     string
}

// row has at least one cell. A gap in the numbers stands for empty rows.
type row struct {
	number     int
	cells      []cell // by column
	fieldCount int    // of a CSV record, or malformedRecord
	// isMarkedHeader is set if the source says that the row names the columns: by markup, such as <th> or a repeating
	// header row, or by a format that the rows below lack. Consecutive marked rows form one header.
	isMarkedHeader bool
	emphasis       emphasis // that all the cells have
	isMarkedData   bool     // the source says that the row holds values, as a <th> followed by a <td> does

	sources []sourceCell // of a CSV record or a sheet's row
}

// malformedRecord is the fieldCount of a line that could not be split into fields.
const malformedRecord = -1

// addCell appends a cell unless it is blank.
func (r *row) addCell(col, span int, text string) {
	if strings.ContainsAny(text, "\n\t|") {
		text = strings.ReplaceAll(collapseWhitespace(text), "|", `\|`)
	}
	if text = strings.TrimSpace(text); text != "" {
		r.cells = append(r.cells, cell{col, col + span, text})
	}
}

// findCell returns the index of the cell that covers col, or else its insertion index.
func (r row) findCell(col int) (int, bool) {
	i, _ := slices.BinarySearchFunc(r.cells, col+1, func(c cell, end int) int { return c.end - end })
	return i, i < len(r.cells) && r.cells[i].col <= col
}

func (r row) getCellText(col int) string {
	if i, ok := r.findCell(col); ok {
		return r.cells[i].text
	}
	return ""
}

func (r row) getEndColumn() int { return r.cells[len(r.cells)-1].end }

// formatTables yields each row's number and its text. The rows may be several tables, one below the other.
func formatTables(rows []row) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for len(rows) > 0 {
			header, bodyStart := findHeader(rows)
			end := findTableEnd(rows, header, bodyStart)
			if !writeTable(rows[:end], header, bodyStart, yield) {
				return
			}
			rows = rows[end:]
		}
	}
}

// writeTable makes every chunk of a table self-contained, since search splits text anywhere. Each value under header is
// labelled with its column name, unless the table is small and has no empty cell. Without a header, the first row is
// repeated every few lines instead.
func writeTable(rows []row, header row, bodyStart int, yield func(int, string) bool) bool {
	startColumn, small := rows[0].cells[0].col, isSmallTable(rows)
	for _, r := range rows {
		startColumn = min(startColumn, r.cells[0].col)
	}
	isLabelled := header.cells != nil && (!small || slices.ContainsFunc(rows[bodyStart:], header.hasEmptyColumnIn))
	firstRowLabel, bytesSinceLabel := "", 0
	for i, r := range rows {
		var line string
		if isLabelled && i >= bodyStart && r.matchesHeader(header, rows[i-1]) {
			line = r.formatLabelled(header)
		} else {
			line = r.formatUnlabelled(startColumn)
		}
		switch bytesSinceLabel += len(line); {
		case small, header.cells != nil, r.isMarkedData: // such a row has its own name
		case firstRowLabel == "" && len(r.cells) > 1:
			firstRowLabel, bytesSinceLabel = "[first row: "+truncateMiddle(line, maxRepeatBytes)+"]\n", 0
		case bytesSinceLabel > maxRepeatBytes:
			line, bytesSinceLabel = firstRowLabel+line, 0
		}
		if !yield(r.number, line) {
			return false
		}
	}
	return true
}

func isSmallTable(rows []row) bool {
	size := 0
	for _, r := range rows {
		for _, c := range r.cells {
			if size += len(c.text) + len(" | "); size > smallTableBytes {
				return false
			}
		}
	}
	return true
}

// hasEmptyColumnIn reports whether a column that r names is empty in other, which is not a title or remark.
func (r row) hasEmptyColumnIn(other row) bool {
	return len(other.cells) > 1 && slices.ContainsFunc(r.cells, func(name cell) bool {
		i, _ := other.findCell(name.col)
		return i == len(other.cells) || other.cells[i].col >= name.end
	})
}

// matchesHeader is false for a standalone remark, and for a record whose fields an extra separator may have shifted.
func (r row) matchesHeader(header, previous row) bool {
	remark := len(r.cells) == 1 && (r.number > previous.number+1 || r.getEndColumn()-r.cells[0].col > 1 && r.isSectionTitle(header))
	return !remark && r.fieldCount != malformedRecord && (r.fieldCount <= header.fieldCount || r.getEndColumn() <= header.fieldCount)
}

func (r row) formatLabelled(header row) string {
	var line strings.Builder
	for i, c := range r.cells {
		if i > 0 {
			line.WriteString(" | ")
		}
		name, last := header.getCellText(c.col), header.getCellText(c.end-1)
		if name = cmp.Or(name, last); name == "" {
			name = formatColumnName(c.col)
		}
		line.WriteString(name)
		if last != name && last != "" {
			line.WriteString(" to " + last)
		}
		line.WriteString(": ")
		line.WriteString(c.text)
	}
	return line.String()
}

// formatUnlabelled returns the values from startColumn on, with one "|" per column so that positions are preserved.
func (r row) formatUnlabelled(startColumn int) string {
	var line strings.Builder
	for i, c := range r.cells {
		if i > 0 {
			line.WriteByte(' ')
		}
		if gap := c.col - startColumn; gap > maxGap {
			line.WriteString("| " + formatColumnName(c.col) + ": ")
		} else {
			line.WriteString(strings.Repeat("| ", max(gap, 0)))
		}
		line.WriteString(c.text)
		startColumn = c.col
	}
	return line.String()
}

func formatColumnName(col int) string { return "column " + strconv.Itoa(col+1) }

// truncateMiddle shortens text to about limit bytes. It preserves both ends, since long names often differ only at the end.
func truncateMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit*2/3], "") + "…" + strings.ToValidUTF8(text[len(text)-limit/3:], "")
}

// addTable appends rows as pages split at row boundaries. Each locator is prefix and a row range.
func (r *documentParser) addTable(prefix string, rows []row) {
	var (
		page        []byte
		first, last int
	)
	flush := func() {
		r.addSection(prefix+formatRange("row", first, last), string(page))
		page = page[:0]
	}
	for number, line := range formatTables(rows) {
		if len(page)+len(line) >= maxSectionBytes {
			flush()
		}
		if !r.canContinue() {
			return
		}
		if len(page) == 0 {
			first = number
		}
		page, last = append(append(page, line...), '\n'), number
	}
	flush()
}
