package definition

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// mcpFile is .mcp.json, in which Claude Code declares a project's MCP servers.
type mcpFile struct {
	Servers map[string]mcpFileServer `json:"mcpServers"`
}

// mcpFileServer accepts every key of MCPServer, so that settings such as approvedTools can be stored with the server.
type mcpFileServer struct {
	MCPServer
	Type     string        `json:"type"`
	Disabled bool          `json:"disabled"`
	Timeout  int           `json:"timeout"` // in milliseconds
	OAuth    *mcpFileOAuth `json:"oauth"`
}

type mcpFileOAuth struct {
	OAuth
	Scopes scopeList `json:"scopes"`
}

// scopeList is an array of scopes, or one space-separated string.
type scopeList []string

// UnmarshalJSON implements json.Unmarshaler.
func (l *scopeList) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*l = strings.Fields(text)
		return nil
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// variablePattern matches ${NAME} and ${NAME:-default}.
var variablePattern = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// readMCPFile sets the agent's MCP servers from .mcp.json. A server that Roost cannot use is omitted, with a warning.
func (r *reader) readMCPFile(root dir) {
	info, err := fs.Lstat(root.statFS, MCPFile)
	if err != nil {
		r.reportError(MCPFile, err)
		return
	}
	text := []byte(r.readFile(root, MCPFile, info, nil).text)
	var file mcpFile
	if len(text) == 0 {
		return
	} else if err := json.Unmarshal(text, &file); err != nil {
		r.reportError(MCPFile, newJSONDiagnostic(MCPFile, text, err))
		return
	}
	r.mcpFileText, r.Config.MCPServers = text, map[string]MCPServer{}
	warningCount := 0
	warn := func(key jsontext.Pointer, message string) {
		if warningCount++; warningCount <= maxUnknownKeys { // each one decodes text again
			r.Diagnostics = append(r.Diagnostics, Problem{MCPFile, getLineNumber(text, findKeyOffset(text, key)), fmt.Sprintf("%q %s", formatDottedKey(key), message), true})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		entry, pointer := file.Servers[name], jsontext.Pointer("/mcpServers").AppendToken(name)
		if entry.Disabled {
			continue
		}
		server, invalid := entry.convertServer(pointer)
		if invalid = cmp.Or(invalid, server.validateServer(pointer)); invalid != nil {
			warn(invalid.Key, invalid.Reason+"; the server is not used")
			continue
		}
		r.Config.MCPServers[name], r.UsesMCPFile = server, true
	}
}

// convertServer maps the variables in headers and env to the agent's secrets. Elsewhere a secret is not allowed, so a variable
// becomes its default. It never reads the process's environment.
func (s mcpFileServer) convertServer(pointer jsontext.Pointer) (server MCPServer, invalid *InvalidValue) {
	applyDefaults := func(key jsontext.Pointer, value string) string {
		return variablePattern.ReplaceAllStringFunc(value, func(reference string) string {
			match := variablePattern.FindStringSubmatch(reference)
			if match[1] == "CLAUDE_PROJECT_DIR" {
				return "."
			} else if match[2] == "" {
				invalid = cmp.Or(invalid, &InvalidValue{pointer + key, fmt.Sprintf(
					`needs a default, as in ${%s:-value}, since only "headers" and "env" can reference a secret`, match[1])})
			}
			return strings.TrimPrefix(match[2], ":-")
		})
	}
	server = s.MCPServer
	server.URL, server.Command = applyDefaults("/url", s.URL), applyDefaults("/command", s.Command)
	for i, arg := range s.Args {
		server.Args[i] = applyDefaults(jsontext.Pointer(fmt.Sprint("/args/", i)), arg)
	}
	for _, values := range []map[string]string{server.Headers, server.Env} {
		for name, value := range values {
			values[name] = variablePattern.ReplaceAllString(strings.ReplaceAll(value, "${CLAUDE_PROJECT_DIR}", "."), "$${secrets.$1$2}")
		}
	}
	server.Timeout = (min(s.Timeout, maxTimeout*1000) + 999) / 1000
	if s.OAuth != nil {
		server.OAuth = &s.OAuth.OAuth
		server.OAuth.Scopes = s.OAuth.Scopes
	}
	return server, cmp.Or(checkEnum(pointer+"/type", s.Type, []string{"http", "streamable-http", "sse", "stdio"}), invalid)
}
