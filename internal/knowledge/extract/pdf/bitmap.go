package pdf

import (
	"bytes"
	"errors"
	"image"
	"math"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/requests"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"roost/internal/knowledge/extract/ocr"
)

const renderDPI = 300 // what tesseract's manual asks for

// RenderMode selects what RenderPage draws.
type RenderMode int

// The render modes. Zero is none.
const (
	RenderAll         RenderMode = iota + 1 // a page of a PDF
	RenderWithoutText                       // a page of a PDF without its text layer
	RenderImageFile                         // a page of an image that ocr.DetectFormat accepts
	RenderPicture                           // like RenderImageFile, for an image that is embedded in a document
)

// renderBitmap answers a request that has a RenderMode.
func (d *document) renderBitmap(req request) (reply, error) {
	if req.Render == RenderImageFile || req.Render == RenderPicture {
		pixels, err := decodeImageFile(d.data, req.First, req.Limits.Memory)
		return reply{Bitmap: ocr.Bitmap{Pixels: pixels}}, err
	}
	if err := d.openInstance(0); err != nil {
		return reply{}, err
	}
	l := d.instances[0]
	loaded, err := l.pdfium.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: l.document, Index: req.First})
	if err != nil {
		return reply{}, Corrupt
	}
	page := requests.Page{ByReference: &loaded.Page}
	var bitmap ocr.Bitmap
	if req.Render == RenderWithoutText {
		objects := pageObjects{pdfium: l.pdfium}
		if objects.collectPage(page) != nil || objects.setTextActive(false) != nil {
			return reply{}, Corrupt
		}
		if dpi := objects.measureResolution(); dpi > 0 && objects.shapeCount <= outlinedTextShapes {
			bitmap.Magnification = renderDPI / dpi
		}
	}
	if bitmap.Pixels, err = l.renderPage(page, renderDPI); err != nil {
		return reply{}, Corrupt
	}
	return reply{Bitmap: bitmap}, nil
}

// decodeImageFile returns the page at index of data, or a Rejection.
func decodeImageFile(data []byte, index int, memoryLimit int64) (bitmap *image.Gray, err error) {
	defer func() {
		if recover() != nil {
			bitmap, err = nil, Corrupt
		}
	}()
	const bytesPerPixel = 12 // the decoded image, its rotated copy, and the grayscale result
	bitmap, err = ocr.DecodePage(data, index, memoryLimit/bytesPerPixel)
	_, isUnsupported := errors.AsType[tiff.UnsupportedError](err)
	switch {
	case errors.Is(err, ocr.ErrTooManyPixels):
		return nil, TooMuchMemory
	case isUnsupported, errors.Is(err, bmp.ErrUnsupported):
		return nil, UnsupportedEncoding
	case err != nil:
		return nil, Corrupt
	}
	return bitmap, nil
}

// renderPage draws page in grayscale at dpi, or lower if it would exceed ocr.MaxPixels or ocr.MaxSide.
func (l *pdfInstance) renderPage(page requests.Page, dpi float64) (*image.Gray, error) {
	pageWidth, widthErr := l.pdfium.FPDF_GetPageWidth(&requests.FPDF_GetPageWidth{Page: page})
	pageHeight, heightErr := l.pdfium.FPDF_GetPageHeight(&requests.FPDF_GetPageHeight{Page: page})
	if err := errors.Join(widthErr, heightErr); err != nil {
		return nil, err
	}
	scale := min(dpi/72, math.Sqrt(ocr.MaxPixels/(pageWidth.Width*pageHeight.Height)),
		ocr.MaxSide/max(pageWidth.Width, pageHeight.Height))
	// PDFium pads rows to four bytes, and the result has no padding.
	width, height := max(4, int(pageWidth.Width*scale)&^3), max(1, int(pageHeight.Height*scale))
	created, err := l.pdfium.FPDFBitmap_CreateEx(&requests.FPDFBitmap_CreateEx{
		Width: width, Height: height, Format: enums.FPDF_BITMAP_FORMAT_GRAY, Pointer: uint64(0), Stride: width,
	})
	if err != nil {
		return nil, err
	}
	_, fillErr := l.pdfium.FPDFBitmap_FillRect(&requests.FPDFBitmap_FillRect{
		Bitmap: created.Bitmap, Width: width, Height: height, Color: 0xFFFFFFFF,
	})
	_, drawErr := l.pdfium.FPDF_RenderPageBitmap(&requests.FPDF_RenderPageBitmap{
		Bitmap: created.Bitmap, SizeX: width, SizeY: height, Page: page,
	})
	pixels, err := l.pdfium.FPDFBitmap_GetBuffer(&requests.FPDFBitmap_GetBuffer{Bitmap: created.Bitmap})
	if err = errors.Join(fillErr, drawErr, err); err != nil {
		return nil, err
	}
	bitmap := &image.Gray{Pix: bytes.Clone(pixels.Buffer), Stride: width, Rect: image.Rect(0, 0, width, height)}
	_, err = l.pdfium.FPDFBitmap_Destroy(&requests.FPDFBitmap_Destroy{Bitmap: created.Bitmap})
	return bitmap, err
}
