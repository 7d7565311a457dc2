package outbound

import (
	"net"
	"strings"
	"testing"
)

func FuzzHostPatterns(f *testing.F) {
	for _, seed := range []string{"A.example.:443", "x.b.example:80", "xb.example:80", "[c.example]:8080", "a.example.d.example:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		host, port, _ := net.SplitHostPort(address)
		host = strings.TrimSuffix(strings.ToLower(host), ".")
		for pattern, expected := range map[string]bool{
			"a.example":      host == "a.example",
			"*.b.example":    strings.HasSuffix(host, ".b.example"),
			"c.example:8080": host == "c.example" && port == "8080",
		} {
			if MatchesHost(pattern, address) != expected {
				t.Errorf("%q matches %q: %t", pattern, address, !expected)
			}
		}
	})
}

func TestHostPatterns(t *testing.T) {
	for pair, expected := range map[string]bool{
		"* a.test:1": true, "a.test A.Test.:443": true, "a.test:443 a.test:443": true, "*.a.test b.c.a.test:80": true,
		"a.test:443 a.test:22": false, "a.test b.a.test:80": false, "*.a.test ba.test:80": false, "*.a.test a.test:80": false,
		"a.test a.test.b.test:80": false, "* a.test": false,
	} {
		if pattern, address, _ := strings.Cut(pair, " "); MatchesHost(pattern, address) != expected {
			t.Errorf("%s: expected %v", pair, expected)
		}
	}
}
