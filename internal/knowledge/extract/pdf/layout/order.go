package layout

import (
	"slices"
	"unicode"
	"unicode/utf8"
)

// Line is the words from index Start up to End, which were drawn one after another on one line.
type Line struct {
	Start, End int
	IsRotated  bool // it is not horizontal, so its words' boxes are meaningless
}

// Block is either one line of text or a table.
type Block struct {
	Words []int // indexes, from left to right
	Table *Table
}

// Distances in this file are in ems.
const (
	minGutterWidth = 0.7
	maxColumnGap   = 2.2 // a taller blank across all columns ends them, as before a footer
	minColumnLines = 3
)

// segment is a table, or a part of a line with no gap as wide as a gutter.
type segment struct {
	Box
	start, end int // indexes of its words
	line       int // segments with the same value are joined if they stay adjacent
	size       float32
	table      *Table
	isRotated  bool
}

// OrderBlocks returns the lines and tables of a page in reading order. That is the order of lines, except where columns of
// prose were drawn across. A table takes the position of its first word, and its words are in no other block.
func OrderBlocks(words []Word, lines []Line, tables []Table, isRightToLeft bool) []Block {
	segments := splitSegments(words, lines, tables)
	orderColumns(words, segments, isRightToLeft)
	var blocks []Block
	indexes := make([]int, 0, len(words))
	start := 0
	for i, s := range segments {
		if s.table != nil {
			blocks = append(blocks, Block{Table: s.table})
			continue
		}
		if i == 0 || segments[i-1].line != s.line || segments[i-1].table != nil {
			blocks, start = append(blocks, Block{}), len(indexes)
		}
		for index := s.start; index < s.end; index++ {
			indexes = append(indexes, index)
		}
		blocks[len(blocks)-1].Words = slices.Clip(indexes[start:])
	}
	return blocks
}

func splitSegments(words []Word, lines []Line, tables []Table) (segments []segment) {
	tableOfWord, isPlaced := make([]*Table, len(words)), map[*Table]bool{}
	for i := range tables {
		for _, index := range tables[i].Words {
			tableOfWord[index] = &tables[i]
		}
	}
	for lineIndex, line := range lines {
		for index := line.Start; index < line.End; index++ {
			word := &words[index]
			if table := tableOfWord[index]; table != nil {
				if !isPlaced[table] {
					segments, isPlaced[table] = append(segments, segment{Box: table.Box, start: index, end: index, line: lineIndex, size: word.Size, table: table}), true
				}
				continue
			}
			if n := len(segments) - 1; index > line.Start && segments[n].end == index && segments[n].table == nil &&
				(line.IsRotated || word.Left-segments[n].Right < minGutterWidth*word.Size && word.Right > segments[n].Left) {
				s := &segments[n]
				s.Box, s.end = Box{min(s.Left, word.Left), min(s.Top, word.Top), max(s.Right, word.Right), max(s.Bottom, word.Bottom)}, index+1
				continue
			}
			segments = append(segments, segment{Box: word.Box, start: index, end: index + 1, line: lineIndex, size: word.Size, isRotated: line.IsRotated})
		}
	}
	return segments
}

// gutter is a vertical strip that the segments from index start up to end do not cross.
type gutter struct {
	left, right float32
	start, end  int
}

// orderColumns sorts each range of segments that alternates between columns of prose by column.
func orderColumns(words []Word, segments []segment, isRightToLeft bool) {
	var rejected []gutter
	for i := 0; i+1 < len(segments); i++ {
		left, right := segments[i], segments[i+1]
		if left.Left > right.Left {
			left, right = right, left
		}
		if right.Left-left.Right < minGutterWidth*left.size || right.Top-left.Bottom > left.size || left.Top-right.Bottom > left.size ||
			!isColumnLine(words, left) || !isColumnLine(words, right) {
			continue
		}
		rejected = slices.DeleteFunc(rejected, func(g gutter) bool { return g.end <= i+1 })
		if slices.ContainsFunc(rejected, func(g gutter) bool { return g.left >= left.Right && g.right <= right.Left }) {
			continue
		}
		g := extendGutter(segments, gutter{left.Right, right.Left, i, i + 2}, left.size)
		var first, second []segment
		alternationCount := 0
		for j, s := range segments[g.start:g.end] {
			if s.Left >= g.right {
				second = append(second, s)
			} else {
				first = append(first, s)
			}
			if j > 0 && (s.Left >= g.right) != (segments[g.start+j-1].Left >= g.right) {
				alternationCount++
			}
		}
		if alternationCount < minColumnLines || !areProseColumns(words, first, second) {
			rejected = append(rejected, g)
			continue
		}
		renumberLines(first)
		renumberLines(second)
		orderColumns(words, first, isRightToLeft)
		orderColumns(words, second, isRightToLeft)
		if isRightToLeft {
			first, second = second, first
		}
		copy(segments[g.start:], append(first, second...))
		// The next search must not extend back into this range.
		segments, rejected, i = segments[g.end:], nil, -1
	}
}

// renumberLines gives each row of column a line number of its own.
func renumberLines(column []segment) {
	for i := range column {
		s := &column[i]
		if s.line = -1 - s.start; i > 0 && s.start == column[i-1].end && isSameRow(column[i-1], *s) {
			s.line = column[i-1].line
		}
	}
}

func isSameRow(a, b segment) bool {
	return a.table == nil && min(a.Bottom, b.Bottom)-max(a.Top, b.Top) > 0.5*min(a.size, b.size)
}

// isColumnLine reports whether s is long enough to be a line of a column.
func isColumnLine(words []Word, s segment) bool {
	const minWidth = 6
	if s.table != nil || s.isRotated || s.Right-s.Left < minWidth*s.size {
		return false
	}
	first, _ := utf8.DecodeRuneInString(words[s.start].Text)
	return s.end-s.start > 1 || first >= 0x0E00 // Thai and East Asian scripts have no spaces
}

// extendGutter widens the range of g in both directions, while the text runs down the page and leaves a gutter.
func extendGutter(segments []segment, g gutter, em float32) gutter {
	top, bottom := min(segments[g.start].Top, segments[g.start+1].Top), max(segments[g.start].Bottom, segments[g.start+1].Bottom)
	narrowGutter := func(s segment) bool {
		spaceAfter, spaceBefore := g.right-max(g.left, s.Right), min(g.right, s.Left)-g.left
		switch {
		case s.isRotated || !(max(spaceAfter, spaceBefore) >= minGutterWidth*em): // also true for NaN
			return false
		case spaceAfter > spaceBefore:
			g.left = max(g.left, s.Right)
		default:
			g.right = min(g.right, s.Left)
		}
		return true
	}
	for ; g.end < len(segments); g.end++ {
		s := segments[g.end]
		if s.Top-bottom > maxColumnGap*em || s.Bottom < top || !narrowGutter(s) {
			break
		}
		bottom = max(bottom, s.Bottom)
	}
	for ; g.start > 0; g.start-- {
		s := segments[g.start-1]
		if top-s.Bottom > maxColumnGap*em || s.Top > top+2*em || !narrowGutter(s) {
			break
		}
		top = min(top, s.Top)
	}
	// A line that crosses the gutter stays whole.
	for g.end < len(segments) && g.end > g.start && segments[g.end-1].line == segments[g.end].line {
		g.end--
	}
	for g.start > 0 && g.start < g.end && segments[g.start-1].line == segments[g.start].line {
		g.start++
	}
	return g
}

// columnStats counts the lines of a column.
type columnStats struct {
	lineCount      int
	fullCount      int // lines that fill most of the column's width
	continuedCount int // lines that continue the previous line's sentence
	width          float32
}

// areProseColumns tells columns of running text from labels and values, whose rows must stay together.
func areProseColumns(words []Word, left, right []segment) bool {
	a, b := measureColumn(words, left), measureColumn(words, right)
	isProse := func(c columnStats) bool {
		return c.lineCount >= 2 && 2*c.fullCount >= c.lineCount && 3*c.continuedCount >= c.lineCount-1
	}
	return max(a.lineCount, b.lineCount) >= minColumnLines && isProse(a) && isProse(b)
}

// measureColumn measures the first column of segments, which may hold several.
func measureColumn(words []Word, segments []segment) (stats columnStats) {
	var lines []segment
	for _, s := range segments {
		n := len(lines) - 1
		switch {
		case s.table != nil:
		case n < 0 || !isSameRow(lines[n], s):
			lines = append(lines, s)
		case s.start == lines[n].end && (s.Left-lines[n].Right < 2*s.size || !isColumnLine(words, lines[n])): // a stretched space
			lines[n].Right, lines[n].end = s.Right, s.end
		}
	}
	if len(lines) == 0 {
		return stats
	}
	widths := make([]float32, len(lines))
	for i, line := range lines {
		widths[i] = line.Right - line.Left
	}
	slices.Sort(widths)
	stats.lineCount, stats.width = len(lines), widths[len(widths)*2/3]
	isPreviousFull := false
	for i, line := range lines {
		letterCount, charCount := 0, 0
		for _, word := range words[line.start:line.end] {
			for _, char := range word.Text {
				if charCount++; unicode.IsLetter(char) || unicode.IsMark(char) {
					letterCount++
				}
			}
		}
		isFull := line.Right-line.Left >= 0.7*stats.width && isColumnLine(words, line) && 3*letterCount >= 2*charCount
		if isFull {
			stats.fullCount++
		}
		first, _ := utf8.DecodeRuneInString(words[line.start].Text)
		if isPreviousFull && unicode.IsLetter(first) && !unicode.IsUpper(first) && line.Top-lines[i-1].Bottom < 1.2*line.size {
			stats.continuedCount++
		}
		isPreviousFull = isFull
	}
	return stats
}
