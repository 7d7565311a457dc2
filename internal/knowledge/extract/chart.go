package extract

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// chartReader reads the data that a chart part caches. It reads both the original schema and that of the chart types
// added in Office 2016, such as waterfalls.
type chartReader struct {
	*blockReader
	numbers *numberFormats
}

type chartSeries struct {
	name                      string
	categories, values, sizes chartPoints
	isScatter                 bool // categories holds x values
}

// chartPoints is one dimension of a series.
type chartPoints struct {
	texts         map[int]string // by index
	reference     string         // the cells that hold the data
	isUnformatted bool           // the texts are numbers in the General format
}

// readChart returns the chart in member name as its titles, followed by its data as tables.
func (a *archive) readChart(name string) string {
	if !a.hasMember(name) {
		a.addNote("A chart's data is missing from the file, and was not read.")
		return ""
	}
	c := chartReader{a.newBlockReader(name, nil), newNumberFormats()}
	c.isNested = true
	defer c.numbers.closeScratch()
	var (
		title, workbook string
		axisTitles      []string
		series          []chartSeries
		isShare         bool                       // the value axis shows shares of a total, not the values
		valueCodes      []string                   // the number format of each value axis
		datasets        = map[string]chartSeries{} // by id
	)
	for t := range c.walkElements() {
		switch t.name {
		case "date1904":
			c.numbers.from1904 = t.isOn()
		case "title":
			if isMain, text := c.getParentName() == "chart", c.readLabel(); isMain {
				title = text
			} else if text != "" && c.reserveMemory(entryCost) {
				axisTitles = append(axisTitles, text)
			}
		case "data":
			datasets[normalizeTitle(t.getAttr("id"))] = c.readSeries(nil)
		case "ser", "series":
			if s := c.readSeries(datasets); !t.getBoolAttr("hidden") {
				series = append(series, s)
			}
		case "grouping":
			isShare = isShare || t.getAttr("val") == "percentStacked"
		case "numFmt":
			if c.getParentName() == "valAx" && len(valueCodes) < 2 {
				valueCodes = append(valueCodes, t.getAttr("formatCode"))
			}
		case "externalData":
			workbook = c.links.byID[t.getRelationID()].target
		case "extLst": // holds the series that are filtered out
			c.skipElement()
		}
	}
	if len(valueCodes) == 1 && !isShare {
		c.applyPercentFormat(series, valueCodes[0])
	}
	var text textBuilder
	text.appendBlock(formatChartTitles(title, axisTitles), true)
	text.appendBlock(c.formatSeries(series, workbook), true)
	if shapes := c.links.findTarget("chartUserShapes"); a.hasMember(shapes) {
		annotations := a.newBlockReader(shapes, nil)
		annotations.isNested = true
		text.appendBlock(annotations.readAllBlocks(), false)
	}
	return text.String()
}

func formatChartTitles(title string, axisTitles []string) string {
	text := strings.TrimSuffix("Chart: "+title, ": ")
	if len(axisTitles) > 0 {
		text += "\nAxes: " + strings.Join(axisTitles, "; ")
	}
	return text
}

// applyPercentFormat formats the unformatted values of series by axisCode if that shows percentages.
func (c chartReader) applyPercentFormat(series []chartSeries, axisCode string) {
	for _, s := range series {
		if s.values.isUnformatted && strings.Contains(axisCode, "%") && c.canContinue() {
			for i, value := range s.values.texts {
				s.values.texts[i] = c.numbers.formatWithCode(value, axisCode)
			}
		}
	}
}

// readLabel consumes a title or a series name, which is either rich text or cached cells.
func (c chartReader) readLabel() string {
	var parts []string
	for t := range c.walkElements() {
		switch {
		case t.name == "v" && c.reserveMemory(cellCost):
			parts = append(parts, c.readText())
		case t.name == "rich":
			parts = append(parts, c.readAllBlocks())
		}
	}
	return collapseWhitespace(strings.Join(parts, " "))
}

// readSeries consumes a series, which may refer to one of datasets.
func (c chartReader) readSeries(datasets map[string]chartSeries) (s chartSeries) {
	c.reserveMemory(2 * entryCost)
	labelCode := ""
	for t := range c.walkElements() {
		switch t.name {
		case "tx":
			s.name = c.readLabel()
		case "dataId":
			s.categories, s.values = datasets[t.getAttr("val")].categories, datasets[t.getAttr("val")].values
		case "cat", "xVal", "strDim":
			s.categories, s.isScatter = c.readPoints(""), t.name == "xVal"
		case "val", "yVal", "numDim":
			s.values = c.readPoints(labelCode)
		case "bubbleSize":
			s.sizes = c.readPoints("")
		case "numFmt": // of the data labels
			if !t.getBoolAttr("sourceLinked") {
				labelCode = t.getAttr("formatCode")
			}
		case "dLbl", "trendline", "errBars", "extLst":
			c.skipElement()
		}
	}
	return s
}

// readPoints consumes a dimension. Numbers are formatted by labelCode, or else as in their cells. Nested categories are
// joined from the outermost, as in "2024 Q1".
func (c chartReader) readPoints(labelCode string) chartPoints {
	var (
		points    chartPoints
		levels    = []map[int]string{{}}
		code      string
		isNumeric bool
	)
	for t := range c.walkElements() {
		switch t.name {
		case "f":
			points.reference = normalizeTitle(c.readText())
		case "numCache", "numLit":
			isNumeric = true
		case "formatCode":
			code = c.readText()
		case "lvl":
			if code = t.getAttr("formatCode"); len(levels[len(levels)-1]) > 0 && len(levels) < listLevels {
				levels = append(levels, map[int]string{})
			}
			isNumeric = c.getParentName() == "numDim"
		case "pt":
			text := strings.TrimSpace(c.readText())
			if isNumeric {
				text = c.numbers.formatWithCode(text, cmp.Or(labelCode, t.getAttr("formatCode"), code))
			}
			c.reserveMemory(entryCost + len(text))
			levels[len(levels)-1][t.getIntAttr("idx", 0)] = text
		case "extLst":
			c.skipElement()
		}
	}
	points.texts = levels[0]
	points.isUnformatted = isNumeric && strings.EqualFold(cmp.Or(labelCode, code, "General"), "General")
	for _, level := range levels[1:] {
		group := "" // is stored only at its first index
		for _, i := range slices.Sorted(maps.Keys(points.texts)) {
			if group = cmp.Or(truncateMiddle(level[i], maxLabelBytes), group); c.reserveMemory(len(group)) {
				points.texts[i] = strings.TrimSpace(group + " " + points.texts[i])
			}
		}
	}
	return points
}

// formatSeries returns one table for each run of series with the same categories. If no values are cached, it returns
// the text of workbook, or else the series' cell ranges.
func (c chartReader) formatSeries(series []chartSeries, workbook string) string {
	var text textBuilder
	if !slices.ContainsFunc(series, func(s chartSeries) bool { return len(s.values.texts) > 0 }) {
		if workbook != "" {
			return c.readEmbeddedFile(workbook)
		}
		for _, s := range series {
			if s.values.reference != "" {
				text.appendBlock("Data: "+strings.TrimSpace(s.name+" "+s.values.reference), true)
			}
		}
		return text.String()
	}
	for start, end := 0, 1; start < len(series) && c.canContinue(); start, end = end, end+1 {
		categories := series[start].categories.texts
		for end < len(series) && (len(series[end].categories.texts) == 0 || maps.Equal(series[end].categories.texts, categories)) {
			end++
		}
		text.appendBlock(c.formatBlock(block{rows: c.buildRows(series[start:end], start)}), false)
	}
	return text.String()
}

// buildRows returns a header, and a row for each category. firstIndex is the index of series[0] in the chart.
func (c chartReader) buildRows(series []chartSeries, firstIndex int) []row {
	header, rowsByIndex := row{number: 1, isMarkedHeader: true}, map[int]*row{}
	addColumn := func(name string, points chartPoints) {
		for i, text := range points.texts {
			if !c.reserveMemory(entryCost + len(text)) {
				return
			}
			if rowsByIndex[i] == nil {
				rowsByIndex[i] = &row{}
				rowsByIndex[i].addCell(0, 1, cmp.Or(series[0].categories.texts[i], strconv.Itoa(i+1)))
			}
			rowsByIndex[i].addCell(len(header.cells), 1, text)
		}
		header.addCell(len(header.cells), 1, name)
	}
	if header.addCell(0, 1, "Category"); series[0].isScatter {
		header.cells[0].text = "X"
	}
	for i, s := range series {
		name := cmp.Or(s.name, "Series "+strconv.Itoa(firstIndex+i+1))
		if addColumn(name, s.values); len(s.sizes.texts) > 0 {
			addColumn(name+" size", s.sizes)
		}
	}
	rows := []row{header}
	for _, i := range slices.Sorted(maps.Keys(rowsByIndex)) {
		if r := rowsByIndex[i]; len(r.cells) > 0 {
			r.number = len(rows) + 1
			rows = append(rows, *r)
		}
	}
	return rows
}
