package remote

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzThinkFilter verifies that the answer does not depend on chunk boundaries, and that text without tags is unchanged.
func FuzzThinkFilter(f *testing.F) {
	for _, text := range []string{" <think>a</think>\n b <think>", "a\n</think>\nb", "<thin", "<think>a", "<b>a</b>", " "} {
		f.Add(text, false)
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, omitsOpenTag bool) {
		if !utf8.ValidString(text) {
			return // chunks are decoded from JSON, so they end between characters
		}
		filterChunks := func(chunks ...string) string {
			filter := thinkFilter{omitsOpenTag: omitsOpenTag}
			var answer strings.Builder
			for _, chunk := range chunks {
				answer.WriteString(filter.filterChunk(chunk))
			}
			return filter.removeUnopenedBlock(answer.String() + filter.flushText(true))
		}
		unsplit, split := filterChunks(text), filterChunks(strings.Split(text, "")...)
		if unsplit != split || !strings.Contains(text, "think>") && split != text {
			t.Errorf("%q gives %q in one chunk and %q by character", text, unsplit, split)
		}
	})
}
