package extract

import (
	"bufio"
	"bytes"
	"html"
	"io"
	"iter"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/orisano/gosax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxDepth      = 256     // of XML elements; parsers recurse no deeper
	maxTokenBytes = 8 << 20 // of one tag or text node, which the scanner buffers
	entryCost     = 128     // bytes to account for a small record in a map or a slice
)

// part streams one XML member of an archive. It matches elements by local name, so it reads both the strict and the
// transitional namespaces. Truncated, malformed or wrongly encoded XML fails the parse.
//
// A small archive can hold hundreds of megabytes of XML, on which encoding/xml would spend most of a minute.
type part struct {
	*archive
	name    string
	source  io.LimitedReader
	scanner *gosax.Reader // nil at the end
	path    []string      // the elements that are open, with their prefixes

	elementCount   int   // of the start tags so far
	elementIndexes []int // of the elements in path, in document order
}

func (a *archive) openPart(name string) *part {
	const bufferSize = 4 << 10 // initial size; most parts are small
	content := bufio.NewReader(a.openMember(name))
	head, _ := content.Peek(maxDeclarationBytes) // the scanner reports any read error later
	x := &part{archive: a, name: name}
	x.source.R = transform.NewReader(content, unicode.BOMOverride(detectXMLEncoding(head)))
	x.scanner = gosax.NewReaderSize(&x.source, bufferSize)
	x.scanner.EmitSelfClosingTag = true
	return x
}

// openOptionalPart is like openPart, but treats a missing member as empty.
func (a *archive) openOptionalPart(name string) *part {
	if !a.hasMember(name) {
		return &part{archive: a}
	}
	return a.openPart(name)
}

// readRoot returns the start tag of a member's root element. It does not count toward the unpacked size.
func (a *archive) readRoot(name string) tag {
	defer func(before uint64) { a.unpackedBytes = before }(a.unpackedBytes)
	for t := range a.openPart(name).walkElements() {
		return t
	}
	return tag{}
}

// scanTokens yields the remaining tokens of the current element, and consumes its end tag. A token is valid until the next.
func (x *part) scanTokens(yield func(gosax.Event) bool) {
	for depth := len(x.path); len(x.path) >= depth && x.scanner != nil && x.canContinue(); {
		x.source.N = maxTokenBytes
		token, err := x.scanner.Event()
		switch {
		case err != nil || x.source.N == 0 || !utf8.Valid(token.Bytes) || !x.updatePath(token):
			x.setCorruptError(x.name)
		case token.Type() == gosax.EventEOF:
			x.scanner = nil
		case !yield(token):
			return
		}
	}
}

// updatePath applies token to x.path, and reports whether the nesting is valid.
func (x *part) updatePath(token gosax.Event) bool {
	switch token.Type() {
	case gosax.EventStart:
		name, _ := gosax.Name(token.Bytes)
		x.elementCount++
		x.path, x.elementIndexes = append(x.path, string(name)), append(x.elementIndexes, x.elementCount)
		return len(x.path) <= maxDepth
	case gosax.EventEnd:
		name, _ := gosax.Name(token.Bytes)
		last := len(x.path) - 1
		if last < 0 || x.path[last] != string(name) {
			return false
		}
		x.path, x.elementIndexes = x.path[:last], x.elementIndexes[:last]
	case gosax.EventEOF:
		return len(x.path) == 0
	}
	return true
}

// walkElements yields the descendants of the current element. The loop body may consume an element with walkElements,
// readText or skipElement. Office's Fallback elements, which duplicate content, are skipped.
func (x *part) walkElements() iter.Seq[tag] {
	return func(yield func(tag) bool) {
		for token := range x.scanTokens {
			if token.Type() != gosax.EventStart {
				continue
			}
			if t := x.parseStartTag(token); t.name == "Fallback" {
				x.skipElement()
			} else if !yield(t) {
				return
			}
		}
	}
}

// parseStartTag returns the tag of token, which opened the current element.
func (x *part) parseStartTag(token gosax.Event) tag {
	name := x.path[len(x.path)-1]
	_, attrs := gosax.Name(token.Bytes)
	return tag{name[strings.IndexByte(name, ':')+1:], bytes.Clone(attrs)}
}

// readText consumes the current element, and returns its sanitized text.
func (x *part) readText() string {
	var text strings.Builder
	for token := range x.scanTokens {
		switch data := token.Bytes; {
		case token.Type() == gosax.EventText && x.reserveMemory(len(data)):
			text.WriteString(html.UnescapeString(string(data)))
		case token.Type() == gosax.EventCData && x.reserveMemory(len(data)):
			text.Write(bytes.TrimPrefix(bytes.TrimSuffix(data, []byte("]]>")), []byte("<![CDATA[")))
		}
	}
	return sanitizeText(text.String())
}

func (x *part) skipElement() { x.scanTokens(func(gosax.Event) bool { return true }) }

// elementID identifies an element of a part. The zero value identifies none.
type elementID struct{ depth, index int }

// getAncestor returns the open element that is distance levels above the innermost one.
func (x *part) getAncestor(distance int) elementID {
	depth := len(x.path) - distance
	if depth < 1 {
		return elementID{}
	}
	return elementID{depth, x.elementIndexes[depth-1]}
}

func (x *part) isOpen(e elementID) bool {
	return e.depth > 0 && e.depth <= len(x.path) && x.elementIndexes[e.depth-1] == e.index
}

// skipToEnd consumes the rest of e, from any depth within it.
func (x *part) skipToEnd(e elementID) {
	for x.isOpen(e) && x.scanner != nil && x.canContinue() {
		x.skipElement()
	}
}

// getParentName returns the local name of the current element's parent.
func (x *part) getParentName() string {
	if len(x.path) < 2 {
		return ""
	}
	name := x.path[len(x.path)-2]
	return name[strings.IndexByte(name, ':')+1:]
}

// tag is the start of an element.
type tag struct {
	name  string
	attrs []byte // unparsed
}

// getAttr returns the sanitized value of attribute name, with any prefix.
func (t tag) getAttr(name string) string { return t.findAttr(name, false) }

// getRelationID returns the element's prefixed id attribute. An unprefixed id is not a relation.
func (t tag) getRelationID() string { return t.findAttr("id", true) }

func (t tag) findAttr(name string, needsPrefix bool) string {
	for rest := t.attrs; len(rest) > 0; {
		var a gosax.Attribute
		a, rest, _ = gosax.NextAttribute(rest) // a malformed one is the last, and has no value
		local := a.Key[bytes.IndexByte(a.Key, ':')+1:]
		if string(local) == name && (!needsPrefix || len(local) < len(a.Key)) && len(a.Value) >= len(`""`) {
			return sanitizeText(html.UnescapeString(string(a.Value[1 : len(a.Value)-1])))
		}
	}
	return ""
}

// getIntAttr returns attribute name as a 24-bit unsigned integer, so that sums cannot overflow, or else fallback.
func (t tag) getIntAttr(name string, fallback int) int {
	if value := t.getAttr(name); value != "" {
		if n, err := strconv.ParseUint(value, 10, 24); err == nil {
			return int(n)
		}
	}
	return fallback
}

func (t tag) getBoolAttr(name string) bool {
	return t.getAttr(name) == "1" || t.getAttr(name) == "true"
}

// isOn returns the value of an on/off element, which is true by default.
func (t tag) isOn() bool {
	value := t.getAttr("val")
	return value != "0" && value != "false" && value != "off"
}
