package tool

import (
	"regexp"
	"strings"
)

var (
	// urlPattern matches from a scheme or a domain name up to the first character that prose puts around a URL.
	urlPattern = regexp.MustCompile(`(?i)(?:https?://|(?:[a-z0-9-]+\.)+[a-z]{2,})[^\s\p{Z}<>"` + "`" + `“”«»，。、；：！？（）「」]*`)
	// unspacedSuffix matches prose that follows a URL directly, in a script that has no spaces.
	unspacedSuffix = regexp.MustCompile(`([A-Za-z0-9])[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}].*`)
	schemePrefix   = regexp.MustCompile(`(?i)^https?://`)
)

// FindURLs returns the URLs in text, which is prose or Markdown. One without a scheme gets "https://". Where the end of a
// URL is ambiguous, as before a period, every candidate is returned.
func FindURLs(text string) (urls []string) {
	for _, match := range urlPattern.FindAllString(strings.ReplaceAll(text, "](", " ("), -1) {
		if !schemePrefix.MatchString(match) {
			match = "https://" + match
		}
		urls = append(urls, match)
		for trimmed := strings.TrimRight(match, ".,;:!?'*_)]|"); len(match) > len(trimmed); {
			match = match[:len(match)-1]
			if urls = append(urls, match); len(match)-len(trimmed) > maxTrailingPunctuation {
				break
			}
		}
		if prefix := unspacedSuffix.ReplaceAllString(match, "$1"); prefix != match {
			urls = append(urls, prefix)
		}
	}
	return urls
}

// maxTrailingPunctuation bounds the candidates for one URL.
const maxTrailingPunctuation = 8
