package extract

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/html"

	"roost/internal/knowledge/extract/inline"
)

// cssFormat holds the CSS properties that change the meaning of text.
type cssFormat struct {
	style            inline.Style
	font, listFormat string
	isHidden, isBold bool
}

func (f cssFormat) mergeFormat(other cssFormat) cssFormat {
	return cssFormat{
		style: f.style | other.style, font: cmp.Or(other.font, f.font), listFormat: cmp.Or(other.listFormat, f.listFormat),
		isHidden: f.isHidden || other.isHidden, isBold: f.isBold || other.isBold,
	}
}

func parseCSSDeclarations(declarations string) (f cssFormat) {
	var (
		isRelative, isSmall bool
		topOffset           float64
		alignment           string
	)
	for declaration := range strings.SplitSeq(strings.ToLower(declarations), ";") {
		name, value, _ := strings.Cut(declaration, ":")
		value = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(value), "!important"))
		switch name = strings.TrimSpace(name); {
		case name == "vertical-align":
			alignment = value
		case name == "font-size":
			isSmall = isReducedFontSize(value)
		case strings.HasPrefix(name, "text-decoration") && strings.Contains(value, "line-through"):
			f.style |= inline.Strikethrough
		case name == "position":
			isRelative = value == "relative"
		case name == "top":
			topOffset = parseCSSLength(value)
		case name == "font-family":
			f.font = value
		case name == "font-weight":
			f.isBold = value == "bold" || len(value) == 3 && value >= "600"
		case name == "list-style-type", name == "list-style":
			f.listFormat = listFormats[value]
		case name == "display":
			f.isHidden = value == "none"
		}
	}
	const minOffset = 0.25 // a smaller one only aligns an icon or a label
	switch {
	case alignment == "super", isRelative && topOffset <= -minOffset, isSmall && strings.HasSuffix(alignment, "top"):
		f.style |= inline.Superscript
	case alignment == "sub", isRelative && isSmall && topOffset >= minOffset:
		f.style |= inline.Subscript
	}
	return f
}

// parseCSSLength returns value as a fraction of a typical font size, or 0 if it is not a length.
func parseCSSLength(value string) float64 {
	number := strings.TrimRight(value, "remptx%")
	length, _ := strconv.ParseFloat(number, 64)
	switch value[len(number):] {
	case "em", "rem":
		return length
	case "%":
		return length / 100
	}
	return length / 10
}

// isReducedFontSize reports whether value is clearly smaller than the parent's font size.
func isReducedFontSize(value string) bool {
	return value == "smaller" || (strings.HasSuffix(value, "%") || strings.HasSuffix(value, "em")) && parseCSSLength(value) <= 0.85
}

// cssRule is a selector, from its outermost element, and the format that it applies.
type cssRule struct {
	selector []cssCompound
	format   cssFormat
}

// cssCompound selects one element.
type cssCompound struct {
	names    []string // all must match, each as "span", ".class" or "#id"
	isParent bool     // the next compound must be its child, not just a descendant
}

// These limits bound the cost of matching, since a fetched page is parsed with no timeout.
const (
	maxRulesPerName   = 16
	maxSelectorBytes  = 200
	maxAncestorVisits = 20_000_000 // of a page; after that, rules with combinators are ignored
)

var (
	supportedSelector = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\d\s_.#>-]*[\pL\d_-]$`) })
	simpleSelector    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[.#]?[^.#]+`) })
)

// parseSelector returns nil unless text consists of types, classes and ids, with descendant and child combinators.
func parseSelector(text string) (selector []cssCompound) {
	if len(text) > maxSelectorBytes || !strings.ContainsAny(text, ".#") || !supportedSelector().MatchString(text) {
		return nil
	}
	for field := range strings.FieldsSeq(strings.ReplaceAll(text, ">", " > ")) {
		if field != ">" {
			selector = append(selector, cssCompound{names: simpleSelector().FindAllString(field, -1)})
		} else if len(selector) > 0 {
			selector[len(selector)-1].isParent = true
		}
	}
	return selector
}

// addStyleSheet records the rules of css, each under the last name of its selector.
func (r *documentParser) addStyleSheet(css string) {
	for rule := range strings.SplitSeq(css, "}") {
		selectors, declarations, _ := strings.Cut(rule, "{")
		format := parseCSSDeclarations(declarations)
		if format.isHidden = false; format == (cssFormat{}) { // a script or a media query may show it
			continue
		}
		if _, after, found := strings.CutLast(selectors, "*/"); found {
			selectors = after
		}
		for text := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSpace(selectors), "<!--"), ",") {
			selector := parseSelector(strings.TrimSpace(text))
			if selector == nil || len(selector) > 1 && format.style == 0 && format.listFormat == "" || !r.reserveMemory(entryCost*(1+len(selector))+len(text)) {
				continue
			}
			if r.cssRules == nil {
				r.cssRules = map[string][]cssRule{}
			}
			names := selector[len(selector)-1].names
			key := names[len(names)-1]
			// Few rules set a style, so those take precedence over font rules.
			if count := len(r.cssRules[key]); count < maxRulesPerName/2 || count < maxRulesPerName && format.style != 0 {
				r.cssRules[key] = append(r.cssRules[key], cssRule{selector, format})
			}
		}
	}
}

// listSelectorNames returns the names that select tag, in the form of cssCompound.names.
func listSelectorNames(tag html.Token) []string {
	const maxNames = 16
	names := []string{tag.Data}
	for class := range strings.FieldsSeq(getHTMLAttr(tag, "class")) {
		if names = append(names, "."+class); len(names) == maxNames {
			break
		}
	}
	if id := getHTMLAttr(tag, "id"); id != "" {
		names = append(names, "#"+id)
	}
	return names
}

func (c cssCompound) matchesElement(e *htmlElement) bool {
	return !slices.ContainsFunc(c.names, func(name string) bool { return !slices.Contains(e.selectorNames, name) })
}

// matchesElement reports whether the rule selects e. It does not backtrack, so it can miss a match of a child combinator.
func (rule cssRule) matchesElement(e *htmlElement, ancestors []htmlElement) bool {
	for i, c := range slices.Backward(rule.selector) {
		for isExact := c.isParent || i == len(rule.selector)-1; e == nil || !c.matchesElement(e); {
			if len(ancestors) == 0 || isExact && e != nil {
				return false
			}
			e, ancestors = &ancestors[len(ancestors)-1], ancestors[:len(ancestors)-1]
		}
		e = nil
	}
	return true
}

// resolveCSSFormat returns the format of e, which tag opens as a child of the current element.
func (r *htmlReader) resolveCSSFormat(e *htmlElement, tag html.Token) (f cssFormat) {
	if r.out.cssRules != nil {
		e.selectorNames = listSelectorNames(tag)
	}
	for _, name := range e.selectorNames {
		for _, rule := range r.out.cssRules[name] {
			if len(rule.selector) > 1 {
				if r.ancestorVisitCount += len(r.elements); r.ancestorVisitCount > maxAncestorVisits {
					r.out.addNote("The page's style sheet is too complex, so some strikethrough may not be marked.")
					continue
				}
			}
			if rule.matchesElement(e, r.elements) {
				f = f.mergeFormat(rule.format)
			}
		}
	}
	return f.mergeFormat(parseCSSDeclarations(getHTMLAttr(tag, "style")))
}
