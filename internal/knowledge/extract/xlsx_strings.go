package extract

import (
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/inline"
)

// richText is a string of a workbook.
type richText struct {
	text string    // without marks
	runs []textRun // nil if the cell's font applies to all of text
}

type textRun struct {
	text   string
	format *runFormat // nil for the cell's font
}

// readRichText consumes a string, without the phonetic guide that Japanese Excel adds.
func readRichText(x *part) (s richText) {
	var (
		text      strings.Builder
		format    *runFormat
		hasFormat bool
	)
	for t := range x.walkElements() {
		switch t.name {
		case "r":
			format = nil
		case "rPr":
			format, hasFormat = new(readRunFormat(x, t)), true
			x.reserveMemory(2 * entryCost)
		case "t":
			if len(s.runs) > 0 {
				x.reserveMemory(cellCost)
			}
			s.runs = append(s.runs, textRun{unescapeCell(x.readText()), format})
			text.WriteString(s.runs[len(s.runs)-1].text)
		case "rPh":
			x.skipElement()
		}
	}
	if s.text = text.String(); !hasFormat {
		s.runs = nil
	}
	return s
}

// formatRichText returns s with its marks, in a cell that has font. A run's own format replaces font completely. plain is
// the value for queries: it lacks the marks of a wholly struck cell, but keeps those that separate digits.
func (r *documentParser) formatRichText(s richText, font runFormat) (marked, plain string) {
	if s.runs == nil {
		plain = (font.getInlineStyle() &^ inline.Strikethrough).Apply(r.decodeRun(s.text, font))
		return (font.getInlineStyle() & inline.Strikethrough).Apply(plain), plain
	}
	var text inline.Builder
	for _, run := range s.runs {
		format := font
		if run.format != nil {
			format = *run.format
		}
		text.WriteRun(r.decodeRun(run.text, format), format.getInlineStyle(), "")
	}
	return text.String(), text.String()
}

// unescapeCell decodes _xHHHH_, the escape for characters that XML cannot represent.
func unescapeCell(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "_x")
		out.WriteString(before)
		if !found {
			return sanitizeText(out.String())
		}
		if code, err := strconv.ParseUint(rest[:min(4, len(rest))], 16, 16); err == nil && len(rest) > 4 && rest[4] == '_' {
			out.WriteRune(rune(code))
			text = rest[5:]
		} else {
			out.WriteString("_x")
			text = rest
		}
	}
}
