package ocr

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestUncertainTextIsMarkedOrOmitted(t *testing.T) {
	var tsv strings.Builder
	for row, words := range [][]string{
		{"96 Payment", "95 of", "61 4,200", "96 received"},
		{"20 ~wjl", "31 aq1sod"},
		{"96 Balance", "95 |", "10 ......004.", "94 250,88", "95 1", "96 carried", "96 forward"},
	} {
		left := 0
		for _, w := range words {
			confidence, text, _ := strings.Cut(w, " ")
			fmt.Fprintf(&tsv, "5\t1\t1\t1\t%d\t1\t%d\t%d\t%d\t30\t%s\t%s\n", row, left, 50*row, 20*len(text), confidence, text)
			left += 20*len(text) + 12
		}
	}
	expected := Result{Text: "Payment of 4,200[?] received\nBalance 250,881 carried forward", HasUncertainNumber: true}
	if actual := parseTSV(tsv.String()).removeGibberish(true).buildResult(nil, false, nil); actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

// drawBoxes returns a white image with each of boxes in black.
func drawBoxes(boxes ...image.Rectangle) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, 600, 300))
	draw.Draw(img, img.Rect, image.White, image.Point{}, draw.Src)
	for _, box := range boxes {
		draw.Draw(img, box, image.Black, image.Point{}, draw.Src)
	}
	return img
}

func TestRulesAreFound(t *testing.T) {
	horizontal, vertical, filled := image.Rect(20, 50, 400, 51), image.Rect(100, 20, 101, 280), image.Rect(420, 100, 590, 125)
	if rules := analyzeImage(drawBoxes(horizontal, vertical, filled)).rules; !slices.Equal(rules, []image.Rectangle{vertical, horizontal}) {
		t.Error(rules)
	}
}

func TestLeadersAreErasedButNotDecimalPoints(t *testing.T) {
	boxes := []image.Rectangle{image.Rect(308, 100, 320, 124)} // a digit, after the last dot
	for x := 100; x <= 300; x += 20 {
		boxes = append(boxes, image.Rect(x, 120, x+4, 124))
	}
	img := drawBoxes(boxes...)
	a := analyzeImage(img)
	a.textHeight = 24
	a.eraseLeaders(img)
	if expected := drawBoxes(boxes[0], boxes[len(boxes)-1]); !slices.Equal(img.Pix, expected.Pix) {
		t.Errorf("the remaining dots are %v", analyzeImage(img).dots)
	}
}

func TestPatternIsNotText(t *testing.T) {
	img := image.NewGray(image.Rect(0, 0, 300, 300))
	for i := range img.Pix {
		if i%300%10 < 6 && i/300%20 < 8 {
			img.Pix[i] = white
		}
	}
	if HasText(img) {
		t.Errorf("counted %d characters", CountCharacters(img))
	}
}

func TestTextureIsNotText(t *testing.T) {
	img := image.NewGray(image.Rect(0, 0, 150, 100))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix) // never fails
	if count := CountCharacters(scaleImage(img, 5)); count >= minTextCount {
		t.Errorf("counted %d characters", count)
	}
}

// buildTIFF returns a TIFF with a page of one pixel for each of levels.
func buildTIFF(levels ...byte) []byte {
	data := []byte("II*\x00")
	for _, level := range levels {
		pixelOffset := uint32(len(data) + 4)
		data = append(binary.LittleEndian.AppendUint32(data, pixelOffset+2), level, 0, 6, 0)
		for _, entry := range [][2]uint32{{256, 1}, {257, 1}, {258, 8}, {262, 1}, {273, pixelOffset}, {279, 1}} {
			for _, field := range []uint32{entry[0] | 4<<16, 1, entry[1]} {
				data = binary.LittleEndian.AppendUint32(data, field)
			}
		}
	}
	return append(data, 0, 0, 0, 0)
}

func TestDecodeTIFFPages(t *testing.T) {
	levels := []byte{10, 20, 30}
	data := buildTIFF(levels...)
	data[len(data)-4] = data[4] // the last page links to the first
	if count := CountPages(data, 100); count != len(levels) {
		t.Errorf("counted %d pages", count)
	}
	for index, level := range levels {
		if img, err := DecodePage(data, index, 100); err != nil || img.Pix[0] != level {
			t.Errorf("page at index %d: %v, %v", index, img, err)
		}
	}
}

func TestDecodeAppliesEXIFOrientation(t *testing.T) {
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, image.NewGray(image.Rect(0, 0, 16, 8)), nil); err != nil {
		t.Fatal(err)
	}
	const exif = "\xff\xe1\x00\x22Exif\x00\x00II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00\x00\x00\x00\x00"
	img, err := DecodePage(slices.Insert(encoded.Bytes(), 2, []byte(exif)...), 0, 1000)
	if err != nil || img.Rect != image.Rect(0, 0, 8, 16) {
		t.Errorf("got %v, %v", img, err)
	}
}

func TestTransparencyContrastsWithContent(t *testing.T) {
	for _, level := range []byte{black, white} {
		img := image.NewNRGBA(image.Rect(0, 0, 3, 1))
		img.Set(0, 0, color.Gray{Y: level})
		if actual := convertToGray(img).Pix; !bytes.Equal(actual, []byte{level, ^level, ^level}) {
			t.Errorf("content of level %d: got %v", level, actual)
		}
	}
}

func FuzzFindTIFFDirectories(f *testing.F) {
	f.Add(buildTIFF(1, 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		if count := CountPages(data, 3); count < 1 || count > 4 {
			t.Errorf("counted %d pages", count)
		}
	})
}
