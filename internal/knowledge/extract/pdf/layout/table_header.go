package layout

import (
	"slices"
	"strings"
)

// headerRow is what header detection needs to know of a row, or of a line.
type headerRow struct {
	phrases      []phrase
	isRuledBelow bool
}

// countHeaderRows returns the number of leading rows that name the columns, or 0 if the evidence is weak.
func (f *tableFinder) countHeaderRows(rows []headerRow, columnCount int) int {
	// The body starts at the latest with the first number, or with the first year in a column of years.
	yearCounts, valueCounts, cellCounts := make([]int, columnCount), make([]int, columnCount), make([]int, columnCount)
	for _, row := range rows {
		for _, p := range row.phrases {
			if cellCounts[p.first]++; p.kind == tokenYear {
				yearCounts[p.first]++
			}
			if p.kind.isValue() {
				valueCounts[p.first]++
			}
		}
	}
	limit := min(len(rows)-1, maxHeaderLines)
	isBold := func(row headerRow) bool {
		return len(row.phrases) > 0 && !slices.ContainsFunc(row.phrases, func(p phrase) bool { return p.first > 0 && !f.areBold(p.words) }) && f.areBold(row.phrases[len(row.phrases)-1].words)
	}
	boldCount := slices.IndexFunc(rows, func(row headerRow) bool { return !isBold(row) })
	ruledCount := 0
	for i := 0; i < limit && ruledCount == 0; i++ {
		if rows[i].isRuledBelow && namesColumns(rows[:i+1], columnCount) {
			ruledCount = i + 1
		}
	}
	ruleCount := 0
	for _, row := range rows {
		if row.isRuledBelow {
			ruleCount++
		}
	}
	// Names may be numbers, such as "10-K" or "5%", in a row that the font or one of few rules sets apart.
	isHeaderStyle := func(i int) bool {
		return i < boldCount && boldCount <= limit && 2*boldCount < len(rows) && i == boldCount-1 && (i > 0 || len(rows[i].phrases) > 2) ||
			i == ruledCount-1 && ruledCount <= 3 && 3*ruleCount < len(rows) && len(rows[i].phrases) > 2 && (i == 0 || len(rows[i-1].phrases) < columnCount-1)
	}
	firstData := -1
	for i := 0; i < len(rows) && firstData < 0; i++ {
		if slices.ContainsFunc(rows[i].phrases, func(p phrase) bool {
			if p.kind == tokenNumber {
				return !isHeaderStyle(i) || slices.ContainsFunc(p.words, func(word int) bool { return strings.ContainsAny(f.words[word].Text, ",$€£") })
			}
			return p.kind == tokenMissing && p.first > 0 || p.kind == tokenYear && 2*yearCounts[p.first] > valueCounts[p.first] && yearCounts[p.first] > 1
		}) {
			firstData = i
		}
	}
	count := 0
	switch {
	case firstData == 0:
	case ruledCount > 0 && (firstData < 0 && ruledCount <= 3 || ruledCount <= firstData) && (boldCount <= ruledCount || firstData < 0 || boldCount > firstData):
		count = ruledCount
		// A rule may also divide a group header from the names below it.
		if firstData > count && firstData <= limit && len(rows[count].phrases) > 1 && (rows[count].phrases[0].first > 0 || rows[firstData-1].isRuledBelow) && f.hasNamesOverValues(rows, firstData, columnCount) {
			count = firstData
		}
	case boldCount > 0 && boldCount <= limit && (firstData < 0 || boldCount <= firstData) && namesColumns(rows[:boldCount], columnCount):
		count = boldCount
	case firstData > 0 && firstData <= limit && f.hasNamesOverValues(rows, firstData, columnCount):
		count = firstData
		// After a complete line of names, a line with a label is data that lacks its numbers.
		for i := 1; i < count; i++ {
			if len(rows[i-1].phrases) == columnCount && len(rows[i].phrases) > 0 && rows[i].phrases[0].first == 0 && !slices.ContainsFunc(rows[i].phrases, func(p phrase) bool { return 2*valueCounts[p.first] > cellCounts[p.first] }) {
				count = i
			}
		}
	}
	// A section label below the names belongs to the body.
	for count > 0 && !slices.ContainsFunc(rows[count-1].phrases, func(p phrase) bool { return p.first > 0 }) && (count != ruledCount || count == 1) {
		count--
	}
	if !namesColumns(rows[:count], columnCount) {
		return 0
	}
	return count
}

// namesColumns reports whether rows have text over at least two thirds of the columns after the first.
func namesColumns(rows []headerRow, columnCount int) bool {
	isNamed := make([]bool, columnCount)
	namedCount := 0
	for _, row := range rows {
		for _, p := range row.phrases {
			for c := max(p.first, 1); c <= p.last && (p.first > 0 || len(row.phrases) > 1); c++ {
				if !isNamed[c] {
					isNamed[c], namedCount = true, namedCount+1
				}
			}
		}
	}
	return namedCount > 0 && 3*namedCount >= 2*(columnCount-1)
}

// hasNamesOverValues reports whether a column has text before the row at index start, and nearly only numbers from there on.
func (f *tableFinder) hasNamesOverValues(rows []headerRow, start, columnCount int) bool {
	balances, hasName := make([]int, columnCount), make([]bool, columnCount)
	for i, row := range rows {
		for _, p := range row.phrases {
			switch {
			case i < start:
				hasName[p.first], hasName[p.last] = true, true
			case p.kind.isValue():
				balances[p.first]++
			default:
				balances[p.first] -= 3
			}
		}
	}
	total := 0
	for c, balance := range balances {
		if hasName[c] {
			total += max(balance, 0)
		}
	}
	return total >= 2
}

// countHeaderLines returns the number of leading lines that name the columns.
func (t *alignedTable) countHeaderLines() int {
	rows := make([]headerRow, len(t.lines))
	ruleCount := 0
	for i, line := range t.lines {
		if rows[i] = (headerRow{line.phrases, i+1 < len(t.lines) && t.isRuledAbove(i+1)}); rows[i].isRuledBelow {
			ruleCount++
		}
	}
	count := t.countHeaderRows(rows, len(t.columns))
	if count > 0 && ruleCount > 2 && !t.areBold(t.lines[count-1].words) && !t.hasNamesOverValues(rows, count, len(t.columns)) {
		return 0 // the rule under the first row is like the others
	}
	// The name of the first column may wrap below the others.
	for count > 0 && count+1 < len(t.lines) && t.getLineGap(count) < -0.3 && !t.hasAmount(&t.lines[count]) {
		count++
	}
	return count
}

// buildHeaderRows turns the first count lines into a row for each level of group headers, and a row of names.
func (t *alignedTable) buildHeaderRows(count int) (rows [][]Cell) {
	if count == 0 {
		return nil
	}
	names := make([]Cell, len(t.columns))
	if last := t.lines[count-1].phrases; count > 1 && len(last) == 1 && last[0].first > 0 && t.words[last[0].words[0]].Text[0] == '(' {
		last[0].first, last[0].last = t.findCenteredColumns(last[0], 1, len(t.columns)-1) // a unit for several columns
	}
	for i := count - 2; i >= 0; i-- {
		t.widenGroupHeaders(i, count)
	}
	for i := range count {
		var groups []Cell
		for _, p := range t.lines[i].phrases {
			if p.first == p.last || i == count-1 && len(names[p.first].Lines)+len(names[p.last].Lines) == 0 {
				addPhraseToRow(names, p)
				continue
			}
			if groups == nil {
				groups = make([]Cell, len(t.columns))
			}
			addPhraseToRow(groups, p)
		}
		if groups != nil {
			rows = append(rows, groups)
		}
	}
	return append(rows, names)
}

// widenGroupHeaders extends the phrases of the header line at index i to all of the columns that they head. The header
// has count lines.
func (t *alignedTable) widenGroupHeaders(i, count int) {
	line := &t.lines[i]
	for j := range line.phrases {
		p := &line.phrases[j]
		if p.first == 0 {
			continue
		}
		low, high := 1, len(t.columns)-1
		if j > 0 {
			low = line.phrases[j-1].last + 1
		}
		if j+1 < len(line.phrases) {
			high = line.phrases[j+1].first - 1
		}
		if low > p.first || high < p.last {
			continue
		}
		// A rule that underlines only this phrase shows its extent.
		rule, isRuled := t.horizontal.findCrossing(line.getMiddle(), t.lines[i+1].getMiddle(), p.getCenter())
		if first, last := t.findColumns(Extent{rule.start + ruleTolerance, rule.end - ruleTolerance}); isRuled && low <= first && first <= p.first && p.last <= last && last <= high {
			p.first, p.last = first, last
		} else if below := t.findWrappedGroup(*p, i+1); i+2 < count && below.first < below.last && low <= below.first && below.last <= high {
			p.first, p.last = below.first, below.last
		} else if size := t.findNamePeriod(count - 1); size > 1 && p.first >= 1 && (len(t.columns)-1)/size >= len(line.phrases)-1 && (len(t.columns)-1)/size <= len(line.phrases) && (p.first-1)/size == (p.last-1)/size {
			p.first = max(low, 1+(p.first-1)/size*size)
			p.last = min(high, (p.last-1)/size*size+size)
		} else if p.first < p.last || !t.isOverColumn(*p) {
			p.first, p.last = t.findCenteredColumns(*p, low, high)
		}
	}
}

// findWrappedGroup returns the phrase of the line at index i that has the same center as p, or else the zero phrase.
func (t *alignedTable) findWrappedGroup(p phrase, i int) phrase {
	for _, below := range t.lines[i].phrases {
		if offset := below.getCenter() - p.getCenter(); max(offset, -offset) < t.getEm(p.words[0]) {
			return below
		}
	}
	return phrase{}
}

func (t *alignedTable) isOverColumn(p phrase) bool {
	column := t.columns[p.first]
	return column.Left <= p.getCenter() && p.getCenter() <= column.Right
}

// findNamePeriod returns the period with which the names in the line at index i repeat after the first column, or 0.
func (t *alignedTable) findNamePeriod(i int) int {
	names, valueCount := t.lines[i].phrases, len(t.columns)-1
	if len(names) < valueCount {
		return 0
	}
	names = names[len(names)-valueCount:]
	for size := 2; 2*size <= valueCount; size++ {
		if valueCount%size == 0 && slices.EqualFunc(names[size:], names[:valueCount-size], func(a, b phrase) bool { return t.words[a.words[0]].Text == t.words[b.words[0]].Text }) {
			return size
		}
	}
	return 0
}

// findCenteredColumns returns the widest range of columns within low and high on which p is centered, or else its own.
func (t *alignedTable) findCenteredColumns(p phrase, low, high int) (first, last int) {
	first, last = p.first, p.last
	for a := p.first; a >= low; a-- {
		for b := p.last; b <= high; b++ {
			offset := t.columns[a].includeExtent(t.columns[b]).getCenter() - p.getCenter()
			if max(offset, -offset) < 1.5*t.getEm(p.words[0]) && b-a > last-first {
				first, last = a, b
			}
		}
	}
	return first, last
}
