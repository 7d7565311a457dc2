package inline

import (
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"
)

// UnknownSymbol replaces a symbol font's character that has no equivalent here.
const UnknownSymbol = unicode.ReplacementChar

// symbolFonts holds each font's characters by code. Dingbats that differ only in weight or size share one common
// character, so that a search for ✓ or → finds them all.
var symbolFonts = map[string]*[256]rune{
	"symbol": newEncoding(map[int]string{
		0x21: "!∀#∃%&∋()*+,−./0123456789:;<=>?",
		0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
		0x60: "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}~",
		0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
		0xC0: "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
		0xE0: "◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪",
		0xF1: "⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
	}),
	"wingdings": newEncoding(map[int]string{
		0x21: "✎✂✂👓🔔📖🕯☎✆✉✉📪📫📬📭📁📂📄📄📄🗄⌛⌨🖰🖲💻🖴💾💾✇✍",
		0x40: "✍✌👌👍👎☜☞☝☟✋☺😐☹💣☠⚐⚐✈☼💧❄✝✝✝✠✡☪☯🕉☸♈♉",
		0x60: "♊♋♌♍♎♏♐♑♒♓&&●○■☐☐☐☐◆◆◆❖◆☒⮹⌘❀✿“”",
		0x80: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
		0x9E: "••▪○○○◉◎○▪☐✦✦★✶✴✹✵⌖⌖✧⌑⯑✪☆",
		0xC3: "↲↳↰↱⬑⬏⬐⬎",
		0xD5: "⌫⌦◀➢▲▼←→↑↓←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂▭▫✗✓☒☑",
	}),
	"wingdings2": newEncoding(map[int]string{
		0x27: "☎☎",
		0x3C: "👍👎☜☞☜☞☜☞☜☞☜☞☝☟☝☟☝☟✋✗✓☒☑☒☒⊗⊗⊘⊘&&&&",
		0x69: "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿",
		0x85: "††",
		0x95: "•••●○○○◉◉◉▪▪■■☐☐☐☐▣▣▣▣◆◆◆◆◇◈◈◈◈◆◆◆◆◊",
		0xC6: "+++++++✗✗✗✗✗✗✗",
		0xE5: "✦✦✦✦★★✶✶✴✴✹✹✦✦★",
		0xF8: "※⁂",
	}),
	"wingdings3": newEncoding(map[int]string{
		0x21: "←→↑↓↖↗↙↘",
		0x31: "↔↕",
		0x66: "←→↑↓↖↗↙↘↔↕▲▼△▽◀▶◁▷◣◢◤◥◀▶▲",
		0x80: "▼▲▼◀▶◀▶▲▼" + strings.Repeat("←→↑↓", 7),
		0xD1: strings.Repeat("←→↑↓↖↗↙↘", 3),
	}),
	"webdings": newEncoding(map[int]string{
		0x33: "◀▶▲▼",
		0x61: "✓🚲☐",
		0x67: "■",
		0x69: "ℹ",
		0x6E: "●",
		0x72: "✗?",
		0x78: "⊘⊖🚭",
		0xCF: "🔒🔓",
		0xE9: "♿",
	}),
}

// newEncoding returns a table in which each string of ranges holds consecutive characters, starting at its key.
func newEncoding(ranges map[int]string) *[256]rune {
	var encoding [256]rune
	for firstCode, characters := range ranges {
		copy(encoding[firstCode:], []rune(characters))
	}
	return &encoding
}

var fontNameNormalizer = strings.NewReplacer(" ", "", "-", "", `"`, "", "'", "", "regular", "", "mt", "")

// findEncoding accepts a family name or a PostScript name, such as "Wingdings 2" or "ABCDEF+SymbolMT".
func findEncoding(font string) *[256]rune {
	name := strings.ToLower(font[strings.IndexByte(font, '+')+1:])
	if !strings.Contains(name, "symbol") && !strings.Contains(name, "dings") {
		return nil
	}
	name, _, _ = strings.Cut(name, ",")
	return symbolFonts[fontNameNormalizer.Replace(name)]
}

// IsSymbolFont reports whether DecodeSymbol has the encoding of font.
func IsSymbolFont(font string) bool { return findEncoding(font) != nil }

// DecodeSymbol returns the character that font draws for c, or UnknownSymbol. c is a code: U+F020 to U+F0FF, or the
// Windows-1252 character of that byte. Any other c, and any c in a font that is not a symbol font, is returned unchanged.
func DecodeSymbol(font string, c rune) rune {
	encoding := findEncoding(font)
	code := c
	if c >= 0xF020 && c <= 0xF0FF {
		code = c & 0xFF
	} else if b, ok := charmap.Windows1252.EncodeRune(c); ok && encoding != nil && encoding[b] != 0 {
		code = rune(b)
	}
	switch {
	case encoding == nil || code < ' ' || code > 0xFF || c == '\u00a0':
		return c
	case code == ' ':
		return ' '
	case encoding[code] == 0:
		return UnknownSymbol
	}
	return encoding[code]
}

// DecodeSymbols applies DecodeSymbol to each character of text.
func DecodeSymbols(font, text string) string {
	if !IsSymbolFont(font) {
		return text
	}
	return strings.Map(func(c rune) rune { return DecodeSymbol(font, c) }, text)
}
