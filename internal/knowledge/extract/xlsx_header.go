package extract

import (
	"slices"
	"strings"
)

func (s *cellStyles) getEmphasis(style int) (e emphasis) {
	const firstCustomFill = 2
	if s.getFont(style).flags&flagBold != 0 {
		e |= boldEmphasis
	}
	if style < len(s.fillIndexes) && s.fillIndexes[style] >= firstCustomFill {
		e |= fillEmphasis
	}
	return e
}

// markDeclaredHeader marks the row that t, a sheet's frozen pane or autofilter or a table part's root, makes a header.
func markDeclaredHeader(rows []row, t tag) {
	number := t.getIntAttr("ySplit", 0)
	if area, ok := parseRange(t.getAttr("ref")); ok {
		number = area.top
	} else if !strings.HasPrefix(t.getAttr("state"), "frozen") {
		return
	}
	markHeaderRow(rows, number, t.name == "pane", t.getAttr("headerRowCount") != "0")
}

// markHeaderRow marks row number, which is the last frozen row if isFrozen, and otherwise the first of a declared range.
func markHeaderRow(rows []row, number int, isFrozen, hasHeader bool) {
	i, found := findRow(rows, number)
	switch {
	case !found:
	case !hasHeader:
		rows[i].isMarkedHeader, rows[i].isMarkedData = false, true
	case !isFrozen || i < sampleRows && !slices.ContainsFunc(rows[:i], func(r row) bool { return r.countColumns() >= len(rows[i].cells)-1 && len(r.cells) > 1 }):
		rows[i].isMarkedHeader = true // a pane may also freeze totals below the header
	}
}

// markHeaders marks the header rows of a sheet. declarations are its pane and autoFilter elements.
func (w workbook) markHeaders(rows []row, links relations, declarations []tag) {
	markEmphasizedHeaders(rows)
	for _, t := range declarations {
		markDeclaredHeader(rows, t)
	}
	for _, link := range links.all {
		if link.kind != "table" || !w.hasMember(link.target) {
			continue
		}
		if t := w.readOptionalContent(func() tag { return w.readRoot(link.target) }); t.name == "table" {
			markDeclaredHeader(rows, t)
		}
	}
}
