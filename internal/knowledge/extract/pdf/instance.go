package pdf

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	pdfiumerrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// pdfInstance is one instance of PDFium with the document open. It is not safe for concurrent use.
type pdfInstance struct {
	pdfium    pdfium.Pdfium
	file      *bytes.Reader
	document  references.FPDF_DOCUMENT
	pageCount int
	isForm    bool

	imageCharacterCounts map[string]int // the cache of countImageCharacters
	exports              *exports
	glyphBuffer          []glyph // reused for each page
	isRereading          bool    // readText has rotated the page once
}

func (l *pdfInstance) readPage(index int, styled bool) (page Page, err error) {
	loaded, err := l.pdfium.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: l.document, Index: index})
	if errors.Is(err, pdfiumerrors.ErrPage) {
		return Page{Damaged: true}, nil
	} else if err != nil {
		return Page{}, err
	}
	handle := requests.Page{ByReference: &loaded.Page}
	if page, err = l.readContent(handle, styled); err != nil {
		return Page{}, err
	}
	if !page.Garbled && (!page.hasNoImages || page.Text == "") {
		if page.Scanned, err = l.isScanned(handle, utf8.RuneCountInString(strings.TrimSpace(page.Text))); err != nil {
			return Page{}, err
		}
	}
	if l.isForm {
		page.Fields = l.readFormFields(handle)
	}
	_, err = l.pdfium.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	return page, err
}

// readContent returns the page's text. It inspects the page's objects, which is slow, only if the text is short or CJK.
func (l *pdfInstance) readContent(page requests.Page, styled bool) (Page, error) {
	out, err := l.readText(page, styled)
	charCount := utf8.RuneCountInString(strings.TrimSpace(out.Text))
	if err != nil || out.Garbled || charCount > maxLabelLength && !strings.ContainsFunc(out.Text, isCJK) {
		return out, err
	}
	isWidened, err := l.widenTextObjects(page)
	if err != nil {
		return out, err
	}
	if isWidened {
		// PDFium sorts text at the same height from left to right. Rotation turns vertical columns into lines.
		_, err = l.pdfium.FPDFPage_SetRotation(&requests.FPDFPage_SetRotation{
			Page: page, Rotate: enums.FPDF_PAGE_ROTATION_270_CW,
		})
		if err != nil {
			return out, err
		}
		return l.readText(page, styled)
	}
	return out, nil
}

func isCJK(r rune) bool {
	return r >= '\u3000' && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}

// hasVisibleText reports whether any of the text lies within the page's edges.
func (l *pdfInstance) hasVisibleText(page requests.Page, text references.FPDF_TEXTPAGE) (bool, error) {
	box, err := l.pdfium.FPDF_GetPageBoundingBox(&requests.FPDF_GetPageBoundingBox{Page: page})
	if err != nil {
		return false, err
	}
	count, err := l.pdfium.FPDFText_CountRects(&requests.FPDFText_CountRects{TextPage: text, Count: -1})
	if err != nil {
		return false, err
	}
	for i := range count.Count {
		run, err := l.pdfium.FPDFText_GetRect(&requests.FPDFText_GetRect{TextPage: text, Index: i})
		if err != nil {
			return false, err
		}
		if run.Right > float64(box.Rect.Left) && run.Left < float64(box.Rect.Right) &&
			run.Top > float64(box.Rect.Bottom) && run.Bottom < float64(box.Rect.Top) {
			return true, nil
		}
	}
	return count.Count == 0, nil // glyphs with no extent, as in an OCR layer, have no rectangles
}

// widenTextObjects calls widenTextObject on the text of page, and reports whether any object changed.
func (l *pdfInstance) widenTextObjects(page requests.Page) (isWidened bool, err error) {
	objects := pageObjects{pdfium: l.pdfium}
	if err := objects.collectPage(page); err != nil {
		return false, err
	}
	for _, text := range objects.texts {
		isChanged, err := l.widenTextObject(text.handle)
		if err != nil {
			return false, err
		}
		isWidened = isWidened || isChanged
	}
	return isWidened, nil
}

// widenTextObject slants a text object that has height but no width, which PDFium would skip. A vertical column is such an
// object when its font is not embedded, because the engine has no CJK font to measure the glyphs with.
func (l *pdfInstance) widenTextObject(text references.FPDF_PAGEOBJECT) (bool, error) {
	const (
		noWidth = 0.01 // points; PDFium's threshold
		slant   = 0.01
	)
	box, err := l.pdfium.FPDFPageObj_GetBounds(&requests.FPDFPageObj_GetBounds{PageObject: text})
	if err != nil || box.Right-box.Left >= noWidth || (box.Top-box.Bottom)*slant < noWidth {
		return false, err
	}
	_, err = l.pdfium.FPDFPageObj_Transform(&requests.FPDFPageObj_Transform{
		PageObject: text, Transform: structs.FPDF_FS_MATRIX{A: 1, C: slant, D: 1, E: -slant * box.Top},
	})
	return true, err
}
