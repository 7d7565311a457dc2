package ocr

import (
	"image"
	"slices"
)

// Sizes in pixels.
const (
	minRuleLength    = 40
	maxRuleThickness = 12
	maxDotSide       = 12
)

// isInk is false outside ink.
func isInk(ink *image.Gray, p image.Point) bool {
	return p.In(ink.Rect) && ink.Pix[p.Y*ink.Stride+p.X] != white
}

// appendRules appends the long, thin runs of the component whose pixels are at offsets in ink. A thick rule yields several.
func appendRules(rules []image.Rectangle, ink *image.Gray, offsets []int32) []image.Rectangle {
	for _, offset := range offsets {
		start := image.Pt(int(offset)%ink.Stride, int(offset)/ink.Stride)
		for _, step := range [2]image.Point{{1, 0}, {0, 1}} {
			if isInk(ink, start.Sub(step)) || len(rules) >= maxGlyphCount {
				continue
			}
			length := 1
			for isInk(ink, start.Add(step.Mul(length))) {
				length++
			}
			normal := image.Pt(step.Y, step.X)
			isThinAt := func(distance int) bool {
				p, margin := start.Add(step.Mul(distance)), normal.Mul(maxRuleThickness)
				return !isInk(ink, p.Add(margin)) && !isInk(ink, p.Sub(margin))
			}
			if length >= minRuleLength && (isThinAt(length/2) || isThinAt(length*2/7)) { // one point may be a junction
				rules = append(rules, image.Rectangle{start, start.Add(step.Mul(length)).Add(normal)})
			}
		}
	}
	return rules
}

// eraseLeaders removes the dot leaders from img, which a describes. Tesseract reads them as letters and digits.
func (a analysis) eraseLeaders(img *image.Gray) {
	height := a.textHeight
	isLeader := func(dot image.Rectangle) bool {
		// countDots returns the ink runs level with dot from left up to right, or -1 if there is ink above or below them.
		countDots := func(left, right int) (count int) {
			y := (dot.Min.Y + dot.Max.Y) / 2
			for x := left; x < right; x++ {
				if isInk(a.ink, image.Pt(x, dot.Min.Y-height/4)) || isInk(a.ink, image.Pt(x, dot.Max.Y+height/4)) {
					return -1
				}
				if isInk(a.ink, image.Pt(x, y)) && !isInk(a.ink, image.Pt(x-1, y)) {
					count++
				}
			}
			return count
		}
		// A dot beside a character may be a decimal point.
		return 2*max(dot.Dx(), dot.Dy()) < height && countDots(dot.Min.X-height*2/3, dot.Max.X+height*2/3) > 0 &&
			max(countDots(dot.Min.X-5*height, dot.Max.X), countDots(dot.Min.X, dot.Max.X+5*height)) >= 4
	}
	for _, dot := range slices.DeleteFunc(slices.Clone(a.dots), func(dot image.Rectangle) bool { return !isLeader(dot) }) {
		background, box := img.GrayAt(dot.Min.X, max(0, dot.Min.Y-height/4)).Y, dot.Inset(-2).Intersect(img.Rect)
		for y := box.Min.Y; y < box.Max.Y; y++ {
			for x := range box.Dx() {
				getRow(img, box, y)[x], getRow(a.ink, box, y)[x] = background, white
			}
		}
	}
}
