package pdf

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"roost/internal/knowledge/extract/inline"
	"roost/internal/knowledge/extract/pdf/layout"
)

// assembler turns the glyphs of one page into its text.
type assembler struct {
	*glyphPage
	words         []word // the horizontal ones first
	geometry      []layout.Word
	isRightToLeft bool
	buffer        []glyph
}

// assemblePage returns the page's Text, Styles and Tables.
func (p *glyphPage) assemblePage(g *graphics) Page {
	a := &assembler{glyphPage: p, isRightToLeft: isMostlyRightToLeft(p.glyphs)}
	lines, isVertical := p.splitLines(), p.isVerticalWriting()
	for i := range lines {
		if lines[i].isHorizontal = lines[i].isHorizontal && !isVertical; lines[i].isHorizontal {
			markScripts(lines[i].glyphs)
		}
	}
	insertFields(lines, append(g.fields, findDrawnCheckBoxes(g.shapes, g.fields)...))
	if len(g.rules)+len(g.strikeOuts)+len(g.links) > 0 {
		p.markGraphics(lines, g)
	}
	a.words = make([]word, 0, len(p.glyphs)/5)
	splitLines := func(isHorizontal bool) {
		for i, l := range lines {
			if l.isHorizontal == isHorizontal {
				a.words = p.splitWords(a.words, l, i)
			}
		}
	}
	splitLines(true)
	horizontalCount := len(a.words)
	splitLines(false)
	a.describeWords()
	tables := layout.FindTables(layout.Page{Words: a.geometry[:horizontalCount], Rules: slices.Concat(g.rules, g.edges)})

	lineWords := make([]layout.Line, len(lines))
	for i, w := range a.words {
		if lineWords[w.line].End == 0 {
			lineWords[w.line] = layout.Line{Start: i, IsRotated: i >= horizontalCount}
		}
		lineWords[w.line].End = i + 1
	}
	return a.formatBlocks(layout.OrderBlocks(a.geometry, lineWords, tables, a.isRightToLeft))
}

// describeWords fills a.geometry.
func (a *assembler) describeWords() {
	a.geometry = make([]layout.Word, len(a.words))
	var text strings.Builder // one allocation for all words
	text.Grow(len(a.glyphs))
	for i, w := range a.words {
		start := text.Len()
		a.writeGlyphs(&text, w.glyphs, false)
		a.geometry[i] = a.describeWord(w, text.String()[start:])
	}
}

func (a *assembler) formatBlocks(blocks []layout.Block) (page Page) {
	var lines []string
	for len(blocks) > 0 {
		if table := blocks[0].Table; table != nil {
			formatted := Table{FirstLine: len(lines), Columns: table.Columns, HeaderCount: table.HeaderCount}
			for _, row := range table.Rows {
				cells, text, style := a.formatRow(row)
				formatted.Rows, lines, page.Styles = append(formatted.Rows, cells), append(lines, text), append(page.Styles, style)
			}
			page.Tables, blocks = append(page.Tables, formatted), blocks[1:]
			continue
		}
		joined := [][]int{blocks[0].Words}
		for blocks = blocks[1:]; len(blocks) > 0 && a.isHyphenated(joined[len(joined)-1], blocks[0].Words); blocks = blocks[1:] {
			joined = append(joined, blocks[0].Words)
		}
		lines, page.Styles = append(lines, a.joinLines(joined)), append(page.Styles, a.getStyle(joined))
	}
	page.Text = strings.Join(lines, "\n")
	return page
}

// formatRow returns the cells of row, and its text and style as a line.
func (a *assembler) formatRow(row []layout.Cell) (cells []Cell, text string, style Style) {
	var texts []string
	var lines [][]int
	for _, cell := range row {
		cellText := a.joinLines(cell.Lines)
		cells = append(cells, Cell{Text: cellText, ColumnSpan: cell.ColumnSpan, RowSpan: cell.RowSpan})
		if cellText != "" {
			texts, lines = append(texts, cellText), append(lines, cell.Lines...)
		}
	}
	if a.isRightToLeft {
		slices.Reverse(texts)
	}
	return cells, strings.Join(texts, " "), a.getStyle(lines)
}

// getStyle returns the lesser of the styles at the two ends of lines.
func (a *assembler) getStyle(lines [][]int) Style {
	if len(lines) == 0 {
		return Style{}
	}
	lastLine := lines[len(lines)-1]
	first, last := a.geometry[lines[0][0]], a.geometry[lastLine[len(lastLine)-1]]
	return Style{Size: float32(math.Round(2*float64(min(first.Size, last.Size))) / 2), Bold: first.IsBold && last.IsBold}
}

// isHyphenated reports whether the last word of line continues at the start of next.
func (a *assembler) isHyphenated(line, next []int) bool {
	if len(line) == 0 || len(next) == 0 {
		return false
	}
	before, after := &a.geometry[line[len(line)-1]], &a.geometry[next[0]]
	hyphen, size := utf8.DecodeLastRuneInString(before.Text)
	if !isHyphen(hyphen) {
		return false
	}
	last, _ := utf8.DecodeLastRuneInString(before.Text[:len(before.Text)-size])
	first, _ := utf8.DecodeRuneInString(after.Text)
	isNextLine := after.Top > before.Top && after.Top-before.Bottom < 1.5*before.Size && after.Left < before.Right
	return unicode.In(last, unicode.Letter, unicode.Digit) && !isRightToLeft(last) &&
		(unicode.IsLower(first) || isNextLine && unicode.In(first, unicode.Letter, unicode.Digit))
}

func isHyphen(char rune) bool { return char == '-' || char == '\u00AD' || char == '\u2010' }

// joinLines returns lines of words as one line of text.
func (a *assembler) joinLines(lines [][]int) string {
	var text strings.Builder
	glyphs := a.buffer[:0]
	for i, l := range lines {
		start := len(glyphs)
		for j, index := range l {
			if j > 0 {
				glyphs = append(glyphs, glyph{char: ' '})
			}
			glyphs = append(glyphs, a.words[index].glyphs...)
		}
		reorderLine(glyphs[start:], a.isRightToLeft)
		if i+1 == len(lines) || len(l) == 0 {
			continue
		}
		// In a right-to-left line, the rightmost word's hyphen is no longer last.
		if last := &glyphs[len(glyphs)-1]; isHyphen(last.char) && a.isHyphenated(l, lines[i+1]) {
			last.char = LineEndHyphen
		} else if !isCJK(last.char) || unicode.Is(unicode.Hangul, last.char) {
			glyphs = append(glyphs, glyph{char: ' '})
		}
	}
	a.buffer = glyphs
	text.Grow(len(glyphs))
	a.writeGlyphs(&text, glyphs, true)
	return text.String()
}

// writeGlyphs writes glyphs with the marks of their styles, and with their links if hasLinks. A space takes the marks that
// its neighbors share.
func (a *assembler) writeGlyphs(text *strings.Builder, glyphs []glyph, hasLinks bool) {
	for i := range glyphs {
		if glyphs[i].style == 0 && glyphs[i].link == 0 {
			text.WriteRune(glyphs[i].char)
			continue
		}
		var marked inline.Builder
		for ; i < len(glyphs); i++ {
			g, address := glyphs[i], ""
			if g.isSpace() && i > 0 && i+1 < len(glyphs) {
				before, after := &glyphs[i-1], &glyphs[i+1]
				if g.style = before.style & after.style; before.link == after.link {
					g.link = after.link
				}
			}
			if hasLinks && g.link != 0 {
				address = a.links[g.link-1]
			}
			marked.WriteRun(string(g.char), g.style, address)
		}
		text.WriteString(marked.String())
		return
	}
}
