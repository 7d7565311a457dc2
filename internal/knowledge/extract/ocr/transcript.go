package ocr

import (
	"cmp"
	"image"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"roost/internal/knowledge/extract/pdf/layout"
)

// UncertainMark follows a number that may be misread. It is part of the text, so that it reaches a model with the number.
const UncertainMark = "[?]"

// TableFormatter returns the text of table, whose cells index words.
type TableFormatter func(table layout.Table, words []layout.Word) string

var separatedDigits = regexp.MustCompile(`\d[.,]\d`)

type word struct {
	box        image.Rectangle
	text       string
	confidence float64
}

// line has at least one word.
type line struct {
	words           []word
	startsParagraph bool
}

// transcript is the lines of an image, in reading order.
type transcript []line

func (w word) countAlphanumerics() (count int) {
	for _, r := range w.text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			count++
		}
	}
	return count
}

func (l line) getBounds() (bounds image.Rectangle) {
	for _, w := range l.words {
		bounds = bounds.Union(w.box)
	}
	return bounds
}

func (t transcript) iterateWords() iter.Seq[word] {
	return func(yield func(word) bool) {
		for _, l := range t {
			for _, w := range l.words {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// computeConfidence returns the mean confidence per character.
func (t transcript) computeConfidence() float64 {
	var sum, count float64
	for w := range t.iterateWords() {
		length := float64(utf8.RuneCountInString(w.text))
		sum, count = sum+length*w.confidence, count+length
	}
	return sum / max(1, count)
}

// computeScore measures the amount of legible text. Words that are taller than wide do not count: tesseract reads a
// sideways block, but does not rotate its coordinates.
func (t transcript) computeScore() (score float64) {
	for w := range t.iterateWords() {
		if count := w.countAlphanumerics(); count < 3 || w.box.Dx() > w.box.Dy() {
			score += float64(count) * max(0, w.confidence-legibleConfidence)
		}
	}
	return score
}

// removeGibberish returns the legible lines. If the image is mostly illegible or not hasText, some lines score well by
// chance, so the threshold is higher.
func (t transcript) removeGibberish(hasText bool) transcript {
	isStrict := !hasText || t.computeConfidence() < legibleConfidence+10
	return slices.DeleteFunc(slices.Clone(t), func(l line) bool {
		confidence, count := transcript{l}.computeConfidence(), 0
		for _, w := range l.words {
			count += w.countAlphanumerics()
		}
		switch {
		case count == 0:
			return true
		case isStrict:
			return confidence < reliableConfidence || count < 2 || count < 4 && confidence < uprightConfidence
		case count < 4 && !strings.ContainsFunc(l.words[0].text, unicode.IsDigit):
			return confidence < reliableConfidence
		}
		return confidence < legibleConfidence
	})
}

// mergeLines inserts each word of others into the nearest line at its height, or else into a new line. It replaces
// the words that it overlaps, unless they score as well.
func (t transcript) mergeLines(others transcript) transcript {
	for w := range others.iterateWords() {
		nearest, nearestGap, insertionIndex, y := -1, 0, 0, (w.box.Min.Y+w.box.Max.Y)/2
		for i, l := range t {
			bounds := l.getBounds()
			gap := max(bounds.Min.X-w.box.Max.X, w.box.Min.X-bounds.Max.X)
			if bounds.Max.Y < y {
				insertionIndex = i + 1
			} else if bounds.Min.Y <= y && (nearest < 0 || gap < nearestGap) {
				nearest, nearestGap = i, gap
			}
		}
		if nearest < 0 {
			t = slices.Insert(t, insertionIndex, line{words: []word{w}})
			continue
		}
		isOverlapped := func(other word) bool { return 3*other.box.Intersect(w.box).Dx() > min(other.box.Dx(), w.box.Dx()) }
		overlapped := slices.DeleteFunc(slices.Clone(t[nearest].words), func(other word) bool { return !isOverlapped(other) })
		if len(overlapped) > 0 && (transcript{{words: overlapped}}).computeScore() >= (transcript{{words: []word{w}}}).computeScore() {
			continue
		}
		words := slices.DeleteFunc(t[nearest].words, isOverlapped)
		index := slices.IndexFunc(words, func(other word) bool { return other.box.Min.X > w.box.Min.X })
		if index < 0 {
			index = len(words)
		}
		t[nearest].words = slices.Insert(words, index, w)
	}
	return t
}

// buildResult writes the lines as text, with each table in rows at the position of its first word.
func (t transcript) buildResult(rules []image.Rectangle, isLowResolution bool, formatTable TableFormatter) Result {
	confidence := t.computeConfidence()
	result := Result{HasLowConfidence: len(t) > 0 && (isLowResolution || confidence < reliableConfidence)}
	// On a degraded page, tesseract overrates its reading of numbers, which no dictionary constrains.
	threshold := float64(reliableConfidence)
	if confidence < cleanPageConfidence {
		threshold = cleanPageConfidence
	}
	page := t.buildLayout(rules)
	tables := layout.FindTables(page) // before the marks, which would make numbers look like words
	for i, w := range slices.Collect(t.iterateWords()) {
		if w.confidence < threshold && strings.ContainsFunc(w.text, unicode.IsDigit) || isLowResolution && separatedDigits.MatchString(w.text) {
			page.Words[i].Text += UncertainMark
			result.HasUncertainNumber = true
		}
	}
	replacements := map[int]string{} // by index into page.Words
	for _, table := range tables {
		for _, index := range table.Words {
			replacements[index] = ""
		}
		replacements[table.Words[0]] = formatTable(table, page.Words)
	}
	var text strings.Builder
	index := 0
	for _, l := range t {
		var parts []string
		for range l.words {
			if replacement, isInTable := replacements[index]; !isInTable || replacement != "" {
				parts = append(parts, cmp.Or(replacement, page.Words[index].Text))
			}
			index++
		}
		if len(parts) > 0 && l.startsParagraph {
			text.WriteByte('\n')
		}
		if len(parts) > 0 {
			text.WriteString(strings.Join(parts, " ") + "\n")
		}
	}
	result.Text = strings.TrimSpace(text.String())
	return result
}

// buildLayout returns rules and the words in points at 300 dpi. A word spans the height of its font, as layout requires, whereas
// tesseract's boxes vary with the letters.
func (t transcript) buildLayout(rules []image.Rectangle) (page layout.Page) {
	const pointsPerPixel = 72.0 / 300
	for _, r := range rules {
		page.Rules = append(page.Rules, layout.Box{
			Left: float32(r.Min.X) * pointsPerPixel, Top: float32(r.Min.Y) * pointsPerPixel,
			Right: float32(r.Max.X) * pointsPerPixel, Bottom: float32(r.Max.Y) * pointsPerPixel,
		})
	}
	var pageSizes []float32
	for w := range t.iterateWords() {
		size, _ := w.estimateFontMetrics()
		pageSizes = append(pageSizes, size)
	}
	pageSize := findMedian(pageSizes)
	for _, l := range t {
		var sizes, baselines []float32
		for _, w := range l.words {
			size, baseline := w.estimateFontMetrics()
			sizes, baselines = append(sizes, size), append(baselines, baseline)
		}
		size, baseline := findMedian(sizes), findMedian(baselines)*pointsPerPixel
		if size > 0.75*pageSize && size < 1.25*pageSize {
			size = pageSize
		}
		size *= pointsPerPixel
		for _, w := range l.words {
			page.Words = append(page.Words, layout.Word{
				Text: w.text, Size: size,
				Left: float32(w.box.Min.X) * pointsPerPixel, Right: float32(w.box.Max.X) * pointsPerPixel,
				Top: baseline - 0.85*size, Bottom: baseline + 0.2*size,
			})
		}
	}
	return page
}

// estimateFontMetrics returns the font size and the baseline in pixels, from the proportions of Latin letters.
func (w word) estimateFontMetrics() (size, baseline float32) {
	var ascent, descent float32 = 0.74, 0
	if strings.Trim(w.text, "acegmnopqrsuvwxyz.,") == "" {
		ascent = 0.54
	}
	if strings.ContainsAny(w.text, "gjpqyQ()[]") {
		descent = 0.2
	} else if strings.ContainsAny(w.text, ",;") {
		descent = 0.12
	}
	size = float32(max(1, w.box.Dy())) / (ascent + descent)
	return size, float32(w.box.Max.Y) - descent*size
}

// findMedian sorts values and returns the lower median, or 0 if there are none.
func findMedian[T int | float32](values []T) T {
	if slices.Sort(values); len(values) == 0 {
		return 0
	}
	return values[(len(values)-1)/2]
}
