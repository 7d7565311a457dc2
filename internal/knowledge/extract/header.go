package extract

import (
	"slices"
	"strings"
	"unicode"
)

const (
	sampleRows    = 40 // the number of leading rows that header detection examines
	maxHeaderRows = 6
)

// findHeader returns a table's column names, and the index of the first data row. Without a header, names has no cells.
// Only the first row that is about as wide as the table is a candidate: earlier rows are titles, and later rows are data.
func findHeader(rows []row) (names row, bodyStart int) {
	sample := rows[:min(len(rows), sampleRows)]
	for i := 2; i < len(sample); i++ {
		if len(sample[i-2].cells) > 1 && startsTable(sample, i, sample[i-1]) {
			sample = sample[:i]
		}
	}
	var widths, ends []int
	for _, r := range sample {
		if len(r.cells) > 1 {
			widths, ends = append(widths, r.countColumns()), append(ends, r.getEndColumn())
		}
	}
	for i, r := range sample {
		if len(r.cells) < 2 {
			continue
		}
		width, medianWidth := r.countColumns(), computeMedian(widths)
		if width*4 < medianWidth*3 && (r.getEndColumn() < computeMedian(ends) || width*2 < medianWidth) {
			continue
		}
		end := findHeaderEnd(sample, i)
		if end == i {
			break
		}
		start := i
		for start > 0 && end-start < maxHeaderRows && isGroupHeader(sample[start-1], sample[start], sample[end]) {
			start--
		}
		for _, level := range sample[start:end] {
			names = buildLabels(names, level)
		}
		return names, end
	}
	return row{}, 0
}

// findHeaderEnd returns the index of the row after the header that starts at rows[start], or start if there is no
// evidence of a header.
func findHeaderEnd(rows []row, start int) int {
	end := start
	for end < len(rows) && rows[end].isMarkedHeader && (end == start || !rows[end].isSectionTitle(rows[start])) {
		end++
	}
	if end == start || end == len(rows) || end-start > maxHeaderRows { // a mark on every row distinguishes none
		if end = start + 1; !isHeader(rows[start], rows[end:]) {
			return start
		}
	} else if end > start+1 {
		return end
	}
	r := rows[start]
	if r.countColumns() > len(r.cells) && end+1 < len(rows) && isSubheader(rows[end], r, rows[end+1:]) {
		return end + 1
	}
	if r.isMarkedHeader && !rows[end].isMarkedHeader || hasHeaderEvidence(r, rows[end:]) {
		return end
	}
	return start
}

func (r row) hasOnlyNames() bool {
	return !slices.ContainsFunc(r.cells, func(c cell) bool { return isValue(c.text) && !isPeriod(c.text) })
}

// isSectionTitle reports whether r is a single cell at the left edge of the table that other belongs to.
func (r row) isSectionTitle(other row) bool {
	return len(r.cells) == 1 && r.cells[0].col <= other.cells[0].col
}

// isGroupHeader reports whether r names groups of the columns of the header below it.
func isGroupHeader(r, below, body row) bool {
	if r.number+1 != below.number || r.isSectionTitle(body) || r.countColumns() == len(r.cells) {
		return false
	}
	return r.isMarkedHeader || r.cells[0].col > body.cells[0].col
}

func computeMedian(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r row) countColumns() (columns int) {
	for _, c := range r.cells {
		columns += c.end - c.col
	}
	return columns
}

// isHeader reports whether r could be the header of the rows below. A name is not a number or an address and, unless
// numbers follow, does not recur in its column. A year or date is a name only above a different kind of value.
func isHeader(r row, below []row) bool {
	if len(r.cells) < 2 || len(below) == 0 || r.fieldCount == malformedRecord || r.isMarkedData {
		return false
	}
	for _, c := range r.cells {
		if isValue(c.text) && (!isPeriod(c.text) || isColumnOf(below, c.col, isPeriod)) {
			return false
		}
	}
	if hasTextOverValue(r, below[0]) {
		return true
	}
	for _, other := range below {
		matchCount := 0
		for _, c := range r.cells {
			if other.getCellText(c.col) == c.text {
				matchCount++
			}
		}
		// A header may be repeated in full, and a vertically merged one repeats in the next row.
		if matchCount > 0 && matchCount < len(r.cells) && (other.number > r.number+1 || r.countColumns() == len(r.cells)) {
			return false
		}
	}
	return true
}

// isSubheader reports whether r divides the merged cells of the header above it.
func isSubheader(r, above row, below []row) bool {
	return r.number == above.number+1 && isHeader(r, below[:1]) && (hasTextOverValue(r, below[0]) ||
		r.cells[0].col > above.cells[0].col || r.cells[0] == above.cells[0]) &&
		(!above.isMarkedHeader || hasHeaderEvidence(r, below))
}

// buildLabels returns the names in header, each prefixed with its group name from groups, if any.
func buildLabels(groups, header row) row {
	names := row{number: header.number, fieldCount: header.fieldCount}
	for _, c := range header.cells {
		if group := groups.getCellText(c.col); group != "" && !strings.HasSuffix(" "+group, " "+c.text) {
			c.text = truncateMiddle(group, maxLabelBytes) + " " + c.text
		} else if group != "" {
			c.text = group
		}
		names.cells = append(names.cells, cell{c.col, c.end, truncateMiddle(c.text, maxLabelBytes)})
	}
	for _, c := range groups.cells {
		if i, covered := header.findCell(c.col); !covered && (i == len(header.cells) || header.cells[i].col >= c.end) {
			names.cells = append(names.cells, cell{c.col, c.end, truncateMiddle(c.text, maxLabelBytes)})
		}
	}
	slices.SortFunc(names.cells, func(a, b cell) int { return a.col - b.col })
	return names
}

// findTableEnd returns the index at which the next table of a sheet starts, or len(rows).
func findTableEnd(rows []row, names row, bodyStart int) int {
	for i := max(bodyStart, 1); i < len(rows); i++ {
		if startsTable(rows, i, names) {
			return i
		}
	}
	return len(rows)
}

// startsTable reports whether rows[i] is a marked header, or follows an empty row and is a header or its title. Data has
// empty rows too, so that header must have text where adjacent rows have numbers, or a different width from names.
func startsTable(rows []row, i int, names row) bool {
	above := rows[i-1]
	if rows[i].isMarkedHeader && !above.isMarkedHeader && isHeader(rows[i], rows[i+1:min(i+2, len(rows))]) {
		return true
	}
	if rows[i].number == above.number+1 {
		return false
	}
	const maxTitleRows = 3
	for end := i + maxTitleRows; i < min(end, len(rows)) && len(rows[i].cells) == 1; {
		i++
	}
	if i+1 >= len(rows) || rows[i+1].number != rows[i].number+1 || !isHeader(rows[i], rows[i+1:min(i+4, len(rows))]) {
		return false
	}
	r, below := rows[i], rows[i+1]
	return hasTextOverValue(r, below) || hasTextOverValue(r, above) ||
		names.cells != nil && r.getEndColumn() != names.getEndColumn() && r.getEndColumn() != above.getEndColumn() && r.getEndColumn() == below.getEndColumn()
}

func hasTextOverValue(r, other row) bool {
	return slices.ContainsFunc(r.cells, func(c cell) bool {
		return isValue(other.getCellText(c.col)) && (!isValue(c.text) || isPeriod(c.text) && !isPeriod(other.getCellText(c.col)))
	})
}

// isValue reports whether text is a number, a date, an address or a common missing-value marker.
func isValue(text string) bool {
	digits, letters := 0, 0
	for _, r := range text[:min(len(text), maxLabelBytes)] {
		if unicode.IsDigit(r) {
			digits++
		} else if unicode.IsLetter(r) {
			letters++
		}
	}
	switch text {
	case "-", "N/A", "n/a", "#N/A", "NA", "NULL", "null", "TBD", "TRUE", "FALSE", "true", "false":
		return true
	}
	return digits > 2*letters || strings.Contains(text, "://") ||
		strings.Index(text, "@") > 0 && !strings.Contains(text, " ") && strings.Contains(text, ".")
}
