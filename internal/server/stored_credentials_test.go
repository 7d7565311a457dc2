package server_test

import (
	"os"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

// In the archive, revision 1 of team/desk contains prod.env and .aws/credentials. Ada's replica follows it, and Bob's is paused.
func TestCredentialFilesInStoredRevisionsAreWithheld(t *testing.T) {
	directory, _ := unpackArchive(t, "testdata/shared-credentials.zip")
	s := startInDirectory(t, directory)
	for _, workspace := range []string{"ada", "bob"} {
		polltest.WaitUntil(t, "the credential files are deleted from the replica of "+workspace, func() ([]os.DirEntry, bool) {
			entries, _ := os.ReadDir(s.Path("drives", workspace, "desk"))
			return entries, len(entries) == 1 && entries[0].Name() == "AGENTS.md"
		})
	}

	const revisions = teamPrefix + "/agents/desk/revisions"
	viewer := s.NewMember("team", "viewer@example.com", account.Viewer)
	viewer.Do("GET "+revisions, "").Expect(200, "AGENTS.md").ExpectAbsent("prod.env")
	viewer.Do("GET "+revisions+"/1/diff", "").Expect(200, "PROMPT").ExpectAbsent("OLD-SECRET")
	viewer.Do("GET "+revisions+"/1/files/prod.env", "").Expect(403)
	s.Do("GET "+revisions+"/1/files/prod.env", "").Expect(200, "OLD-SECRET")

	s.Do("PUT "+teamPrefix+"/files/desk/prod.env", "NEW-SECRET").Expect(200)
	s.Do("POST "+revisions+"/1/rollback", "").Expect(200)
	s.Do("GET "+teamPrefix+"/files/desk/prod.env", "").Expect(200, "NEW-SECRET")
	s.Do("POST "+revisions+"/purge", `{"path":"prod.env"}`).Expect(200, `"revisions":1`)
	s.Do("GET "+revisions+"/1/files/prod.env", "").Expect(404)
}

func TestAppsCannotAccessCredentialFiles(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	s.Do("PUT "+teamPrefix+"/files/desk/prod.env", "SECRET").Expect(201)
	s.Do("POST "+teamPrefix+"/agents", `{"path":"desk","slug":"desk",
		"apps":[{"path":"desk/board","slug":"board","command":"true","apiScopes":["files:read","files:write","agents"]}]}`).Expect(201)
	app := s.AsApp("team", "board")
	app.Do("GET "+teamPrefix+"/files/desk/prod.env", "").Expect(403, "credential")
	app.Do("GET "+teamPrefix+"/agents/desk/secrets", "").Expect(403)
	for _, action := range []string{"copy", "move"} {
		app.Do("POST "+teamPrefix+"/file-actions", `{"action":"`+action+`","from":"desk/prod.env","to":"desk/notes.txt"}`).Expect(403, "credential")
	}
	s.WriteOnDisk("team", "desk/CLAUDE.md", "@docs/rules.md")
	for _, name := range []string{".mcp.json", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/skills/a/SKILL.md", "docs/rules.md"} {
		app.Do("PUT "+teamPrefix+"/files/desk/"+name, "text").Expect(403)
	}
	app.Do("PUT "+teamPrefix+"/files/desk/docs/other.md", "text").Expect(201)
}
