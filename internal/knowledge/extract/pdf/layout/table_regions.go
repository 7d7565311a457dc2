package layout

import (
	"cmp"
	"slices"
)

const (
	maxRegionDepth      = 6
	maxRegionCandidates = 16 // gutters that are tracked, or evaluated, in one region
)

// regionGutter is a vertical strip that no word touches in the lines from start up to end.
type regionGutter struct {
	Extent
	start, end int
}

// findRegionTables finds the unruled tables among indexes, which are sorted by getMiddle. It first separates page
// columns, so that a table is not joined with the text or the table beside it.
func (f *tableFinder) findRegionTables(indexes []int, depth int) {
	lines := f.groupTableLines(indexes)
	multiPhraseCount := 0
	for i := range lines {
		if f.splitPhrases(&lines[i]); len(lines[i].phrases) > 1 {
			multiPhraseCount++
		}
	}
	if multiPhraseCount < 2 {
		return
	}
	if depth < maxRegionDepth {
		for _, gutter := range f.findRegionGutters(lines) {
			if !f.separatesPageColumns(lines[gutter.start:gutter.end], gutter.getCenter()) {
				continue
			}
			start := countLineWords(lines[:gutter.start])
			end := start + countLineWords(lines[gutter.start:gutter.end])
			var left, right []int
			for _, i := range indexes[start:end] {
				if f.words[i].Left < gutter.getCenter() {
					left = append(left, i)
				} else {
					right = append(right, i)
				}
			}
			for _, part := range [][]int{indexes[:start], left, right, indexes[end:]} {
				f.findRegionTables(part, depth+1)
			}
			return
		}
	}
	f.findAlignedTables(lines, true)
}

func countLineWords(lines []tableLine) (count int) {
	for _, line := range lines {
		count += len(line.words)
	}
	return count
}

// findRegionGutters returns the tallest gutters that may separate page columns, tallest first.
func (f *tableFinder) findRegionGutters(lines []tableLine) []regionGutter {
	var gutters []regionGutter
	for i := range lines {
		for j := 1; j < min(len(lines[i].phrases), maxTableColumns) && len(gutters) < 4*maxRegionCandidates; j++ {
			gutter := regionGutter{Extent{lines[i].phrases[j-1].Right, lines[i].phrases[j].Left}, i, i}
			if slices.ContainsFunc(gutters, func(g regionGutter) bool { return g.end > i && g.Overlaps(gutter.Extent) }) {
				continue
			}
			for gutter.end < len(lines) && f.narrowGutter(&gutter, &lines[gutter.end]) {
				gutter.end++
			}
			for gutter.end > i && gutter.start > 0 && f.narrowGutter(&gutter, &lines[gutter.start-1]) {
				gutter.start--
			}
			if gutter.end-gutter.start >= 3 {
				gutters = append(gutters, gutter)
			}
		}
	}
	slices.SortStableFunc(gutters, func(a, b regionGutter) int { return cmp.Compare(b.end-b.start, a.end-a.start) })
	return gutters[:min(len(gutters), maxRegionCandidates)]
}

// narrowGutter narrows gutter to the widest part that line leaves empty. It fails if that is too narrow, or if line is
// drawn across it, as the rows of a table are.
func (f *tableFinder) narrowGutter(gutter *regionGutter, line *tableLine) bool {
	var widest Extent
	left, isDrawnAcross := gutter.Left, false
	start, _ := slices.BinarySearchFunc(line.words, left, func(i int, x float32) int { return cmp.Compare(f.words[i].Right, x) })
	for i := start; i <= len(line.words) && left < gutter.Right; i++ {
		free := Extent{left, gutter.Right}
		if i < len(line.words) {
			free.Right, left = min(free.Right, f.words[line.words[i]].Left), max(left, f.words[line.words[i]].Right)
		}
		if free.getWidth() > widest.getWidth() {
			widest, isDrawnAcross = free, i > 0 && i < len(line.words) && line.words[i] == line.words[i-1]+1
		}
	}
	if isDrawnAcross || widest.getWidth() < 0.6*line.getHeight() {
		return false
	}
	gutter.Extent = widest
	return true
}

// separatesPageColumns reports whether the two sides of x are independent: one is drawn after the other, and they are
// not the labels and the numbers of a table that is drawn column by column.
func (f *tableFinder) separatesPageColumns(lines []tableLine, x float32) bool {
	var lineCounts, valueLineCounts, numberCounts, proseCounts [2]int
	var order []int // twice the word index, plus the side
	var extents [2]Extent
	sharedCount := 0
	for _, line := range lines {
		var hasPhrase, hasText [2]bool
		for _, p := range line.phrases {
			side := 0
			if p.Left > x {
				side = 1
			}
			hasPhrase[side], hasText[side] = true, hasText[side] || !p.kind.isValue()
			if extents[side] == (Extent{}) {
				extents[side] = p.Extent
			}
			if extents[side] = extents[side].includeExtent(p.Extent); p.kind == tokenNumber {
				numberCounts[side]++
			}
			if order = append(order, 2*p.words[0]+side); f.isProse(p) {
				proseCounts[side]++
			}
		}
		for side := range 2 {
			if hasPhrase[side] {
				if lineCounts[side]++; !hasText[side] {
					valueLineCounts[side]++
				}
			}
		}
		if hasPhrase[0] && hasPhrase[1] {
			sharedCount++
		}
	}
	slices.Sort(order)
	switchCount := 0
	for i := 1; i < len(order); i++ {
		switchCount += (order[i] ^ order[i-1]) & 1
	}
	shorter := min(lineCounts[0], lineCounts[1])
	if shorter < 3 || switchCount > 1+min(shorter/5, 4) {
		return false
	}
	// The wrapped cells of one row are drawn one after the other too. Page columns are longer, or else equally wide.
	leftWidth, rightWidth := extents[0].getWidth(), extents[1].getWidth()
	hasContent := func(side int) bool { return proseCounts[side] >= 3 || numberCounts[side] >= 2 }
	if shorter < 10 && (!hasContent(0) || !hasContent(1) || 3*min(leftWidth, rightWidth) < 2*max(leftWidth, rightWidth)) && (shorter < 5 || len(lines) < 20) {
		return false
	}
	hasValueSide := 2*valueLineCounts[0] > lineCounts[0] || 2*valueLineCounts[1] > lineCounts[1]
	return !hasValueSide || 10*sharedCount < 8*shorter || 4*max(proseCounts[0], proseCounts[1]) > 3*len(lines)
}
