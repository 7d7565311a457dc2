package documents

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"roost/internal/knowledge/search"
	"roost/internal/llm"
)

// For any outline shape, expanding collapsed sections and following continuation hints reaches every section.
func TestEverySectionIsReachable(t *testing.T) {
	const maxTokens = 120
	linePattern, continuationPattern := regexp.MustCompile(`\[(\d+)\].*?(inside)?\)\n`), regexp.MustCompile(`from (\d+)\.$`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		sections, level := make([]search.Section, 1+random.IntN(80)), 0
		for i := range sections {
			level = 1 + random.IntN(min(level+1, 6))
			sections[i] = search.Section{Title: fmt.Sprint("T", i), Level: level, From: 1, To: 1}
		}
		seen, expanded := map[int]bool{}, map[[2]int]bool{}
		var expandRange func(from, to int)
		expandRange = func(from, to int) {
			if expanded[[2]int{from, to}] {
				return
			}
			expanded[[2]int{from, to}] = true
			text := renderOutline(sections, from, to, maxTokens)
			if llm.EstimateTokens(text) > maxTokens+hintTokens {
				t.Fatalf("%d bytes", len(text))
			}
			for _, m := range linePattern.FindAllStringSubmatch(text, -1) {
				id, _ := strconv.Atoi(m[1])
				if seen[id] = true; m[2] != "" {
					expandRange(id-1, id+countDescendants(sections, id-1))
				}
			}
			if m := continuationPattern.FindStringSubmatch(text); m != nil {
				id, _ := strconv.Atoi(m[1])
				expandRange(id-1, to)
			}
		}
		if expandRange(0, len(sections)); len(seen) != len(sections) {
			t.Fatalf("reached %d of %d", len(seen), len(sections))
		}
	}
}
