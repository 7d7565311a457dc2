package pdf

import (
	"slices"
	"unicode"

	"roost/internal/knowledge/extract/inline"
	"roost/internal/knowledge/extract/pdf/layout"
)

// Distances in this file are in ems.
const (
	ascent, descent = 0.8, 0.2
	minWordGap      = 0.15 // wider than kerning, and narrower than a compressed space
	minWideGap      = 0.8  // separates words in any script and font
	maxLineShift    = 0.7  // between the baselines of two characters on one line
)

// line is a run of glyphs that PDFium or their positions put on one line.
type line struct {
	glyphs       []glyph // from left to right, if isHorizontal
	isHorizontal bool
}

// splitLines corrects PDFium's line ends by position: it ends a line at some superscripts, and misses some line ends.
func (p *glyphPage) splitLines() (lines []line) {
	start, isLineEnded := 0, false
	hasRightToLeft := false // in the current line, whose glyphs may then be in any order
	var previous *glyph
	addLine := func(end int) {
		l := line{glyphs: p.glyphs[start:end:end]}
		if l.isHorizontal = isHorizontal(l.glyphs); l.isHorizontal && hasRightToLeft {
			sortVisually(l.glyphs)
		}
		lines, start, hasRightToLeft = append(lines, l), end, false
	}
	for i := range p.glyphs {
		g := &p.glyphs[i]
		if isLineEnded = isLineEnded || g.startsLine; g.isSpace() {
			continue
		}
		if previous != nil && g.isUpright && previous.isUpright && !hasRightToLeft && !isRightToLeft(g.char) {
			em, gap := max(g.size, previous.size), g.left-previous.right
			shift := abs(g.baseline - previous.baseline)
			isLevel := shift < maxLineShift*em || shift < em && g.size == previous.size && gap > -0.1*em && gap < minWordGap*em // xᵢ²
			if isLineEnded {
				isLineEnded = !isLevel || gap < -0.6*em || gap > minWideGap*em || min(g.size, previous.size) < 0.45*em
			} else if !isCJK(g.char) && !isCJK(previous.char) {
				isLineEnded = shift > em && g.left < previous.left-em
			}
		} else if previous != nil && g.isUpright != previous.isUpright && !isCJK(g.char) && !isCJK(previous.char) {
			isLineEnded = isLineEnded || abs(g.left-previous.right)+abs(g.baseline-previous.baseline) > 2*g.size
		}
		if isLineEnded && previous != nil {
			addLine(i)
		}
		previous, isLineEnded, hasRightToLeft = g, false, hasRightToLeft || isRightToLeft(g.char)
	}
	if previous != nil {
		addLine(len(p.glyphs))
	}
	return lines
}

// isHorizontal is false for a line that is rotated, or that runs down the page.
func isHorizontal(glyphs []glyph) bool {
	var first *glyph
	var width, height float32
	balance := 0
	for i := range glyphs {
		if g := &glyphs[i]; !g.isSpace() {
			if first == nil {
				first = g
			}
			width, height = max(width, abs(g.left-first.left)), max(height, abs(g.baseline-first.baseline))
			if balance--; g.isUpright {
				balance += 2
			}
		}
	}
	return balance > 0 && (width >= height || height < maxLineShift*first.size)
}

// isVerticalWriting reports whether most of the page's CJK characters are below their predecessors.
func (p *glyphPage) isVerticalWriting() bool {
	balance := 0
	for i := 1; i < len(p.glyphs); i++ {
		if a, b := &p.glyphs[i-1], &p.glyphs[i]; isCJK(b.char) && isCJK(a.char) {
			if balance--; abs(b.left-a.left) < b.baseline-a.baseline {
				balance += 2
			}
		}
	}
	return balance > 0
}

// word is a run of glyphs with no space.
type word struct {
	glyphs []glyph
	line   int // index of its line
}

// splitWords appends the words of l, which has index lineIndex, to words.
func (p *glyphPage) splitWords(words []word, l line, lineIndex int) []word {
	glyphs, start := l.glyphs, -1
	var right, tracking float32
	runEnd := 0 // of the run that tracking applies to
	for i := range glyphs {
		g := &glyphs[i]
		if g.isSpace() {
			continue
		}
		if i >= runEnd {
			tracking = 0 // between runs
		}
		if start >= 0 && p.isWordStart(glyphs[:i+1], right, tracking, l.isHorizontal) {
			words, start = append(words, word{removeSpaces(glyphs[start:i]), lineIndex}), -1
		}
		if i >= runEnd && l.isHorizontal {
			var length int
			tracking, length = measureTracking(glyphs[i:])
			runEnd = i + length
		}
		if start < 0 {
			start, right = i, g.right
		}
		right = max(right, g.right)
	}
	if start >= 0 {
		words = append(words, word{removeSpaces(glyphs[start:]), lineIndex})
	}
	return words
}

// removeSpaces returns glyphs without spaces. It does not modify them.
func removeSpaces(glyphs []glyph) []glyph {
	for glyphs[len(glyphs)-1].isSpace() {
		glyphs = glyphs[:len(glyphs)-1]
	}
	for i := range glyphs {
		if glyphs[i].isSpace() {
			return slices.DeleteFunc(slices.Clone(glyphs), func(g glyph) bool { return g.isSpace() })
		}
	}
	return glyphs
}

// isWordStart reports whether the last of glyphs starts a word. The preceding word ends at x = right.
func (p *glyphPage) isWordStart(glyphs []glyph, right, tracking float32, isHorizontal bool) bool {
	g, i := &glyphs[len(glyphs)-1], len(glyphs)-2
	hasGeneratedSpace := false
	for ; glyphs[i].isSpace(); i-- {
		if !glyphs[i].isGenerated {
			return true
		}
		hasGeneratedSpace = true
	}
	previous := &glyphs[i]
	if !isHorizontal || !g.isUpright || !previous.isUpright {
		return hasGeneratedSpace
	}
	gap := (g.left-right)/max(g.size, previous.size) - tracking
	switch {
	case gap > minWideGap:
		return true
	case g.char == '.' && previous.char == '.': // a leader
		return hasGeneratedSpace
	case tracking > 0, g.style&scripts != 0 && gap > -minWordGap:
		return gap > minWordGap
	case hasGeneratedSpace:
		return true
	}
	return gap > minWordGap && hasSpacedWords(g.char) && hasSpacedWords(previous.char) &&
		!p.fonts[g.font].hasTightBoxes && !p.fonts[previous.font].hasTightBoxes
}

// hasSpacedWords is true for Latin, Greek, Cyrillic, Armenian and their punctuation, in which only a space leaves a gap.
func hasSpacedWords(char rune) bool {
	return char < 0x590 && (char < 0x2B0 || char > 0x36F) || char >= 0x1E00 && char < 0x2150
}

// measureTracking returns the letter spacing, or 0, and the length of the run of one spacing that starts glyphs.
func measureTracking(glyphs []glyph) (tracking float32, length int) {
	const minTracking, maxTracking, maxRunGap = 0.06, 0.55, 1.6
	isTight := func(g []glyph) bool {
		return len(g) > 1 && !g[1].isSpace() && g[1].left-g[0].right < minTracking*g[0].size
	}
	var buffer [64]float32
	gaps := buffer[:0] // those of at least minTracking
	pairCount, letterCount, hasSpace, hasLowercase, isAscending := 0, 0, false, false, true
	previous := &glyphs[0]
	for length = 1; length < len(glyphs); length++ {
		g := &glyphs[length]
		if g.isSpace() {
			hasSpace = hasSpace || !g.isGenerated
			continue
		}
		gap := (g.left - previous.right) / g.size
		// Small capitals and the subsets of one font continue a run, if the spacing does.
		isSameFont := g.font == previous.font && g.size == previous.size
		if gap > maxRunGap || !isSameFont && (len(gaps) < pairCount || gap < minTracking || isTight(glyphs[length:])) {
			break
		}
		if !hasSpace && g.left != previous.left {
			if pairCount++; gap >= minTracking {
				gaps = append(gaps, gap)
				if unicode.IsLetter(g.char) {
					letterCount++
				}
				hasLowercase, isAscending = hasLowercase || unicode.IsLower(g.char), isAscending && g.char >= previous.char
			}
		}
		previous, hasSpace = g, false
	}
	// Separate digits, variables (x y z) and column labels (A B C D) are not a word.
	if len(gaps) < 3 || 5*len(gaps) < 4*pairCount || 3*letterCount < 2*len(gaps) || isAscending || hasLowercase && letterCount < 4 {
		return 0, length
	}
	slices.Sort(gaps)
	if median := gaps[(len(gaps)-1)/2]; median <= maxTracking {
		return median, length
	}
	return 0, length
}

// describeWord returns w for layout. A superscript or subscript does not affect its height or size.
func (p *glyphPage) describeWord(w word, text string) layout.Word {
	base := &w.glyphs[0]
	box := layout.Box{Left: base.left, Right: base.right}
	isBold := true
	for i := range w.glyphs {
		g := &w.glyphs[i]
		box.Left, box.Right = min(box.Left, g.left), max(box.Right, g.right)
		if g.size > base.size {
			base = g
		}
		isBold = isBold && (p.fonts[g.font].isBold || i > 0 && !unicode.IsLetter(g.char) || g.style&scripts != 0)
	}
	// In tesseract's text layer, a word's width is shared with its trailing space, which would look like a gap between cells.
	if last := &w.glyphs[len(w.glyphs)-1]; p.fonts[last.font].name == "GlyphLessFont" {
		box.Right += last.right - last.left
	}
	box.Top, box.Bottom = base.baseline-ascent*base.size, base.baseline+descent*base.size
	return layout.Word{Box: box, Text: text, Size: base.size, IsBold: isBold}
}

const scripts = inline.Superscript | inline.Subscript
