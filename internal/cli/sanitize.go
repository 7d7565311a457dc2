package cli

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// isTerminalControl reports whether r starts a control sequence, moves the cursor back or reorders a line.
func isTerminalControl(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// sanitizeText makes untrusted text safe to print. It checks each rune separately, so splitting a sequence across calls
// does not bypass it.
func sanitizeText(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\r' {
			return -1
		} else if isTerminalControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// printSanitized is Fprintf for text that includes model output, document content or file names.
func printSanitized(w io.Writer, format string, args ...any) {
	fmt.Fprint(w, sanitizeText(fmt.Sprintf(format, args...)))
}

// printSanitizedJSON is lossless: it escapes the terminal control characters that JSON encoding leaves unescaped.
func printSanitizedJSON(w io.Writer, value any) error {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(data) {
		if isTerminalControl(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	_, err = fmt.Fprintln(w, line.String())
	return err
}
