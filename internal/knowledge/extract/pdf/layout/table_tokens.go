package layout

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// tokenKind classifies a word, or the content of a cell.
type tokenKind uint8

const (
	tokenText     tokenKind = iota
	tokenNumber             // an amount, a percentage, or a date in digits
	tokenYear               // a number that may also be a column name
	tokenMissing            // a dash or "n/a" in place of a number
	tokenCurrency           // a currency sign on its own
	tokenSuffix             // the end of a number, on its own: ")" or "%"
	tokenDots               // a dot leader, or part of one
	tokenBullet
)

func (k tokenKind) isValue() bool { return k == tokenNumber || k == tokenYear || k == tokenMissing }

func classifyToken(text string) tokenKind {
	switch text {
	case "-", "--", "–", "—", "−", "n/a", "N/A", "NA", "N.M.", "NM", "—%", "$—", "$-":
		return tokenMissing
	case ")", "%", ")%", "%)":
		return tokenSuffix
	case "•", "◦", "▪", "■", "●", "○", "‣", "‰", "\uf0b7", "\uf0a7":
		return tokenBullet
	}
	var digitCount, letterCount, dotCount, currencyCount, runeCount int
	for _, r := range text {
		switch runeCount++; {
		case r >= 'a' && r <= 'z', unicode.IsLetter(r):
			if letterCount++; letterCount > 3 {
				return tokenText
			}
		case unicode.IsDigit(r):
			digitCount++
		case r == '.' || r == '·' || r == '…':
			dotCount++
		case unicode.Is(unicode.Sc, r):
			currencyCount++
		}
	}
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case dotCount == runeCount:
		return tokenDots
	case currencyCount == 1 && (runeCount == 1 || text == "US$" || text == "$("):
		return tokenCurrency
	case digitCount == 0 || letterCount > digitCount || unicode.IsLetter(first) && currencyCount == 0:
		return tokenText
	case startsWithYear(text):
		return tokenYear
	}
	return tokenNumber
}

// startsWithYear matches "2016", "2016(1)" and "2016/17", but not "2016.50" or "2016-03-01".
func startsWithYear(text string) bool {
	if len(text) < 4 || text[:2] != "19" && text[:2] != "20" {
		return false
	}
	if _, err := strconv.Atoi(text[:4]); err != nil {
		return false
	}
	rest := text[4:]
	return rest == "" || !strings.ContainsAny(rest[:1], "0123456789.,%") && strings.Count(rest, "-")+strings.Count(rest, "/") < 2
}

// isEnumerator matches the markers of ordered lists, such as "1.", "b)" and "(iv)".
func isEnumerator(text string) bool {
	body := strings.TrimRight(text, ".)]")
	if len(body) != len(text)-1 {
		return false
	}
	body = strings.TrimLeft(body, "([")
	return len(body) == 1 || len(body) <= 4 && (strings.Trim(body, "0123456789") == "" || strings.Trim(body, "ivx") == "")
}

func hasLowercaseInitial(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return unicode.IsLower(first)
}

// classifyWords returns the kind of the one value in words, which may have a unit, or else tokenText. Numbers without
// any text, such as "0.5 ± 0.1", count as one value.
func (f *tableFinder) classifyWords(words []int) tokenKind {
	kind, unitCount := tokenText, 0
	for _, i := range words {
		switch k := f.kinds[i]; {
		case k.isValue():
			if unitCount > 0 && k == tokenYear { // a date with a month name, which may name a column
				return tokenText
			}
			if kind == tokenText || k == tokenNumber {
				kind = k
			}
		case k != tokenText, !strings.ContainsFunc(f.words[i].Text, unicode.IsLetter):
		case kind != tokenNumber || unitCount == 2 || len(f.words[i].Text) > 3:
			return tokenText
		default:
			unitCount++
		}
	}
	return kind
}
