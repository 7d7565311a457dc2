package table

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"roost/internal/knowledge/extract"
)

// Type is the type of a column's values.
type Type string

// The types. SQLite stores a Date as ISO 8601 text, and a Boolean as 0 or 1.
const (
	Text    Type = "TEXT"
	Integer Type = "INTEGER"
	Real    Type = "REAL"
	Date    Type = "DATE"
	Boolean Type = "BOOLEAN"
)

// Column describes a column of a table.
type Column struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	Detail  string `json:"detail,omitempty"`  // its unit, range or values
	Warning string `json:"warning,omitempty"` // why a result that depends on it could mislead

	// In a numeric column, the most decimal places and the sum of the absolute values. They bound rounding errors.
	Scale     int     `json:"scale,omitzero"`
	Magnitude float64 `json:"magnitude,omitzero"`
}

const (
	maxListedValues   = 8    // a text column with more distinct values shows one example
	maxTrackedValues  = 1000 // distinct values that are compared for case variants
	maxPaddedWidth    = 8    // of a quantity with leading zeros; a longer value is a phone number or an id
	maxQuotedRunes    = 40
	maxQuotedExamples = 3
)

// missingMarkers are the lower-case texts that stand for no value in a column of numbers, dates or booleans.
var missingMarkers = []string{"n/a", "na", "n.a.", "#n/a", "k.a.", "null", `\n`, "nil", "none", "nan", "-", "--", "–", "—", "?", ".", "..", "...", "…"}

var booleans = map[string]int64{"true": 1, "false": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0, "verdadero": 1, "falso": 0}

// identifierWords end the name of a column whose digits are not quantities.
var identifierWords = strings.Fields("id code zip postcode plz sku phone tel no nr number ref reference iban ean isbn version " +
	"account acct konto section clause")

// evidence counts the cells that prove each of two conventions: the decimal marks, or the orders of day and month.
type evidence map[byte]int

// getUnanimous returns the only convention with evidence, or 0.
func (e evidence) getUnanimous() byte {
	if len(e) == 1 {
		for convention := range e {
			return convention
		}
	}
	return 0
}

// columnProfile holds the statistics from which a column's type follows, and converts its cells to that type.
type columnProfile struct {
	Column
	source extract.Table
	index  int
	dates  map[dateKey]date // caches parseDate, since dates repeat and are slow to parse

	valueCount, missingCount              int // valueCount excludes blanks and missingMarkers
	numberCount, dateCount, booleanCount  int
	struckCount                           int
	storedCount, codeCount, fractionCount int // among the numbers; the last have a decimal mark or a fraction
	ambiguousNumber, ambiguousDate        string
	marks, orders                         evidence
	decimalMark, order                    byte // 0 if unknown
	hasUnit, hasFraction, hasShortYear    bool
	maxWidth                              int // of the numbers
	hasVaryingWidth                       bool
	ignoresRepeats, needsText             bool
}

// profileColumn classifies the cells of source's column index at rowIndexes.
func profileColumn(source extract.Table, index int, name string, rowIndexes []int) *columnProfile {
	p := &columnProfile{Name: name, source: source, index: index, marks: evidence{}, orders: evidence{}, dates: map[dateKey]date{}}
	for _, rowIndex := range rowIndexes {
		c := p.getCell(rowIndex)
		if c.Text == "" {
			continue
		}
		p.struckCount += toCount(c.IsStruck)
		if n, ok := p.parseNumberCell(c); ok {
			p.hasVaryingWidth = p.hasVaryingWidth || p.numberCount > 0 && len(c.Text) != p.maxWidth
			p.maxWidth = max(p.maxWidth, len(c.Text))
			p.numberCount++
			p.hasUnit = p.hasUnit || n.unit != ""
			p.hasFraction = p.hasFraction || n.hasFraction
			p.storedCount += toCount(c.Number != "")
			p.codeCount += toCount(n.isCode)
			p.fractionCount += toCount(n.decimalMark != 0 || n.value != math.Trunc(n.value))
			if n.decimalMark != 0 {
				p.marks[n.decimalMark]++
			} else if n.isAmbiguous {
				p.ambiguousNumber = cmp.Or(p.ambiguousNumber, c.Text)
			}
		} else if d, ok := p.parseDateCell(c.Text); ok {
			p.dateCount++
			p.hasShortYear = p.hasShortYear || d.hasShortYear
			if d.order != 0 {
				p.orders[d.order]++
			} else if d.isAmbiguous {
				p.ambiguousDate = cmp.Or(p.ambiguousDate, c.Text)
			}
		} else if isMissingMarker(c.Text) {
			p.missingCount++
			continue
		} else if _, ok := parseBoolean(c.Text); ok {
			p.booleanCount++
		}
		p.valueCount++
	}
	p.decimalMark, p.order = p.marks.getUnanimous(), p.orders.getUnanimous()
	return p
}

func toCount(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// isMissingMarker also accepts an accounting format's dash after a currency symbol.
func isMissingMarker(text string) bool {
	return len(text) <= 12 && slices.Contains(missingMarkers, strings.ToLower(strings.Trim(text, "$€£¥ ")))
}

func parseBoolean(text string) (value int64, ok bool) {
	if len(text) <= len("verdadero") {
		value, ok = booleans[strings.ToLower(text)]
	}
	return value, ok
}

// getCell removes the ="00501" quoting that protects a code from spreadsheet programs.
func (p *columnProfile) getCell(rowIndex int) extract.Cell {
	c := p.source.GetCell(rowIndex, p.index)
	if inner, ok := strings.CutPrefix(c.Text, `="`); ok && strings.IndexByte(inner, '"') == len(inner)-1 {
		c.Text = strings.TrimSuffix(inner, `"`)
	}
	return c
}

// parseNumberCell prefers a spreadsheet's stored value to its display, which only supplies the unit.
func (p *columnProfile) parseNumberCell(c extract.Cell) (number, bool) {
	if c.Number == "" && !c.IsRepeat {
		return parseNumber(c.Text, p.decimalMark)
	}
	display, _, _ := strings.Cut(c.Text, " (")
	n, isNumber := parseNumber(display, '.')
	if c.IsRepeat {
		return number{value: n.value, unit: n.unit, isCode: n.isCode}, isNumber
	}
	if !isNumber {
		n = number{}
		if _, isDate := parseDate(c.Text, 0); isDate || strings.Count(c.Text, ":") == 2 {
			return n, false
		}
	}
	value, err := strconv.ParseFloat(c.Number, 64)
	return number{value: roundToExactDigits(value), unit: n.unit, isCode: n.isCode}, err == nil && !math.IsInf(value, 0) && !math.IsNaN(value)
}

type dateKey struct {
	text  string
	order byte
}

func (p *columnProfile) parseDateCell(text string) (date, bool) {
	const maxCachedDates = 20_000
	key := dateKey{text, p.order}
	d, ok := p.dates[key]
	if !ok {
		if d, ok = parseDate(text, p.order); ok && len(p.dates) < maxCachedDates {
			p.dates[key] = d
		}
	}
	return d, ok
}

// isPredominant reports whether count values are enough to give the column their type.
func (p *columnProfile) isPredominant(count int) bool {
	otherCount := p.valueCount - count
	return count > 0 && (otherCount*5 <= p.valueCount || otherCount <= 3 && count > otherCount)
}

func (p *columnProfile) hasIdentifierName() bool {
	words := strings.FieldsFunc(strings.ToLower(p.Name), func(r rune) bool { return !unicode.IsLetter(r) })
	return len(words) > 0 && slices.Contains(identifierWords, words[len(words)-1]) || strings.HasSuffix(p.Name, "Id")
}

// chooseType sets the column's type, and its warning if a format is ambiguous. tableMark and tableOrder are the
// conventions on which the other columns agree, or 0.
func (p *columnProfile) chooseType(tableMark, tableOrder byte) {
	p.Type = Text
	switch isIdentifier := p.hasIdentifierName(); {
	case p.codeCount > 0 && p.fractionCount == 0 && !p.hasUnit:
		if p.Detail = "codes"; !isIdentifier && p.hasVaryingWidth && p.maxWidth <= maxPaddedWidth {
			p.addWarning("Some values have leading zeros, so all are text. To compare or sort them as numbers, use parse_number(column).")
		}
	case isIdentifier && p.numberCount > 0 && (p.numberCount < p.valueCount || p.storedCount == 0 && p.fractionCount > 0):
	case p.isPredominant(p.numberCount):
		if p.Type = Real; p.ambiguousNumber == "" || p.decimalMark != 0 {
			break
		}
		if len(p.marks) == 0 && tableMark != 0 {
			p.decimalMark = tableMark
			p.addWarning("%s is read with %q as the decimal mark, as in the other columns.", quoteValue(p.ambiguousNumber), tableMark)
		} else if p.storedCount == 0 {
			p.Type = Text
			p.addWarning("Ambiguous number format: in %s, the separator may mark thousands or decimals, so the values are text. "+
				"Tell the user, and ask or give both results: parse_number(column, '.') reads a decimal point, and "+
				"parse_number(column, ',') a decimal comma.", quoteValue(p.ambiguousNumber))
		}
	case p.isPredominant(p.dateCount) && (!isIdentifier || !p.hasShortYear):
		if p.Type = Date; p.ambiguousDate == "" || p.order != 0 {
			break
		}
		if len(p.orders) == 0 && tableOrder != 0 {
			p.order = tableOrder
			p.addWarning("%s is read with the %s first, as in the other columns.", quoteValue(p.ambiguousDate),
				map[byte]string{dayFirst: "day", monthFirst: "month"}[tableOrder])
		} else {
			p.Type = Text
			p.addWarning("Ambiguous date format: in %s, the day or the month may be first, so the values are text and do not sort. "+
				"Tell the user, and ask or give both results: parse_date(column, 'DMY') and parse_date(column, 'MDY') return "+
				"ISO dates.", quoteValue(p.ambiguousDate))
		}
	case p.isPredominant(p.booleanCount):
		p.Type, p.Detail = Boolean, "1 or 0"
	case p.numberCount*5 >= p.valueCount && p.numberCount > 0:
		p.addWarning("Only %d of its %d values are numbers, so all are text. For arithmetic and comparisons, use "+
			"parse_number(column), which is NULL for the others.", p.numberCount, p.valueCount)
	}
	// A merged amount counts once, but a merged key or year applies to each of its rows.
	p.ignoresRepeats = p.Type == Real && p.index > 0 && !p.hasIdentifierName() && !strings.Contains(strings.ToLower(p.Name), "year")
}

func (p *columnProfile) addWarning(format string, args ...any) {
	p.Warning = strings.TrimSpace(p.Warning + " " + fmt.Sprintf(format, args...))
}

// convertCell returns the value that SQLite stores for c, which is nil if c is blank or not of the column's type.
func (p *columnProfile) convertCell(c extract.Cell) (value any, unit string) {
	if c.Text == "" || c.IsRepeat && p.ignoresRepeats {
		return nil, ""
	}
	switch p.Type {
	case Text:
		return norm.NFC.String(c.Text), ""
	case Date:
		if d, ok := p.parseDateCell(c.Text); ok {
			return d.iso, ""
		}
	case Boolean:
		if value, ok := parseBoolean(c.Text); ok {
			return value, ""
		}
	case Integer, Real:
		if n, ok := p.parseNumberCell(c); ok && (!n.isAmbiguous || p.decimalMark != 0) {
			return n.value, n.unit // an INTEGER column's affinity converts it
		}
	}
	return nil, ""
}

// describeValues completes the Column from the converted cells at rowIndexes.
func (p *columnProfile) describeValues(rowIndexes []int) {
	if p.struckCount > 0 {
		p.needsText = true
		p.addWarning("%s struck out, and included. To omit them, exclude the original cells that are LIKE '~~%%'.", formatCount(p.struckCount, "cell is", "cells are"))
	}
	if p.Type == Text {
		p.describeText(rowIndexes)
		return
	}
	var (
		invalidCount, repeatCount int
		examples                  []string
		earliest, latest          string
		hasTime                   bool
		units                     = map[string]bool{}
	)
	for _, rowIndex := range rowIndexes {
		c := p.getCell(rowIndex)
		switch value, unit := p.convertCell(c); value := value.(type) {
		case float64:
			p.Scale, p.Magnitude = max(p.Scale, getScale(value)), min(p.Magnitude+math.Abs(value), math.MaxFloat64)
			if value != 0 {
				units[unit] = true
			}
		case string:
			earliest, latest = min(cmp.Or(earliest, value), value), max(latest, value)
			hasTime = hasTime || len(value) > len(time.DateOnly)
		case nil:
			if c.IsRepeat && p.ignoresRepeats {
				repeatCount++
			} else if c.Text != "" && !isMissingMarker(c.Text) {
				if invalidCount++; invalidCount <= maxQuotedExamples {
					examples = append(examples, fmt.Sprintf("row %d: %s", p.source.GetRowNumber(rowIndex), quoteValue(c.Text)))
				}
			}
		}
	}
	if p.Type == Real && p.Scale == 0 && !p.hasFraction && p.Magnitude < 1<<62 && !p.hasUnit {
		p.Type = Integer
	}
	// 20,000 to 70,000 are the years 1954 to 2091.
	if mean := p.Magnitude / float64(p.numberCount); mean > 20_000 && mean < 70_000 && strings.Contains(strings.ToLower(p.Name), "date") {
		p.addWarning("These may be spreadsheet day numbers, which date(column + 2415018.5) converts.")
	}
	if p.Type == Date {
		if p.Detail = earliest + " to " + latest; p.hasShortYear {
			p.addWarning("Two-digit years are read as 1969 to 2068.")
		}
		if hasTime {
			p.Detail += ", with times: compare date(column) to a day"
		}
	}
	if !units["%"] {
		delete(units, "")
	}
	switch names := slices.Sorted(maps.Keys(units)); {
	case len(names) > 1:
		p.needsText = true
		p.addWarning("It mixes the units %q, so a total across them is meaningless.", names)
	case units["%"]:
		p.Detail = "percentages as fractions: 0.25 is 25%"
	case len(names) == 1:
		p.Detail = "in " + names[0]
	}
	if len(p.marks) > 1 && p.Type != Date {
		p.addWarning("It mixes decimal points and decimal commas.")
	}
	if invalidCount > 0 {
		p.needsText = true
		p.addWarning("%s not of this type, and NULL, so aggregates omit them (%s).", formatCount(invalidCount, "cell is", "cells are"),
			strings.Join(examples, ", "))
	}
	if p.missingCount > 0 {
		p.addWarning("%s marked as missing, such as N/A, and NULL.", formatCount(p.missingCount, "cell is", "cells are"))
	}
	if repeatCount > 0 {
		p.addWarning("A value that is merged across rows is in the first of them, and NULL in the others.")
	}
}

// describeText lists the column's values if there are few, and warns of values that are nearly equal.
func (p *columnProfile) describeText(rowIndexes []int) {
	var values []string
	seen, byFolded := map[string]bool{}, map[string]string{}
	hasVariants := false
	for _, rowIndex := range rowIndexes {
		text := norm.NFC.String(p.getCell(rowIndex).Text)
		if text == "" || seen[text] {
			continue
		}
		if seen[text] = true; len(values) <= maxListedValues {
			values = append(values, quoteValue(text))
		}
		folded := strings.TrimSuffix(strings.Join(strings.Fields(foldCase(norm.NFKC.String(text))), " "), ".")
		if other := byFolded[folded]; other != "" && !hasVariants {
			hasVariants = true
			p.addWarning("Some values differ only in case or typography, such as %s and %s, so they form separate groups.", quoteValue(other), quoteValue(text))
		}
		if byFolded[folded] = text; len(seen) == maxTrackedValues {
			break
		}
	}
	// A pivot table writes each group's name once. Among optional values, some would repeat.
	blankCount := len(rowIndexes) - p.valueCount - p.missingCount
	if p.index == 0 && blankCount >= len(seen) && len(seen) > 1 && len(seen) == p.valueCount && p.getCell(rowIndexes[0]).Text != "" {
		p.addWarning("%s blank, and NULL. If each value also applies to the rows below it, a filter or a group misses those rows.",
			formatCount(blankCount, "cell is", "cells are"))
	}
	switch {
	case len(values) == 0:
		p.Detail = "empty"
	case len(values) <= maxListedValues && len(values) < p.valueCount:
		p.Detail = strings.TrimSpace(p.Detail + " one of " + strings.Join(values, ", "))
	default:
		p.Detail = strings.TrimSpace(p.Detail + " such as " + values[0])
	}
}

// quoteValue returns the start of text as an SQL string on one line.
func quoteValue(text string) string {
	short := fmt.Sprintf("%.*s", maxQuotedRunes, text)
	if len(short) < len(text) {
		short += "…"
	}
	return "'" + strings.ReplaceAll(strings.Join(strings.Fields(short), " "), "'", "''") + "'"
}

func formatCount(count int, singular, plural string) string {
	if count == 1 {
		return "1 " + singular
	}
	return strconv.Itoa(count) + " " + plural
}
