package eval

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

const sampleYAML = `- ask: What does it cost?
  contains: [1.10, "it’s 1,000"]
  excludes: free
  matches: '\d+ euros'
  sources: [a.pdf, {file: b.pdf, page: 2}]
  calls: {tool: calculator, with: {expression: 1+1}}
  neverCalls: write_file
---
ask: Again?
contains: no
`

func TestScore(t *testing.T) {
	cases, diagnostics := Parse("e.yaml", sampleYAML)
	if len(diagnostics) > 0 || len(cases) != 2 || cases[1].Line != 9 || cases[1].Contains[0] != "no" {
		t.Fatalf("got %+v and %v", cases, diagnostics)
	}
	passing := Answer{
		Text:    "Version 1.10: IT'S\n1,000 euros",
		Sources: []Source{{File: "a.pdf", Page: 7}, {File: "b.pdf", Page: 2}},
		Calls:   []Call{{Tool: "calculator", With: map[string]string{"expression": "1+1", "more": "x"}}},
	}
	if failures := cases[0].Score(passing); failures != nil {
		t.Errorf("got failures %q, expected none", failures)
	}
	failing := Answer{
		Text:    "1.1 is Free",
		Sources: []Source{{File: "b.pdf", Page: 3}},
		Calls:   []Call{{Tool: "calculator", With: map[string]string{"expression": "2"}}, {Tool: "write_file"}},
	}
	if failures := cases[0].Score(failing); len(failures) != 8 {
		t.Errorf("got failures %q, expected 8", failures)
	}
}

func TestParseDiagnostics(t *testing.T) {
	for suffix, expected := range map[string]string{
		"":                                "1: this eval cannot fail",
		"contains: []":                    "1: this eval cannot fail",
		"contains: null":                  "2: a value is missing",
		"contain: x":                      `2: unknown key "contain"`,
		"contains:":                       "2: a value is missing",
		"contains: x\nask: again":         `3: "ask" is there twice`,
		"contains: [1,000]":               "2: YAML reads 1,000 as two values",
		"contains: room #4":               "2: YAML reads #4 as a comment",
		"contains: !important note":       "2: YAML reads !important as a tag",
		"contains:\n  - note: this":       "3: expected text",
		"contains: a: b":                  "2: not valid YAML",
		"matches: (":                      "2: error parsing regexp",
		"sources: {file: a, page: 0}":     `2: "page" must be`,
		"calls: {with: {a: b}}":           `2: a call needs "tool"`,
		"contains: &loop [*loop]":         "2: expected text",
		"calls: {tool: a, with: [b, c]} ": `2: "with" must be`,
	} {
		cases, diagnostics := Parse("e.yaml", "ask: q\n"+suffix)
		if len(cases) > 0 || len(diagnostics) != 1 || !strings.HasPrefix(diagnostics[0].Error(), "e.yaml:"+expected) {
			t.Errorf("%q gave %v and %v, expected %s", suffix, cases, diagnostics, expected)
		}
	}
}

func TestAliasesAreBounded(t *testing.T) {
	text := "- &c {ask: q, contains: [" + strings.Repeat("x, ", 5000) + "]}\n" + strings.Repeat("- *c\n", 5000)
	if _, diagnostics := Parse("e.yaml", text); len(diagnostics) != 1 || !strings.Contains(diagnostics[0].Message, "split the file") {
		t.Errorf("got %d diagnostics, expected 1", len(diagnostics))
	}
}

func TestLoad(t *testing.T) {
	cases, diagnostics := Load(fstest.MapFS{
		Dir + "/a.YML":      {Data: []byte("\ufeffask: one\r\ncontains: x\r\n")},
		Dir + "/sub/b.json": {Data: []byte("[\n\t{\"ask\": \"\\ud83d\\udc1d\\/\", \"contains\": [\"x\"]}\n]")},
		Dir + "/README.md":  {Data: []byte("Notes.")},
		Dir + "/c.yaml.txt": {Data: []byte("ask: three")},
	})
	if len(cases) != 2 || cases[0].Ask != "one" || cases[1].Line != 2 || cases[1].Ask != "🐝/" ||
		!strings.Contains(fmt.Sprint(diagnostics), "c.yaml.txt 1 would not be run") {
		t.Errorf("got %+v and %v", cases, diagnostics)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sampleYAML)
	f.Fuzz(func(t *testing.T, text string) {
		cases, diagnostics := Parse("e.yaml", text)
		for _, c := range cases {
			if c.Score(Answer{}); c.Ask == "" || c.Line < 1 {
				t.Errorf("got %+v", c)
			}
		}
		for _, p := range diagnostics {
			if p.Line < 1 {
				t.Errorf("got %+v", p)
			}
		}
	})
}
