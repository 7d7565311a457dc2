package extract

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"

	"roost/internal/platform/jsonopt"
)

// isJSON accepts an object or an array, or one on each line as in JSON Lines.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	if strings.IndexAny(text, "{[") != 0 {
		return false
	}
	if jsontext.Value(text).IsValid(jsonopt.Lenient) {
		return true
	}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" && !jsontext.Value(line).IsValid(jsonopt.Lenient) {
			return false
		}
	}
	return true
}

// unescapeJSON writes out the characters beyond ASCII that valid JSON spells as \uXXXX, which search could not find.
// The result is the same JSON, on the same lines.
func unescapeJSON(text string) string {
	const escape = len(`\u0000`)
	var out strings.Builder
	out.Grow(len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			out.WriteString(text)
			return out.String()
		}
		end := i
		for strings.HasPrefix(text[end:], `\u`) && text[end+2:end+5] > "007" {
			end += escape
		}
		var unescaped string
		if end > i && json.Unmarshal([]byte(`"`+text[i:end]+`"`), &unescaped, jsonopt.Lenient) == nil {
			out.WriteString(text[:i])
			out.WriteString(unescaped)
		} else {
			end = i + 2
			out.WriteString(text[:end])
		}
		text = text[end:]
	}
}
