package extract

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// addSheets consumes the body of a spreadsheet.
func (p odfReader) addSheets() {
	type sheet struct {
		odfTable
		title string
	}
	var sheets []*sheet
	sheetsByName := map[string]*sheet{}
	for t := range p.walkElements() {
		name := t.getAttr("name")
		switch isLinkCache := strings.HasPrefix(name, "'") && strings.Contains(name, "'#"); {
		case t.name == "table" && !isLinkCache && p.reserveMemory(4*entryCost+len(name)):
			s := &sheet{odfTable{isSheet: true}, normalizeTitle(name)}
			if p.styles.resolveStyle("table", t.getAttr("style-name"), odfStyle{}).isHidden() {
				s.title += " (hidden)"
			}
			p.readTable(&s.odfTable)
			sheets, sheetsByName[name] = append(sheets, s), s
		case t.name == "database-ranges":
		case t.name == "database-range" && t.getBoolAttr("display-filter-buttons"):
			if match := odfRangeStart().FindStringSubmatch(t.getAttr("target-range-address")); match != nil {
				number, _ := strconv.Atoi(match[3])
				if s := sheetsByName[strings.ReplaceAll(match[1], "''", "'")+match[2]]; s != nil {
					markHeaderRow(s.rows, number, false, true)
				}
			}
		default:
			p.skipElement()
		}
	}
	for name, rowCount := range p.readOptionalContent(p.readFrozenRowCounts) {
		if s := sheetsByName[name]; s != nil {
			markHeaderRow(s.rows, rowCount, true, true)
		}
	}
	for _, s := range sheets {
		p.addSheetContent(s.title, s.rows, s.drawings.String(), s.comments.String())
	}
}

// odfRangeStart matches the quoted or unquoted sheet name and the row in an address such as 'Q1 sales'.A2:.C9.
var odfRangeStart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\$?(?:'((?:[^']|'')*)'|([^.]*))\.\$?[A-Z]+\$?(\d+)`)
})

// readFrozenRowCounts returns the number of rows that do not scroll, by sheet name.
func (a *archive) readFrozenRowCounts() map[string]int {
	const frozenMode = "2"
	var (
		counts    = map[string]int{}
		sheetName string
		isFrozen  bool
	)
	x := a.openOptionalPart("settings.xml")
	for t := range x.walkElements() {
		switch name := t.getAttr("name"); {
		case t.name == "config-item-map-entry":
			sheetName, isFrozen = name, false
		case name == "VerticalSplitMode":
			isFrozen = x.readText() == frozenMode
		case name == "VerticalSplitPosition" && isFrozen && a.reserveMemory(entryCost+len(sheetName)):
			counts[sheetName], _ = strconv.Atoi(x.readText())
		}
	}
	return counts
}

// formatODFValue formats the value of the cell that start opens as in an XLSX sheet. displayed is the cell's text.
func formatODFValue(start tag, valueType, displayed string) (text, storedNumber string) {
	switch valueType {
	case "float", "percentage", "currency":
		stored := start.getAttr("value")
		value, err := strconv.ParseFloat(stored, 64)
		if err != nil || math.IsInf(value, 0) || math.IsNaN(value) || isErrorValue(displayed) || displayed == "TRUE" || displayed == "FALSE" {
			break
		}
		exact := formatPlainNumber(value)
		if valueType == "percentage" {
			exact = formatPlainNumber(value*100) + "%"
		}
		if swapped := swapNumberSeparators(displayed); getSignificantDigits(swapped) == getSignificantDigits(exact) &&
			getSignificantDigits(displayed) != getSignificantDigits(exact) {
			displayed = swapped
		}
		return appendExactNumber(collapseWhitespace(displayed), exact, value), stored
	case "date":
		value := start.getAttr("date-value")
		if timestamp, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(value, "Z")); err == nil {
			value = timestamp.Round(time.Second).Format(time.DateTime)
		}
		if !strings.Contains(displayed, ":") {
			value = strings.TrimSuffix(value, " 00:00:00")
		}
		return cmp.Or(value, displayed), ""
	case "time":
		if duration, err := time.ParseDuration(strings.ToLower(strings.TrimPrefix(start.getAttr("time-value"), "PT"))); err == nil && duration >= 0 {
			return formatDuration(int64(duration.Round(time.Second).Seconds())), ""
		}
	case "boolean":
		return strings.ToUpper(strconv.FormatBool(start.getBoolAttr("boolean-value"))), ""
	}
	return cmp.Or(displayed, start.getAttr("string-value")), ""
}

// isErrorValue reports whether text is a formula's error, such as #DIV/0!, which some programs store as the number 0.
func isErrorValue(text string) bool {
	return strings.HasPrefix(text, "Err:") || strings.HasPrefix(text, "#") && strings.Trim(text, "#") != "" && strings.ContainsAny(text, "!?/")
}

// swapNumberSeparators exchanges the commas and periods between digits, so that 1.234,5 becomes 1,234.5.
func swapNumberSeparators(text string) string {
	if !strings.ContainsAny(text, ".,") {
		return text
	}
	swapped := []byte(text)
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	for i := 1; i+1 < len(text); i++ {
		if (text[i] == '.' || text[i] == ',') && isDigit(text[i-1]) && isDigit(text[i+1]) {
			swapped[i] = '.' + ',' - text[i]
		}
	}
	return string(swapped)
}
