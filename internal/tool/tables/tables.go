// Package tables exposes the tables of an agent's documents and a session's attachments to a model: their schema in the
// prompt, and the tool query_tables.
package tables

import (
	"context"
	"encoding/csv"
	"fmt"
	"hash/crc32"
	"strings"

	"roost/internal/knowledge/search"
	"roost/internal/knowledge/table"
	"roost/internal/llm"
	"roost/internal/tool"
	"roost/internal/tool/documents"
)

// maxSourceBytes bounds the query and the result that a citation quotes.
const maxSourceBytes = 2000

type queryArgs struct {
	SQL string `json:"sql" jsonschema:"One SELECT statement for SQLite"`
}

var querySpec = tool.Define[queryArgs]("query_tables",
	"Run read-only SQL on all rows of the listed tables. Use it for every total, count, ranking or filter: passages show only "+
		"some rows. Put names in double quotes, and strings in single quotes.")

// NewTools returns query_tables, or nothing if catalog is empty.
func NewTools(engine *table.Engine, catalog table.Catalog) []tool.Tool {
	if len(catalog.Tables) == 0 {
		return nil
	}
	return []tool.Tool{querySpec.Bind(func(ctx context.Context, args queryArgs) (tool.Result, error) {
		result, err := engine.RunQuery(ctx, catalog, args.SQL)
		if err != nil {
			return tool.Result{}, err
		}
		output := renderResult(result, tool.GetResultLimit(ctx))
		return tool.Result{Output: output, Sources: buildSources(result.Tables, args.SQL, output)}, nil
	})}
}

// renderResult returns the rows as CSV, followed by their count, the warnings and the files, in about maxTokens. The
// warnings take precedence over rows.
func renderResult(result table.Result, maxTokens int) string {
	var footer strings.Builder
	for _, warning := range result.Warnings {
		footer.WriteString("\nNote on " + warning)
	}
	for _, t := range result.Tables {
		fmt.Fprintf(&footer, "\nSource: %q, %s", t.File.Name, t.FormatLocator())
	}
	const statusTokens = 60
	notes := truncateText(footer.String(), maxTokens/2)
	maxTokens -= llm.EstimateTokens(notes) + statusTokens

	rows, rowCount := []string{truncateText(formatRecord(result.Columns), maxTokens/2)}, 0
	maxTokens -= llm.EstimateTokens(rows[0])
	for _, row := range result.Rows {
		line := formatRecord(row)
		if rowCount == 0 {
			line = truncateText(line, maxTokens-statusTokens/2)
		}
		if maxTokens -= llm.EstimateTokens(line) + 1; maxTokens < 0 && rowCount > 0 {
			break
		}
		rows, rowCount = append(rows, line), rowCount+1
	}
	status := "(" + formatRowCount(rowCount) + ")"
	if result.IsTruncated || rowCount < len(result.Rows) {
		status = fmt.Sprintf("(Truncated after %s: the query has more. Aggregate in SQL, or continue with LIMIT and OFFSET.)", formatRowCount(rowCount))
	}
	return documents.EscapeTags(strings.Join(rows, "\n") + "\n\n" + status + notes)
}

func formatRowCount(count int) string {
	if count == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", count)
}

func truncateText(text string, maxTokens int) string {
	if short := llm.TruncateToTokens(text, max(maxTokens, 1)); len(short) < len(text) {
		return short + "… [truncated]"
	}
	return text
}

func formatRecord(fields []string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a strings.Builder never fails
	return strings.TrimSuffix(line.String(), "\n")
}

// buildSources returns a citation for each of tables, which quotes the query and its output.
func buildSources(tables []table.Table, sql, output string) (sources []search.Passage) {
	text := sql + "\n\n" + output
	if len(text) > maxSourceBytes {
		text = strings.ToValidUTF8(text[:maxSourceBytes], "") + "…"
	}
	for _, t := range tables {
		sources = append(sources, search.Passage{
			Filename: t.File.Name, Page: t.Page, Locator: t.FormatLocator(), Text: text,
			ChunkID: fmt.Sprintf("%s-q%x", t.File.ID, crc32.ChecksumIEEE([]byte(t.Name+"\x00"+sql))),
		})
	}
	return sources
}
