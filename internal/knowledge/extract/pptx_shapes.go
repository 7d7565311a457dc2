package extract

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"roost/internal/knowledge/extract/slideorder"
)

// shape is a text box, a picture, or the frame of a table, chart or embedded file.
type shape struct {
	slideorder.Box
	placeholder placeholder
	formats     levelFormats
}

// placeholder links a shape to the one in its layout or master whose position and formats it inherits.
type placeholder struct {
	kind  string // such as "title" or "body"; "" if the shape is not a placeholder
	index int
}

// slideTemplate is a slide layout or a slide master.
type slideTemplate struct {
	master  *slideTemplate // nil in a master
	byIndex map[int]*shape
	byKind  map[string]*shape
}

// findShape returns the shape that p inherits from, or nil.
func (t *slideTemplate) findShape(p placeholder) *shape {
	switch {
	case t == nil:
		return nil
	case t.master != nil:
		return cmp.Or(t.byIndex[p.index], t.byKind[p.kind], t.master.findShape(p))
	}
	return t.byKind[p.kind]
}

// readTemplate reads the placeholders of the layout or master in member name. templates caches the results.
func (a *archive) readTemplate(name string, templates map[string]*slideTemplate) *slideTemplate {
	if templates[name] != nil || !a.hasMember(name) {
		return templates[name]
	}
	template := &slideTemplate{byIndex: map[int]*shape{}, byKind: map[string]*shape{}}
	templates[name] = template
	p := shapeReader{blockReader: a.newBlockReader(name, nil), isTemplate: true}
	if master := p.links.findTarget("slideMaster"); a.hasMember(master) && a.readRoot(master).name == "sldMaster" && a.readRoot(name).name != "sldMaster" {
		template.master = a.readTemplate(master, templates)
	}
	p.template = template.master
	p.readGroup(func(s shape) {
		if s.placeholder.kind != "" && a.reserveMemory(2*listLevels*entryCost) {
			template.byIndex[s.placeholder.index] = &s
			template.byKind[s.placeholder.kind] = cmp.Or(template.byKind[s.placeholder.kind], &s)
		}
	})
	for kind, formats := range p.masterFormats {
		s := cmp.Or(template.byKind[kind], &shape{})
		for i := range formats {
			s.formats[i] = s.formats[i].inheritFrom(formats[i])
		}
		template.byKind[kind] = s
	}
	return template
}

// shapeReader reads the shapes of a slide, a notes page or a slideTemplate.
type shapeReader struct {
	*blockReader
	template      *slideTemplate
	isTemplate    bool                    // its pictures and charts are not read
	masterFormats map[string]levelFormats // by the kind of placeholder
	groups        []shapeGroup            // that enclose the current element, from the outermost
	isHidden      bool                    // the slide is skipped in the slide show
}

// shapeGroup maps the rectangle inner, in the coordinates of its children, to outer.
type shapeGroup struct {
	id           int
	outer, inner slideorder.Rect
}

// readGroup consumes the current element, and calls emit for each shape in it, in z-order.
func (p *shapeReader) readGroup(emit func(shape)) {
	isHidden := false
	for t := range p.walkElements() {
		switch t.name {
		case "sld":
			p.isHidden = t.getAttr("show") != "" && !t.getBoolAttr("show")
		case "titleStyle", "bodyStyle":
			if p.masterFormats == nil {
				p.masterFormats = map[string]levelFormats{}
			}
			p.masterFormats[t.name[:len(t.name)-len("Style")]] = readLevelFormats(p.part, levelFormats{})
		case "cNvPr":
			isHidden = t.getBoolAttr("hidden")
		case "xfrm":
			if outer, inner := p.readTransform(t); len(p.groups) > 0 {
				p.groups[len(p.groups)-1].outer, p.groups[len(p.groups)-1].inner = outer, inner
			}
		case "grpSp", "sp", "pic", "graphicFrame", "cxnSp":
			switch {
			case isHidden:
				p.addNote(hiddenShapeNote)
				p.skipElement()
			case t.name == "grpSp":
				p.groups = append(p.groups, shapeGroup{id: p.elementCount})
				p.readGroup(emit)
				p.groups = p.groups[:len(p.groups)-1]
			default:
				emit(p.readShape())
			}
		default:
			if !p.isTemplate {
				p.readBlock(t, func(b block) { emit(shape{Text: p.formatBlock(b)}) })
			}
		}
	}
}

func (p *shapeReader) readShape() (s shape) {
	var text textBuilder
	*p.list = slideList{}
	element, linkID := p.getAncestor(0), ""
	for t := range p.walkElements() {
		switch t.name {
		case "cNvPr":
			if t.getBoolAttr("hidden") && !p.isTemplate {
				p.addNote(hiddenShapeNote)
				p.skipToEnd(element)
				return shape{}
			}
		case "hlinkClick":
			linkID = t.getRelationID()
		case "ph":
			s.placeholder = placeholder{normalizePlaceholderKind(t.getAttr("type")), parsePlaceholderIndex(t)}
			if base := p.template.findShape(s.placeholder); base != nil {
				s.Rect, p.list.formats = base.Rect, base.formats
			}
		case "xfrm":
			if outer, _ := p.readTransform(t); outer != (slideorder.Rect{}) {
				s.Rect = p.convertToSlide(outer)
			}
		case "txBody":
			for i := range p.list.formats {
				p.list.formats[i].run.linkID = linkID
			}
		default:
			if t.name == "lstStyle" || !p.isTemplate {
				p.readBlock(t, func(b block) {
					if text.Len() == 0 {
						s.IsBold, s.FontSize = b.firstRun.flags&flagBold != 0, b.firstRun.size
					}
					text.appendBlock(p.formatBlock(b), b.isListItem)
				})
			}
		}
	}
	if len(p.groups) > 0 {
		s.Group = p.groups[len(p.groups)-1].id
	}
	s.Text, s.formats = text.String(), p.list.formats
	return s
}

// normalizePlaceholderKind returns the kind of the master's placeholder that kind inherits from.
func normalizePlaceholderKind(kind string) string {
	switch kind {
	case "title", "ctrTitle":
		return "title"
	case "dt", "ftr", "hdr", "sldNum":
		return kind
	}
	return "body"
}

func parsePlaceholderIndex(t tag) int {
	if kind := t.getAttr("type"); t.getAttr("idx") == "" && kind != "" && normalizePlaceholderKind(kind) != "title" {
		return -1
	}
	index, _ := strconv.Atoi(t.getAttr("idx")) // 0 by default
	return index
}

// readTransform consumes a transform, and returns its rectangle and, for a group, that of its children.
func (p *shapeReader) readTransform(start tag) (outer, inner slideorder.Rect) {
	getNumber := func(t tag, name string) float64 {
		n, _ := strconv.ParseInt(t.getAttr(name), 10, 48) // 0 if it is missing
		return float64(n)
	}
	for t := range p.walkElements() {
		switch t.name {
		case "off":
			outer.X, outer.Y = getNumber(t, "x"), getNumber(t, "y")
		case "ext":
			outer.Width, outer.Height = getNumber(t, "cx"), getNumber(t, "cy")
		case "chOff":
			inner.X, inner.Y = getNumber(t, "x"), getNumber(t, "y")
		case "chExt":
			inner.Width, inner.Height = getNumber(t, "cx"), getNumber(t, "cy")
		}
	}
	const unitsPerDegree = 60_000
	if degrees := math.Mod(math.Abs(getNumber(start, "rot"))/unitsPerDegree, 180); degrees > 45 && degrees < 135 {
		shift := (outer.Width - outer.Height) / 2
		outer = slideorder.Rect{X: outer.X + shift, Y: outer.Y - shift, Width: outer.Height, Height: outer.Width}
	}
	return outer, inner
}

// convertToSlide converts r from the coordinates of the current group to those of the slide.
func (p *shapeReader) convertToSlide(r slideorder.Rect) slideorder.Rect {
	for _, g := range slices.Backward(p.groups) {
		if g.inner.Width > 0 && g.inner.Height > 0 {
			scaleX, scaleY := g.outer.Width/g.inner.Width, g.outer.Height/g.inner.Height
			r = slideorder.Rect{
				X: g.outer.X + (r.X-g.inner.X)*scaleX, Y: g.outer.Y + (r.Y-g.inner.Y)*scaleY,
				Width: r.Width * scaleX, Height: r.Height * scaleY,
			}
		}
	}
	return r
}
