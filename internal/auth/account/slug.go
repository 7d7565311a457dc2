package account

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"roost/internal/platform/apperr"
)

const maxSlugLength = 40

// RootSlug addresses a workspace's default agent, so nothing else may have it.
const RootSlug = "root"

// GenerateSlug returns the slug candidate number attempt for text: "hr-helper", "hr-helper-2". It is lower-case kebab,
// never RootSlug, and made from fallback if text has no Latin letter or digit.
func GenerateSlug(text, fallback string, attempt int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) { // an accent
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
	words := strings.FieldsFunc(text, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	slug, suffix := cmp.Or(strings.Join(words, "-"), fallback), ""
	if attempt > 1 || slug == RootSlug {
		suffix = "-" + strconv.Itoa(max(attempt, 2))
	}
	return strings.TrimRight(slug[:min(len(slug), maxSlugLength-len(suffix))], "-") + suffix
}

// ValidateSlug rejects a slug that GenerateSlug would not produce.
func ValidateSlug(slug string) error {
	if slug == "" || len(slug) > maxSlugLength || GenerateSlug(slug, "", 1) != slug {
		return apperr.Invalid.New("Field 'slug' must be lower-case letters and digits with single hyphens between, "+
			"at most %d characters, and not '%s'.", maxSlugLength, RootSlug)
	}
	return nil
}
