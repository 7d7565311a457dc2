package slideorder

import (
	"slices"
	"strings"
	"testing"
)

// newBox returns a box at a position in inches. A leading * makes text bold.
func newBox(x, y, width, height float64, text string) Box {
	text, isBold := strings.CutPrefix(text, "*")
	return Box{Rect: Rect{x * Inch, y * Inch, width * Inch, height * Inch}, Text: text, IsBold: isBold}
}

// newGrid returns boxes of one size, for rows of texts that are separated by |.
func newGrid(columnGap, rowGap float64, rows ...string) (boxes []Box) {
	for i, row := range rows {
		for j, text := range strings.Split(row, "|") {
			boxes = append(boxes, newBox(float64(j)*(3+columnGap), 1+float64(i)*(0.5+rowGap), 3, 0.5, text))
		}
	}
	return boxes
}

func TestSort(t *testing.T) {
	for name, c := range map[string]struct {
		boxes    []Box
		expected string
	}{
		"stack":            {newGrid(0, 0.2, "a", "b", "c"), "a b c"},
		"overlapping rows": {newGrid(0, -0.1, "a", "b", "c"), "a b c"},
		"plain columns":    {newGrid(1, 0.2, "Covered|Excluded", "Fire|Flood"), "Covered Fire Excluded Flood"},
		"headed columns":   {newGrid(0.1, 0.3, "*In|*Out", "a|c", "b|d"), "In a b Out c d"},
		"figures":          {newGrid(0.1, 0.3, "42%|$3m|17", "Share|Sales|Sites"), "42% Share $3m Sales 17 Sites"},
		"labels":           {newGrid(1, 0.1, "Owner:|Ann", "State:|Late"), "Owner: Ann State: Late"},
		"bold labels":      {newGrid(1, 0.1, "*Owner|Ann", "*State|Late"), "Owner Ann State Late"},
		"amounts":          {newGrid(1, 0.1, "Price|EUR 40", "Term|12 months"), "Price EUR 40 Term 12 months"},
		"table":            {newGrid(0, 0, "*Plan|*Fee", "Basic|10", "Pro|20"), "Plan Fee Basic 10 Pro 20"},
		"cards":            {newGrid(0.2, 0.1, "*A|*B", "a|b", "*C|*D", "c|d"), "A a B b C c D d"},
		"one box per card": {newGrid(0.2, 0.2, "A\na|B\nb", "C\nc|D\nd"), "A\na B\nb C\nc D\nd"},
		"right to left":    {newGrid(1, 0, "ב|א"), "א ב"},
		"introduction and footnote": {
			append(newGrid(1, 0.1, "*A|*B", "a|b"), newBox(0, 0, 7, 0.5, "Intro"), newBox(0, 6, 2, 0.3, "Source")), "Intro A a B b Source",
		},
		"uneven columns": {append(newGrid(1, 0.1, "A|B", "a|b", "aa"), newBox(0, 2.8, 7, 0.5, "End")), "A a aa B b End"},
		"panels": {
			[]Box{newBox(0, 0, 4, 4, "A"), newBox(1, 1, 2, 1, "a"), newBox(1, 2, 2, 1, "aa"), newBox(5, 0, 4, 4, "B"), newBox(6, 1, 2, 1, "b")},
			"A a aa B b",
		},
		"no position": {append(newGrid(0, 0, "a"), Box{Text: "b"}), "a b"},
	} {
		slices.Reverse(c.boxes)
		if actual := strings.Join(Sort(c.boxes), " "); actual != c.expected {
			t.Errorf("%s: order %q, expected %q", name, actual, c.expected)
		}
	}
}

// FuzzSort checks that every box is returned once, whatever the geometry.
func FuzzSort(f *testing.F) {
	f.Add([]byte{0, 0, 9, 3, 20, 0, 9, 3, 0, 5, 9, 3, 20, 5, 9, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		var (
			boxes    []Box
			expected []string
		)
		for ; len(data) >= 4; data = data[4:] {
			getLength := func(i int) float64 { return float64(int8(data[i])) / 8 }
			boxes = append(boxes, newBox(getLength(0), getLength(1), getLength(2), getLength(3), string(data[:4])))
			expected = append(expected, boxes[len(boxes)-1].Text)
		}
		actual := Sort(boxes)
		slices.Sort(actual)
		if slices.Sort(expected); !slices.Equal(actual, expected) {
			t.Errorf("texts %q, expected %q", actual, expected)
		}
	})
}
