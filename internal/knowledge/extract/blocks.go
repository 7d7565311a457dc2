package extract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// blockReader reads the paragraphs, tables and objects of a Word or DrawingML part, which use the same element names.
type blockReader struct {
	*part
	links    relations
	isNested bool // the part belongs to SmartArt or a chart. Those within it are not read, so references cannot form a cycle.

	// In Word:
	styles     *wordStyles // nil elsewhere
	tableStyle string
	fields     []*field // from the outermost
	control    contentControl

	list *slideList // of the current DrawingML shape
}

// block is a paragraph or a table.
type block struct {
	text       string
	level      int // of a heading, from 1
	isListItem bool
	firstRun   runFormat
	rows       []row
}

func (a *archive) newBlockReader(name string, styles *wordStyles) *blockReader {
	return &blockReader{links: a.readRelations(name), part: a.openPart(name), styles: styles, list: &slideList{}}
}

// readBlocks consumes the current element, and calls emit for each block in it.
func (p *blockReader) readBlocks(emit func(block)) {
	for t := range p.walkElements() {
		p.readBlock(t, emit)
	}
}

// readBlock consumes the element that t opens if it is a block or has no extractable text.
func (p *blockReader) readBlock(t tag, emit func(block)) {
	switch t.name {
	case "p":
		p.readParagraph(emit)
	case "tbl":
		if rows := p.readTableRows(); len(rows) > 0 {
			emit(block{rows: rows})
		}
	case "relIds": // SmartArt, whose text is in a separate part
		if data := p.links.byID[t.getAttr("dm")]; data.kind == "diagramData" && p.hasMember(data.target) && !p.isNested {
			diagram := p.newBlockReader(data.target, nil)
			diagram.isNested = true
			diagram.readBlocks(emit)
		}
	case "del", "moveFrom", "rt": // deleted text, moved text, ruby text
		p.skipElement()
	case "sdtPr":
		p.readContentControl()
	case "lstStyle":
		*p.list = slideList{formats: readLevelFormats(p.part, p.list.formats)}
	case "cNvPr":
		if t.getBoolAttr("hidden") && strings.HasPrefix(p.getParentName(), "nv") {
			p.addNote(hiddenShapeNote)
			p.skipToEnd(p.getAncestor(2))
		}
	case "control":
		p.addNote("The values of the document's ActiveX controls were not read.")
	default:
		if text := p.readObject(t); text != "" {
			emit(block{text: text})
		}
	}
}

const hiddenShapeNote = "Hidden shapes were omitted."

// readObject returns the text of the chart, picture or embedded file that t refers to, if any.
func (p *blockReader) readObject(t tag) string {
	switch t.name {
	case "chart":
		if !p.isNested {
			return p.readOptionalContent(func() string { return p.readChart(p.links.byID[t.getRelationID()].target) })
		}
	case "blip":
		return p.readPicture(p.links.byID[t.getAttr("embed")].target)
	case "imagedata":
		if !slices.ContainsFunc(p.path, func(name string) bool { return strings.HasSuffix(name, ":object") }) { // not a preview
			return p.readPicture(p.links.byID[t.getRelationID()].target)
		}
	case "OLEObject", "oleObj", "oleObject", "objectEmbed", "altChunk":
		p.skipElement() // a preview
		if strings.HasPrefix(cmp.Or(t.getAttr("ProgID"), t.getAttr("progId")), "Equation.") {
			p.addNote("Equations from Equation Editor or MathType were not read.")
			return ""
		}
		return p.readEmbeddedFile(p.links.byID[t.getRelationID()].target)
	}
	return ""
}

// plainSlideTableStyles are the ids of PowerPoint's "No Style, No Grid" and "No Style, Table Grid".
var plainSlideTableStyles = []string{"{2D5ABB26-0587-4C30-8999-92F81FD0307C}", "{5940675A-B579-460E-94D1-54222C63F5DA}"}

func (p *blockReader) readTableRows() (rows []row) {
	var (
		previous                             row
		repeatedCount                        int  // of the leading rows that repeat on each page
		isFirstRowEnabled, hasFirstRowFormat bool // the table's option, and its style's support for it
	)
	defer func(outer string) { p.tableStyle = outer }(p.tableStyle)
	p.tableStyle = ""
	for t := range p.walkElements() {
		switch t.name {
		case "tblStyle":
			p.tableStyle = t.getAttr("val")
			hasFirstRowFormat = p.styles != nil && p.styles.styles[p.tableStyle].hasFirstRowFormat
		case "tableStyleId":
			hasFirstRowFormat = !slices.Contains(plainSlideTableStyles, p.readText())
		case "tblPr", "tblLook":
			const firstRowFlag = 0x20
			flags, _ := strconv.ParseUint(t.getAttr("val"), 16, 16) // 0 if it is missing
			isFirstRowEnabled = t.getBoolAttr("firstRow") || flags&firstRowFlag != 0
		case "tblPrChange":
			p.skipElement()
		}
		if t.name != "tr" {
			continue
		}
		if r, isPresent, isRepeated := p.readTableRow(previous); isPresent {
			if previous = r; len(r.cells) > 0 {
				if isRepeated && repeatedCount == len(rows) {
					repeatedCount++
				}
				rows = append(rows, r)
			}
		}
	}
	if isFirstRowEnabled && hasFirstRowFormat && len(rows) > 0 && rows[0].hasOnlyNames() {
		rows[0].emphasis |= fillEmphasis
	}
	markEmphasizedHeaders(rows)
	for i := 0; i < repeatedCount && repeatedCount < len(rows); i++ {
		rows[i].isMarkedHeader = true
	}
	return rows
}

// readTableRow repeats a vertically merged cell in each of its rows. isPresent is false
// for a deleted row, and isRepeated is true for one that Word repeats on each page.
func (p *blockReader) readTableRow(previous row) (r row, isPresent, isRepeated bool) {
	r, isPresent = row{number: previous.number + 1, emphasis: boldEmphasis}, true
	col := 0
	for t := range p.walkElements() {
		switch {
		case t.name == "gridBefore" && col == 0:
			col = t.getIntAttr("val", 0)
		case t.name == "tblHeader":
			isRepeated = t.isOn()
		case t.name == "sdtPr":
			p.readContentControl()
		case t.name == "del":
			isPresent = false
		case t.name == "trPrChange", t.getBoolAttr("hMerge"): // PowerPoint also writes the cells that a merge covers
			p.skipElement()
		case t.name == "tc":
			text, span, continued, isBold := p.readTableCell(t)
			if !isBold {
				r.emphasis = 0
			}
			if continued && text == "" {
				text = truncateMiddle(strings.ReplaceAll(previous.getCellText(col), `\|`, "|"), maxRepeatBytes)
			}
			p.reserveMemory(entryCost + len(text))
			r.addCell(col, span, text)
			col += span
		}
	}
	return r, isPresent, isRepeated
}

func (p *blockReader) readTableCell(start tag) (text string, span int, continued, isBold bool) {
	var parts []string
	clear(p.list.counters[:])
	isBold = true
	span, continued = start.getIntAttr("gridSpan", 1), start.getBoolAttr("vMerge")
	for t := range p.walkElements() {
		switch t.name {
		case "gridSpan":
			span = t.getIntAttr("val", 1)
		case "vMerge":
			continued = t.getAttr("val") != "restart"
		case "tcPrChange":
			p.skipElement()
		default:
			p.readBlock(t, func(b block) {
				parts, isBold = append(parts, p.formatCellBlock(b)), isBold && b.firstRun.flags&flagBold != 0
			})
		}
	}
	return strings.Join(parts, " "), max(span, 1), continued, isBold
}

// formatCellBlock returns the text of b, with a nested table as "[a, b; c, d]".
func (p *blockReader) formatCellBlock(b block) string {
	if b.rows == nil {
		return b.text
	}
	return formatNestedTable(p.formatBlock(b))
}

var nestedTableReplacer = strings.NewReplacer(" | ", ", ", "\n\n", "; ", "\n", "; ", `\|`, "|")

func formatNestedTable(text string) string { return "[" + nestedTableReplacer.Replace(text) + "]" }

func (r *documentParser) formatBlock(b block) string {
	if b.rows == nil {
		return b.text
	}
	var text strings.Builder
	for _, line := range formatTables(b.rows) {
		if !r.reserveMemory(2 * len(line)) {
			break
		}
		text.WriteString(line)
		text.WriteByte('\n')
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// textBuilder joins blocks into text, with a blank line between them except between list items.
type textBuilder struct {
	strings.Builder
	inList bool
}

func (f *textBuilder) appendBlock(text string, isListItem bool) {
	switch {
	case text == "":
		return
	case f.Len() == 0:
	case isListItem && f.inList:
		f.WriteByte('\n')
	default:
		f.WriteString("\n\n")
	}
	f.WriteString(text)
	f.inList = isListItem
}

// readAllBlocks consumes the current element, and returns its blocks as one string.
func (p *blockReader) readAllBlocks() string {
	var text textBuilder
	p.readBlocks(func(b block) { text.appendBlock(p.formatBlock(b), b.isListItem) })
	return text.String()
}
