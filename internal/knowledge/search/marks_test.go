package search

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSearchFindsMarkedText(t *testing.T) {
	for _, c := range []struct{ text, matching, other string }{
		{"CO₂ and H₂O", "CO2 co₂ H2O", "CO3"},
		{"40 m² of floor", "m2 m² 40", "m3"},
		{"a fee of $25¹", "25 $25¹", "251"},
		{"10⁶ cycles", "10 10⁶ 10^6", "106"},
		{"¹25 units", "25", "125"},
		{"net revenue¹² grew", "revenue", "1"},
		{"x^(a+b) and 5 × 10⁻³", "x b 10", "103"},
		{"Notice is ~~30~~60 days", "30 60", "3060"},
		{"see [this form](https://hr.example.com/leave-form)", "form leave hr.example.com", "formhttps"},
	} {
		segment := Build([]Page{{Text: c.text}})
		for query := range strings.FieldsSeq(c.matching + " " + c.other) {
			ranking := NewRanking(query)
			ranking.Add(0, segment)
			if isFound := len(ranking.GetTopHits(1)) > 0; isFound != (query != c.other) {
				t.Errorf("query %q in %q: found = %v", query, c.text, isFound)
			}
		}
	}
}

func TestChunksEndBetweenTableRows(t *testing.T) {
	for _, sentenceCount := range []int{1, 7, 25} {
		var rows []string
		for i := range 40 {
			rows = append(rows, fmt.Sprintf("Item: Acme Inc. no. %d | Note: %s| Price: 3", i, strings.Repeat("It is sold by weight. ", sentenceCount)))
		}
		text := strings.Join(rows, "\n")
		var actual []string
		for _, s := range splitChunks(text) {
			actual = append(actual, strings.Split(text[s.start:s.end], "\n")...)
		}
		if !slices.Equal(actual, rows) {
			t.Errorf("with %d sentences per row, the chunks have the lines %q", sentenceCount, actual)
		}
	}
	text := strings.Repeat("Note: It is ripe. It is sold by weight | ", 100)
	for _, s := range splitChunks(text) {
		if !strings.HasPrefix(text[s.start:], "Note: ") {
			t.Errorf("a chunk of an oversized row starts inside a cell: %.30q", text[s.start:])
		}
	}
}
