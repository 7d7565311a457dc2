package extract

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"roost/internal/knowledge/extract/inline"
)

// workbook streams the cells of sheets, and uses excelize only to format numbers. Its reader holds every part in memory,
// cannot be cancelled, and stops without an error at corrupt XML.
type workbook struct {
	*archive
	*cellStyles
	strings []richText // shared between cells
}

// cellRange is a range of cells, with rows from 1 and columns from 0.
type cellRange struct{ top, bottom, col, end int }

func (a *archive) parseXLSX(main string) (*Document, error) {
	links := a.readRelations(main)
	w := workbook{archive: a, cellStyles: a.readCellStyles(links.findTarget("styles"))}
	defer w.numbers.closeScratch()
	x := a.openOptionalPart(links.findTarget("sharedStrings"))
	for t := range x.walkElements() {
		if t.name == "si" && a.reserveMemory(cellCost) {
			w.strings = append(w.strings, readRichText(x))
		}
	}
	for t := range a.openPart(main).walkElements() {
		switch t.name {
		case "workbookPr":
			w.numbers.from1904 = w.numbers.from1904 || t.getBoolAttr("date1904")
		case "sheet":
			name := normalizeTitle(t.getAttr("name"))
			if strings.HasSuffix(strings.ToLower(t.getAttr("state")), "hidden") {
				name += " (hidden)"
			}
			w.addSheet(name, links.byID[t.getRelationID()].target)
		}
	}
	return a.buildDocument("xlsx")
}

// addSheet adds a sheet's rows and comments. Its cost depends on the number of stored cells, not on their coordinates.
func (w workbook) addSheet(name, member string) {
	var (
		rows               []row
		merges             []cellRange
		cellLinks          []cellLink
		objects            textBuilder
		controls           string // the member that holds the form controls
		number             int
		headerDeclarations []tag
	)
	p := w.newBlockReader(member, nil)
	for t := range p.walkElements() {
		switch t.name {
		case "row":
			number = t.getIntAttr("r", number+1)
			if r := w.readRow(p.part, number); len(r.cells) > 0 && w.reserveMemory(entryCost) {
				if rows = append(rows, r); t.getBoolAttr("hidden") {
					w.addNote(hiddenCellsNote)
				}
			}
		case "col":
			if t.getBoolAttr("hidden") && t.getIntAttr("max", 0) < excelize.MaxColumns { // not just the unused columns
				w.addNote(hiddenCellsNote)
			}
		case "mergeCell":
			if m, ok := parseRange(t.getAttr("ref")); ok && w.reserveMemory(cellCost) {
				merges = append(merges, m)
			}
		case "hyperlink":
			url := joinURL(p.links.urls[t.getRelationID()], t.getAttr("location"))
			if cells, ok := parseRange(t.getAttr("ref")); ok && url != "" && w.reserveMemory(entryCost+len(url)) {
				cellLinks = append(cellLinks, cellLink{cells, url})
			}
		case "pane", "autoFilter":
			if w.reserveMemory(4 * entryCost) {
				headerDeclarations = append(headerDeclarations, t)
			}
		case "cfRule":
			if w.struckRules[t.getIntAttr("dxfId", -1)] {
				w.addNote("Conditional formatting strikes out some cells. Those cells are not marked.")
			}
		case "drawing":
			objects.appendBlock(w.readOptionalContent(func() string { return w.readDrawing(p.links.byID[t.getRelationID()].target) }), false)
		case "legacyDrawing":
			controls = p.links.byID[t.getRelationID()].target
		case "oleObject":
			objects.appendBlock(p.readObject(t), false)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.number - b.number })
	for _, m := range merges {
		w.expandMerge(rows, m)
	}
	w.markHeaders(rows, p.links, headerDeclarations)
	for _, link := range cellLinks {
		w.applyLink(rows, link)
	}
	rows = w.addCheckBoxes(rows, controls)
	comments := w.readOptionalContent(func() string { return w.readComments(p.links.findTarget("comments")) })
	w.addSheetContent(name, rows, objects.String(), comments)
}

func (r *documentParser) addSheetContent(name string, rows []row, drawings, comments string) {
	if len(rows) > 0 || comments != "" || drawings != "" {
		r.addHeading(name, 1)
	}
	r.addSheetTables(name, rows)
	r.addTable(name+", ", rows)
	r.addSection(name+", drawings", drawings)
	r.addSection(name+", comments", comments)
}

const missingResultNote = "Some formulas were saved without their results, and are shown as formulas. Open the workbook " +
	"in a spreadsheet program and save it again."

const hiddenCellsNote = "The workbook has hidden or filtered rows or columns. They were read like the others."

func (w workbook) readRow(x *part, number int) row {
	r, col := row{number: number, emphasis: boldEmphasis | fillEmphasis}, 0
	for t := range x.walkElements() {
		if t.name != "c" {
			continue
		}
		col++
		if ref := t.getAttr("r"); ref != "" {
			col, _, _ = excelize.CellNameToCoordinates(ref)
		}
		if col < 1 || col > excelize.MaxColumns || len(r.cells) == excelize.MaxColumns {
			w.setCorruptError(x.name)
		}
		style := t.getIntAttr("s", 0)
		font := w.getFont(style)
		value, storedNumber, url := w.readCellValue(x, t, style)
		if storedNumber != "" { // queries use the number, whatever its font draws
			font.font = ""
		}
		text, plain := w.formatRichText(value, font)
		if text = inline.FormatLink(text, url); text == "" || !w.reserveMemory(cellCost+len(text)) {
			continue
		}
		r.addCell(col-1, 1, text)
		r.emphasis &= w.getEmphasis(style)
		if plain != text {
			r.sources = append(r.sources, sourceCell{col - 1, Cell{Text: collapseWhitespace(plain), Number: storedNumber}})
		} else if storedNumber != "" {
			r.sources = append(r.sources, sourceCell{col - 1, Cell{Number: storedNumber}})
		}
	}
	slices.SortStableFunc(r.cells, func(a, b cell) int { return a.col - b.col })
	return r
}

// readCellValue consumes a cell. For a formula it returns the cached result, or the formula if there is none. url is the
// address of a HYPERLINK formula.
func (w workbook) readCellValue(x *part, c tag, style int) (value richText, storedNumber, url string) {
	var formula string
	for t := range x.walkElements() {
		switch t.name {
		case "v":
			value.text = x.readText()
		case "f":
			formula = "=" + x.readText()
		case "is":
			value = readRichText(x)
		}
	}
	switch kind := cmp.Or(c.getAttr("t"), "n"); {
	case value.text == "" && formula != "" && kind != "str":
		w.addNote(missingResultNote)
		return richText{text: formula}, "", ""
	case value.text == "":
	case kind == "n":
		value.text, storedNumber = w.numbers.formatNumber(value.text, style), value.text
	case kind == "b":
		value.text = strings.ToUpper(strconv.FormatBool(value.text == "1" || value.text == "true"))
	case kind == "s":
		if i, err := strconv.Atoi(value.text); err == nil && i >= 0 && i < len(w.strings) {
			value = w.strings[i]
		} else {
			w.setCorruptError(x.name)
		}
	case kind == "str":
		value.text = unescapeCell(value.text)
	}
	return value, storedNumber, parseFormulaLink(formula)
}

// parseRange parses a reference such as B2 or B2:C5.
func parseRange(ref string) (m cellRange, ok bool) {
	first, last, _ := strings.Cut(ref, ":")
	left, top, firstErr := excelize.CellNameToCoordinates(first)
	right, bottom, lastErr := excelize.CellNameToCoordinates(cmp.Or(last, first))
	return cellRange{top, bottom, left - 1, right}, firstErr == nil && lastErr == nil && left <= right
}

// expandMerge extends the cell to the columns of m, and repeats it in the non-empty rows of m.
func (w workbook) expandMerge(rows []row, m cellRange) {
	i, found := findRow(rows, m.top)
	if !found || rows[i].getCellText(m.col) == "" {
		return
	}
	repeated := cell{m.col, m.col + 1, truncateMiddle(rows[i].getCellText(m.col), maxRepeatBytes)}
	for ; i < len(rows) && rows[i].number <= m.bottom && w.reserveMemory(cellCost); i++ {
		r := &rows[i]
		index, covered := r.findCell(m.col)
		if !covered {
			r.cells = slices.Insert(r.cells, index, repeated)
			r.sources = append(r.sources, sourceCell{m.col, Cell{IsRepeat: true}})
		}
		if index+1 == len(r.cells) || r.cells[index+1].col >= m.end {
			r.cells[index].end = m.end
		}
	}
}

func (w workbook) readComments(name string) string {
	var text textBuilder
	x := w.openOptionalPart(name)
	for t := range x.walkElements() {
		if t.name == "comment" && w.reserveMemory(maxTitleBytes) {
			comment, _ := w.formatRichText(readRichText(x), runFormat{})
			text.appendBlock(normalizeTitle(t.getAttr("ref"))+": "+comment, true)
		}
	}
	return text.String()
}
