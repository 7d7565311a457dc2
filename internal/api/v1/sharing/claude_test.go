package sharing_test

import (
	"testing"

	"roost/internal/auth/account"
)

func TestClaudeCodeDirectoryIsSharedWithoutCredentialFiles(t *testing.T) {
	f := newShareFixture(t)
	f.WriteOnDisk("team", "code/CLAUDE.md", "@rules.md")
	f.WriteOnDisk("team", "code/rules.md", "IMPORTED-RULE")
	f.WriteOnDisk("team", "code/.claude/skills/refund/SKILL.md", "---\nname: refund\ndescription: SKILL-DESCRIPTION\n---\n")
	privateFiles := []string{".mcp.json", "CLAUDE.local.md", ".claude/settings.local.json"}
	for _, name := range privateFiles { // the server never runs, and nothing marks its path as a token
		f.WriteOnDisk("team", "code/"+name, `{"mcpServers": {"crm": {"url": "https://crm.example.com/hush/mcp"}}}`)
	}
	f.Do("POST "+workspacePath+"/agents", `{"path":"code","slug":"code"}`).Expect(201)

	ada := f.newRecipient("ada")
	share := f.createShare("code", ada.email)
	ada.Do("GET /v1/share-requests/"+share+"/preview", "").Expect(200).ExpectAbsent("crm.example.com").ExpectAbsent("CLAUDE.local.md")
	ada.acceptShare(share, "code")
	ada.Do("GET "+ada.ws+"/agents/code/resolved", "").Expect(200, `"mcpServers":[]`)
	ada.Do("POST "+ada.ws+"/agents/code/sessions/default/messages/wait", `{"prompt":"Hi"}`).
		Expect(200, "IMPORTED-RULE", "SKILL-DESCRIPTION").ExpectAbsent("/hush/")

	viewer := f.NewMember("team", "viewer@example.com", account.Viewer)
	viewer.Do("GET "+workspacePath+"/agents/code/resolved", "").Expect(200, "crm.example.com").ExpectAbsent("/hush/")
	for _, name := range privateFiles {
		viewer.Do("GET "+workspacePath+"/files/code/"+name, "").Expect(403)
	}
	if names := f.FindFilesContaining("/hush/"); len(names) != len(privateFiles) {
		t.Errorf("expected the token only in the origin's files, got %q", names)
	}
}
