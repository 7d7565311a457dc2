// Package pdf runs PDFium as WebAssembly, with no file or network access, in child processes, so that a file that hangs or
// exhausts the parser affects only one process, which can be killed.
//
// A child holds one document at a time, and parses it with one new PDFium instance per available core. Instances share the
// compiled engine, so a document incurs one start-up regardless of the core count.
package pdf

import (
	"time"

	"roost/internal/knowledge/extract/ocr"
	"roost/internal/knowledge/extract/pdf/layout"
)

// Content is what was read from a PDF.
type Content struct {
	Pages     []Page
	Bookmarks []Bookmark // parents before their children
}

// Bookmark is an entry of the outline that a viewer shows beside the pages.
type Bookmark struct {
	Title string
	Depth int // from 1
	Page  int // from 1
}

// Page is the content of one page.
type Page struct {
	Text    string
	Styles  []Style  // one for each line of Text; may be missing if the document has bookmarks
	Tables  []Table  // in the order of their lines in Text
	Fields  []string // "label: value" for each form field that is filled in
	Scanned bool     // it shows images or outlines that may hold text which is not in Text
	Garbled bool     // its fonts have no Unicode mapping, so Text is empty
	Damaged bool     // the page could not be loaded

	hasNoImages bool // readText saw every object and found no image, so only a page with no text can be a scan
}

// Table is a table of a page. Page.Text has a line for each of its rows, with spaces between the cells.
type Table struct {
	FirstLine   int      // index of the first row's line in Page.Text
	Rows        [][]Cell // as in layout.Table
	Columns     []layout.Extent
	HeaderCount int
}

// Cell is a layout.Cell with its words joined.
type Cell struct {
	Text                string
	ColumnSpan, RowSpan int
}

// Style is the font size and weight of a line.
type Style struct {
	Size float32 // in points, to the nearest half
	Bold bool
}

// Limits bound the parsing of one document.
type Limits struct {
	Pages  int
	Text   int64         // bytes, over all pages
	Memory int64         // bytes: the file, and PDFium's memory in all instances
	Time   time.Duration // spent parsing, not waiting for a worker

	NoBookmarks bool // read the file as if it had none
}

// Rejection is a permanent error caused by the document.
type Rejection string

// The reasons for rejecting a document.
const (
	Corrupt       Rejection = "corrupt"
	Locked        Rejection = "needs a password"
	Protected     Rejection = "unsupported encryption"
	TooManyPages  Rejection = "too many pages"
	TooMuchText   Rejection = "too much text"
	TooMuchMemory Rejection = "too much memory"
	TooSlow       Rejection = "too slow"

	UnsupportedEncoding Rejection = "unsupported image encoding"
)

func (r Rejection) Error() string { return "PDF rejected: " + string(r) }

// request asks a child for one time slice of pages. On the pipe, Size bytes of a new document follow it.
type request struct {
	Size        int // zero to continue with the open document
	First       int // index of the first requested page
	Concurrency int
	Styled      bool          // compute Styles, unless this request finds bookmarks
	Render      RenderMode    // if not zero, render page First instead of extracting text
	TimeSlice   time.Duration // no page is started after this duration
	Limits      Limits
}

// reply answers a request. A child also sends an empty one when it is ready.
type reply struct {
	Total     int        // pages in the document
	Pages     []Page     // consecutive from request.First
	Bookmarks []Bookmark // with the first page
	Bitmap    ocr.Bitmap
	Rejection Rejection
}
