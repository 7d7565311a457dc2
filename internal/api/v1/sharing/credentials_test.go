package sharing_test

import (
	"os"
	"testing"

	"roost/internal/auth/account"
)

func TestCredentialFilesAreExcludedFromShares(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	excluded := []string{"#.env#", "prod.env", ".npmrc", ".netrc", ".aws/credentials", ".ssh/id_ed25519", "policy.md~", ".venv/x.py"}
	included := []string{".env.example", "environment.md", "id_ed25519.pub", "Roadmap.key"}
	for _, name := range append(excluded, included...) {
		f.WriteOnDisk("team", "desk/"+name, "content")
	}
	requireNoError(f.t, os.Symlink("prod.env", f.Path("drives/team/desk/link")))

	share := f.createShare("desk", ada.email)
	ada.Do("GET /v1/share-requests/"+share+"/preview", "").Expect(200, included...).ExpectAbsent("prod.env")
	ada.acceptShare(share, "desk")
	for _, name := range excluded {
		if _, err := os.Lstat(f.Path("drives", ada.Workspace, "desk", name)); !os.IsNotExist(err) {
			t.Errorf("%s is in the replica: %v", name, err)
		}
	}
	f.Do("GET "+workspacePath+"/share-preview?path=desk", "").Expect(200, `"fileCount":5`, `"heldBackCount":9`,
		`{"path":"prod.env","reason":"credential"}`, `{"path":".ssh","reason":"credential"}`, `{"path":"link","reason":"link"}`,
		`{"path":"policy.md~","reason":"backup"}`, `{"path":".venv","reason":"dependency"}`)
}

func TestCredentialFilesReachNeitherModelNorViewer(t *testing.T) {
	f := newShareFixture(t)
	viewer := f.NewMember("team", "viewer@example.com", account.Viewer)
	for _, name := range []string{"knowledge/prod.env", "knowledge/.env", ".agents/local/credentials.json", ".env"} {
		f.WriteOnDisk("team", "desk/"+name, `{"berth code": "SECRET"}`)
	}
	f.WriteOnDisk("team", "desk/knowledge/guide.md", "The berth code is PUBLIC.")
	requireNoError(f.t, os.Symlink(".env", f.Path("drives/team/desk/knowledge/link.md")))
	var turn struct{ SessionID string }
	viewer.Do("POST "+workspacePath+"/agents/desk/sessions/default/messages/wait", `{"prompt":"What is the berth code?"}`).
		Expect(200, "PUBLIC").ExpectAbsent("SECRET").Decode(&turn)

	sources := "GET " + workspacePath + "/agent/sessions/" + turn.SessionID + "/sources/"
	viewer.Do(sources+"guide.md", "").Expect(200, "PUBLIC")
	for _, name := range []string{"prod.env", ".env", "link.md"} {
		viewer.Do(sources+name, "").Expect(404)
	}

	requireNoError(f.t, os.Remove(f.Path("drives/team/desk/AGENTS.md")))
	requireNoError(f.t, os.Symlink(".env", f.Path("drives/team/desk/AGENTS.md")))
	viewer.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(200, "credential file").ExpectAbsent("SECRET")
}

func TestLinkedKnowledgeDirectoryHasDiagnostic(t *testing.T) {
	f := newShareFixture(t)
	f.WriteOnDisk("team", "desk/docs/guide.md", "text")
	requireNoError(f.t, os.Symlink("docs", f.Path("drives/team/desk/knowledge")))
	f.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(200, `"file":"knowledge"`, "is a link")
}
