package mcp

import (
	"fmt"
	"hash/crc32"
	"strings"
)

const (
	maxNameBytes   = 64
	maxPrefixBytes = 24
)

// nameAllocator gives each tool a name of the form server__tool that every provider accepts. Prefixes are unique and never
// contain "__", so one server's tools cannot collide with or rename another's.
type nameAllocator struct{ prefixes, names map[string]bool }

func newNameAllocator(reserved []string) nameAllocator {
	n := nameAllocator{map[string]bool{}, map[string]bool{}}
	for _, name := range reserved {
		n.names[name] = true
	}
	return n
}

func (n nameAllocator) allocatePrefix(server string) string {
	base := strings.Join(strings.FieldsFunc(server, func(r rune) bool { return r == '_' || !isAllowedRune(r) }), "_")
	if base == "" || base[0] == '-' || ('0' <= base[0] && base[0] <= '9') {
		base = "mcp_" + base
	}
	base = strings.TrimRight(base[:min(len(base), maxPrefixBytes)], "_")
	prefix := base
	for i := 2; n.prefixes[prefix]; i++ {
		prefix = fmt.Sprintf("%s_%d", base, i)
	}
	n.prefixes[prefix] = true
	return prefix
}

// allocateToolName returns prefix__remoteName if that is valid and unused. Otherwise the name ends in a checksum of
// remoteName, so that it does not depend on the other tools.
func (n nameAllocator) allocateToolName(prefix, remoteName string) string {
	sanitized := strings.Map(func(r rune) rune {
		if isAllowedRune(r) {
			return r
		}
		return '_'
	}, remoteName)
	base := prefix + "__" + sanitized
	name, isValid := base, sanitized == remoteName && len(base) <= maxNameBytes
	for checksum := crc32.ChecksumIEEE([]byte(remoteName)); !isValid || n.names[name]; checksum++ {
		suffix := fmt.Sprintf("_%08x", checksum)
		name, isValid = base[:min(len(base), maxNameBytes-len(suffix))]+suffix, true
	}
	n.names[name] = true
	return name
}

func isAllowedRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}
