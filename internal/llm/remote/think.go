package remote

import (
	"bytes"
	"strings"
	"unicode"
)

const (
	thinkOpenTag  = "<think>"
	thinkCloseTag = "</think>"
)

// thinkFilter removes a leading <think> block from streamed text. The tags may be split across chunks.
type thinkFilter struct {
	// omitsOpenTag means that the model's chat template puts the open tag in the prompt, so a reply starts inside the block.
	omitsOpenTag bool

	state        thinkState
	buffer       []byte // the text so far, until the answer starts
	hasReasoning bool
}

type thinkState int

const (
	beforeBlock thinkState = iota
	inBlock
	afterBlock // skipping whitespace
	inAnswer
)

// filterChunk returns the text that chunk adds to the answer.
func (f *thinkFilter) filterChunk(chunk string) string {
	if f.state == inAnswer {
		return chunk
	}
	searchStart := max(len(f.buffer)-len(thinkCloseTag), 0)
	f.buffer = append(f.buffer, chunk...)
	if f.state == beforeBlock {
		head := string(bytes.TrimLeftFunc(f.buffer, unicode.IsSpace))
		switch {
		case strings.HasPrefix(head, thinkOpenTag):
			f.state, f.hasReasoning, f.omitsOpenTag = inBlock, true, false
		case strings.HasPrefix(thinkOpenTag, head):
			return ""
		case f.omitsOpenTag:
			f.state = inBlock
		default:
			f.state = inAnswer
			return string(f.buffer)
		}
	}
	if f.state == inBlock {
		_, answer, isClosed := bytes.Cut(f.buffer[searchStart:], []byte(thinkCloseTag))
		if !isClosed {
			return ""
		}
		f.state, f.hasReasoning, chunk = afterBlock, true, string(answer)
	}
	if chunk = strings.TrimLeftFunc(chunk, unicode.IsSpace); chunk != "" {
		f.state = inAnswer
	}
	return chunk
}

// flushText returns the buffered text if the end of the reply shows that it is the answer. isComplete is false for a truncated
// reply.
func (f *thinkFilter) flushText(isComplete bool) string {
	switch {
	case f.state > inBlock || f.hasReasoning || len(f.buffer) == 0:
		return ""
	case f.state == inBlock && !isComplete:
		f.hasReasoning = true
		return ""
	}
	f.omitsOpenTag = false
	return string(f.buffer)
}

// removeUnopenedBlock returns text, a reply's entire filtered text, without the reasoning before an unopened close tag.
// The tag must start or end a line, which distinguishes it from one that the answer mentions.
func (f *thinkFilter) removeUnopenedBlock(text string) string {
	if f.state != inAnswer || f.hasReasoning {
		return text
	}
	reasoning, answer, isClosed := strings.Cut(text, thinkCloseTag)
	if !isClosed || strings.Contains(reasoning, thinkOpenTag) || strings.Count(reasoning, "```")%2 == 1 ||
		!strings.HasSuffix(reasoning, "\n") && !strings.HasPrefix(answer, "\n") {
		return text
	}
	f.omitsOpenTag, f.hasReasoning = true, true
	return strings.TrimLeftFunc(answer, unicode.IsSpace)
}
