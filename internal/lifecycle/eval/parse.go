package eval

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"roost/internal/agent/definition"
	"roost/internal/platform/jsonopt"
)

// maxValues bounds what one file's aliases can expand to.
const maxValues = 200_000

var (
	extensions        = []string{".yaml", ".yml", ".json"}
	jsonStringPattern = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"`)
	thousandsPattern  = regexp.MustCompile(`\d,\d`)
)

// Load reads the evals in an agent's directory, sorted by file name.
func Load(directory fs.FS) (cases []Case, diagnostics []definition.Problem) {
	_ = fs.WalkDir(directory, Dir, func(name string, entry fs.DirEntry, err error) error { // every error becomes a diagnostic
		var text string
		switch ext := strings.ToLower(path.Ext(name)); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
		case entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || ext == ".md":
			return nil
		case !slices.Contains(extensions, ext):
			err = errors.New("would not be run; an eval's name ends in " + strings.Join(extensions, ", "))
		default:
			text, err = definition.ReadText(directory, name)
		}
		if err != nil {
			diagnostics = append(diagnostics, definition.Problem{File: name, Line: 1, Message: err.Error()})
		} else {
			fileCases, fileDiagnostics := Parse(name, text)
			cases, diagnostics = append(cases, fileCases...), append(diagnostics, fileDiagnostics...)
		}
		return nil
	})
	return cases, diagnostics
}

// Parse parses one file, whose YAML documents are each a case or a list of cases. It omits a case that has a diagnostic.
func Parse(file, text string) (cases []Case, diagnostics []definition.Problem) {
	if strings.EqualFold(path.Ext(file), ".json") {
		text = jsonStringPattern.ReplaceAllStringFunc(text, requoteString)
	}
	r := &parser{file: file}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return cases, r.diagnostics
		} else if err != nil {
			position, message := &yaml.Node{}, strings.TrimPrefix(err.Error(), "yaml: ")
			if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
				position.Line, message = syntax.Mark.Line, syntax.Message
			}
			r.addDiagnostic(position, "not valid YAML: %s; indent with spaces, and put text that has a colon in quotes", message)
			return cases, r.diagnostics
		}
		if len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null" {
			continue
		}
		for _, node := range r.parseList(doc.Content[0]) {
			diagnosticCount := len(r.diagnostics)
			if c := r.parseCase(node); len(r.diagnostics) == diagnosticCount && r.valueCount <= maxValues {
				cases = append(cases, c)
			}
		}
	}
}

// requoteString converts a JSON string literal to YAML, which has no surrogate pairs.
func requoteString(quoted string) string {
	var text string
	if json.Unmarshal([]byte(quoted), &text, jsonopt.Lenient) != nil {
		return quoted
	}
	return strconv.Quote(text)
}

// parser walks YAML nodes, which preserve line numbers and literal values: 1.10 stays 1.10.
type parser struct {
	file        string
	valueCount  int
	diagnostics []definition.Problem
}

func (r *parser) addDiagnostic(node *yaml.Node, format string, args ...any) {
	if r.valueCount <= maxValues {
		r.diagnostics = append(r.diagnostics, definition.Problem{File: r.file, Line: max(node.Line, 1), Message: fmt.Sprintf(format, args...)})
	}
}

// resolveAlias returns the target of n if it is an alias, or an empty node once the file exceeds maxValues.
func (r *parser) resolveAlias(n *yaml.Node) *yaml.Node {
	if r.valueCount == maxValues {
		r.addDiagnostic(n, "has more than %d values; split the file", maxValues)
	}
	if r.valueCount++; r.valueCount > maxValues {
		return &yaml.Node{}
	} else if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (r *parser) parseCase(n *yaml.Node) Case {
	c, diagnosticCount := Case{File: r.file, Line: n.Line}, len(r.diagnostics)
	r.parseFields(n, "an eval", map[string]func(*yaml.Node){
		"ask":        func(v *yaml.Node) { c.Ask = r.parseText(v) },
		"contains":   func(v *yaml.Node) { c.Contains = parseEach(r, v, r.parseText) },
		"excludes":   func(v *yaml.Node) { c.Excludes = parseEach(r, v, r.parseText) },
		"matches":    func(v *yaml.Node) { c.Matches = parseEach(r, v, r.parsePattern) },
		"sources":    func(v *yaml.Node) { c.Sources = parseEach(r, v, r.parseSource) },
		"calls":      func(v *yaml.Node) { c.Calls = parseEach(r, v, r.parseCall) },
		"neverCalls": func(v *yaml.Node) { c.NeverCalls = parseEach(r, v, r.parseCall) },
	})
	switch {
	case len(r.diagnostics) > diagnosticCount:
	case c.Ask == "":
		r.addDiagnostic(n, `an eval needs "ask", its question`)
	case len(c.Contains)+len(c.Excludes)+len(c.Matches)+len(c.Sources)+len(c.Calls)+len(c.NeverCalls) == 0:
		r.addDiagnostic(n, "this eval cannot fail; give it contains, excludes, matches, sources, calls or neverCalls")
	}
	return c
}

// forEachPair visits the entries of mapping n.
func (r *parser) forEachPair(n *yaml.Node, subject string, visit func(key, value *yaml.Node)) {
	if n = r.resolveAlias(n); n.Kind != yaml.MappingNode {
		r.addDiagnostic(n, `%s must be made of "key: value" lines`, subject)
		return
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := r.resolveAlias(pair[0])
		if seen[key.Value] {
			r.addDiagnostic(key, `%.60q is there twice; start each item of a list with "- "`, key.Value)
		}
		seen[key.Value] = true
		visit(key, pair[1])
	}
}

func (r *parser) parseFields(n *yaml.Node, subject string, fieldParsers map[string]func(*yaml.Node)) {
	r.forEachPair(n, subject, func(key, value *yaml.Node) {
		if parse := fieldParsers[key.Value]; parse != nil {
			parse(value)
		} else {
			r.addDiagnostic(key, "unknown key %.60q; %s has %s", key.Value, subject, strings.Join(slices.Sorted(maps.Keys(fieldParsers)), ", "))
		}
	})
}

// parseList treats a single value as a list of one.
func (r *parser) parseList(n *yaml.Node) []*yaml.Node {
	if n = r.resolveAlias(n); n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	for i := 1; i < len(n.Content) && n.Style == yaml.FlowStyle; i++ {
		a, b := n.Content[i-1], n.Content[i]
		isAdjacent := a.Style == 0 && b.Style == 0 && a.Line == b.Line && b.Column == a.Column+utf8.RuneCountInString(a.Value)+1
		if joined := a.Value + "," + b.Value; isAdjacent && thousandsPattern.MatchString(joined) {
			r.addDiagnostic(a, "YAML reads %.60s as two values; put it in quotes, or a space after the comma", joined)
		}
	}
	return n.Content
}

func parseEach[T any](r *parser, n *yaml.Node, parse func(*yaml.Node) T) (results []T) {
	for _, item := range r.parseList(n) {
		results = append(results, parse(item))
	}
	return results
}

func (r *parser) parseText(n *yaml.Node) string {
	switch n = r.resolveAlias(n); {
	case n.Kind != yaml.ScalarNode:
		r.addDiagnostic(n, "expected text; put it in quotes if it has a colon or brackets")
	case strings.TrimSpace(n.Value) == "":
		r.addDiagnostic(n, "a value is missing")
	case n.ShortTag() == "!!null":
		r.addDiagnostic(n, "a value is missing; put %s in quotes if that is the text", n.Value)
	case n.Style&yaml.TaggedStyle != 0:
		r.addDiagnostic(n, "YAML reads %.60s as a tag; put the text in quotes", n.Tag)
	case n.Style == 0 && len(n.LineComment) > 1 && n.LineComment[1] != ' ':
		r.addDiagnostic(n, "YAML reads %.60s as a comment; put the text in quotes, or a space after the #", n.LineComment)
	}
	return n.Value
}

func (r *parser) parsePattern(n *yaml.Node) *regexp.Regexp {
	pattern, err := regexp.Compile(r.parseText(n))
	if err != nil {
		r.addDiagnostic(n, "%v", err)
	}
	return pattern
}

func (r *parser) parseSource(n *yaml.Node) Source {
	s := Source{Line: n.Line}
	r.parseNamed(n, "a source", "file", &s.File, "page", func(v *yaml.Node) {
		var err error
		if s.Page, err = strconv.Atoi(r.resolveAlias(v).Value); err != nil || s.Page < 1 {
			r.addDiagnostic(v, `"page" must be a whole number from 1`)
		}
	})
	return s
}

func (r *parser) parseCall(n *yaml.Node) Call {
	c := Call{Line: n.Line}
	r.parseNamed(n, "a call", "tool", &c.Tool, "with", func(v *yaml.Node) {
		c.With = map[string]string{}
		r.forEachPair(v, `"with"`, func(key, value *yaml.Node) { c.With[key.Value] = r.parseText(value) })
	})
	return c
}

// parseNamed parses either a name, or a mapping of nameKey and detailKey.
func (r *parser) parseNamed(n *yaml.Node, subject, nameKey string, name *string, detailKey string, parseDetail func(*yaml.Node)) {
	if n = r.resolveAlias(n); n.Kind != yaml.MappingNode {
		*name = r.parseText(n)
		return
	}
	diagnosticCount := len(r.diagnostics)
	r.parseFields(n, subject, map[string]func(*yaml.Node){nameKey: func(v *yaml.Node) { *name = r.parseText(v) }, detailKey: parseDetail})
	if *name == "" && len(r.diagnostics) == diagnosticCount {
		r.addDiagnostic(n, "%s needs %q", subject, nameKey)
	}
}
