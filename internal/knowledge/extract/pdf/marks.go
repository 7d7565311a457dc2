package pdf

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"roost/internal/knowledge/extract/inline"
	"roost/internal/knowledge/extract/pdf/layout"
)

// markScripts sets the style of the superscripts and subscripts in glyphs, which is a horizontal line.
func markScripts(glyphs []glyph) {
	var base *glyph // the last glyph on the baseline
	for start := 0; start < len(glyphs); {
		first := &glyphs[start]
		if first.isSpace() {
			start++
			continue
		}
		// A run has one size and baseline, and no wide gap.
		end, last := start+1, first
		for ; end < len(glyphs); end++ {
			if g := &glyphs[end]; !g.isSpace() {
				if abs(g.baseline-first.baseline) > 0.05*first.size || abs(g.size-first.size) > 0.05*first.size || g.left-last.right > minWideGap*g.size {
					break
				}
				last = g
			}
		}
		run := glyphs[start:end]
		var style inline.Style
		if base != nil {
			style = classifyScript(run, base, first.left-findRightEdge(glyphs[:start]))
		}
		// A footnote's number or an isotope's mass precedes its base.
		followsBase := base != nil && (first.left < base.right ||
			abs(first.baseline-base.baseline) < 0.1*base.size && first.left-base.right < minWideGap*base.size)
		if style == 0 && !followsBase && end < len(glyphs) && len(run) <= 4 && first.size < 0.9*glyphs[end].size {
			style = classifyScript(run, &glyphs[end], glyphs[end].left-last.right) & inline.Superscript
		}
		if isDenominator(glyphs[:start], run, base) {
			style = inline.Subscript
		}
		if style == 0 {
			base = last
		}
		for i := range run {
			run[i].style |= style
		}
		start = end
	}
}

// isDenominator reports whether run is the small digits that follow a raised numerator and a slash at the end of before.
func isDenominator(before, run []glyph, slash *glyph) bool {
	n := len(before)
	return n >= 2 && slash == &before[n-1] && (slash.char == '/' || slash.char == '⁄') && before[n-2].style&inline.Superscript != 0 &&
		run[0].size < 0.9*slash.size && unicode.IsDigit(run[0].char)
}

// findRightEdge returns the right edge of the last of glyphs that is not a space. There must be one.
func findRightEdge(glyphs []glyph) float32 {
	for glyphs[len(glyphs)-1].isSpace() {
		glyphs = glyphs[:len(glyphs)-1]
	}
	return glyphs[len(glyphs)-1].right
}

// classifyScript returns the style of run, which is gap points from base. Thresholds are in ems of base.
func classifyScript(run []glyph, base *glyph, gap float32) inline.Style {
	const maxLength, maxDetachedLength = 24, 6
	first := &run[0]
	scale, rise := first.size/base.size, (base.baseline-first.baseline)/base.size
	gap /= base.size
	isAttached := gap < minWordGap
	switch {
	case len(run) > maxLength, scale < 0.4, scale > 1.05, gap > 0.6, !isAttached && (len(run) > maxDetachedLength || scale > 0.9):
		return 0
	case gap < -0.2 && unicode.IsUpper(first.char) && unicode.IsUpper(base.char): // a logo, such as LaTeX's
		return 0
	case !slices.ContainsFunc(run, func(g glyph) bool {
		return !g.isSpace() && !unicode.In(g.char, unicode.Sc, unicode.Sk, unicode.Mn) && g.char != '%'
	}):
		return 0 // a price's raised currency sign, or an accent
	case rise > 0.15 && scale <= 0.9 && rise < maxLineShift, rise > 0.25 && rise < maxLineShift && isAlphanumeric(run):
		return inline.Superscript
	case rise < -0.07 && rise > -maxLineShift && isAttached && (scale <= 0.9 || rise < -0.15 && len(run) <= 3 && unicode.IsDigit(first.char)):
		return inline.Subscript
	}
	return 0
}

// isAlphanumeric reports whether run is short and ends with a letter or digit, unlike the large operators of a formula.
func isAlphanumeric(run []glyph) bool {
	run = removeSpaces(run)
	return len(run) <= 3 && unicode.In(run[len(run)-1].char, unicode.Letter, unicode.Digit)
}

// markGraphics applies the links and strike-outs in g to lines, and removes the rules that cross out text from g.
func (p *glyphPage) markGraphics(lines []line, g *graphics) {
	index := newGlyphIndex(lines)
	for _, area := range g.strikeOuts {
		for _, covered := range index.findGlyphs(area) {
			covered.style |= inline.Strikethrough
		}
	}
	for _, l := range g.links {
		covered := index.findGlyphs(l.Box)
		var text []rune
		for _, c := range covered {
			text = append(text, c.char)
		}
		// The text may be one line of the address itself, and a link may cover a whole advertisement.
		const maxLinkLength = 300
		isPartOfAddress := strings.ContainsAny(string(text), "./") && strings.Contains(l.address, strings.Trim(string(text), "()<>.,;"))
		if len(text) > maxLinkLength || isPartOfAddress || strings.Contains(string(text), l.address) {
			continue
		}
		p.links = append(p.links, l.address)
		for _, c := range covered {
			c.link = int32(len(p.links))
		}
	}
	g.rules = slices.DeleteFunc(g.rules, index.strikeOut)
}

// glyphIndex holds runs of glyphs that share a baseline and size, ordered by the y of their centers.
type glyphIndex struct {
	runs    [][]glyph
	maxSize float32
}

// getCenter returns the point at which a line crosses g out.
func (g *glyph) getCenter() point { return point{(g.left + g.right) / 2, g.baseline - 0.3*g.size} }

func newGlyphIndex(lines []line) (index glyphIndex) {
	for _, l := range lines {
		for rest := l.glyphs; l.isHorizontal && len(rest) > 0; {
			first, end := &rest[0], 1
			for !first.isSpace() && end < len(rest) && (rest[end].isSpace() || rest[end].baseline == first.baseline && rest[end].size == first.size) {
				end++
			}
			if !first.isSpace() {
				index.runs, index.maxSize = append(index.runs, rest[:end]), max(index.maxSize, first.size)
			}
			rest = rest[end:]
		}
	}
	slices.SortFunc(index.runs, func(a, b []glyph) int { return cmp.Compare(a[0].getCenter().y, b[0].getCenter().y) })
	return index
}

// findRuns returns the runs whose centers are between top and bottom.
func (index glyphIndex) findRuns(top, bottom float32) [][]glyph {
	compare := func(run []glyph, y float32) int { return cmp.Compare(run[0].getCenter().y, y) }
	start, _ := slices.BinarySearchFunc(index.runs, top, compare)
	count, _ := slices.BinarySearchFunc(index.runs[start:], bottom, compare)
	return index.runs[start : start+count]
}

// findGlyphs returns the glyphs whose centers are in area.
func (index glyphIndex) findGlyphs(area layout.Box) (found []*glyph) {
	for _, run := range index.findRuns(area.Top, area.Bottom) {
		found = appendGlyphsBetween(found, run, area.Left, area.Right)
	}
	return found
}

func appendGlyphsBetween(found []*glyph, run []glyph, left, right float32) []*glyph {
	for i := range run {
		if g := &run[i]; !g.isSpace() && g.getCenter().x > left && g.getCenter().x < right {
			found = append(found, g)
		}
	}
	return found
}

// strikeOut marks the glyphs that rule crosses out, and reports whether there are any. Such a rule passes through the middle
// of the lowercase letters, and ends with the text, unlike a border or a grid line behind a label.
func (index glyphIndex) strikeOut(rule layout.Box) bool {
	const maxOffset, maxOverhang = 0.17, 1 // ems
	y, thickness := (rule.Top+rule.Bottom)/2, rule.Bottom-rule.Top
	if thickness > rule.Right-rule.Left {
		return false
	}
	var crossed []*glyph
	for _, run := range index.findRuns(y-maxOffset*index.maxSize, y+maxOffset*index.maxSize) {
		if size := run[0].size; abs(run[0].getCenter().y-y) < maxOffset*size && thickness < 0.2*size {
			crossed = appendGlyphsBetween(crossed, run, rule.Left, rule.Right)
		}
	}
	left, right, size := rule.Right, rule.Left, float32(0)
	for _, g := range crossed {
		left, right, size = min(left, g.left), max(right, g.right), max(size, g.size)
	}
	hasText := slices.ContainsFunc(crossed, func(g *glyph) bool { return !unicode.Is(unicode.So, g.char) }) // not a drawing
	if !hasText || left-rule.Left > maxOverhang*size || rule.Right-right > maxOverhang*size {
		return false
	}
	for _, g := range crossed {
		g.style |= inline.Strikethrough
	}
	return true
}
