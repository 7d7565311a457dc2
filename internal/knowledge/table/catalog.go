package table

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// ColumnsTable is the name of the built-in table that describes every column of a Catalog.
const ColumnsTable = "_columns"

// File is a document or an attachment that has tables.
type File struct {
	Name         string
	ID           string // changes with the name or the content
	IsAttachment bool
	Schemas      []Schema

	// LoadDatabase returns the result of BuildDatabase for the file.
	LoadDatabase func(context.Context) ([]byte, error)
}

// Table is a table under its SQL name.
type Table struct {
	*Schema
	Name string
	File *File

	index int // in File.Schemas
}

// FormatLocator returns the sheet and the rows of t, for a citation.
func (t Table) FormatLocator() string {
	rows := fmt.Sprintf("rows %d–%d", t.FirstRow, t.LastRow)
	if t.FirstRow == t.LastRow {
		rows = fmt.Sprintf("row %d", t.FirstRow)
	}
	return strings.TrimPrefix(t.Sheet+", "+rows, ", ")
}

// Catalog is an immutable set of named tables, which are all that a query can read. The zero Catalog is empty.
type Catalog struct {
	Tables []Table

	names nameSet
}

// AddFiles returns a Catalog that also has the tables of files. The existing tables keep their names.
func (c Catalog) AddFiles(files []*File) Catalog {
	if len(files) == 0 {
		return c
	}
	extended := Catalog{Tables: slices.Clone(c.Tables), names: nameSet{ColumnsTable: 1}}
	maps.Copy(extended.names, c.names)

	// A CSV file has the first claim to its name, and then the file nearest to the root.
	getRank := func(f *File) int { return 1000*toCount(f.Schemas[0].Sheet != "") + strings.Count(f.Name, "/") }
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return cmp.Compare(getRank(a), getRank(b)) })
	// Additional tables are named last, so that "sales_2" goes to sales_2.csv and not to a second table of sales.csv.
	names := map[*Schema]string{}
	for _, isFirstPass := range []bool{true, false} {
		for _, f := range files {
			hasSheets := f.Schemas[0].Sheet != f.Schemas[len(f.Schemas)-1].Sheet
			fullStem := norm.NFC.String(strings.TrimSuffix(f.Name, path.Ext(f.Name)))
			for i := range f.Schemas {
				schema, suffix := &f.Schemas[i], ""
				if hasSheets {
					suffix = "_" + norm.NFC.String(strings.TrimSuffix(schema.Sheet, " (hidden)"))
				}
				name := path.Base(fullStem) + suffix
				isTaken := extended.names[strings.ToLower(name)] > 0
				switch {
				case names[schema] != "", isFirstPass && (isTaken || schema.IsSummary || schema.IsPreamble):
					continue
				case schema.IsSummary:
					name = names[&f.Schemas[i-1]] + "_summary"
				case isTaken && (i == 0 || f.Schemas[i-1].Sheet != schema.Sheet):
					name = strings.ReplaceAll(fullStem, "/", "_") + suffix
				}
				if strings.HasPrefix(strings.ToLower(name), "sqlite_") { // reserved
					name = "_" + name
				}
				names[schema] = extended.names.allocateName(name)
			}
		}
	}
	for _, f := range files {
		for i := range f.Schemas {
			extended.Tables = append(extended.Tables, Table{Schema: &f.Schemas[i], Name: names[&f.Schemas[i]], File: f, index: i})
		}
	}
	return extended
}

// buildColumnsTable returns the table ColumnsTable of c.
func (c Catalog) buildColumnsTable() Table {
	var rows [][]any
	for _, t := range c.Tables {
		for _, column := range t.Columns {
			notes := strings.TrimSpace(column.Detail + " " + column.Warning)
			rows = append(rows, []any{t.Name, column.Name, string(column.Type), notes, t.File.Name, t.Sheet, t.RowCount})
		}
	}
	t := typedTable{RowCount: len(rows), getValue: func(rowIndex, columnIndex int) any { return rows[rowIndex][columnIndex] }}
	for _, name := range []string{"table_name", "column_name", "type", "notes", "file", "sheet"} {
		t.Columns = append(t.Columns, Column{Name: name, Type: Text})
	}
	t.Columns = append(t.Columns, Column{Name: "row_count", Type: Integer})
	loadDatabase := func(ctx context.Context) ([]byte, error) { return serializeTables(ctx, []typedTable{t}) }
	return Table{Schema: &t.Schema, Name: ColumnsTable, File: &File{Name: ColumnsTable, LoadDatabase: loadDatabase}}
}
