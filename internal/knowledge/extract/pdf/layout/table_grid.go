package layout

import (
	"cmp"
	"slices"
	"sort"
)

// maxGridWork bounds the pairs of rules, grid positions and words that one page's grids examine. A drawing may exceed it.
const maxGridWork = 2_000_000

// ruledGrid is a connected set of rules. The positions include its outer edges, whether or not those are drawn.
type ruledGrid struct {
	xs, ys []float32
}

// gridCell covers the rows from top up to bottom, and the columns from left up to right, of a ruledGrid.
type gridCell struct {
	top, bottom, left, right int
	words                    []int // sorted by getMiddle
	lines                    []tableLine
}

// findGridTables adds the tables whose cells are enclosed by rules. indexes are sorted by getMiddle.
func (f *tableFinder) findGridTables(indexes []int) {
	work := 0
	for _, grid := range f.findGrids() {
		start := sort.Search(len(indexes), func(i int) bool { return f.getMiddle(indexes[i]) > grid.ys[0] })
		end := sort.Search(len(indexes), func(i int) bool { return f.getMiddle(indexes[i]) >= grid.ys[len(grid.ys)-1] })
		if work += end - start + 16*len(grid.xs)*len(grid.ys); work > maxGridWork {
			return
		}
		cells := f.fillGridCells(grid, indexes[start:end])
		if len(cells) >= 4 && !f.isUnderdivided(cells) && !f.continuesOutside(grid, indexes[:start], indexes[end:]) {
			f.addGridTable(grid, cells)
		}
	}
}

// findGrids returns the connected sets of rules that have at least two rows and two columns, smallest first.
func (f *tableFinder) findGrids() []ruledGrid {
	parents := make([]int, len(f.horizontal)+len(f.vertical))
	for i := range parents {
		parents[i] = i
	}
	findRoot := func(i int) int {
		for ; parents[i] != i; i = parents[i] {
			parents[i] = parents[parents[i]]
		}
		return i
	}
	work := 0
	for v, rule := range f.vertical {
		start, end := f.horizontal.findRange(rule.start-2*ruleTolerance, rule.end+2*ruleTolerance)
		if work += end - start; work > maxGridWork {
			return nil
		}
		for h := start; h < end; h++ {
			if f.horizontal[h].start-2*ruleTolerance <= rule.position && rule.position <= f.horizontal[h].end+2*ruleTolerance {
				parents[findRoot(h)] = findRoot(len(f.horizontal) + v)
			}
		}
	}
	components, bounds := make([]ruledGrid, len(parents)), make([]Box, len(parents))
	for i := range parents {
		root := findRoot(i)
		grid, box := &components[root], Box{}
		if i < len(f.horizontal) {
			rule := f.horizontal[i]
			grid.ys, box = append(grid.ys, rule.position), Box{rule.start, rule.position, rule.end, rule.position}
		} else {
			rule := f.vertical[i-len(f.horizontal)]
			grid.xs, box = append(grid.xs, rule.position), Box{rule.position, rule.start, rule.position, rule.end}
		}
		if b := bounds[root]; len(grid.xs)+len(grid.ys) > 1 {
			box = Box{min(b.Left, box.Left), min(b.Top, box.Top), max(b.Right, box.Right), max(b.Bottom, box.Bottom)}
		}
		bounds[root] = box
	}
	var grids []ruledGrid
	for i, grid := range components {
		if len(grid.xs) > 0 && len(grid.ys) > 0 {
			grid = ruledGrid{addOuterEdges(grid.xs, bounds[i].Left, bounds[i].Right), addOuterEdges(grid.ys, bounds[i].Top, bounds[i].Bottom)}
			if len(grid.xs) > 2 && len(grid.ys) > 2 && len(grid.xs) <= 3*maxTableColumns {
				grids = append(grids, grid)
			}
		}
	}
	slices.SortStableFunc(grids, func(a, b ruledGrid) int {
		return cmp.Compare(a.ys[len(a.ys)-1]-a.ys[0], b.ys[len(b.ys)-1]-b.ys[0])
	})
	return grids
}

// addOuterEdges returns the distinct values of the sorted positions, with low and high if they are well outside.
func addOuterEdges(positions []float32, low, high float32) []float32 {
	if positions = slices.Compact(positions); low < positions[0]-maxRuleThickness {
		positions = slices.Insert(positions, 0, low)
	}
	if high > positions[len(positions)-1]+maxRuleThickness {
		positions = append(positions, high)
	}
	return positions
}

// fillGridCells returns the cells of grid that contain any of the unclaimed words in indexes, in row order.
func (f *tableFinder) fillGridCells(grid ruledGrid, indexes []int) []gridCell {
	width, height := len(grid.xs)-1, len(grid.ys)-1
	owners := make([]int, width*height) // one more than the index in cells
	var cells []gridCell
	for position := range owners {
		if owners[position] != 0 {
			continue
		}
		row, column := position/width, position%width
		cell := gridCell{top: row, bottom: row + 1, left: column, right: column + 1}
		for y := (grid.ys[row] + grid.ys[row+1]) / 2; cell.right < width && owners[row*width+cell.right] == 0 && !f.vertical.hasCrossing(grid.xs[cell.right], grid.xs[cell.right], y); {
			cell.right++
		}
		for extent := (Extent{grid.xs[column], grid.xs[cell.right]}); cell.bottom < height && f.horizontal.measureCoverage(grid.ys[cell.bottom], grid.ys[cell.bottom], extent) < 0.4; {
			cell.bottom++
		}
		cells = append(cells, cell)
		for r := row; r < cell.bottom; r++ {
			for c := column; c < cell.right; c++ {
				owners[r*width+c] = len(cells)
			}
		}
	}
	for _, i := range indexes {
		column, _ := slices.BinarySearch(grid.xs, (f.words[i].Left+f.words[i].Right)/2)
		row, _ := slices.BinarySearch(grid.ys, f.getMiddle(i))
		if column > 0 && column <= width && !f.isClaimed[i] {
			cell := &cells[owners[(row-1)*width+column-1]-1]
			cell.words = append(cell.words, i)
		}
	}
	cells = slices.DeleteFunc(cells, func(cell gridCell) bool { return len(cell.words) == 0 })
	for i := range cells {
		cells[i].lines = f.groupTableLines(cells[i].words)
		for j := range cells[i].lines {
			f.splitPhrases(&cells[i].lines[j])
		}
	}
	return cells
}

// isUnderdivided reports whether many cells hold several rows or columns of numbers, or only a part of a number. The rules
// are then not the table's grid, and its alignment is better evidence.
func (f *tableFinder) isUnderdivided(cells []gridCell) bool {
	var lineCount, dividedCount, fragmentCount int
	lastRow := cells[len(cells)-1].top
	// With rules only around the header, the last row is the entire body.
	if lastRow < 3 && !slices.ContainsFunc(cells, func(cell gridCell) bool { return cell.top == lastRow && len(cell.lines) < 3 }) {
		return true
	}
	for i, cell := range cells {
		valueCount := 0
		for _, line := range cell.lines {
			if len(line.phrases) > 1 && line.phrases[len(line.phrases)-1].kind.isValue() {
				dividedCount++
			} else if len(line.phrases) == 1 && line.phrases[0].kind == tokenNumber {
				valueCount++
			}
		}
		lineCount += len(cell.lines)
		if isTall := len(cell.lines) > 5 && lastRow < 3; isTall || valueCount > 2 || valueCount == 2 && lastRow < 3 || i > 0 && isRowGroup(cells[i-1], cell) {
			dividedCount += len(cell.lines)
		}
		if kind := f.kinds[cell.words[0]]; len(cell.words) == 1 && (kind == tokenCurrency || f.words[cell.words[0]].Text == ")") {
			fragmentCount++
		}
	}
	return 6*dividedCount > lineCount || fragmentCount > 1
}

// isRowGroup reports whether the adjacent body cells left and right hold several rows with no rule between them. Their
// lines are then drawn alternately, whereas a wrapped cell is drawn in one piece.
func isRowGroup(left, right gridCell) bool {
	if left.top == 0 || left.top != right.top || len(left.lines) < 2 || len(left.lines) != len(right.lines) {
		return false
	}
	return left.lines[0].words[0] < right.lines[0].words[0] && right.lines[0].words[0] < left.lines[1].words[0]
}

// continuesOutside reports whether the line just above or below grid is another row, as when only some rows are shaded.
func (f *tableFinder) continuesOutside(grid ruledGrid, above, below []int) bool {
	const maxWords = 200
	isRow := func(indexes []int, edge float32) bool {
		indexes = slices.DeleteFunc(slices.Clone(indexes), func(i int) bool {
			distance := f.getMiddle(i) - edge
			return max(distance, -distance) > 1.3*f.getEm(i) || f.words[i].Left < grid.xs[0]-ruleTolerance || f.words[i].Right > grid.xs[len(grid.xs)-1]+ruleTolerance
		})
		for _, line := range f.groupTableLines(indexes) {
			f.splitPhrases(&line)
			crossesRule := slices.ContainsFunc(line.phrases, func(p phrase) bool {
				first, _ := slices.BinarySearch(grid.xs, p.Left+ruleTolerance)
				return first < len(grid.xs) && grid.xs[first] < p.Right-ruleTolerance
			})
			if len(line.phrases) >= max(2, len(grid.xs)/2) && !crossesRule {
				return true
			}
		}
		return false
	}
	return isRow(above[max(0, len(above)-maxWords):], grid.ys[0]) || isRow(below[:min(len(below), maxWords)], grid.ys[len(grid.ys)-1])
}

// addGridTable adds the table of cells, without the rows and columns that only double borders or padding produce.
func (f *tableFinder) addGridTable(grid ruledGrid, cells []gridCell) {
	rowIndexes := compactTracks(cells, len(grid.ys), func(c gridCell) (int, int) { return c.top, c.bottom })
	columnIndexes := compactTracks(cells, len(grid.xs), func(c gridCell) (int, int) { return c.left, c.right })
	rowCount, columnCount := rowIndexes[len(grid.ys)-1], columnIndexes[len(grid.xs)-1]
	if rowCount < 2 || columnCount < 2 || 5*len(cells) < rowCount*columnCount {
		return
	}
	table := Table{Rows: make([][]Cell, rowCount)}
	for c := range len(grid.xs) - 1 {
		if columnIndexes[c+1] > columnIndexes[c] {
			table.Columns = append(table.Columns, Extent{grid.xs[c], grid.xs[c+1]})
		}
	}
	for r := range table.Rows {
		table.Rows[r] = make([]Cell, columnCount)
	}
	rows := make([]headerRow, rowCount)
	for _, cell := range cells {
		row, column := rowIndexes[cell.top], columnIndexes[cell.left]
		target := &table.Rows[row][column]
		target.RowSpan, target.ColumnSpan = rowIndexes[cell.bottom]-row, columnIndexes[cell.right]-column
		var words []int
		for _, line := range cell.lines {
			for _, p := range line.phrases {
				target.Lines, words = append(target.Lines, p.words), append(words, p.words...)
			}
		}
		if table.Words = append(table.Words, cell.words...); len(words) > 0 {
			rows[row].phrases = append(rows[row].phrases, phrase{words: words, kind: f.classifyWords(words), first: column, last: column + target.ColumnSpan - 1})
		}
	}
	multiCellCount := 0
	for _, row := range rows {
		if slices.SortFunc(row.phrases, func(a, b phrase) int { return a.first - b.first }); len(row.phrases) > 1 {
			multiCellCount++
		}
	}
	table.HeaderCount = f.countHeaderRows(rows, columnCount)
	// Grid rows are not wrapped lines, so below a name for each column, a plain row with a label is data.
	for r := 1; r < table.HeaderCount; r++ {
		if phrases := rows[r].phrases; len(rows[r-1].phrases) == columnCount && len(phrases) > 1 && phrases[0].first == 0 && !f.areBold(phrases[1].words) {
			table.HeaderCount = r
		}
	}
	if multiCellCount >= 2 && !f.isFigure(table) {
		f.addTable(table)
	}
}

// compactTracks selects the fewest rows, or columns, such that every cell covers one. For each of the edgeCount edges, it
// returns the number of selected tracks before it.
func compactTracks(cells []gridCell, edgeCount int, getRange func(gridCell) (start, end int)) []int {
	latestStarts := slices.Repeat([]int{-1}, edgeCount) // of the cells that end at each edge
	for _, cell := range cells {
		start, end := getRange(cell)
		latestStarts[end] = max(latestStarts[end], start)
	}
	counts, lastSelected := make([]int, edgeCount), -1
	for edge := 1; edge < edgeCount; edge++ {
		if counts[edge] = counts[edge-1]; latestStarts[edge] > lastSelected {
			counts[edge], lastSelected = counts[edge]+1, edge-1
		}
	}
	return counts
}
