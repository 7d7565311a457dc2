package admin

import (
	"encoding/csv"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"roost/internal/llm/usage"
)

func describeExport(op *huma.Operation, _ huma.Registry) {
	stringSchema := &huma.Schema{Type: huma.TypeString}
	op.Parameters = append(op.Parameters, &huma.Param{Name: "month", In: "query", Description: "Such as 2027-01.", Schema: stringSchema})
	op.Responses["200"] = &huma.Response{
		Description: "A row for each day, person, agent, model and purpose.",
		Content:     map[string]*huma.MediaType{"text/csv": {Schema: stringSchema}},
	}
}

func writeUsageCSV(w http.ResponseWriter, month usage.Month, lines []usage.Line) error {
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="usage-`+string(month)+`.csv"`)
	if _, err := io.WriteString(w, "\uFEFF"); err != nil { // Excel needs the BOM to detect UTF-8
		return err
	}
	writer := csv.NewWriter(w)
	err := writer.Write([]string{
		"day", "person", "workspace", "agent", "agent_id", "model", "purpose",
		"calls", "unreported_calls", "prompt_tokens", "cached_tokens", "completion_tokens", "unpriced_tokens", "cost_usd",
	})
	for i := 0; i < len(lines) && err == nil; i++ {
		err = writer.Write(formatCSVRecord(lines[i]))
	}
	writer.Flush()
	return writer.Error()
}

func formatCSVRecord(line usage.Line) []string {
	cells := []string{line.Day, escapeFormula(line.Email), escapeFormula(line.Workspace), escapeFormula(line.Agent), line.AnchorID, escapeFormula(line.Model), string(line.Purpose)}
	for _, n := range []int64{line.Calls, line.UnreportedCalls, line.PromptTokens, line.CachedTokens, line.CompletionTokens, line.UnpricedTokens} {
		cells = append(cells, strconv.FormatInt(n, 10))
	}
	if line.UnpricedTokens == line.PromptTokens+line.CompletionTokens { // the cost is unknown, not zero
		return append(cells, "")
	}
	return append(cells, strconv.FormatFloat(line.Cost, 'f', 9, 64))
}

// formulaPattern matches the start of a spreadsheet formula. Some spreadsheets also split at semicolons or tabs, ignoring
// quotes.
var formulaPattern = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}"]*[=+\-@＝＋－＠])`)

// escapeFormula prevents a spreadsheet from evaluating text as a formula.
func escapeFormula(text string) string { return formulaPattern.ReplaceAllString(text, "$1'$2") }
