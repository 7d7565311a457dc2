package pdf

import (
	"slices"
	"strings"
	"testing"

	"roost/internal/knowledge/extract/pdf/layout"
)

// Each four bytes of the input are one glyph: its character, its two offsets from the previous glyph, and flags.
func FuzzAssemblePageKeepsEveryLetter(f *testing.F) {
	f.Add([]byte("a\x80\x80\x00b\x80\x80\x00\x00\x90\x80\x00c\x80\x70\x11d\x00\xb0\x04"))
	f.Add([]byte(strings.Repeat("The quick brown fox jumps over \x00\x80\x80\x80\x03\x80\x80\x80 the lazy dog", 9)))
	const letters = "abcdefgHIJאבلا日本"
	alphabet := []rune("   -/" + letters)
	f.Fuzz(func(t *testing.T, data []byte) {
		page, g := &glyphPage{fonts: []font{{}}}, &graphics{}
		var x, y float32
		var expected []rune
		for b := range slices.Chunk(data[:len(data)&^3], 4) {
			x, y = x+5+(float32(b[1])-128)/4, y+(float32(b[2])-128)/4
			char, size := alphabet[int(b[0])%len(alphabet)], [...]float32{10, 6, 24, 0}[b[3]&3]
			page.glyphs = append(page.glyphs, glyph{
				char: char, left: x, right: x + size/2, baseline: y, size: size,
				startsLine: b[3]&4 != 0, isUpright: b[3]&24 != 24, isGenerated: b[3]&32 != 0,
			})
			if box := (layout.Box{Left: x, Top: y - 3, Right: x + 9, Bottom: y - 3}); b[3]&192 == 192 {
				g.rules = append(g.rules, box)
			} else if b[3]&192 == 64 {
				box.Top, box.Bottom = y-9, y
				g.links, g.fields = append(g.links, link{box, "z:z"}), append(g.fields, field{Box: box, text: checkedBox})
			}
			if strings.ContainsRune(letters, char) {
				expected = append(expected, char)
			}
		}
		result := page.assemblePage(g)
		actual := slices.DeleteFunc([]rune(result.Text), func(char rune) bool { return !strings.ContainsRune(letters, char) })
		slices.Sort(actual)
		if slices.Sort(expected); !slices.Equal(actual, expected) {
			t.Errorf("got letters %q, expected %q", string(actual), string(expected))
		}
		if lineCount := strings.Count(result.Text, "\n") + 1; result.Text != "" && len(result.Styles) != lineCount {
			t.Errorf("got %d styles for %d lines", len(result.Styles), lineCount)
		}
	})
}
