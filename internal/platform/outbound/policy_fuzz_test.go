package outbound

import (
	"net/netip"
	"strings"
	"testing"
)

func FuzzAllowedHost(f *testing.F) {
	for _, seed := range []string{"CRM.example.:080", "[::ffff:10.0.0.1]:1", "[fe80::1%eth0]:1", "a:0"} {
		f.Add(seed)
	}
	private := netip.MustParseAddrPort("10.9.8.7:65535")
	f.Fuzz(func(t *testing.T, target string) {
		if (addressPolicy{}).isAllowed(target, private) {
			t.Errorf("%q is permitted with no entry", target)
		}
		if canonicalizeHostPort(target) == "" || target != strings.TrimSpace(target) { // an entry is trimmed
			return
		}
		if r, err := parsePolicy([]string{target}); err == nil && !r.isAllowed(target, private) {
			t.Errorf("the entry %q does not permit itself", target)
		}
	})
}
