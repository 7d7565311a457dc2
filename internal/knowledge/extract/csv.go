package extract

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// dialect describes a CSV variant. A zero comma means that the text is not CSV.
type dialect struct {
	comma rune
	start int // bytes before the first record
}

// detectDialect uses Excel's "sep=" line, or else the separator that gives the first records the most uniform field count.
// Without a CSV extension, text must have a header and equal field counts in its first records.
func detectDialect(text, extension string) dialect {
	line, _, _ := strings.Cut(text, "\n")
	if separator, ok := strings.CutPrefix(strings.Trim(line, `"`), "sep="); ok && strings.IndexAny(separator, ",;\t|:") == 0 {
		return dialect{rune(separator[0]), min(len(line)+1, len(text))}
	}
	var (
		best              dialect
		score             int
		head              = text[:findBreakPoint(text, 256<<10)]
		hasTableExtension = extension == ".csv" || extension == ".tsv" || extension == ".tab"
	)
	if hasTableExtension && !strings.ContainsAny(line, "\t;,|") && numberColumnPattern().MatchString(head[min(len(line), len(head)):]) {
		return dialect{comma: noSeparator}
	}
	for _, comma := range "\t;,|" { // the earlier wins a tie: decimal commas come with semicolons
		var sample []row
		for r := range parseRecords(head, comma) {
			if sample = append(sample, r); len(sample) == sampleRows {
				break
			}
		}
		if !hasTableExtension && !isStrictTable(sample, line, comma) {
			continue
		}
		if n := countUniformRecords(sample); n > score {
			best.comma, score = comma, n
		}
	}
	if best.comma == 0 && hasTableExtension {
		best.comma = noSeparator
	}
	return best
}

// noSeparator is the comma of a file with one column. sanitizeText removes this character.
const noSeparator = '\x1f'

// numberColumnPattern matches lines that each hold one number, whose comma is therefore not a field separator.
var numberColumnPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\n+-?\d[\d.]*(,\d+)?)+\n*$`)
})

// countUniformRecords returns how many records have the most frequent field count. It returns 0 for a single column with a
// separator in a few of its values.
func countUniformRecords(sample []row) (maxCount int) {
	counts := map[int]int{}
	for _, r := range sample {
		if counts[r.fieldCount]++; r.fieldCount > 1 {
			maxCount = max(maxCount, counts[r.fieldCount])
		}
	}
	if counts[1]*4 > len(sample)*3 {
		return 0
	}
	return maxCount
}

func isStrictTable(sample []row, firstLine string, comma rune) bool {
	if len(sample) < 3 || strings.Contains(firstLine, string(comma)+" ") || sample[0].fieldCount < 2 ||
		strings.HasSuffix(firstLine, string(comma)) {
		return false
	}
	_, bodyStart := findHeader(sample)
	return bodyStart == 1 && !slices.ContainsFunc(sample, func(r row) bool { return r.fieldCount != sample[0].fieldCount })
}

// parseRecords yields the non-empty rows, numbered as in a spreadsheet. An unclosed quote affects only its own line, which
// is returned verbatim.
func parseRecords(text string, comma rune) iter.Seq[row] {
	return func(yield func(row) bool) {
		reader := newCSVReader(text, comma)
		for number := 1; ; number++ {
			rest := text[reader.InputOffset():]
			record := strings.TrimLeft(rest, "\n")
			number += len(rest) - len(record)
			fields, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			r := row{number: number, fieldCount: len(fields)}
			if err != nil {
				var line string
				line, text, _ = strings.Cut(record, "\n")
				fields, r.fieldCount = splitMalformedLine(line, comma, err)
				reader = newCSVReader(text, comma)
			}
			r.cells = make([]cell, 0, min(len(fields), 64))
			for col, field := range fields {
				r.addCell(col, 1, field)
				if strings.ContainsAny(field, "\n\t|") {
					r.sources = append(r.sources, sourceCell{col, Cell{Text: strings.TrimSpace(field)}})
				}
			}
			if len(r.cells) > 0 && !yield(r) {
				return
			}
		}
	}
}

// splitMalformedLine splits line if cause is a bare quote inside a value, as in 5" pipe.
func splitMalformedLine(line string, comma rune, cause error) (fields []string, count int) {
	if errors.Is(cause, csv.ErrBareQuote) {
		reader := newCSVReader(line, comma)
		reader.LazyQuotes = true
		if fields, err := reader.Read(); err == nil {
			return fields, len(fields)
		}
	}
	return []string{line}, malformedRecord
}

func newCSVReader(text string, comma rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = comma, -1, true
	reader.TrimLeadingSpace = comma != '\t'
	return reader
}

func (r *documentParser) parseCSV(text string, d dialect) (*Document, error) {
	// Reserve memory first, since a single record may have millions of fields.
	if !r.reserveMemory(len(text) + cellCost*(strings.Count(text, string(d.comma))+2*strings.Count(text, "\n"))) {
		return nil, r.err
	}
	var rows []row
	for record := range parseRecords(text[d.start:], d.comma) {
		if rows = append(rows, record); !r.canContinue() {
			break
		}
	}
	r.addSheetTables("", rows)
	r.addTable("", rows)
	return r.buildDocument("csv")
}
