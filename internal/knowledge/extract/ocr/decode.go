package ocr

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/kovidgoyal/imaging"
	"github.com/kovidgoyal/imaging/nrgba"
)

// The bounds of an image that is given to tesseract.
const (
	MaxPixels = 16 << 20
	MaxSide   = 16 << 10
)

// ErrTooManyPixels means that an image has more pixels than the limit passed to DecodePage.
var ErrTooManyPixels = errors.New("image has too many pixels")

// DetectFormat returns "PNG", "JPEG", "GIF", "WebP", "TIFF" or "BMP" if data starts as such an image, and otherwise "".
func DetectFormat(data []byte) string {
	hasBytes := func(offset int, signature string) bool {
		return bytes.HasPrefix(data[min(offset, len(data)):], []byte(signature))
	}
	switch {
	case hasBytes(0, "\x89PNG\r\n\x1a\n"):
		return "PNG"
	case hasBytes(0, "\xff\xd8\xff"):
		return "JPEG"
	case (hasBytes(0, "GIF87a") || hasBytes(0, "GIF89a")) && bytes.IndexByte(data, 0) >= 0: // text has no NUL
		return "GIF"
	case hasBytes(0, "RIFF") && hasBytes(8, "WEBP"):
		return "WebP"
	case hasBytes(0, "II*\x00"), hasBytes(0, "MM\x00*"):
		return "TIFF"
	case hasBytes(0, "BM") && hasBytes(15, "\x00\x00\x00"): // the high bytes of the header's size
		return "BMP"
	}
	return ""
}

// CountPages returns the number of pages of an image, or limit+1 if it has more than limit. Only a TIFF has several.
func CountPages(data []byte, limit int) int { return max(1, len(findTIFFDirectories(data, limit+1))) }

// findTIFFDirectories returns the four bytes that point to each of the first limit pages of data, if it is a TIFF.
func findTIFFDirectories(data []byte, limit int) (pointers [][]byte) {
	if DetectFormat(data) != "TIFF" {
		return nil
	}
	var order binary.ByteOrder = binary.LittleEndian
	if data[0] == 'M' {
		order = binary.BigEndian
	}
	const entrySize = 12
	isVisited := map[int]bool{0: true}
	for position := 4; position+4 <= len(data) && len(pointers) < limit; {
		offset := int(order.Uint32(data[position:]))
		if isVisited[offset] {
			break
		}
		isVisited[offset], pointers = true, append(pointers, data[position:position+4])
		if offset+2 > len(data) {
			break // the page counts, so that it is reported as damaged
		}
		position = offset + 2 + entrySize*int(order.Uint16(data[offset:]))
	}
	return pointers
}

// DecodePage returns the page at index of an image, upright by its EXIF orientation, opaque, and within MaxPixels and
// MaxSide. It decodes untrusted data, so it belongs in a worker process.
func DecodePage(data []byte, index int, pixelLimit int64) (*image.Gray, error) {
	if pointers := findTIFFDirectories(data, index+1); index < len(pointers) {
		data = slices.Concat(data[:4], pointers[index], data[8:]) // the decoder reads only the first page
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil:
		return nil, err
	case config.Width <= 0 || config.Height <= 0:
		return nil, image.ErrFormat
	case float64(config.Width)*float64(config.Height) > float64(pixelLimit):
		return nil, ErrTooManyPixels
	}
	img, err := imaging.Decode(bytes.NewReader(data), imaging.Backends(imaging.GO_IMAGE), imaging.MaxPixels(pixelLimit),
		imaging.ColorSpace(imaging.NO_CHANGE_OF_COLORSPACE))
	if err != nil { // the first frame may be readable despite invalid metadata or a long animation
		if img, _, err = image.Decode(bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
	return scaleImage(convertToGray(img), 1), nil
}

// scaleImage resizes img by factor, or by less if the result would exceed MaxPixels or MaxSide.
func scaleImage(img *image.Gray, factor float64) *image.Gray {
	width, height := float64(img.Rect.Dx()), float64(img.Rect.Dy())
	if factor = min(factor, math.Sqrt(MaxPixels/(width*height)), MaxSide/max(width, height)); factor == 1 {
		return img
	}
	return convertToGray(imaging.Resize(img, max(1, int(width*factor)), max(1, int(height*factor)), imaging.CatmullRom))
}

// rotateImage rotates img counterclockwise, and fills the corners with its background.
func rotateImage(img *image.Gray, degrees float64) *image.Gray {
	if degrees == 0 {
		return img
	}
	_, background, _ := measureLevels(img, img.Rect)
	return convertToGray(imaging.Rotate(img, degrees, color.Gray{Y: uint8(background)}))
}

// convertToGray returns img with its origin at zero. Transparency becomes white, or black if the content is light.
func convertToGray(img image.Image) *image.Gray {
	width, height := img.Bounds().Dx(), img.Bounds().Dy()
	gray, alpha := image.NewGray(image.Rect(0, 0, width, height)), make([]byte, width*height)
	scanner, row := nrgba.NewNRGBAScanner(img), make([]byte, 4*width)
	darkCount, visibleCount := 0, 0
	for y := range height {
		scanner.Scan(0, y, width, y+1, row)
		for x := range width {
			pixel, i := row[4*x:][:4], y*width+x
			gray.Pix[i], alpha[i] = byte((77*int(pixel[0])+150*int(pixel[1])+29*int(pixel[2]))>>8), pixel[3]
			if alpha[i] >= 128 {
				visibleCount++
				if gray.Pix[i] < 192 {
					darkCount++
				}
			}
		}
	}
	background := white
	if 2*visibleCount < len(alpha) && 100*darkCount < visibleCount {
		background = black
	}
	for i, opacity := range alpha {
		if opacity != 255 {
			gray.Pix[i] = byte((int(gray.Pix[i])*int(opacity) + background*(255-int(opacity))) / 255)
		}
	}
	return gray
}
