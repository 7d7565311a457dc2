// Package extract converts a file's bytes into text with page numbers and locators.
package extract

// Document is the text of one file.
type Document struct {
	Format  string    // as detected, such as "pdf", "docx", "xls", "odt", "html", "markdown" or "text"
	Pages   []Page    // numbered from 1
	Notes   []string  // warnings about content that was not extracted, such as pages with no text
	Outline []Heading // in reading order; empty if the document has no structure
	Tables  []Table   // of a CSV file or a spreadsheet
}

// Heading is an entry of a document's table of contents.
type Heading struct {
	Title string // on one line
	Level int    // from 1; at most one more than the heading before it
	Page  int    // where its section starts, from 1
}

// Page is a page of a PDF, a slide, or a section of a format that has no pages.
type Page struct {
	Text    string // valid UTF-8 with no NUL, and \n line ends
	Locator string // its heading, slide, sheet and rows, or lines; may be empty
}
