package training

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplitTextIsLosslessAndPreservesRunes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tokens := []string{"語", "é", "🙂", "word", " ", ". ", "\n", "\n\n"}
	for range 500 {
		var text strings.Builder
		tokenCount, limit := 1+random.IntN(len(tokens)), 8+random.IntN(60)
		for range 1 + random.IntN(200) {
			text.WriteString(tokens[random.IntN(tokenCount)])
		}
		chunks := splitText(text.String(), limit)
		if strings.Join(chunks, "") != text.String() {
			t.Fatalf("%q became %q", text.String(), chunks)
		}
		for _, chunk := range chunks {
			if chunk == "" || len(chunk) > limit || !utf8.ValidString(chunk) {
				t.Fatalf("got %q at a limit of %d", chunk, limit)
			}
		}
	}
}
