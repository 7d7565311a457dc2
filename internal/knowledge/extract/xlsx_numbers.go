package extract

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// numberFormats formats a workbook's numbers by their cells' styles.
type numberFormats struct {
	from1904     bool
	styles       []int          // the id of each style's format
	codes        map[int]string // by id, for formats that are not built in
	parsed       map[int]numberFormat
	stylesByCode map[string]int // of the codes passed to formatWithCode
	scratch      *excelize.File // excelize formats only cells of a workbook, so values are written here
}

type numberFormat struct {
	hasDate, hasTime, isDuration bool
	isPercent                    bool
	style                        int // in scratch; 0 shows the plain number
}

// Excel's limit on the length of a format code, and an upper bound on its limit on the number of formats.
const (
	maxFormatCode = 255
	maxFormats    = 1000
)

func newNumberFormats() *numberFormats {
	return &numberFormats{codes: map[int]string{}, parsed: map[int]numberFormat{}, stylesByCode: map[string]int{}}
}

func (n *numberFormats) closeScratch() {
	if n.scratch != nil {
		_ = n.scratch.Close() // it has no files
	}
}

// formatNumber formats dates and times in ISO 8601, since 01/02/24 is ambiguous. It formats other numbers as the sheet
// does, followed by the stored value if the format rounds or hides it.
func (n *numberFormats) formatNumber(stored string, style int) string {
	value, err := strconv.ParseFloat(stored, 64)
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return stored
	}
	var format numberFormat
	if style < len(n.styles) {
		format = n.getFormat(n.styles[style])
	}
	exact := formatPlainNumber(value)
	if len(stored) > 15 && strings.Trim(stored, "0123456789") == "" {
		exact = stored // an identifier, with more digits than a spreadsheet keeps
	}
	const lastDay = 2958465 // 9999-12-31
	if (format.hasDate || format.hasTime) && value >= 0 && value <= lastDay {
		return n.formatDateTime(value, format)
	}
	if format.style == 0 {
		return exact
	}
	const sheet, cell = "Sheet1", "A1"
	formatted := "" // if excelize cannot format the value
	if n.scratch.SetCellFloat(sheet, cell, value, -1, 64) == nil && n.scratch.SetCellStyle(sheet, cell, cell, format.style) == nil {
		formatted, _ = n.scratch.GetCellValue(sheet, cell)
		formatted = collapseWhitespace(sanitizeText(strings.ToValidUTF8(formatted, "")))
	}
	if format.isPercent {
		exact = formatPlainNumber(value*100) + "%"
	}
	return appendExactNumber(formatted, exact, value)
}

// appendExactNumber returns formatted, followed by exact if formatted rounds value or hides its sign.
func appendExactNumber(formatted, exact string, value float64) string {
	switch {
	case formatted == "":
		return exact
	case getSignificantDigits(formatted) == getSignificantDigits(exact) && (value >= 0 || strings.ContainsAny(formatted, "-(")):
		return formatted
	}
	return formatted + " (exactly " + exact + ")"
}

// formatWithCode is like formatNumber for a chart's value, which has a format code and no style.
func (n *numberFormats) formatWithCode(stored, code string) string {
	style, isKnown := n.stylesByCode[code]
	if !isKnown {
		const firstCustomID = 164
		if style = len(n.styles); code != "" && len(code) <= maxFormatCode && style < maxFormats {
			n.stylesByCode[code], n.codes[firstCustomID+style] = style, code
			n.styles = append(n.styles, firstCustomID+style)
		}
	}
	return n.formatNumber(stored, style)
}

// formatPlainNumber rounds value to a spreadsheet's 15 digits, which hides floating-point error.
func formatPlainNumber(value float64) string {
	short := strconv.FormatFloat(value, 'g', 15, 64)
	if magnitude := math.Abs(value); magnitude < 1e-4 && magnitude > 1e-12 {
		rounded, _ := strconv.ParseFloat(short, 64)
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return short
}

// getSignificantDigits returns the digits of text without leading and trailing zeros.
func getSignificantDigits(text string) string {
	digits := strings.Map(func(r rune) rune {
		if r == '.' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}, text)
	integer, fraction, _ := strings.Cut(digits, ".")
	return strings.TrimLeft(integer, "0") + "." + strings.TrimRight(fraction, "0")
}

func formatDuration(seconds int64) string {
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

func (n *numberFormats) formatDateTime(days float64, format numberFormat) string {
	const day = 24 * 60 * 60
	seconds := int64(math.Round(days * day))
	if format.isDuration || !format.hasDate && seconds < day {
		return formatDuration(seconds)
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if n.from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 { // Excel counts a 29 February 1900
		epoch = epoch.AddDate(0, 0, 1)
	}
	timestamp := time.Unix(epoch.Unix()+seconds, 0).UTC()
	if format.hasTime || seconds%day != 0 {
		return timestamp.Format(time.DateTime)
	}
	return timestamp.Format(time.DateOnly)
}

func (n *numberFormats) getFormat(id int) numberFormat {
	format, known := n.parsed[id]
	if known || len(n.parsed) == maxFormats {
		return format
	}
	code := cmp.Or(n.codes[id], getBuiltInFormatCode(id))
	parser := nfp.NumberFormatParser()
	for _, section := range parser.Parse(code) {
		for _, token := range section.Items {
			switch letters := strings.ToLower(token.TValue); token.TType {
			case nfp.TokenTypeElapsedDateTimes:
				format.hasTime, format.isDuration = true, true
			case nfp.TokenTypeDateTimes: // "m" is a month or a minute, so the other letters decide
				format.hasTime = format.hasTime || strings.ContainsAny(letters, "hs")
				format.hasDate = format.hasDate || strings.ContainsAny(letters, "yde")
			case nfp.TokenTypePercent:
				format.isPercent = true
			}
			format.hasDate = format.hasDate || token.TType == nfp.TokenTypeDateTimes && len(token.TValue) > 2 && !format.hasTime
		}
	}
	if id != 0 && !format.hasDate && !format.hasTime && !strings.EqualFold(code, "general") {
		style := excelize.Style{NumFmt: id}
		if n.codes[id] != "" {
			style = excelize.Style{CustomNumFmt: &code}
		}
		if n.scratch == nil {
			n.scratch = excelize.NewFile()
		}
		format.style, _ = n.scratch.NewStyle(&style) // 0 for a format that it does not know
	}
	n.parsed[id] = format
	return format
}

// getBuiltInFormatCode returns a code of the same kind as a built-in format. Their exact codes depend on the reader's locale.
func getBuiltInFormatCode(id int) string {
	switch {
	case id == 9, id == 10:
		return "0%"
	case id == 22:
		return "yyyy-mm-dd hh:mm"
	case id == 46:
		return "[h]:mm"
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return "hh:mm"
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return "yyyy-mm-dd"
	}
	return ""
}
