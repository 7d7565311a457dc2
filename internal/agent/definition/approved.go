package definition

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"roost/internal/platform/apperr"
)

// ApproveTool adds toolName to the approvedTools of the MCP server serverName. It does not write into c's existing maps
// or slices, which a cache may share.
func (c *Config) ApproveTool(serverName, toolName string) error {
	server, found := c.MCPServers[serverName]
	if !found {
		return apperr.Conflict.New("This agent's agent.json no longer has the MCP server %.80q.", serverName)
	}
	if !slices.Contains(server.ApprovedTools, toolName) {
		server.ApprovedTools = append(slices.Clip(server.ApprovedTools), toolName)
		c.MCPServers = maps.Clone(c.MCPServers)
		c.MCPServers[serverName] = server
	}
	return nil
}

// ApproveToolInText is Config.ApproveTool for the content of agent.json or .mcp.json. It returns UTF-8, and preserves the order and
// formatting of everything but that server's approvedTools.
func ApproveToolInText(data []byte, serverName, toolName string) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var file struct {
		Servers map[string]struct {
			ApprovedTools []string `json:"approvedTools"`
		} `json:"mcpServers"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, apperr.Conflict.New("This agent's configuration is malformed: %w", err)
	}
	config := Config{MCPServers: map[string]MCPServer{}}
	for name, server := range file.Servers {
		config.MCPServers[name] = MCPServer{ApprovedTools: server.ApprovedTools}
	}
	if err := config.ApproveTool(serverName, toolName); err != nil {
		return nil, err
	}
	list, err := json.Marshal(config.MCPServers[serverName].ApprovedTools, jsontext.SpaceAfterComma(true))
	if err != nil {
		return nil, err
	}

	const whitespace = " \t\r\n"
	serverKey := jsontext.Pointer("/mcpServers").AppendToken(serverName)
	serverKeyEnd, listKeyEnd := findKeyOffset(data, serverKey), findKeyOffset(data, serverKey+"/approvedTools")
	if listKeyEnd == serverKeyEnd { // no such key: insert it before the server's first key, with that key's indentation
		start := int(serverKeyEnd) + bytes.IndexByte(data[serverKeyEnd:], '{') + 1
		end := len(data) - len(bytes.TrimLeft(data[start:], whitespace))
		return slices.Concat(data[:end], []byte(`"approvedTools": `), list, []byte(","), data[start:]), nil
	}
	start := len(data) - len(bytes.TrimLeft(data[listKeyEnd:], whitespace+":"))
	oldList, err := jsontext.NewDecoder(bytes.NewReader(data[start:])).ReadValue()
	return slices.Concat(data[:start], list, data[start+len(oldList):]), err
}

// MCPTool identifies a tool of an MCP server.
type MCPTool struct {
	Server string `json:"server" doc:"The server's name in agent.json."`
	Name   string `json:"name" doc:"The tool's name on that server."`
}
