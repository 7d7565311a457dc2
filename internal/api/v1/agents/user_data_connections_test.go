package agents_test

import (
	"testing"

	"roost/internal/auth/account"
	"roost/internal/tool/mcp/mcptest"
)

func TestUserDataExportAndPurgeIncludeConnections(t *testing.T) {
	f := newOAuthFixture(t, mcptest.OAuthOptions{})
	ada := f.NewMember("team", "ada@example.com", account.Viewer)
	f.getRedirect(ada.Client, f.authorizeAtProvider(ada.Client, "ada"))
	f.getRedirect(f.Client, f.authorizeAtProvider(f.Client, "admin"))
	const notesMemoryPath, rootMemoryPath, noConnections = "/v1/ws/team/agents/notes/memory", "/v1/ws/team/agents/root/memory", `"connections":[]`

	exported := ada.Do("GET "+notesMemoryPath+"/export", "").Expect(200, `"integration":"notes"`).ExpectAbsent("hush")
	for _, token := range f.provider.ListValidTokens() {
		exported.ExpectAbsent(token)
	}
	ada.Do("GET "+rootMemoryPath+"/export", "").Expect(200, noConnections)
	ada.Do("DELETE "+rootMemoryPath, "").Expect(204)
	key := ada.NewKey("team", account.ScopeMemory, account.ScopeSessions, account.ScopeIntegrations)
	key.Do("GET "+notesMemoryPath+"/export", "").Expect(200, noConnections)
	key.Do("DELETE "+notesMemoryPath, "").Expect(204)
	ada.NewPersonalKey("team", account.ScopeMemory, account.ScopeSessions).Do("DELETE "+notesMemoryPath, "").Expect(403, "integrations")
	sendPrompt(ada.Client).Expect(200, "Echo: hi")

	ada.Do("DELETE "+notesMemoryPath, "").Expect(204)
	ada.Do("GET /v1/connections", "").Expect(200, `"items":[]`)
	sendPrompt(f.Client).Expect(200, "Echo: hi")
	if remaining := f.provider.ListValidTokens(); len(remaining) != 2 {
		t.Errorf("the provider has %d valid tokens, expected only the administrator's two", len(remaining))
	}
}
