package filetools

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\nb", uint16(1))
	f.Add("日本語", uint16(maxLineBytes))
	newlineStripper := strings.NewReplacer("\r", "", "\n", "")
	f.Fuzz(func(t *testing.T, text string, repeatCount uint16) {
		if text = strings.Repeat(text[:min(len(text), 50)], int(repeatCount%(2*maxLineBytes))); !isText([]byte(text)) {
			return
		}
		var joined strings.Builder
		expectedNumber := 0
		for n, line := range splitLines(text, maxLineBytes) {
			if expectedNumber++; n != expectedNumber || len(line) > maxLineBytes || !utf8.ValidString(line) {
				t.Fatalf("line %d is numbered %d: %q", expectedNumber, n, line)
			}
			joined.WriteString(line)
		}
		if newlineStripper.Replace(joined.String()) != newlineStripper.Replace(text) {
			t.Error("expected the concatenated lines to equal the text")
		}
	})
}
