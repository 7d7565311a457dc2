package memories

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/sentences"
)

var (
	// nonFinalPeriod matches a segment that ends in a title, an initial, a dotted abbreviation or an ellipsis.
	nonFinalPeriod = regexp.MustCompile(`(?:(?:^|\PL)(?:\p{Lu}\p{Ll}{0,2}|Prof|vs)|\.\pL?)\.\s*$`)
	// rememberRequest matches the request that precedes a complete sentence in "Remember that I keep bees".
	rememberRequest = regexp.MustCompile(`^(?:please,? )?remember(?: that|:) `)
)

// isQuotation reports whether content is one or more complete, consecutive sentences of message. A fragment can say the
// opposite of its sentence.
func isQuotation(message, content string) bool {
	quoted, source := splitSentences(content), splitSentences(message)
	for start := 0; len(quoted) > 0 && start+len(quoted) <= len(source); start++ {
		if slices.Equal(source[start:start+len(quoted)], quoted) {
			return true
		}
	}
	return false
}

// splitSentences returns the normalized sentences of text, by Unicode's rules (UAX #29), except that neither a line
// break nor an abbreviation ends one.
func splitSentences(text string) (normalized []string) {
	var sentence strings.Builder
	text = strings.Join(strings.Fields(text), " ")
	for segments := sentences.FromString(text); segments.Next(); {
		sentence.WriteString(segments.Value())
		if segments.End() == len(text) || !nonFinalPeriod.MatchString(segments.Value()) {
			normalized = append(normalized, normalizeSentence(sentence.String()))
			sentence.Reset()
		}
	}
	return normalized
}

// normalizeSentence removes case, a leading rememberRequest and the final punctuation. It keeps a question mark, since a
// question does not assert its content.
func normalizeSentence(sentence string) string {
	sentence = rememberRequest.ReplaceAllString(strings.ToLower(sentence), "")
	return strings.TrimRightFunc(sentence, func(r rune) bool {
		return r == ' ' || unicode.Is(unicode.Sentence_Terminal, r) && !strings.ContainsRune("?？؟፧‽⁇⁈⁉﹖", r)
	})
}
