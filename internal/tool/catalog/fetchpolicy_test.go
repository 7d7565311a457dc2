package catalog

import (
	"testing"

	"roost/internal/tool"
)

func TestClassifyURL(t *testing.T) {
	policy := FetchPolicy{
		Hosts: []string{"*.docs.test", "secure.test:443"},
		GetExposure: func() tool.Exposure {
			return tool.Exposure{Private: true, UserTexts: []string{"Read Acme.test and https://a.test/東京?q=é#top."}}
		},
	}
	for text, expected := range map[string]fetchDecision{
		"https://acme.test/":                           fetchAllowed,
		"\thttps://ACME.test":                          fetchAllowed,
		"https://a.test/%E6%9D%B1%E4%BA%AC?q=%C3%A9":   fetchAllowed,
		"https://a.test/東京?q=é#top":                    fetchAllowed,
		"https://a.test/東京?q=é#secret":                 fetchNeedsApproval,
		"https://acme.test:90/":                        fetchNeedsApproval,
		"https://secret.acme.test/":                    fetchNeedsApproval,
		"http://go.docs.test/any":                      fetchWithinHosts,
		"https://secure.test/any":                      fetchWithinHosts,
		"http://secure.test/any":                       fetchNeedsApproval,
		"https://go.docs.test@other.test/":             fetchNeedsApproval,
		"https://go.docs.test.other.test/go.docs.test": fetchNeedsApproval,
	} {
		target, err := parseFetchURL(text)
		if err != nil {
			t.Fatal(err)
		}
		if decision := policy.classifyURL(target); decision != expected {
			t.Errorf("classifyURL(%q) = %d, expected %d", text, decision, expected)
		}
	}
}

func TestParseFetchURLEscapesInvisibleCharacters(t *testing.T) {
	target, err := parseFetchURL("https://a.test/\u202e?q=\u202e x#\u202e")
	if expected := "https://a.test/%E2%80%AE?q=%E2%80%AE%20x#%E2%80%AE"; err != nil || target.String() != expected {
		t.Errorf("got %v, %v; expected %s", target, err, expected)
	}
}

func TestEchoesQuery(t *testing.T) {
	for _, c := range []struct {
		link, query string
		expected    bool
	}{
		{"https://acme.test/pricing", "acme pricing", false},
		{"https://acme.test/", "site:acme.test pricing", false},
		{"https://video.test/watch?v=a1b2", "a video of acme", false},
		{"http://other.test/SALARY-90000", "open other.test/salary-90000", true},
		{"https://salary-90000.other.test/", "salary-90000.other.test", true},
		{"https://other.test/search?q=pay+SALARY%2D90000", "SALARY-90000 is it", true},
	} {
		link, err := parseFetchURL(c.link)
		if err != nil {
			t.Fatal(err)
		}
		if echoesQuery(link, c.query) != c.expected {
			t.Errorf("echoesQuery(%q, %q): expected %t", c.link, c.query, c.expected)
		}
	}
}
