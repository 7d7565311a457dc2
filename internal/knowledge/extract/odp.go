package extract

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/slideorder"
)

// odfSlide collects the content of a slide.
type odfSlide struct {
	title      string
	boxes      []slideorder.Box
	notes      string
	comments   []string
	groupCount int
}

// addSlides consumes the body of a presentation.
func (p odfReader) addSlides() {
	p.isPresentation = true
	footers := map[string]string{} // by name
	for t := range p.walkElements() {
		switch t.name {
		case "footer-decl", "header-decl", "date-time-decl":
			p.reserveMemory(entryCost + len(t.attrs))
			footers[t.getAttr("name")] = strings.TrimSpace(p.readText())
		case "page":
			var (
				slide odfSlide
				text  textBuilder
			)
			p.onComment = func(comment string) { slide.comments = append(slide.comments, comment) }
			p.readShapes(&slide, 0)
			isHidden := p.styles.resolveStyle("drawing-page", t.getAttr("style-name"), odfStyle{}).isHidden()
			if isHidden {
				text.appendBlock("[hidden slide]", false)
			}
			text.appendBlock(slide.title, false)
			for _, box := range slideorder.Sort(slide.boxes) {
				text.appendBlock(box, false)
			}
			for _, attr := range []string{"use-header-name", "use-date-time-name", "use-footer-name"} {
				text.appendBlock(footers[t.getAttr(attr)], false)
			}
			if slide.notes != "" {
				text.appendBlock("Speaker notes: "+slide.notes, false)
			}
			for _, comment := range slide.comments {
				text.appendBlock("Comment: "+comment, false)
			}
			p.addSlide(slide.title, text.String(), isHidden)
		}
	}
	p.addBlankSlideNote()
}

// readShapes consumes a slide, or a group of shapes with the given number.
func (p odfReader) readShapes(slide *odfSlide, group int) {
	for t := range p.walkElements() {
		switch class := t.getAttr("class"); {
		case t.name == "a": // a link around a shape
		case t.name == "g":
			slide.groupCount++
			p.readShapes(slide, cmp.Or(group, slide.groupCount))
		case t.name == "notes":
			var notes odfSlide
			p.readShapes(&notes, 0)
			slide.notes = strings.Join(slideorder.Sort(notes.boxes), "\n\n")
		case class == "page-number", t.getBoolAttr("placeholder"): // an unused placeholder can hold its prompt
			p.skipElement()
		default:
			if box := p.readShape(t); class == "title" && slide.title == "" {
				slide.title = box.Text
			} else if box.Group = group; box.Text != "" {
				slide.boxes = append(slide.boxes, box)
			}
		}
	}
}

func (p odfReader) readShape(start tag) slideorder.Box {
	var (
		text   textBuilder
		style  odfStyle // of the first run
		hasRun bool
	)
	p.containerStyle = p.styles.resolveStyle("graphic", start.getAttr("style-name"),
		p.styles.resolveStyle("presentation", start.getAttr("style-name"), odfStyle{}))
	p.onRun = func(run odfStyle) {
		if !hasRun {
			style, hasRun = run, true
		}
	}
	emit := func(b block) { text.appendBlock(p.formatBlock(b), b.isListItem) }
	element := p.getAncestor(0)
	if p.readBlock(start, emit); p.isOpen(element) {
		p.readBlocks(emit)
	}
	return slideorder.Box{Rect: parseShapeBounds(start), Text: text.String(), FontSize: int(parseLength(style.size)), IsBold: style.isBold()}
}

// parseShapeBounds returns the bounding box of the shape that start opens. A rotated shape has a transform in place of a
// position, such as "rotate (1.57) translate (2cm 5cm)".
func parseShapeBounds(start tag) slideorder.Rect {
	getLength := func(name string) float64 { return parseLength(start.getAttr(name)) }
	x, y, width, height := getLength("x"), getLength("y"), getLength("width"), getLength("height")
	if start.getAttr("x1") != "" { // a line or a connector
		x, y = min(getLength("x1"), getLength("x2")), min(getLength("y1"), getLength("y2"))
		width, height = math.Abs(getLength("x2")-getLength("x1")), math.Abs(getLength("y2")-getLength("y1"))
	}
	centerX, centerY := x+width/2, y+height/2
	words := strings.FieldsFunc(start.getAttr("transform"), func(c rune) bool { return strings.ContainsRune(" (),", c) })
	for i, word := range words {
		if word == "rotate" && i+1 < len(words) {
			sin, cos := math.Sincos(parseFiniteNumber(words[i+1]))
			centerX, centerY = centerX*cos+centerY*sin, centerY*cos-centerX*sin
			width, height = math.Abs(width*cos)+math.Abs(height*sin), math.Abs(width*sin)+math.Abs(height*cos)
		} else if word == "translate" && i+2 < len(words) {
			centerX, centerY = centerX+parseLength(words[i+1]), centerY+parseLength(words[i+2])
		}
	}
	return slideorder.Rect{X: centerX - width/2, Y: centerY - height/2, Width: width, Height: height}
}

var unitsPerInch = map[string]float64{"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72, "pc": 6, "px": 96}

// parseLength returns a length such as "2.5cm" in the unit of slideorder.Rect, or 0 if it is invalid.
func parseLength(text string) float64 {
	split := max(len(text)-2, 0)
	if scale, ok := unitsPerInch[text[split:]]; ok {
		return parseFiniteNumber(text[:split]) / scale * slideorder.Inch
	}
	return 0
}

// parseFiniteNumber returns 0 if text is not a number that is small enough to compute with.
func parseFiniteNumber(text string) float64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(value) < 1e9 {
		return value
	}
	return 0
}
