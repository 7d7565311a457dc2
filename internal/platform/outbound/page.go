package outbound

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// maxPageBytes bounds a return URL, which may have to fit in a cookie.
const maxPageBytes = 1000

// IsPage reports whether text is a safe same-origin redirect target. API routes are excluded, since some of them redirect.
func IsPage(text string) bool {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxPageBytes || !strings.HasPrefix(text, "/") || strings.HasPrefix(text, "//") {
		return false
	}
	isUnsafe := func(r rune) bool { return r == '\\' || !unicode.IsPrint(r) }
	clean := path.Clean(u.Path)
	firstSegment, _, _ := strings.Cut(clean[1:], "/")
	return !strings.ContainsFunc(text+u.Path, isUnsafe) && !strings.Contains(text, " ") &&
		(u.Path == clean || u.Path == clean+"/") && u.Path != "//" && !slices.Contains([]string{"v1", "api", "connect"}, firstSegment)
}
