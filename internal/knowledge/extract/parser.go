package extract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"roost/internal/platform/apperr"
)

const (
	maxSectionBytes    = 16 << 10 // so that a model can read any section in one call
	maxNotes           = 100      // a mailbox can have one for each attachment
	maxTitleBytes      = 200      // of a locator or a heading
	maxOutlineHeadings = 50_000   // later headings are still used as locators
)

// documentParser holds the state of one in-process extraction. It collects the result and enforces the limits. Its first
// error is sticky and ends every loop, so callers need not check each step.
type documentParser struct {
	ctx       context.Context
	extractor *Extractor
	err       error
	cssRules  map[string][]cssRule // of the HTML style sheets read so far
	depth     int                  // the number of files that this one is embedded in

	doc           Document
	levels        []int // of the enclosing headings, as the source numbers them
	textBytes     int64 // in doc.Pages
	reservedBytes int64 // memory retained while parsing
	lease         lease // covers reservedBytes

	pictureTexts map[[32]byte]string // results of recognizeImage, by the picture's SHA-256
}

func (r *documentParser) setError(err error) { r.err = cmp.Or(r.err, err) }

// canContinue reports whether there has been no error or cancellation.
func (r *documentParser) canContinue() bool {
	if r.ctx.Err() != nil {
		r.setError(context.Cause(r.ctx))
	}
	return r.err == nil
}

// reserveMemory accounts for n retained bytes, and reports whether parsing can continue. Half of MaxMemory is headroom for
// garbage between GC cycles.
func (r *documentParser) reserveMemory(n int) bool {
	if r.reservedBytes += int64(n); r.reservedBytes > r.extractor.cfg.MaxMemory/2 {
		r.setError(r.extractor.newMemoryLimitError())
	} else if r.canContinue() && !r.lease.growTo(r.ctx, r.reservedBytes) && errors.Is(r.ctx.Err(), context.DeadlineExceeded) {
		r.setError(apperr.Unavailable.New("The server was busy with other large documents for %s (ROOST_PARSE_TIMEOUT). "+
			"Try again later.", r.extractor.cfg.Timeout))
	}
	return r.canContinue()
}

// addNote appends message to the document's notes, unless it is a duplicate.
func (r *documentParser) addNote(message string) {
	if len(r.doc.Notes) >= maxNotes {
		message = "There are more notes, which were omitted."
	}
	if !slices.Contains(r.doc.Notes, message) {
		r.doc.Notes = append(r.doc.Notes, message)
	}
}

// addPage appends exactly one page.
func (r *documentParser) addPage(locator, text string) {
	if r.textBytes += int64(len(text)); r.textBytes > r.extractor.cfg.MaxUnpacked {
		r.setError(r.extractor.newTextLimitError())
	}
	if len(r.doc.Pages) >= r.extractor.cfg.MaxPages {
		r.setError(r.extractor.newPageLimitError())
	}
	if r.canContinue() {
		r.doc.Pages = append(r.doc.Pages, Page{Text: text, Locator: normalizeTitle(locator)})
	}
}

// addSection appends text unless it is blank, as several pages if it exceeds maxSectionBytes.
func (r *documentParser) addSection(locator, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	for text != "" && r.canContinue() {
		n := findBreakPoint(text, maxSectionBytes)
		r.addPage(locator, text[:n])
		text = text[n:]
	}
}

// addHeading adds an outline entry that starts on the next page. Levels are renumbered to be consecutive.
func (r *documentParser) addHeading(title string, level int) {
	if title = normalizeTitle(title); title == "" || len(r.doc.Outline) == maxOutlineHeadings {
		return
	}
	parentCount, _ := slices.BinarySearch(r.levels, level)
	r.levels = append(r.levels[:parentCount], level)
	r.doc.Outline = append(r.doc.Outline, Heading{Title: title, Level: len(r.levels), Page: len(r.doc.Pages) + 1})
}

// buildDocument returns the result, or an error if parsing failed or found no text.
func (r *documentParser) buildDocument(format string) (*Document, error) {
	if !r.canContinue() {
		return nil, r.err
	}
	if !slices.ContainsFunc(r.doc.Pages, func(p Page) bool { return p.Text != "" }) {
		return nil, apperr.Invalid.New("%s", strings.Join(append([]string{"The file holds no text."}, r.doc.Notes...), " "))
	}
	doc := r.doc
	doc.Format = format
	return &doc, nil
}

func normalizeTitle(text string) string {
	return collapseWhitespace(text[:findBreakPoint(text, maxTitleBytes)])
}

func collapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

// formatRange returns a label such as "rows 2–9" or "row 2".
func formatRange(unit string, first, last int) string {
	if first == last {
		return fmt.Sprintf("%s %d", unit, first)
	}
	return fmt.Sprintf("%ss %d–%d", unit, first, last)
}

// findBreakPoint returns the offset, at most limit, at which to split text. It prefers a paragraph, line, word and then
// character boundary, at or after limit/2.
func findBreakPoint(text string, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	for _, separator := range []string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(text[limit/2:limit], separator); i >= 0 {
			return limit/2 + i + len(separator)
		}
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return limit
}
