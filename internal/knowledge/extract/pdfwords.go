package extract

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"roost/internal/knowledge/extract/pdf"
)

// lineEndHyphen replaces a hyphen and the line end that follows it.
const lineEndHyphen = string(pdf.LineEndHyphen)

// normalizePDFText removes control characters and expands presentation forms. It preserves lineEndHyphen and the line
// count.
func normalizePDFText(text string) string {
	text = strings.ToValidUTF8(text, "")
	text = sanitizeText(strings.Map(func(r rune) rune {
		if r == '\r' || r == '\f' || r == '\v' || r == '\u00AD' {
			return -1
		}
		return r
	}, text))
	var out []byte
	for {
		i := strings.IndexFunc(text, isPresentationForm)
		if i < 0 {
			break
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		out, text = append(append(out, text[:i]...), norm.NFKC.String(text[i:i+size])...), text[i+size:]
	}
	return string(out) + text
}

// isPresentationForm is true of ligatures, Arabic letters' joined shapes, and radicals that stand in for ideographs.
func isPresentationForm(r rune) bool {
	return r >= 0x2F00 && (r <= 0x2FD5 || r >= 0xFB00 && r <= 0xFDFF || r >= 0xFE70 && r <= 0xFEFC)
}

// wordCounts counts the unbroken occurrences of the words that a document also breaks across lines.
type wordCounts map[string]int

// dehyphenate joins each word that is broken across lines, keeping the hyphen if it belongs to the word.
func dehyphenate(pages []Page) {
	counts := wordCounts{}
	var joinedWords []string
	lineCount := 0
	for _, page := range pages {
		lineCount += strings.Count(page.Text, "\n") + 1
		parts := strings.Split(page.Text, lineEndHyphen)
		for i := 1; i < len(parts); i++ {
			left, right := getWordFragments(parts[i-1], parts[i])
			left, right = strings.ToLower(left), strings.ToLower(right)
			counts[left], counts[right], counts[left+right], counts[left+"-"+right] = 0, 0, 0, 0
			if left != "" && right != "" {
				joinedWords = append(joinedWords, left+right)
			}
		}
	}
	if len(counts) == 0 {
		return
	}
	for _, page := range pages {
		counts.countWords(strings.ToLower(page.Text))
	}
	// Word processors and browsers break a word only at its own hyphen by default. A typesetter that hyphenates does so on
	// many lines, and mostly in words that the document also has unbroken.
	const linesPerHyphen, wordsPerKnownWord = 40, 5
	wordCount := len(joinedWords)
	knownCount := len(slices.DeleteFunc(joinedWords, func(word string) bool { return counts[word] == 0 }))
	hasSyllableBreaks := linesPerHyphen*wordCount > lineCount || wordsPerKnownWord*knownCount > wordCount
	for p, page := range pages {
		parts := strings.Split(page.Text, lineEndHyphen)
		for i := len(parts) - 1; i > 0; i-- {
			parts[i-1] += counts.getJoiner(parts[i-1], parts[i], hasSyllableBreaks)
		}
		pages[p].Text = strings.Join(parts, "")
	}
}

func getWordFragments(before, after string) (left, right string) {
	return before[len(strings.TrimRightFunc(before, unicode.IsLetter)):],
		after[:len(after)-len(strings.TrimLeftFunc(after, unicode.IsLetter))]
}

func (s wordCounts) countWords(text string) {
	increment := func(word string) {
		if n, isTracked := s[word]; isTracked {
			s[word] = n + 1
		}
	}
	previous, start := -1, 0 // where the word before a hyphen began, and this one
	for i, r := range text + " " {
		if r >= 'a' && r <= 'z' || r >= utf8.RuneSelf && (r == '\uFFFE' || unicode.IsLetter(r)) {
			continue
		}
		if i > start {
			increment(text[start:i])
			if previous >= 0 {
				increment(text[previous:i])
			}
		}
		if previous = -1; r == '-' {
			previous = start
		}
		start = i + utf8.RuneLen(r)
	}
}

// Words that suggest a hyphen's role where the document gives no evidence.
var (
	conjunctions     = strings.Fields("and or und oder bzw sowie")
	compoundLinks    = strings.Fields("a an and as at by for in of on or the to up out off")
	compoundPrefixes = strings.Fields("self well non half cross third full long short high low")
	compoundSuffixes = strings.Fields("based related term free owned specific level party friendly driven known year")
)

// getJoiner returns what replaces the line-end hyphen between the texts before and after.
func (s wordCounts) getJoiner(before, after string, hasSyllableBreaks bool) string {
	left, right := getWordFragments(before, after)
	if left == "" || right == "" { // COVID-19
		return "-"
	}
	first, _ := utf8.DecodeRuneInString(right)
	last, lastSize := utf8.DecodeLastRuneInString(left)
	prefix, suffix := before[strings.LastIndexAny(before, " \n")+1:len(before)-len(left)], after[len(right):]
	isOneLetter := len(left) == lastSize
	left, right = strings.ToLower(left), strings.ToLower(right)
	joined, hyphenated := s[left+right], s[left+"-"+right]
	if joined > 0 && joined >= hyphenated {
		return ""
	}
	if slices.Contains(conjunctions, right) && strings.HasPrefix(suffix, " ") { // pre- and post-war
		return "- "
	}
	// "in", "for" and "per" are syllables more often than they are halves of a compound, unless it has other hyphens.
	const minFragmentLength = 4
	isInChain := strings.HasSuffix(prefix, "-") && (s[left] > 0 || slices.Contains(compoundLinks, left)) ||
		strings.HasPrefix(suffix, "-") && (s[right] > 0 || slices.Contains(compoundLinks, right))
	isListed := slices.Contains(compoundPrefixes, left) && len(right) >= minFragmentLength && right != "ness" ||
		slices.Contains(compoundSuffixes, right) && len(left) >= minFragmentLength
	if hyphenated > 0 || !hasSyllableBreaks || isInChain || isListed || isOneLetter || strings.Contains(prefix, "://") ||
		unicode.IsUpper(first) != unicode.IsUpper(last) ||
		len(left) >= minFragmentLength && len(right) >= minFragmentLength && s[left] > 0 && s[right] > 0 {
		return "-"
	}
	return ""
}
