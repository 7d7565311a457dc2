package catalog

import (
	"strings"
	"testing"

	"golang.org/x/net/html"

	"roost/internal/platform/outbound"
)

func FuzzWebResults(f *testing.F) {
	f.Add(`<div class="result"><a class="result__a" href="/l/?uddg=https%3A%2F%2Fa.example%2F">A<br>b</a><p class="result__snippet">c`)
	f.Fuzz(func(t *testing.T, source string) {
		page, err := html.Parse(strings.NewReader(source))
		if err != nil {
			return
		}
		results, _ := parseWebResults(page)
		for _, result := range results {
			lines := strings.Split(result, "\n")
			if _, err := outbound.ParseURL(lines[1]); err != nil || len(lines) != 3 {
				t.Errorf("%q is not a title, a link and a snippet", result)
			}
		}
	})
}
