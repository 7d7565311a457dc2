package extract

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"roost/internal/platform/jsonopt"
)

// notebook is a Jupyter notebook. Version 3 of the format has worksheets, and other names for some fields.
type notebook struct {
	Version    int            `json:"nbformat"`
	Cells      []notebookCell `json:"cells"`
	Worksheets []struct {
		Cells []notebookCell `json:"cells"`
	} `json:"worksheets"`
	Metadata struct {
		Language struct {
			Name string `json:"name"`
		} `json:"language_info"`
	} `json:"metadata"`
}

type notebookCell struct {
	Type    string        `json:"cell_type"`
	Level   int           `json:"level"` // of a version 3 heading
	Source  multilineText `json:"source"`
	Input   multilineText `json:"input"`
	Outputs []struct {
		Text       multilineText `json:"text"`
		ErrorName  string        `json:"ename"`
		ErrorValue string        `json:"evalue"`
		Data       struct {
			HTML     multilineText  `json:"text/html"`
			Markdown multilineText  `json:"text/markdown"`
			LaTeX    multilineText  `json:"text/latex"`
			JSON     jsontext.Value `json:"application/json"`
			Plain    multilineText  `json:"text/plain"`
		} `json:"data"`
	} `json:"outputs"`
}

// multilineText is a JSON string, or an array of strings to concatenate.
type multilineText string

func (t *multilineText) UnmarshalJSON(data []byte) error {
	lines := make([]string, 1)
	var target any = &lines[0]
	if jsontext.Value(data).Kind() == '[' {
		target = &lines
	}
	err := json.Unmarshal(data, target, jsonopt.Lenient)
	*t = multilineText(sanitizeText(strings.Join(lines, "")))
	return err
}

func isNotebook(extension, text string) bool {
	return extension == ".ipynb" || strings.HasPrefix(text, "{") && strings.Contains(text, `"nbformat_minor"`) &&
		strings.Contains(text, `"cell_type"`) && jsontext.Value(text).IsValid(jsonopt.Lenient)
}

// parseNotebook converts the cells and their text outputs to Markdown.
func (r *documentParser) parseNotebook(text string) (*Document, error) {
	if !r.reserveMemory(3*len(text) + 4*entryCost*strings.Count(text, "{")) {
		return nil, r.err
	}
	var n notebook
	if err := json.Unmarshal([]byte(text), &n, jsonopt.Lenient); err != nil {
		return nil, newDamagedError("the notebook's JSON")
	}
	for _, worksheet := range n.Worksheets {
		n.Cells = append(n.Cells, worksheet.Cells...)
	}
	if n.Cells == nil && n.Version == 0 { // other JSON, which may contain a notebook
		return r.parsePlainText("json", unescapeJSON(text))
	}
	var markdown textBuilder
	for _, c := range n.Cells {
		source := strings.Trim(string(c.Source+c.Input), "\n")
		switch c.Type {
		case "markdown":
		case "heading":
			source = strings.Repeat("#", min(max(c.Level, 1), 6)) + " " + source
		default:
			source = formatCodeBlock(normalizeTitle(sanitizeText(n.Metadata.Language.Name)), source)
		}
		markdown.appendBlock(source, false)
		for _, output := range c.Outputs {
			data, rendered := output.Data, ""
			if data.HTML != "" { // has a data frame's columns, which its plain form wraps or elides
				rendered = headingMarkRemover.Replace(r.renderHTML(string(data.HTML), true))
			}
			if output.ErrorName != "" {
				rendered = sanitizeText(fmt.Sprintf("%s: %s", output.ErrorName, output.ErrorValue))
			}
			rendered = cmp.Or(rendered, string(cmp.Or(output.Text, data.Markdown, data.LaTeX)), string(data.JSON), string(data.Plain))
			markdown.appendBlock(formatCodeBlock("output", strings.Trim(rendered, "\n")), false)
		}
	}
	r.addMarkdownSections(markdown.String())
	return r.buildDocument("ipynb")
}

// formatCodeBlock returns text in a fence that it does not contain, or "" if text is blank.
func formatCodeBlock(language, text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	length, run := 3, 0
	for _, b := range []byte(text) {
		if run++; b != '`' {
			run = 0
		}
		length = max(length, run+1)
	}
	fence := strings.Repeat("`", length)
	return fence + language + "\n" + text + "\n" + fence
}
