package table

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
)

var extractor = extract.New(extract.Config{})

func newFile(t testing.TB, name, content string) *File {
	t.Helper()
	doc, err := extractor.Extract(t.Context(), name, []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	schemas := InferSchemas(doc.Tables)
	if len(schemas) == 0 {
		t.Fatalf("%s has no table", name)
	}
	build := sync.OnceValues(func() ([]byte, error) { return BuildDatabase(t.Context(), doc.Tables, schemas) })
	return &File{Name: name, Schemas: schemas, LoadDatabase: func(context.Context) ([]byte, error) { return build() }}
}

func newCatalog(files ...*File) Catalog { return Catalog{}.AddFiles(files) }

// dumpTables returns a line "name:TYPE,... / value,... / ..." for each table of the file, and all warnings.
func dumpTables(t testing.TB, name, content string) (dump, warnings string) {
	t.Helper()
	doc, err := extractor.Extract(t.Context(), name, []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, table := range inferTables(doc.Tables) {
		var fields []string
		warnings += table.Warning
		for _, c := range table.Columns {
			fields, warnings = append(fields, c.Name+":"+string(c.Type)), warnings+c.Warning
		}
		line := strings.Join(fields, ",")
		for rowIndex := range table.RowCount {
			for i := range fields {
				var v replyValue
				_ = v.Scan(table.getValue(rowIndex, i))
				fields[i] = v.formatText()
			}
			line += " / " + strings.Join(fields, ",")
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n"), warnings
}

func TestDottedIdentifiersKeepTrailingZeros(t *testing.T) {
	dump, _ := dumpTables(t, "a.csv", "GL Account,Amount\n1000.10,2.50\n1000.1,2.5\n")
	if expected := "GL Account:TEXT,Amount:REAL / 1000.10,2.5 / 1000.1,2.5"; dump != expected {
		t.Errorf("tables = %q, expected %q", dump, expected)
	}
}

func expectWarning(t *testing.T, warnings, expected string) {
	t.Helper()
	if !strings.Contains(warnings, expected) || expected == "" && warnings != "" {
		t.Errorf("warnings = %q, expected %q", warnings, expected)
	}
}

func TestColumnTypes(t *testing.T) {
	for _, c := range []struct{ name, cells, expected, warning string }{
		{"decimal commas", "1.234,56|1.234|-0,5", "REAL 1234.56|1234|-0.5", ""},
		{"thousands", "1,234|1,234,567|12", "INTEGER 1234|1234567|12", ""},
		{"other groupings", "1 234.5|1'234.50|12,34,567.00|1\u202f000", "REAL 1234.5|1234.5|1234567|1000", ""},
		{"currency", "$1,200.00|($35.10)|-$4|$ -|5.25-", "REAL 1200|-35.1|-4|NULL|-5.25", "1 cell is marked as missing"},
		{"currency names", "12,50 EUR|EUR 3,-|−7 EUR", "REAL 12.5|3|-7", ""},
		{"mixed currencies", "$5|€6", "REAL 5|6", `mixes the units ["$" "€"]`},
		{"percentages", "25,6 %|7%|-0,1%", "REAL 0.256|0.07|-0.001", ""},
		{"percentages and plain numbers", "5%|7", "REAL 0.05|7", "mixes the units"},
		{"exponents", "1.5E+3|2e-2|1.234E3", "REAL 1500|0.02|1234", ""},
		{"ambiguous numbers", "1.234|12.500|7", "TEXT 1.234|12.500|7", "Ambiguous number format: in '1.234'"},
		{"conflicting marks", "1,5|2.5|1.234", "TEXT 1,5|2.5|1.234", "Ambiguous number format"},
		{"a leading zero decides", "0.125|1.234", "REAL 0.125|1.234", ""},
		{"codes", "00501|10001", "TEXT 00501|10001", ""},
		{"a padded quantity", "05|7|100", "TEXT 05|7|100", "To compare or sort them as numbers"},
		{"quoted codes", `="007"|="120"`, "TEXT 007|120", ""},
		{"long ids", "12345678901234567890|42", "TEXT 12345678901234567890|42", ""},
		{"phone numbers", "+4930123456|+14155550100", "TEXT +4930123456|+14155550100", ""},
		{"addresses", "192.168.100.200|10.100.100.100", "TEXT 192.168.100.200|10.100.100.100", ""},
		{"missing values", "1||N/A|2", "INTEGER 1|NULL|NULL|2", "1 cell is marked as missing"},
		{"a few words", "1|2|pending|4", "INTEGER 1|2|NULL|4", "1 cell is not of this type, and NULL, so aggregates omit them (row 4: 'pending')"},
		{"many words", "1|a|b|c", "TEXT 1|a|b|c", "Only 1 of its 4 values are numbers"},
		{"Namibia", "NA|DE", "TEXT NA|DE", ""},
		{"case variants", "Süd|SÜD", "TEXT Süd|SÜD", "differ only in case"},
		{"typographic variants", "North|Ｎorth.", "TEXT North|Ｎorth.", "separate groups"},
		{"decomposed accents", "Süd|Su\u0308d", "TEXT Süd|Süd", ""},
		{"booleans", "TRUE|false", "BOOLEAN 1|0", ""},
		{"day first", "31/01/2024|01/02/2024", "DATE 2024-01-31|2024-02-01", ""},
		{"month first", "1/31/2024 1:05 PM|1/2/2024 12:00 AM", "DATE 2024-01-31 13:05:00|2024-01-02 00:00:00", ""},
		{"dots", "01.02.2024|3.4.2024", "DATE 2024-02-01|2024-04-03", ""},
		{"month names", "5 Jan 2024|March 3rd, 2024|7. März 2024|2024年1月5日", "DATE 2024-01-05|2024-03-03|2024-03-07|2024-01-05", ""},
		{"leading names", "Tue, 5 Mar 2024|MÄRZ 7, 2024|Août 9 2024|Dez 1 2024", "DATE 2024-03-05|2024-03-07|2024-08-09|2024-12-01", ""},
		{"offsets", "2024-01-05T10:00:00Z|2024-01-05T10:00:00.5+0200", "DATE 2024-01-05 10:00:00|2024-01-05 10:00:00.5+02:00", ""},
		{"short years", "05-Jan-24|06-Feb-99", "DATE 2024-01-05|1999-02-06", "Two-digit years"},
		{"ambiguous dates", "01/02/2024|03/04/2024", "TEXT 01/02/2024|03/04/2024", "Ambiguous date format"},
		{"an impossible date", "2024-02-30|2024-02-28|2024-02-29", "DATE NULL|2024-02-28|2024-02-29", "row 2: '2024-02-30'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			content := "sep=;\nkey;value\n"
			for i, cell := range strings.Split(c.cells, "|") {
				content += fmt.Sprintf("key %c;%s\n", 'a'+i, cell)
			}
			dump, warnings := dumpTables(t, "a.csv", content)
			var values []string
			for line := range strings.SplitSeq(dump, " / ") {
				_, value, _ := strings.Cut(line, ",")
				if strings.Contains(dump, "value_text") {
					value, _, _ = strings.Cut(value, ",")
				}
				values = append(values, value)
			}
			if actual := strings.TrimPrefix(values[0], "value:") + " " + strings.Join(values[1:], "|"); actual != c.expected {
				t.Errorf("column = %q, expected %q", actual, c.expected)
			}
			expectWarning(t, warnings, c.warning)
		})
	}
}

func TestTableLayouts(t *testing.T) {
	const sales = "region:TEXT,amount:INTEGER / N,10 / S,25"
	for _, c := range []struct{ name, content, expected, warning string }{
		{"titles", "Sales report\n\nregion,amount\nN,10\nS,25", sales, ""},
		{"a repeated header", "region,amount\nN,10\nregion,amount\nS,25", sales, ""},
		{"no header", "N,10\nS,25", "column_1:TEXT,column_2:INTEGER / N,10 / S,25", "No header"},
		{"duplicate and empty names", "a,A,,\"b\"\"\"\n1,2,3,4", `a:INTEGER,A_2:INTEGER,column_3:INTEGER,b":INTEGER / 1,2,3,4`, ""},
		{"two header rows", "Region,Q1,,Q2,\n,Units,Sales,Units,Sales\nN,1,2,3,4\nS,5,6,7,8",
			"Region:TEXT,Q1 Units:INTEGER,Q1 Sales:INTEGER,Q2 Units:INTEGER,Q2 Sales:INTEGER / N,1,2,3,4 / S,5,6,7,8", ""},
		{"one column", "amount\n1,5\n2,25", "amount:REAL / 1.5 / 2.25", ""},
		{"separators in a cell", "a,b\n\"x|y\nz\",1", "a:TEXT,b:INTEGER / x|y\nz,1", ""},
		{"an extra field", "region,amount\nN,10\nE,1,000\nS,25", sales, "1 record is left out"},
		{"two tables", "region,amount\nN,10\nS,25\n\nitem,cost,stock\nfig,1,2", sales + "\nitem:TEXT,cost:INTEGER,stock:INTEGER / fig,1,2", ""},
		{"adjacent tables", "region,amount,,item,cost\nN,10,,fig,1\nS,25,,,", sales + "\nitem:TEXT,cost:INTEGER / fig,1", ""},
		{"a total", "region,amount\nN,10\nS,25\nTotal,35", sales + "\nregion:TEXT,amount:INTEGER / Total,35", "left out (row 4)"},
		{"a stale total", "region,amount\nN,10\nS,25\nGesamt:,99", sales + "\nregion:TEXT,amount:INTEGER / Gesamt:,99", "left out (row 4)"},
		{"a total first", "region,amount\nTotal,35\nN,10\nS,25", sales + "\nregion:TEXT,amount:INTEGER / Total,35", "left out (row 2)"},
		{"a total without a label", "region,amount\nN,10\nS,25\n,35", sales + "\nregion:TEXT,amount:INTEGER / NULL,35", "left out (row 4)"},
		{"subtotals", "r,c,n\nN,a,1\nN,b,2\nN total,,3\nS,c,4\nS total,,4\nGrand total,,7",
			"r:TEXT,c:TEXT,n:INTEGER / N,a,1 / N,b,2 / S,c,4\nr:TEXT,c:TEXT,n:INTEGER / N total,NULL,3 / S total,NULL,4 / Grand total,NULL,7", "rows 4, 6, 7"},
		{"a total in the id column", "id,n\n1,10\n2,25\nTotal,35", "id:INTEGER,n:INTEGER / 1,10 / 2,25\nid:TEXT,n:INTEGER / Total,35", "row 4"},
		{"a company named Total", "firm,country,n\nShell,UK,5\nTotal Energies,FR,7\nBP,UK,9", "firm:TEXT,country:TEXT,n:INTEGER / Shell,UK,5 / Total Energies,FR,7 / BP,UK,9", ""},
		{"a company named only Total", "firm,n\nShell,9\nTotal,7", "firm:TEXT,n:INTEGER / Shell,9 / Total,7", "Possible total rows are included"},
		{"an average", "region,amount\nN,10\nS,25\nTotal,35\nAverage,17.5", sales + "\nregion:TEXT,amount:REAL / Total,35 / Average,17.5", "rows 4, 5"},
		{"a blank label by chance", "r,n\nN,1\nS,2\n,3\nE,9", "r:TEXT,n:INTEGER / N,1 / S,2 / NULL,3 / E,9", "Possible total rows are included"},
		{"an unknown total label", "r,n\nN,1\nS,2\nE,4\nAll,7", "r:TEXT,n:INTEGER / N,1 / S,2 / E,4 / All,7", "Possible total rows are included"},
		{"a rating named Average", "name,rating,n\nAl,Good,1\nBo,Average,5", "name:TEXT,rating:TEXT,n:INTEGER / Al,Good,1 / Bo,Average,5", "Possible total rows"},
		{"an optional comment", "r,n,note\nN,1,late\nS,2,\nE,3,\nW,6,", "r:TEXT,n:INTEGER,note:TEXT / N,1,late / S,2,NULL / E,3,NULL / W,6,NULL", "Possible total rows"},
		{"an unknown label of two sums", "r,a,b\nN,1,2\nS,3,4\nAll,4,6", "r:TEXT,a:INTEGER,b:INTEGER / N,1,2 / S,3,4 / All,4,6", "Possible total rows"},
		{"unlabelled subtotals", "r,n\nN,3\nAl,1\nBo,2\nS,4\nCy,4\nGrand Total,7",
			"r:TEXT,n:INTEGER / N,3 / Al,1 / Bo,2 / S,4 / Cy,4\nr:TEXT,n:INTEGER / Grand Total,7", "own total (row 7) is not the sum"},
		{"blank amounts after an empty row", "a,b,n\nAl,X,1\nBo,Y,2\n\nCy,Z,", "a:TEXT,b:TEXT,n:INTEGER / Al,X,1 / Bo,Y,2 / Cy,Z,NULL", ""},
		{"a word in the first row", "task,owner,n\nPlan,,TBD\nBuild,Al,5\nTest,Bo,7",
			"task:TEXT,owner:TEXT,n:INTEGER,n_text:TEXT / Plan,NULL,NULL,TBD / Build,Al,5,5 / Test,Bo,7,7", "row 2: 'TBD'"},
		{"a row like a header", "region,amount\nN,10\nS,25\n\nE,pending\nW,4", sales + "\nE:TEXT,pending:INTEGER / W,4", "up to row 6, are a separate table"},
		{"a last category named Average", "r,n\nTop,3\nGood,50\nAverage,8", "r:TEXT,n:INTEGER / Top,3 / Good,50 / Average,8", "Possible total rows"},
		{"only an average", "region,amount\nN,10\nS,25\nAverage,18", sales + "\nregion:TEXT,amount:INTEGER / Average,18", "left out (row 4)"},
		{"group averages", "r,k,n\nN,a,1\nN,b,3\nN Average,,2\nGrand Average,,2",
			"r:TEXT,k:TEXT,n:INTEGER / N,a,1 / N,b,3 / N Average,NULL,2\nr:TEXT,k:TEXT,n:INTEGER / Grand Average,NULL,2", "Possible total rows"},
		{"German subtotals", "r,k,n\nN,a,1\nN,b,3\nN Ergebnis,,4", "r:TEXT,k:TEXT,n:INTEGER / N,a,1 / N,b,3\nr:TEXT,k:TEXT,n:INTEGER / N Ergebnis,NULL,4", "left out (row 4)"},
		{"a payee named Total", "day,payee,debit,balance\nMon,Al,2,98\nTue,Bo,3,95\nWed,Total Gym,5,90",
			"day:TEXT,payee:TEXT,debit:INTEGER,balance:INTEGER / Mon,Al,2,98 / Tue,Bo,3,95 / Wed,Total Gym,5,90", "Possible total rows"},
		{"group names written once", "r,k,n\nN,a,1\n,b,2\nS,c,4\n,d,5", "r:TEXT,k:TEXT,n:INTEGER / N,a,1 / NULL,b,2 / S,c,4 / NULL,d,5", "applies to the rows below"},
		{"a header above only text", "Employee,Office\nAl,Rome\nBo,Oslo", "Employee:TEXT,Office:TEXT / Al,Rome / Bo,Oslo", ""},
		{"only text and no header", "Al,Rome\nBo,Oslo\nCy,Rome", "column_1:TEXT,column_2:TEXT / Al,Rome / Bo,Oslo / Cy,Rome", "No header"},
		{"a remark", "region,amount\nN,10\nS,25\n\nSource: ledger", sales + "\nregion:TEXT,amount:TEXT / Source: ledger,NULL", "row 5"},
		{"units", "region,amount\n,EUR\nN,10\nS,25", sales + "\nregion:TEXT,amount:TEXT / NULL,EUR", "row 2"},
		{"a header after an empty row", "region,amount\nN,10\n\nregion,amount\nS,25", sales, ""},
		{"titled sections", "2023\nr,n\nN,1\n\n2024\nr,n\nN,2", "r:TEXT,n:INTEGER / N,1\nr:TEXT,n:INTEGER / N,2", "more tables with these columns"},
		{"names like numbers", "bib,100m,age\n7,11,30\n8,12,31", "bib:INTEGER,100m:INTEGER,age:INTEGER / 7,11,30 / 8,12,31", ""},
		{"only a header", "region,amount", "", ""},
		{"day numbers", "date,n\n45323,1", "date:INTEGER,n:INTEGER / 45323,1", "spreadsheet day numbers"},
		{"another column decides", "a;b\n1.234;0,5\n2.000;1,5", "a:INTEGER,b:REAL / 1234,0.5 / 2000,1.5", "as in the other columns"},
		{"mostly numeric ids", "sku,n\n1,1\n2,1\n3,1\nA4,1", "sku:TEXT,n:INTEGER / 1,1 / 2,1 / 3,1 / A4,1", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			dump, warnings := dumpTables(t, "a.csv", c.content)
			if dump != c.expected {
				t.Errorf("tables = %q, expected %q", dump, c.expected)
			}
			expectWarning(t, warnings, c.warning)
		})
	}
}

func TestSpreadsheetUsesStoredValues(t *testing.T) {
	var header string
	for name := range strings.FieldsSeq("day weight share zip fee") {
		header += `<c t="inlineStr"><is><t>` + name + `</t></is></c>`
	}
	parts := extracttest.NewSheetParts("Stock", `<sheetData><row>`+header+`</row>
		<row><c s="1"><v>45323</v></c><c><v>1.234</v></c><c s="2"><v>0.256</v></c><c s="3"><v>501</v></c><c s="4"><v>1234.567</v></c></row>
		<row><c s="1"><v>45324</v></c><c><v>0.30000000000000004</v></c><c s="2"><v>1</v></c><c s="3"><v>10001</v></c></row>
		</sheetData><mergeCells><mergeCell ref="E2:E3"/></mergeCells>`)
	parts["xl/_rels/workbook.xml.rels"] = extracttest.BuildRelations("worksheet=sheet.xml", "styles=styles.xml")
	parts["xl/styles.xml"] = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts><cellXfs><xf numFmtId="0"/>
		<xf numFmtId="14"/><xf numFmtId="9"/><xf numFmtId="164"/><xf numFmtId="3"/></cellXfs></styleSheet>`
	dump, warnings := dumpTables(t, "a.xlsx", string(parts.Zip()))
	const expected = "day:DATE,weight:REAL,share:REAL,zip:TEXT,fee:REAL / 2024-02-01,1.234,0.256,00501,1234.567 / 2024-02-02,0.3,1,10001,NULL"
	if dump != expected {
		t.Errorf("tables = %q, expected %q", dump, expected)
	}
	expectWarning(t, warnings, "merged across rows")
}

func TestStruckCellsAreReported(t *testing.T) {
	parts := extracttest.NewSheetParts("Stock", `<sheetData><row><c t="inlineStr"><is><t>fee</t></is></c></row>
		<row><c s="1"><v>30</v></c></row><row><c><v>60</v></c></row></sheetData>`)
	parts["xl/_rels/workbook.xml.rels"] = extracttest.BuildRelations("worksheet=sheet.xml", "styles=styles.xml")
	parts["xl/styles.xml"] = `<styleSheet><fonts><font/><font><strike/></font></fonts><cellXfs><xf fontId="0"/><xf fontId="1"/></cellXfs></styleSheet>`
	dump, warnings := dumpTables(t, "a.xlsx", string(parts.Zip()))
	if expected := "fee:INTEGER,fee_text:TEXT / 30,~~30~~ / 60,60"; dump != expected {
		t.Errorf("tables = %q, expected %q", dump, expected)
	}
	expectWarning(t, warnings, "1 cell is struck out")
}

func TestPreambleDoesNotTakeFileName(t *testing.T) {
	tables := newCatalog(newFile(t, "bank.csv", "Account:,12345\nPeriod:,Jan 2024\n\nday,payee,debit,credit\n2024-01-02,Al,5,6\n2024-01-03,Bo,7,8")).Tables
	if len(tables) != 2 || tables[0].Name != "bank_2" || tables[1].Name != "bank" {
		t.Errorf("tables = %+v, expected bank_2 and bank", tables)
	}
}

func TestDetailMentionsTimes(t *testing.T) {
	columns := newFile(t, "a.csv", "day,at\n2024-01-31,2024-01-31 10:00").Schemas[0].Columns
	if strings.Contains(columns[0].Detail, "with times") || !strings.Contains(columns[1].Detail, "with times") {
		t.Errorf("columns = %+v, expected only the second to have times", columns)
	}
}

func TestPlainNumbersMatchGeneralParser(t *testing.T) {
	for _, text := range []string{"0", "7", "0.1", "0,25", "19.99", "1234567.89", "999999999999999", "123456789012,35"} {
		actual, isPlain := parsePlainNumber(text)
		if expected, _ := parseNumber(" "+text, 0); !isPlain || actual != expected { // the space avoids the fast path
			t.Errorf("parsePlainNumber(%q) = %+v, %t; expected %+v", text, actual, isPlain, expected)
		}
	}
}

func TestTableNames(t *testing.T) {
	newNamedFile := func(name string, schemas ...Schema) *File { return &File{Name: name, Schemas: schemas} }
	documents := newCatalog(
		newNamedFile("2023/sales.csv", Schema{}), newNamedFile("Sales.xlsx", Schema{Sheet: "A"}),
		newNamedFile("book.xlsx", Schema{Sheet: "Q1"}, Schema{Sheet: "Q1", IsSummary: true}, Schema{Sheet: "Q1"}, Schema{Sheet: "Q 2"}),
		newNamedFile("sales.csv", Schema{}), newNamedFile("sales_2.csv", Schema{}), newNamedFile("sqlite_master.csv", Schema{}),
		newNamedFile("_columns.csv", Schema{}))
	var actual []string
	for _, table := range documents.AddFiles([]*File{newNamedFile("sales.csv", Schema{})}).Tables {
		actual = append(actual, table.File.Name+"="+table.Name)
	}
	const expected = "sales.csv=sales, sales_2.csv=sales_2, sqlite_master.csv=_sqlite_master, _columns.csv=_columns_2, 2023/sales.csv=2023_sales, " +
		"Sales.xlsx=Sales_3, book.xlsx=book_Q1, book.xlsx=book_Q1_summary, book.xlsx=book_Q1_2, book.xlsx=book_Q 2, sales.csv=sales_4"
	if joined := strings.Join(actual, ", "); joined != expected {
		t.Errorf("names = %s, expected %s", joined, expected)
	}
}
