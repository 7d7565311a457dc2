package extract

import (
	"cmp"
	"fmt"

	"roost/internal/knowledge/extract/inline"
	"roost/internal/knowledge/extract/slideorder"
)

// parsePPTX makes a page of each slide, in the order of the presentation, so that page n is slide n.
func (a *archive) parsePPTX(main string) (*Document, error) {
	links := a.readRelations(main)
	templates := map[string]*slideTemplate{}
	for t := range a.openPart(main).walkElements() {
		if t.name != "sldId" || t.getRelationID() == "" { // the list of sections names the slides again, with no link
			continue
		}
		a.addSlide(a.readSlide(links.byID[t.getRelationID()].target, templates))
	}
	a.addBlankSlideNote()
	return a.buildDocument("pptx")
}

func (r *documentParser) addSlide(title, text string, isHidden bool) {
	locator := fmt.Sprintf("slide %d", len(r.doc.Pages)+1)
	if isHidden {
		locator += " (hidden)"
	}
	r.addHeading(cmp.Or(title, locator), 1)
	if title != "" {
		locator += ": " + title
	}
	r.addPage(locator, text)
}

func (r *documentParser) addBlankSlideNote() {
	var blankCount, firstBlank int
	for i, page := range r.doc.Pages {
		if page.Text == "" {
			blankCount, firstBlank = blankCount+1, cmp.Or(firstBlank, i+1)
		}
	}
	if blankCount > 0 {
		r.addNote(fmt.Sprintf("There is no text on %d of the slides, first on slide %d.", blankCount, firstBlank))
	}
}

// readSlide returns a slide's title, and its text: the title, the other shapes, the speaker's notes and the comments.
func (a *archive) readSlide(name string, templates map[string]*slideTemplate) (title, text string, isHidden bool) {
	slide := shapeReader{blockReader: a.newBlockReader(name, nil)}
	slide.template = a.readOptionalContent(func() *slideTemplate { return a.readTemplate(slide.links.findTarget("slideLayout"), templates) })
	title, rest := slide.readShapes()
	var builder textBuilder
	if slide.isHidden {
		builder.appendBlock("[hidden slide]", false)
	}
	builder.appendBlock(title, false)
	builder.appendBlock(rest, false)
	if name := slide.links.findTarget("notesSlide"); a.hasMember(name) {
		notes := shapeReader{blockReader: a.newBlockReader(name, nil)}
		if _, notesText := notes.readShapes(); notesText != "" {
			builder.appendBlock("Speaker notes: "+notesText, false)
		}
	}
	if name := slide.links.findTarget("comments"); a.hasMember(name) {
		comments := a.newBlockReader(name, nil)
		for t := range comments.walkElements() {
			switch t.name {
			case "text":
				builder.appendBlock("Comment: "+comments.readText(), false)
			case "txBody":
				builder.appendBlock("Comment: "+comments.readAllBlocks(), false)
			}
		}
	}
	return inline.RemoveLinks(title), builder.String(), slide.isHidden
}

// readShapes returns the title, and the text of the other shapes in reading order, with the footers last.
func (p *shapeReader) readShapes() (title, rest string) {
	var (
		boxes   []slideorder.Box
		footers []string
		body    textBuilder
	)
	p.readGroup(func(s shape) {
		switch kind := s.placeholder.kind; {
		case s.Text == "" || kind == "sldNum" || !p.reserveMemory(entryCost):
		case kind == "title" && title == "":
			title = s.Text
		case kind == "dt" || kind == "ftr":
			footers = append(footers, s.Text)
		default:
			boxes = append(boxes, s.Box)
		}
	})
	for _, text := range append(slideorder.Sort(boxes), footers...) {
		body.appendBlock(text, false)
	}
	return title, body.String()
}
