package search

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxChunkRunes = 1000
	// maxChunkTokens keeps a chunk of figures, code or Chinese, where a character is nearly a token, within an
	// encoder's window of 256. The margin is for the error of the estimate.
	maxChunkTokens = 240

	cellSeparator = " | "
)

// span is a range of bytes in a page's text.
type span struct{ start, end int }

// A boundary is a kind of split point. Greater values are preferred.
type boundary int

const (
	insideCharacter boundary = iota
	betweenCharacters
	betweenWords
	betweenLines
	betweenSentences
	betweenParagraphs
)

// splitChunks splits text into ordered, non-overlapping spans that cover all but the white space between them.
func splitChunks(text string) []span {
	var spans []span
	for start := 0; ; {
		rest := strings.TrimLeftFunc(text[start:], unicode.IsSpace)
		if rest == "" {
			return spans
		}
		start = len(text) - len(rest)
		size := findChunkEnd(rest)
		spans = append(spans, span{start, start + len(strings.TrimRightFunc(rest[:size], unicode.IsSpace))})
		start += size
	}
}

// findChunkEnd returns the size of text's first chunk, which ends at the last best boundary in the second half of the
// maximum size, or else between table rows.
func findChunkEnd(text string) int {
	maxSize := getMaxChunkSize(text)
	if maxSize == len(text) {
		return maxSize
	}
	size, best := maxSize, insideCharacter
	for i := maxSize; i > maxSize/2 && best < betweenParagraphs; i-- {
		// Once any boundary is known, no better one lies between two ASCII characters unless the second is a space.
		if !utf8.RuneStart(text[i]) || best > insideCharacter && text[i] > ' ' && text[i-1]|text[i] < utf8.RuneSelf {
			continue
		}
		if b := classifyBoundary(text[:i], text[i:]); b > best {
			size, best = i, b
		}
	}
	if !isInsideTableRow(text, size) {
		return size
	}
	if lineEnd := strings.LastIndexByte(text[:maxSize+1], '\n'); lineEnd > 0 {
		return lineEnd
	}
	if cellEnd := strings.LastIndex(text[:maxSize], cellSeparator); cellEnd > maxSize/2 { // the row exceeds a chunk
		return cellEnd + len(cellSeparator)
	}
	return size
}

// isInsideTableRow reports whether offset is before the end of a line that has several cells. A split there would
// separate values from the cell that names their row.
func isInsideTableRow(text string, offset int) bool {
	start := strings.LastIndexByte(text[:offset], '\n') + 1
	line, _, _ := strings.Cut(text[start:min(len(text), offset+maxChunkRunes)], "\n")
	return offset < start+len(line) && strings.Contains(line, cellSeparator)
}

// getMaxChunkSize returns the size of the longest prefix of text that is within both limits. It estimates tokens as a WordPiece
// vocabulary would spend them on English: one for a short word, a sign or an ideograph, more for long words and numbers.
func getMaxChunkSize(text string) int {
	var runes, tokens, word int
	for i, r := range text {
		switch classifyRune(r) {
		case letter:
			if word == 0 || word > 6 && word%4 == 3 || r <= '9' && word%2 == 0 {
				tokens++
			}
			word++
		default:
			if word = 0; !unicode.IsSpace(r) {
				tokens++
			}
		}
		if runes++; runes > maxChunkRunes || tokens > maxChunkTokens {
			return i
		}
	}
	return len(text)
}

func classifyBoundary(before, after string) boundary {
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	switch {
	case strings.HasPrefix(after, "\n\n"):
		return betweenParagraphs
	case unicode.IsSpace(next) && endsSentence(before):
		return betweenSentences
	case last > utf8.RuneSelf && strings.ContainsRune("。！？", last) && !unicode.IsPunct(next):
		return betweenSentences
	case next == '\n':
		return betweenLines
	case unicode.IsSpace(next), last == '，', last == '、':
		return betweenWords
	case next > utf8.RuneSelf && unicode.IsMark(next):
		return insideCharacter
	}
	return betweenCharacters
}

func endsSentence(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text, `"')]”’»」`))
	return unicode.Is(unicode.Sentence_Terminal, last)
}
