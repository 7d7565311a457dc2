package pdf

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/klippa-app/go-pdfium"
	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"

	"roost/internal/knowledge/extract/ocr"
	"roost/internal/knowledge/extract/pdf/layout"
)

// MaxScanLabelLength is the most characters that a page which is mostly an image can have and always count as a scan.
const MaxScanLabelLength = 100

const (
	fullPageLength     = 3000 // characters; more leave no space for a scan, except beneath them
	outlinedTextShapes = 50   // more shapes than this, with no text, indicate text that was converted to outlines
	minScanCoverage    = 0.08 // of the page's area
	minScanCharacters  = 20   // as ocr.CountCharacters estimates them
	previewDPI         = 100  // enough to count characters
)

// isScanned reports whether page, whose text layer has charCount characters, shows text that is not in that layer.
func (l *pdfInstance) isScanned(page requests.Page, charCount int) (bool, error) {
	if charCount > fullPageLength {
		if hasBackground, err := l.startsWithImage(page); err != nil || !hasBackground {
			return false, err
		}
	}
	objects := pageObjects{pdfium: l.pdfium}
	if err := objects.collectPage(page); err != nil {
		return false, err
	}
	if charCount == 0 || len(objects.images) == 0 {
		return charCount == 0 && (len(objects.images) > 0 || objects.shapeCount > outlinedTextShapes), nil
	}
	box, err := l.pdfium.FPDF_GetPageBoundingBox(&requests.FPDF_GetPageBoundingBox{Page: page})
	if err != nil {
		return false, err
	}
	var coverage float32
	for _, img := range objects.images {
		coverage += (img.box.Right - img.box.Left) * (img.box.Top - img.box.Bottom) /
			((box.Rect.Right - box.Rect.Left) * (box.Rect.Top - box.Rect.Bottom))
	}
	if coverage < minScanCoverage {
		return false, nil
	}
	hiddenCount, err := objects.countHiddenText()
	if err != nil {
		return false, err
	}
	if charCount <= MaxScanLabelLength && coverage > 0.5 && hiddenCount == 0 {
		return true, nil
	}
	if charCount > MaxScanLabelLength && 2*hiddenCount > min(len(objects.texts), maxHiddenSamples) {
		return false, nil // an earlier OCR left its text
	}
	count, err := l.countImageCharacters(page, &objects)
	switch {
	case hiddenCount > 0: // a short hidden layer is either a label or all that the scan shows
		return count > 2*charCount, err
	case coverage > 0.9: // a letterhead has little text, compared with the letter
		return count >= max(minScanCharacters, charCount/20), err
	}
	return count >= minScanCharacters, err
}

// startsWithImage reports whether an image, or a form that may contain one, is among the first objects of page.
func (l *pdfInstance) startsWithImage(page requests.Page) (bool, error) {
	count, err := l.pdfium.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil {
		return false, err
	}
	for i := range min(count.Count, 3) {
		object, err := l.pdfium.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			return false, err
		}
		kind, err := l.pdfium.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: object.PageObject})
		if err != nil || kind.Type == enums.FPDF_PAGEOBJ_IMAGE || kind.Type == enums.FPDF_PAGEOBJ_FORM {
			return err == nil, err
		}
	}
	return false, nil
}

// countImageCharacters estimates the characters that page shows without its text layer. The result is cached by the
// images' content and position, so a background that every page repeats is rendered once.
func (l *pdfInstance) countImageCharacters(page requests.Page, objects *pageObjects) (int, error) {
	var key []byte
	for _, img := range objects.images {
		raw, err := l.pdfium.FPDFImageObj_GetImageDataRaw(&requests.FPDFImageObj_GetImageDataRaw{ImageObject: img.handle})
		if err != nil { // the image has no data
			continue
		}
		key = fmt.Append(key, img.box, len(raw.Data), crc32.ChecksumIEEE(raw.Data))
	}
	if count, isCached := l.imageCharacterCounts[string(key)]; isCached {
		return count, nil
	}
	if err := objects.setTextActive(false); err != nil {
		return 0, err
	}
	preview, err := l.renderPage(page, previewDPI)
	if err != nil {
		return 0, err
	}
	if l.imageCharacterCounts == nil {
		l.imageCharacterCounts = map[string]int{}
	}
	count := ocr.CountCharacters(preview)
	l.imageCharacterCounts[string(key)] = count
	return count, objects.setTextActive(true)
}

// pageObjects is the objects of one page, including those inside form objects.
type pageObjects struct {
	pdfium     pdfium.Pdfium
	images     []imageObject
	texts      []textObject
	shapeCount int
}

type imageObject struct {
	handle references.FPDF_PAGEOBJECT
	box    layout.Box // in PDF coordinates, where y grows upward
}

type textObject struct {
	handle     references.FPDF_PAGEOBJECT
	forms      []structs.FPDF_FS_MATRIX // of the enclosing form objects, outermost first
	imageCount int                      // images drawn before it
}

func (o *pageObjects) collectPage(page requests.Page) error {
	count, err := o.pdfium.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil {
		return err
	}
	for i := range count.Count {
		object, err := o.pdfium.FPDFPage_GetObject(&requests.FPDFPage_GetObject{Page: page, Index: i})
		if err != nil {
			return err
		}
		if err := o.collectObject(object.PageObject, nil); err != nil {
			return err
		}
	}
	return nil
}

func (o *pageObjects) collectObject(handle references.FPDF_PAGEOBJECT, forms []structs.FPDF_FS_MATRIX) error {
	kind, err := o.pdfium.FPDFPageObj_GetType(&requests.FPDFPageObj_GetType{PageObject: handle})
	if err != nil {
		return err
	}
	switch kind.Type {
	case enums.FPDF_PAGEOBJ_PATH:
		o.shapeCount++
	case enums.FPDF_PAGEOBJ_TEXT:
		o.texts = append(o.texts, textObject{handle, forms, len(o.images)})
	case enums.FPDF_PAGEOBJ_IMAGE:
		box, err := o.getBounds(handle, forms)
		o.images = append(o.images, imageObject{handle, box})
		return err
	case enums.FPDF_PAGEOBJ_FORM:
		matrix, err := o.pdfium.FPDFPageObj_GetMatrix(&requests.FPDFPageObj_GetMatrix{PageObject: handle})
		if err != nil {
			return err
		}
		count, err := o.pdfium.FPDFFormObj_CountObjects(&requests.FPDFFormObj_CountObjects{PageObject: handle})
		if err != nil {
			return err
		}
		forms = append(slices.Clip(forms), matrix.Matrix)
		for i := range count.Count {
			child, err := o.pdfium.FPDFFormObj_GetObject(&requests.FPDFFormObj_GetObject{PageObject: handle, Index: uint64(i)})
			if err != nil {
				return err
			}
			if err := o.collectObject(child.PageObject, forms); err != nil {
				return err
			}
		}
	}
	return nil
}

// getBounds returns the bounds on the page of an object that is inside forms.
func (o *pageObjects) getBounds(handle references.FPDF_PAGEOBJECT, forms []structs.FPDF_FS_MATRIX) (layout.Box, error) {
	b, err := o.pdfium.FPDFPageObj_GetBounds(&requests.FPDFPageObj_GetBounds{PageObject: handle})
	if err != nil {
		return layout.Box{}, err
	}
	x0, y0, x1, y1 := b.Left, b.Bottom, b.Right, b.Top
	for _, m := range slices.Backward(forms) {
		x0, y0, x1, y1 = m.A*x0+m.C*y0+m.E, m.B*x0+m.D*y0+m.F, m.A*x1+m.C*y1+m.E, m.B*x1+m.D*y1+m.F
	}
	return layout.Box{Left: min(x0, x1), Top: max(y0, y1), Right: max(x0, x1), Bottom: min(y0, y1)}, nil
}

const maxHiddenSamples = 32

// countHiddenText returns how many of up to maxHiddenSamples text objects are invisible or beneath an image, which are
// the two ways in which OCR programs store their text.
func (o *pageObjects) countHiddenText() (count int, err error) {
	sampleCount := min(len(o.texts), maxHiddenSamples)
	for i := range sampleCount {
		text := o.texts[i*len(o.texts)/sampleCount]
		mode, err := o.pdfium.FPDFTextObj_GetTextRenderMode(&requests.FPDFTextObj_GetTextRenderMode{PageObject: text.handle})
		if err != nil {
			return 0, err
		}
		box, err := o.getBounds(text.handle, text.forms)
		if err != nil {
			return 0, err
		}
		x, y := (box.Left+box.Right)/2, (box.Top+box.Bottom)/2
		coversText := func(img imageObject) bool {
			return img.box.Left <= x && x <= img.box.Right && img.box.Bottom <= y && y <= img.box.Top
		}
		if mode.TextRenderMode == enums.FPDF_TEXTRENDERMODE_INVISIBLE || slices.ContainsFunc(o.images[text.imageCount:], coversText) {
			count++
		}
	}
	return count, nil
}

// measureResolution returns the highest resolution among the images, in dpi, or 0 if none is known.
func (o *pageObjects) measureResolution() (dpi float64) {
	for _, img := range o.images {
		size, err := o.pdfium.FPDFImageObj_GetImagePixelSize(&requests.FPDFImageObj_GetImagePixelSize{ImageObject: img.handle})
		if err == nil {
			points := max(1, img.box.Right-img.box.Left, img.box.Top-img.box.Bottom)
			dpi = max(dpi, 72*float64(max(size.Width, size.Height))/float64(points))
		}
	}
	return dpi
}

// setTextActive includes the text objects in rendering, or excludes them.
func (o *pageObjects) setTextActive(isActive bool) error {
	for _, text := range o.texts {
		_, err := o.pdfium.FPDFPageObj_SetIsActive(&requests.FPDFPageObj_SetIsActive{PageObject: text.handle, Active: isActive})
		if err != nil {
			return err
		}
	}
	return nil
}
