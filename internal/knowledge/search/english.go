package search

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// sampledChunks is the number of evenly spaced chunks that IsEnglish examines.
const sampledChunks = 32

// languageStats holds the word counts that indicate a text's language.
type languageStats struct {
	words      int // that begin with a letter
	english    int // English function words
	foreign    int // function words of the likeliest other language
	nonASCII   int // with a non-ASCII letter, excluding capitalized words
	nonLatin   int // in another script than Latin
	lowerCased int
}

func computeLanguageStats(text string) (c languageStats) {
	var counts [len(languages)]int
	for word := range splitWords(text) {
		first, _ := utf8.DecodeRuneInString(word)
		if !unicode.IsLetter(first) {
			continue
		}
		c.words++
		c.nonASCII += boolToInt(!isASCII(word) && !unicode.IsUpper(first))
		c.nonLatin += boolToInt(!unicode.Is(unicode.Latin, first))
		c.lowerCased += boolToInt(unicode.IsLower(first))
		// Single letters are common in formulas, and upper-case words are names, such as MIT.
		if set := functionWords()[foldWord(word)]; set != 0 && len(word) > 1 && word != strings.ToUpper(word) {
			for l := range counts {
				counts[l] += int(set >> l & 1)
			}
		}
	}
	c.english, c.foreign = counts[0], slices.Max(counts[1:])
	return c
}

func boolToInt(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// IsEnglish reports whether a model that knows only English can read the document. That is a stricter test than the
// choice of a stemmer, which falls back on English. Tables and lists, which have no function words, pass.
func (s *Segment) IsEnglish() bool {
	var sample strings.Builder
	for i, n := 0, min(s.ChunkCount(), sampledChunks); i < n; i++ {
		sample.WriteString(s.GetChunk(i*s.ChunkCount()/n).Text + " ")
	}
	c := computeLanguageStats(sample.String())
	ratio := func(n int) float64 { return float64(n) / float64(max(c.words, 1)) }
	switch {
	case c.foreign > c.english && ratio(c.foreign) > 0.02:
		return false
	case ratio(c.english) > 0.15: // about a third of English prose is function words
		return ratio(c.nonLatin) < 0.5
	case ratio(c.nonASCII) > 0.1:
		return false
	}
	isProse := c.words >= 50 && ratio(c.lowerCased) > 0.7 && !strings.ContainsAny(sample.String(), "{|=\t")
	return !isProse || ratio(c.english) > 0.05
}

// MayBeEnglish reports whether question has no evidence of another language. One foreign function word is not enough: "die
// casting", "van rental".
func MayBeEnglish(question string) bool {
	c := computeLanguageStats(question)
	if 2*c.nonLatin > c.words {
		return false
	}
	if c.english > 0 {
		return c.foreign <= c.english
	}
	return c.foreign < 2 && 2*c.nonASCII < max(c.words, 1) && (c.words > 1 || isASCII(question))
}

// HasWords reports whether a text has a letter or a digit.
func HasWords(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return classifyRune(r) != separator })
}
