package layout

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// tableLine is the words of a region that share a baseline.
type tableLine struct {
	top, bottom float32
	words       []int // from left to right, including dot leaders
	phrases     []phrase
	hasLeader   bool
}

// phrase is a run of words with no column gap in it.
type phrase struct {
	Extent
	words       []int
	kind        tokenKind
	first, last int // the columns that it covers, once it is in a table
}

func (l *tableLine) getMiddle() float32 { return (l.top + l.bottom) / 2 }
func (l *tableLine) getHeight() float32 { return l.bottom - l.top }

// groupTableLines groups indexes, which are sorted by getMiddle, into lines without phrases.
func (f *tableFinder) groupTableLines(indexes []int) []tableLine {
	var lines []tableLine
	indexes = slices.Clone(indexes)
	for len(indexes) > 0 {
		count := 1
		for ; count < len(indexes); count++ {
			anchor, next := indexes[count/2], indexes[count]
			if f.getMiddle(next)-f.getMiddle(anchor) > 0.38*max(f.getEm(anchor), f.getEm(next)) {
				break
			}
		}
		middle, halfHeight := f.getMiddle(indexes[count/2]), 0.57*f.getEm(indexes[count/2])
		words := indexes[:count:count]
		slices.SortFunc(words, func(a, b int) int { return cmp.Or(cmp.Compare(f.words[a].Left, f.words[b].Left), a-b) })
		lines, indexes = append(lines, tableLine{top: middle - halfHeight, bottom: middle + halfHeight, words: words}), indexes[count:]
	}
	return lines
}

// splitPhrases sets the phrases of line.
func (f *tableFinder) splitPhrases(line *tableLine) {
	words, start, isJustified := line.words, 0, f.isJustified(line.words)
	addPhrase := func(end int) {
		if end > start {
			line.phrases = append(line.phrases, f.newPhrase(words[start:end]))
		}
		start = end
	}
	for i := 0; i < len(words); i++ {
		end, dotCount := i, 0
		for ; end < len(words) && f.kinds[words[end]] == tokenDots; end++ {
			dotCount += len(f.words[words[end]].Text)
		}
		switch {
		case dotCount > 3 || dotCount > 1 && end < len(words) && i > 0 && f.kinds[words[end]] != tokenText:
			addPhrase(i)
			start, i, line.hasLeader = end, end-1, true
		case i > start && !isJustified && f.isColumnGap(words, i):
			addPhrase(i)
		}
	}
	addPhrase(len(words))
}

// isJustified reports whether words are a line of justified prose: equal spaces, and mostly lower case.
func (f *tableFinder) isJustified(words []int) bool {
	if len(words) < 5 {
		return false
	}
	first, em, lowercaseCount := f.getGap(words, 1), f.getEm(words[0]), 0
	for i := 1; i < len(words); i++ {
		if gap := f.getGap(words, i); max(gap-first, first-gap) > 0.1*em || gap > 3*em {
			return false
		}
		if hasLowercaseInitial(f.words[words[i]].Text) {
			lowercaseCount++
		}
	}
	return 3*lowercaseCount >= len(words) && !f.vertical.hasCrossing(f.words[words[0]].Right, f.words[words[1]].Left, f.getMiddle(words[0]))
}

// endsWithHyphen reports whether the last of words is broken across lines.
func (f *tableFinder) endsWithHyphen(words []int) bool {
	last := words[len(words)-1]
	return f.kinds[last] == tokenText && strings.HasSuffix(strings.Replace(f.words[last].Text, "\uFFFE", "-", 1), "-")
}

func (f *tableFinder) newPhrase(words []int) phrase {
	extent := Extent{f.words[words[0]].Left, f.words[words[0]].Right}
	for _, i := range words[1:] {
		extent.Right = max(extent.Right, f.words[i].Right)
	}
	return phrase{Extent: extent, words: words, kind: f.classifyWords(words)}
}

// getGap returns the space before words[i], in points.
func (f *tableFinder) getGap(words []int, i int) float32 {
	return f.words[words[i]].Left - f.words[words[i-1]].Right
}

// isColumnGap reports whether the space before words[i] is too wide to be inside a cell.
func (f *tableFinder) isColumnGap(words []int, i int) bool {
	left, right := &f.words[words[i-1]], &f.words[words[i]]
	leftKind, rightKind := f.kinds[words[i-1]], f.kinds[words[i]]
	gap, em := f.getGap(words, i), max(f.getEm(words[i-1]), f.getEm(words[i]))
	switch {
	case rightKind == tokenSuffix && leftKind.isValue() && gap < em:
		return false
	case leftKind == tokenNumber && rightKind == tokenNumber && right.Text[0] == '$':
		return true
	case leftKind == tokenCurrency && rightKind.isValue() && !f.isTrailingCurrency(words, i-1):
		return gap > 12*em
	case rightKind == tokenCurrency && (leftKind.isValue() || leftKind == tokenSuffix):
		return !f.isTrailingCurrency(words, i)
	case f.vertical.hasCrossing(left.Right-0.5, right.Left+0.5, f.getMiddle(words[i])), strings.HasSuffix(left.Text, "...."):
		return true
	case gap < 0.4*em:
		return false
	case rightKind == tokenText && (leftKind == tokenBullet || i == 1 && isEnumerator(left.Text)):
		return gap > 4*em
	case leftKind == tokenNumber && rightKind == tokenNumber:
		return true
	case gap < 0.7*em && (gap < 0.48*em || hasLowercaseInitial(right.Text) || strings.ContainsAny(left.Text[len(left.Text)-1:], ".,:;") || hasAdvance(left, gap) && hasAdvance(right, gap)):
		return false
	case gap > 1.6*em || leftKind != tokenText && rightKind != tokenText:
		return true
	}
	// In justified text, the adjacent spaces are about as wide.
	isSimilar := func(j int) bool {
		return j > 0 && j < len(words) && f.getGap(words, j) > 0.7*gap && f.getGap(words, j) < 1.1*gap && hasLowercaseInitial(f.words[words[j]].Text)
	}
	return !isSimilar(i-1) && !isSimilar(i+1)
}

// hasAdvance reports whether the characters of word are advance wide on average, as a space is in a monospaced font.
func hasAdvance(word *Word, advance float32) bool {
	ratio := (word.Right - word.Left) / float32(utf8.RuneCountInString(word.Text)) / advance
	return ratio > 0.96 && ratio < 1.04
}

// isTrailingCurrency reports whether the currency sign words[i] belongs to the number before it, as in "12,50 €".
func (f *tableFinder) isTrailingCurrency(words []int, i int) bool {
	if i == 0 || f.kinds[words[i-1]] != tokenNumber || f.getGap(words, i) > 0.65*f.getEm(words[i]) {
		return false
	}
	return i+1 == len(words) || !f.kinds[words[i+1]].isValue() || f.words[words[i]].Text != "$" && f.getGap(words, i+1) > f.getGap(words, i)
}

// isProse reports whether p is long enough to be a line of a paragraph.
func (f *tableFinder) isProse(p phrase) bool {
	return p.kind == tokenText && p.getWidth() > 12*f.getEm(p.words[0])
}

func (f *tableFinder) areBold(words []int) bool {
	return f.words[words[0]].IsBold && f.words[words[len(words)/2]].IsBold
}

// isMonospaced reports whether nearly all of the alphabetic words have the same width per character.
func (f *tableFinder) isMonospaced(words []int) bool {
	var widths []float32
	for _, i := range words {
		if w := &f.words[i]; f.kinds[i] == tokenText && len(w.Text) > 1 && utf8.RuneCountInString(w.Text) == len(w.Text) {
			widths = append(widths, (w.Right-w.Left)/float32(len(w.Text)))
		}
	}
	slices.Sort(widths)
	return len(widths) > 3 && widths[len(widths)*4/5] < 1.02*widths[len(widths)/5]
}
