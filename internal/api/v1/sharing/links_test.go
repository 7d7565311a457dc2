package sharing_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// linkPrompt replaces the AGENTS.md of the agent "desk" with a link to target.
func (f shareFixture) linkPrompt(target string) {
	requireNoError(f.t, os.Symlink(target, f.Path("drives/team/link")))
	requireNoError(f.t, os.Rename(f.Path("drives/team/link"), f.Path("drives/team/desk/AGENTS.md")))
}

func TestLinkedPromptIsSharedAndZipped(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	f.WriteOnDisk("team", "desk/CLAUDE.md", "FIRST")
	f.linkPrompt("CLAUDE.md")
	f.Do("GET "+workspacePath+"/share-preview?path=desk", "").Expect(200, `"heldBackCount":0`)
	ada.acceptShare(f.createShare("desk", ada.email), "desk")
	getPrefix := "GET /v1/ws/" + ada.Workspace
	ada.Do(getPrefix+"/files/desk/AGENTS.md", "").Expect(200, "FIRST")
	f.WriteOnDisk("team", "desk/CLAUDE.md", "SECOND")
	ada.WaitForText(getPrefix+"/files/desk/AGENTS.md", "SECOND")

	body := f.Do("GET "+workspacePath+"/zip?path=desk", "").Expect(200).Body
	archive, err := zip.NewReader(strings.NewReader(body), int64(len(body)))
	requireNoError(f.t, err)
	if prompt, err := fs.ReadFile(archive, "AGENTS.md"); string(prompt) != "SECOND" {
		t.Errorf("AGENTS.md in the zip is %q (%v), expected SECOND", prompt, err)
	}

	f.WriteOnDisk("team", "desk/.env", "SECRET")
	f.WriteOnDisk("team", "outside.md", "SECRET")
	for _, target := range []string{".env", "../outside.md"} {
		f.linkPrompt(target)
		ada.WaitForText(getPrefix+"/replicas", "origin_broken")
		f.Do("GET "+workspacePath+"/share-preview?path=desk", "").Expect(409, "is a link")
		ada.Do(getPrefix+"/files/desk/AGENTS.md", "").Expect(200, "SECOND")
	}
}

func TestRollbackRestoresLinkedPrompt(t *testing.T) {
	f := newShareFixture(t)
	recordRevision := func() (rollback string) {
		var page struct{ Items []struct{ ETag string } }
		f.Do("GET "+workspacePath+"/agents/desk/revisions", "").Expect(200).Decode(&page)
		return "POST " + workspacePath + "/agents/desk/revisions/" + page.Items[0].ETag + "/rollback"
	}
	f.WriteOnDisk("team", "desk/AGENTS.md", "FIRST")
	toRegularFile := recordRevision()
	f.WriteOnDisk("team", "desk/CLAUDE.md", "FIRST")
	f.linkPrompt("CLAUDE.md")
	toLink := recordRevision()

	f.WriteOnDisk("team", "desk/CLAUDE.md", "SECOND")
	f.Do(toLink, "").Expect(200)
	requireNoError(f.t, os.Remove(f.Path("drives/team/desk/CLAUDE.md")))
	f.Do(toLink, "").Expect(200)
	if target, err := os.Readlink(f.Path("drives/team/desk/AGENTS.md")); target != "CLAUDE.md" {
		t.Errorf("AGENTS.md links to %q (%v), expected CLAUDE.md", target, err)
	}
	f.Do("GET "+workspacePath+"/files/desk/AGENTS.md", "").Expect(200, "FIRST")

	f.Do(toRegularFile, "").Expect(200)
	f.Do("GET "+workspacePath+"/files/desk/CLAUDE.md", "").Expect(404)
	f.Do("GET "+workspacePath+"/files/desk/AGENTS.md", "").Expect(200, "FIRST")
}
