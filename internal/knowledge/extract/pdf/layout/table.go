package layout

import (
	"cmp"
	"slices"
)

// Table is a grid of cells on one page.
type Table struct {
	Box
	Words       []int    // indexes into Page.Words, ascending; no word is in two tables
	Rows        [][]Cell // every row has one Cell per column
	Columns     []Extent // from left to right
	HeaderCount int      // the number of leading rows that name the columns; 0 if unknown
}

// Cell is one position of a Table's grid. A merged cell is stored at its top left position; the other positions that
// it covers hold the zero Cell.
type Cell struct {
	Lines      [][]int // indexes into Page.Words: the lines from top to bottom, each from left to right
	ColumnSpan int     // the number of columns covered; 0 means 1
	RowSpan    int     // the number of rows covered; 0 means 1
}

// Extent is a horizontal interval in points.
type Extent struct{ Left, Right float32 }

// Overlaps reports whether e and other have an interval in common.
func (e Extent) Overlaps(other Extent) bool { return e.Left < other.Right && other.Left < e.Right }

func (e Extent) getWidth() float32  { return e.Right - e.Left }
func (e Extent) getCenter() float32 { return (e.Left + e.Right) / 2 }

func (e Extent) includeExtent(other Extent) Extent {
	return Extent{min(e.Left, other.Left), max(e.Right, other.Right)}
}

// maxTableColumns bounds the cost of a row.
const maxTableColumns = 64

// tableFinder is the state of FindTables.
type tableFinder struct {
	words      []Word
	kinds      []tokenKind // parallel to words
	horizontal ruleSet
	vertical   ruleSet
	isClaimed  []bool // parallel to words: the word is in one of tables
	tables     []Table
}

// FindTables returns the tables of page, ordered by their top edge. It reads ruled grids first, and then infers tables
// from the alignment of the remaining words. Dot leaders are among a table's Words, but in none of its cells.
func FindTables(page Page) []Table {
	f := tableFinder{words: page.Words, kinds: make([]tokenKind, len(page.Words)), isClaimed: make([]bool, len(page.Words))}
	f.horizontal, f.vertical = indexRules(page.Rules)
	indexes := make([]int, 0, len(page.Words))
	for i, word := range page.Words {
		if hasValidCoordinates(word.Box) && word.Bottom > word.Top && word.Text != "" {
			f.kinds[i], indexes = classifyToken(word.Text), append(indexes, i)
		}
	}
	slices.SortFunc(indexes, func(a, b int) int { return cmp.Or(cmp.Compare(f.getMiddle(a), f.getMiddle(b)), a-b) })
	f.findGridTables(indexes)
	f.findRegionTables(slices.DeleteFunc(indexes, func(i int) bool { return f.isClaimed[i] }), 0)
	slices.SortStableFunc(f.tables, func(a, b Table) int { return cmp.Compare(a.Top, b.Top) })
	return f.tables
}

// hasValidCoordinates is false for an inverted box, and for NaN and infinite coordinates.
func hasValidCoordinates(b Box) bool {
	const limit = 1e6
	return -limit < b.Left && b.Left <= b.Right && b.Right < limit && -limit < b.Top && b.Top <= b.Bottom && b.Bottom < limit
}

func (f *tableFinder) getMiddle(word int) float32 {
	return (f.words[word].Top + f.words[word].Bottom) / 2
}

// getEm returns the font size of word, or an estimate if its Size contradicts its Box.
func (f *tableFinder) getEm(word int) float32 {
	w := &f.words[word]
	if height := w.Bottom - w.Top; !(w.Size > height/2 && w.Size < height*2) {
		return height / 1.15
	}
	return w.Size
}

// addTable sets the Box of table from its Words, and claims them.
func (f *tableFinder) addTable(table Table) {
	slices.Sort(table.Words)
	table.Box = f.words[table.Words[0]].Box
	for _, i := range table.Words {
		w := f.words[i].Box
		table.Box = Box{min(table.Left, w.Left), min(table.Top, w.Top), max(table.Right, w.Right), max(table.Bottom, w.Bottom)}
		f.isClaimed[i] = true
	}
	f.tables = append(f.tables, table)
}
