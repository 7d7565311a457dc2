package extract

import (
	"cmp"
	"strconv"
	"strings"
)

const listLevels = 9

// wordStyles assigns heading levels, list numbers and character formats. It has counters, so each paragraph must be
// applied once.
type wordStyles struct {
	styles       map[string]paragraphFormat // each with the properties of its ancestors
	defaultStyle string                     // of paragraphs
	defaultRun   runFormat
	lists        map[string]*wordList
}

// wordList is an instance of a numbering. Lists that share a numbering share its counters, unless one restarts.
type wordList struct {
	*numbering
	overrides map[int]listLevel // by level
	restarts  map[int]int       // by level, until that level's first item
}

type numbering struct {
	levels    [listLevels]listLevel
	counters  [listLevels]struct{ current, itemCount int }
	listStyle string // the style whose list defines the levels instead
}

type listLevel struct {
	format, pattern string
	start           int
	restartAfter    int  // an item at one of this many top levels restarts the counter
	isLegal         bool // every level in pattern is decimal
	run             runFormat
}

func (a *archive) readWordStyles(links relations) *wordStyles {
	s := &wordStyles{styles: map[string]paragraphFormat{}, lists: map[string]*wordList{}}
	declared := map[string]paragraphFormat{}
	x := a.openOptionalPart(links.findTarget("styles"))
	for t := range x.walkElements() {
		switch t.name {
		case "rPrDefault":
			s.defaultRun = readRunFormat(x, t)
		case "style":
			id, format := t.getAttr("styleId"), readParagraphFormat(x, t)
			a.reserveMemory(8*entryCost + len(id) + len(format.style) + len(format.list))
			if declared[id] = format; t.getAttr("type") == "paragraph" && t.getBoolAttr("default") {
				s.defaultStyle = id
			}
		}
	}
	for id, f := range declared {
		const maxAncestors = 16 // basedOn references may form a cycle
		for i := 0; i < maxAncestors && f.style != ""; i++ {
			f = f.inheritFrom(declared[f.style])
		}
		s.styles[id] = f
	}
	s.readLists(a.openOptionalPart(links.findTarget("numbering")))
	return s
}

func (s *wordStyles) readLists(x *part) {
	numberings := map[int]*numbering{}
	for t := range x.walkElements() {
		switch t.name {
		case "abstractNum":
			numberings[t.getIntAttr("abstractNumId", 0)] = readNumbering(x)
		case "num":
			s.lists[normalizeTitle(t.getAttr("numId"))] = readList(x, numberings)
		}
		x.reserveMemory(2 * listLevels * entryCost)
	}
	for _, list := range s.lists {
		if list.numbering != nil && list.listStyle != "" {
			if linked := s.lists[s.styles[list.listStyle].list]; linked != nil && linked.numbering != nil {
				list.numbering = linked.numbering
			}
		}
	}
}

func readNumbering(x *part) *numbering {
	var n numbering
	for t := range x.walkElements() {
		switch t.name {
		case "lvl":
			n.levels[t.getIntAttr("ilvl", 0)%listLevels] = readListLevel(x)
		case "numStyleLink":
			n.listStyle = normalizeTitle(t.getAttr("val"))
		}
	}
	return &n
}

func readListLevel(x *part) listLevel {
	level := listLevel{restartAfter: listLevels}
	for t := range x.walkElements() {
		switch t.name {
		case "start":
			level.start = t.getIntAttr("val", 1)
		case "numFmt":
			level.format = normalizeTitle(t.getAttr("val"))
		case "lvlText":
			level.pattern = normalizeTitle(t.getAttr("val"))
		case "lvlRestart":
			level.restartAfter = t.getIntAttr("val", listLevels)
		case "isLgl":
			level.isLegal = t.isOn()
		case "rPr":
			level.run = readRunFormat(x, t)
		}
	}
	return level
}

func readList(x *part, numberings map[int]*numbering) *wordList {
	list, depth := &wordList{overrides: map[int]listLevel{}, restarts: map[int]int{}}, 0
	for t := range x.walkElements() {
		switch t.name {
		case "abstractNumId":
			list.numbering = numberings[t.getIntAttr("val", 0)]
		case "lvlOverride":
			depth = t.getIntAttr("ilvl", 0) % listLevels
		case "startOverride":
			list.restarts[depth] = t.getIntAttr("val", 1)
		case "lvl":
			list.overrides[depth] = readListLevel(x)
		}
	}
	return list
}

// resolveRunFormat returns direct with the properties of its character, paragraph and table styles.
func (s *wordStyles) resolveRunFormat(direct runFormat, paragraphStyle, tableStyle string) runFormat {
	const toggles = flagStrike | flagHidden // two kinds of style that both set one of these cancel out
	inherited, toggled := s.defaultRun, runFlags(0)
	for _, id := range []string{tableStyle, cmp.Or(paragraphStyle, s.defaultStyle), direct.style} {
		if id != "" {
			run := s.styles[id].run
			inherited, toggled = run.inheritFrom(inherited), toggled^run.flags
		}
	}
	inherited.flags = inherited.flags&^toggles | (toggled|s.defaultRun.flags)&toggles
	return direct.inheritFrom(inherited)
}

// applyFormat returns the block for a paragraph. If text is empty, it only advances the list's counter.
func (s *wordStyles) applyFormat(f paragraphFormat, text string) block {
	f = f.inheritFrom(s.styles[f.style])
	b := block{text: text}
	if f.outline > 0 && f.outline <= listLevels {
		b.level = f.outline
	}
	if list := s.lists[f.list]; list != nil && list.numbering != nil {
		if label := list.nextLabel(f.getDepth()); text != "" {
			b.text = strings.TrimSpace(label + " " + text)
			if b.isListItem = b.level == 0; b.isListItem {
				b.text = strings.Repeat("  ", f.getDepth()) + b.text
			}
		}
	}
	return b
}

func (l *wordList) getLevel(depth int) listLevel {
	if level, ok := l.overrides[depth]; ok {
		return level
	}
	return l.levels[depth]
}

// nextLabel increments the counter at depth, and returns the label as Word shows it, such as "2.1" or "(c)".
func (l *wordList) nextLabel(depth int) string {
	level, counter := l.getLevel(depth), &l.counters[depth]
	if start, ok := l.restarts[depth]; ok {
		counter.current = start
		delete(l.restarts, depth)
	} else if counter.current++; counter.itemCount == 0 {
		counter.current = level.start
	}
	counter.itemCount++
	label := level.pattern
	for i := range l.counters {
		other, otherLevel := &l.counters[i], l.getLevel(i)
		if i > depth && depth < otherLevel.restartAfter {
			other.itemCount = 0
		} else if i < depth && other.itemCount == 0 && level.format != "bullet" {
			other.current, other.itemCount = otherLevel.start, 1
		}
		if level.isLegal && otherLevel.format != "decimalZero" {
			otherLevel.format = "decimal"
		}
		if reference := "%" + strconv.Itoa(i+1); strings.Contains(label, reference) {
			label = strings.ReplaceAll(label, reference, formatOrdinal(other.current, otherLevel.format))
		}
	}
	if level.format == "bullet" {
		return formatBullet(level.pattern, level.run)
	}
	return label
}
