package extract

import (
	"strings"
	"testing"
	"unicode/utf8"

	"roost/internal/knowledge/extract/pdf"
)

func FuzzPDFPages(f *testing.F) {
	f.Add("1 A . . 1\n2 B . . 2\n2.1 C 3\nD iv\f1 A\f2 B\f2.1 C")
	f.Add("Chapter 1\nOne\nbro\uFFFEken ﬁ text\fChapter 2\nTwo\x02")
	f.Fuzz(func(t *testing.T, text string) {
		var content pdf.Content
		var pages []Page
		for page := range strings.SplitSeq(text, "\f") {
			var styles []pdf.Style
			for line := range strings.SplitSeq(page, "\n") {
				styles = append(styles, pdf.Style{Size: float32(10 + 4*(len(line)%2)), Bold: len(line)%3 == 0})
			}
			content.Pages = append(content.Pages, pdf.Page{Text: normalizePDFText(page), Styles: styles})
			pages = append(pages, Page{Text: normalizePDFText(page)})
		}
		dehyphenate(pages)
		for _, page := range pages {
			if !utf8.ValidString(page.Text) || strings.ContainsAny(page.Text, "\x00"+lineEndHyphen) {
				t.Errorf("text %q", page.Text)
			}
		}
		previous := Heading{Page: 1}
		for _, h := range buildPDFOutline(&content) {
			if h.Title == "" || h.Level < 1 || h.Level > previous.Level+1 || h.Page < previous.Page || h.Page > len(pages) {
				t.Errorf("%v after %v", h, previous)
			}
			previous = h
		}
	})
}
