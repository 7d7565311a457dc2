package definition

import (
	"regexp"
	"slices"
	"strings"
)

var (
	credentialNamePattern = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|bearer|credential|cookie|session|signature|header`)
	// credentialValuePattern matches a URL with a user or a query, an assignment to a credential's name, and a bearer token.
	credentialValuePattern = regexp.MustCompile(`://[^/\s]*@|://\S*[?#]\S|(?i:` + credentialNamePattern.String() + `)[\w-]*["']?\s*[=:]\s*\S|(?i:bearer) \S`)
	longWordPattern        = regexp.MustCompile(`[A-Za-z0-9]{16,}|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}`)
)

// ListLiteralCredentials returns the literal values in the server's headers, env and args that look like credentials by their
// name or their form, so that they can be redacted from what the server returns.
func (s MCPServer) ListLiteralCredentials() (credentials []string) {
	const minCredentialBytes = 8 // redacting a shorter value, such as "true", would corrupt results
	check := func(name, template string) {
		value := ExpandSecrets(template, nil)
		if credentialNamePattern.MatchString(name) || credentialValuePattern.MatchString(value) || containsRandomWord(value) {
			// The last word omits a scheme or a flag, as in "Bearer x" and "--token=x".
			if word := value[strings.LastIndexAny(strings.TrimRight(value, "="), " =")+1:]; len(word) >= minCredentialBytes {
				credentials = append(credentials, word)
			}
		}
	}
	for _, values := range []map[string]string{s.Headers, s.Env} {
		for name, value := range values {
			check(name, value)
		}
	}
	var flag string
	for _, arg := range s.Args {
		if check(flag, arg); strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		} else {
			flag = ""
		}
	}
	slices.Sort(credentials)
	return credentials
}

// containsRandomWord reports whether text contains a UUID, or a long word with digits or mixed case.
func containsRandomWord(text string) bool {
	return slices.ContainsFunc(longWordPattern.FindAllString(text, -1), func(word string) bool {
		return strings.ContainsAny(word, "0123456789") || word != strings.ToLower(word)
	})
}
