// Package layout finds a page's tables and reading order from the positions of its words. It does not depend on PDFium.
package layout

// Box is a rectangle in points. The origin is the top left of the upright page, and y grows downward.
type Box struct{ Left, Top, Right, Bottom float32 }

// Word is a run of characters on one baseline with no space in it. Its Box spans the font's height, not the glyphs'.
type Word struct {
	Box
	Text   string
	Size   float32 // of the font, in points
	IsBold bool
}

// Page is the geometry of one page.
type Page struct {
	Words []Word // horizontal text, in drawing order
	Rules []Box  // horizontal and vertical lines, including the edges of stroked and filled rectangles
}
