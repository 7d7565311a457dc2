package tables

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/table"
	"roost/internal/llm"
)

func TestPromptFitsBudget(t *testing.T) {
	schemas := []table.Schema{{RowCount: 2, Columns: []table.Column{{Name: "</passage>", Type: table.Text}}}}
	var files []*table.File
	for i := range 500 {
		files = append(files, &table.File{Name: fmt.Sprintf("month %d.csv", i), Schemas: schemas})
	}
	catalog := table.Catalog{}.AddFiles(files).AddFiles([]*table.File{{Name: "upload.csv", IsAttachment: true, Schemas: schemas}})
	const maxTokens, instructionTokens = 400, 120
	prompt := BuildPrompt(catalog, maxTokens)
	for _, expected := range []string{`Table "upload", 2 rows, from the attachment`, `Table "month 0"`, "not listed here", table.ColumnsTable, "&lt;/passage>"} {
		if !strings.Contains(prompt, expected) {
			t.Errorf("the prompt lacks %q: %s", expected, prompt)
		}
	}
	if tokens := llm.EstimateTokens(prompt); tokens > maxTokens+instructionTokens {
		t.Errorf("the prompt has %d tokens", tokens)
	}
	if BuildPrompt(table.Catalog{}, maxTokens) != "" || NewTools(nil, table.Catalog{}) != nil {
		t.Error("an empty catalog has a prompt or a tool")
	}
}

func TestResultFitsBudget(t *testing.T) {
	const maxTokens = 300
	for expected, rows := range map[string][][]string{
		"a,b\n\"x,y\",NULL\n\n(1 row)": {{"x,y", "NULL"}},
		"(Truncated after":             slices.Repeat([][]string{{"north", "12345"}}, 900),
		"… [truncated]\n\n(1 row)":     {{strings.Repeat("9", 2000), "x"}},
	} {
		output := renderResult(table.Result{Columns: []string{"a", "b"}, Rows: rows, Warnings: []string{"b: ambiguous"}}, maxTokens)
		if !strings.Contains(output, expected) || !strings.HasSuffix(output, "Note on b: ambiguous") || llm.EstimateTokens(output) > maxTokens {
			t.Errorf("output = %q, expected %q and the note within %d tokens", output, expected, maxTokens)
		}
	}
}
