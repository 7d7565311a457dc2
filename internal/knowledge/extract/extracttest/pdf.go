package extracttest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"roost/internal/knowledge/extract"
)

// BuildPDF returns a valid PDF with a page for each string, and a line for each \n. Any characters may be used, with up to 95
// different non-ASCII ones a page. They extract as given, though a viewer draws only ASCII correctly.
func BuildPDF(pages ...string) []byte {
	var f File
	for _, text := range pages {
		f.AddText(text)
	}
	return f.Bytes()
}

// BuildOutlinedPDF is like BuildPDF, with a bookmark for each heading in outline.
func BuildOutlinedPDF(outline []extract.Heading, pages ...string) []byte {
	var f File
	for _, text := range pages {
		f.AddText(text)
	}
	f.AddBookmarks(outline)
	return f.Bytes()
}

// File is a PDF under construction, for tests that need more than text. The zero value is ready to use.
type File struct {
	Trailer     string // more entries for the trailer's dictionary
	Catalog     string // more entries for the catalog
	PageEntries string // more entries for each page that is added afterwards
	// Encrypt, if set, transforms the stream of each object that is added afterwards.
	Encrypt func(object int, stream []byte) []byte

	objects []string // numbered from firstObject
	pages   []string // references
}

const firstObject = 3 // after the catalog and the page tree

// Add adds an object and returns a reference to it.
func (f *File) Add(object string) string {
	f.objects = append(f.objects, object)
	return f.ForwardRef(-1)
}

// ForwardRef returns a reference to the object that will be added after n others.
func (f *File) ForwardRef(n int) string { return fmt.Sprintf("%d 0 R", firstObject+len(f.objects)+n) }

// PageRef returns a reference to a page, counted from 1.
func (f *File) PageRef(number int) string { return f.pages[number-1] }

// AddBookmarks adds a bookmark for each heading. The pages must be added first.
func (f *File) AddBookmarks(outline []extract.Heading) {
	f.Catalog += " /Outlines " + f.Add("<< /Type /Outlines /First "+f.ForwardRef(1)+" >>")
	for i, heading := range outline {
		entries := fmt.Sprintf("/Title <feff%s> /Dest [%s /Fit]", encodeHexUTF16(heading.Title), f.PageRef(heading.Page))
		rest := outline[i+1:]
		if len(rest) > 0 && rest[0].Level > heading.Level {
			entries += " /First " + f.ForwardRef(1)
		}
		next := slices.IndexFunc(rest, func(h extract.Heading) bool { return h.Level <= heading.Level })
		if next >= 0 && rest[next].Level == heading.Level {
			entries += " /Next " + f.ForwardRef(1+next)
		}
		f.Add("<< " + entries + " >>")
	}
}

func encodeHexUTF16(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = fmt.Appendf(out, "%04x", unit)
	}
	return string(out)
}

// AddStream adds a stream with these entries in its dictionary, and returns a reference to it.
func (f *File) AddStream(entries string, stream []byte) string {
	if f.Encrypt != nil {
		stream = f.Encrypt(firstObject+len(f.objects), stream)
	}
	return f.Add(fmt.Sprintf("<< %s /Length %d >>\nstream\n%s\nendstream", entries, len(stream), stream))
}

// AddPage adds a page, given the entries of its resource dictionary and a reference to its content.
func (f *File) AddPage(resources, content string) {
	f.pages = append(f.pages, f.Add(fmt.Sprintf(
		"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << %s >> /Contents %s %s >>",
		resources, content, f.PageEntries)))
}

// AddText adds a page of text, as BuildPDF does.
func (f *File) AddText(text string) {
	codes := assignCodes(text)
	content := []byte("BT /F 10 Tf 12 TL 36 756 Td\n")
	for line := range strings.SplitSeq(text, "\n") {
		content = append(content, '<')
		for _, r := range line {
			content = fmt.Appendf(content, "%02x", codes[r])
		}
		content = append(content, "> Tj T*\n"...)
	}
	content = append(content, "ET"...)

	cmap := []byte("begincmap 1 begincodespacerange <00> <ff> endcodespacerange\n")
	mapped := map[rune]bool{}
	for _, r := range text {
		if !isPrintableASCII(r) && r != '\n' && !mapped[r] {
			mapped[r] = true
			cmap = fmt.Appendf(cmap, "1 beginbfchar <%02x> <%s> endbfchar\n", codes[r], encodeHexUTF16(string(r)))
		}
	}
	toUnicode := f.AddStream("", append(cmap, "endcmap"...))
	f.AddPage("/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding /ToUnicode "+
		toUnicode+" >> >>", f.AddStream("", content))
}

func isPrintableASCII(r rune) bool { return r >= ' ' && r <= '~' }

// assignCodes gives each character a byte: its own if it is ASCII, else one from the upper half.
func assignCodes(text string) map[rune]byte {
	codes := map[rune]byte{}
	next := 0xFF
	for _, r := range text {
		if _, known := codes[r]; known {
			continue
		}
		if r <= '~' {
			codes[r] = byte(r)
			continue
		}
		if next <= 0xA0 {
			panic("extracttest: more than 95 different non-ASCII characters on one page")
		}
		codes[r] = byte(next)
		next--
	}
	return codes
}

// Bytes returns the finished file.
func (f *File) Bytes() []byte {
	objects := append([]string{
		"<< /Type /Catalog /Pages 2 0 R " + f.Catalog + " >>",
		fmt.Sprintf("<< /Type /Pages /Count %d /Kids [%s] >>", len(f.pages), strings.Join(f.pages, " ")),
	}, f.objects...)
	out := []byte("%PDF-1.4\n")
	xref := fmt.Appendf(nil, "xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		xref = fmt.Appendf(xref, "%010d 00000 n \n", len(out))
		out = fmt.Appendf(out, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Appendf(out, "%strailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n",
		xref, len(objects)+1, f.Trailer, len(out))
}
