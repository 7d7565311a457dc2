package tool

import (
	"net/http"
	"slices"

	"roost/internal/llm"
)

// Limits that every provider accepts. Anthropic allows 5 MB per base64 image.
const (
	MaxImageBytes = 3_750_000
	MaxImages     = 8 // in the tool results of one request
)

// ImageTypes are the media types of the images that a model can be shown.
var ImageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// ParseImage returns data as an image, and whether a model can be shown it. The media type is detected from data, because
// providers reject one that does not match.
func ParseImage(data []byte) (llm.Image, bool) {
	mediaType := http.DetectContentType(data)
	return llm.Image{MediaType: mediaType, Data: data}, len(data) <= MaxImageBytes && slices.Contains(ImageTypes, mediaType)
}
