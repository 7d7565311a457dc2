package pdf

import (
	"cmp"
	"slices"
	"unicode"
)

// bidiClass is a character's directional class. Glyphs with the same origin are sorted in this order from the left.
type bidiClass int

const (
	neutral bidiClass = iota
	rightToLeft
	space
	digit
	leftToRight
)

func isRightToLeft(r rune) bool {
	return r >= 0x590 && isRightToLeftLetter(r) // inlined for the common case
}

func isRightToLeftLetter(r rune) bool {
	return (r <= 0x8FF || r >= 0xFB1D && r <= 0xFEFC) && !unicode.IsDigit(r) && !unicode.IsPunct(r)
}

func classifyRune(r rune) bidiClass {
	switch {
	case isRightToLeft(r):
		return rightToLeft
	case unicode.IsSpace(r):
		return space
	case unicode.IsDigit(r):
		return digit
	case unicode.IsLetter(r):
		return leftToRight
	}
	return neutral
}

func containsRightToLeft(glyphs []glyph) bool {
	for i := range glyphs {
		if isRightToLeft(glyphs[i].char) {
			return true
		}
	}
	return false
}

func isMostlyRightToLeft(glyphs []glyph) bool {
	if !containsRightToLeft(glyphs) {
		return false
	}
	var counts [leftToRight + 1]int
	for _, g := range glyphs {
		counts[classifyRune(g.char)]++
	}
	return counts[rightToLeft] >= counts[leftToRight]
}

// sortVisually sorts a line with right-to-left script by position, because PDFium's order varies from word to word with the
// file's drawing order.
func sortVisually(line []glyph) {
	if !containsRightToLeft(line) {
		return
	}
	slices.SortStableFunc(line, func(a, b glyph) int {
		return cmp.Or(cmp.Compare(a.left, b.left), cmp.Compare(classifyRune(a.char), classifyRune(b.char)))
	})
	// PDFium reverses a ligature's letters with the rest, unless it spelled them out from one code point.
	for len(line) > 0 {
		var letters []rune
		for _, g := range line {
			if g.left != line[0].left || g.baseline != line[0].baseline || !isRightToLeft(g.char) {
				break
			}
			letters = append(letters, g.char)
		}
		if slices.Contains([]string{"لا", "لأ", "لإ", "لآ", "الله"}, string(letters)) {
			slices.Reverse(line[:len(letters)])
		}
		line = line[max(1, len(letters)):]
	}
}

// reorderLine converts line from visual to logical order.
func reorderLine(line []glyph, pageIsRightToLeft bool) {
	if !containsRightToLeft(line) || !slices.ContainsFunc(line, func(g glyph) bool { return g.isUpright }) {
		return
	}
	if pageIsRightToLeft || isMostlyRightToLeft(line) {
		reorderRightToLeft(line)
	} else {
		reorderLeftToRight(line)
	}
	// Some files name a bracket by its shape, and others by its meaning.
	findChar := func(char rune) int { return slices.IndexFunc(line, func(g glyph) bool { return g.char == char }) }
	if closing := findChar(')'); closing >= 0 && closing < findChar('(') {
		for i, g := range line {
			if g.char == '(' || g.char == ')' {
				line[i].char = '(' + ')' - g.char
			}
		}
	}
}

// reorderRightToLeft reverses glyphs, except within numbers and left-to-right phrases.
func reorderRightToLeft(glyphs []glyph) {
	for start := 0; start < len(glyphs); start++ {
		if classifyRune(glyphs[start].char) < digit {
			continue
		}
		last, phrase := start, false
		for i := start; i < len(glyphs) && classifyRune(glyphs[i].char) != rightToLeft && (phrase || classifyRune(glyphs[i].char) != space); i++ {
			if classifyRune(glyphs[i].char) >= digit {
				last, phrase = i, phrase || classifyRune(glyphs[i].char) == leftToRight
			}
		}
		slices.Reverse(glyphs[start : last+1])
		start = last
	}
	slices.Reverse(glyphs)
}

// reorderLeftToRight reverses each phrase in a right-to-left script.
func reorderLeftToRight(glyphs []glyph) {
	for start := 0; start < len(glyphs); start++ {
		if classifyRune(glyphs[start].char) != rightToLeft {
			continue
		}
		last := start
		for i := start; i < len(glyphs) && classifyRune(glyphs[i].char) != leftToRight; i++ {
			if classifyRune(glyphs[i].char) == rightToLeft {
				last = i
			}
		}
		reorderRightToLeft(glyphs[start : last+1])
		start = last
	}
}
