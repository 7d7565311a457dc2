package layout

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// buildColumnPage lays out rows in a 10-point font of fixed width. A | in a row moves to the next multiple of 200 points.
func buildColumnPage(rows []string) (words []Word, lines []Line) {
	for y, row := range rows {
		line := Line{Start: len(words)}
		for column, cell := range strings.Split(row, "|") {
			left, top := float32(200*column), float32(12*y)
			for text := range strings.FieldsSeq(cell) {
				right := left + float32(5*len(text))
				words, left = append(words, Word{Box: Box{left, top, right, top + 10}, Text: text, Size: 10}), right+3
			}
		}
		line.End = len(words)
		lines = append(lines, line)
	}
	return words, lines
}

func TestOrderBlocks(t *testing.T) {
	prose := []string{
		"Members may borrow six books|Guests may read in the hall",
		"at a time and keep them for|but may not take any of the",
		"three weeks from the day of|books out of the building",
	}
	const left = "Members may borrow six books/at a time and keep them for/three weeks from the day of"
	const right = "Guests may read in the hall/but may not take any of the/books out of the building"
	for name, c := range map[string]struct {
		rows          []string
		isRightToLeft bool
		expected      string // empty if the order is unchanged
	}{
		"two columns":   {rows: prose, expected: left + "/" + right},
		"right to left": {rows: prose, isRightToLeft: true, expected: right + "/" + left},
		"header and footer": {
			rows:     slices.Concat([]string{"Town library news|Spring issue of the year", "", "", ""}, prose, []string{"", "", "", "Page 1"}),
			expected: "Town library news Spring issue of the year/" + left + "/" + right + "/Page 1",
		},
		"labels and values": {rows: []string{
			"Name of the tenant|Ana Silva of Lisbon", "Address of the flat|Twelve Harbour Road", "Start of the lease|First day of March",
		}},
		"labels and amounts": {rows: []string{
			"rent for the first year|1,200 1,300 1,400", "rent for the second year|1,500 1,600 1,700", "rent for the third year|1,800 1,900 2,000",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			words, lines := buildColumnPage(c.rows)
			var texts []string
			for _, block := range OrderBlocks(words, lines, nil, c.isRightToLeft) {
				var line []string
				for _, index := range block.Words {
					line = append(line, words[index].Text)
				}
				texts = append(texts, strings.Join(line, " "))
			}
			if c.expected == "" {
				c.expected = strings.ReplaceAll(strings.Join(c.rows, "/"), "|", " ")
			}
			if actual := strings.Join(texts, "/"); actual != c.expected {
				t.Errorf("got %q, expected %q", actual, c.expected)
			}
		})
	}
}

func FuzzOrderBlocksKeepsEveryWordOnce(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	cells := []string{"", "12", "Total", "and keep them for three weeks", "but may not take any of the", strings.Repeat("across ", 9)}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		rows := make([]string, random.IntN(40))
		for i := range rows {
			for range 1 + random.IntN(4) {
				cell := cells[3+random.IntN(2)]
				if random.IntN(5) == 0 {
					cell = cells[random.IntN(len(cells))]
				}
				rows[i] += cell + "|"
			}
		}
		words, lines := buildColumnPage(rows)
		for i := range lines {
			lines[i].IsRotated = random.IntN(30) == 0
		}
		var tables []Table
		if random.IntN(2) == 0 {
			tables = FindTables(Page{Words: words})
		}
		counts := make([]int, len(words))
		for _, block := range OrderBlocks(words, lines, tables, random.IntN(2) == 0) {
			if block.Table != nil {
				block.Words = block.Table.Words
			}
			for _, index := range block.Words {
				counts[index]++
			}
		}
		if index := slices.IndexFunc(counts, func(count int) bool { return count != 1 }); index >= 0 {
			t.Errorf("word %d occurs %d times", index, counts[index])
		}
	})
}
