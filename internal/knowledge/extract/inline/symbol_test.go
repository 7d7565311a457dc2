package inline

import "testing"

func TestDecodeSymbols(t *testing.T) {
	for _, test := range []struct{ font, text, expected string }{
		{"Symbol", "\uf06d\uf02d\uf0b1\uf0a3\uf0b3\uf0b4\uf0b7\uf020\uf0fe", "µ−±≤≥×• ⎭"},
		{"ABCDEF+SymbolMT", "50 mW\u00a0≤\t", "50 µΩ\u00a0≤\t"},
		{"Wingdings-Regular", "ûüýþ¨oqJLlnxàèð§ØŸ«", "✗✓☒☑☐☐☐☺☹●■☒→→⇨▪➢•★"},
		{"Wingdings 2", "OPQRST£\uf098\uf099\uf0d0\uf0ea", "✗✓☒☑☒☒☐●○✗★"},
		{"Wingdings 3", "pqÙ\uf0a2", "▲▼←→"},
		{"'Webdings', serif", "arc56\uf021", "✓✗☐▲▼\ufffd"},
		{"Segoe UI Symbol", "m☒\uf06d", "m☒\uf06d"},
	} {
		if actual := DecodeSymbols(test.font, test.text); actual != test.expected {
			t.Errorf("%q in %s is %q, expected %q", test.text, test.font, actual, test.expected)
		}
	}
}
