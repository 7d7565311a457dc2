package layout

import (
	"slices"
	"strings"
)

// addAlignedTable divides t.lines into a header and rows, and adds the table if it is plausible.
func (t *alignedTable) addAlignedTable() {
	t.refineColumns()
	bodyStart := t.countHeaderLines()
	t.mergeColumns(bodyStart)
	table := Table{Columns: t.columns, Rows: t.buildHeaderRows(bodyStart)}
	table.HeaderCount = len(table.Rows)
	table.Rows = append(table.Rows, t.buildBodyRows(bodyStart)...)
	for _, line := range t.lines {
		table.Words = append(table.Words, line.words...)
	}
	if t.isPlausible(table) {
		t.addTable(table)
	}
}

// hasAmount reports whether a phrase of line other than a leading label is a number, and not a year.
func (t *alignedTable) hasAmount(line *tableLine) bool {
	return slices.ContainsFunc(line.phrases, func(p phrase) bool { return p.kind == tokenNumber && p.Left > t.columns[0].Right })
}

// findTableEnd returns the number of lines in the first table of t.lines. A second one starts after a vertical gap, with
// names over the columns that have numbers.
func (t *alignedTable) findTableEnd() int {
	isNumeric := make([]bool, len(t.columns)+1)
	lastRow := -1
	for i := range t.lines {
		line := &t.lines[i]
		if t.hasAmount(line) {
			for _, p := range line.phrases {
				first, _ := t.findColumns(p.Extent)
				isNumeric[first] = first > 0 && p.kind.isValue()
			}
			lastRow = i
			continue
		}
		nameCount := 0
		for _, p := range line.phrases {
			if first, last := t.findColumns(p.Extent); first > 0 && p.kind != tokenMissing && slices.Contains(isNumeric[first:max(first, last+1)], true) {
				nameCount++
			}
		}
		if lastRow < 0 || nameCount == 0 {
			continue
		}
		isBold := len(line.phrases) > 1 && t.areBold(line.words[1:]) && !t.areBold(t.lines[lastRow].words[len(t.lines[lastRow].words)-1:])
		if nameCount == 1 && len(line.phrases) > 2 && !isBold {
			continue
		}
		// The first table ends at the first wide gap or bold line after its last row.
		for end := lastRow + 1; end <= min(i, lastRow+maxWrappedLines); end++ {
			if isBold && (end == i || t.areBold(t.lines[end].words)) ||
				t.getLineGap(end) > t.getLineGap(max(lastRow, 1))+0.45 || t.getLineGap(end) > 1.2 && t.areBold(t.lines[end].words) {
				return end
			}
		}
	}
	return len(t.lines)
}

// getLineGap returns the space above the line at index i, in line heights. It is negative if the lines overlap.
func (t *alignedTable) getLineGap(i int) float32 {
	return (t.lines[i].top - t.lines[i-1].bottom) / t.lines[i].getHeight()
}

// buildBodyRows joins the lines from start on into rows.
func (t *alignedTable) buildBodyRows(start int) (rows [][]Cell) {
	rowGap, hasRowRules := t.measureRowGap(start), t.hasRowRules(start)
	hasValue := make([]bool, len(t.columns)) // in the current row
	isDrawnByCell := t.isDrawnByCell(start)
	for i := start; i < len(t.lines); i++ {
		line := &t.lines[i]
		if len(line.phrases) == 0 {
			continue
		}
		repeatsValue := slices.ContainsFunc(line.phrases, func(p phrase) bool { return p.kind.isValue() && hasValue[p.first] })
		var isNewRow bool
		switch {
		case len(rows) == 0 || repeatsValue || t.isRuledAbove(i) || len(t.lines[i-1].phrases) == 0:
			isNewRow = true
		case isDrawnByCell && continuesCells(line, rows[len(rows)-1]):
		case isDrawnAfterRow(line, rows[len(rows)-1]) && !t.completesWord(line, rows[len(rows)-1]) && (isDrawnByCell || t.isUnwrappedRow(line, rows[len(rows)-1])):
			isNewRow = true
		case t.getLineGap(i) < -0.35:
		case t.isSectionLine(i-1) && !slices.ContainsFunc(rows[len(rows)-1][1:], func(c Cell) bool { return len(c.Lines) > 0 }):
			isNewRow = true
		case t.getLineGap(i) < rowGap-0.13 && (t.getLineGap(i) < rowGap-0.3 || !t.isCompleteRow(line)):
		case hasRowRules:
			isNewRow = t.getLineGap(i) > 0.6
		default:
			isNewRow = !t.continuesRow(i, rows[len(rows)-1], slices.Contains(hasValue, true))
		}
		if isNewRow {
			rows = append(rows, make([]Cell, len(t.columns)))
			clear(hasValue)
		}
		for _, p := range line.phrases {
			row := rows[len(rows)-1]
			hasValue[p.first] = p.kind.isValue() && len(row[p.first].Lines) == 0
			addPhraseToRow(row, p)
		}
	}
	return rows
}

// isDrawnByCell reports whether the lines from start on are drawn row by row, with each wrapped cell in one piece. The
// drawing order then shows where a row starts. Most producers draw that way.
func (t *alignedTable) isDrawnByCell(start int) bool {
	var hasWrappedCell, hasRowStart bool
	for i := start + 1; i < len(t.lines); i++ {
		upper, lower := t.lines[i-1].phrases, t.lines[i].phrases
		if len(upper) < 2 || len(lower) == 0 {
			continue
		}
		hasWrappedCell = hasWrappedCell || slices.ContainsFunc(upper[:len(upper)-1], func(p phrase) bool {
			return p.first == lower[0].first && slices.Max(p.words)+1 == slices.Min(lower[0].words)
		})
		hasRowStart = hasRowStart || len(lower) > 1 && lower[0].first == 0 && slices.Min(t.lines[i].words) > slices.Max(t.lines[i-1].words)
	}
	return hasWrappedCell && hasRowStart
}

// findLastWord returns the highest word index in cells, or -1 if they are empty.
func findLastWord(cells []Cell) int {
	last := -1
	for _, cell := range cells {
		if len(cell.Lines) > 0 {
			last = max(last, slices.Max(cell.Lines[len(cell.Lines)-1]))
		}
	}
	return last
}

// continuesCells reports whether each phrase of line is drawn directly after its cell in row, and one before a later cell.
func continuesCells(line *tableLine, row []Cell) bool {
	return slices.Min(line.words) < findLastWord(row) && !slices.ContainsFunc(line.phrases, func(p phrase) bool {
		return p.kind.isValue() || len(row[p.first].Lines) == 0 || findLastWord(row[p.first:p.first+1])+1 != slices.Min(p.words)
	})
}

// isDrawnAfterRow reports whether line has several phrases, and returns to an earlier column after all of row is drawn.
func isDrawnAfterRow(line *tableLine, row []Cell) bool {
	return len(line.phrases) > 1 && findLastWord(row[line.phrases[0].first+1:]) >= 0 && slices.Min(line.words) > findLastWord(row)
}

// completesWord reports whether a phrase of line is below a cell of row that ends with a hyphen.
func (t *alignedTable) completesWord(line *tableLine, row []Cell) bool {
	return slices.ContainsFunc(line.phrases, func(p phrase) bool {
		cell := row[p.first].Lines
		return len(cell) > 0 && t.endsWithHyphen(cell[len(cell)-1])
	})
}

// isUnwrappedRow reports whether line fills most columns, and one of the cells above it in row is too short to have wrapped.
func (t *alignedTable) isUnwrappedRow(line *tableLine, row []Cell) bool {
	return 2*len(line.phrases) >= len(t.columns) && slices.ContainsFunc(line.phrases, func(p phrase) bool {
		cell := row[p.first].Lines
		return len(cell) > 0 && (len(cell[len(cell)-1]) == 1 || !t.mayWrap(t.newPhrase(cell[len(cell)-1]), p))
	})
}

// mayWrap reports whether the first word of p does not fit after above, the previous line of its column.
func (t *alignedTable) mayWrap(above, p phrase) bool {
	word := t.words[p.words[0]]
	return above.getWidth()+word.Right-word.Left+t.getEm(p.words[0]) > 0.9*t.columns[p.first].getWidth()
}

// isCompleteRow reports whether line has a phrase in every column, and none starts in lower case.
func (t *alignedTable) isCompleteRow(line *tableLine) bool {
	return len(line.phrases) == len(t.columns) && !t.hasAmount(line) &&
		!slices.ContainsFunc(line.phrases, func(p phrase) bool { return hasLowercaseInitial(t.words[p.words[0]].Text) })
}

// addPhraseToRow appends p to its cell, and shortens spans so that no two cells overlap.
func addPhraseToRow(row []Cell, p phrase) {
	row[p.first].Lines = append(row[p.first].Lines, p.words)
	row[p.first].ColumnSpan = max(row[p.first].ColumnSpan, p.last-p.first+1)
	next := len(row)
	for c := len(row) - 1; c >= 0; c-- {
		if len(row[c].Lines) > 0 {
			row[c].ColumnSpan, next = min(row[c].ColumnSpan, next-c), c
		}
	}
}

// measureRowGap returns the usual space between two rows, in line heights. The lines of a wrapped cell are closer, unless
// the cells have no padding.
func (t *alignedTable) measureRowGap(start int) float32 {
	isRecord := t.hasAmount
	if !slices.ContainsFunc(t.lines[start:], func(line tableLine) bool { return t.hasAmount(&line) }) {
		isRecord = func(line *tableLine) bool {
			return len(line.phrases) > 0 && line.phrases[0].first == 0 && (len(line.phrases) == len(t.columns) || !hasLowercaseInitial(t.words[line.words[0]].Text))
		}
	}
	var gaps []float32 // the widest between each two records
	widest, hasRecord := float32(-1), false
	for i := start; i < len(t.lines); i++ {
		if hasRecord {
			widest = max(widest, t.getLineGap(i))
		}
		if isRecord(&t.lines[i]) {
			if hasRecord {
				gaps = append(gaps, widest)
			}
			widest, hasRecord = -1, true
		}
	}
	if len(gaps) == 0 {
		return -0.2
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/3]
}

// hasRowRules reports whether rules or shading separate most of the rows from start on.
func (t *alignedTable) hasRowRules(start int) bool {
	ruleCount, amountCount := 0, 0
	for i := start + 1; i < len(t.lines); i++ {
		if t.isRuledAbove(i) {
			ruleCount++
		}
		if t.hasAmount(&t.lines[i]) {
			amountCount++
		}
	}
	return ruleCount >= 2 && 4*ruleCount >= 3*amountCount && (amountCount > 0 || 5*ruleCount >= len(t.lines)-start)
}

// isSectionLine reports whether the line at index i is a label for the rows below it, such as "Current assets:".
func (t *alignedTable) isSectionLine(i int) bool {
	line := &t.lines[i]
	if len(line.phrases) != 1 || line.phrases[0].first > 0 {
		return false
	}
	if strings.HasSuffix(t.words[line.words[len(line.words)-1]].Text, ":") || i+1 == len(t.lines) {
		return true
	}
	// The next line continues this one only if it has the same weight, and its first word would not have fitted here.
	next := t.words[t.lines[i+1].words[0]]
	return !hasLowercaseInitial(next.Text) && !t.endsWithHyphen(line.words) && (t.areBold(line.words) && !next.IsBold ||
		line.phrases[0].Right+next.Right-next.Left+next.Size < t.columns[0].Left+0.9*t.columns[0].getWidth())
}

// continuesRow decides from the text alone whether the line at index i continues row, which ends with the previous line.
func (t *alignedTable) continuesRow(i int, row []Cell, rowHasValue bool) bool {
	line, previous := &t.lines[i], &t.lines[i-1]
	if t.getLineGap(i) > 0.5 || previous.hasLeader {
		return false
	}
	hasAmount, hasLabel := t.hasAmount(line), line.phrases[0].first == 0
	if hasAmount && rowHasValue {
		return false
	}
	wrappedCount, lowercaseCount, filledCount := 0, 0, 0
	for _, p := range line.phrases {
		cell := row[p.first].Lines
		if len(cell) == 0 {
			continue
		}
		above, word := t.newPhrase(cell[len(cell)-1]), t.words[p.words[0]]
		if filledCount++; t.areBold(above.words) != t.areBold(p.words) || above.kind.isValue() {
			return false
		}
		if t.endsWithHyphen(above.words) {
			return true
		}
		if t.mayWrap(above, p) && (len(above.words) > 1 || !hasLabel) {
			wrappedCount++
		}
		if hasLowercaseInitial(strings.TrimPrefix(word.Text, "(")) && (len(cell[0]) > 2 || !hasLowercaseInitial(t.words[cell[0][0]].Text)) {
			lowercaseCount++
		}
	}
	switch {
	case filledCount == 0:
		return false
	case !hasLabel && !hasAmount:
		return wrappedCount == filledCount || lowercaseCount > 0 || len(line.phrases) == 1 && rowHasValue
	case hasAmount: // the values are on the last line of their label
		return lowercaseCount > 0 || wrappedCount == filledCount && t.isProse(previous.phrases[0])
	case len(line.phrases) == len(t.columns):
		return lowercaseCount == filledCount && wrappedCount == filledCount
	}
	if lowercaseCount > 0 {
		return wrappedCount > 0 || len(line.phrases) == 1
	}
	// A capitalized line may also be a section label, or the start of the next row's label, unless it has a hanging indent.
	return wrappedCount == filledCount && filledCount == len(line.phrases) && !t.isSectionLine(i) && (filledCount > 1 || !rowHasValue) ||
		wrappedCount == len(line.phrases) && line.phrases[0].Left > previous.phrases[0].Left+2 && !strings.HasSuffix(t.words[line.words[len(line.words)-1]].Text, ":")
}
