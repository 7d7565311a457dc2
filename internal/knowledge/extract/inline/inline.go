// Package inline writes the character formats that change a value's meaning as plain text, the same way for every
// document format.
package inline

import (
	"slices"
	"strings"
)

// Style is a set of character formats.
type Style uint8

// The styles.
const (
	Superscript Style = 1 << iota
	Subscript
	Strikethrough
)

var (
	superscripts = newScript("0123456789+-−–=(),n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾,ⁿ", "^")
	subscripts   = newScript("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", "_")

	// These read the same on the baseline: ordinal suffixes, and signs that are raised anyway.
	baselineSuperscripts = []string{"st", "nd", "rd", "th", "e", "er", "re", "ème", "®", "©", "™", "°", "º", "ª", "*", "**", "†", "‡", "′", "″", "′′", "ˆ", "˜"}
)

// Apply returns text marked with s, as in 10⁶, CO₂, x^(a+b) and ~~30~~. Surrounding space stays outside the marks.
// Adjacent runs of one style must be joined first.
func (s Style) Apply(text string) string {
	content := strings.TrimSpace(text)
	if s == 0 || content == "" {
		return text
	}
	before, after, _ := strings.Cut(text, content)
	if s&Superscript != 0 && (content == "◦" || content == "∘") { // TeX's degree sign
		content = "°"
	}
	if s&Superscript != 0 && !slices.Contains(baselineSuperscripts, content) {
		content = superscripts.convertText(content)
	} else if s&Subscript != 0 {
		content = subscripts.convertText(content)
	}
	if s&Strikethrough != 0 {
		content = "~~" + content + "~~"
	}
	return before + content + after
}

// script maps characters to their raised or lowered forms.
type script struct {
	forms    map[rune]rune
	operator string // for text with a character that has no such form
}

func newScript(characters, forms, operator string) script {
	s, formRunes := script{map[rune]rune{}, operator}, []rune(forms)
	for i, c := range []rune(characters) {
		s.forms[c], s.forms[formRunes[i]] = formRunes[i], formRunes[i]
	}
	return s
}

func (s script) convertText(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return s.forms[c] == 0 }) {
		return s.operator + "(" + text + ")"
	}
	return strings.Map(func(c rune) rune { return s.forms[c] }, text)
}
