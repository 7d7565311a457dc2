package extract

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"roost/internal/knowledge/extract/inline"
)

const maxOpenElements = 256

// htmlReader renders a page as plain text: a line for each block, "- " before list items, " | " between cells.
type htmlReader struct {
	tokens     *html.Tokenizer
	out        *documentParser
	omitsTitle bool
	elements   []htmlElement // the open ones, after a root that is never closed

	text         []byte
	pendingSpace string // white space to write before the next text
	marker       string // bullets to write after pendingSpace
	afterLink    bool   // no text has come since a link closed

	hasRegularText bool // the current table cell has text that is not bold
	tableCount     int  // the number of tables written

	ancestorVisitCount int // an upper bound for the CSS rules matched so far

	runStart int // text[runStart:] is in runStyle, which has not been applied yet
	runStyle inline.Style

	pendingLevel   int    // of an open heading that has no text yet
	inHeading      bool   // headingStart has been written
	headingAddress string // of a link in the open heading
	link           htmlLink
	addressBytes   int // the total of the link addresses written
	writtenBytes   int // the total of the text written, without addresses
}

// htmlElement is an open element.
type htmlElement struct {
	htmlContext
	name       string
	tag        atom.Atom
	childCount int
	onClose    func()

	selectorNames []string // nil if there is no style sheet
	listFormat    string   // the number format that an <ol> or <li> sets
}

// htmlContext is the state that an element inherits from its parent.
type htmlContext struct {
	style                                          inline.Style
	font                                           string
	isHidden, isPreformatted, isNavigation, isBold bool
	list                                           *htmlList
	table                                          *htmlTable
	selected                                       *[]string // the chosen options of the enclosing <select>
}

func (r *htmlReader) getCurrentElement() *htmlElement { return &r.elements[len(r.elements)-1] }

func (r *htmlReader) readTokens() {
	for r.out.canContinue() {
		switch kind := r.tokens.Next(); kind {
		case html.ErrorToken: // EOF, since reading a string cannot fail
			r.closeElementsFrom(1)
			r.endRun()
			return
		case html.TextToken:
			text := r.tokens.Text()
			if font := r.getCurrentElement().font; font != "" {
				text = []byte(inline.DecodeSymbols(font, string(text)))
			}
			r.writeText(text)
		case html.StartTagToken, html.SelfClosingTagToken:
			r.handleStartTag(r.tokens.Token(), kind == html.SelfClosingTagToken)
		case html.EndTagToken:
			name, _ := r.tokens.TagName()
			r.handleEndTag(name)
		}
	}
}

func (r *htmlReader) handleStartTag(tag html.Token, selfClosing bool) {
	if selfClosing {
		r.tokens.NextIsNotRawText() // XHTML's <script/> and SVG's <title/> must not consume the rest of the page
	}
	r.closeImpliedElements(tag.DataAtom)
	r.queueElementSpace(tag.DataAtom)
	switch tag.DataAtom {
	case atom.Script, atom.Style:
		// The next token is the raw content, or the end tag if there is none.
		if !selfClosing && r.tokens.Next() == html.TextToken && tag.DataAtom == atom.Style {
			r.out.addStyleSheet(string(r.tokens.Text()))
		}
	case atom.Img:
		if alt := getHTMLAttr(tag, "alt"); alt != "" {
			r.writeText([]byte(" " + alt + " "))
		}
	case atom.Input:
		r.writeText([]byte(formatInput(tag)))
	case atom.Br, atom.Hr, atom.Meta, atom.Link, atom.Base, atom.Col, atom.Area, atom.Embed, atom.Param, atom.Source,
		atom.Track, atom.Wbr: // void
	default:
		if r.openElement(tag) && selfClosing {
			r.closeElementsFrom(len(r.elements) - 1)
		}
	}
}

// openElement pushes the element that tag starts. It returns false if the stack is full.
func (r *htmlReader) openElement(tag html.Token) bool {
	if len(r.elements) > maxOpenElements { // usually tags that are never closed, such as <font>
		const half = maxOpenElements / 2
		outer := slices.DeleteFunc(r.elements[1:half], func(e htmlElement) bool { return e.onClose == nil })
		if r.elements = slices.Delete(r.elements, 1+len(outer), half); len(r.elements) > maxOpenElements {
			r.queueSpace(" ")
			return false
		}
	}
	parent := r.getCurrentElement()
	parent.childCount++
	e := htmlElement{htmlContext: parent.htmlContext, name: tag.Data, tag: tag.DataAtom}
	r.applyFormats(&e, tag)
	switch e.tag {
	case atom.Title:
		e.isHidden = e.isHidden || r.omitsTitle
	case atom.Noscript, atom.Iframe, atom.Noframes, atom.Noembed:
		r.tokens.NextIsNotRawText()
	case atom.Template, atom.Datalist, atom.Annotation, atom.AnnotationXml:
		e.isHidden = true
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		r.endHeading()
		r.pendingLevel, e.onClose = int(tag.Data[1]-'0'), r.endHeading
	case atom.Pre:
		e.isPreformatted = true
	case atom.Ul, atom.Menu:
		e.list = nil
	case atom.Ol:
		r.startList(&e, tag)
	case atom.Li:
		r.startItem(&e, tag)
	case atom.Table, atom.Thead, atom.Tbody, atom.Tfoot, atom.Tr, atom.Td, atom.Th:
		r.startTableElement(&e, tag)
	case atom.A:
		r.startLink(&e, tag)
	case atom.Svg, atom.I, atom.Span:
		r.applyIconLabel(&e, tag)
	case atom.Select, atom.Option:
		r.startChoice(&e, tag)
	}
	r.applyMathLayout(&e, parent)
	r.elements = append(r.elements, e)
	return true
}

func (r *htmlReader) handleEndTag(name []byte) {
	tag := atom.Lookup(name)
	isHeading := isHeadingTag(tag)
	for i := len(r.elements) - 1; i > 0 && tag != atom.Body && tag != atom.Html; i-- {
		e := &r.elements[i]
		if e.tag == tag && e.name == string(name) || isHeading && isHeadingTag(e.tag) {
			r.closeElementsFrom(i)
			break
		}
		if e.tag == atom.Table && tag != atom.Template { // a stray end tag in a cell does not end the table
			break
		}
	}
	r.queueElementSpace(tag)
}

// closeImpliedElements closes the elements whose end tag may be omitted before a start tag.
func (r *htmlReader) closeImpliedElements(tag atom.Atom) {
	switch tag {
	case atom.Td, atom.Th:
		r.closeOutermost([]atom.Atom{atom.Td, atom.Th, atom.Caption}, atom.Table)
	case atom.Tr:
		r.closeOutermost([]atom.Atom{atom.Tr, atom.Td, atom.Th, atom.Caption}, atom.Table)
	case atom.Thead, atom.Tbody, atom.Tfoot:
		r.closeOutermost([]atom.Atom{atom.Thead, atom.Tbody, atom.Tfoot, atom.Tr, atom.Td, atom.Th, atom.Caption}, atom.Table)
	case atom.Table:
		r.closeOutermost([]atom.Atom{atom.Table}, atom.Td, atom.Th, atom.Caption)
	case atom.Li:
		r.closeOutermost([]atom.Atom{atom.Li}, atom.Ul, atom.Ol, atom.Menu, atom.Table)
	case atom.Dt, atom.Dd:
		r.closeOutermost([]atom.Atom{atom.Dt, atom.Dd}, atom.Dl, atom.Table)
	case atom.Option, atom.A:
		r.closeOutermost([]atom.Atom{tag}, atom.Table)
	}
	if tag != atom.Br && strings.HasPrefix(getElementSpace(tag), "\n") {
		r.closeOutermost([]atom.Atom{atom.P}, atom.Table)
	}
}

// closeOutermost closes the outermost open element of tags that is inside the innermost one of boundaries.
func (r *htmlReader) closeOutermost(tags []atom.Atom, boundaries ...atom.Atom) {
	outermost := len(r.elements)
	for i := outermost - 1; i > 0 && !slices.Contains(boundaries, r.elements[i].tag); i-- {
		if slices.Contains(tags, r.elements[i].tag) {
			outermost = i
		}
	}
	r.closeElementsFrom(outermost)
}

func (r *htmlReader) closeElementsFrom(index int) {
	for len(r.elements) > index {
		e := r.getCurrentElement()
		if e.onClose != nil {
			e.onClose()
		}
		r.queueElementSpace(e.tag)
		r.elements = r.elements[:len(r.elements)-1]
	}
}

func isHeadingTag(tag atom.Atom) bool {
	return slices.Contains([]atom.Atom{atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6}, tag)
}

// getElementSpace returns the white space that precedes and follows element tag.
func getElementSpace(tag atom.Atom) string {
	switch tag {
	case atom.P, atom.Pre, atom.Table, atom.Blockquote, atom.Hr, atom.Title, atom.Figure, atom.Dl, atom.Section,
		atom.Article, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return "\n\n"
	case atom.Br, atom.Div, atom.Li, atom.Ul, atom.Ol, atom.Tr, atom.Dt, atom.Dd, atom.Caption, atom.Figcaption,
		atom.Header, atom.Footer, atom.Nav, atom.Main, atom.Aside, atom.Address, atom.Details, atom.Summary,
		atom.Form, atom.Fieldset, atom.Legend, atom.Center, atom.Dialog, atom.Body:
		return "\n"
	case atom.Option, atom.Select, atom.Button, atom.Label, atom.Textarea, atom.Svg, atom.Rt, atom.Td, atom.Th:
		return " "
	}
	return ""
}

func (r *htmlReader) queueElementSpace(tag atom.Atom) { r.queueSpace(getElementSpace(tag)) }

// queueSpace sets pendingSpace to gap if gap is wider.
func (r *htmlReader) queueSpace(gap string) {
	if len(gap) > len(r.pendingSpace) || gap == "\n" && r.pendingSpace == " " {
		r.pendingSpace = gap
	}
}

// htmlList numbers the items of an ordered list.
type htmlList struct {
	next, step  int
	format      string // as formatOrdinal takes it
	isUncounted bool   // it is reversed and has no start, so its first number is not known yet
}

var listFormats = map[string]string{
	"a": "lowerLetter", "lower-alpha": "lowerLetter", "lower-latin": "lowerLetter", "i": "lowerRoman", "lower-roman": "lowerRoman",
	"A": "upperLetter", "upper-alpha": "upperLetter", "upper-latin": "upperLetter", "I": "upperRoman", "upper-roman": "upperRoman",
	"1": "decimal", "decimal": "decimal", "decimal-leading-zero": "decimalZero",
	"cjk-decimal": "ideographDigital", "cjk-ideographic": "taiwaneseCounting", "cjk-heavenly-stem": "ideographTraditional",
	"cjk-earthly-branch": "ideographZodiac", "simp-chinese-informal": "chineseCounting", "simp-chinese-formal": "chineseLegalSimplified",
	"trad-chinese-informal": "taiwaneseCounting", "trad-chinese-formal": "ideographLegalTraditional",
	"japanese-informal": "japaneseCounting", "japanese-formal": "japaneseLegal", "katakana": "aiueoFullWidth",
	"katakana-iroha": "irohaFullWidth", "hangul": "ganada", "hangul-consonant": "chosung",
}

func (r *htmlReader) startList(e *htmlElement, tag html.Token) {
	list := &htmlList{next: getHTMLIntAttr(tag, "start", 1), step: 1, format: cmp.Or(e.listFormat, "decimal")}
	if e.list = list; !hasHTMLAttr(tag, "reversed") {
		return
	}
	list.step, list.isUncounted = -1, !hasHTMLAttr(tag, "start")
	r.endRun()
	start := len(r.text)
	e.onClose = func() {
		r.endRun()
		items := bytes.Split(bytes.Clone(r.text[start:]), []byte(itemNumber))
		r.text = append(r.text[:start], items[0]...)
		for i := 1; i < len(items); i++ {
			r.text = append(append(r.text, formatOrdinal(len(items)-i, list.format)...), items[i]...)
		}
	}
}

func (r *htmlReader) startItem(e *htmlElement, tag html.Token) {
	marker := "- "
	if list := e.list; list != nil {
		number := getHTMLIntAttr(tag, "value", list.next)
		list.next, marker = number+list.step, formatOrdinal(number, cmp.Or(e.listFormat, list.format))+". "
		if list.isUncounted = list.isUncounted && !hasHTMLAttr(tag, "value"); list.isUncounted {
			marker = itemNumber + ". "
		}
	}
	r.marker += marker
	e.onClose = func() { r.marker = "" }
}

func (r *htmlReader) endHeading() {
	if r.inHeading {
		r.endRun()
		r.text = append(r.text, headingEnd...)
		if r.headingAddress != "" {
			r.text = append(r.text, " ("+r.headingAddress+")"...)
		}
	}
	r.inHeading, r.pendingLevel, r.headingAddress = false, 0, ""
}

// writeText adds text, with its white space collapsed except inside <pre>.
func (r *htmlReader) writeText(text []byte) {
	e := r.getCurrentElement()
	if e.isHidden {
		return
	}
	for _, b := range text {
		if b <= ' ' && (!e.isPreformatted || b != '\n' && b != '\t' && b != ' ') {
			r.queueSpace(" ")
			continue
		}
		if r.runStyle != e.style || r.link.isPending || r.marker != "" || strings.HasPrefix(r.pendingSpace, "\n") {
			r.endRun()
		}
		r.writePendingSpace()
		r.text = append(r.text, r.marker...)
		if r.pendingLevel > 0 {
			r.endRun()
			r.text = append(r.text, headingStart+strconv.Itoa(r.pendingLevel)...)
			r.inHeading, r.pendingLevel = true, 0
		}
		if r.link.isPending {
			r.link.isPending, r.link.start = false, len(r.text)
		}
		if r.runStyle != e.style {
			r.runStart, r.runStyle = len(r.text), e.style
		}
		r.text, r.marker, r.afterLink = append(r.text, b), "", false
		r.hasRegularText = r.hasRegularText || !e.isBold && b != 0xC2 && b != 0xA0 // the bytes of a no-break space
		r.writtenBytes++
	}
}

func (r *htmlReader) writePendingSpace() {
	if len(r.text) > 0 {
		r.text = append(r.text, r.pendingSpace...)
	}
	r.pendingSpace = ""
}

// endRun applies runStyle. It must precede any use of an offset into text.
func (r *htmlReader) endRun() {
	if r.runStyle == 0 {
		return
	}
	run := string(r.text[r.runStart:])
	if strings.HasPrefix(run, "[") && strings.HasSuffix(run, "]") { // a reference such as [12] cannot fuse with a number
		r.runStyle &^= inline.Superscript
	}
	r.text, r.runStyle = append(r.text[:r.runStart], r.runStyle.Apply(run)...), 0
}

// cutText removes and returns the text from offset start.
func (r *htmlReader) cutText(start int) string {
	r.endRun()
	text := strings.TrimSpace(string(r.text[start:]))
	r.text = r.text[:start]
	return text
}

// formatInput returns the state of a form control, or "" if it is hidden or a password.
func formatInput(tag html.Token) string {
	switch strings.ToLower(getHTMLAttr(tag, "type")) {
	case "checkbox", "radio":
		return " " + formatCheckBox(hasHTMLAttr(tag, "checked")) + " "
	case "hidden", "password", "submit", "reset", "button", "image":
		return ""
	}
	return " " + getHTMLAttr(tag, "value") + " "
}

// startChoice opens a <select> or an <option>. A <select> that has selected options is rendered as only those.
func (r *htmlReader) startChoice(e *htmlElement, tag html.Token) {
	r.endHeading()
	r.endRun()
	r.link.isBlock = true
	start, selected, marker := len(r.text), e.selected, r.marker
	if e.tag == atom.Select {
		selected, e.list = new([]string), nil
		space := r.pendingSpace
		e.selected, e.onClose = selected, func() {
			if len(*selected) > 0 {
				r.cutText(start)
				r.pendingSpace, r.marker = space, marker
				r.writeText([]byte(strings.Join(*selected, ", ")))
			}
		}
	} else if selected != nil && hasHTMLAttr(tag, "selected") {
		e.onClose = func() {
			*selected = append(*selected, strings.TrimPrefix(headingMarkRemover.Replace(r.cutText(start)), marker))
		}
	}
}

func getHTMLAttr(tag html.Token, key string) string {
	for _, a := range tag.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func hasHTMLAttr(tag html.Token, key string) bool {
	return slices.ContainsFunc(tag.Attr, func(a html.Attribute) bool { return a.Key == key })
}

func getHTMLIntAttr(tag html.Token, key string, defaultValue int) int {
	if value, err := strconv.ParseInt(strings.TrimSpace(getHTMLAttr(tag, key)), 10, 32); err == nil {
		return int(value)
	}
	return defaultValue
}
