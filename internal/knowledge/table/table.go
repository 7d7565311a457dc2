// Package table turns the tables of CSV files and spreadsheets into typed SQLite tables, and runs read-only queries on them
// in a child process.
package table

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"roost/internal/knowledge/extract"
)

const (
	maxTablesPerFile = 500
	maxColumns       = 1000       // SQLite allows 2,000, and each may have a column with its original text
	maxCells         = 50_000_000 // of one table, counting blanks, so that a sparse sheet's cost is bounded
	maxNameRunes     = 200
)

// Schema describes one table of a file. It depends only on the file's content.
type Schema struct {
	Sheet      string   `json:"sheet,omitempty"`
	Title      string   `json:"title,omitempty"`
	Page       int      `json:"page"`
	FirstRow   int      `json:"firstRow"`
	LastRow    int      `json:"lastRow"`
	RowCount   int      `json:"rowCount"`
	Columns    []Column `json:"columns"`
	Warning    string   `json:"warning,omitempty"`   // applies to every result that reads the table
	IsSummary  bool     `json:"isSummary,omitzero"`  // it holds the total rows and remarks of the table before it
	IsPreamble bool     `json:"isPreamble,omitzero"` // it has no header, and precedes a table that has one, as an account's details do
}

// typedTable is a Schema and access to its values.
type typedTable struct {
	Schema
	// getValue returns the value for Schema.Columns[columnIndex] in the row rowIndex, from 0 up to RowCount.
	getValue func(rowIndex, columnIndex int) any
}

// InferSchemas returns the schemas of the tables that BuildDatabase creates from sources. A change to its result requires
// a new extract.Version, since schemas are stored.
func InferSchemas(sources []extract.Table) (schemas []Schema) {
	for _, t := range inferTables(sources) {
		schemas = append(schemas, t.Schema)
	}
	return schemas
}

func inferTables(sources []extract.Table) (tables []typedTable) {
	for i, source := range sources[:min(len(sources), maxTablesPerFile)] {
		inferred := inferTable(source)
		isSibling := func(j int) bool {
			return j >= 0 && j < len(sources) && sources[j].Sheet == source.Sheet && slices.Equal(sources[j].ColumnNames, source.ColumnNames)
		}
		if isSibling(i-1) || isSibling(i+1) {
			inferred[0].Warning = strings.TrimSpace(inferred[0].Warning + " The file has more tables with these columns, which a total may need.")
		} else if i+1 < len(sources) && mayContinue(source, sources[i+1]) {
			inferred[0].Warning = strings.TrimSpace(fmt.Sprintf("%s The rows after an empty row, up to row %d, are a separate table, but may continue this one.",
				inferred[0].Warning, sources[i+1].GetRowNumber(sources[i+1].RowCount()-1)))
		}
		inferred[0].IsPreamble = !hasHeader(source) && i+1 < len(sources) && sources[i+1].Sheet == source.Sheet && hasHeader(sources[i+1])
		tables = append(tables, inferred...)
	}
	if len(sources) > maxTablesPerFile {
		tables[0].Warning += fmt.Sprintf(" Only the first %d of the file's %d tables can be queried.", maxTablesPerFile, len(sources))
	}
	return tables
}

func hasHeader(source extract.Table) bool {
	return slices.ContainsFunc(source.ColumnNames, func(name string) bool { return name != "" })
}

// mayContinue reports whether next could be more rows of source, the first of which was mistaken for a header.
func mayContinue(source, next extract.Table) bool {
	return next.Sheet == source.Sheet && next.Title == "" && len(next.ColumnNames) == len(source.ColumnNames) &&
		source.ColumnNames[0] != next.ColumnNames[0] && next.GetRowNumber(0) > source.GetRowNumber(source.RowCount()-1)
}

// inferTable returns the data rows of source as a table, followed by its summary rows if it has any.
func inferTable(source extract.Table) []typedTable {
	var warnings []string
	names := source.ColumnNames
	if limit := max(min(maxColumns, maxCells/source.RowCount()), 1); len(names) > limit {
		warnings = append(warnings, fmt.Sprintf("Only the first %d of its %d columns can be queried.", limit, len(names)))
		names = names[:limit]
	}
	if !hasHeader(source) {
		warnings = append(warnings, "No header was found, so the columns are numbered, and the first row is data.")
	}
	if skipped := source.SkippedRows; len(skipped) > 0 {
		warnings = append(warnings, fmt.Sprintf("Totals are incomplete: %s left out, for more fields than the header or an unclosed quote (%s).",
			formatCount(len(skipped), "record is", "records are"), formatRowNumbers(skipped)))
	}
	usedNames := nameSet{}
	columns, dataRows := make([]*columnProfile, len(names)), make([]int, source.RowCount())
	for i := range dataRows {
		dataRows[i] = i
	}
	for i, name := range names {
		name = cmp.Or(fmt.Sprintf("%.*s", maxNameRunes, norm.NFC.String(name)), "column_"+strconv.Itoa(i+1))
		columns[i] = profileColumn(source, i, usedNames.allocateName(name), dataRows)
	}

	summaryRows, candidateRows, mismatchedRows := findSummaryRows(columns, source.RowCount())
	toRowNumbers := func(rowIndexes []int) (numbers []int) {
		for _, rowIndex := range rowIndexes {
			numbers = append(numbers, source.GetRowNumber(rowIndex))
		}
		return numbers
	}
	if len(candidateRows) > 0 {
		warnings = append(warnings, fmt.Sprintf("Possible total rows are included, so a sum may count values twice (%s, starting with %s).",
			formatRowNumbers(toRowNumbers(candidateRows)), quoteValue(columns[0].getCell(candidateRows[0]).Text)))
	}
	if len(summaryRows) > 0 {
		warnings = append(warnings, fmt.Sprintf("Total rows and remarks are left out (%s).", formatRowNumbers(toRowNumbers(summaryRows))))
		if len(mismatchedRows) > 0 {
			warnings = append(warnings, fmt.Sprintf("The file's own total (%s) is not the sum of the remaining rows: they may include "+
				"subtotals, or the total may be outdated or filtered.", formatRowNumbers(toRowNumbers(mismatchedRows))))
		}
		dataRows = slices.DeleteFunc(dataRows, func(rowIndex int) bool {
			_, isSummary := slices.BinarySearch(summaryRows, rowIndex)
			return isSummary
		})
		for i, p := range columns {
			columns[i] = profileColumn(source, i, p.Name, dataRows)
		}
	}
	tables := []typedTable{buildTypedTable(source, columns, dataRows, usedNames)}
	if tables[0].Warning = strings.Join(warnings, " "); len(summaryRows) == 0 {
		return tables
	}
	summaryColumns := make([]*columnProfile, len(columns))
	usedNames = nameSet{}
	for i, p := range columns {
		summaryColumns[i] = profileColumn(source, i, usedNames.allocateName(p.Name), summaryRows)
		if p.decimalMark != 0 && len(summaryColumns[i].marks) == 0 {
			summaryColumns[i].decimalMark = p.decimalMark
		}
	}
	summary := buildTypedTable(source, summaryColumns, summaryRows, usedNames)
	summary.IsSummary = true
	return append(tables, summary)
}

// buildTypedTable types columns, which are the profiles of rowIndexes. A column that loses information in the conversion
// also gets a column with its original text, after all the others.
func buildTypedTable(source extract.Table, columns []*columnProfile, rowIndexes []int, usedNames nameSet) typedTable {
	marks, orders := evidence{}, evidence{}
	for _, p := range columns {
		if p.isPredominant(p.numberCount) && !p.hasIdentifierName() {
			for mark, count := range p.marks {
				marks[mark] += count
			}
		}
		if p.isPredominant(p.dateCount) {
			for order, count := range p.orders {
				orders[order] += count
			}
		}
	}
	t := typedTable{
		Sheet: source.Sheet, Title: source.Title, Page: source.Page, RowCount: len(rowIndexes),
		FirstRow: source.GetRowNumber(rowIndexes[0]), LastRow: source.GetRowNumber(rowIndexes[len(rowIndexes)-1]),
	}
	var textColumns []*columnProfile
	for _, p := range columns {
		p.chooseType(marks.getUnanimous(), orders.getUnanimous())
		if p.describeValues(rowIndexes); p.needsText {
			original := &columnProfile{Name: usedNames.allocateName(p.Name + "_text"), Type: Text, Detail: "as written", source: source, index: p.index}
			p.addWarning("The original cells are in %s.", QuoteName(original.Name))
			textColumns = append(textColumns, original)
		}
	}
	columns = slices.Concat(columns, textColumns)
	for _, p := range columns {
		t.Columns = append(t.Columns, p.Column)
	}
	t.getValue = func(rowIndex, columnIndex int) any {
		p := columns[columnIndex]
		c := p.getCell(rowIndexes[rowIndex])
		if c.IsStruck && columnIndex >= len(columns)-len(textColumns) {
			return "~~" + c.Text + "~~"
		}
		value, _ := p.convertCell(c)
		return value
	}
	return t
}

// formatRowNumbers lists the first few of numbers.
func formatRowNumbers(numbers []int) string {
	var listed []string
	for _, n := range numbers[:min(len(numbers), maxListedValues)] {
		listed = append(listed, strconv.Itoa(n))
	}
	switch {
	case len(numbers) == 1:
		return "row " + listed[0]
	case len(numbers) > len(listed):
		return fmt.Sprintf("rows %s and %d more", strings.Join(listed, ", "), len(numbers)-len(listed))
	}
	return "rows " + strings.Join(listed, ", ")
}

// nameSet holds the lower-case SQL names in use, each with the last suffix that was allocated for it.
type nameSet map[string]int

// allocateName returns name or, if it is in use, name with a numeric suffix.
func (s nameSet) allocateName(name string) string {
	key, unique := strings.ToLower(name), name
	for s[strings.ToLower(unique)] > 0 {
		s[key]++
		unique = name + "_" + strconv.Itoa(s[key])
	}
	s[strings.ToLower(unique)] = 1
	return unique
}

// QuoteName returns name as an SQL identifier.
func QuoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
