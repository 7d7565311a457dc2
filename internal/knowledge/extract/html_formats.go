package extract

import (
	"cmp"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"roost/internal/knowledge/extract/inline"
)

// applyFormats sets the context of e from its tag and CSS.
func (r *htmlReader) applyFormats(e *htmlElement, tag html.Token) {
	const scripts = inline.Superscript | inline.Subscript
	format := r.resolveCSSFormat(e, tag)
	e.listFormat = cmp.Or(format.listFormat, listFormats[getHTMLAttr(tag, "type")])
	switch e.tag {
	case atom.Sup:
		format.style |= inline.Superscript
	case atom.Sub:
		format.style = format.style&^scripts | inline.Subscript
	case atom.Del, atom.S, atom.Strike:
		format.style |= inline.Strikethrough
	case atom.Font:
		format.font = cmp.Or(format.font, getHTMLAttr(tag, "face"))
	case atom.Span, atom.Td, atom.Th:
		// A sort key would fuse with the visible value, and a hidden cell would shift the later ones. Hidden blocks are
		// usually tabs, and are read.
		e.isHidden = e.isHidden || format.isHidden || hasHTMLAttr(tag, "hidden")
	case atom.B, atom.Strong:
		format.isBold = true
	}
	if getElementSpace(e.tag) != "" {
		format.style &^= scripts
	}
	if format.style&scripts != 0 {
		e.style &^= scripts
	}
	if format.font != "" {
		if e.font = ""; inline.IsSymbolFont(format.font) {
			e.font = format.font
		}
	}
	e.style |= format.style
	e.isBold = e.isBold || format.isBold
	e.isNavigation = e.isNavigation || isNavigation(tag)
}

// applyMathLayout keeps the operands of a MathML script, fraction or root apart.
func (r *htmlReader) applyMathLayout(e, parent *htmlElement) {
	prefix := ""
	switch index := parent.childCount; {
	case parent.name == "msup" && index == 2, parent.name == "msubsup" && index == 3:
		e.style = e.style&^inline.Subscript | inline.Superscript
	case (parent.name == "msub" || parent.name == "msubsup") && index == 2:
		e.style = e.style&^inline.Superscript | inline.Subscript
	case parent.name == "mfrac" && index == 1:
		prefix = "("
	case parent.name == "mfrac":
		prefix = "/("
	case e.name == "msqrt":
		prefix = "√("
	}
	if prefix != "" && e.onClose == nil && !e.isHidden {
		r.writeText([]byte(prefix))
		e.onClose = func() { r.writeText([]byte(")")) }
	}
}

// applyIconLabel writes the accessible name of an icon in a table, whose cell would otherwise read as empty.
func (r *htmlReader) applyIconLabel(e *htmlElement, tag html.Token) {
	label, writtenBytes := cmp.Or(getHTMLAttr(tag, "aria-label"), getHTMLAttr(tag, "title")), r.writtenBytes
	if label != "" && e.table != nil {
		e.onClose = func() {
			if r.writtenBytes == writtenBytes {
				r.writeText([]byte(" " + label + " "))
			}
		}
	}
}
