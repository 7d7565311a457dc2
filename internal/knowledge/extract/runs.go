package extract

import (
	"cmp"
	"strconv"
	"strings"

	"roost/internal/knowledge/extract/inline"
)

// runFlags is a set of the boolean character properties.
type runFlags uint8

const (
	flagStrike runFlags = 1 << iota
	flagDoubleStrike
	flagSuperscript
	flagSubscript
	flagHidden
	flagBold
)

// runFormat holds the character properties of a run, a style or a cell's font. A zero field is inherited.
type runFormat struct {
	flags    runFlags
	defined  runFlags // the flags that are not inherited
	size     int      // of the font; the unit depends on the format
	position int      // above the baseline, in half-points
	style    string   // the id of a character style
	font     string
	highFont string // for the codes U+F020 to U+F0FF
	linkID   string // the relation of a DrawingML link
}

func (f *runFormat) setFlag(flag runFlags, isOn bool) {
	f.defined, f.flags = f.defined|flag, f.flags&^flag
	if isOn {
		f.flags |= flag
	}
}

// readRunFormat consumes the character properties that start opens. Word and Excel write them as child elements, and
// DrawingML mostly as attributes.
func readRunFormat(x *part, start tag) runFormat {
	f := runFormat{size: start.getIntAttr("sz", 0)}
	if strike := start.getAttr("strike"); strike != "" {
		f.setFlag(flagStrike, strike != "noStrike")
	}
	if start.getAttr("b") != "" {
		f.setFlag(flagBold, start.getBoolAttr("b"))
	}
	if baseline := start.getAttr("baseline"); baseline != "" {
		const minOffsetPercent = 5
		number, isPercent := strings.CutSuffix(baseline, "%")
		percent, _ := strconv.ParseFloat(number, 64)
		if !isPercent {
			percent /= 1000
		}
		f.setFlag(flagSuperscript, percent >= minOffsetPercent)
		f.setFlag(flagSubscript, percent <= -minOffsetPercent)
	}
	for t := range x.walkElements() {
		switch t.name {
		case "strike":
			f.setFlag(flagStrike, t.isOn())
		case "dstrike":
			f.setFlag(flagDoubleStrike, t.isOn())
		case "vanish":
			f.setFlag(flagHidden, t.isOn())
		case "del", "moveFrom": // of a paragraph mark
			f.setFlag(flagHidden, true)
		case "b":
			f.setFlag(flagBold, t.isOn())
		case "vertAlign":
			f.setFlag(flagSuperscript, t.getAttr("val") == "superscript")
			f.setFlag(flagSubscript, t.getAttr("val") == "subscript")
		case "position":
			f.position, _ = strconv.Atoi(t.getAttr("val"))
		case "rStyle":
			f.style = normalizeTitle(t.getAttr("val"))
		case "rFonts":
			f.font = normalizeTitle(cmp.Or(t.getAttr("asciiTheme"), t.getAttr("ascii")))
			f.highFont = normalizeTitle(cmp.Or(t.getAttr("hAnsiTheme"), t.getAttr("hAnsi")))
		case "rFont", "name", "latin":
			f.font = normalizeTitle(cmp.Or(t.getAttr("val"), t.getAttr("typeface")))
		case "sym":
			f.highFont = normalizeTitle(t.getAttr("typeface"))
		case "hlinkClick":
			f.linkID = normalizeTitle(t.getRelationID())
		case "rPrChange":
			x.skipElement()
		}
	}
	return f
}

// inheritFrom returns f, with the properties that it does not define taken from base.
func (f runFormat) inheritFrom(base runFormat) runFormat {
	return runFormat{
		flags: f.flags | base.flags&^f.defined, defined: f.defined | base.defined,
		size: cmp.Or(f.size, base.size), position: cmp.Or(f.position, base.position), style: f.style,
		font: cmp.Or(f.font, base.font), highFont: cmp.Or(f.highFont, base.highFont), linkID: cmp.Or(f.linkID, base.linkID),
	}
}

func (f runFormat) getInlineStyle() (style inline.Style) {
	if f.flags&(flagStrike|flagDoubleStrike) != 0 {
		style = inline.Strikethrough
	}
	switch {
	case f.flags&flagSuperscript != 0:
		style |= inline.Superscript
	case f.flags&flagSubscript != 0:
		style |= inline.Subscript
	}
	return style
}

func isSymbolCode(c rune) bool { return c >= 0xF020 && c <= 0xF0FF }

// decodeSymbols returns the characters that the fonts of f draw for text.
func (f runFormat) decodeSymbols(text string) string {
	if !strings.ContainsFunc(text, isSymbolCode) {
		return inline.DecodeSymbols(f.font, text)
	}
	highFont := f.font
	if inline.IsSymbolFont(f.highFont) {
		highFont = f.highFont
	}
	return strings.Map(func(c rune) rune {
		switch {
		case !isSymbolCode(c):
			return inline.DecodeSymbol(f.font, c)
		case inline.IsSymbolFont(highFont):
			return inline.DecodeSymbol(highFont, c)
		}
		return inline.UnknownSymbol
	}, text)
}

// decodeRun is like f.decodeSymbols, and adds a note if a symbol is unknown.
func (r *documentParser) decodeRun(text string, f runFormat) string {
	decoded := f.decodeSymbols(text)
	if decoded != text && strings.ContainsRune(decoded, inline.UnknownSymbol) {
		r.addNote("Some symbol-font characters have no known equivalent, and are shown as \ufffd.")
	}
	return decoded
}

// formatBullet returns "-", followed by the bullet if it has a meaning, as ticks, crosses and boxes do.
func formatBullet(bullet string, f runFormat) string {
	if mark := f.decodeSymbols(bullet); strings.ContainsAny(mark, "✓✔✅✗✘✕✖×❌☐☑☒□+") {
		return "- " + mark
	}
	return "-"
}

func formatCheckBox(isChecked bool) string {
	if isChecked {
		return "☒"
	}
	return "☐"
}
