package pdf

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
)

// maxLabelLength is the most characters that a stamp, a page number or a scanner's label has.
const maxLabelLength = 100

// textLayer is the text of an open page.
type textLayer struct {
	pdfium    pdfium.Pdfium
	exports   *exports
	handle    references.FPDF_TEXTPAGE
	charCount int
}

// readText returns the page's text and tables, assembled from the positions of its characters.
func (l *pdfInstance) readText(page requests.Page, styled bool) (out Page, err error) {
	loaded, err := l.pdfium.FPDFText_LoadPage(&requests.FPDFText_LoadPage{Page: page})
	if err != nil {
		return out, err
	}
	defer func() {
		_, closeErr := l.pdfium.FPDFText_ClosePage(&requests.FPDFText_ClosePage{TextPage: loaded.TextPage})
		err = errors.Join(err, closeErr)
	}()
	chars, err := l.pdfium.FPDFText_CountChars(&requests.FPDFText_CountChars{TextPage: loaded.TextPage})
	if err != nil || chars.Count <= 0 {
		return out, err
	}
	// Image converters put a label outside the page, which must not make a scan count as text.
	if chars.Count <= maxLabelLength {
		if visible, err := l.hasVisibleText(page, loaded.TextPage); err != nil || !visible {
			return out, err
		}
	}
	result, err := l.pdfium.FPDFText_GetText(&requests.FPDFText_GetText{TextPage: loaded.TextPage, Count: chars.Count})
	if err != nil {
		return out, err
	}
	layer := textLayer{pdfium: l.pdfium, exports: l.exports, handle: loaded.TextPage, charCount: chars.Count}
	if out.Garbled, err = layer.isGarbled(result.Text); err != nil || out.Garbled {
		return out, err
	}
	box, err := l.pdfium.FPDF_GetPageBoundingBox(&requests.FPDF_GetPageBoundingBox{Page: page})
	if err != nil {
		return out, err
	}
	corners := [2]point{{box.Rect.Left, box.Rect.Top}, {box.Rect.Right, box.Rect.Bottom}}
	glyphs := layer.readGlyphs(corners, strings.ContainsFunc(result.Text, isRightToLeft), l.glyphBuffer)
	l.glyphBuffer = glyphs.glyphs

	// PDFium orders the text on a line from the left of the displayed page, which reverses text that is upside down.
	rotation, err := l.pdfium.FPDFPage_GetRotation(&requests.FPDFPage_GetRotation{Page: page})
	if err != nil {
		return out, err
	}
	if int(rotation.PageRotation) == (glyphs.quarterTurns+2)%4 && !l.isRereading {
		upright := enums.FPDF_PAGE_ROTATION(glyphs.quarterTurns)
		if _, err := l.pdfium.FPDFPage_SetRotation(&requests.FPDFPage_SetRotation{Page: page, Rotate: upright}); err != nil {
			return out, err
		}
		l.isRereading = true
		defer func() { l.isRereading = false }()
		return l.readText(page, styled)
	}

	e, g := l.exports, &graphics{}
	pageHandle := e.resolveHandle("pageRefs", *page.ByReference)
	g.readObjects(e, pageHandle, e.countPageObjects, e.getPageObject, glyphs.toUpright)
	g.readAnnotations(e, e.resolveHandle("documentRefs", l.document), pageHandle, glyphs.toUpright)
	if e.err != nil {
		return out, e.err
	}
	if out = glyphs.assemblePage(g); !styled {
		out.Styles = nil
	}
	out.hasNoImages = !g.hasImages
	return out, nil
}

// isGarbled reports whether most of text is in fonts with no Unicode mapping.
func (t textLayer) isGarbled(text string) (bool, error) {
	var charCount, unknown, latin, vowels int
	for _, r := range text {
		switch {
		case r == ' ' || r == '\r' || r == '\n':
			continue
		case r >= 'a' && r <= 'z':
			latin++
			if r == 'a' || r == 'e' || r == 'i' || r == 'o' || r == 'u' {
				vowels++
			}
		case r == utf8.RuneError || r >= '\uE000' && unicode.Is(unicode.Co, r):
			unknown++
		}
		charCount++
	}
	// PDFium returns the raw codes of such a font, which are ASCII in files from old typesetters.
	if isReadable := 2*latin > charCount && 10*vowels > 3*latin; isReadable || 2*unknown > charCount {
		return !isReadable, nil
	}
	const samples = 16
	sampleCount, unmappedCount := 0, 0
	for i := 0; i < t.charCount; i += 1 + t.charCount/samples {
		isUnmapped, err := t.isUnmapped(i)
		if err != nil {
			return false, err
		}
		if sampleCount++; isUnmapped {
			unmappedCount++
		}
	}
	return 2*unmappedCount > sampleCount, nil
}

func (t textLayer) isUnmapped(index int) (bool, error) {
	result, err := t.pdfium.FPDFText_HasUnicodeMapError(&requests.FPDFText_HasUnicodeMapError{TextPage: t.handle, Index: index})
	return err == nil && result.HasUnicodeMapError, err
}
