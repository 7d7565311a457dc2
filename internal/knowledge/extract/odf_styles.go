package extract

import (
	"cmp"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/inline"
)

// odfStyle holds the properties of a style that affect its text. An empty field is inherited.
type odfStyle struct {
	parent                         string
	font, position, strikethrough  string
	size, weight, visibility, fill string
	listStyle                      string // noListStyle overrides an inherited one
	isTitle                        bool
}

const noListStyle = "\x00"

type odfStyleKey struct{ family, name string }

type odfStyles struct {
	byKey        map[odfStyleKey]odfStyle
	fontFamilies map[string]string // by the name of a font face
}

func newODFStyles() odfStyles { return odfStyles{map[odfStyleKey]odfStyle{}, map[string]string{}} }

// readStyleDefinition consumes the element that start opens if it defines a style.
func (p odfReader) readStyleDefinition(start tag) {
	switch start.name {
	case "font-face":
		p.styles.fontFamilies[start.getAttr("name")] = start.getAttr("font-family")
	case "list-style":
		p.lists.styles[start.getAttr("name")] = p.readListStyle()
	case "outline-style":
		p.lists.outline = wordList{numbering: &numbering{levels: *p.readListStyle()}}
	case "style":
		p.styles.byKey[odfStyleKey{start.getAttr("family"), start.getAttr("name")}] = p.readStyle(start)
	default:
		return
	}
	p.reserveMemory(2*entryCost + len(start.attrs))
}

func (p odfReader) readStyle(start tag) odfStyle {
	s := odfStyle{parent: start.getAttr("parent-style-name"), listStyle: start.getAttr("list-style-name"), isTitle: start.getAttr("name") == "Title"}
	if strings.Contains(string(start.attrs), `list-style-name=""`) {
		s.listStyle = noListStyle
	}
	for t := range p.walkElements() {
		switch t.name {
		case "text-properties":
			face := t.getAttr("font-name")
			s.font = cmp.Or(p.styles.fontFamilies[face], face, t.getAttr("font-family"))
			s.position, s.strikethrough, s.weight = t.getAttr("text-position"), t.getAttr("text-line-through-style"), t.getAttr("font-weight")
			s.size, s.visibility = t.getAttr("font-size"), t.getAttr("display")
			p.reserveMemory(len(t.attrs))
		case "table-cell-properties":
			s.fill = t.getAttr("background-color")
		case "table-properties":
			s.visibility = t.getAttr("display")
		case "drawing-page-properties":
			s.visibility = t.getAttr("visibility")
		default:
			p.skipElement() // a shape's style can contain a list style, with text properties for its bullets
		}
	}
	return s
}

// resolveStyle returns the style name with the properties that it inherits from its ancestors, and then from base.
func (s odfStyles) resolveStyle(family, name string, base odfStyle) odfStyle {
	const maxAncestors = 16 // parents may form a cycle
	var resolved odfStyle
	for i := 0; i < maxAncestors && name != ""; i++ {
		style := s.byKey[odfStyleKey{family, name}]
		resolved, name = resolved.inheritFrom(style), style.parent
	}
	return resolved.inheritFrom(base)
}

func (s odfStyle) inheritFrom(base odfStyle) odfStyle {
	return odfStyle{
		font: cmp.Or(s.font, base.font), position: cmp.Or(s.position, base.position), weight: cmp.Or(s.weight, base.weight),
		strikethrough: cmp.Or(s.strikethrough, base.strikethrough), listStyle: cmp.Or(s.listStyle, base.listStyle),
		isTitle: s.isTitle || base.isTitle, size: cmp.Or(s.size, base.size), visibility: cmp.Or(s.visibility, base.visibility),
		fill: cmp.Or(s.fill, base.fill),
	}
}

// isHidden applies to text, a sheet or a slide, which each have their own value for it.
func (s odfStyle) isHidden() bool {
	return s.visibility == "none" || s.visibility == "false" || s.visibility == "hidden"
}

func (s odfStyle) isFilled() bool {
	return strings.HasPrefix(s.fill, "#") && !strings.EqualFold(s.fill, "#ffffff")
}

func (s odfStyle) isBold() bool { return s.weight == "bold" || s.weight >= "600" && s.weight <= "900" }

func (s odfStyle) getInlineStyle() (style inline.Style) {
	if s.strikethrough != "" && s.strikethrough != "none" {
		style = inline.Strikethrough
	}
	if s.position == "" {
		return style
	}
	offset, _, _ := strings.Cut(s.position, " ") // the font's scale follows
	percent, _ := strconv.ParseFloat(strings.TrimSuffix(offset, "%"), 64)
	isFullSize := strings.HasSuffix(s.position, " 100%") // only shifted, to align it with its neighbors
	switch {
	case offset == "super", percent > 0 && !isFullSize:
		style |= inline.Superscript
	case offset == "sub", percent < 0 && !isFullSize:
		style |= inline.Subscript
	}
	return style
}
