package ocr

import (
	"cmp"
	"image"
	"math"
	"slices"
)

const (
	minContrast   = 28     // gray levels between ink and its background
	minGlyphSide  = 4      // pixels
	maxGlyphCount = 60_000 // bounds the work on noise and halftones
	black, white  = 0, 255
)

// glyph is a connected component with the size of a character, or of a word whose characters touch.
type glyph struct {
	image.Rectangle
	neighborCount int  // the sides, 0 to 2, on which a similar glyph continues its line
	isSolid       bool // it fills most of its box, as a dot or a bar does
}

// analysis is what connected components show about an image, at a small fraction of the cost of recognition.
type analysis struct {
	ink         *image.Gray // black on white, whatever the source's colors and lighting, without rules and borders
	glyphs      []glyph
	rules, dots []image.Rectangle
	isVertical  bool // the lines clearly run from top to bottom; ideographs align in both directions
	textCount   int  // glyphs with two neighbors; 0 if those are too rare to be more than texture
	textHeight  int  // the median, across the line, of the glyphs that have a neighbor; 0 if there are none
}

// CountCharacters estimates the number of characters in img, in any script and orientation. It is 0 for most photos.
func CountCharacters(img *image.Gray) int { return analyzeImage(img).textCount }

// HasText reports whether img has more text than a typical logo.
func HasText(img *image.Gray) bool { return CountCharacters(img) >= minTextCount }

func analyzeImage(img *image.Gray) analysis {
	a := analysis{ink: binarizeImage(img)}
	boxes := a.findComponents()
	transposed := slices.Clone(boxes)
	for i, box := range boxes {
		transposed[i].Rectangle = transposeBox(box.Rectangle)
	}
	horizontal, horizontalCount := linkGlyphs(boxes)
	vertical, verticalCount := linkGlyphs(transposed)
	a.glyphs, a.textCount = horizontal, horizontalCount
	if a.isVertical = verticalCount > 2*horizontalCount; a.isVertical {
		a.glyphs, a.textCount = vertical, verticalCount
	}
	var heights []int
	for i, g := range a.glyphs {
		if g.neighborCount == 2 || g.neighborCount == 1 && a.textCount < minTextCount {
			heights = append(heights, g.Dy())
		}
		if a.isVertical {
			a.glyphs[i].Rectangle = transposeBox(g.Rectangle)
		}
	}
	a.textHeight = findMedian(heights)
	if 5*a.textCount < len(boxes) { // a little of any texture aligns by chance, equally in both directions
		if a.textCount -= len(boxes)/20 + 2*min(horizontalCount, verticalCount); a.textCount < 2*minTextCount {
			a.textCount = 0
		}
	}
	return a
}

func transposeBox(r image.Rectangle) image.Rectangle {
	return image.Rect(r.Min.Y, r.Min.X, r.Max.Y, r.Max.X)
}

// binarizeImage marks as ink the pixels that differ from the median of their tile.
func binarizeImage(img *image.Gray) *image.Gray {
	ink := image.NewGray(img.Rect)
	side := max(64, max(img.Rect.Dx(), img.Rect.Dy())/32)
	for top := 0; top < img.Rect.Dy(); top += side {
		for left := 0; left < img.Rect.Dx(); left += side {
			tile := image.Rect(left, top, left+side, top+side).Intersect(img.Rect)
			darkest, background, lightest := measureLevels(img, tile.Inset(-side/4).Intersect(img.Rect))
			low, high := background-max(minContrast, (background-darkest)*9/20), white
			if lightest-background > background-darkest {
				low, high = black, background+max(minContrast, (lightest-background)*9/20)
			}
			for y := tile.Min.Y; y < tile.Max.Y; y++ {
				output := getRow(ink, tile, y)
				for x, level := range getRow(img, tile, y) {
					if int(level) >= low && int(level) <= high {
						output[x] = white
					}
				}
			}
		}
	}
	return ink
}

func getRow(img *image.Gray, box image.Rectangle, y int) []byte {
	return img.Pix[img.PixOffset(box.Min.X, y):][:box.Dx()]
}

// measureLevels returns the 0.5th, 50th and 99.5th percentiles of the gray levels in box.
func measureLevels(img *image.Gray, box image.Rectangle) (darkest, median, lightest int) {
	var histogram [256]int
	total, cumulative := 0, 0
	for y := box.Min.Y; y < box.Max.Y; y += 2 {
		row := getRow(img, box, y)
		for x := 0; x < len(row); x += 2 {
			histogram[row[x]]++
			total++
		}
	}
	for level, count := range histogram {
		if 200*cumulative <= total {
			darkest = level
		}
		if 2*cumulative <= total {
			median = level
		}
		if 200*cumulative < 199*total {
			lightest = level
		}
		cumulative += count
	}
	return darkest, median, lightest
}

// findComponents returns the components of a.ink that could be glyphs, and erases those that are too large. It sets
// a.rules and a.dots.
func (a *analysis) findComponents() (boxes []glyph) {
	const visited = 1 // still reads as black
	ink := a.ink
	width, height := ink.Rect.Dx(), ink.Rect.Dy()
	maxSide := max(150, max(width, height)/10)
	var pixels []int32
	for start, level := range ink.Pix {
		if level != black {
			continue
		}
		ink.Pix[start], pixels = visited, append(pixels[:0], int32(start))
		box := image.Rectangle{Min: image.Pt(width, height)}
		for i := 0; i < len(pixels); i++ {
			x, y := int(pixels[i])%width, int(pixels[i])/width
			box.Min.X, box.Min.Y, box.Max.X, box.Max.Y = min(box.Min.X, x), min(box.Min.Y, y), max(box.Max.X, x+1), max(box.Max.Y, y+1)
			for row := max(0, y-1); row < min(height, y+2); row++ {
				for next := row*width + max(0, x-1); next < row*width+min(width, x+2); next++ {
					if ink.Pix[next] == black {
						ink.Pix[next], pixels = visited, append(pixels, int32(next))
					}
				}
			}
		}
		side := max(box.Dx(), box.Dy())
		if side > 1 && side <= maxDotSide && len(a.dots) < maxGlyphCount {
			a.dots = append(a.dots, box)
		}
		switch {
		case side > maxSide:
			a.rules = appendRules(a.rules, ink, pixels)
			for _, offset := range pixels {
				ink.Pix[offset] = white
			}
		case side >= minGlyphSide && len(boxes) < maxGlyphCount:
			boxes = append(boxes, glyph{Rectangle: box, isSolid: 20*len(pixels) > 11*box.Dx()*box.Dy()})
		}
	}
	return boxes
}

// linkGlyphs returns a glyph for each of boxes, assuming horizontal lines, and the number that have two neighbors.
func linkGlyphs(boxes []glyph) (glyphs []glyph, textCount int) {
	slices.SortFunc(boxes, func(a, b glyph) int { return cmp.Compare(a.Min.X, b.Min.X) })
	hasLeft := make([]bool, len(boxes))
	for i, a := range boxes {
		g := a
		for j := i + 1; j < len(boxes) && a.Dy() >= minGlyphSide && 3*(boxes[j].Min.X-a.Max.X) <= 2*a.Dy(); j++ {
			b := boxes[j]
			shorter, taller := min(a.Dy(), b.Dy()), max(a.Dy(), b.Dy())
			if a.isSolid && b.isSolid && taller-shorter <= 1 && max(a.Dx()-b.Dx(), b.Dx()-a.Dx()) <= 1 {
				continue // a pattern, such as fabric or windows
			}
			// Adjacent letters share their baseline or their top.
			offset := min(max(a.Max.Y-b.Max.Y, b.Max.Y-a.Max.Y), max(a.Min.Y-b.Min.Y, b.Min.Y-a.Min.Y))
			if 4*offset <= shorter && 3*taller <= 5*shorter && 4*(a.Max.X-b.Min.X) <= shorter && b.Dx() <= 8*b.Dy() {
				g.neighborCount, hasLeft[j] = 1, true
				break
			}
		}
		if hasLeft[i] {
			g.neighborCount++
		}
		textCount += g.neighborCount / 2
		glyphs = append(glyphs, g)
	}
	return glyphs, textCount
}

// measureSkew returns the counterclockwise rotation, in degrees, that makes the lines parallel to an edge: the one whose
// projection of the glyphs' tops and bottoms has the sharpest peaks.
func (a analysis) measureSkew() (degrees float64) {
	if a.textCount < minTextCount {
		return 0
	}
	const maxDegrees, step = 20, 0.25
	extent, binSize := float64(a.ink.Rect.Dx()+a.ink.Rect.Dy()), max(1, float64(a.textHeight)/8)
	bins := make([]int, int(2*extent/binSize)+2)
	measureSharpness := func(degrees float64) (sharpness int) {
		if a.isVertical {
			degrees += 90
		}
		clear(bins)
		sin, cos := math.Sincos(degrees * math.Pi / 180)
		for _, g := range a.glyphs {
			if g.neighborCount == 0 {
				continue
			}
			center := g.Min.Add(g.Max).Div(2)
			edges := [2]image.Point{{center.X, g.Min.Y}, {center.X, g.Max.Y}}
			if a.isVertical {
				edges = [2]image.Point{{g.Min.X, center.Y}, {g.Max.X, center.Y}}
			}
			for _, edge := range edges {
				bins[int((extent+float64(edge.Y)*cos-float64(edge.X)*sin)/binSize)]++
			}
		}
		for i := 1; i < len(bins); i++ {
			sharpness += (bins[i-1] + bins[i]) * (bins[i-1] + bins[i])
		}
		return sharpness
	}
	best := measureSharpness(0) * 21 / 20 // a rotation blurs, so it must be a clear gain
	for angle := -float64(maxDegrees); angle <= maxDegrees; angle += step {
		if sharpness := measureSharpness(angle); sharpness > best {
			degrees, best = angle, sharpness
		}
	}
	return degrees
}
