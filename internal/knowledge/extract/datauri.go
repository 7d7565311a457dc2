package extract

import (
	"regexp"
	"strings"
	"sync"
)

const minOmittedBytes = 64 // a shorter payload is an example, not a file

var dataURIStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`data:([\w.+-]+\\?/[\w.+-]+)?(;[\w=.+-]+)*,`)
})

// omitDataURIs replaces the payload of each data: URI in text with "…".
func omitDataURIs(text string) string {
	var out strings.Builder
	for {
		match := dataURIStart().FindStringIndex(text)
		if match == nil {
			if out.Len() == 0 {
				return text
			}
			return out.String() + text
		}
		header, rest := text[match[0]:match[1]], text[match[1]:]
		out.WriteString(text[:match[1]])
		length := 0
		if strings.HasSuffix(header, ";base64,") {
			length = measureBase64(rest)
		} else if strings.HasPrefix(header, "data:image") { // percent-encoded SVG
			if length = strings.IndexAny(rest, " \n\"')<>"); length < 0 {
				length = len(rest)
			}
		}
		if text = rest; length >= minOmittedBytes {
			out.WriteString("…")
			text = rest[length:]
		}
	}
}

// measureBase64 returns the length of the base64 at the start of text. It may be wrapped, percent-encoded or JSON-escaped.
func measureBase64(text string) (length int) {
	const minLineBytes = 40
	isBase64 := func(c rune) bool {
		return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '/' && c <= '9' || c == '+' || c == '=' || c == '%' || c == '\\'
	}
	for {
		line := strings.TrimLeft(text[length:], " \t\n")
		rest := strings.TrimLeftFunc(line, isBase64)
		run := strings.TrimRight(line[:len(line)-len(rest)], `\`)
		isClosed := strings.HasSuffix(run, "=") || strings.IndexAny(rest[:min(1, len(rest))], `)"'>`) == 0
		if run == "" || length > 0 && len(run) < minLineBytes && !isClosed {
			return length
		}
		if length = len(text) - len(line) + len(run); isClosed {
			return length
		}
	}
}
