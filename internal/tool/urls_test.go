package tool

import (
	"slices"
	"testing"
)

func TestFindURLs(t *testing.T) {
	for _, c := range []struct {
		text, url string
		expected  bool
	}{
		{"See https://a.test/x?y=1.", "https://a.test/x?y=1", true},
		{"(see https://a.test/Go_(game)).", "https://a.test/Go_(game)", true},
		{"[https://a.test/x](https://a.test/y)", "https://a.test/y", true},
		{"**<https://a.test/x>**", "https://a.test/x", true},
		{"Research acme.test, please", "https://acme.test", true},
		{"请看https://a.test/x然后总结。", "https://a.test/x", true},
		{"https://a.test/wiki/東京。", "https://a.test/wiki/東京", true},
		{"https://a.test/wiki/東京", "https://a.test/wiki/", false},
		{"https://a.test/x/y", "https://a.test/x", false},
		{"https://a.test.b.test", "https://a.test", false},
		{"https://a.test/?next=https://b.test/", "https://b.test/", false},
	} {
		if urls := FindURLs(c.text); slices.Contains(urls, c.url) != c.expected {
			t.Errorf("FindURLs(%q) = %q; contains %q: expected %t", c.text, urls, c.url, c.expected)
		}
	}
}
