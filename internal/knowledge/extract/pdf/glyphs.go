package pdf

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"roost/internal/knowledge/extract/inline"
	"roost/internal/knowledge/extract/pdf/layout"
)

// LineEndHyphen replaces a hyphen and the line end that follows it in a page's text.
const LineEndHyphen = '\uFFFE'

// glyph is one character of a page, in layout's coordinates. The characters of a ligature share one position.
type glyph struct {
	char                  rune
	left, right, baseline float32
	size                  float32 // of the font, in points
	font                  int32   // index into glyphPage.fonts
	link                  int32   // 1 + the index into glyphPage.links, or 0
	style                 inline.Style
	isUpright             bool // it runs in the page's main direction
	isGenerated           bool // it is a space that PDFium inferred
	startsLine            bool // according to PDFium
}

func (g *glyph) isSpace() bool { return g.char == ' ' }

type font struct {
	name      string
	isBold    bool
	isSymbol  bool
	isDingbat bool
	// The font has no vertical metrics, so PDFium reports each glyph's outline instead of its advance width.
	hasTightBoxes bool
}

// glyphPage is the characters of one page in drawing order.
type glyphPage struct {
	glyphs       []glyph
	fonts        []font
	links        []string
	toUpright    matrix
	quarterTurns int        // the angle of most glyphs in PDF coordinates
	lastBox      layout.Box // of the last call to readPosition
}

// objectFormat holds what the characters of one text object share.
type objectFormat struct {
	handle       uint64
	font         int32
	size         float32
	quarterTurns int
}

// readGlyphs returns the page's characters, in coordinates in which most of them are upright. It reuses buffer.
func (t textLayer) readGlyphs(corners [2]point, hasRightToLeft bool, buffer []glyph) *glyphPage {
	e, text := t.exports, t.exports.resolveHandle("textPageRefs", t.handle)
	page := &glyphPage{glyphs: buffer[:0]}
	fontIndexes := map[uint64]int32{}
	// The first pass assumes the direction of the middle character, which is right for nearly every page.
	quarterTurns := page.readTextObject(e, text, uint64(t.charCount/2), fontIndexes).quarterTurns % oblique
	for range 2 {
		page.glyphs, page.toUpright, page.quarterTurns = page.glyphs[:0], newUprightMatrix(quarterTurns, corners), quarterTurns
		var counts [oblique + 1]int
		var object objectFormat
		startsLine := true
		for index := range uint64(t.charCount) {
			g := glyph{char: rune(e.callExport(e.getUnicode, text, index)), startsLine: startsLine}
			if g.char == '\r' || g.char == '\n' {
				startsLine = true
				continue
			}
			if g.char == ' ' {
				g.isGenerated = e.callExport(e.isGenerated, text, index) == 1
			} else if e.callExport(e.getTextObject, text, index) != object.handle || object.handle == 0 {
				object = page.readTextObject(e, text, index, fontIndexes)
			}
			// PDFium marks a hyphen that ends a line as U+0002, and omits the line end.
			endsLine := g.char == 2 && e.callExport(e.hasUnicodeMapError, text, index) != 1
			if endsLine {
				g.char = '-'
			}
			if !g.isSpace() {
				f := &page.fonts[object.font]
				isUnmapped := (hasRightToLeft || f.isSymbol) && e.callExport(e.hasUnicodeMapError, text, index) == 1
				if g.char = f.decodeChar(g.char, isUnmapped); g.char == 0 {
					// An omitted character leaves no gap in its word.
					if n := len(page.glyphs) - 1; n >= 0 && !startsLine && !page.glyphs[n].isSpace() {
						page.readPosition(e, text, index, &g)
						page.glyphs[n].right = max(page.glyphs[n].right, min(g.right, page.glyphs[n].right+object.size))
					}
					continue
				}
			}
			if n := len(page.glyphs) - 1; n >= 0 && utf16.IsSurrogate(g.char) && utf16.IsSurrogate(page.glyphs[n].char) {
				page.glyphs[n].char = utf16.DecodeRune(page.glyphs[n].char, g.char)
				continue
			}
			g.font, g.size, g.isUpright = object.font, object.size, object.quarterTurns == quarterTurns
			if !g.isSpace() || hasRightToLeft {
				page.readPosition(e, text, index, &g)
				counts[object.quarterTurns]++
			}
			page.glyphs, startsLine = append(page.glyphs, g), endsLine
		}
		maxCount := slices.Max(counts[:oblique])
		if counts[quarterTurns] == maxCount {
			break
		}
		quarterTurns = slices.Index(counts[:], maxCount)
	}
	page.calibrateSizes()
	return page
}

func (p *glyphPage) readTextObject(e *exports, text, index uint64, fontIndexes map[uint64]int32) objectFormat {
	object := objectFormat{handle: e.callExport(e.getTextObject, text, index)}
	fontHandle := e.callExport(e.getFont, object.handle)
	var isKnown bool
	if object.font, isKnown = fontIndexes[fontHandle]; !isKnown {
		name := e.callString(e.getBaseFontName, fontHandle)
		object.font = int32(len(p.fonts))
		fontIndexes[fontHandle] = object.font
		p.fonts = append(p.fonts, font{
			name: name, isBold: isBold(name), isSymbol: inline.IsSymbolFont(name), isDingbat: strings.Contains(name, "dings"),
		})
	}
	if e.callExport(e.getFontSize, object.handle, e.scratch+24) == 0 || e.callExport(e.getCharMatrix, text, index, e.scratch) == 0 {
		return object
	}
	m, size := decodeMatrix(e.getScratch()), decodeFloat(e.getScratch(), 6)
	size = cmp.Or(size, 1) // as PDFium draws it
	object.size, object.quarterTurns = abs(size)*m.getHeightScale(), getQuarterTurns(m.transformVector(point{x: size}))
	return object
}

// readPosition sets the position of g, the character at index.
func (p *glyphPage) readPosition(e *exports, text, index uint64, g *glyph) {
	e.callExport(e.getLooseCharBox, text, index, e.scratch)
	scratch := e.getScratch()
	box, previousBox := p.toUpright.transformBox(decodePoint(scratch, 0), decodePoint(scratch, 1)), p.lastBox
	p.lastBox = box
	// Most characters continue their predecessor's box, which saves a call.
	if n := len(p.glyphs) - 1; n >= 0 && !p.glyphs[n].isSpace() && p.glyphs[n].font == g.font && !p.fonts[g.font].hasTightBoxes &&
		box.Top == previousBox.Top && box.Bottom == previousBox.Bottom && abs(box.Left-previousBox.Right) < 0.01*g.size &&
		box.Left > p.glyphs[n].left+0.1*g.size {
		g.left, g.right, g.baseline = box.Left, box.Right, p.glyphs[n].baseline
		return
	}
	e.callExport(e.getCharOrigin, text, index, e.scratch, e.scratch+8)
	scratch = e.getScratch()
	origin := p.toUpright.transformPoint(point{decodeDouble(scratch, 0), decodeDouble(scratch, 1)})
	g.left, g.right, g.baseline = origin.x, max(origin.x, box.Right), origin.y
	if g.isUpright && !g.isSpace() && box.Left > origin.x+0.02*g.size {
		p.fonts[g.font].hasTightBoxes = true
	}
}

// decodeChar returns the character that f draws for char, a plain space for any blank, or 0 if char is to be omitted.
func (f *font) decodeChar(char rune, isUnmapped bool) rune {
	switch {
	// Symbol has no Latin letters, and its other characters may already be Unicode.
	case f.isSymbol && (isUnmapped || f.isDingbat || char >= 0xF020 && char <= 0xF0FF || char < 0x80 && unicode.IsLetter(char)):
		return inline.DecodeSymbol(f.name, char)
	case char > ' ' && char < unicode.MaxASCII:
		return char
	// Printer drivers rename fonts. These codes are common in one symbol font and rare in the others.
	case strings.ContainsRune("\uF02D\uF06D\uF0A3\uF0B0\uF0B1\uF0B3\uF0B4\uF0B7", char):
		return inline.DecodeSymbol("Symbol", char)
	case strings.ContainsRune("\uF0A7\uF0A8\uF0D8\uF0FB\uF0FC\uF0FD\uF0FE", char):
		return inline.DecodeSymbol("Wingdings", char)
	case isUnmapped && char > unicode.MaxASCII:
		return 0
	case isUnmapped && char < ' ', unicode.IsSpace(char) && char != '\u3000': // a font's first few glyphs are its blanks
		return ' '
	case unicode.IsControl(char), char == LineEndHyphen:
		return 0
	}
	return char
}

// calibrateSizes corrects the size of each font whose glyphs are implausibly wide or narrow for it. A Type 3 font may use any
// unit.
func (p *glyphPage) calibrateSizes() {
	widths, sizes := make([]float32, len(p.fonts)), make([]float32, len(p.fonts))
	for i := range p.glyphs {
		if g := &p.glyphs[i]; g.isUpright && !g.isSpace() {
			widths[g.font] += g.right - g.left
			sizes[g.font] += g.size
		}
	}
	for index := range p.fonts {
		ratio := widths[index] / sizes[index]
		if ratio > 2.5 || ratio > 0 && ratio < 0.08 {
			for i := range p.glyphs {
				if g := &p.glyphs[i]; int(g.font) == index {
					g.size *= 2 * ratio // an average glyph is half an em wide
				}
			}
		}
	}
}

// isBold checks the font name, since many files give every font the same weight. BX is TeX's suffix for bold.
func isBold(font string) bool {
	if _, name, subset := strings.Cut(font, "+"); subset {
		font = name
	}
	boldWords := []string{"Bold", "bold", "BX", "Black", "Heavy", "Demi"}
	return slices.ContainsFunc(boldWords, func(word string) bool { return strings.Contains(font, word) }) ||
		strings.HasSuffix(font, "-Medi") || strings.HasSuffix(font, "Bd")
}
