package extract

import (
	"cmp"
	"context"
	"path"
	"strings"

	"roost/internal/platform/apperr"
)

const maxEmbeddingDepth = 5 // of files within files

// readEmbedded returns the text of a nested file of any format, or "" after adding a note that names it.
func (r *documentParser) readEmbedded(name string, data []byte) string {
	var text textBuilder
	for _, page := range r.parseEmbedded(name, data) {
		text.appendBlock(strings.TrimSpace(page.Text), false)
	}
	r.reserveMemory(text.Len())
	return text.String()
}

// addAttachment appends the pages of a nested file, with name at the start of each locator.
func (r *documentParser) addAttachment(name string, data []byte) {
	pages := r.parseEmbedded(name, data)
	if len(pages) > 0 {
		r.addHeading(name, 2)
	}
	for i, page := range pages {
		locator := name
		if page.Locator != "" {
			locator += ", " + page.Locator
		} else if len(pages) > 1 {
			locator += ", " + formatRange("page", i+1, i+1)
		}
		r.addSection(locator, page.Text)
	}
}

// parseEmbedded returns the pages of a nested file. Its notes, or its error, become notes of r that start with name.
// Only a timeout or cancellation fails r.
func (r *documentParser) parseEmbedded(name string, data []byte) []Page {
	if !r.canContinue() {
		return nil
	}
	label := cmp.Or(normalizeTitle(sanitizeText(strings.ToValidUTF8(name, "?"))), "An embedded file")
	doc, err := r.parseNestedDocument(strings.ToLower(path.Ext(name)), data)
	if err != nil {
		reason := "It could not be parsed."
		if kind := apperr.KindOf(err); kind == apperr.Invalid || kind == apperr.TooLarge || kind == apperr.Unavailable {
			reason = err.Error()
		}
		if r.canContinue() {
			r.addNote(label + " was not read: " + reason)
		}
		return nil
	}
	for _, note := range doc.Notes {
		r.addNote(label + ": " + note)
	}
	return doc.Pages
}

// parseNestedDocument parses data with the time, memory and text size that r has left.
func (r *documentParser) parseNestedDocument(extension string, data []byte) (*Document, error) {
	switch {
	case r.depth >= maxEmbeddingDepth:
		return nil, apperr.Invalid.New("It is nested in more than %d other files.", maxEmbeddingDepth)
	case isPDF(data):
		return r.extractor.readPDF(r.ctx, data)
	case isImage(data):
		return r.extractor.readImage(r.ctx, data)
	}
	// Conversions end halfway through the timeout, so that many of them cannot fail the enclosing file.
	deadline, _ := r.ctx.Deadline()
	conversionCtx, cancel := context.WithDeadlineCause(r.ctx, deadline.Add(-r.extractor.cfg.Timeout/2), r.extractor.newTimeoutError())
	defer cancel()
	data, _, err := r.extractor.convertLegacyFormat(conversionCtx, data)
	if err != nil {
		return nil, err
	}
	nested := documentParser{
		ctx: r.ctx, extractor: r.extractor, depth: r.depth + 1,
		textBytes: r.textBytes, reservedBytes: r.reservedBytes, lease: r.lease,
	}
	defer func() { r.lease = nested.lease }()
	if !nested.reserveMemory(len(data)) {
		return nil, nested.err
	}
	return nested.parseDocument(extension, data)
}
