package extract

import (
	"strings"

	"roost/internal/knowledge/extract/inline"
)

// parseDOCX reads the body in sections by heading, then notes, headers and footers. Tracked changes count as accepted.
func (a *archive) parseDOCX(main string) (*Document, error) {
	body := a.newBlockReader(main, nil)
	body.styles = a.readWordStyles(body.links)
	a.addSections(body.readBlocks)
	a.addWordNotes(body, "footnote", "Footnotes")
	a.addWordNotes(body, "endnote", "Endnotes")
	a.addWordNotes(body, "comment", "Comments")
	a.addHeadersAndFooters(body)
	return a.buildDocument("docx")
}

// addSections adds the blocks that readBlocks emits, in sections by heading.
func (r *documentParser) addSections(readBlocks func(emit func(block))) {
	var (
		text    textBuilder
		locator string
		hasBody bool // the section holds more than headings
	)
	readBlocks(func(b block) {
		const maxPending = 1 << 20 // a body with no headings is paginated incrementally, so limits apply early
		if b.level > 0 && hasBody || text.Len() > maxPending {
			r.addSection(locator, text.String())
			text = textBuilder{}
		}
		if b.level > 0 {
			locator = inline.RemoveLinks(b.text)
			r.addHeading(locator, b.level)
		}
		hasBody = b.level == 0
		text.appendBlock(r.formatBlock(b), b.isListItem)
	})
	r.addSection(locator, text.String())
}

// addWordNotes adds the footnotes, endnotes or comments, each with the label that references it in the body.
func (a *archive) addWordNotes(body *blockReader, kind, title string) {
	name := body.links.findTarget(kind + "s")
	if !a.hasMember(name) {
		return
	}
	var text textBuilder
	notes := a.newBlockReader(name, body.styles)
	for t := range notes.walkElements() {
		if t.name != kind {
			continue
		}
		label := formatNoteLabel(kind, t) + " "
		if author := normalizeTitle(t.getAttr("author")); author != "" {
			label += author + ": "
		}
		if note := notes.readAllBlocks(); note != "" && a.reserveMemory(len(label)) {
			text.appendBlock(label+note, false)
		}
	}
	a.addAppendix(title, text.String())
}

func formatNoteLabel(kind string, t tag) string {
	return "[" + kind + " " + normalizeTitle(t.getAttr("id")) + "]"
}

// addHeadersAndFooters adds each distinct header and footer once.
func (a *archive) addHeadersAndFooters(body *blockReader) {
	var text textBuilder
	seen := map[string]bool{}
	for _, link := range body.links.all {
		if (link.kind == "header" || link.kind == "footer") && a.hasMember(link.target) {
			if content := a.newBlockReader(link.target, body.styles).readAllBlocks(); !seen[content] {
				seen[content] = true
				text.appendBlock(content, false)
			}
		}
	}
	a.addAppendix("Headers and footers", text.String())
}

// addAppendix adds a section with a generated title, which is added to the outline only if that is not empty.
func (r *documentParser) addAppendix(title, text string) {
	if strings.TrimSpace(text) != "" && len(r.doc.Outline) > 0 {
		r.addHeading(title, 0)
	}
	r.addSection(title, text)
}
