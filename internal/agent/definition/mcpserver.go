package definition

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const maxTimeout = 600 // seconds

// MCPServer is one entry of mcpServers. Its key is stored outside the directory.
type MCPServer struct {
	URL           string            `json:"url,omitempty" jsonschema:"An http or https URL, with no credentials. Not with command."`
	Headers       map[string]string `json:"headers,omitempty" jsonschema:"Sent to the URL's origin. A value may contain ${secrets.NAME}."`
	Command       string            `json:"command,omitempty" jsonschema:"A program to run in the sandbox as a stdio server, such as npx or uvx."`
	Args          []string          `json:"args,omitempty" jsonschema:"The command's arguments."`
	Env           map[string]string `json:"env,omitempty" jsonschema:"The command's environment. A value may contain ${secrets.NAME}."`
	Hosts         []string          `json:"hosts,omitempty" jsonschema:"What the command may reach: example.com, *.example.com, either with a port, or *."`
	IncludeTools  []string          `json:"includeTools,omitempty" jsonschema:"If set, the only tools offered, by their names on the server."`
	ExcludeTools  []string          `json:"excludeTools,omitempty" jsonschema:"Tools that are never offered, by their names on the server."`
	Timeout       int               `json:"timeout,omitzero" jsonschema:"In seconds."`
	Approve       string            `json:"approve,omitempty" jsonschema:"Which calls need a person's approval."`
	ApprovedTools []string          `json:"approvedTools,omitempty" jsonschema:"Tools that run without approval, by their names on the server."`
	OAuth         *OAuth            `json:"oauth,omitzero" jsonschema:"Only for a server whose OAuth can't be worked out from its answers."`
	Unknown       jsontext.Value    `json:",embed"`
}

// OAuth configures how users connect to an MCP server.
type OAuth struct {
	ClientID     string         `json:"clientId,omitempty" jsonschema:"Of a client registered beforehand. The server's key is then its secret."`
	Scopes       []string       `json:"scopes,omitempty" jsonschema:"By default, those that the server asks for."`
	AssumePKCE   bool           `json:"assumePkce,omitzero" jsonschema:"For a provider that supports PKCE with S256 without advertising it."`
	OmitResource bool           `json:"omitResource,omitzero" jsonschema:"For a provider that rejects the resource parameter. Needs scopes."`
	Unknown      jsontext.Value `json:",embed"`
}

// Origin returns the scheme and host of the server's URL, or "" if it has none.
func (s MCPServer) Origin() string {
	u, err := url.Parse(s.URL)
	if err != nil || u.Host == "" {
		return ""
	}
	return strings.ToLower(u.Scheme + "://" + u.Host)
}

// IsStdio reports whether the server is a command instead of a URL.
func (s MCPServer) IsStdio() bool { return s.Command != "" }

// registryHosts has the public registry of each package runner.
var registryHosts = map[string][]string{
	"npx": {"registry.npmjs.org:443"},
	"uvx": {"pypi.org:443", "files.pythonhosted.org:443"},
}

// GetRegistryHosts returns the hosts from which the command downloads its package, or nil if it is not a package runner.
func (s MCPServer) GetRegistryHosts() []string {
	if isAgentPath(s.Command) {
		return nil
	}
	return registryHosts[path.Base(s.Command)]
}

// UsesAgentDirectory reports whether the command runs in the agent's directory. A package runner does so only if an argument
// or a variable names a path there, since files such as .npmrc would otherwise decide which code it runs.
func (s MCPServer) UsesAgentDirectory() bool {
	values := slices.AppendSeq(slices.Clone(s.Args), maps.Values(s.Env))
	return s.IsStdio() && (s.GetRegistryHosts() == nil || slices.ContainsFunc(values, isAgentPath))
}

// RunsPrivilegedCode reports whether the server may run files of the agent's directory with network access or a secret.
func (s MCPServer) RunsPrivilegedCode() bool {
	return s.UsesAgentDirectory() && len(s.Hosts)+len(s.GetRegistryHosts())+len(s.ListSecretUses()) > 0
}

// ListNamedPaths returns the paths, relative to the agent's directory, that the command may open by name: each of its arguments
// and variables, and each word inside them, as in "sh -c 'node server.js'" or "--config=./server.json".
func (s MCPServer) ListNamedPaths() []string {
	isSeparator := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("=:,;&|<>()'\"`", c) }
	var paths []string
	for _, value := range slices.Concat([]string{s.Command}, s.Args, slices.Collect(maps.Values(s.Env))) {
		for _, word := range append(strings.FieldsFunc(value, isSeparator), value) {
			paths = append(paths, path.Clean(strings.TrimPrefix(word, "/agent/")))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

var agentPathRegexp = regexp.MustCompile(`(^|=)(\.|/agent)(/|$)`)

func isAgentPath(value string) bool { return agentPathRegexp.MatchString(value) }

// FormatCommandLine returns the variables, the command and its arguments for display, with secrets unexpanded.
func (s MCPServer) FormatCommandLine() string {
	quote := func(word string) string {
		if word == "" || strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c == '"' || c > '~' }) {
			return fmt.Sprintf("%q", word)
		}
		return word
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		words = append(words, name+"="+quote(s.Env[name]))
	}
	words = append(words, quote(s.Command))
	for _, arg := range s.Args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

func (s MCPServer) validateServer(pointer jsontext.Pointer) *InvalidValue {
	if s.Timeout < 0 || s.Timeout > maxTimeout {
		return &InvalidValue{pointer + "/timeout", fmt.Sprintf("must be from 1 to %d seconds", maxTimeout)}
	}
	validateTransport := s.validateHTTPServer
	if s.IsStdio() {
		validateTransport = s.validateStdioServer
	}
	return cmp.Or(validateTransport(pointer), checkEnum(pointer+"/approve", s.Approve, approvalModes))
}

var (
	headerNameRegexp   = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$") // a token of RFC 9110
	variableNameRegexp = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]*$`)
	// reservedHeaders are set by the HTTP client or by the protocol.
	reservedHeaders = []string{
		"accept", "accept-encoding", "connection", "content-encoding", "content-length", "content-type", "expect", "host", "keep-alive",
		"last-event-id", "mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id", "te", "trailer", "transfer-encoding", "upgrade",
	}
)

const malformedReferenceReason = "must reference a secret as ${secrets.NAME}, where NAME is up to 64 letters, digits and underscores, and starts with no digit"

func (s MCPServer) validateHTTPServer(pointer jsontext.Pointer) *InvalidValue {
	switch u, err := url.Parse(s.URL); {
	case mentionsSecret(s.URL):
		return &InvalidValue{pointer + "/url", `must not reference a secret; use "headers"`}
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return &InvalidValue{pointer + "/url", "must be an http or https URL"}
	case s.OAuth != nil && s.OAuth.OmitResource && len(s.OAuth.Scopes) == 0: // the server could request a token for any API
		return &InvalidValue{pointer + "/oauth/omitResource", "needs oauth.scopes, which then select the API that the token is for"}
	case u.User != nil:
		return &InvalidValue{pointer + "/url", "must not hold a user name or password; set the server's key instead"}
	case len(s.Args)+len(s.Env)+len(s.Hosts) > 0:
		return &InvalidValue{pointer, `must not have "args", "env" or "hosts" without "command"`}
	}
	seenNames := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		key, lowerName := (pointer + "/headers").AppendToken(name), strings.ToLower(name)
		switch value := s.Headers[name]; {
		case !headerNameRegexp.MatchString(name):
			return &InvalidValue{key, "is not a valid HTTP header name"}
		case slices.Contains(reservedHeaders, lowerName):
			return &InvalidValue{key, "is a header that Roost sets itself"}
		case seenNames[lowerName]:
			return &InvalidValue{key, "is a duplicate: header names ignore case"}
		case strings.ContainsFunc(value, unicode.IsControl):
			return &InvalidValue{key, "must be one line, with no control characters"}
		case hasMalformedSecretReference(value):
			return &InvalidValue{key, malformedReferenceReason}
		}
		seenNames[lowerName] = true
	}
	return nil
}

func (s MCPServer) validateStdioServer(pointer jsontext.Pointer) *InvalidValue {
	if s.URL != "" || len(s.Headers) > 0 || s.OAuth != nil {
		return &InvalidValue{pointer, `must not have "url", "headers" or "oauth" together with "command"`}
	}
	if strings.ContainsFunc(s.Command, unicode.IsSpace) && !strings.ContainsRune(strings.Fields(s.Command + " x")[0], '/') {
		return &InvalidValue{pointer + "/command", `must be only the program; put its arguments in "args"`}
	}
	for i, word := range slices.Concat([]string{s.Command}, s.Args) {
		key := pointer + "/command"
		if i > 0 {
			key = (pointer + "/args").AppendToken(fmt.Sprint(i - 1))
		}
		if mentionsSecret(word) {
			return &InvalidValue{key, `must not reference a secret, since process lists show command lines; use "env"`}
		} else if strings.ContainsRune(word, 0) {
			return &InvalidValue{key, "must not contain a NUL character"}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		switch key, value := (pointer + "/env").AppendToken(name), s.Env[name]; {
		case !variableNameRegexp.MatchString(name):
			return &InvalidValue{key, "is not a valid environment variable name"}
		case strings.ContainsRune(value, 0):
			return &InvalidValue{key, "must not contain a NUL character"}
		case hasMalformedSecretReference(value):
			return &InvalidValue{key, malformedReferenceReason}
		}
	}
	return checkHosts(pointer+"/hosts", s.Hosts)
}
