package extract

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"roost/internal/knowledge/extract/inline"
)

// cellLink is a hyperlink on a range of cells.
type cellLink struct {
	cells cellRange
	url   string
}

// applyLink adds the address of link to the cells that it covers.
func (w workbook) applyLink(rows []row, link cellLink) {
	i, _ := findRow(rows, link.cells.top)
	for ; i < len(rows) && rows[i].number <= link.cells.bottom && w.canContinue(); i++ {
		r := &rows[i]
		for j, _ := r.findCell(link.cells.col); j < len(r.cells) && r.cells[j].col < link.cells.end; j++ {
			c := &r.cells[j]
			if !w.reserveMemory(entryCost + len(c.text) + len(link.url)) {
				return
			}
			if source := r.ensureSource(c.col); source.Text == "" {
				source.Text = unescapeSeparator(c.text)
			}
			c.text = inline.FormatLink(c.text, link.url)
		}
	}
}

// ensureSource returns the source of the cell at col, which it adds if there is none.
func (r *row) ensureSource(col int) *sourceCell {
	i := slices.IndexFunc(r.sources, func(s sourceCell) bool { return s.col == col })
	if i < 0 {
		i, r.sources = len(r.sources), append(r.sources, sourceCell{col: col})
	}
	return &r.sources[i]
}

// findRow returns the index of the row with number, or else its insertion index.
func findRow(rows []row, number int) (int, bool) {
	return slices.BinarySearchFunc(rows, number, func(r row, number int) int { return r.number - number })
}

// parseFormulaLink returns the address in a formula such as =HYPERLINK("https://example.com","Form"), if it is a literal.
func parseFormulaLink(formula string) string {
	rest, isLink := strings.CutPrefix(formula, `=HYPERLINK("`)
	url, rest, _ := strings.Cut(rest, `"`)
	if !isLink || strings.HasPrefix(url, "#") || !strings.HasPrefix(rest, ",") {
		return ""
	}
	return url
}

// readDrawing returns the text boxes, charts and pictures in member name, in the order of the cells that they start in.
func (a *archive) readDrawing(name string) string {
	if !a.hasMember(name) {
		return ""
	}
	type object struct {
		row, col int
		text     textBuilder
	}
	objects := []*object{{}}
	p := a.newBlockReader(name, nil)
	for t := range p.walkElements() {
		switch current := objects[len(objects)-1]; {
		case strings.HasSuffix(t.name, "Anchor") && a.reserveMemory(entryCost):
			objects = append(objects, &object{})
		case t.name == "row" && p.getParentName() == "from":
			current.row, _ = strconv.Atoi(p.readText()) // 0 if it is malformed
		case t.name == "col" && p.getParentName() == "from":
			current.col, _ = strconv.Atoi(p.readText())
		case t.name == "txBody":
			*p.list = slideList{}
		case t.name == "cNvPr" && t.getBoolAttr("hidden"): // usually a form control's duplicate
			p.skipToEnd(p.getAncestor(2))
		default:
			p.readBlock(t, func(b block) { current.text.appendBlock(p.formatBlock(b), b.isListItem) })
		}
	}
	slices.SortStableFunc(objects, func(a, b *object) int { return slices.Compare([]int{a.row, a.col}, []int{b.row, b.col}) })
	var text textBuilder
	for _, o := range objects {
		text.appendBlock(o.text.String(), false)
	}
	return text.String()
}

// addCheckBoxes writes each check box and option button of the VML drawing in member name into the cell under it. The
// HTML tokenizer reads the member, since Excel's VML is not always well-formed.
func (w workbook) addCheckBoxes(rows []row, name string) []row {
	if !w.hasMember(name) {
		return rows
	}
	var (
		element, kind string
		texts         = map[string]string{} // of the current shape, by element
	)
	tokens := html.NewTokenizer(w.openMember(name))
	tokens.SetMaxBuf(maxTokenBytes)
	for tokens.Next() != html.ErrorToken && w.canContinue() {
		token := tokens.Token()
		localName := token.Data[strings.IndexByte(token.Data, ':')+1:]
		switch isEnd := token.Type == html.EndTagToken; {
		case token.Type == html.TextToken:
			if element != "" && len(texts[element]) < maxSectionBytes {
				texts[element] += token.Data
			}
		case localName == "textbox", localName == "anchor", localName == "checked":
			if element = localName; isEnd || token.Type == html.SelfClosingTagToken {
				element = ""
			}
		case localName == "clientdata" && !isEnd:
			if i := slices.IndexFunc(token.Attr, func(a html.Attribute) bool { return a.Key == "objecttype" }); i >= 0 {
				kind = token.Attr[i].Val
			}
		case localName == "shape" && isEnd:
			switch kind {
			case "Checkbox", "Radio":
				label := collapseWhitespace(sanitizeText(strings.ToValidUTF8(texts["textbox"], "\ufffd")))
				rows = w.insertText(rows, texts["anchor"], formatCheckBox(strings.TrimSpace(texts["checked"]) == "1")+" "+label)
			case "Drop", "List":
				w.addNote("The choices in the workbook's list controls were not read.")
			}
			clear(texts)
			kind = ""
		}
	}
	return rows
}

// insertText appends text to the cell under the middle of a control's left edge. anchor lists the column, its offset, the
// row and its offset, for the top left and then the bottom right corner. Indexes are from 0, and offsets in pixels.
func (w workbook) insertText(rows []row, anchor, text string) []row {
	const rowHeight = 20 // by default
	var numbers [8]int
	for i, field := range strings.SplitN(anchor, ",", len(numbers)) {
		n, _ := strconv.ParseUint(strings.TrimSpace(field), 10, 20) // 0 if it is malformed
		numbers[i] = int(n)
	}
	middle := ((numbers[2]+numbers[6])*rowHeight + min(numbers[3], rowHeight) + min(numbers[7], rowHeight)) / 2
	number, col := max(numbers[2], middle/rowHeight)+1, numbers[0]
	i, found := findRow(rows, number)
	if !found {
		rows = slices.Insert(rows, i, row{number: number})
	}
	var added row
	added.addCell(col, 1, text)
	if j, isCovered := rows[i].findCell(col); isCovered {
		rows[i].cells[j].text += " " + added.cells[0].text
		w.reserveMemory(len(rows[i].cells[j].text))
	} else {
		rows[i].cells = slices.Insert(rows[i].cells, j, added.cells[0])
		w.reserveMemory(entryCost + len(text))
	}
	return rows
}
