package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A runeClass is a character's category for tokenization.
type runeClass int

const (
	separator runeClass = iota
	letter              // or digit, of a script that puts spaces between words
	unspaced            // a character of a script that does not, or that joins particles to its words
)

func classifyRune(r rune) runeClass {
	if r >= utf8.RuneSelf {
		return classifyNonASCII(r)
	}
	if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' {
		return letter
	}
	return separator
}

func classifyNonASCII(r rune) runeClass {
	switch {
	case !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) && !isJoiner(r):
		return separator
	case r < 0x0E00: // below Thai, the first of the unspaced scripts
		return letter
	case r == 'ー', unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	}
	return letter
}

// isJoiner reports whether r is an invisible character that stands inside words, such as the soft hyphen.
func isJoiner(r rune) bool {
	return r == '\u00ad' || r == '\u200c' || r == '\u200d' || r == '\u2060'
}

// splitWords yields the words of text in compatibility form (NFKC), with their case. Unspaced scripts give every pair of
// neighbouring characters, and each ideograph too, since one can be a word.
func splitWords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := norm.NFKC.String(expandScripts(text)); rest != ""; {
			var run string
			var kind runeClass
			run, rest, kind = nextRun(rest)
			if kind == letter && !yield(run) || kind == unspaced && !yieldPairs(run, yield) {
				return
			}
		}
	}
}

// isScript reports whether r is a superscript or subscript digit, or ⁿ.
func isScript(r rune) bool {
	return r >= '²' && (r == '²' || r == '³' || r == '¹' || r == '⁰' || '⁴' <= r && r <= '⁹' || r == 'ⁿ' || '₀' <= r && r <= '₉')
}

// expandScripts separates superscripts and subscripts from their base, which NFKC would fuse them with: 25¹ is not 251. A
// word in which that joins no numbers is also kept whole, since m² and CO₂ are typed as m2 and CO2.
func expandScripts(text string) string {
	if !strings.ContainsFunc(text, isScript) {
		return text
	}
	var out strings.Builder
	for rest := text; rest != ""; {
		var run string
		if run, rest, _ = nextRun(rest); !strings.ContainsFunc(run, isScript) {
			out.WriteString(run)
			continue
		}
		var previous rune
		isSplit, joinsNumbers := false, false
		for i, r := range run {
			if i > 0 && isScript(r) != isScript(previous) {
				out.WriteByte(' ')
				isSplit, joinsNumbers = true, joinsNumbers || unicode.IsDigit(previous) || unicode.IsDigit(r)
			}
			out.WriteRune(r)
			previous = r
		}
		if isSplit && !joinsNumbers {
			out.WriteString(" " + run)
		}
	}
	return out.String()
}

// nextRun splits text after its leading characters of one class. A line break does not end an unspaced run: those
// scripts wrap in the middle of words.
func nextRun(text string) (run, rest string, kind runeClass) {
	for i, r := range text {
		if c := classifyRune(r); i == 0 {
			kind = c
		} else if c != kind && (kind != unspaced || r != '\n' || text[i-1] == '\n') {
			return text[:i], text[i:], kind
		}
	}
	return text, "", kind
}

func yieldPairs(run string, yield func(string) bool) bool {
	run = strings.ReplaceAll(run, "\n", "")
	previous := 0
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		if i > 0 && !yield(run[previous:end]) {
			return false
		}
		if (end-i == len(run) || unicode.Is(unicode.Han, r)) && !yield(run[i:end]) {
			return false
		}
		previous = i
	}
	return true
}

// foldWord removes the differences of spelling that come before stemming: case, and the optional signs and
// interchangeable letters of Arabic, Hebrew and Russian.
func foldWord(word string) string {
	if isASCII(word) {
		return strings.ToLower(word)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case isJoiner(r), r == 'ـ', r == '\u0307': // the last is the dot that folding leaves of İ
			return -1
		case 0x0590 <= r && r <= 0x06FF && unicode.Is(unicode.Mn, r): // Hebrew and Arabic vowel signs
			return -1
		case r == 'أ', r == 'إ', r == 'آ', r == 'ٱ':
			return 'ا'
		case r == 'ى', r == 'ی':
			return 'ي'
		case r == 'ک':
			return 'ك'
		case '٠' <= r && r <= '٩', '۰' <= r && r <= '۹':
			return '0' + r&0xF
		case r == 'ё':
			return 'е'
		}
		return r
	}, cases.Fold().String(word))
}

// removeAccents strips diacritics, which stemmers need but queries often omit.
func removeAccents(stem string) string {
	if isASCII(stem) {
		return stem
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		switch {
		case 0x0300 <= r && r <= 0x036F:
			return -1
		case r == 'ı':
			return 'i'
		case r == 'ة':
			return 'ه'
		}
		return r
	}, norm.NFD.String(stem)))
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
