package table

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The orders of day and month in a numeric date.
const (
	dayFirst   byte = 'D'
	monthFirst byte = 'M'
)

// date is a parsed date cell.
type date struct {
	iso          string // 2024-01-31, optionally followed by a time and a UTC offset
	order        byte   // dayFirst or monthFirst if the text allows only one of them; otherwise 0
	isAmbiguous  bool   // the value depends on the order, as in 01/02/2024
	hasShortYear bool
}

const weekdayNames = "mon|tue|wed|thu|fri|sat|sun"

var datePattern = sync.OnceValue(func() *regexp.Regexp {
	const weekday, field = `(?:(?:` + weekdayNames + `)[a-z]*\.?,? )?`, `(\d{1,4}|\pL{3,10})(?:st|nd|rd|th)?`
	const clock = `(?:(?:t|,? +)(\d{1,2}):(\d\d)(?::(\d\d)(\.\d+)?)? ?(am|pm)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?)?`
	return regexp.MustCompile(`^` + weekday + field + `([-/年]|[.,]? |\.| de )` + field + `([-/月]|[.,]? |\.| de )(\d{1,4})日?` + clock + `$`)
})

// monthNames has the English, German, French, Spanish, Italian, Portuguese and Dutch names of each month.
var monthNames = [12]string{
	"january januar jänner janvier enero gennaio janeiro januari", "february februar février febrero febbraio fevereiro februari",
	"march märz mrz mars marzo março maart mrt", "april avril abril aprile", "may mai mayo maggio maio mei",
	"june juni juin junio giugno junho", "july juli juillet julio luglio julho", "august août agosto augustus",
	"september septembre septiembre settembre setembro", "october oktober octobre octubre ottobre outubro",
	"november novembre noviembre novembro", "december dezember décembre diciembre dicembre dezembro",
}

// findMonth returns the month, from 1, of which name is a name or an abbreviation. It returns 0 unless there is exactly one.
func findMonth(name string) (month int) {
	for i, names := range monthNames {
		if strings.Contains(" "+names, " "+name) {
			if month != 0 {
				return 0
			}
			month = i + 1
		}
	}
	return month
}

// mayBeDate cheaply rejects most names and codes, on which datePattern is slow. A date has two numbers, and starts with
// one, a weekday or a month. text has at least three bytes.
func mayBeDate(text string) bool {
	numberCount := 0
	for i := range len(text) {
		numberCount += toCount(isDigit(rune(text[i])) && (i == 0 || !isDigit(rune(text[i-1]))))
	}
	if numberCount < 2 || isDigit(rune(text[0])) {
		return numberCount >= 2
	}
	prefix := strings.ToLower(strings.ToValidUTF8(text[:3], ""))
	return strings.Contains(weekdayNames, prefix) || slices.ContainsFunc(monthNames[:], func(names string) bool { return strings.Contains(names, prefix) })
}

// parseDate parses a date with an optional time. order, which may be 0, applies only if text itself does not determine it.
func parseDate(text string, order byte) (d date, ok bool) {
	if len(text) < len("1/1/24") || len(text) > 48 || !mayBeDate(text) {
		return d, false
	}
	if len(text) == len(time.DateOnly) && text[4] == '-' && text[7] == '-' { // avoids the cost of datePattern
		_, err := time.Parse(time.DateOnly, text)
		return date{iso: text}, err == nil
	}
	match := datePattern().FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return d, false
	}
	first, separator, second, last := match[1], match[2], match[3], match[5]
	toInt := func(digits string) int {
		n, _ := strconv.Atoi(digits)
		return n
	}
	yearText, month, day := last, toInt(second), toInt(first)
	switch {
	case !isAllDigits(first):
		month, day = findMonth(first), toInt(second)
	case len(first) == 4:
		if yearText, day = first, toInt(last); !isAllDigits(second) {
			month = findMonth(second)
		}
	case !isAllDigits(second):
		month = findMonth(second)
	case separator != match[4] || separator == " " || separator == "." && len(last) == 2 && len(first)+len(second) < 4:
		return d, false // such as the version 1.2.10
	case day > 12:
		d.order = dayFirst
	case month > 12:
		d.order, month, day = monthFirst, day, month
	case order == monthFirst:
		d.isAmbiguous, month, day = month != day, day, month
	default:
		d.isAmbiguous = month != day && separator[0] != '.' // no locale writes the month first with dots
	}
	year := toInt(yearText)
	if d.hasShortYear = len(yearText) == 2; d.hasShortYear {
		year += 1900
		if year < 1969 {
			year += 100
		}
	}
	if year < 1000 || month < 1 || month > 12 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return d, false
	}
	d.iso = fmt.Sprintf("%04d-%02d-%02d", year, month, day)
	if match[6] == "" {
		return d, true
	}
	hour, minute, seconds, meridiem, offset := toInt(match[6]), match[7], cmp.Or(match[8], "00"), match[10], match[11]
	if meridiem != "" && hour <= 12 {
		if hour %= 12; meridiem == "pm" {
			hour += 12
		}
	}
	d.iso += fmt.Sprintf(" %02d:%s:%s%s", hour, minute, seconds, match[9])
	if strings.ContainsFunc(offset, isDigit) {
		d.iso += offset[:3] + ":" + offset[len(offset)-2:]
	}
	return d, hour < 24 && minute < "60" && seconds <= "60"
}
