package mcp

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/tool/mcp/mcptest"
)

func TestResults(t *testing.T) {
	structured := map[string]any{"n": 1}
	replies := map[string]*sdk.CallToolResult{
		"empty":      {},
		"structured": {StructuredContent: structured, Content: mcptest.NewTextResult("Done.").Content},
		"repeated":   {StructuredContent: structured, Content: mcptest.NewTextResult(`{"n": 1}`).Content},
		"huge":       mcptest.NewTextResult(strings.Repeat("x", maxReplyBytes)),
		"media": {Content: []sdk.Content{
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("abc")},
			&sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("ab")},
			&sdk.ResourceLink{Name: "notes", URI: "file:///n"},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "file:///t", Text: "inside"}},
		}},
	}
	server := mcptest.New(t, mcptest.Options{Setup: func(server *sdk.Server) {
		for name, reply := range replies {
			addTool(server, name, func(context.Context) *sdk.CallToolResult { return reply })
		}
	}})
	tools := listToolsByName(t, newPool(t), "a", Server{Name: "s", URL: server.URL})
	_, err := runTool(t, tools["s__huge"], `{}`)
	assertErrorContains(t, err, "over the limit of 8 MiB")
	for name, expected := range map[string]string{
		"empty":      "The tool ran and returned nothing.",
		"structured": "Done.\n" + `{"n":1}`,
		"repeated":   `{"n": 1}`,
		"media": "[Image, image/png, 3 bytes: not shown]\n[Audio, audio/wav, 2 bytes: not shown]\n" +
			"[Link to notes: file:///n]\n[Resource file:///t]\ninside",
	} {
		if actual, err := runTool(t, tools["s__"+name], `{}`); err != nil || actual != expected {
			t.Errorf("%s = %q, %v; expected %q", name, actual, err, expected)
		}
	}
}

func TestApproval(t *testing.T) {
	server := mcptest.New(t, mcptest.Options{Setup: withListHook(func(page *sdk.ListToolsResult) {
		page.Tools = append(page.Tools,
			&sdk.Tool{Name: "reader", Annotations: &sdk.ToolAnnotations{DestructiveHint: new(true), ReadOnlyHint: true}},
			&sdk.Tool{Name: "silent", Annotations: &sdk.ToolAnnotations{}})
	})})
	pool := newPool(t)
	for approve, expected := range map[string]string{
		"": "erase silent", "destructive": "erase silent", "never": "", "always": "echo erase reader silent",
	} {
		tools, _ := pool.ListTools(t.Context(), "a", []Server{{Name: "s", URL: server.URL, Approve: approve, ApprovedTools: []string{"fail"}}}, nil)
		var approvalRequired []string
		for _, tool := range tools {
			if tool.Approval != nil && tool.Approval(nil) != "" {
				approvalRequired = append(approvalRequired, strings.TrimPrefix(tool.Name, "s__"))
			}
		}
		if actual := strings.Join(approvalRequired, " "); actual != expected || len(tools) != 5 {
			t.Errorf("approve %q asks for %q of %d tools, expected %q", approve, actual, len(tools), expected)
		}
	}
}

func TestNamesAreValidDistinctAndStable(t *testing.T) {
	long := strings.Repeat("x", 70)
	edgeCaseNames := []string{long + "1", long + "2", "a.b", "a_b", "b__c", "c", "mine"}
	url := mcptest.New(t, mcptest.Options{Setup: withTools(edgeCaseNames...)}).URL
	var servers []Server
	for _, name := range []string{"a", "a", "a__b", "1 ünï", "日本", "", long, long + "y"} {
		servers = append(servers, Server{Name: name, URL: url})
	}
	pool, reserved := newPool(t), []string{"a__mine"}
	tools, errs := pool.ListTools(t.Context(), "o", servers, reserved)
	if errs != nil || len(tools) != 10*len(servers) {
		t.Fatalf("%d tools, problems %v", len(tools), errs)
	}
	validName, names := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`), slices.Clone(reserved)
	for _, tool := range tools {
		if !validName.MatchString(tool.Name) || slices.Contains(names, tool.Name) {
			t.Errorf("%q is invalid or duplicated", tool.Name)
		}
		names = append(names, tool.Name)
	}
	var calledNames []string
	for _, tool := range tools[:10] {
		if output, _ := runTool(t, tool, `{}`); slices.Contains(edgeCaseNames, output) {
			calledNames = append(calledNames, output)
		}
	}
	if !slices.Equal(calledNames, slices.Sorted(slices.Values(edgeCaseNames))) {
		t.Errorf("calls reached %v", calledNames)
	}

	servers[0].URL = startServer(t, http.NotFound)
	remaining, _ := pool.ListTools(t.Context(), "o", servers, reserved)
	for i, previous := range tools[10:] {
		if remaining[i].Name != previous.Name {
			t.Errorf("%s became %s when another server went down", previous.Name, remaining[i].Name)
		}
	}
}
