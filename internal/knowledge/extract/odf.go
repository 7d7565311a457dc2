package extract

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"strings"

	"github.com/orisano/gosax"
)

const (
	odfContent    = "content.xml"
	odfStylesPart = "styles.xml"
	odfManifest   = "META-INF/manifest.xml"
)

// odfDocument is the state of an OpenDocument file, or of an object that is embedded in one.
type odfDocument struct {
	dir      string // of its members in the archive, with a trailing slash unless empty
	styles   odfStyles
	lists    odfLists
	controls map[string]string // the text of each form control, by ID
	notes    map[string]*odfNotes
}

// odfNotes collects the footnotes, the endnotes or the comments.
type odfNotes struct {
	text  textBuilder
	count int
}

// odfReader reads one part of an odfDocument.
type odfReader struct {
	*part
	*odfDocument

	isPresentation bool
	containerStyle odfStyle       // of the enclosing cell or shape
	onRun          func(odfStyle) // if set, it receives the style of each run of text
	onComment      func(string)   // if set, it receives the comments, which then leave no reference in the text
}

func newODFDocument(dir string) *odfDocument {
	return &odfDocument{
		dir: dir, styles: newODFStyles(), lists: newODFLists(), controls: map[string]string{},
		notes: map[string]*odfNotes{"footnote": {}, "endnote": {}, "comment": {}},
	}
}

func (a *archive) parseODF() (*Document, error) {
	for t := range a.openOptionalPart(odfManifest).walkElements() {
		if t.name == "encryption-data" {
			return nil, newPasswordError()
		}
	}
	d := newODFDocument("")
	headersAndFooters := odfReader{part: a.openOptionalPart(odfStylesPart), odfDocument: d}.readStylesPart()
	p := odfReader{part: a.openPart(odfContent), odfDocument: d}
	switch p.seekBody() {
	case "text":
		p.addSections(p.readBlocks)
		p.addAppendix("Footnotes", d.notes["footnote"].text.String())
		p.addAppendix("Endnotes", d.notes["endnote"].text.String())
		p.addAppendix("Comments", d.notes["comment"].text.String())
		p.addAppendix("Headers and footers", headersAndFooters)
		return a.buildDocument("odt")
	case "spreadsheet":
		p.addSheets()
		return a.buildDocument("ods")
	case "presentation":
		p.addSlides()
		return a.buildDocument("odp")
	case "":
		a.setCorruptError(odfContent)
		return nil, a.err
	}
	return nil, newUnsupportedFormatError("an OpenDocument drawing, formula or database", "Export it as PDF")
}

// seekBody reads the styles of a content part, and opens the child of its body. It returns that element's name.
func (p odfReader) seekBody() string {
	isInBody := false
	for t := range p.walkElements() {
		if isInBody || t.name == "math" {
			return t.name
		}
		isInBody = t.name == "body"
		p.readStyleDefinition(t)
	}
	return ""
}

// readStylesPart reads the shared styles, and returns the distinct headers and footers of the master pages.
func (p odfReader) readStylesPart() string {
	var text textBuilder
	seen := map[string]bool{}
	for t := range p.walkElements() {
		switch t.name {
		case "header", "header-left", "header-first", "footer", "footer-left", "footer-first":
			if t.getAttr("display") == "false" {
				p.skipElement()
			} else if content := p.readAllBlocks(); !seen[content] {
				seen[content] = true
				text.appendBlock(content, false)
			}
		default:
			p.readStyleDefinition(t)
		}
	}
	return text.String()
}

// walkNodes is like walkElements, but also yields each text node, with a zero tag.
func (p odfReader) walkNodes(yield func(tag, string) bool) {
	for token := range p.scanTokens {
		var (
			start tag
			text  string
		)
		switch token.Type() {
		case gosax.EventStart:
			start = p.parseStartTag(token)
		case gosax.EventText:
			text = html.UnescapeString(string(token.Bytes))
		case gosax.EventCData:
			text = string(bytes.TrimPrefix(bytes.TrimSuffix(token.Bytes, []byte("]]>")), []byte("<![CDATA[")))
		default:
			continue
		}
		if !yield(start, sanitizeText(text)) {
			return
		}
	}
}

// readBlocks consumes the current element, and calls emit for each block in it.
func (p odfReader) readBlocks(emit func(block)) {
	for t := range p.walkElements() {
		p.readBlock(t, emit)
	}
}

// readAllBlocks consumes the current element, and returns its blocks as one string.
func (p odfReader) readAllBlocks() string {
	var text textBuilder
	p.readBlocks(func(b block) { text.appendBlock(p.formatBlock(b), b.isListItem) })
	return text.String()
}

// readBlock consumes the element that t opens if it is a block or has no extractable text.
func (p odfReader) readBlock(t tag, emit func(block)) {
	switch t.name {
	case "p", "h":
		p.readParagraph(t, nil, emit)
	case "list":
		p.readList(t, nil, emit)
	case "numbered-paragraph":
		p.readNumberedParagraph(t, emit)
	case "table":
		var table odfTable
		if p.readTable(&table); len(table.rows) > 0 {
			emit(block{rows: table.rows})
		}
	case "frame":
		p.readFrame(emit)
	case "control":
		p.emitText(p.controls[t.getAttr("control")], emit)
	case "forms":
		p.readFormControls()
	case "annotation":
		p.readComment()
	case "section":
		if t.getAttr("display") == "none" {
			p.addNote(hiddenTextNote)
			p.skipElement()
		}
	case "tracked-changes", "content-validations", "binary-data", "event-listeners": // the first holds deleted text
		p.skipElement()
	}
}

func (p odfReader) emitText(text string, emit func(block)) {
	if text != "" && p.reserveMemory(entryCost+len(text)) {
		emit(block{text: text})
	}
}

// readComment consumes an annotation, and returns its reference in the text.
func (p odfReader) readComment() string {
	var (
		author string
		text   textBuilder
	)
	for t := range p.walkElements() {
		if t.name == "creator" {
			author = normalizeTitle(p.readText())
		} else {
			p.readBlock(t, func(b block) { text.appendBlock(p.formatBlock(b), true) })
		}
	}
	switch {
	case text.Len() == 0:
		return ""
	case p.onComment != nil:
		p.onComment(text.String())
		return ""
	case author != "":
		author += ": "
	}
	return p.addNoteText("comment", author+text.String())
}

// readNote consumes a footnote or an endnote, and returns its reference in the text.
func (p odfReader) readNote(start tag) string {
	if start.getAttr("note-class") == "endnote" {
		return p.addNoteText("endnote", p.readAllBlocks())
	}
	return p.addNoteText("footnote", p.readAllBlocks())
}

func (p odfReader) addNoteText(kind, text string) (reference string) {
	notes := p.notes[kind]
	notes.count++
	label := fmt.Sprintf("[%s %d]", kind, notes.count)
	if p.reserveMemory(len(label) + len(text)) {
		notes.text.appendBlock(label+" "+text, false)
	}
	return " " + label
}

// readFormControls consumes the definitions of form controls, which the text later references by ID.
func (p odfReader) readFormControls() {
	for t := range p.walkElements() {
		text := cmp.Or(t.getAttr("current-value"), t.getAttr("value"), t.getAttr("label"))
		switch t.name {
		case "checkbox":
			text = formatCheckBox(cmp.Or(t.getAttr("current-state"), t.getAttr("state")) == "checked") + " " + t.getAttr("label")
		case "radio":
			text = formatCheckBox(t.getBoolAttr("current-selected")) + " " + t.getAttr("label")
		case "listbox":
			var choices []string
			for option := range p.walkElements() {
				if option.getBoolAttr("current-selected") && p.reserveMemory(len(option.attrs)) {
					choices = append(choices, cmp.Or(option.getAttr("label"), option.getAttr("value")))
				}
			}
			text = strings.Join(choices, ", ")
		case "textarea":
			text = cmp.Or(p.readAllBlocks(), text)
		case "password", "hidden":
			continue
		}
		if id := t.getAttr("id"); id != "" && p.reserveMemory(entryCost+len(id)+len(text)) {
			p.controls[id] = strings.TrimSpace(text)
		}
	}
}
