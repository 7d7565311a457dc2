package layout

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// isPlausible rejects the aligned text that is not a table: prose, lists, tables of contents, code, formulas and addresses.
func (t *alignedTable) isPlausible(table Table) bool {
	var rowCount, cellCount, valueCount, proseCount, operatorCount, fusedCount int
	for _, row := range table.Rows[table.HeaderCount:] {
		filledCount := 0
		for _, cell := range row {
			if slices.ContainsFunc(cell.Lines, t.hasContent) {
				filledCount++
			}
		}
		if filledCount < 2 {
			continue
		}
		rowCount, cellCount = rowCount+1, cellCount+filledCount
		for c, cell := range row {
			if len(cell.Lines) == 0 {
				continue
			}
			p := t.newPhrase(cell.Lines[0])
			if t.countNumbers(cell) > 1 {
				fusedCount++
			}
			switch {
			case p.kind.isValue() && c > 0:
				valueCount++
			case slices.ContainsFunc(p.words, func(i int) bool { return isOperator(t.words[i].Text) }):
				operatorCount++
			case t.isProse(p):
				proseCount++
			}
		}
	}
	ruleCount := 0
	for i := range len(t.lines) + 1 {
		if t.isRuledAbove(i) {
			ruleCount++
		}
	}
	hasHeader, isRuled, isNumeric := table.HeaderCount > 0, ruleCount >= 2, valueCount >= rowCount*2/3 && valueCount > 1
	columnCount := len(table.Columns)
	switch {
	case columnCount < 2 || rowCount == 0 || rowCount == 1 && (!hasHeader || !isNumeric && (!isRuled || columnCount <= 2)):
		return false
	case t.isContentsList(table) || t.isFigure(table):
		return false
	case isRuled && hasHeader:
		return true
	case 6*operatorCount > cellCount || !isRuled && t.isEquationList():
		return false
	case t.isMonospaced(table.Words) && (2*fusedCount >= rowCount && !hasHeader || hasFusedNames(table) ||
		slices.ContainsFunc(table.Words, func(i int) bool { return isOperator(t.words[i].Text) })):
		return false
	case isNumeric:
		return hasHeader || rowCount >= 3 && (columnCount > 2 || isRuled || rowCount >= 4) || valueCount >= 4
	case t.isMonospaced(table.Words) || 3*proseCount > 2*cellCount:
		return false
	case columnCount == 2:
		return ruleCount >= 4 || hasHeader && rowCount >= 5
	}
	return hasHeader && rowCount >= 2 || isRuled && rowCount >= 3 || rowCount >= 5 && 4*cellCount >= 3*rowCount*columnCount && 2*rowCount > len(table.Rows)
}

func (f *tableFinder) countNumbers(cell Cell) (count int) {
	for _, i := range cell.Lines[0] {
		if f.kinds[i] == tokenNumber {
			count++
		}
	}
	return count
}

// hasFusedNames reports whether one cell of the last header row covers several columns. In monospaced text, those are
// names with only one space between them.
func hasFusedNames(table Table) bool {
	return table.HeaderCount > 0 && slices.ContainsFunc(table.Rows[table.HeaderCount-1], func(c Cell) bool { return c.ColumnSpan > 1 })
}

// isEquationList reports whether several lines have an equals sign as a phrase of its own.
func (t *alignedTable) isEquationList() bool {
	count := 0
	for _, line := range t.lines {
		if slices.ContainsFunc(line.phrases, func(p phrase) bool { return len(p.words) == 1 && t.words[p.words[0]].Text == "=" }) {
			count++
		}
	}
	return count > 1
}

// isFigure reports whether table is more likely the labels of a drawing, or a formula. Few of its cells have a word, and
// it has too few numbers or too many empty cells to be a table of numbers.
func (f *tableFinder) isFigure(table Table) bool {
	var cellCount, nameCount, valueCount int
	for _, row := range table.Rows {
		for _, cell := range row {
			if len(cell.Lines) == 0 {
				continue
			}
			if cellCount++; f.classifyWords(cell.Lines[0]).isValue() {
				valueCount++
			} else if slices.ContainsFunc(cell.Lines[0], func(i int) bool { return countLetters(f.words[i].Text) > 2 && !isOperator(f.words[i].Text) }) {
				nameCount++
			}
		}
	}
	positionCount := len(table.Rows) * len(table.Columns)
	switch {
	case table.HeaderCount > 0 && (nameCount > 1 || 2*cellCount > positionCount && valueCount > 5):
		return false
	case 4*cellCount > 3*positionCount && cellCount >= 12 && (2*valueCount > cellCount || nameCount > 1):
		return false
	}
	return nameCount < 2 && (nameCount == 0 || table.HeaderCount == 0) || 5*nameCount < cellCount && 2*cellCount < positionCount
}

// hasContent reports whether words are more than the symbols that formulas and frames are drawn with.
func (f *tableFinder) hasContent(words []int) bool {
	return slices.ContainsFunc(words, func(i int) bool {
		return f.kinds[i] != tokenText || strings.ContainsFunc(f.words[i].Text, func(r rune) bool {
			return unicode.IsLetter(r) || unicode.IsNumber(r) || strings.ContainsRune("✓✔✗✘√×☐☑☒+*", r)
		})
	})
}

// isOperator matches the words that are typical of formulas and source code.
func isOperator(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return r == '=' || r == '{' || r == '}' || r >= '←' && r <= '⋿' && r != '−' && r != '≤' && r != '≥'
	}) || text == "<-" || text == ">" || text == "#" || text == "##" || text == "//" || text == "/*"
}

func countLetters(text string) (count int) {
	for _, r := range text {
		if unicode.In(r, unicode.Han, unicode.Hangul) {
			count += 2
		} else if unicode.IsLetter(r) {
			count++
		}
	}
	return count
}

// isContentsList reports whether table is a table of contents or an index: titles, each with only a page number after it.
func (t *alignedTable) isContentsList(table Table) bool {
	var rowCount, pageCount, descentCount, leaderCount, previous int
	for _, line := range t.lines {
		if len(line.phrases) < 2 {
			continue
		}
		rowCount++
		last := line.phrases[len(line.phrases)-1]
		page, err := strconv.Atoi(strings.TrimSuffix(t.words[last.words[0]].Text, ","))
		if err != nil || page < 0 || len(line.phrases) > 3 || line.phrases[len(line.phrases)-2].kind.isValue() {
			continue
		}
		if pageCount++; page < previous {
			descentCount++
		}
		if previous = page; line.hasLeader {
			leaderCount++
		}
	}
	if 4*pageCount < 3*(rowCount-table.HeaderCount) {
		return false
	}
	isAscending := 10*descentCount <= pageCount
	return table.HeaderCount == 0 && (isAscending || 2*leaderCount > pageCount) || isAscending && (pageCount > 7 || leaderCount == pageCount)
}
