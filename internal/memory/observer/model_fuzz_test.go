package observer

import (
	"slices"
	"testing"

	"roost/internal/memory"
)

func FuzzNotes(f *testing.F) {
	f.Add("Sure:\n```json\n{\"notes\":[{\"text\":\"Likes tea.\",\"from\":[2,1,0,-1,9],\"replaces\":[\"a\"]}]}\n```")
	inputs := []memory.Observation{{Content: "one"}, {Content: "two"}}
	f.Fuzz(func(t *testing.T, response string) {
		notes, _ := parseNotes(response)
		if len(notes) > maxNotes {
			t.Fatalf("%d notes", len(notes))
		}
		for _, n := range notes {
			o, sources := n.toObservation(inputs)
			if len(sources) == 0 {
				continue
			}
			if clean, err := memory.CleanContent(o.Content); err != nil || clean != o.Content {
				t.Errorf("%q cannot be stored as it is: %v", o.Content, err)
			}
			if !slices.Contains(n.From, 1) && !slices.Contains(n.From, 2) {
				t.Errorf("%+v cites no input", n)
			}
		}
	})
}
