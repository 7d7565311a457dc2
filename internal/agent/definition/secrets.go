package definition

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const secretNamePattern = `[A-Za-z_][A-Za-z0-9_]{0,63}`

// secretReferenceRegexp matches ${secrets.NAME} and ${secrets.NAME:-default}.
var secretReferenceRegexp = regexp.MustCompile(`\$\{secrets\.(` + secretNamePattern + `)(:-[^}]*)?\}`)

// SecretUse is one destination to which agent.json sends a secret.
type SecretUse struct {
	Name string // of the secret
	// Destination is what a stored value is bound to: an origin, or "command:" and a digest of a stdio server's settings.
	Destination string
	Description string // the destination, for the editor who enters the value
	HasDefault  bool   // every reference has a default, so the secret needs no value
}

// ListSecretUses returns every use of a secret in c, in a deterministic order. A field that accepts secrets is added here.
func (c Config) ListSecretUses() (uses []SecretUse) {
	for _, name := range slices.Sorted(maps.Keys(c.MCPServers)) {
		for _, use := range c.MCPServers[name].ListSecretUses() {
			if !slices.Contains(uses, use) {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

// ListSecretUses returns one use for each secret that the server's headers or env reference, sorted by name.
func (s MCPServer) ListSecretUses() (uses []SecretUse) {
	templates := s.Headers
	if s.IsStdio() {
		templates = s.Env
	}
	names := map[string]bool{} // true if the secret is required
	for _, template := range templates {
		for _, match := range secretReferenceRegexp.FindAllStringSubmatch(template, -1) {
			names[match[1]] = names[match[1]] || match[2] == ""
		}
	}
	use := SecretUse{Destination: s.Origin(), Description: s.Origin()}
	if s.IsStdio() {
		// fmt prints a map in key order. Stored secrets depend on this encoding.
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Command, s.Args, s.Env, slices.Sorted(slices.Values(s.Hosts))))
		use.Destination, use.Description = fmt.Sprintf("command:%x", digest[:16]), s.FormatCommandLine()
		if len(s.Hosts) > 0 {
			use.Description += " (hosts: " + strings.Join(s.Hosts, ", ") + ")"
		}
	}
	for _, use.Name = range slices.Sorted(maps.Keys(names)) {
		use.HasDefault = !names[use.Name]
		uses = append(uses, use)
	}
	return uses
}

// ExpandSecrets replaces each ${secrets.NAME} in template with values[NAME], or with its default if that is empty, in one pass.
func ExpandSecrets(template string, values map[string]string) string {
	return secretReferenceRegexp.ReplaceAllStringFunc(template, func(reference string) string {
		match := secretReferenceRegexp.FindStringSubmatch(reference)
		return cmp.Or(values[match[1]], strings.TrimPrefix(match[2], ":-"))
	})
}

// mentionsSecret reports whether text contains a secret reference, well-formed or not.
func mentionsSecret(text string) bool { return strings.Contains(text, "${secrets.") }

func hasMalformedSecretReference(template string) bool {
	return mentionsSecret(secretReferenceRegexp.ReplaceAllLiteralString(template, " "))
}
