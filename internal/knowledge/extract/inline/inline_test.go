package inline

import "testing"

func TestApply(t *testing.T) {
	for _, test := range []struct {
		style          Style
		text, expected string
	}{
		{0, "6", "6"},
		{Superscript, "−12 ", "⁻¹² "},
		{Superscript, "a+b", "^(a+b)"},
		{Superscript, "st", "st"},
		{Superscript, "◦", "°"},
		{Superscript, "′", "′"},
		{Superscript, "²", "²"},
		{Subscript, "2", "₂"},
		{Subscript, "max", "_(max)"},
		{Strikethrough, " 30 days ", " ~~30 days~~ "},
		{Strikethrough, " ", " "},
		{Strikethrough | Superscript, "6", "~~⁶~~"},
	} {
		if actual := test.style.Apply(test.text); actual != test.expected {
			t.Errorf("style %d of %q is %q, expected %q", test.style, test.text, actual, test.expected)
		}
	}
}
