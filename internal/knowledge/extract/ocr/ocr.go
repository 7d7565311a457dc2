// Package ocr decodes images and recognizes their text with tesseract. It corrects orientation, skew and scale, and
// omits or marks the text that tesseract is not confident of.
package ocr

import (
	"bytes"
	"context"
	"image"
	"slices"
)

const (
	// minTextCount is the number of glyphs in lines that indicates text, rather than a logo or chance.
	minTextCount = 12
	// maxSparseGlyphCount is the most glyphs, in lines or not, that an image of a few words has.
	maxSparseGlyphCount = 60
	// Glyph heights in pixels. Tesseract is most accurate near idealTextHeight.
	minTextHeight, idealTextHeight, maxTextHeight = 16, 24, 60
	// minDistinctTextHeight is the height below which a comma and a period look alike, though tesseract stays confident.
	minDistinctTextHeight = 6.5
)

// Tesseract's confidence, from 0 to 100.
const (
	legibleConfidence   = 55 // below this, a line is gibberish
	reliableConfidence  = 80 // below this, a number or a page is reported
	uprightConfidence   = 88 // from this, no other orientation is tried
	cleanPageConfidence = 90 // on a page below this, a number below this is reported
)

// Engine runs tesseract.
type Engine struct {
	Program     string // its path
	Languages   string // such as "eng+deu"
	FormatTable TableFormatter
}

// Result is the text of one image.
type Result struct {
	Text               string
	IsIncomplete       bool // the image has text that was illegible, which Text omits
	HasLowConfidence   bool // Text may have misread words
	HasUncertainNumber bool // Text has a number that is followed by UncertainMark
}

// Bitmap is the input of Recognize.
type Bitmap struct {
	Pixels        *image.Gray // with its origin at zero and no padding in its rows
	Magnification float64     // the factor by which rendering enlarged the source's pixels, or 0
}

// Recognize returns the text of bitmap.
func (e Engine) Recognize(ctx context.Context, bitmap Bitmap) (Result, error) {
	img := bitmap.Pixels
	a := analyzeImage(img)
	if a.textHeight == 0 {
		return Result{}, nil
	}
	isLowResolution := float64(a.textHeight)/max(1, bitmap.Magnification) < minDistinctTextHeight
	hasText, original := a.textCount >= minTextCount, img
	if !hasText && len(a.glyphs) > maxSparseGlyphCount { // a photo, which is not worth more than one attempt
		lines, err := e.runTesseract(ctx, img, automaticLayout)
		return lines.removeGibberish(false).buildResult(nil, isLowResolution, e.FormatTable), err
	}
	if a.textHeight < minTextHeight || a.textHeight > maxTextHeight && hasText {
		img = scaleImage(img, min(3, idealTextHeight/float64(a.textHeight)))
	}
	degrees := a.measureSkew()
	if a.isVertical && hasText {
		degrees += 90
	}
	if img = rotateImage(img, degrees); img != original {
		a = analyzeImage(img)
	}

	a.eraseLeaders(img)
	sample := cropSample(img, a)
	degrees, lines, err := e.findOrientation(ctx, sample, hasText)
	if err != nil {
		return Result{}, err
	}
	isSampled := sample != img
	if degrees != 0 {
		img = rotateImage(img, degrees)
		a = analyzeImage(img)
	}
	if isSampled || len(lines) == 0 {
		if lines, err = e.runTesseract(ctx, img, automaticLayout); err != nil {
			return Result{}, err
		}
	}
	if lines, err = e.recoverMissedText(ctx, img, lines, a); err != nil {
		return Result{}, err
	}
	lines = lines.removeGibberish(hasText)
	result := lines.buildResult(a.rules, isLowResolution, e.FormatTable)
	missedCount := len(slices.DeleteFunc(findMissedGlyphs(lines, a), func(g glyph) bool { return g.neighborCount < 2 }))
	result.IsIncomplete = hasText && (len(lines) == 0 || missedCount >= max(minTextCount/2, a.textCount/50))
	return result, nil
}

// cropSample returns a few lines of img that are enough to find its orientation, or img if it has little text.
func cropSample(img *image.Gray, a analysis) *image.Gray {
	const sampleGlyphCount = 100
	if a.textCount < 3*sampleGlyphCount || a.isVertical {
		return img
	}
	var tops []int
	for _, g := range a.glyphs {
		if g.neighborCount == 2 {
			tops = append(tops, g.Min.Y)
		}
	}
	slices.Sort(tops)
	tops = tops[len(tops)/2:][:sampleGlyphCount]
	box := image.Rect(0, tops[0]-a.textHeight, img.Rect.Dx(), tops[sampleGlyphCount-1]+2*a.textHeight).Intersect(img.Rect)
	return convertToGray(a.ink.SubImage(box))
}

// findOrientation returns the rotation in which img reads best, and its lines in that rotation. If isHorizontal, img is
// probably upright or upside down. Tesseract's own orientation detection is not used, because it fails on sparse text.
func (e Engine) findOrientation(ctx context.Context, img *image.Gray, isHorizontal bool) (degrees float64, best transcript, err error) {
	for _, angle := range []float64{0, 180, 90, 270} {
		rotated := rotateImage(img, angle)
		lines, err := e.runTesseract(ctx, rotated, automaticLayout)
		if err == nil && len(lines) == 0 && (isHorizontal || angle == 0) { // layout analysis discards sparse text
			lines, err = e.runTesseract(ctx, rotated, singleBlock)
		}
		if err != nil {
			return 0, nil, err
		}
		// Some digits are also digits when upside down, so a rotation must be clearly better.
		if angle == 0 || lines.computeScore() > 1.2*best.computeScore() {
			degrees, best = angle, lines
		}
		confidence := best.computeConfidence()
		if confidence >= uprightConfidence || isHorizontal && angle == 180 && confidence >= legibleConfidence {
			break
		}
	}
	return degrees, best, nil
}

// recoverMissedText adds to lines what tesseract skips without notice: text in shadow, on color or alone in a cell,
// and touching letters, which its layout analysis discards as a picture.
func (e Engine) recoverMissedText(ctx context.Context, img *image.Gray, lines transcript, a analysis) (transcript, error) {
	if a.textCount < minTextCount {
		return lines, nil
	}
	if 5*len(findMissedGlyphs(lines, a)) > a.textCount {
		retried, err := e.runTesseract(ctx, a.ink, automaticLayout)
		if err != nil {
			return nil, err
		}
		if retried.computeScore() > lines.computeScore() {
			lines, img = retried, a.ink
		}
	}
	lines = lines.removeGibberish(true)
	missed := findMissedGlyphs(lines, a)
	if len(missed) == 0 || len(lines) == 0 && a.textCount > 20*minTextCount {
		return lines, nil
	}
	// A glyph is read with the rest of its line, since a fragment of a word is illegible.
	var regions []image.Rectangle
	for _, g := range missed {
		regions = append(regions, g.Inset(-a.textHeight/2)) // with its punctuation and sign
	}
	for _, l := range lines {
		if bounds := l.getBounds(); slices.ContainsFunc(regions[:len(missed)], bounds.Overlaps) {
			regions = append(regions, bounds.Inset(-a.textHeight/8))
		}
	}
	_, background, _ := measureLevels(img, img.Rect)
	remainder := &image.Gray{Pix: bytes.Repeat([]byte{byte(background)}, len(img.Pix)), Stride: img.Stride, Rect: img.Rect}
	for _, box := range regions {
		box = box.Intersect(img.Rect)
		for y := box.Min.Y; y < box.Max.Y; y++ {
			copy(getRow(remainder, box, y), getRow(img, box, y))
		}
	}
	recovered, err := e.runTesseract(ctx, remainder, singleBlock)
	return lines.mergeLines(recovered.removeGibberish(true)), err
}

// findMissedGlyphs returns the glyphs outside every word of lines that are part of a line, or level with a word.
func findMissedGlyphs(lines transcript, a analysis) (missed []glyph) {
	wordsByRow := make([][]image.Rectangle, a.ink.Rect.Dy())
	for w := range lines.iterateWords() {
		box := w.box.Inset(-a.textHeight / 4).Intersect(a.ink.Rect)
		for y := box.Min.Y; y < box.Max.Y; y++ {
			wordsByRow[y] = append(wordsByRow[y], box)
		}
	}
	for _, g := range a.glyphs {
		center := g.Min.Add(g.Max).Div(2)
		hasTextSize := 5*g.Dy() >= 4*a.textHeight && g.Dy() <= 2*a.textHeight && 6*g.Dx() >= g.Dy()
		isText := g.neighborCount > 0 && 2*g.Dy() >= a.textHeight || hasTextSize && len(wordsByRow[center.Y]) > 0
		if isText && !slices.ContainsFunc(wordsByRow[center.Y], center.In) {
			missed = append(missed, g)
		}
	}
	return missed
}
