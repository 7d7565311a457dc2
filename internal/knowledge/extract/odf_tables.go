package extract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// odfTable is the state of a table or a sheet while it is read.
type odfTable struct {
	isSheet            bool
	rows               []row
	merges             []cellRange
	columns            []odfColumnRange
	comments, drawings textBuilder // of a sheet
}

// odfColumnRange gives the default cell style of the columns from the end of the previous range up to end.
type odfColumnRange struct {
	end       int
	styleName string
}

// readTable consumes a table into table. Repeated empty rows and cells cost nothing.
func (p odfReader) readTable(table *odfTable) {
	const unusedColumn = 1024 // a range that reaches it extends to the edge of the sheet
	var columnCount, firstHeaderRow, lastHeaderRow int
	number := 1
	for t := range p.walkElements() {
		switch t.name {
		case "table-column":
			columnCount += getRepeatCount(t, "number-columns-repeated")
			table.columns = append(table.columns, odfColumnRange{columnCount, t.getAttr("default-cell-style-name")})
			p.reserveMemory(cellCost + len(t.attrs))
			if t.getAttr("visibility") == "collapse" && columnCount < unusedColumn {
				p.addNote(hiddenCellsNote)
			}
		case "table-row":
			if p.getParentName() == "table-header-rows" {
				firstHeaderRow, lastHeaderRow = cmp.Or(firstHeaderRow, number), number
			}
			repeatCount := getRepeatCount(t, "number-rows-repeated")
			r, size := p.readTableRow(table, t, number)
			if len(r.cells) > 0 && cmp.Or(t.getAttr("visibility"), "visible") != "visible" {
				p.addNote(hiddenCellsNote)
			}
			if len(r.cells) > 0 && p.reserveMemory(repeatCount*entryCost+(repeatCount-1)*size) {
				for i := 0; i < repeatCount && p.canContinue(); i++ {
					r.number, r.cells, r.sources = number+i, slices.Clone(r.cells), slices.Clone(r.sources)
					table.rows = append(table.rows, r)
				}
			}
			number += repeatCount
		default:
			p.readBlock(t, func(b block) { table.drawings.appendBlock(p.formatBlock(b), b.isListItem) })
		}
	}
	markEmphasizedHeaders(table.rows)
	for i, r := range table.rows {
		table.rows[i].isMarkedHeader = r.isMarkedHeader || r.number >= firstHeaderRow && r.number <= lastHeaderRow
	}
	for _, m := range table.merges {
		workbook{archive: p.archive}.expandMerge(table.rows, m)
	}
}

func getRepeatCount(t tag, name string) int { return max(t.getIntAttr(name, 1), 1) }

// readTableRow consumes a row. size is the memory that it reserved for the cells.
func (p odfReader) readTableRow(table *odfTable, start tag, number int) (r row, size int) {
	r = row{number: number, emphasis: boldEmphasis | fillEmphasis}
	p.onRun = func(style odfStyle) {
		if !style.isBold() {
			r.emphasis &^= boldEmphasis
		}
	}
	end, rowStyleName := 0, start.getAttr("default-cell-style-name")
	for t := range p.walkElements() {
		col := end
		end += getRepeatCount(t, "number-columns-repeated")
		if t.name != "table-cell" { // a covered cell can keep a value that the merge hides
			p.skipElement()
			continue
		}
		styleName := cmp.Or(t.getAttr("style-name"), rowStyleName, table.getColumnStyleName(col))
		style := p.styles.resolveStyle("table-cell", styleName, odfStyle{})
		text, source := p.readTableCell(table, t, style, col, number)
		if text == "" {
			continue
		} else if end > excelize.MaxColumns {
			p.setCorruptError(p.name)
		}
		if !table.isSheet || !style.isFilled() {
			r.emphasis &^= fillEmphasis
		}
		cost := (end - col) * (2*cellCost + len(text))
		if size += cost; !p.reserveMemory(cost) {
			break
		}
		rowSpan, columnSpan := getRepeatCount(t, "number-rows-spanned"), getRepeatCount(t, "number-columns-spanned")
		for ; col < end; col++ {
			r.addCell(col, 1, text)
			if source != (Cell{}) {
				r.sources = append(r.sources, sourceCell{col, source})
			}
			if rowSpan > 1 || columnSpan > 1 {
				table.merges = append(table.merges, cellRange{top: number, bottom: number + rowSpan - 1, col: col, end: col + columnSpan})
			}
		}
	}
	return r, size
}

func (table *odfTable) getColumnStyleName(col int) string {
	i, _ := slices.BinarySearchFunc(table.columns, col+1, func(c odfColumnRange, end int) int { return c.end - end })
	if i == len(table.columns) {
		return ""
	}
	return table.columns[i].styleName
}

// readTableCell consumes a cell, and returns its text and what that omits.
func (p odfReader) readTableCell(table *odfTable, start tag, style odfStyle, col, rowNumber int) (text string, source Cell) {
	valueType := cmp.Or(start.getAttr("value-type"), "string")
	if p.containerStyle = style; valueType != "string" { // marked below, once the value is formatted
		p.containerStyle = odfStyle{weight: style.weight}
	}
	if table.isSheet {
		p.onComment = func(text string) {
			reference, _ := excelize.CoordinatesToCellName(col+1, rowNumber)
			table.comments.appendBlock(reference+": "+text, true)
		}
	}
	var parts []string
	depth, hasChildren := len(p.path), false
	for t := range p.walkElements() {
		hasChildren = true
		isDrawing := table.isSheet && (t.name == "frame" || t.name == "control" || len(p.path) > depth+1)
		p.readBlock(t, func(b block) {
			if isDrawing {
				table.drawings.appendBlock(p.formatBlock(b), b.isListItem)
			} else {
				parts = append(parts, (&blockReader{part: p.part}).formatCellBlock(b))
			}
		})
	}
	if !hasChildren && start.getAttr("value-type") == "" { // a formula whose result is an empty string has a paragraph
		if _, formula, found := strings.Cut(start.getAttr("formula"), "="); found {
			p.addNote(missingResultNote)
			return "=" + formula, source
		}
	}
	if text = strings.Join(parts, " "); text == "NaN" && valueType == "float" { // a chart has no value here
		return "", source
	} else if table.isSheet || text == "" {
		text, source.Number = formatODFValue(start, valueType, text)
	}
	if valueType != "string" {
		text = style.getInlineStyle().Apply(text)
	}
	if plain := strings.Trim(text, "~"); text == "~~"+plain+"~~" && !strings.Contains(plain, "~~") {
		source.Text = plain // queries use the value of a wholly struck cell
	}
	return text, source
}
