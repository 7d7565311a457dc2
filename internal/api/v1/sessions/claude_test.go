package sessions_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

func TestMCPFileServersRunAndStoreTheirApprovals(t *testing.T) {
	crm := mcptest.New(t, mcptest.Options{Key: "default-key"})
	legacyServer := sdk.NewServer(&sdk.Implementation{Name: "legacy"}, nil)
	legacyServer.AddTool(&sdk.Tool{Name: "ping", InputSchema: object{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return mcptest.NewTextResult("over SSE"), nil
		})
	legacy := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return legacyServer }, nil))
	t.Cleanup(legacy.Close)
	f := newToolFixture(t, servertest.WithAllowedHosts(crm.Host, legacy.Listener.Addr().String()))
	f.writeOnDisk("sales/.mcp.json", fmt.Sprintf(`{"mcpServers": {"legacy": {"type": "sse", "url": %q},
		"crm": {"type": "http", "url": %q, "headers": {"Authorization": "Bearer ${CRM_KEY:-default-key}"}}}}`, legacy.URL, crm.URL))

	f.expectResult(f.runTurn("Ping.", newCall("legacy__ping", nil)), "over SSE")
	turn := f.runTurn("Erase.", newCall("crm__erase", nil))
	f.expectResult(postAndWait(f.Client, sessionsPath+"/"+turn.SessionID+"/answer", object{"approve": true, "alwaysAllow": true}), "Erased.")
	f.Do("GET "+workspacePath+"/files/sales/.mcp.json", "").Expect(200, `"approvedTools": ["erase"]`, "${CRM_KEY:-default-key}")
	f.expectResult(f.runTurn("Again.", newCall("crm__erase", nil)), "Erased.")

	f.expectResult(f.runTurn("Echo.", newCall("crm__echo", object{"message": "key default-key"})), "Echo: key ***")
	f.runTurn("Read.", newCall("read_file", object{"path": ".mcp.json"}))
	f.assertContains(string(f.getLastModelRequest().Raw), "CRM_KEY", false)
	f.Do("PUT "+workspacePath+"/agents/sales/secrets/CRM_KEY", `{"value":"another-key"}`).Expect(204)
	f.Do(crmTools, "").Expect(502, "401")
}

func TestWritingClaudeFilesNeedsApproval(t *testing.T) {
	f := newToolFixture(t)
	f.writeOnDisk("sales/.claude/CLAUDE.md", "@../docs/rules.md")
	for _, name := range []string{"CLAUDE.md", "other/.claude/CLAUDE.md", ".claude/skills/a/SKILL.md", ".claude/settings.json", "docs/rules.md"} {
		turn := f.runTurn("Write.", newCall("write_file", object{"path": name, "content": "text"}))
		f.expectApproval(turn, "decides how an agent behaves")
		f.sendAnswer(turn, false)
	}
	f.runTurn("Write.", newCall("write_file", object{"path": ".mcp.json", "content": "{}"}))
	f.Do("GET "+workspacePath+"/files/sales/.mcp.json", "").Expect(404)
}
