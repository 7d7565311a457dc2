package agent_test

import (
	"io/fs"
	"strings"
	"testing"

	"roost/internal/agent"
	"roost/internal/platform/apperr"
)

func FuzzCleanPath(f *testing.F) {
	for _, seed := range []string{"", "a//b/./c/", "a/../b", "/a", "é\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, err := agent.CleanPath(text)
		if err != nil {
			if apperr.KindOf(err) != apperr.Invalid {
				t.Fatal(err)
			}
			return
		}
		if recleaned, _ := agent.CleanPath(name); recleaned != name || !fs.ValidPath(name) || strings.Contains(name, "\x00") {
			t.Errorf("%q became %q, and then %q", text, name, recleaned)
		}
	})
}
