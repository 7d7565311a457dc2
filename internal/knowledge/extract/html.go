package extract

import (
	"bytes"
	"context"
	"math"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// HTML returns all the text of a page, in sections by heading, without scripts and styles. contentType is the HTTP
// header that came with the page, or "". Its errors are those of Extract.
func HTML(data []byte, contentType string) (*Document, error) {
	cfg := Config{MaxPages: math.MaxInt, MaxUnpacked: math.MaxInt64, MaxMemory: 1 << 30} // the caller has bounded data
	r := documentParser{ctx: context.Background(), extractor: &Extractor{cfg: cfg}, lease: lease{budget: newBudget(cfg.MaxMemory)}}
	r.parseHTML(data, contentType, "")
	return r.buildDocument("html")
}

// parseHTML adds a page's sections. For an EPUB chapter, chapter is the locator of the text before its first heading.
func (r *documentParser) parseHTML(data []byte, contentType, chapter string) {
	source, err := decodeText(data, detectHTMLEncoding(data, contentType))
	if err != nil {
		r.setError(err)
		return
	}
	r.addHTMLSections(r.renderHTML(source, chapter != ""), chapter)
}

// In rendered HTML, a heading is headingStart, its level as a digit, its title and headingEnd. The source's own control
// characters are dropped, so these are unambiguous.
const (
	headingStart = "\x01"
	headingEnd   = "\x02"
	itemNumber   = "\x03" // stands for the number of a reversed list's item until the list ends
)

var headingMarkRemover = strings.NewReplacer(headingEnd, "", headingStart+"1", "", headingStart+"2", "", headingStart+"3", "",
	headingStart+"4", "", headingStart+"5", "", headingStart+"6", "")

// renderHTML returns the text of source, with its headings marked. It reads tokens and builds no tree, so time and memory
// stay linear however the tags nest.
func (r *documentParser) renderHTML(source string, omitsTitle bool) string {
	reader := htmlReader{
		tokens: html.NewTokenizer(strings.NewReader(omitDataURIs(source))), out: r, omitsTitle: omitsTitle,
		elements: []htmlElement{{}},
	}
	reader.readTokens()
	return string(reader.text)
}

// addHTMLSections splits rendered text at its headings. A heading with no body joins the section of the next heading.
func (r *documentParser) addHTMLSections(text, chapter string) {
	body, rest, hasHeading := strings.Cut(text, headingStart)
	if !hasHeading && strings.TrimSpace(body) != "" {
		r.addHeading(chapter, 1)
	}
	locator, section := chapter, []byte(body)
	for hasHeading && r.canContinue() {
		if strings.TrimSpace(body) != "" {
			r.addSection(locator, strings.TrimRight(string(section), " \n"))
			section = section[:0]
		}
		var heading, title string
		heading, rest, hasHeading = strings.Cut(rest, headingStart)
		title, body, _ = strings.Cut(heading[1:], headingEnd)
		locator = strings.TrimRight(title, " ¶\u200b") // a permalink's label
		r.addHeading(locator, int(heading[0]-'0'))
		section = append(append(section, title...), body...)
	}
	r.addSection(locator, string(section))
}

// detectHTMLEncoding returns the decoder that the header, a <meta> or an XML declaration names, else UTF-8's.
func detectHTMLEncoding(data []byte, contentType string) transform.Transformer {
	// The library guesses Windows-1252 for an undeclared page, unless it starts with valid non-ASCII UTF-8.
	head := append([]byte("é"), bytes.ToValidUTF8(data[:min(len(data), 1024)], nil)...)
	encoding, name, _ := charset.DetermineEncoding(head[:findBreakPoint(string(head), 1023)], contentType)
	if name == "utf-8" {
		return detectXMLEncoding(data)
	}
	return encoding.NewDecoder()
}

var pageStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)^\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*<(!doctype\s+html|html)[\s>]`)
})

func isCompleteHTMLPage(data []byte) bool {
	head, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data[:min(len(data), 2048)])
	return err == nil && pageStart().Match(head)
}
