package mcp

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzToolNames(f *testing.F) {
	f.Add("crm", "crm", "find", "find")
	f.Add("9 é__x", "", "a.b", strings.Repeat("a", 70))
	validName := regexp.MustCompile(`^[a-zA-Z][\w-]{0,63}$`)
	f.Fuzz(func(t *testing.T, server1, server2, tool1, tool2 string) {
		n, seen := newNameAllocator(nil), map[string]bool{}
		for _, server := range []string{server1, server2} {
			prefix := n.allocatePrefix(server)
			for _, tool := range []string{tool1, tool2} {
				name := n.allocateToolName(prefix, tool)
				if actualPrefix, _, _ := strings.Cut(name, "__"); actualPrefix != prefix || seen[name] || !validName.MatchString(name) {
					t.Errorf("%q of %q is named %q, after %v", tool, server, name, seen)
				}
				seen[name] = true
			}
		}
	})
}
