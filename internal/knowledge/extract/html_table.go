package extract

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	maxColumnSpan    = 1000 // as in the HTML standard
	maxDataCellBytes = 1000 // a longer cell with several paragraphs is page layout, unless the table has a header
)

// htmlTable collects the rows of an open <table>.
type htmlTable struct {
	rows           []htmlRow
	isRowOpen      bool
	inHead         bool
	isPresentation bool
	rowGroup       int // counts <thead>, <tbody> and <tfoot>; a row span ends with its group
}

type htmlRow struct {
	cells          []htmlCell
	group          int
	inHead, isBold bool
}

type htmlCell struct {
	text                string // rendered, with its line breaks and heading marks
	columnSpan, rowSpan int
	isHeader, hasTable  bool
}

// startTableElement opens a table, a row group, a row or a cell.
func (r *htmlReader) startTableElement(e *htmlElement, tag html.Token) {
	t := e.table
	if e.isHidden || t == nil && e.tag != atom.Table {
		return
	}
	r.endHeading()
	r.endRun()
	r.link.isBlock = true
	switch e.tag {
	case atom.Table:
		role := getHTMLAttr(tag, "role")
		t = &htmlTable{isPresentation: role == "presentation" || role == "none"}
		e.table, e.list, e.onClose = t, nil, func() { r.writeTable(t) }
	case atom.Thead, atom.Tbody, atom.Tfoot:
		t.inHead, t.isRowOpen = e.tag == atom.Thead, false
		t.rowGroup++
		e.onClose = func() { t.inHead, t.isRowOpen = false, false }
	case atom.Tr:
		t.isRowOpen, e.onClose = false, func() { t.isRowOpen = false }
		r.startRow(t)
	default:
		r.startCell(e, tag)
	}
}

func (r *htmlReader) startRow(t *htmlTable) {
	if !t.isRowOpen && r.out.reserveMemory(entryCost) {
		t.rows, t.isRowOpen = append(t.rows, htmlRow{group: t.rowGroup, inHead: t.inHead, isBold: true}), true
	}
}

func (r *htmlReader) startCell(e *htmlElement, tag html.Token) {
	t := e.table
	if r.startRow(t); !r.out.reserveMemory(2 * cellCost) {
		return
	}
	c := htmlCell{
		columnSpan: min(max(getHTMLIntAttr(tag, "colspan", 1), 1), maxColumnSpan),
		rowSpan:    getHTMLIntAttr(tag, "rowspan", 1), isHeader: e.tag == atom.Th,
	}
	rowIndex, start, tableCount := len(t.rows)-1, len(r.text), r.tableCount
	r.marker, r.hasRegularText, e.list = "", false, nil
	e.onClose = func() {
		r.endHeading()
		c.text, c.hasTable, r.link.isBlock = r.cutText(start), r.tableCount > tableCount, true
		row := &t.rows[rowIndex]
		row.cells, row.isBold = append(row.cells, c), row.isBold && !r.hasRegularText
	}
}

// isHeader reports whether the markup makes r a header: it is in <thead>, or all its text is in <th>.
func (r htmlRow) isHeader() bool {
	return r.inHead || slices.ContainsFunc(r.cells, func(c htmlCell) bool { return c.isHeader }) &&
		!slices.ContainsFunc(r.cells, func(c htmlCell) bool { return !c.isHeader && c.text != "" })
}

// isLayout reports whether r arranges parts of the page instead of values.
func (r htmlRow) isLayout() bool {
	return slices.ContainsFunc(r.cells, func(c htmlCell) bool {
		_, afterHeading, hasHeading := strings.Cut(c.text, headingEnd)
		return hasHeading && (afterHeading != "" || len(r.cells) == 1) ||
			strings.Contains(c.text, "\n") && (len(r.cells) == 1 || c.hasTable || len(c.text) > maxDataCellBytes)
	})
}

// writeTable appends the text of t. The cells of its layout rows become blocks, and each run of other rows is formatted
// as a table.
func (r *htmlReader) writeTable(t *htmlTable) {
	r.endHeading()
	r.endRun()
	hasHeader := !t.isPresentation && slices.ContainsFunc(t.rows, func(row htmlRow) bool { return len(row.cells) > 1 && row.isHeader() })
	var blocks textBuilder
	start := 0
	for i, row := range t.rows {
		if !hasHeader && row.isLayout() {
			blocks.appendBlock(r.formatRows(t.rows[start:i]), false)
			for _, c := range row.cells {
				blocks.appendBlock(c.text, false)
			}
			start = i + 1
		}
	}
	blocks.appendBlock(r.formatRows(t.rows[start:]), false)
	if blocks.Len() > 0 {
		r.queueElementSpace(atom.Table)
		r.writePendingSpace()
		r.text = append(r.text, blocks.String()...)
		r.tableCount++
	}
}

// formatRows assigns the cells to columns and returns the rows' text. A cell is repeated in each row that it spans.
func (r *htmlReader) formatRows(source []htmlRow) string {
	var (
		rows  []row
		spans []rowSpan // by column
	)
	for i, sourceRow := range source {
		if i > 0 && sourceRow.group != source[i-1].group {
			spans = nil
		}
		current := row{number: len(rows) + 1}
		if spans = layOutRow(&current, sourceRow.cells, spans); !r.out.reserveMemory(cellCost * len(spans)) {
			return ""
		}
		if !slices.ContainsFunc(sourceRow.cells, func(c htmlCell) bool { return c.text != "" }) || len(current.cells) == 0 {
			continue
		}
		isHeader := sourceRow.isHeader()
		current.isMarkedData = !isHeader && sourceRow.cells[0].isHeader
		if current.isMarkedHeader = isHeader; sourceRow.isBold && !current.isMarkedData {
			current.emphasis = boldEmphasis
		}
		rows = append(rows, current)
	}
	if rows == nil {
		return ""
	}
	markEmphasizedHeaders(rows)
	return r.out.formatBlock(block{rows: rows})
}

// rowSpan is a cell that continues into later rows.
type rowSpan struct {
	cell
	remaining int // rows; negative for all the rest of the group
}

// layOutRow adds to r the cells that continue from above and its own, and returns those that continue below.
func layOutRow(r *row, cells []htmlCell, above []rowSpan) (below []rowSpan) {
	for col := 0; len(cells) > 0 || len(above) > 0; {
		var span rowSpan
		if len(above) > 0 && (above[0].col <= col || len(cells) == 0) {
			span, above = above[0], above[1:]
		} else {
			c := cells[0]
			text, end := strings.ReplaceAll(headingMarkRemover.Replace(c.text), "\u00a0", " "), col+c.columnSpan
			if c.hasTable && strings.Contains(text, " | ") {
				text = formatNestedTable(text)
			}
			if len(above) > 0 {
				end = min(end, above[0].col)
			}
			span, cells = rowSpan{cell{col, end, text}, c.rowSpan}, cells[1:]
		}
		r.addCell(span.col, span.end-span.col, span.text)
		if span.remaining--; span.remaining != 0 {
			span.text = truncateMiddle(span.text, maxRepeatBytes)
			below = append(below, span)
		}
		col = span.end
	}
	return below
}
