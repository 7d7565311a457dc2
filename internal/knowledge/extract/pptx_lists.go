package extract

import (
	"cmp"
	"strings"
)

// slideBullet is the bullet or automatic number of a DrawingML paragraph.
type slideBullet struct {
	kind  string // its element's name, such as buChar; "" if it is inherited
	value string // the character, or the numbering scheme
	font  string
	start int
}

// levelFormats holds the default paragraph format for each list level of a shape.
type levelFormats [listLevels]paragraphFormat

// readLevelFormats consumes a list style, and returns it with the properties that it inherits from formats.
func readLevelFormats(x *part, formats levelFormats) levelFormats {
	for t := range x.walkElements() {
		if len(t.name) == len("lvl1pPr") && strings.HasPrefix(t.name, "lvl") && t.name[3] >= '1' && t.name[3] <= '9' {
			formats[t.name[3]-'1'] = readParagraphFormat(x, t).inheritFrom(formats[t.name[3]-'1'])
		}
	}
	return formats
}

// slideList formats and numbers the paragraphs of one text body.
type slideList struct {
	formats  levelFormats
	counters [listLevels]struct {
		bullet    slideBullet
		itemCount int
	}
}

func (l *slideList) getLevel(f paragraphFormat) paragraphFormat { return l.formats[f.getDepth()] }

// applyFormat returns the block for a paragraph that is not empty. A plain bullet that a top-level paragraph only inherits
// is omitted, since nearly every body placeholder has one.
func (l *slideList) applyFormat(f paragraphFormat, text string) block {
	depth, bullet := f.getDepth(), f.inheritFrom(l.getLevel(f)).bullet
	counter := &l.counters[depth]
	clear(l.counters[depth+1:])
	if counter.bullet.value != bullet.value || counter.bullet.start != bullet.start {
		counter.bullet, counter.itemCount = bullet, 0
	}
	label := formatBullet(bullet.value, runFormat{font: bullet.font})
	switch {
	case bullet.kind == "buAutoNum":
		label = formatAutoNumber(bullet.start+counter.itemCount, bullet.value)
		counter.itemCount++
	case depth == 0 && (bullet.kind == "buNone" || f.bullet.kind == "" && label == "-"):
		return block{text: text}
	}
	return block{text: strings.Repeat("  ", depth) + label + " " + text, isListItem: true}
}

// autoNumberFormats maps DrawingML's numbering schemes, without their punctuation, to Word's formats.
var autoNumberFormats = map[string]string{
	"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman",
	"circleNumDb": "decimalEnclosedCircle", "circleNumWdBlack": "decimalEnclosedCircle", "circleNumWdWhite": "decimalEnclosedCircle",
	"arabicDb": "decimalFullWidth", "ea1Chs": "chineseCounting", "ea1Cht": "taiwaneseCounting",
	"ea1JpnChsDb": "japaneseCounting", "ea1JpnKor": "japaneseCounting", "arabic1": "arabicAlpha", "arabic2": "arabicAbjad",
	"hebrew2": "hebrew2", "thaiAlpha": "thaiLetters", "thaiNum": "thaiNumbers", "hindiNum": "hindiNumbers",
}

// formatAutoNumber returns n in a scheme such as alphaLcParenBoth.
func formatAutoNumber(n int, scheme string) string {
	for suffix, pattern := range map[string]string{"ParenBoth": "(#)", "ParenR": "#)", "Period": "#.", "Minus": "#-", "Plain": "#"} {
		if name, ok := strings.CutSuffix(scheme, suffix); ok {
			return strings.Replace(pattern, "#", formatOrdinal(n, cmp.Or(autoNumberFormats[name], "decimal")), 1)
		}
	}
	return formatOrdinal(n, "decimal") + "."
}
