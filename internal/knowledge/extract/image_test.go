package extract_test

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"strings"
	"testing"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
)

const scanText = "The ferry leaves the harbour at noon.\nA season ticket costs 1,250 euros.\nBicycles travel on the lower deck."

// drawScan returns text as pixels. A tab advances to the next of the columns, which are 200 pixels wide.
func drawScan(t *testing.T, text string) *image.Gray {
	t.Helper()
	parsed, err := opentype.Parse(goregular.TTF)
	if err != nil {
		t.Fatal(err)
	}
	face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: 32, DPI: 72})
	if err != nil {
		t.Fatal(err)
	}
	img := image.NewGray(image.Rect(0, 0, 840, 360))
	draw.Draw(img, img.Rect, image.White, image.Point{}, draw.Src)
	for row, line := range strings.Split(text, "\n") {
		for column, cell := range strings.Split(line, "\t") {
			drawer := font.Drawer{Dst: img, Src: image.Black, Face: face, Dot: fixed.P(40+200*column, 70+50*row)}
			drawer.DrawString(cell)
		}
	}
	return img
}

func encodePNG(t *testing.T, img image.Image) []byte {
	t.Helper()
	var data bytes.Buffer
	if err := png.Encode(&data, img); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

// addScanPage adds a page with content, in which /I is img and /F is a font.
func addScanPage(f *extracttest.File, img *image.Gray, content string) {
	stream := f.AddStream(fmt.Sprintf("/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceGray /BitsPerComponent 8",
		img.Rect.Dx(), img.Rect.Dy()), img.Pix)
	f.AddPage("/XObject << /I "+stream+" >> /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Courier >> >>",
		f.AddStream("", []byte(content)))
}

// buildStamp returns the content for lineCount lines of text, starting at height y.
func buildStamp(renderMode, y, lineCount int) string {
	return fmt.Sprintf(" BT /F 8 Tf %d Tr 9 TL 40 %d Td %s ET ", renderMode, y,
		strings.Repeat("(Signed electronically by the registrar under envelope 7C1E55A0) Tj T* ", lineCount))
}

const partialScanContent = " q 420 0 0 180 40 500 cm /I Do Q "

func TestScanIsDetectedBesideTextLayer(t *testing.T) {
	const visible, invisible = 0, 3
	scan, blank := drawScan(t, scanText), drawScan(t, "")
	var strips strings.Builder
	for i := range 6 {
		fmt.Fprintf(&strips, "q 420 0 0 30 40 %d cm /I Do Q ", 500+30*i)
	}
	var f extracttest.File
	addScanPage(&f, scan, partialScanContent+buildStamp(visible, 400, 30))
	addScanPage(&f, scan, buildStamp(visible, 780, 3)+partialScanContent)
	addScanPage(&f, &image.Gray{Pix: scan.Pix[30*840 : 90*840], Rect: image.Rect(0, 0, 840, 60)}, strips.String()+buildStamp(visible, 400, 3))
	addScanPage(&f, scan, partialScanContent+buildStamp(invisible, 650, 3))            // OCR text above the scan
	addScanPage(&f, scan, buildStamp(visible, 650, 3)+partialScanContent)              // OCR text beneath the scan
	addScanPage(&f, blank, "q 612 0 0 792 0 0 cm /I Do Q"+buildStamp(visible, 700, 3)) // a background
	doc := mustExtract(t, extractor, "a.pdf", f.Bytes())
	if len(doc.Notes) != 1 || !strings.Contains(doc.Notes[0], "on pages 1–3. ") {
		t.Errorf("notes: %q", doc.Notes)
	}
}

func TestImageWithoutTesseractNamesPackage(t *testing.T) {
	_, err := extractor.Extract(t.Context(), "scan.txt", encodePNG(t, drawScan(t, scanText)))
	assertErrorKind(t, err, apperr.Unavailable, "tesseract-ocr")
}

// Each image is rejected before the OCR program would run, and that program fails if it does run.
func TestUnreadableImageIsRejected(t *testing.T) {
	e := extract.New(extract.Config{Tesseract: "false", MaxMemory: 64 << 20})
	defer e.Close()
	scan := encodePNG(t, drawScan(t, scanText))
	for _, test := range []struct {
		data      []byte
		kind      apperr.Kind
		substring string
	}{
		{scan[:len(scan)/2], apperr.Invalid, "PNG image is damaged"},
		{[]byte("II*\x00\x08\x00\x00\x00"), apperr.Invalid, "TIFF image is damaged"},
		{[]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00;"), apperr.TooLarge, "GIF image has too many pixels"},
	} {
		_, err := e.Extract(t.Context(), "a", test.data)
		assertErrorKind(t, err, test.kind, test.substring)
	}
	doc := mustExtract(t, e, "icon.png", encodePNG(t, drawScan(t, "")))
	if doc.Pages[0].Text != "[picture]" || !strings.Contains(strings.Join(doc.Notes, " "), "no words") {
		t.Errorf("a blank image yields %+v", doc)
	}
}
