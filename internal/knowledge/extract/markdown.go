package extract

import "strings"

// parseMarkdown splits source at its headings and preserves the markup, since models read Markdown well.
func (r *documentParser) parseMarkdown(source string) (*Document, error) {
	r.addMarkdownSections(source)
	return r.buildDocument("markdown")
}

// addMarkdownSections scans lines and builds no tree. It runs in the server process, and a full parser takes quadratic time
// on deeply nested quotes and lists. A misdetected heading only moves a boundary: no text is lost.
func (r *documentParser) addMarkdownSections(source string) {
	var (
		start   int // of the current section
		locator string
		fence   string // the delimiter that opened the current code block
	)
	source = r.labelMarkdownTables(omitDataURIs(source))
	bodyStart := measureFrontMatter(source) // where the text under the latest heading begins
	offset, previousLine := bodyStart, ""
	for line := range strings.Lines(source[offset:]) {
		inCode := fence != ""
		fence = updateFence(fence, line)
		if title, relativeStart, ok := parseHeading(previousLine, line); ok && !inCode {
			// A heading with no body joins the section of the next heading.
			if strings.TrimSpace(source[bodyStart:offset+relativeStart]) != "" {
				r.addSection(locator, source[start:offset+relativeStart])
				start = offset + relativeStart
			}
			r.addHeading(title, getHeadingLevel(line))
			locator, bodyStart, previousLine = title, offset+len(line), ""
		} else if previousLine = line; inCode {
			previousLine = ""
		}
		if offset += len(line); !r.canContinue() {
			break
		}
	}
	r.addSection(locator, source[start:])
}

// parseHeading reports whether line is a heading, or underlines previousLine as one. relativeStart is the heading's offset
// from line.
func parseHeading(previousLine, line string) (title string, relativeStart int, ok bool) {
	if strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t") {
		return "", 0, false
	}
	line = strings.TrimSpace(line)
	rest := strings.TrimLeft(line, "#")
	if level := len(line) - len(rest); level >= 1 && level <= 6 && strings.IndexAny(rest, " \t") == 0 {
		if trimmed := strings.TrimRight(rest, "#"); strings.HasSuffix(trimmed, " ") {
			rest = trimmed
		}
		return rest, 0, true
	}
	underline := line != "" && (strings.Trim(line, "=") == "" || len(line) > 1 && strings.Trim(line, "-") == "")
	if underline && strings.TrimSpace(previousLine) != "" && !strings.ContainsAny(previousLine[:1], "-*+>|< \t") {
		return previousLine, -len(previousLine), true
	}
	return "", 0, false
}

// getHeadingLevel returns the level of line, which is a heading or its underline.
func getHeadingLevel(line string) int {
	line = strings.TrimSpace(line)
	if line[0] == '-' {
		return 2
	}
	return max(1, len(line)-len(strings.TrimLeft(line, "#")))
}

// updateFence returns the fence that is open after line, given openFence, which was open before it.
func updateFence(openFence, line string) string {
	line = strings.TrimSpace(line)
	if openFence != "" {
		if strings.HasPrefix(line, openFence) && strings.Trim(line, openFence[:1]) == "" {
			return ""
		}
		return openFence
	}
	line = strings.TrimLeft(line, "-*+.)0123456789 ") // a list item may open with a fence
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	info := strings.TrimLeft(line, line[:1])
	if strings.Contains(info, "`") {
		return "" // inline code
	}
	return line[:len(line)-len(info)]
}

// measureFrontMatter returns the length of a leading YAML block, whose closing "---" would parse as a heading underline.
func measureFrontMatter(source string) int {
	if !strings.HasPrefix(source, "---\n") {
		return 0
	}
	if _, body, closed := strings.Cut(source, "\n---\n"); closed {
		return len(source) - len(body)
	}
	return 0
}
