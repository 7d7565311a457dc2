package extract

// cellStyles holds the formats that a workbook's cells refer to.
type cellStyles struct {
	numbers     *numberFormats
	fonts       []runFormat
	fontIndexes []int        // by style
	fillIndexes []int        // by style
	struckRules map[int]bool // the conditional formats that strike out text, by index
}

func (a *archive) readCellStyles(name string) *cellStyles {
	s := &cellStyles{numbers: newNumberFormats(), struckRules: map[int]bool{}}
	ruleIndex := 0
	x := a.openOptionalPart(name)
	for t := range x.walkElements() {
		switch parent := x.getParentName(); {
		case t.name == "numFmt" && parent == "numFmts":
			if code := t.getAttr("formatCode"); len(code) <= maxFormatCode && a.reserveMemory(entryCost+len(code)) {
				s.numbers.codes[t.getIntAttr("numFmtId", 0)] = code
			}
		case t.name == "font" && parent == "fonts" && a.reserveMemory(2*entryCost):
			s.fonts = append(s.fonts, readRunFormat(x, t))
		case t.name == "xf" && parent == "cellXfs" && a.reserveMemory(cellCost):
			s.numbers.styles = append(s.numbers.styles, t.getIntAttr("numFmtId", 0))
			s.fontIndexes = append(s.fontIndexes, t.getIntAttr("fontId", 0))
			s.fillIndexes = append(s.fillIndexes, t.getIntAttr("fillId", 0))
		case t.name == "dxf" && a.reserveMemory(cellCost):
			s.struckRules[ruleIndex] = readRunFormat(x, t).flags&flagStrike != 0
			ruleIndex++
		}
	}
	return s
}

func (s *cellStyles) getFont(style int) runFormat {
	if style < len(s.fontIndexes) && s.fontIndexes[style] < len(s.fonts) {
		return s.fonts[s.fontIndexes[style]]
	}
	return runFormat{}
}
