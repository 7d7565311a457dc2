// Package slideorder sorts the text boxes of a slide into reading order.
//
// It splits the boxes recursively at horizontal and vertical gaps. Where both splits are possible, the boxes form a grid,
// which is read in the direction in which they differ most: a heading differs from its body, and a label from its value,
// while two headings or two labels look alike.
package slideorder

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
)

// Inch is the number of Rect's units (EMU) in an inch.
const Inch = 914_400

// maxBoxes bounds the splitting, whose worst case is cubic. More boxes are sorted by their top left corners.
const maxBoxes = 300

// Rect is a rectangle, measured from the top left corner of the slide.
type Rect struct{ X, Y, Width, Height float64 }

// Box is a shape with text.
type Box struct {
	Rect     // zero if it is unknown
	Text     string
	FontSize int // of the first run, in any unit; 0 if it is unknown
	IsBold   bool
	Group    int // the same for the boxes of one group; 0 outside groups
}

// item is a Box with the features of its text.
type item struct {
	Box
	isNumber, isLabel, isMultiline bool
}

// Sort returns the texts of boxes in reading order. Boxes with no position come last, in their given order.
func Sort(boxes []Box) []string {
	var (
		items           []*item
		texts, trailing []string
		directionVotes  int // positive if most letters are written from right to left
	)
	for _, box := range boxes {
		if box.Rect == (Rect{}) {
			trailing = append(trailing, box.Text)
			continue
		}
		box.Width, box.Height = max(box.Width, 0), max(box.Height, 0)
		digitCount, letterCount := 0, 0
		for _, c := range box.Text {
			if unicode.IsDigit(c) {
				digitCount++
			} else if unicode.IsLetter(c) {
				letterCount++
				if directionVotes--; unicode.In(c, unicode.Arabic, unicode.Hebrew) {
					directionVotes += 2
				}
			}
		}
		const maxUnitLetters = 8 // as in "12 months"
		items = append(items, &item{
			Box: box, isNumber: digitCount > 0 && letterCount <= maxUnitLetters && !startsWithWord(box.Text),
			isLabel: strings.HasSuffix(box.Text, ":") || strings.HasSuffix(box.Text, "："), isMultiline: strings.Contains(box.Text, "\n"),
		})
	}
	if directionVotes > 0 {
		for _, it := range items {
			it.X = -it.X - it.Width
		}
	}
	slices.SortStableFunc(items, compareCorners)
	if len(items) <= maxBoxes {
		items = sortItems(items)
	}
	for _, it := range items {
		texts = append(texts, it.Text)
	}
	return append(texts, trailing...)
}

// startsWithWord reports whether text is a name such as "Q1" or "Phase 2", and not an amount such as "EUR 40".
func startsWithWord(text string) bool {
	end := strings.IndexFunc(text, func(c rune) bool { return !unicode.IsLetter(c) })
	return end > 0 && (end != len("EUR") || text[:end] != strings.ToUpper(text[:end]))
}

func compareCorners(a, b *item) int { return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X)) }

// axis returns the start and the length of a rectangle along one axis.
type axis func(Rect) (start, length float64)

func getHorizontalSpan(r Rect) (start, length float64) { return r.X, r.Width }
func getVerticalSpan(r Rect) (start, length float64)   { return r.Y, r.Height }

// splitAtGaps partitions items at the gaps along an axis. Boxes are larger than their text and often overlap slightly, so
// their margins are ignored. Each partition is sorted by compareCorners.
func splitAtGaps(items []*item, getSpan axis) (partitions [][]*item) {
	getCore := func(it *item) (start, end float64) {
		start, length := getSpan(it.Rect)
		margin := min(length*0.3, Inch*0.3)
		return start + margin, start + length - margin
	}
	limit := math.Inf(-1)
	for _, it := range slices.SortedStableFunc(slices.Values(items), func(a, b *item) int {
		startA, _ := getCore(a)
		startB, _ := getCore(b)
		return cmp.Compare(startA, startB)
	}) {
		start, end := getCore(it)
		if start > limit || partitions == nil {
			partitions = append(partitions, nil)
		}
		partitions[len(partitions)-1], limit = append(partitions[len(partitions)-1], it), max(limit, end)
	}
	for _, partition := range partitions {
		slices.SortStableFunc(partition, compareCorners)
	}
	return partitions
}

// computeGap returns the distance along an axis from the end of before to the start of after.
func computeGap(before, after []*item, getSpan axis) float64 {
	end, next := math.Inf(-1), math.Inf(1)
	for _, it := range before {
		start, length := getSpan(it.Rect)
		end = max(end, start+length)
	}
	for _, it := range after {
		start, _ := getSpan(it.Rect)
		next = min(next, start)
	}
	return next - end
}

func sortEach(partitions [][]*item) (sorted []*item) {
	for _, partition := range partitions {
		sorted = append(sorted, sortItems(partition)...)
	}
	return sorted
}

// sortItems returns items, which are sorted by compareCorners, in reading order.
func sortItems(items []*item) (sorted []*item) {
	if len(items) < 2 {
		return items
	}
	rows := splitAtGaps(items, getVerticalSpan)
	if len(rows) == 1 {
		if columns := splitAtGaps(items, getHorizontalSpan); len(columns) > 1 {
			return sortEach(columns)
		}
		return append([]*item{items[0]}, sortItems(items[1:])...) // such as a panel, and the boxes on it
	}
	for len(rows) > 0 {
		rowCount := countGridRows(rows)
		if rowCount == 1 {
			sorted = append(sorted, sortItems(rows[0])...)
		} else {
			sorted = append(sorted, sortGrid(rows[:rowCount])...)
		}
		rows = rows[rowCount:]
	}
	return sorted
}

// countGridRows returns the number of leading rows that share columns, or 1.
func countGridRows(rows [][]*item) int {
	items, largestGap := rows[0], 0.0
	columnCount := len(splitAtGaps(items, getHorizontalSpan))
	for i := 1; i < len(rows); i++ {
		items = slices.Concat(items, rows[i])
		gap := computeGap(rows[i-1], rows[i], getVerticalSpan)
		sharedCount, ownCount := len(splitAtGaps(items, getHorizontalSpan)), len(splitAtGaps(rows[i], getHorizontalSpan))
		isFootnote := ownCount == 1 && gap > 2*largestGap+Inch/2
		if columnCount < 2 || sharedCount < 2 || isFootnote || i > 1 && sharedCount < columnCount {
			return i
		}
		columnCount, largestGap = sharedCount, max(largestGap, gap)
	}
	return len(rows)
}

// grid holds the first item of each cell by row and column, or nil for an empty cell.
type grid [][]*item

// sortGrid returns the items of at least two rows that share at least two columns, in reading order.
func sortGrid(rows [][]*item) (sorted []*item) {
	columns := splitAtGaps(slices.Concat(rows...), getHorizontalSpan)
	cells := make(grid, len(rows))
	for i, row := range rows {
		cells[i] = make([]*item, len(columns))
		for j, column := range columns {
			if k := slices.IndexFunc(row, func(it *item) bool { return slices.Contains(column, it) }); k >= 0 {
				cells[i][j] = row[k]
			}
		}
	}
	if cardHeight := cells.findCardHeight(rows); cardHeight > 0 {
		for cards := range slices.Chunk(rows, cardHeight) {
			sorted = append(sorted, sortEach(splitAtGaps(slices.Concat(cards...), getHorizontalSpan))...)
		}
		return sorted
	}
	if cells.isReadByRows(computeGap(columns[0], columns[1], getHorizontalSpan), computeGap(rows[0], rows[1], getVerticalSpan)) {
		return sortEach(rows)
	}
	return sortEach(columns)
}

// findCardHeight returns the number of rows in each card, if g is several rows of cards that are each a stack of boxes.
// Otherwise it returns 0.
func (g grid) findCardHeight(rows [][]*item) int {
	const maxCardHeight = 4
	if g.compareColumns(0) >= 1 {
		return 0
	}
	for height := 2; height <= min(maxCardHeight, len(g)/2); height++ {
		isPeriodic, innerGap, outerGap := true, 0.0, math.Inf(1)
		for i := 1; i < len(g); i++ {
			if gap := computeGap(rows[i-1], rows[i], getVerticalSpan); i%height == 0 {
				outerGap = min(outerGap, gap)
			} else {
				innerGap = max(innerGap, gap)
			}
			isPeriodic = isPeriodic && (i < height || g.compareRows(i, i-height) < 1)
		}
		if len(g)%height == 0 && isPeriodic && (g.compareRows(0, 1) >= 1 || outerGap > 2*innerGap+Inch/10) {
			return height
		}
	}
	return 0
}

// isReadByRows decides between rows of labels and values, and columns under headings. The gaps separate the first two
// columns and the first two rows.
func (g grid) isReadByRows(columnGap, rowGap float64) bool {
	pairCount, alignedCount, isSelfContained := 0, 0, true
	for _, row := range g {
		if a, b := row[0], row[1]; a != nil && b != nil {
			pairCount++
			if min(math.Abs(a.Y-b.Y), math.Abs(a.Y+a.Height/2-b.Y-b.Height/2)) < Inch/4 {
				alignedCount++
			}
			isSelfContained = isSelfContained && a.isMultiline && b.isMultiline
		}
	}
	across, down := g.compareColumns(0), g.compareRows(0, 1)
	switch {
	case alignedCount < 2 || alignedCount < pairCount:
		return false
	case len(g) > 2 && g.compareColumns(1) >= 1: // a table, whose header also differs from the rows below
		return true
	case math.Abs(across-down) >= 0.5:
		return across > down
	}
	return isSelfContained || columnGap < rowGap
}

// compareRows returns the mean difference between the cells of rows i and j.
func (g grid) compareRows(i, j int) float64 { return computeMeanDifference(g[i], g[j]) }

// compareColumns returns the mean difference between the first two columns, in the rows from start on.
func (g grid) compareColumns(start int) float64 {
	var first, second []*item
	for _, row := range g[start:] {
		first, second = append(first, row[0]), append(second, row[1])
	}
	return computeMeanDifference(first, second)
}

// computeMeanDifference compares the items at each index of first and second. A difference of 1 or more means that they
// have different roles.
func computeMeanDifference(first, second []*item) float64 {
	total, pairCount := 0.0, 0
	for i, a := range first {
		b := second[i]
		if a == nil || b == nil {
			continue
		}
		pairCount++
		for _, feature := range []struct {
			differs bool
			weight  float64
		}{
			{a.IsBold != b.IsBold, 1},
			{a.FontSize != b.FontSize, 1},
			{a.isNumber != b.isNumber, 1},
			{a.isLabel != b.isLabel, 1.5},
			{a.Group != 0 && a.Group == b.Group, 0.75}, // a group usually holds a heading and its body
			{exceedsRatio(a.Width, b.Width, 1.25), 0.5},
			{exceedsRatio(a.Height, b.Height, 1.4), 0.5},
			{exceedsRatio(float64(len(a.Text)), float64(len(b.Text)), 3), 0.4},
		} {
			if feature.differs {
				total += feature.weight
			}
		}
	}
	return total / float64(max(pairCount, 1))
}

func exceedsRatio(a, b, ratio float64) bool { return max(a, b) > ratio*min(a, b) }
