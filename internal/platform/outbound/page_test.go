package outbound

import (
	"net/url"
	"strings"
	"testing"
)

var (
	pages    = []string{"/", "/connections", "/invite#roost_i_X", "/w/team/s/1?tab=a%2Fb#end", "/w/team/", "/w/t/drive/caf%C3%A9%20menu"}
	notPages = []string{
		"", "w/team", "//x.example", "///x.example", `/\x.example`, "/%5Cx.example", "/%2Fx.example", "/\t/x.example", "/a\r\nb", "/%0A",
		"/\x00", "/\x7f", "/\u2028", " /", "https://x.example", "javascript:alert(1)", "/.//x.example", "/a/..//x.example", "/%2F", "/%zz",
		"/v1/ws/team/apps/a/launch", "/w/../v1/whoami", "/%76%31/whoami", "/connect/T", "/" + strings.Repeat("a", maxPageBytes),
	}
)

func FuzzRedirectsStayInside(f *testing.F) {
	for expected, texts := range map[bool][]string{true: pages, false: notPages} {
		for _, text := range texts {
			if f.Add(text); IsPage(text) != expected {
				f.Errorf("IsPage(%q) is %t", text, !expected)
			}
		}
	}
	base := url.URL{Scheme: "https", Host: "roost.example", Path: "/v1/connections/callback"}
	f.Fuzz(func(t *testing.T, text string) {
		if !IsPage(text) {
			return
		}
		// Browsers drop these controls, and read a backslash as a slash.
		target, err := base.Parse(strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(text))
		if err != nil || target.Host != base.Host || strings.HasPrefix(target.Path, "/v1/") {
			t.Errorf("%q resolves to %v: %v", text, target, err)
		}
	})
}
