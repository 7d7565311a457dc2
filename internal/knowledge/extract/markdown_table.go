package extract

import (
	"slices"
	"strings"
)

// labelMarkdownTables rewrites the long tables of source as formatTables does, so that every passage has their column
// names. HTML tables that are long or have merged cells are rewritten too.
func (r *documentParser) labelMarkdownTables(source string) string {
	var (
		out   strings.Builder
		fence string
	)
	for rest := source; rest != "" && r.canContinue(); {
		line, _ := cutLine(rest)
		text, length := "", 0
		if fence = updateFence(fence, line); fence == "" {
			if strings.HasPrefix(line, "<table") || strings.HasPrefix(line, "<html><body><table") {
				text, length = r.formatInlineHTMLTable(rest)
			} else if strings.Contains(line, "|") {
				text, length = r.formatPipeTable(rest)
			}
		}
		if length == 0 {
			text, length = line, len(line)
		}
		out.WriteString(text)
		rest = rest[length:]
	}
	return out.String()
}

// cutLine returns the first line of text with its line end, and the rest.
func cutLine(text string) (line, rest string) {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1], text[end+1:]
	}
	return text, ""
}

// formatInlineHTMLTable returns the text of the HTML block that starts source, and its length in source.
func (r *documentParser) formatInlineHTMLTable(source string) (text string, length int) {
	table, _, _ := strings.Cut(source, "\n\n")
	if !strings.HasSuffix(strings.TrimSuffix(strings.TrimSpace(table), "</body></html>"), "</table>") ||
		len(table) <= smallTableBytes && !strings.Contains(table, "span=") {
		return table, len(table)
	}
	return headingMarkRemover.Replace(r.renderHTML(table, false)), len(table)
}

// formatPipeTable returns the text of the table that starts source, and its length in source, which is 0 if there is none.
func (r *documentParser) formatPipeTable(source string) (text string, length int) {
	header, rest := cutLine(source)
	delimiter, rest := cutLine(rest)
	if strings.Trim(delimiter, "|-: \t\n>") != "" || !strings.Contains(delimiter, "-") || !strings.Contains(delimiter, "|") {
		return "", 0
	}
	var rows []row
	addRow := func(line string) {
		if !r.reserveMemory(entryCost + len(line) + cellCost*strings.Count(line, "|")) {
			return
		}
		fields := splitPipeRow(line)
		current := row{number: len(rows) + 1, fieldCount: len(fields), isMarkedHeader: len(rows) == 0 && line == header}
		for col, field := range fields {
			current.addCell(col, 1, field)
		}
		if len(current.cells) > 0 {
			rows = append(rows, current)
		}
	}
	addRow(header)
	for line, next := cutLine(rest); strings.Contains(line, "|") && !strings.HasPrefix(line, "# ") && r.canContinue(); line, next = cutLine(rest) {
		addRow(line)
		rest = next
	}
	if length = len(source) - len(rest); isSmallTable(rows) || !slices.ContainsFunc(rows, func(r row) bool { return len(r.cells) > 1 }) {
		return source[:length], length
	}
	return r.formatBlock(block{rows: rows}) + "\n", length
}

// splitPipeRow returns the fields of a table's line, with \| unescaped.
func splitPipeRow(line string) []string {
	const escapedPipe = "\x00" // sanitizeText has removed NUL
	line = strings.ReplaceAll(strings.TrimSpace(strings.TrimLeft(line, "> ")), `\|`, escapedPipe)
	fields := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), "|")
	for i, field := range fields {
		fields[i] = strings.ReplaceAll(field, escapedPipe, "|")
	}
	return fields
}
