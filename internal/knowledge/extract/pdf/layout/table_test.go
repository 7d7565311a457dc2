package layout

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// drawTablePage lays out diagram with 5 points a character and 12 points a line. A "|" is a vertical rule, a line of only
// "=" and spaces is horizontal rules of no height, and a word with a leading "*" is bold.
func drawTablePage(diagram string) (page Page) {
	var top float32
	for line := range strings.SplitSeq(strings.TrimPrefix(diagram, "\n"), "\n") {
		isRule, offset := strings.Contains(line, "==") && strings.Trim(line, "= ") == "", 0
		for text := range strings.FieldsSeq(line) {
			offset += strings.Index(line[offset:], text)
			box := Box{float32(5 * offset), top + 1, float32(5 * (offset + len(text))), top + 11}
			switch offset += len(text); {
			case isRule:
				page.Rules = append(page.Rules, Box{box.Left, top, box.Right, top})
			case text == "|":
				page.Rules = append(page.Rules, Box{box.Left + 2, top, box.Left + 2, top + 12})
			default:
				box.Right += 2 - float32(len(page.Words)%3)/2 // a proportional font's narrower spaces
				page.Words = append(page.Words, Word{box, strings.TrimPrefix(text, "*"), 9, text[0] == '*'})
			}
		}
		if !isRule {
			top += 12
		}
	}
	return page
}

// describeTables returns a line for each row, with "#" before a header row and the spans of a merged cell after its text.
func describeTables(page Page) string {
	var lines []string
	for _, table := range FindTables(page) {
		for r, row := range table.Rows {
			var cells []string
			for _, cell := range row {
				var words []string
				for _, i := range slices.Concat(cell.Lines...) {
					words = append(words, page.Words[i].Text)
				}
				if cell.ColumnSpan > 1 || cell.RowSpan > 1 {
					words = append(words, fmt.Sprintf("<%dx%d>", max(cell.ColumnSpan, 1), max(cell.RowSpan, 1)))
				}
				cells = append(cells, strings.Join(words, " "))
			}
			if r < table.HeaderCount {
				cells[0] = "#" + cells[0]
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
		lines = append(lines, "")
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

var tableCases = map[string]struct{ diagram, expected string }{
	"empty cells": {`
The account had these movements in the first week of June.
Date      Payee       Paid out    Paid in
1 June    Orchard        40.00
2 June    Mill                      75.50
3 June    Harbor          9.10
The balance is carried forward to the next statement page.`, `
#Date|Payee|Paid out|Paid in
1 June|Orchard|40.00|
2 June|Mill||75.50
3 June|Harbor|9.10|`},
	"grid with merged and wrapped cells": {`
===================================
| *Site   | *Stock                |
          =========================
|         | *Item         | *Left |
===================================
| North   | Brass hinges  | 12    |
|         | With screws   |       |
          =========================
|         | Hooks         | 7     |
===================================`, `
#Site <1x2>|Stock <2x1>|
#|Item|Left
North <1x2>|Brass hinges With screws|12
|Hooks|7`},
	"vertical rules only": {`
=========================
| Part    | Mass | Cost |
=========================
| Axle    | 12   | 30   |
| Wheel   | 7    | 18   |
| Spoke   | 1    | 2    |
=========================`, `
#Part|Mass|Cost
Axle|12|30
Wheel|7|18
Spoke|1|2`},
	"group headers": {`
=============================================
              Spring             Autumn
          ==============     ================
Crop      Sown    Reaped     Sown      Reaped
=============================================
Barley      10        14       11          15
Rye          8         9        7          12
=============================================`, `
#|Spring <2x1>||Autumn <2x1>|
#Crop|Sown|Reaped|Sown|Reaped
Barley|10|14|11|15
Rye|8|9|7|12`},
	"financial statement": {`
                                      2031         2030
Current assets:
  Cash . . . . . . . . . . . .    $  1,200     $    950
  Receivables, net of doubtful
    accounts . . . . . . . . .         310          (42 )
  Stock  . . . . . . . . . . .          --           77`, `
#|2031|2030
Current assets:||
Cash|$ 1,200|$ 950
Receivables, net of doubtful accounts|310|(42 )
Stock|--|77`},
	"wrapped text without rules": {`
*Code    *Description              *Price
A-1      Oak shelf with two          80.00
         brackets
A-2      Pine stool                  25.00
A-3      Lamp with a linen           41.00
         shade and a cord`, `
#Code|Description|Price
A-1|Oak shelf with two brackets|80.00
A-2|Pine stool|25.00
A-3|Lamp with a linen shade and a cord|41.00`},
	"hyphenated cell beside a wrapped word": {`
*Code    *Room        *Finish
Oak      Hall         Hand-pol-
shelf                 ished
Stool    Kitchen      Waxed
Lamp     Study        Matte`, `
#Code|Room|Finish
Oak shelf|Hall|Hand-pol- ished
Stool|Kitchen|Waxed
Lamp|Study|Matte`},
	"sparse rows": {`
Bin     Aisle    Counted    Missing    State
K-1     North         40
        South                     2
K-2                   18               Open
        East                      5
K-3                   22               Open`, `
#Bin|Aisle|Counted|Missing|State
K-1|North|40||
|South||2|
K-2||18||Open
|East||5|
K-3||22||Open`},
	"rules between groups of rows": {`
=============================
Pump     Drive     Housing
=============================
P-a      belt      steel
P-b      belt      brass
=============================
P-c      gear      steel
P-d      gear      iron
=============================
P-e      chain     iron
=============================`, `
Pump|Drive|Housing
P-a|belt|steel
P-b|belt|brass
P-c|gear|steel
P-d|gear|iron
P-e|chain|iron`},
	"grid with groups of rows": {`
==========================
| Site    | Mass | Cost  |
==========================
| Alder   | 12   | 30    |
| Birch   | 7    | 18    |
==========================
| Cedar   | 1    | 2     |
| Elm     | 4    | 5     |
==========================
| Total   | 24   | 55    |
==========================`, `
#Site|Mass|Cost
Alder|12|30
Birch|7|18
Cedar|1|2
Elm|4|5
Total|24|55`},
	"grid whose first data row has no number": {`
=============================
| Name  | Unit  | Default   |
=============================
| Tag   | Text  | Blank     |
=============================
| Mass  | kg    | 12        |
=============================
| Span  | cm    | 40        |
=============================`, `
#Name|Unit|Default
Tag|Text|Blank
Mass|kg|12
Span|cm|40`},
	"rule below the first data row": {`
          Sown    Reaped    Sold
Total       30        41      17
================================
Barley      10        14       5
Rye          8         9       4
Oats        12        18       8`, `
#|Sown|Reaped|Sold
Total|30|41|17
Barley|10|14|5
Rye|8|9|4
Oats|12|18|8`},
	"equations with a line above": {`
        Left    Middle    Right
U   =     12        14       15
H   =     20        31       44
K   =      7         9       11`, ""},
	"formula": {`
a  =  b    +  1
c  =  2d   -  4
e  =  f    +  9`, ""},
	"numbers as column names": {`
===============================
Filter      5%      10%     20%
===============================
Coarse    0.91     0.84    0.70
Medium    0.95     0.90    0.81
Fine      0.99     0.97    0.93
===============================`, `
#Filter|5%|10%|20%
Coarse|0.91|0.84|0.70
Medium|0.95|0.90|0.81
Fine|0.99|0.97|0.93`},
	"no header": {`
Gravel     12     4.50
Sand              3.20
Lime        9     8.75`, `
Gravel|12|4.50
Sand||3.20
Lime|9|8.75`},
	"second header": {`
Town       Homes     Shops
Alder        120        14
Birch         85         9

River      Length    Depth
Cole           31        4
Dane           58        6`, `
#Town|Homes|Shops
Alder|120|14
Birch|85|9

#River|Length|Depth
Cole|31|4
Dane|58|6`},
	"two columns of prose": {`
The ferry leaves the north quay at      Tickets are sold on board and at
dawn and returns before the tide        the kiosk, which opens an hour
turns, unless the wind is too high      before the first crossing of the
for the pilot to clear the outer        day and closes after the last one
wall of the harbor with safety.         has left the quay for the island.`, ""},
	"list": {`
1.    Drain the tank
2.    Remove the filter
3.    Rinse the housing
4.    Refill the tank`, ""},
	"table of contents": {`
1    Overview . . . . . . . .    1
2    Installation . . . . . .    4
3    Daily use  . . . . . . .    9
4    Repairs  . . . . . . . .   17`, ""},
	"code": {`
width   = 80     # columns
height  = 24     # lines
depth   = 8      # bits
margin  = 2      # columns`, ""},
	"addresses": {`
*Bill *to              *Ship *to
Ines Varga             Tom Okafor
4 Quarry Lane          19 Canal Street
Leeds                  Derby`, ""},
}

func TestFindTables(t *testing.T) {
	for name, c := range tableCases {
		t.Run(name, func(t *testing.T) {
			if actual := describeTables(drawTablePage(c.diagram)); actual != strings.TrimSpace(c.expected) {
				t.Errorf("actual:\n%s\nexpected:%s", actual, c.expected)
			}
		})
	}
}

func TestTableInOnePageColumn(t *testing.T) {
	page := drawTablePage(strings.Repeat("the ferry leaves the north quay at dawn\n", 6))
	right := drawTablePage(`
Fares for the summer season are below.
Ticket            Single        Return
Adult               4.00          7.00
Child               2.00          3.50
Dogs and bicycles travel free of charge
on every crossing except the last one.`)
	for _, word := range right.Words {
		word.Left, word.Right = word.Left+215, word.Right+215
		page.Words = append(page.Words, word)
	}
	if actual := describeTables(page); actual != "#Ticket|Single|Return\nAdult|4.00|7.00\nChild|2.00|3.50" {
		t.Error(actual)
	}
}

// findWord returns the first word of page that has text.
func findWord(page Page, text string) *Word {
	return &page.Words[slices.IndexFunc(page.Words, func(w Word) bool { return w.Text == text })]
}

func TestDrawingOrderSeparatesRows(t *testing.T) {
	page := drawTablePage(`
*Part       *Finish      *Stock
Hinge       Brushed      Low
Set         Steel
Hook        Zinc         High
Latch       Brass        None`)
	drawn := Page{}
	for text := range strings.FieldsSeq("Part Finish Stock Hinge Set Brushed Steel Low Hook Zinc High Latch Brass None") {
		drawn.Words = append(drawn.Words, *findWord(page, text))
	}
	if actual := describeTables(drawn); actual != "#Part|Finish|Stock\nHinge Set|Brushed Steel|Low\nHook|Zinc|High\nLatch|Brass|None" {
		t.Error(actual)
	}
}

func TestSurroundingLinesStayOutOfTable(t *testing.T) {
	page := drawTablePage(`
Printed     today

==============================
Crop        Sown        Reaped
==============================
Barley        10            14
Rye            8             9


6           Storage`)
	for _, text := range []string{"6", "Storage"} {
		heading := findWord(page, text)
		heading.Size, heading.Bottom = 14, heading.Top+16
	}
	if actual := describeTables(page); actual != "#Crop|Sown|Reaped\nBarley|10|14\nRye|8|9" {
		t.Error(actual)
	}
}

func TestMonospacedNamesAreNotFused(t *testing.T) {
	page := drawTablePage(`
          Sown Lost Sold
Barley      10   14   11
Millet       8    9    7
Sorghum     12   18    8`)
	for i := range page.Words {
		page.Words[i].Right = page.Words[i].Left + 5*float32(len(page.Words[i].Text))
	}
	if actual := describeTables(page); strings.Contains(actual, "Sown Lost") {
		t.Error(actual)
	}
}

// FuzzFindTables moves the words and rules of a diagram, and checks that no word is lost or repeated.
func FuzzFindTables(f *testing.F) {
	for _, c := range tableCases {
		f.Add(c.diagram, []byte{})
		f.Add(c.diagram, []byte{3, 9, 0, 7, 250, 4, 11, 128, 128})
	}
	f.Fuzz(func(t *testing.T, diagram string, moves []byte) {
		page := drawTablePage(diagram)
		var boxes []*Box
		for i := range page.Words {
			boxes = append(boxes, &page.Words[i].Box)
		}
		for i := range page.Rules {
			boxes = append(boxes, &page.Rules[i])
		}
		for ; len(moves) >= 3 && len(boxes) > 0; moves = moves[3:] {
			box, dx, dy := boxes[int(moves[0])%len(boxes)], float32(int8(moves[1])), float32(int8(moves[2]))/4
			if dx == math.MinInt8 {
				dx = float32(math.NaN())
			}
			*box = Box{box.Left + dx, box.Top + dy, box.Right + dx, box.Bottom + dy}
		}
		isClaimed := map[int]bool{}
		for _, table := range FindTables(page) {
			cellCounts := map[int]int{}
			for r, row := range table.Rows {
				if len(row) != len(table.Columns) {
					t.Fatalf("row %d has %d cells for %d columns", r, len(row), len(table.Columns))
				}
				for c, cell := range row {
					if c+cell.ColumnSpan > len(row) || r+cell.RowSpan > len(table.Rows) {
						t.Fatalf("cell %d of row %d extends outside the table", c, r)
					}
					for _, i := range slices.Concat(cell.Lines...) {
						cellCounts[i]++
					}
				}
			}
			for _, i := range table.Words {
				if isClaimed[i] || cellCounts[i] > 1 || cellCounts[i] == 0 && classifyToken(page.Words[i].Text) != tokenDots {
					t.Fatalf("word %q is in %d cells; in an earlier table: %t", page.Words[i].Text, cellCounts[i], isClaimed[i])
				}
				isClaimed[i] = true
				delete(cellCounts, i)
			}
			if len(cellCounts) > 0 {
				t.Fatalf("words %v are in cells, but not in Words", cellCounts)
			}
		}
	})
}

// BenchmarkFindTables reports the time per word and rule, which should not grow with the page.
func BenchmarkFindTables(b *testing.B) {
	for _, name := range []string{"financial statement", "grid with merged and wrapped cells", "second header", "two columns of prose"} {
		for _, count := range []int{10, 1000} {
			page := drawTablePage(strings.Repeat(tableCases[name].diagram+"\n", count))
			b.Run(fmt.Sprintf("%s/%d", name, count), func(b *testing.B) {
				for b.Loop() {
					FindTables(page)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*(len(page.Words)+len(page.Rules))), "ns/item")
			})
		}
	}
}
