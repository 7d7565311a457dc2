package extract

import (
	"bytes"
	"context"
	"crypto/sha256"
	"image"
	"slices"
	"strings"

	"roost/internal/knowledge/extract/ocr"
	"roost/internal/knowledge/extract/pdf"
	"roost/internal/platform/apperr"
)

// An embedded picture below any of these sizes is an icon, a bullet or a rule.
const minPictureLongSide, minPictureShortSide, minPicturePixels = 300, 24, 20_000

// wordlessImageText is the text of an icon or a photo, which is a valid document although OCR finds nothing in it.
const wordlessImageText = "[picture]"

func isImage(data []byte) bool { return ocr.DetectFormat(data) != "" }

// readImage reads a file that satisfies isImage as a scanned document.
func (e *Extractor) readImage(ctx context.Context, data []byte) (*Document, error) {
	pageCount := ocr.CountPages(data, e.cfg.MaxPages)
	if pageCount > e.cfg.MaxPages {
		return nil, e.newPageLimitError()
	} else if findProgram(e.cfg.Tesseract) == "" {
		return nil, apperr.Unavailable.New("The file is an image. To read its text, %s", installOCRSuggestion)
	}
	results, err := e.recognizePages(ctx, data, slices.Repeat([]pdf.RenderMode{pdf.RenderImageFile}, pageCount))
	if err != nil {
		return nil, err
	}
	doc := &Document{Format: "image", Pages: buildImagePages(results)}
	empty := findPageNumbers(results, func(r pageRecognition) bool { return r == pageRecognition{} })
	doc.Notes = e.buildOCRNotes(results, empty, formatPageList)
	if rejected := findPageNumbers(results, pageRecognition.isUndecodable); len(rejected) > 0 {
		doc.Notes = append(doc.Notes, "The image is damaged, too large or in an unsupported encoding on "+
			formatPageList(rejected)+", which could not be read.")
	}
	if slices.ContainsFunc(doc.Pages, func(p Page) bool { return p.Text != "" }) {
		return doc, nil
	}
	switch format := ocr.DetectFormat(data); results[0].rejection {
	case pdf.Corrupt:
		return nil, apperr.Invalid.New("The %s image is damaged or cut short. Export or download it again.", format)
	case pdf.UnsupportedEncoding:
		return nil, newUnsupportedFormatError("a "+format+" image with an uncommon compression or color model", "Save it as PDF or PNG")
	case pdf.TooMuchMemory:
		return nil, apperr.TooLarge.New("The %s image has too many pixels to decode in %d bytes of memory. Scale it "+
			"down, or raise ROOST_PARSE_MEMORY.", format, e.cfg.MaxMemory)
	case pdf.TooSlow:
		return nil, e.newTimeoutError()
	}
	if len(empty) == pageCount {
		doc.Pages[0].Text = wordlessImageText
		return doc, nil
	}
	return nil, apperr.Invalid.New("The image holds no legible text. %s", strings.Join(doc.Notes, " "))
}

func (r pageRecognition) isUndecodable() bool { return r.rejection != "" && r.rejection != pdf.TooSlow }

func buildImagePages(results []pageRecognition) []Page {
	pages := make([]Page, len(results))
	for i, result := range results {
		pages[i].Text = normalizePDFText(markLineEndHyphens(result.Text))
	}
	dehyphenate(pages)
	return pages
}

// recognizeImage returns the text in a picture that is embedded in the document, or "" if it has none or is not worth
// OCR. data may be in any format. It adds its own notes, and a picture that cannot be read never fails the document.
func (r *documentParser) recognizeImage(data []byte) string {
	if !isImage(data) {
		if isUndecodablePicture(data) {
			r.addNote("The text in EMF, WMF and HEIC pictures is not read.")
		}
		return ""
	}
	// Only the header is parsed in this process. If it is invalid, the worker rejects the picture too.
	if c, _, err := image.DecodeConfig(bytes.NewReader(data)); err == nil && (max(c.Width, c.Height) < minPictureLongSide ||
		min(c.Width, c.Height) < minPictureShortSide || c.Width*c.Height < minPicturePixels) {
		return ""
	}
	key := sha256.Sum256(data)
	text, isCached := r.pictureTexts[key]
	if !isCached && r.canContinue() {
		if r.pictureTexts == nil {
			r.pictureTexts = map[[sha256.Size]byte]string{}
		}
		text = r.recognizePicture(data)
		r.pictureTexts[key] = text
	}
	if !r.reserveMemory(len(text)) {
		return ""
	}
	return text
}

// recognizePicture runs OCR until a quarter of the document's time remains, which is left for its other content.
func (r *documentParser) recognizePicture(data []byte) string {
	e, ctx := r.extractor, r.ctx
	if findProgram(e.cfg.Tesseract) == "" {
		r.addNote("The document's pictures were not read. To read scans among them, " + installOCRSuggestion)
		return ""
	}
	if deadline, hasDeadline := ctx.Deadline(); hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-e.cfg.Timeout/4))
		defer cancel()
	}
	pageCount := min(ocr.CountPages(data, e.cfg.MaxPages), e.cfg.MaxPages)
	results, err := e.recognizePages(ctx, data, slices.Repeat([]pdf.RenderMode{pdf.RenderPicture}, pageCount))
	switch {
	case err != nil && ctx.Err() != nil:
		r.addNote("OCR ran out of time before it had read all the pictures. Split the file, or raise ROOST_PARSE_TIMEOUT.")
	case apperr.KindOf(err) != "":
		r.addNote(err.Error())
	case err != nil || slices.ContainsFunc(results, pageRecognition.isUndecodable):
		r.addNote("A picture is damaged, too large or in an unsupported encoding, and could not be read.")
	}
	for _, note := range e.buildOCRNotes(results, nil, func([]int) string { return "a picture" }) {
		r.addNote(note)
	}
	var texts []string
	for _, page := range buildImagePages(results) {
		texts = append(texts, page.Text)
	}
	return strings.TrimSpace(strings.Join(texts, "\n\n"))
}

// isUndecodablePicture reports whether data is a Windows metafile or a HEIC image that is larger than an icon.
func isUndecodablePicture(data []byte) bool {
	const minBytes = 16 << 10
	return len(data) >= minBytes &&
		(string(data[40:44]) == " EMF" || hasAnyPrefix(data, "\xd7\xcd\xc6\x9a", "\x01\x00\x09\x00") || isHEIF(data))
}

// isHEIF reports whether data is a HEIC or AVIF image.
func isHEIF(data []byte) bool {
	return hasAnyPrefix(data[min(4, len(data)):], "ftyphei", "ftyphev", "ftypmif1", "ftypmsf1", "ftypavi")
}
