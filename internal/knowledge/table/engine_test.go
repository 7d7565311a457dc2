package table

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"roost/internal/platform/apperr"
)

func formatResult(result Result) string {
	var rows []string
	for _, row := range result.Rows {
		rows = append(rows, strings.Join(row, ","))
	}
	return strings.Join(rows, " / ")
}

func newLedgerCatalog(t *testing.T) Catalog {
	return newCatalog(
		newFile(t, "ledger.csv", "city,debit,credit,day\nZürich,1234567.89,1234567.80,2024-01-31\nÄrla,0.10,0.20,2024-02-01\nBern,0.20,pending,2024-02-02"),
		newFile(t, "my cities.csv", "city,weight,opened\nBern,1.234,01/02/2024\nZürich,2.500,03/04/2024"))
}

func TestQueries(t *testing.T) {
	t.Parallel()
	catalog, engine := newLedgerCatalog(t), NewEngine(Config{Timeout: time.Minute})
	for _, c := range []struct{ sql, expected, tables, warning string }{
		{`SELECT sum(debit), sum(debit) = 0.3, avg(debit), total(NULL), sum(NULL), sum(2) FROM ledger WHERE debit < 1;`, "0.3,1,0.15,0,NULL,4", "ledger", ""},
		{`SELECT debit - credit FROM ledger LIMIT 1`, "0.09", "ledger", `"ledger"."credit": 1 cell is not of this type`},
		{`SELECT sum(debit) OVER (ORDER BY day ROWS 1 PRECEDING), strftime('%m', day) FROM Ledger`, "1234567.89,01 / 1234567.99,02 / 0.3,02", "ledger", ""},
		{`SELECT upper(city) FROM ledger WHERE city LIKE 'ä%' OR city = 'ZÜRICH' COLLATE NOCASE`, "ZÜRICH / ÄRLA", "ledger", ""},
		{`SELECT count(*) FROM ledger JOIN [my cities] USING (city)`, "2", "ledger,my cities", ""},
		{`SELECT sum(parse_number(weight, ',')), min(parse_date(opened, 'MDY')) FROM "my cities"`, "3734,2024-01-02", "my cities", "Ambiguous number format"},
		{`/* ; */ WITH ledger2 AS MATERIALIZED (SELECT ';' AS ledger) SELECT count(*) FROM ledger2 -- ; DROP`, "1", "", ""},
		{`SELECT count(*) / 2, 1.5 FROM ledger`, "1,1.5", "ledger", "discards the remainder"},
		{`SELECT count(*) / 3, sum(l.debit) / 2, '1/2' /* / */ FROM ledger l`, "1,617284.095,1/2", "ledger", ""},
		{`SELECT count(*), sum(value) FROM json_each('[1,2]')`, "2,3", "", ""},
		{`SELECT type FROM _columns WHERE table_name = 'ledger' AND column_name = 'day'`, "DATE", "", ""},
	} {
		result, err := engine.RunQuery(t.Context(), catalog, c.sql)
		var tables []string
		for _, table := range result.Tables {
			tables = append(tables, table.Name)
		}
		if actual := formatResult(result); err != nil || actual != c.expected || strings.Join(tables, ",") != c.tables {
			t.Errorf("%s = %q from %q, %v; expected %q from %q", c.sql, actual, tables, err, c.expected, c.tables)
		}
		expectWarning(t, strings.Join(result.Warnings, "\n"), c.warning)
	}
}

func TestRejectedQueries(t *testing.T) {
	t.Parallel()
	catalog, engine, directory := newLedgerCatalog(t), NewEngine(Config{Timeout: time.Minute}), t.TempDir()
	target := filepath.Join(directory, "out.db")
	const readOnly = "read-only"
	for sql, expected := range map[string]string{
		"":                                 readOnly,
		"DELETE FROM ledger":               readOnly,
		"ATTACH '" + target + "' AS other": readOnly,
		"VACUUM INTO '" + target + "'":     readOnly,
		"PRAGMA hard_heap_limit = 0":       readOnly,
		"SELECT 1; DROP TABLE ledger":      "several statements",
		"WITH x AS (SELECT 1) UPDATE ledger SET debit = 0": readOnly,
		"SELECT load_extension('" + target + "')":          readOnly,
		"SELECT * FROM pragma_database_list":               readOnly,
		"SELECT sql FROM sqlite_master":                    readOnly,
		"SELECT count(*) FROM dbstat":                      readOnly,
		"SELECT * FROM users":                              `no such table: users` + "\n" + `The names include "ledger", "my cities"`,
		`SELECT sum("amount") FROM ledger`:                 `no such column: "amount"`,
		`SELECT sum(weight) FROM "my cities"`:              "Ambiguous number format",
		`SELECT parse_number(weight) FROM "my cities"`:     "'1.234' is ambiguous",
		"SELECT zeroblob(1e9) || 'x'":                      "more than 16777216 bytes",
	} {
		if _, err := engine.RunQuery(t.Context(), catalog, sql); apperr.KindOf(err) != apperr.Invalid || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error = %v, expected %q", sql, err, expected)
		}
	}
	if entries, _ := os.ReadDir(directory); len(entries) > 0 {
		t.Errorf("a query created %v", entries)
	}
}

// The child enforces the rules itself, for statements that parseStatement would have rejected.
func TestChildRejectsOtherStatements(t *testing.T) {
	t.Parallel()
	engine, target := NewEngine(Config{Timeout: time.Minute}), filepath.Join(t.TempDir(), "out.db")
	for _, sql := range []string{"SELECT 1; ATTACH '%s' AS other", "VACUUM INTO '%s'", "CREATE TEMP TABLE '%s' (a)", "PRAGMA temp_store_directory = '%s'"} {
		response, err := engine.runChild(t.Context(), request{SQL: fmt.Sprintf(sql, target), Limits: engine.cfg})
		if _, statErr := os.Stat(target); err != nil || response.Error == "" || statErr == nil {
			t.Errorf("%s: reply = %+v, %v", sql, response, err)
		}
	}
}

func TestQueryLimits(t *testing.T) {
	t.Parallel()
	const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
	for _, c := range []struct {
		config       Config
		sql, setting string
	}{
		{Config{Timeout: 200 * time.Millisecond}, endless + "SELECT count(*) FROM n, ledger", "ROOST_QUERY_TIMEOUT"},
		{Config{Timeout: time.Minute, MaxMemory: 8 << 20}, endless + "SELECT i, zeroblob(1000) FROM n ORDER BY -i", "ROOST_QUERY_MEMORY"},
		{Config{Timeout: time.Minute, MaxMemory: 8 << 20}, endless + "SELECT count(DISTINCT i || zeroblob(1000)) FROM n", "ROOST_QUERY_MEMORY"},
		{Config{Timeout: time.Minute, MaxMemory: 8 << 20}, endless + "SELECT group_concat(printf('%1000d', i)) FROM (SELECT i FROM n LIMIT 12000)", "ROOST_QUERY_MEMORY"},
		{Config{MaxMemory: 1000}, "SELECT * FROM ledger", "ROOST_QUERY_MEMORY"},
	} {
		_, err := NewEngine(c.config).RunQuery(t.Context(), newLedgerCatalog(t), c.sql)
		if apperr.KindOf(err) != apperr.TooLarge || !strings.Contains(err.Error(), c.setting) {
			t.Errorf("%s: error = %v, expected %s", c.sql, err, c.setting)
		}
	}
	result, err := NewEngine(Config{Timeout: time.Minute}).RunQuery(t.Context(), Catalog{}, endless+"SELECT i FROM n")
	if err != nil || !result.IsTruncated || len(result.Rows) != maxResultRows {
		t.Errorf("an endless result has %d rows, truncated = %t, %v", len(result.Rows), result.IsTruncated, err)
	}
}

func TestQueryLoadsOnlyNamedFiles(t *testing.T) {
	t.Parallel()
	unused := newFile(t, "unused.csv", "a,n\nx,1")
	unused.LoadDatabase = func(context.Context) ([]byte, error) { return nil, apperr.Conflict.New("It was removed.") }
	files, selects := []*File{unused}, []string{}
	for month := 1; month <= 12; month++ { // more than SQLite can attach
		files = append(files, newFile(t, fmt.Sprintf("m%d.csv", month), fmt.Sprintf("a,n\nx,%d", month)))
		selects = append(selects, fmt.Sprintf("SELECT n FROM m%d", month))
	}
	engine := NewEngine(Config{Timeout: time.Minute})
	result, err := engine.RunQuery(t.Context(), newCatalog(files...), "SELECT sum(n) FROM ("+strings.Join(selects, " UNION ALL ")+")")
	if err != nil || formatResult(result) != "78" || len(result.Tables) != 12 {
		t.Errorf("result = %+v, %v", result, err)
	}
	if _, err := engine.RunQuery(t.Context(), newCatalog(files...), "SELECT * FROM unused"); fmt.Sprint(err) != "unused.csv cannot be queried. It was removed." {
		t.Errorf("error = %v", err)
	}
}

// BenchmarkTotalByRegion measures the work at upload, on the first query, and on each later query.
func BenchmarkTotalByRegion(b *testing.B) {
	for _, rowCount := range []int{2000, 200_000} {
		var content strings.Builder
		content.WriteString("order;day;region;zip;units;amount;product\n")
		for i := range rowCount {
			fmt.Fprintf(&content, "%d;%02d.%02d.2024;Region %c;%05d;%d;%d,%02d;Item %d\n", i+1, i%28+1, i%12+1, 'A'+i%5, i%9000, i%17, i%977, i%100, i%50_000)
		}
		doc, err := extractor.Extract(b.Context(), "sales.csv", []byte(content.String()))
		if err != nil {
			b.Fatal(err)
		}
		file, engine := newFile(b, "sales.csv", content.String()), NewEngine(Config{})
		b.Run(fmt.Sprint(rowCount, "/infer"), func(b *testing.B) {
			for b.Loop() {
				InferSchemas(doc.Tables)
			}
		})
		b.Run(fmt.Sprint(rowCount, "/build"), func(b *testing.B) {
			for b.Loop() {
				if _, err := BuildDatabase(b.Context(), doc.Tables, file.Schemas); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint(rowCount, "/query"), func(b *testing.B) {
			_, _ = file.LoadDatabase(b.Context()) // the query reports any error
			for b.Loop() {
				if _, err := engine.RunQuery(b.Context(), newCatalog(file), "SELECT region, sum(amount) FROM sales GROUP BY 1"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
