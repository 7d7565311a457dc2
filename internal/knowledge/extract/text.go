package extract

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"roost/internal/platform/apperr"
)

// parsePlainText paginates text, unchanged except for data URIs. If there are several pages, each locator is a line range.
func (r *documentParser) parsePlainText(format, text string) (*Document, error) {
	r.addSection("", omitDataURIs(text))
	if pages := r.doc.Pages; len(pages) > 1 {
		line, column := 1, 1
		for i, page := range pages {
			last := line + strings.Count(strings.TrimSuffix(page.Text, "\n"), "\n")
			pages[i].Locator = formatRange("line", line, last)
			if column > 1 { // within a long line, as in minified JSON
				pages[i].Locator += fmt.Sprintf(", from character %d", column)
			}
			end := strings.LastIndexByte(page.Text, '\n')
			if end >= 0 {
				line, column = line+strings.Count(page.Text, "\n"), 1
			}
			column += utf8.RuneCountInString(page.Text[end+1:])
		}
	}
	return r.buildDocument(format)
}

const maxDeclarationBytes = 256 // prefix searched for the XML encoding declaration

var xmlDeclaration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^<\?xml[^>]*\sencoding=["']([\w-]+)`)
})

// detectXMLEncoding returns the decoder that an XML declaration names, or UTF-8's. A UTF-16 declaration that is readable as
// ASCII is ignored.
func detectXMLEncoding(data []byte) transform.Transformer {
	if match := xmlDeclaration().FindSubmatch(data[:min(len(data), maxDeclarationBytes)]); match != nil {
		if encoding, name := charset.Lookup(string(match[1])); encoding != nil && !strings.HasPrefix(name, "utf") {
			return encoding.NewDecoder()
		}
	}
	return transform.Nop
}

// decodeText returns data as sanitized text. A byte-order mark overrides declared, where transform.Nop means UTF-8. The
// encoding is never guessed, since a wrong guess corrupts the text silently.
func decodeText(data []byte, declared transform.Transformer) (string, error) {
	if len(data) == 0 {
		return "", apperr.Invalid.New("The file is empty.")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(declared), data)
	// A decoder replaces invalid bytes with U+FFFD. In UTF-8 input, that character is part of the source.
	transcoded := !bytes.HasSuffix(data, text)
	valid := err == nil && utf8.Valid(text) && (!transcoded || !bytes.Contains(text, []byte("\uFFFD")))

	// Text may contain a few control bytes. They are 10% of compressed data, and 50% of UTF-16 without a BOM.
	var controlCount int
	for _, b := range text {
		if isControl(b) {
			controlCount++
		}
	}
	if controlCount*3 > len(text) || !valid && controlCount*50 > len(text) {
		return "", cmp.Or[error](detectBinaryFormat(data), apperr.Invalid.New("The file is binary, or text in an encoding that it "+
			"does not declare, such as UTF-16 with no byte-order mark. Upload a document, or text saved as UTF-8."))
	}
	if !valid {
		return "", apperr.Invalid.New("The file's text encoding is neither UTF-8 nor one that it correctly declares; it " +
			"may be Windows-1252, GBK or Shift-JIS. Save it as UTF-8 (in Excel: Save As, then CSV UTF-8; in most " +
			"editors: Save As, then Encoding) and upload it again.")
	}
	return sanitizeText(string(text)), nil
}

func isControl(b byte) bool { return b < ' ' && (b < '\t' || b > '\r') }

// sanitizeText removes control characters, including NUL, and ANSI colour codes. It normalizes line endings to LF.
func sanitizeText(text string) string {
	i := 0
	for i < len(text) && (text[i] >= ' ' || text[i] == '\n' || text[i] == '\t') {
		i++
	}
	if i == len(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	out.WriteString(text[:i])
	for ; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\x1b' && strings.HasPrefix(text[i+1:], "["):
			if rest := strings.TrimLeft(text[i+2:], "0123456789;"); strings.HasPrefix(rest, "m") {
				i = len(text) - len(rest)
			}
		case isControl(b), b == '\r' && strings.HasPrefix(text[i+1:], "\n"):
		case b == '\r', b == '\f', b == '\v':
			out.WriteByte('\n')
		default:
			out.WriteByte(b)
		}
	}
	return out.String()
}
