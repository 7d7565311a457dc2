package table

import (
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// maxExactDigits is the number of decimal digits that a float64, and therefore a spreadsheet, preserves.
const maxExactDigits = 15

// number is a parsed numeric cell.
type number struct {
	value       float64
	unit        string // a currency or "%"
	decimalMark byte   // '.' or ',' if the text allows only one of them; otherwise 0
	isAmbiguous bool   // the value depends on the decimal mark, as in 1.234
	hasFraction bool   // it is written with decimal places
	isCode      bool   // a number would not preserve it: 00501, +4930123456, a long id or an IPv4 address
}

// currencyNames are the currencies that are written in letters. The list omits ISO codes that are also words, such as TOP.
var currencyNames = strings.Fields(`USD EUR GBP CHF JPY CNY RMB CAD AUD NZD SEK NOK DKK PLN CZK HUF RON BGN INR BRL MXN ZAR SGD
	HKD KRW TRY RUB UAH AED SAR ILS THB IDR MYR NGN KES ARS CLP COP kr kr. Kr zł Kč Ft Fr. Rs Rs. Rp lei руб руб. 円 元 원`)

// parseNumber parses text with any common grouping, sign and unit. decimalMark, which may be 0, applies only if text
// itself does not determine the mark. A percentage becomes a fraction.
func parseNumber(text string, decimalMark byte) (n number, ok bool) {
	if len(text) > 64 {
		return n, false
	}
	if n, ok = parsePlainNumber(text); ok {
		return n, true
	}
	if utf8.RuneCountInString(text) != len(text) {
		text = width.Fold.String(text)
	}
	start, end := strings.IndexFunc(text, isDigit), strings.LastIndexFunc(text, isDigit)+1
	if start < 0 {
		return n, false
	}
	if start > 0 && isMark(text[start-1]) && (start == 1 || !unicode.IsLetter(rune(text[start-2]))) {
		start-- // .5
	}
	prefix, digits, suffix := text[:start], text[start:end], text[end:]
	isNegative := false
	if prefix != "" || suffix != "" {
		if isNegative, n.unit, ok = parseAffixes(prefix, suffix); !ok {
			return n, false
		}
	}
	exponent := 0
	if i := strings.IndexAny(digits, "eE"); i > 0 {
		var err error
		// 12E34 is more often a code than a number.
		if exponent, err = strconv.Atoi(digits[i+1:]); err != nil || !strings.ContainsAny(digits, ".,+-") || max(exponent, -exponent) > 300 {
			return n, false
		}
		if digits = digits[:i]; strings.Contains(digits, ",") {
			decimalMark = ','
		} else {
			decimalMark = '.'
		}
	}
	plain, ok := n.removeGrouping(digits, decimalMark)
	if !ok {
		return n, false
	}
	if len(digits) != end-start && n.isAmbiguous { // a mantissa has no grouping
		n.isAmbiguous, n.decimalMark = false, decimalMark
	}
	if n.unit == "%" {
		exponent -= 2
	}
	n.isCode = n.isCode || len(digits) == end-start && suffix == "" && isAllDigits(digits) &&
		(prefix == "" && (len(digits) > 1 && digits[0] == '0' || len(digits) > maxExactDigits) || prefix == "+" && len(digits) > 9)
	if exponent != 0 {
		plain += "e" + strconv.Itoa(exponent)
	}
	value, err := strconv.ParseFloat(plain, 64)
	if n.value = value; isNegative && value != 0 {
		n.value = -value
	}
	return n, err == nil
}

// parsePlainNumber is the fast path of parseNumber, for unsigned digits with at most two decimal places and no grouping.
func parsePlainNumber(text string) (n number, ok bool) {
	if text == "" || len(text) > maxExactDigits || !isDigit(rune(text[0])) || len(text) > 1 && text[0] == '0' && !isMark(text[1]) {
		return n, false
	}
	mantissa, scale := int64(0), 0
	for i := range len(text) {
		if c, remaining := text[i], len(text)-i-1; isDigit(rune(c)) {
			mantissa = mantissa*10 + int64(c-'0')
		} else if isMark(c) && scale == 0 && (remaining == 1 || remaining == 2) {
			n.decimalMark, n.hasFraction, scale = c, true, remaining
		} else {
			return number{}, false
		}
	}
	n.value = float64(mantissa) / math.Pow10(scale) // both are exact, so the quotient is correctly rounded
	return n, true
}

// parseAffixes interprets the text before and after a number's digits.
func parseAffixes(prefix, suffix string) (isNegative bool, unit string, ok bool) {
	for _, noCents := range []string{",-", ".-", ",–", ".–"} {
		suffix = strings.TrimPrefix(suffix, noCents)
	}
	signCount := 0
	if strings.Contains(prefix, "(") && strings.Contains(suffix, ")") {
		prefix, suffix = strings.Replace(prefix, "(", "", 1), strings.Replace(suffix, ")", "", 1)
		isNegative, signCount = true, 1
	}
	if strings.ContainsFunc(suffix, func(r rune) bool { return r == '+' }) { // 65+ is a range
		return false, "", false
	}
	// In USD-100, the hyphen belongs to a code.
	if before, found := strings.CutSuffix(prefix, "-"); found && before != "" && unicode.IsLetter(rune(before[len(before)-1])) && before[len(before)-1] < utf8.RuneSelf {
		return false, "", false
	}
	removeSign := func(r rune) rune {
		switch {
		case r == '-', r == '−', r == '–':
			isNegative, signCount = true, signCount+1
		case r == '+':
			signCount++
		case !unicode.IsSpace(r) && !unicode.Is(unicode.Cf, r):
			return r
		}
		return -1
	}
	prefix, suffix = strings.Map(removeSign, prefix), strings.Map(removeSign, suffix)
	if prefix != "" && suffix != "" { // $5 CAD
		return isNegative, suffix, signCount <= 1 && isCurrency(prefix) && slices.Contains(currencyNames, suffix)
	}
	unit = prefix + suffix
	return isNegative, unit, signCount <= 1 && (unit == "" || unit == "%" || isCurrency(unit))
}

// isCurrency accepts a currency's name, or its symbol after up to three capitals, as in R$.
func isCurrency(text string) bool {
	symbol, size := utf8.DecodeLastRuneInString(text)
	if country := text[:len(text)-size]; unicode.Is(unicode.Sc, symbol) {
		return len(country) <= 3 && !strings.ContainsFunc(country, func(r rune) bool { return r < 'A' || r > 'Z' })
	}
	return slices.Contains(currencyNames, text)
}

// removeGrouping returns digits in the syntax of strconv.ParseFloat, and sets the fields of n that follow from them.
func (n *number) removeGrouping(digits string, decimalMark byte) (plain string, ok bool) {
	if isAllDigits(digits) {
		return digits, true
	}
	integer, fraction := digits, ""
	if i := strings.LastIndexAny(digits, ".,"); i >= 0 {
		mark, before, after := digits[i], digits[:i], digits[i+1:]
		switch {
		case strings.IndexByte(before, mark) >= 0: // repeated, so it is the group separator
			n.decimalMark = getOtherMark(mark)
		case len(after) == 3 && len(before) <= 3 && isAllDigits(before) && before[0] != '0':
			if n.isAmbiguous = true; mark == decimalMark {
				integer, fraction = before, after
			}
		default:
			n.decimalMark, integer, fraction = mark, before, after
		}
	}
	if fraction != "" && !isAllDigits(fraction) {
		return "", false
	}
	if i := strings.IndexFunc(integer, func(r rune) bool { return !isDigit(r) }); i >= 0 {
		separator, _ := utf8.DecodeRuneInString(integer[i:])
		groups := strings.Split(integer, string(separator))
		if !strings.ContainsRune(".,'’ \u00a0\u202f\u2009", separator) || !isValidGrouping(groups, separator) {
			return "", false
		}
		if address, err := netip.ParseAddr(digits); err == nil && address.Is4() {
			n.isCode, n.decimalMark = true, 0
		}
		integer = strings.Join(groups, "")
	}
	n.hasFraction = fraction != ""
	return integer + "." + fraction, true
}

// isValidGrouping accepts groups of three digits, and the Indian 12,34,567.
func isValidGrouping(groups []string, separator rune) bool {
	for i, group := range groups {
		isIndian := separator == ',' && len(group) == 2 && len(groups[1]) == 2 && i < len(groups)-1
		if !isAllDigits(group) || i == 0 && (len(group) > 3 || group[0] == '0') || i > 0 && len(group) != 3 && !isIndian {
			return false
		}
	}
	return true
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func isMark(b byte) bool { return b == '.' || b == ',' }

func isAllDigits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !isDigit(r) })
}

func getOtherMark(mark byte) byte { return '.' + ',' - mark }

// roundToExactDigits removes the binary rounding error from a spreadsheet's or a query's result.
func roundToExactDigits(value float64) float64 {
	if value == math.Trunc(value) {
		return value
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', maxExactDigits, 64), 64)
	return rounded
}

// maxScale is the number of decimal places up to which sums are exact.
const maxScale = 6

// getScale returns the number of decimal places of value, or maxScale+1 if it has more than maxScale.
func getScale(value float64) int {
	for scale := range maxScale + 1 {
		if factor := math.Pow10(scale); math.Round(value*factor)/factor == value {
			return scale
		}
	}
	return maxScale + 1
}
