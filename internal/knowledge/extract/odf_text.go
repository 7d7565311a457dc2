package extract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/inline"
)

// odfParagraph collects a paragraph's text, and the blocks that are anchored in it.
type odfParagraph struct {
	text         inline.Builder
	boxes        []block
	isAfterSpace bool
	url          string // of the open link
}

// readParagraph emits a paragraph or a heading, and then the frames that are anchored in it. item is nil outside a list.
func (p odfReader) readParagraph(start tag, item *odfListItem, emit func(block)) {
	style := p.styles.resolveStyle("paragraph", start.getAttr("style-name"), p.containerStyle)
	paragraph := odfParagraph{isAfterSpace: true}
	p.readSpan(&paragraph, style)
	b := block{text: strings.TrimSpace(paragraph.text.String())}
	if start.name == "h" {
		b.level = max(start.getIntAttr("outline-level", 1), 1)
	} else if style.isTitle {
		b.level = 1
	}
	var label string
	if item != nil && (b.text != "" || !p.isPresentation) { // a slide does not number its empty paragraphs
		label = p.lists.nextItemLabel(item, style)
	} else if start.name == "h" {
		label = p.lists.nextHeadingLabel(start, b.level, style)
	}
	if b.text != "" && p.reserveMemory(entryCost+len(b.text)) {
		if label = strings.TrimSpace(label); label != "" {
			b.text = label + " " + b.text
			if b.isListItem = b.level == 0; b.isListItem {
				b.text = strings.Repeat("  ", item.depth) + b.text
			}
		}
		emit(b)
	}
	for _, box := range paragraph.boxes {
		emit(box)
	}
}

// readSpan consumes the current element, and appends its text to paragraph.
func (p odfReader) readSpan(paragraph *odfParagraph, style odfStyle) {
	inlineStyle := style.getInlineStyle()
	write := func(runStyle inline.Style, text string) {
		if text != "" && style.isHidden() {
			p.addNote(hiddenTextNote)
		} else if text != "" && p.reserveMemory(len(text)+len(paragraph.url)) {
			paragraph.text.WriteRun(text, runStyle, paragraph.url)
			paragraph.isAfterSpace = false
		}
	}
	for t, text := range p.walkNodes {
		switch t.name {
		case "":
			if text = collapseXMLSpace(text, paragraph.isAfterSpace); text != "" {
				write(inlineStyle, p.decodeRun(text, runFormat{font: style.font}))
				if p.onRun != nil && text != " " {
					p.onRun(style)
				}
				paragraph.isAfterSpace = strings.HasSuffix(text, " ")
			}
		case "span":
			p.readSpan(paragraph, p.styles.resolveStyle("text", t.getAttr("style-name"), style))
		case "a":
			if url := t.getAttr("href"); !strings.HasPrefix(url, "#") {
				paragraph.url = url
			}
			p.readSpan(paragraph, style)
			paragraph.url = ""
		case "placeholder":
			write(0, "[placeholder: "+strings.Trim(collapseWhitespace(p.readText()), "<>")+"]")
		case "s":
			const maxSpaces = 80
			write(inlineStyle, strings.Repeat(" ", min(t.getIntAttr("c", 1), maxSpaces)))
		case "tab":
			write(0, "\t")
		case "line-break":
			write(0, "\n")
		case "note":
			write(0, p.readNote(t))
		case "annotation":
			write(0, p.readComment())
		case "control":
			write(0, p.controls[t.getAttr("control")])
		case "fieldmark":
			write(0, p.readFormField(t))
		case "frame":
			p.readFrame(func(b block) { paragraph.boxes = append(paragraph.boxes, b) })
		case "custom-shape", "rect", "ellipse", "circle", "line", "connector", "polygon", "polyline", "path", "caption", "g":
			p.readBlocks(func(b block) { paragraph.boxes = append(paragraph.boxes, b) })
		case "number", "ruby-text", "script", "event-listeners": // the first is a cached list label
			p.skipElement()
		case "page-number", "page-count":
			if p.isPresentation || p.name == odfStylesPart { // a template's value, such as "<number>"
				p.skipElement()
			}
		}
	}
}

// collapseXMLSpace replaces each run of XML white space with one space, or removes it at the start if isAfterSpace.
func collapseXMLSpace(text string, isAfterSpace bool) string {
	return strings.Map(func(c rune) rune {
		wasAfterSpace := isAfterSpace
		if isAfterSpace = c == ' ' || c == '\t' || c == '\n'; !isAfterSpace {
			return c
		} else if wasAfterSpace {
			return -1
		}
		return ' '
	}, text)
}

// readFormField consumes a check box or a drop-down list that came from Word, and returns its value.
func (p odfReader) readFormField(start tag) string {
	var (
		choices   []string
		selected  int
		isChecked bool
	)
	for t := range p.walkElements() {
		switch value := t.getAttr("value"); t.getAttr("name") {
		case "Checkbox_Checked":
			isChecked = value == "true"
		case "Dropdown_Selected":
			selected, _ = strconv.Atoi(value)
		case "Dropdown_ListEntry":
			if p.reserveMemory(cellCost + len(value)) {
				choices = append(choices, value)
			}
		}
	}
	if strings.HasSuffix(start.getAttr("type"), "FORMCHECKBOX") {
		return formatCheckBox(isChecked)
	} else if selected >= 0 && selected < len(choices) {
		return choices[selected]
	}
	return ""
}

// readFrame consumes a frame. Its children are alternative representations, so only the first with any text is emitted.
func (p odfReader) readFrame(emit func(block)) {
	var (
		title, description string
		hasText            bool
	)
	emitContent := func(b block) {
		hasText = true
		emit(b)
	}
	for t := range p.walkElements() {
		switch {
		case t.name == "title":
			title = p.readText()
		case t.name == "desc":
			description = p.readText()
		case hasText:
			p.skipElement()
		case t.name == "image":
			if name := p.resolveMember(t); p.hasMember(name) && !strings.Contains(name, "ObjectReplacements/") {
				p.emitText(p.readPicture(name), emitContent)
			}
			p.readBlocks(emitContent)
		case t.name == "object", t.name == "object-ole":
			p.readObject(p.resolveMember(t), emitContent)
			p.skipElement()
		case t.name == "text-box":
			p.readBlocks(emitContent)
		default:
			p.readBlock(t, emitContent)
		}
	}
	if alt := collapseWhitespace(cmp.Or(description, title)); alt != "" {
		p.emitText("[image: "+alt+"]", emit)
	}
}

func (p odfReader) resolveMember(t tag) string {
	return p.resolveLink(p.dir+odfContent, t.getAttr("href"))
}

// readObject emits the content of an embedded chart, formula or document. name is its member or its directory.
func (p odfReader) readObject(name string, emit func(block)) {
	dir := name + "/"
	if !p.hasMember(dir+odfContent) || len(dir) <= len(p.dir) || strings.Count(dir, "/") > maxEmbeddingDepth {
		p.emitText(p.readEmbeddedFile(name), emit)
		return
	}
	for _, b := range p.readOptionalContent(func() []block { return p.readObjectBlocks(dir) }) {
		emit(b)
	}
}

func (p odfReader) readObjectBlocks(dir string) (blocks []block) {
	emit := func(b block) {
		if p.reserveMemory(entryCost) {
			blocks = append(blocks, b)
		}
	}
	object := odfReader{part: p.openPart(dir + odfContent), odfDocument: newODFDocument(dir)}
	object.notes, object.onComment = p.notes, p.onComment
	switch object.seekBody() {
	case "chart":
		object.readChartObject(emit)
	case "math":
		p.emitText(object.readEquation(), emit)
	default:
		object.readBlocks(emit)
	}
	return blocks
}

// readChartObject emits a chart's titles, and the table of its data.
func (p odfReader) readChartObject(emit func(block)) {
	var (
		titles, axisTitles []string
		data               = odfTable{isSheet: true}
	)
	for t := range p.walkElements() {
		switch {
		case t.name == "table":
			p.readTable(&data)
		case t.name == "title" && p.getParentName() == "axis":
			axisTitles = append(axisTitles, collapseWhitespace(p.readAllBlocks()))
		case t.name == "title", t.name == "subtitle":
			titles = append(titles, collapseWhitespace(p.readAllBlocks()))
		}
	}
	var text textBuilder
	text.appendBlock(formatChartTitles(strings.Join(titles, " "), axisTitles), true)
	if len(data.rows) > 0 && data.rows[0].isMarkedHeader && data.rows[0].cells[0].col > 0 {
		data.rows[0].cells = slices.Insert(data.rows[0].cells, 0, cell{col: 0, end: 1, text: "Category"})
	}
	text.appendBlock(p.formatBlock(block{rows: data.rows}), true)
	p.emitText(text.String(), emit)
}

// readEquation returns a formula's source in StarMath notation, or else the text of its MathML.
func (p odfReader) readEquation() string {
	var tokens []string
	for t, text := range p.walkNodes {
		if t.name == "annotation" {
			return collapseWhitespace(p.readText())
		} else if text = strings.TrimSpace(text); text != "" && p.reserveMemory(cellCost+len(text)) {
			tokens = append(tokens, text)
		}
	}
	return strings.Join(tokens, " ")
}
