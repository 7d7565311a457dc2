package inline

import (
	"regexp"
	"strings"
)

// Builder concatenates runs of text. It joins adjacent runs that share a style or a link before it marks them, so a struck
// "10" and a struck, raised "6" give ~~10⁶~~. The zero value is ready to use.
type Builder struct {
	text  []byte
	style Style
	url   string
	// The offsets in text of the open spans, from the outermost.
	linkStart, strikeStart, scriptStart int
}

// WriteRun appends text in style, as a link to url unless that is empty.
func (b *Builder) WriteRun(text string, style Style, url string) {
	if text != "" {
		b.closeSpans(style, url)
		b.text = append(b.text, text...)
	}
}

// String closes the open spans, and returns the text.
func (b *Builder) String() string {
	b.closeSpans(0, "")
	return string(b.text)
}

// closeSpans marks the spans that end where a run with style and url starts.
func (b *Builder) closeSpans(style Style, url string) {
	if style == b.style && url == b.url {
		return
	}
	b.text = append(b.text[:b.scriptStart], (b.style &^ Strikethrough).Apply(string(b.text[b.scriptStart:]))...)
	if url != b.url || (style^b.style)&Strikethrough != 0 {
		if b.style&Strikethrough != 0 {
			b.text = append(b.text[:b.strikeStart], Strikethrough.Apply(string(b.text[b.strikeStart:]))...)
		}
		if url != b.url {
			b.text = append(b.text[:b.linkStart], FormatLink(string(b.text[b.linkStart:]), b.url)...)
			b.linkStart = len(b.text)
		}
		b.strikeStart = len(b.text)
	}
	b.scriptStart, b.style, b.url = len(b.text), style, url
}

var urlEscaper = strings.NewReplacer(" ", "%20", "\n", "", "\t", "", "|", "%7C")

// FormatLink returns [text](url), or text alone if it is blank or already spells url.
func FormatLink(text, url string) string {
	content := strings.TrimSpace(text)
	address := strings.TrimSuffix(url, "/")
	for _, scheme := range []string{"", "https://", "http://", "mailto:", "tel:"} {
		if url == "" || content == "" || address == scheme+strings.TrimSuffix(content, "/") {
			return text
		}
	}
	before, after, _ := strings.Cut(text, content)
	return before + "[" + content + "](" + urlEscaper.Replace(url) + ")" + after
}

var linkPattern = regexp.MustCompile(`\[([^\[\]]+)\]\([a-zA-Z]+:(?:[^\s()]|\([^\s()]*\))*\)`)

// RemoveLinks replaces each result of FormatLink that has an absolute URL with its text.
func RemoveLinks(text string) string { return linkPattern.ReplaceAllString(text, "$1") }
