// Package eval owns the questions that test an agent: their format, and whether an answer passes.
package eval

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Dir is the directory of evals, relative to the agent's.
const Dir = ".agents/evals"

// Case is one question, and the expectations on its answer.
type Case struct {
	File string // relative to the agent's directory
	Line int
	Ask  string

	Contains, Excludes []string
	Matches            []*regexp.Regexp
	Sources            []Source
	Calls, NeverCalls  []Call
}

// Source is a document and, unless Page is zero, a page of it.
type Source struct {
	File string
	Page int
	Line int // of the expectation in the eval file
}

func (s Source) String() string {
	if s.Page == 0 {
		return s.File
	}
	return fmt.Sprintf("%s, page %d", s.File, s.Page)
}

// Call is a tool, and some or all of its arguments as text.
type Call struct {
	Tool string
	With map[string]string
	Line int // of the expectation in the eval file
}

func (c Call) String() string {
	if len(c.With) == 0 {
		return c.Tool
	}
	return fmt.Sprintf("%s with %s", c.Tool, strings.TrimPrefix(fmt.Sprintf("%q", c.With), "map"))
}

// Answer is an agent's response to a question.
type Answer struct {
	Text    string
	Sources []Source
	Calls   []Call
}

// Score returns a message for each expectation that a fails.
func (c Case) Score(a Answer) (failures []string) {
	expect := func(ok bool, format string, args ...any) {
		if !ok {
			failures = append(failures, fmt.Sprintf(format, args...))
		}
	}
	answerText := normalizeText(a.Text)
	for _, text := range c.Contains {
		expect(strings.Contains(answerText, normalizeText(text)), "the answer lacks %q", text)
	}
	for _, text := range c.Excludes {
		expect(!strings.Contains(answerText, normalizeText(text)), "the answer has %q", text)
	}
	for _, pattern := range c.Matches {
		expect(pattern.MatchString(a.Text), "the answer does not match /%s/", pattern)
	}
	for _, source := range c.Sources {
		expect(slices.ContainsFunc(a.Sources, source.Matches), "%s is not among the sources", source)
	}
	for _, call := range c.Calls {
		expect(slices.ContainsFunc(a.Calls, call.matchesCall), "there was no call of %s", call)
	}
	for _, call := range c.NeverCalls {
		expect(!slices.ContainsFunc(a.Calls, call.matchesCall), "there was a call of %s", call)
	}
	return failures
}

// Matches reports whether actual is this source. Names are compared in NFC, since file systems normalize differently.
func (s Source) Matches(actual Source) bool {
	return norm.NFC.String(s.File) == norm.NFC.String(actual.File) && (s.Page == 0 || s.Page == actual.Page)
}

func (c Call) matchesCall(actual Call) bool {
	for name, value := range c.With {
		if actualValue, ok := actual.With[name]; !ok || normalizeText(actualValue) != normalizeText(value) {
			return false
		}
	}
	return c.Tool == actual.Tool
}

var punctuationReplacer = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`, "‐", "-", "‑", "-", "–", "-", "−", "-")

// normalizeText removes differences of case, spacing, Unicode composition, and the style of quotes and dashes.
func normalizeText(text string) string {
	return strings.Join(strings.Fields(punctuationReplacer.Replace(norm.NFC.String(cases.Fold().String(text)))), " ")
}
