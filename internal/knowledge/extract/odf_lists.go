package extract

import (
	"cmp"
	"strconv"
	"strings"
)

type odfListStyle = [listLevels]listLevel

// odfLists holds the list styles, and the counters of the lists that a later list may continue.
type odfLists struct {
	styles      map[string]*odfListStyle
	outline     wordList // numbers the headings
	byID        map[string]*wordList
	lastByStyle map[string]*wordList
}

func newODFLists() odfLists {
	return odfLists{styles: map[string]*odfListStyle{}, byID: map[string]*wordList{}, lastByStyle: map[string]*wordList{}}
}

// odfListItem is the position of a paragraph in a list.
type odfListItem struct {
	list      *wordList
	styleName string // empty to use the list style of the paragraph's style
	depth     int    // from 0
	hasLabel  bool   // until the item's first paragraph has been read
}

// odfNumberFormats maps the first character of a num-format to the name that formatOrdinal knows it by.
var odfNumberFormats = map[string]string{
	"": "none", "a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman", "01": "decimalZero",
	"１": "decimalFullWidth", "①": "decimalEnclosedCircle", "一": "chineseCountingThousand", "壹": "chineseLegalSimplified",
	"甲": "ideographTraditional", "子": "ideographZodiac", "ア": "aiueoFullWidth", "ｱ": "aiueo", "イ": "irohaFullWidth",
	"ｲ": "iroha", "가": "ganada", "ㄱ": "chosung", "일": "koreanCounting", "а": "russianLower", "А": "russianUpper",
}

// readListStyle consumes a list style or the outline style.
func (p odfReader) readListStyle() *odfListStyle {
	var n odfListStyle
	p.reserveMemory(listLevels * (entryCost + 2*maxTitleBytes))
	for t := range p.walkElements() {
		depth := t.getIntAttr("level", 0) - 1
		if depth < 0 || depth >= listLevels {
			continue
		}
		level := &n[depth]
		level.restartAfter = listLevels
		if t.name != "list-level-style-number" && t.name != "outline-level-style" {
			level.format, level.pattern = "bullet", normalizeTitle(t.getAttr("bullet-char"))
			level.run.font = p.readStyle(t).font
			continue
		}
		var placeholders []string
		for i := max(depth+1-t.getIntAttr("display-levels", 1), 0); i <= depth; i++ {
			if i == depth || n[i].format != "none" && n[i].format != "bullet" {
				placeholders = append(placeholders, "%"+strconv.Itoa(i+1))
			}
		}
		level.pattern = t.getAttr("num-prefix") + strings.Join(placeholders, ".") + t.getAttr("num-suffix")
		if pattern := t.getAttr("num-list-format"); pattern != "" { // LibreOffice's extension, such as "%1%-%2%"
			for i := range listLevels {
				placeholder := "%" + strconv.Itoa(i+1)
				pattern = strings.ReplaceAll(pattern, placeholder+"%", placeholder)
			}
			level.pattern = pattern
		}
		firstNumber, _, _ := strings.Cut(t.getAttr("num-format"), ",")
		level.format, level.start = cmp.Or(odfNumberFormats[firstNumber], "decimal"), t.getIntAttr("start-value", 1)
		level.pattern = normalizeTitle(level.pattern)
	}
	return &n
}

// readList consumes a list, which is nested in parent unless that is nil.
func (p odfReader) readList(start tag, parent *odfListItem, emit func(block)) {
	position := odfListItem{styleName: start.getAttr("style-name")}
	if parent != nil {
		position.list, position.depth = parent.list, min(parent.depth+1, listLevels-1)
		position.styleName = cmp.Or(position.styleName, parent.styleName)
	} else {
		continued := p.lists.byID[start.getAttr("continue-list")]
		if continued == nil && start.getBoolAttr("continue-numbering") {
			continued = p.lists.lastByStyle[position.styleName]
		}
		position.list = p.openList(continued, start.getAttr("id"))
		p.lists.lastByStyle[position.styleName] = position.list
	}
	for t := range p.walkElements() {
		item := position
		item.hasLabel = t.name == "list-item" // as opposed to a list-header
		item.styleName = cmp.Or(t.getAttr("style-override"), item.styleName)
		p.readListItem(t, &item, emit)
	}
}

// openList returns continued, or a new list if that is nil, and registers it under id.
func (p odfReader) openList(continued *wordList, id string) *wordList {
	if continued == nil {
		continued = &wordList{numbering: &numbering{}, restarts: map[int]int{}}
	}
	if id != "" && p.reserveMemory(listLevels*entryCost+len(id)) {
		p.lists.byID[id] = continued
	}
	return continued
}

// readNumberedParagraph consumes a list item that names its list, instead of being nested in it.
func (p odfReader) readNumberedParagraph(start tag, emit func(block)) {
	id := start.getAttr("list-id")
	p.readListItem(start, &odfListItem{
		list: p.openList(p.lists.byID[id], id), styleName: start.getAttr("style-name"),
		depth: min(max(start.getIntAttr("level", 1), 1), listLevels) - 1, hasLabel: true,
	}, emit)
}

func (p odfReader) readListItem(start tag, item *odfListItem, emit func(block)) {
	if value := start.getIntAttr("start-value", -1); value >= 0 {
		item.list.restarts[item.depth] = value
	}
	for t := range p.walkElements() {
		switch t.name {
		case "p", "h":
			p.readParagraph(t, item, emit)
		case "list":
			p.readList(t, item, emit)
		default:
			p.readBlock(t, emit)
		}
	}
}

// nextItemLabel returns the label of the first paragraph of item, and "" for its others.
func (l odfLists) nextItemLabel(item *odfListItem, paragraphStyle odfStyle) string {
	if !item.hasLabel {
		return ""
	}
	item.hasLabel = false
	style := l.styles[cmp.Or(item.styleName, paragraphStyle.listStyle)]
	if style == nil || style[item.depth].format == "" {
		return "-"
	}
	item.list.levels = *style // the counters belong to the list, but each item can have another style
	return item.list.nextLabel(item.depth)
}

// nextHeadingLabel returns the chapter number of the heading that start opens, which is not in a list.
func (l odfLists) nextHeadingLabel(start tag, level int, style odfStyle) string {
	if l.outline.numbering == nil || level > listLevels || start.getBoolAttr("is-list-header") || style.listStyle == noListStyle {
		return ""
	}
	if l.outline.restarts = map[int]int{}; start.getBoolAttr("restart-numbering") {
		l.outline.restarts[level-1] = start.getIntAttr("start-value", l.outline.levels[level-1].start)
	}
	return l.outline.nextLabel(level - 1)
}
