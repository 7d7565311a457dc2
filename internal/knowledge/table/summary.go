package table

import (
	"math"
	"slices"
	"strings"
	"unicode"
)

// totalWords are the lower-case words that label a total row.
var totalWords = strings.Fields(`total totals subtotal subtotals sum summe gesamt gesamtsumme ergebnis gesamtergebnis zwischensumme insgesamt
	totaal subtotaal totale totales totaux totalt summa suma soma razem celkem yhteensä toplam итого всего итог
	合计 合計 小计 小計 总计 總計 総計 합계 소계 총계 المجموع الإجمالي`)

// statisticWords label a row that summarizes the others, but is not their sum.
var statisticWords = strings.Fields("average avg mean median durchschnitt mittelwert moyenne promedio 平均")

// labelQualifiers may accompany a word of totalWords in a label that names nothing else.
var labelQualifiers = strings.Fields("grand sub sous overall general général generale geral")

// A labelMatch is how strongly a cell's text marks a summary row.
type labelMatch int

const (
	noMatch        labelMatch = iota
	partialMatch              // "North total", but also "Total Energies"
	exactMatch                // "Grand total:", but also the company Total
	statisticMatch            // "Average"
)

func matchLabel(text string) labelMatch {
	if len(text) > 80 {
		return noMatch
	}
	hasTotalWord, otherCount, isStatistic := false, 0, false
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !isDigit(r) }) {
		if slices.Contains(totalWords, word) {
			hasTotalWord = true
		} else if !slices.Contains(labelQualifiers, word) {
			otherCount++
			isStatistic = isStatistic || slices.Contains(statisticWords, word)
		}
	}
	switch {
	case isStatistic && otherCount == 1 && !hasTotalWord:
		return statisticMatch
	case hasTotalWord && otherCount == 0:
		return exactMatch
	case hasTotalWord, isStatistic:
		return partialMatch
	}
	return noMatch
}

// rowShape summarizes a row's cells.
type rowShape struct {
	match       labelMatch
	labelCount  int // of the cells outside the numeric columns
	numberCount int
}

// findSummaryRows returns the indexes of the rows that are totals, units or trailing remarks, and of those that only might be.
// mismatches are the totals that equal no sum of the data rows. columns are the profiles of all rowCount rows.
func findSummaryRows(columns []*columnProfile, rowCount int) (summaries, candidates, mismatches []int) {
	var measures, labels []*columnProfile
	for _, p := range columns {
		if p.numberCount*2 > p.valueCount && (p.codeCount == 0 || p.fractionCount > 0) && !p.hasIdentifierName() {
			measures = append(measures, p)
		} else if p.valueCount > 0 {
			labels = append(labels, p)
		}
	}
	if len(measures) == 0 {
		return nil, nil, nil
	}
	shapes, numbers := make([]rowShape, rowCount), make([][]float64, len(measures))
	for i, p := range measures {
		numbers[i] = make([]float64, rowCount)
		for rowIndex := range rowCount {
			c := p.getCell(rowIndex)
			if n, ok := p.parseNumberCell(c); !ok {
				shapes[rowIndex].match = max(shapes[rowIndex].match, matchLabel(c.Text))
			} else if !c.IsRepeat {
				numbers[i][rowIndex] = n.value
				shapes[rowIndex].numberCount++
			}
		}
	}
	for _, p := range labels {
		matches := map[string]labelMatch{}
		for rowIndex := range rowCount {
			c, shape := p.getCell(rowIndex), &shapes[rowIndex]
			if c.Text == "" {
				continue
			}
			if shape.labelCount++; shape.labelCount > 3 { // a label is among a row's first cells
				continue
			}
			match, isCached := matches[c.Text]
			if !isCached {
				if match = matchLabel(c.Text); len(matches) < maxTrackedValues {
					matches[c.Text] = match
				}
			}
			if match == statisticMatch && shape.labelCount > 1 { // it may be a rating
				match = partialMatch
			}
			shape.match = max(shape.match, match)
		}
	}
	usualLabelCount := computeMedianLabelCount(shapes)
	end := findRemarksStart(columns[0], shapes, usualLabelCount)

	// The sums of the data rows: since the last summary row, from the start, and in the whole table.
	groupSums, runningSums, tableSums := make([]float64, len(measures)), make([]float64, len(measures)), make([]float64, len(measures))
	maxima := make([]float64, len(measures))
	groupCount, dataCount, lastDataRow := 0, 0, 0
	for rowIndex, shape := range shapes[:end] {
		if shape.match == noMatch {
			for i := range measures {
				tableSums[i] += numbers[i][rowIndex]
				maxima[i] = max(maxima[i], numbers[i][rowIndex])
			}
			lastDataRow = rowIndex
		}
	}
	countMatches := func(rowIndex int, sums []float64) (count int) {
		for i, sum := range sums {
			value := numbers[i][rowIndex]
			count += toCount(value != 0 && math.Abs(value-sum) <= 1e-4*math.Abs(value))
		}
		return count
	}
	for rowIndex, shape := range shapes[:end] {
		isLast, isSparse := rowIndex == end-1, shape.labelCount < usualLabelCount
		matchCount := max(countMatches(rowIndex, groupSums), countMatches(rowIndex, runningSums))
		isSum := groupCount != 1 && dataCount >= 2 && matchCount > 0 && matchCount*2 >= shape.numberCount
		isSummary, isCandidate := false, false
		switch hasSum := matchCount > 0 || shape.match != noMatch && countMatches(rowIndex, tableSums) > 0; {
		case shape.match >= exactMatch:
			// An outdated total matches no sum, but is still larger than the values. An average is near their mean.
			isPlausible := shape.numberCount == 0 || shape.match == statisticMatch && groupCount == 0
			for i, maximum := range maxima {
				value, mean := numbers[i][rowIndex], runningSums[i]/float64(max(dataCount, 1))
				isPlausible = isPlausible || value > maximum || shape.match == statisticMatch && math.Abs(value-mean) <= math.Abs(mean)/4
			}
			isSummary, isCandidate = hasSum || isSparse || rowIndex > lastDataRow && isPlausible, true
			if isSummary && !hasSum && shape.match == exactMatch && shape.numberCount > 0 {
				mismatches = append(mismatches, rowIndex)
			}
		case shape.match == partialMatch: // one equal value is weak evidence in a complete row
			isSummary = hasSum && (isSparse || (isSum || isLast) && (shape.labelCount <= 1 || matchCount == shape.numberCount))
			isCandidate = shape.numberCount > 0 && (isSparse || isLast || usualLabelCount <= 1)
		case rowIndex == 0 && shape.numberCount == 0:
			isSummary = slices.ContainsFunc(measures, func(p *columnProfile) bool { return isUnitLabel(p.getCell(0).Text, shape.labelCount == 0) })
		case isSum:
			hasNoLabel := shape.labelCount == 0 && (isSparse || columns[0].getCell(rowIndex).Text == "")
			isCandidate = hasNoLabel || isLast && (dataCount >= 3 || matchCount >= 2)
			isSummary = hasNoLabel && (isLast || groupCount >= 3 || matchCount >= 2) || isCandidate && isLast && isSparse
		}
		if isSummary {
			summaries, groupCount = append(summaries, rowIndex), 0
			clear(groupSums)
			continue
		}
		if isCandidate {
			candidates = append(candidates, rowIndex)
		}
		for i := range measures {
			groupSums[i] += numbers[i][rowIndex]
			runningSums[i] += numbers[i][rowIndex]
		}
		groupCount, dataCount = groupCount+toCount(shape.numberCount > 0), dataCount+1
	}
	for rowIndex := end; rowIndex < rowCount; rowIndex++ {
		summaries = append(summaries, rowIndex)
	}
	if len(summaries) == rowCount {
		return nil, summaries, nil
	}
	return summaries, candidates, mismatches
}

// computeMedianLabelCount returns the number of labels in a typical data row, which may lack optional ones such as a comment.
func computeMedianLabelCount(shapes []rowShape) int {
	var counts []int
	for _, shape := range shapes {
		if shape.match == noMatch && shape.numberCount > 0 {
			counts = append(counts, shape.labelCount)
		}
	}
	if len(counts) == 0 {
		return 0
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}

// isUnitLabel reports whether text is a unit below a column's name. A short word counts only in a row without labels.
func isUnitLabel(text string, isUnlabelled bool) bool {
	return text != "" && !isMissingMarker(text) &&
		(text == "%" || isCurrency(text) || strings.IndexAny(text, "([") == 0 || isUnlabelled && len(text) <= 6)
}

// findRemarksStart returns the index of the first trailing remark, such as "Source: ledger", or len(shapes). Remarks have
// no numbers, and follow an empty row or a total, or start like a note. A row with usualLabelCount labels, if that is
// several, is data whose numbers are blank.
func findRemarksStart(first *columnProfile, shapes []rowShape, usualLabelCount int) int {
	start := len(shapes)
	for i := len(shapes) - 1; i > 0 && shapes[i].numberCount == 0 && shapes[i].labelCount <= 2; i-- {
		text := first.getCell(i).Text
		isNote := strings.IndexAny(text, "*#(©`-=") == 0 || strings.Contains(text, ": ") || len(text) > 60
		isComplete := shapes[i].labelCount >= max(usualLabelCount, 2) && !isNote && !strings.HasSuffix(text, ":")
		followsEmptyRow := first.source.GetRowNumber(i) > first.source.GetRowNumber(i-1)+1
		if followsEmptyRow && !isComplete || shapes[i-1].match >= exactMatch || isNote && shapes[i].labelCount <= 1 {
			start = i
		}
	}
	return start
}
