package extract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"roost/internal/knowledge/extract/inline"
)

// paragraphFormat holds the properties of a paragraph, a Word style or a slide's list level. A zero field is inherited.
type paragraphFormat struct {
	style   string // a paragraph's style, or the one that a style is based on
	outline int    // from 1; past listLevels is body text
	list    string // "0" takes a paragraph out of its style's list
	indent  int    // the level in that list, from 1
	bullet  slideBullet
	run     runFormat // of a Word paragraph's mark; otherwise the default for runs

	hasFirstRowFormat bool // a table style formats the first row differently
}

// readParagraphFormat consumes a paragraph's properties, or a whole style.
func readParagraphFormat(x *part, start tag) paragraphFormat {
	f := paragraphFormat{indent: start.getIntAttr("lvl", -1) + 1}
	for t := range x.walkElements() {
		switch t.name {
		case "name": // a built-in style keeps its English name in every language, unlike its id
			if level, ok := strings.CutPrefix(strings.ToLower(t.getAttr("val")), "heading "); ok {
				f.outline, _ = strconv.Atoi(level)
			} else if strings.EqualFold(t.getAttr("val"), "title") {
				f.outline = 1
			}
		case "pStyle", "basedOn":
			f.style = t.getAttr("val")
		case "outlineLvl":
			f.outline = t.getIntAttr("val", listLevels) + 1
		case "numId":
			f.list = t.getAttr("val")
		case "ilvl":
			f.indent = t.getIntAttr("val", 0) + 1
		case "buNone", "buBlip", "buChar", "buAutoNum":
			f.bullet.kind, f.bullet.start = t.name, t.getIntAttr("startAt", 1)
			f.bullet.value = normalizeTitle(cmp.Or(t.getAttr("char"), t.getAttr("type")))
		case "buFont", "buFontTx":
			f.bullet.font = normalizeTitle(cmp.Or(t.getAttr("typeface"), t.name))
		case "rPr", "defRPr":
			f.run = readRunFormat(x, t)
		case "pPrChange", "tblStylePr":
			f.hasFirstRowFormat = f.hasFirstRowFormat || t.getAttr("type") == "firstRow"
			x.skipElement()
		}
	}
	return f
}

// inheritFrom returns f, with the properties that it does not define and the style taken from base.
func (f paragraphFormat) inheritFrom(base paragraphFormat) paragraphFormat {
	bullet := base.bullet
	if f.bullet.kind != "" {
		bullet = f.bullet
	}
	bullet.font = cmp.Or(f.bullet.font, base.bullet.font)
	return paragraphFormat{
		style: base.style, outline: cmp.Or(f.outline, base.outline), list: cmp.Or(f.list, base.list),
		indent: cmp.Or(f.indent, base.indent), bullet: bullet, run: f.run.inheritFrom(base.run),
		hasFirstRowFormat: f.hasFirstRowFormat || base.hasFirstRowFormat,
	}
}

// getDepth returns the list level, from 0.
func (f paragraphFormat) getDepth() int { return min(max(f.indent, 1), listLevels) - 1 }

// paragraph is the state of a paragraph that is being read.
type paragraph struct {
	*blockReader
	format       paragraphFormat
	run          runFormat // of the current run, with inherited properties
	firstRun     runFormat
	text         inline.Builder
	lastRune     rune // of text
	lastPosition int  // of the run that wrote lastRune
	placeholder  strings.Builder
	anchored     []block
}

// readParagraph emits the paragraph, and then the text boxes, charts and pictures that are anchored in it.
func (p *blockReader) readParagraph(emit func(block)) {
	current := paragraph{blockReader: p}
	current.readRuns("")
	current.flushPlaceholder()
	// Only a field's result can span paragraphs, so a field that is never closed cannot hide the rest of the part.
	p.fields = slices.DeleteFunc(p.fields, func(f *field) bool { return !f.isInResult || f.value != "" })

	b := block{text: strings.TrimSpace(current.text.String())}
	switch {
	case p.styles != nil && (b.text != "" || current.format.run.flags&flagHidden == 0): // Word numbers empty paragraphs too
		b = p.styles.applyFormat(current.format, b.text)
	case p.styles == nil && b.text != "":
		b = p.list.applyFormat(current.format, b.text)
	}
	if b.firstRun = current.firstRun; b.text != "" {
		p.reserveMemory(entryCost + len(b.text))
		emit(b)
	}
	for _, b := range current.anchored {
		emit(b)
	}
}

// readRuns consumes the current element. Its text links to url, unless that is empty.
func (p *paragraph) readRuns(url string) {
	for t := range p.walkElements() {
		switch t.name {
		case "pPr":
			p.format = readParagraphFormat(p.part, t)
		case "r", "fld":
			p.setRunFormat(runFormat{})
		case "rPr":
			p.setRunFormat(readRunFormat(p.part, t))
		case "endParaRPr", "sdtEndPr":
			p.skipElement()
		case "t":
			p.writeText(p.readText(), p.run, url)
		case "sym":
			p.writeSymbol(t.getAttr("font"), t.getAttr("char"), 16, url)
		case "oMath":
			p.writeText(p.readEquation(), runFormat{}, url)
		case "hyperlink":
			p.readRuns(joinURL(p.links.urls[t.getRelationID()], t.getAttr("anchor")))
		case "fldSimple":
			p.readSimpleField(t.getAttr("instr"), url)
		case "fldChar", "instrText", "ffData":
			p.readFieldElement(t, url)
		default:
			if mark := getInlineText(t); mark == "" {
				p.readBlock(t, func(b block) { p.anchored = append(p.anchored, b) })
			} else if p.reserveMemory(len(mark)) {
				p.writeMark(mark, url)
			}
		}
	}
}

func (p *paragraph) setRunFormat(direct runFormat) {
	if p.styles != nil {
		p.run = p.styles.resolveRunFormat(direct, p.format.style, p.tableStyle)
	} else {
		p.run = direct.inheritFrom(p.format.run).inheritFrom(p.list.getLevel(p.format).run)
	}
}

// writeMark appends text that is not in the current run's font or script, such as a footnote's label.
func (p *paragraph) writeMark(text, url string) {
	p.writeText(text, runFormat{flags: p.run.flags &^ (flagSuperscript | flagSubscript)}, url)
}

// writeSymbol appends the character of font whose code is given in base.
func (p *paragraph) writeSymbol(font, code string, base int, url string) {
	c, f := rune(0xF0FF), runFormat{flags: p.run.flags} // unknown
	if n, err := strconv.ParseUint(code, base, 16); err == nil && n >= ' ' {
		if c, f.font = rune(n), font; c < 0x80 {
			c += 0xF000
		}
	}
	p.writeText(string(c), f, url)
}

func (p *paragraph) writeText(text string, f runFormat, url string) {
	for _, open := range p.fields {
		if !open.isInResult || open.value != "" {
			return
		}
		url = cmp.Or(open.url, url)
	}
	if f.flags&flagHidden != 0 {
		if strings.TrimSpace(text) != "" {
			p.addNote(hiddenTextNote)
		}
		return
	}
	if p.isOpen(p.control.element) {
		if p.control.isPlaceholder {
			p.placeholder.WriteString(text)
			return
		}
		text, p.control.value, f = p.control.value, "", runFormat{}
	}
	if text == "" {
		return
	}
	p.flushPlaceholder()
	url = cmp.Or(p.links.urls[f.linkID], url)
	text = p.decodeRun(text, f)
	style := cmp.Or(f.getInlineStyle()&^inline.Strikethrough, p.detectShiftedScript(text, f)) | f.getInlineStyle()
	p.reserveMemory(len(url))
	p.text.WriteRun(text, style, url)
	if p.lastRune == 0 {
		p.firstRun = f
	}
	p.lastRune, _ = utf8.DecodeLastRuneInString(text)
	if style&^inline.Strikethrough == 0 {
		p.lastPosition = f.position
	}
}

// detectShiftedScript recognizes an exponent or an index that is raised or lowered by its position alone, as in
// documents that were converted from PDF.
func (p *paragraph) detectShiftedScript(text string, f runFormat) inline.Style {
	const minShift, maxBytes = 4, 6
	switch shift := f.position - p.lastPosition; {
	case f.position == 0 || len(text) > maxBytes || strings.Trim(text, "0123456789+-−, ") != "":
	case p.lastRune == 0 || unicode.IsSpace(p.lastRune):
	case shift >= minShift:
		return inline.Superscript
	case shift <= -minShift:
		return inline.Subscript
	}
	return 0
}

// getInlineText returns the text that an empty element stands for.
func getInlineText(t tag) string {
	switch t.name {
	case "tab", "ptab":
		return "\t"
	case "br", "cr":
		return "\n"
	case "noBreakHyphen":
		return "-"
	case "footnoteReference", "endnoteReference", "commentReference":
		return " " + formatNoteLabel(strings.TrimSuffix(t.name, "Reference"), t)
	case "docPr":
		if alt := collapseWhitespace(t.getAttr("descr")); alt != "" {
			return " [image: " + alt + "] "
		}
	case "symEx": // an emoji
		if code, err := strconv.ParseInt(t.getAttr("char"), 16, 32); err == nil && code > ' ' {
			return string(rune(code))
		}
	}
	return ""
}

// readEquation linearizes fractions, roots and scripts, since their digits would otherwise be concatenated.
func (p *blockReader) readEquation() string {
	var text strings.Builder
	for t := range p.walkElements() {
		switch t.name {
		case "t":
			text.WriteString(p.readText())
		case "del":
			p.skipElement()
		case "naryPr":
			operator := "∫"
			for t := range p.walkElements() {
				if t.name == "chr" {
					operator = normalizeTitle(t.getAttr("val"))
				}
			}
			text.WriteString(operator)
		case "num", "d":
			text.WriteString("(" + p.readEquation() + ")")
		case "den":
			text.WriteString("/(" + p.readEquation() + ")")
		case "sup", "deg":
			if script := p.readEquation(); script != "" {
				text.WriteString("^(" + script + ")")
			}
		case "sub":
			if script := p.readEquation(); script != "" {
				text.WriteString("_(" + script + ")")
			}
		case "rad":
			text.WriteString("√(" + p.readEquation() + ")")
		case "e":
			if parent := p.getParentName(); text.Len() > 0 && (parent == "d" || parent == "mr" || parent == "eqArr") {
				text.WriteString(", ")
			}
		}
	}
	return text.String()
}

const hiddenTextNote = "Text that is formatted as hidden was omitted."
