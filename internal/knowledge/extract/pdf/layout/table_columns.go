package layout

import (
	"cmp"
	"slices"
	"strings"
)

const (
	maxLineGap       = 3.2 // line heights between two rows
	maxWrappedLines  = 14  // consecutive lines with only one phrase
	maxHeaderLines   = 12
	alignedTolerance = 0.25 // line heights
)

// alignedTable is a candidate table: consecutive lines whose phrases fall into common columns.
type alignedTable struct {
	*tableFinder
	lines   []tableLine
	columns []Extent
}

// findAlignedTables grows a table from each line that aligns with a following one, best aligned first. If canSplit
// is set, a second header starts a second table, with columns of its own.
func (f *tableFinder) findAlignedTables(lines []tableLine, canSplit bool) {
	scores := make([]int, len(lines))
	var seeds []int
	for i := range lines {
		if scores[i] = scoreSeedLine(lines, i); scores[i] > 0 {
			seeds = append(seeds, i)
		}
	}
	slices.SortStableFunc(seeds, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	isVisited := make([]bool, len(lines))
	for _, seed := range seeds {
		if isVisited[seed] {
			continue
		}
		t := alignedTable{tableFinder: f, lines: lines}
		for _, p := range lines[seed].phrases {
			t.columns = append(t.columns, p.Extent)
		}
		end := t.growDown(seed, isVisited)
		start := t.growUp(seed, isVisited)
		for i := start; i < end; i++ {
			isVisited[i] = true
		}
		t.lines = lines[start:end]
		length := t.findTableEnd()
		if !canSplit || length == len(t.lines) {
			t.addAlignedTable()
			continue
		}
		for i := range t.lines {
			t.lines[i].phrases = nil
			f.splitPhrases(&t.lines[i])
		}
		for ; len(t.lines) > 0; length = t.findTableEnd() {
			part := t.lines[:length]
			t.lines = t.lines[length:]
			f.findAlignedTables(part, false)
		}
	}
}

// scoreSeedLine is positive if at least two phrases of lines[i] align with those of one of the next rows.
func scoreSeedLine(lines []tableLine, i int) (score int) {
	upper, tolerance := lines[i].phrases, alignedTolerance*lines[i].getHeight()
	if len(upper) < 2 || len(upper) > maxTableColumns {
		return 0
	}
	isNear := func(a, b float32) bool { return max(a-b, b-a) < tolerance }
	for j, rowCount := i+1, 0; j < min(len(lines), i+maxWrappedLines) && rowCount < 3; j++ {
		lower := lines[j].phrases
		if len(lower) < 2 {
			continue
		}
		rowCount++
		alignedCount, valueCount := 0, 0
		for a, b := 0, 0; a < len(upper) && b < len(lower); {
			p, q := upper[a], lower[b]
			if isNear(p.Left, q.Left) || isNear(p.Right, q.Right) || isNear(p.getCenter(), q.getCenter()) || p.Overlaps(q.Extent) && (a+b == 0 || p.kind.isValue() && q.kind.isValue()) {
				if alignedCount++; p.kind == tokenNumber {
					valueCount = 1
				}
			}
			if p.Right < q.Right {
				a++
			} else {
				b++
			}
		}
		if alignedCount >= 2 {
			score = max(score, 1, 5*alignedCount-len(upper)+5*valueCount)
		}
	}
	return score
}

// findColumns returns the first and last columns that extent overlaps. If there is none, first is the insertion index
// and last is first-1.
func (t *alignedTable) findColumns(extent Extent) (first, last int) {
	for first < len(t.columns) && t.columns[first].Right <= extent.Left {
		first++
	}
	for last = first - 1; last+1 < len(t.columns) && t.columns[last+1].Left < extent.Right; {
		last++
	}
	return first, last
}

// fitLine splits the phrases of line at narrow column gaps, and returns how many still cover several columns.
func (t *alignedTable) fitLine(line *tableLine) (spanCount int) {
	var phrases []phrase
	for _, p := range line.phrases {
		first, last := t.findColumns(p.Extent)
		for i := 1; first < last && i < len(p.words); i++ {
			left, right := t.words[p.words[i-1]], t.words[p.words[i]]
			if left.Right > t.columns[first+1].Left+1 {
				break
			}
			// The gap is wider than a space, or the right side continues the alignment of its column.
			gap, em, next := right.Left-left.Right, t.getEm(p.words[i]), t.columns[first+1]
			isNumber := t.kinds[p.words[i]] == tokenNumber
			isAligned := max(right.Left-next.Left, next.Left-right.Left) < 0.02*em || isNumber && max(right.Right-next.Right, next.Right-right.Right) < 0.02*em
			isSecondNumber := isNumber && t.kinds[p.words[i-1]] == tokenNumber && len(right.Text) > 3
			if (len(line.phrases) > 1 || gap > 0.5*em && len(p.words) <= len(t.columns)) && right.Left > t.columns[first].Right && right.Right > next.Left && (gap > 0.42*em && len(p.words) < 9 || isAligned || isSecondNumber) {
				phrases = append(phrases, t.newPhrase(p.words[:i]))
				p, i = t.newPhrase(p.words[i:]), 0
				first, last = t.findColumns(p.Extent)
			}
		}
		if phrases = append(phrases, p); first < last {
			spanCount++
		}
	}
	line.phrases = phrases
	return spanCount
}

// widenColumns extends the columns to the phrases of line, except those that cover several.
func (t *alignedTable) widenColumns(line *tableLine) {
	for _, p := range line.phrases {
		if first, last := t.findColumns(p.Extent); first == last {
			t.columns[first] = t.columns[first].includeExtent(p.Extent)
		} else if first > last && len(t.columns) < maxTableColumns {
			t.columns = slices.Insert(t.columns, first, p.Extent)
		}
	}
}

// isParagraphLine reports whether the line at index i runs from the first column into the last, or across most of the
// table, and is not a bold section label between two rows.
func (t *alignedTable) isParagraphLine(i int) bool {
	line, width := &t.lines[i], t.getExtent().getWidth()
	if i > 0 && i+1 < len(t.lines) && t.areBold(line.words) && len(t.lines[i-1].phrases) > 1 && t.hasAmount(&t.lines[i+1]) && t.getLineGap(i) < 1.2 {
		return false
	}
	return slices.ContainsFunc(line.phrases, func(p phrase) bool {
		first, last := t.findColumns(p.Extent)
		return first < last && first == 0 && (last == len(t.columns)-1 || p.getWidth() > 0.8*width)
	})
}

// isRunningLine reports whether the line at index i is a running header or footer: the first or last line, set apart,
// and with a page number at one end.
func (t *alignedTable) isRunningLine(i int) bool {
	line, count := &t.lines[i], len(t.lines)
	if count < 3 || i > 0 && i < count-1 || len(line.phrases) > 3 {
		return false
	}
	gap, innerGap := t.getLineGap(1), t.getLineGap(2)
	if i > 0 {
		gap, innerGap = t.getLineGap(i), t.getLineGap(i-1)
	}
	isPageNumber := func(word int) bool {
		return t.kinds[word] == tokenNumber && strings.Trim(t.words[word].Text, "0123456789") == ""
	}
	return gap > max(innerGap, 0)+1.2 && (isPageNumber(line.words[0]) || isPageNumber(line.words[len(line.words)-1]))
}

// isRowLine reports whether line has several phrases, and enough of them are in single columns or between two.
func (t *alignedTable) isRowLine(line *tableLine, spanCount int) bool {
	fitCount := 0
	for _, p := range line.phrases {
		if first, last := t.findColumns(p.Extent); first == last || spanCount == 0 && first > 0 && first < len(t.columns) {
			fitCount++
		}
	}
	return len(line.phrases) > 1 && fitCount >= spanCount && 3*fitCount >= len(line.phrases)
}

// growDown returns the end of the table that includes the line at index seed.
func (t *alignedTable) growDown(seed int, isVisited []bool) int {
	end, sectionCount := seed+1, 0
	for i := end; i < len(t.lines) && i-end < maxWrappedLines && !isVisited[i]; i++ {
		line := &t.lines[i]
		if line.top-t.lines[i-1].bottom > maxLineGap*line.getHeight() || len(line.phrases) > maxTableColumns || t.isParagraphLine(i) || t.isRunningLine(i) {
			break
		}
		if line.getHeight() > 1.25*t.lines[seed].getHeight() && t.getLineGap(i) > 0.8 && !t.hasAmount(line) { // a heading
			break
		}
		if spanCount := t.fitLine(line); t.isRowLine(line, spanCount) {
			t.widenColumns(line)
			end, sectionCount = i+1, 0
		} else if sectionCount += spanCount; sectionCount > 2 || len(line.phrases) > 1 {
			break
		}
	}
	// The cells of the last row may wrap.
	for ; end < len(t.lines) && !isVisited[end] && t.isWrappedEdge(end, end-1); end++ {
	}
	return end
}

// growUp returns the start of the table that includes the line at index seed.
func (t *alignedTable) growUp(seed int, isVisited []bool) int {
	start, sectionCount := seed, 0
	hasAmounts := t.hasAmount(&t.lines[seed])
	for i := seed - 1; i >= 0 && start-i < maxWrappedLines && !isVisited[i]; i-- {
		line := &t.lines[i]
		gap := (t.lines[i+1].top - line.bottom) / line.getHeight()
		if gap > maxLineGap || len(line.phrases) == 0 || len(line.phrases) > maxTableColumns || t.isParagraphLine(i) || t.isRunningLine(i) {
			break
		}
		// Above the names of numeric columns, a title or a paragraph is set apart by space or by a larger font.
		isAboveNames := hasAmounts && len(t.lines[start].phrases) > 0 && !t.hasAmount(&t.lines[start]) && !t.hasAmount(line)
		if isAboveNames && line.phrases[0].Left < t.columns[0].Right && (gap > 1.3 || line.getHeight() > 1.15*t.lines[start].getHeight() && gap > 0.3) {
			break
		}
		// Names between two rules are the top of the table, unless a third rule encloses the line above them.
		if isAboveNames && line.phrases[0].Left < t.columns[0].Right && 3*len(t.lines[start].phrases) >= 2*len(t.columns) &&
			gap > 0.15 && t.isRuledAbove(i+1) && t.isRuledAbove(start+1) && !t.isRuledAbove(i) && len(line.phrases) < len(t.lines[start].phrases) {
			break
		}
		spanCount := t.fitLine(line)
		isOverValues := line.phrases[0].Left > t.columns[0].Right || len(line.phrases) > 1 && line.phrases[0].Right < t.columns[1].Left
		isClosed := t.isRuledAbove(i+1) && (len(line.phrases) == 1 && !t.isRuledAbove(i) && !line.phrases[0].kind.isValue() && gap > 0.6)
		switch {
		case t.isRowLine(line, spanCount) && (gap < 2 || len(line.phrases) > 2):
			t.widenColumns(line)
			start, sectionCount = i, 0
		case isOverValues && start == i+1 && gap < 1.2 && !isClosed && !t.isCenteredTitle(line): // a group header
			start = i
		default:
			if sectionCount += spanCount; sectionCount > 1 || len(line.phrases) > 1 {
				i = 0
			}
		}
	}
	for ; start > 0 && !isVisited[start-1] && t.isWrappedEdge(start-1, start); start-- {
	}
	return start
}

// isCenteredTitle reports whether line is one phrase that is centered on the table, first column included.
func (t *alignedTable) isCenteredTitle(line *tableLine) bool {
	offset := line.phrases[0].getCenter() - t.getExtent().getCenter()
	first, last := t.findColumns(line.phrases[0].Extent)
	return len(line.phrases) == 1 && first != last && max(offset, -offset) < line.getHeight()
}

// isWrappedEdge reports whether the line at index outer belongs to the same row as the table's edge line, inner.
func (t *alignedTable) isWrappedEdge(outer, inner int) bool {
	line, lower := &t.lines[outer], max(outer, inner)
	if len(line.phrases) != 1 || len(t.lines[inner].phrases) == 0 || t.isRuledAbove(lower) {
		return false
	}
	p, neighbor := line.phrases[0], t.lines[inner].phrases[0].words
	first, last := t.findColumns(p.Extent)
	gap, em := (t.lines[lower].top-t.lines[lower-1].bottom)/line.getHeight(), t.getEm(neighbor[0])
	if first != last || gap > 0.4 || t.getEm(p.words[0]) > 1.1*em || t.getEm(p.words[0]) < 0.9*em {
		return false
	}
	isInside := p.Right < t.columns[first].Right+4*em && t.areBold(p.words) == t.areBold(neighbor)
	isEnclosed := t.isRuledAbove(outer) || outer > inner && t.isRuledAbove(outer+1)
	return first > 0 || gap < -0.3 || isInside && (isEnclosed || t.endsWithHyphen(t.lines[lower-1].phrases[0].words) || hasLowercaseInitial(t.words[t.lines[lower].words[0]].Text))
}

func (t *alignedTable) getExtent() Extent {
	return Extent{t.columns[0].Left, t.columns[len(t.columns)-1].Right}
}

// isRuledAbove reports whether a rule across most of the table lies between the line at index i and the previous one.
// The index may be len(t.lines).
func (t *alignedTable) isRuledAbove(i int) bool {
	var low, high float32
	switch {
	case i == 0:
		high = t.lines[0].getMiddle()
		low = high - 1.8*t.lines[0].getHeight()
	case i == len(t.lines):
		low = t.lines[i-1].getMiddle()
		high = low + 1.8*t.lines[i-1].getHeight()
	default:
		low, high = t.lines[i-1].getMiddle(), t.lines[i].getMiddle()
	}
	return t.horizontal.measureCoverage(low, high, t.getExtent()) > 0.8
}

// assignColumns sets the columns of every phrase. A phrase between two columns goes to the nearer one.
func (t *alignedTable) assignColumns() {
	for _, line := range t.lines {
		for i := range line.phrases {
			p := &line.phrases[i]
			if p.first, p.last = t.findColumns(p.Extent); p.first <= p.last {
				continue
			}
			if p.first == len(t.columns) || p.last >= 0 && p.Left-t.columns[p.last].Right < t.columns[p.first].Left-p.Right {
				p.first = p.last
			}
			p.last = p.first
		}
	}
}

// refineColumns corrects the columns that the seed line suggested. It divides a column in which most lines have two
// phrases, and joins two columns that most of their phrases cover together.
func (t *alignedTable) refineColumns() {
	t.assignColumns()
	for c := 0; c < len(t.columns) && len(t.columns) < maxTableColumns; c++ {
		gap, pairCount, crossingCount := t.columns[c], 0, 0
		for _, line := range t.lines {
			i := slices.IndexFunc(line.phrases, func(p phrase) bool { return p.first == c })
			if i < 0 || i+1 == len(line.phrases) || line.phrases[i+1].last != c {
				continue
			}
			if narrowed := (Extent{max(gap.Left, line.phrases[i].Right), min(gap.Right, line.phrases[i+1].Left)}); narrowed.getWidth() > 0 {
				gap, pairCount = narrowed, pairCount+1
			}
		}
		if pairCount < 2 {
			continue
		}
		for _, line := range t.lines {
			if slices.ContainsFunc(line.phrases, func(p phrase) bool { return p.Left < gap.Left && p.Right > gap.Right }) {
				crossingCount++
			}
		}
		if pairCount > crossingCount {
			t.columns = slices.Replace(t.columns, c, c+1, Extent{t.columns[c].Left, gap.Left}, Extent{gap.Right, t.columns[c].Right})
			for i := range t.lines {
				t.fitLine(&t.lines[i])
			}
			t.assignColumns()
		}
	}
	crossingCounts, ownCounts := make([]int, len(t.columns)), make([]int, len(t.columns))
	for _, line := range t.lines {
		for _, p := range line.phrases {
			if p.first == p.last {
				ownCounts[p.first]++
			}
			for c := p.first; c < p.last && (p.first > 0 || len(line.phrases) > 1); c++ {
				crossingCounts[c]++
			}
		}
	}
	for c := len(t.columns) - 2; c >= 0; c-- {
		if crossingCounts[c] > max(1, min(ownCounts[c], ownCounts[c+1])) {
			t.columns, ownCounts[c] = slices.Replace(t.columns, c, c+2, t.columns[c].includeExtent(t.columns[c+1])), ownCounts[c]+ownCounts[c+1]
		}
	}
	t.assignColumns()
}

// mergeColumns removes each column in which no phrase of the lines from bodyStart on starts, unless it has a name of its
// own. Such a column comes from a name that is aligned differently from its values, or from another table's lines.
func (t *alignedTable) mergeColumns(bodyStart int) {
	hasBody, hasName := make([]bool, len(t.columns)), make([]bool, len(t.columns))
	for i, line := range t.lines {
		for _, p := range line.phrases {
			hasBody[p.first] = hasBody[p.first] || i >= bodyStart
			hasName[p.first] = hasName[p.first] || i < bodyStart && p.first == p.last && (i == bodyStart-1 || len(line.phrases) > 2)
		}
	}
	isUnnamed := func(c int) bool { return c >= 0 && c < len(hasBody) && hasBody[c] && !hasName[c] }
	var merged []Extent
	for c, column := range t.columns {
		switch {
		case hasBody[c]:
			merged = append(merged, column)
		case !hasName[c]:
		case isUnnamed(c+1) && (c == 1 || !isUnnamed(c-1) || t.columns[c+1].Left-column.Right < column.Left-t.columns[c-1].Right):
			t.columns[c+1].Left, hasName[c+1] = column.Left, true
		case isUnnamed(c - 1):
			merged[len(merged)-1].Right = column.Right
		default:
			merged = append(merged, column)
		}
	}
	if len(merged) > 0 {
		t.columns = merged
		t.assignColumns()
	}
}
