package wordpiece

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// specialTokens are the tokens that are matched as typed, before the text is normalised.
var specialTokens = [...]string{"[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"}

// ideographs are the characters that are words by themselves.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4dbf, Stride: 1},
		{Lo: 0x4e00, Hi: 0x9fff, Stride: 1},
		{Lo: 0xf900, Hi: 0xfaff, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1},
		{Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1},
		{Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}

// hasCategory reports whether a character has one of the categories in Unicode 8, which the reference tokenizer follows.
func hasCategory(r rune, categories ...*unicode.RangeTable) bool {
	switch r { // these have changed category since, so each is replaced by one of its old kind
	case 0x166d, 0x111c9:
		r = '.'
	case 0x1734:
		r = '\u0301'
	case 0x1885, 0x1886, 0xa9bd:
		r = 'a'
	}
	return unicode.In(r, categories...) && unicode.Is(rangetable.Assigned("8.0.0"), r)
}

// splitWords yields a text's words in lower case, without accents or control characters. Each is valid until the next.
func splitWords(text string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := splitter{yield: yield}
		for text != "" && !s.stopped {
			text = text[s.consumeNext(text):]
		}
		s.flushWord()
	}
}

type splitter struct {
	word    []byte
	yield   func([]byte) bool
	stopped bool
}

// consumeNext takes one character or marker from the text, and returns its length.
func (s *splitter) consumeNext(text string) int {
	r, size := utf8.DecodeRuneInString(text)
	switch {
	case 'a' <= r && r <= 'z':
		s.word = append(s.word, byte(r))
	case r == ' ' || r == '\t' || r == '\n' || r == '\r':
		s.flushWord()
	case r == '[':
		for _, marker := range specialTokens {
			if strings.HasPrefix(text, marker) {
				size = len(marker)
			}
		}
		s.emitWord(text[:size])
	case r == utf8.RuneError || hasCategory(r, unicode.Cc, unicode.Cf, unicode.Co):
	case unicode.IsSpace(r):
		s.flushWord()
	case r < utf8.RuneSelf:
		s.addRune(r)
	case unicode.Is(ideographs, r):
		s.emitWord(norm.NFD.String(text[:size]))
	default:
		for _, part := range norm.NFD.String(text[:size]) {
			s.addRune(part)
		}
	}
	return size
}

func (s *splitter) addRune(r rune) {
	switch {
	case hasCategory(r, unicode.Mn):
	case hasCategory(r, unicode.P) || r < utf8.RuneSelf && unicode.IsSymbol(r):
		s.emitWord(string(r))
	default:
		s.word = utf8.AppendRune(s.word, unicode.ToLower(r))
	}
}

func (s *splitter) emitWord(word string) {
	s.flushWord()
	s.word = append(s.word, word...)
	s.flushWord()
}

func (s *splitter) flushWord() {
	if len(s.word) > 0 && !s.stopped {
		s.stopped = !s.yield(s.word)
	}
	s.word = s.word[:0]
}
