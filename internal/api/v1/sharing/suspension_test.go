package sharing_test

import (
	"os"
	"strings"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
)

const suspended = `"suspended":true`

// replaceDirectory removes directory from the "team" drive on disk, and writes a private file at the same path.
func (f shareFixture) replaceDirectory(directory string) {
	f.t.Helper()
	requireNoError(f.t, os.RemoveAll(f.Path("drives/team", directory)))
	f.WriteOnDisk("team", "team/desk/salaries.csv", "PRIVATE")
}

// copyDrives gives every directory in the drives a new inode, as a restore or a copy to another disk does.
func (f shareFixture) copyDrives() {
	f.t.Helper()
	previous := f.Path("previous")
	requireNoError(f.t, os.Rename(f.Path("drives"), previous))
	requireNoError(f.t, os.CopyFS(f.Path("drives"), os.DirFS(previous)))
	requireNoError(f.t, os.RemoveAll(previous))
}

// shareNestedDirectory offers team/desk to two users, of whom the first accepts. It returns both share IDs.
func (f shareFixture) shareNestedDirectory() (ada, bo recipient, acceptedID, pendingID string) {
	f.t.Helper()
	f.PutFile("team", "team/desk/public.txt", "PUBLIC")
	ada, bo = f.newRecipient("ada"), f.newRecipient("bo")
	acceptedID, pendingID = f.createShare("team/desk", ada.email), f.createShare("team/desk", bo.email)
	ada.acceptShare(acceptedID, "desk")
	return ada, bo, acceptedID, pendingID
}

func TestReplacingADirectorySuspendsItsSharesUntilResumed(t *testing.T) {
	for name, replace := range map[string]func(f shareFixture){
		"recreated at once": func(f shareFixture) { f.replaceDirectory("team/desk") },
		"parent recreated":  func(f shareFixture) { f.replaceDirectory("team") },
		"drive recreated":   func(f shareFixture) { f.replaceDirectory(".") },
		"while stopped":     func(f shareFixture) { f.Restart(func() { f.replaceDirectory("team/desk") }) },
		"before a copy to another disk": func(f shareFixture) {
			f.Restart(func() { f.replaceDirectory("team/desk"); f.copyDrives() })
		},
		"moved onto its path": func(f shareFixture) {
			f.PutFile("team", "private/salaries.csv", "PRIVATE")
			requireNoError(f.t, os.RemoveAll(f.Path("drives/team/team/desk")))
			f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"private","to":"team/desk"}`).Expect(200)
		},
		"replaced by a link": func(f shareFixture) {
			f.PutFile("team", "team/private/salaries.csv", "PRIVATE")
			requireNoError(f.t, os.RemoveAll(f.Path("drives/team/team/desk")))
			requireNoError(f.t, os.Symlink("private", f.Path("drives/team/team/desk")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newShareFixture(t)
			ada, bo, acceptedID, pendingID := f.shareNestedDirectory()
			replace(f)

			bo.Do("GET /v1/share-requests/"+pendingID+"/preview", "").ExpectAbsent("salaries").Expect(409, "suspended")
			bo.postAccept(pendingID, "desk").Expect(409, "suspended")
			bo.Do("GET /v1/share-requests", "").Expect(200).ExpectAbsent(pendingID)
			ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, "origin_suspended")
			f.Do("GET "+workspacePath+"/shares", "").Expect(200, suspended)
			f.Do("GET "+workspacePath+"/followers?path=team/desk", "").Expect(200, `"followers":[]`)

			// Resuming one share, and updating its replica, leaves the other suspended.
			f.Do("POST "+workspacePath+"/shares/"+pendingID+"/resume", "").Expect(200).ExpectAbsent(suspended)
			bo.acceptShare(pendingID, "desk")
			f.WriteOnDisk("team", "team/desk/later.txt", "LATER")
			bo.waitForBody(bo.ws+"/files/desk/later.txt", "LATER")
			ada.Do("GET "+ada.ws+"/files/desk/salaries.csv", "").Expect(404)
			ada.Do("GET "+ada.ws+"/files/desk/public.txt", "").Expect(200, "PUBLIC")

			f.Do("POST "+workspacePath+"/shares/"+acceptedID+"/resume", "").Expect(200)
			ada.waitForBody(ada.ws+"/files/desk/later.txt", "LATER")
			ada.waitForBody(ada.ws+"/replicas", `"state":"active"`)
		})
	}
}

func TestAMissingDirectoryStaysSuspendedWhenItReturns(t *testing.T) {
	f := newShareFixture(t)
	viewer, ada := f.NewMember("team", "viewer@example.com", account.Viewer), f.newRecipient("ada")
	id := f.createShare("desk", ada.email)
	resume := "POST " + workspacePath + "/shares/" + id + "/resume"
	requireNoError(f.t, os.Rename(f.Path("drives/team/desk"), f.Path("drives/team/away")))
	f.WaitForText("GET "+workspacePath+"/shares", suspended)
	f.Do(resume, "").Expect(409, "missing")

	requireNoError(f.t, os.Rename(f.Path("drives/team/away"), f.Path("drives/team/desk")))
	ada.postAccept(id, "desk").Expect(409, "suspended")
	viewer.Do(resume, "").Expect(403)
	ada.Do("POST "+ada.ws+"/shares/"+id+"/resume", "").Expect(404)
	f.Do(resume, "").Expect(200)
	f.Do(resume, "").Expect(200)
	ada.acceptShare(id, "desk")
	for _, action := range []string{"share.suspended", "share.resumed"} {
		if count := strings.Count(f.Do("GET "+workspacePath+"/audit", "").Expect(200).Body, action); count != 1 {
			t.Errorf("got %d audit entries for %s, expected 1", count, action)
		}
	}
}

func TestSharesStayActiveWhileTheirDirectoryIsTheSame(t *testing.T) {
	for name, change := range map[string]func(f shareFixture){
		"every file replaced": func(f shareFixture) {
			requireNoError(f.t, os.Remove(f.Path("drives/team/team/desk/public.txt")))
			f.WriteOnDisk("team", "team/desk/other.txt", "OTHER")
		},
		"moved through the API": func(f shareFixture) {
			for range 10 {
				f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"team","to":"moved"}`).Expect(200)
				f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"moved","to":"team"}`).Expect(200)
			}
		},
		"parent rolled back": func(f shareFixture) {
			f.Do("POST "+workspacePath+"/agents", `{"path":"team","slug":"parent"}`).Expect(201)
			f.Do("GET "+workspacePath+"/share-preview?path=team", "").Expect(200) // records revision 1
			f.PutFile("team", "team/desk/other.txt", "OTHER")
			f.Do("DELETE "+workspacePath+"/files/team/desk/public.txt", "").Expect(200)
			f.Do("POST "+workspacePath+"/agents/parent/revisions/1/rollback", "").Expect(200)
		},
		"copied to another disk": func(f shareFixture) { f.Restart(f.copyDrives) },
		"upgraded": func(f shareFixture) {
			f.Restart(func() {
				database, err := db.Open(f.t.Context(), db.Config{Dir: f.Path(), URL: f.Settings.Storage.DatabaseURL}, schema.Migrations)
				requireNoError(f.t, err)
				_, err = database.Exec(f.t.Context(), `UPDATE anchors SET directory_id = '', volume_id = ''`)
				requireNoError(f.t, err)
				requireNoError(f.t, database.Close())
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newShareFixture(t)
			ada, bo, _, pendingID := f.shareNestedDirectory()
			change(f)
			bo.acceptShare(pendingID, "desk")
			f.WriteOnDisk("team", "team/desk/later.txt", "LATER")
			ada.waitForBody(ada.ws+"/files/desk/later.txt", "LATER")
			f.Do("GET "+workspacePath+"/shares", "").Expect(200).ExpectAbsent(suspended)

			f.replaceDirectory("team/desk")
			ada.waitForBody(ada.ws+"/replicas", "origin_suspended")
		})
	}
}

func TestDeletingASharedAgentsDirectoryRevokesItsShares(t *testing.T) {
	f := newShareFixture(t)
	ada, bo := f.newRecipient("ada"), f.newRecipient("bo")
	ada.acceptShare(f.createShare("desk", ada.email), "desk")
	pendingID := f.createShare("desk", bo.email)
	f.PutFile("team", "private/salaries.csv", "PRIVATE")
	f.Do("DELETE "+workspacePath+"/files/desk", "").Expect(200)
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"private","to":"desk"}`).Expect(200)

	bo.Do("GET /v1/share-requests/"+pendingID+"/preview", "").Expect(404)
	f.Do("GET "+workspacePath+"/shares", "").Expect(200, `"items":[]`)
	f.Do("POST "+workspacePath+"/shares/"+pendingID+"/resume", "").Expect(404)
	ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, `"orphaned":true`, "origin_deleted")
}

func TestRemovingAMemberRevokesTheSharesToTheirPersonalWorkspace(t *testing.T) {
	f := newShareFixture(t)
	f.PutFile("team", "papers/a.txt", "A paper.")
	ada, bo := f.newRecipient("ada"), f.newRecipient("bo")
	f.Do("POST "+workspacePath+"/members", `{"email":"ada@example.com","role":"editor"}`).Expect(201)
	acceptedID, pendingID, otherID := f.createShare("desk", ada.email), f.createShare("papers", ada.email), f.createShare("desk", bo.email)
	ada.acceptShare(acceptedID, "desk")
	bo.acceptShare(otherID, "desk")
	ada.Do("DELETE "+workspacePath+"/members/me", "").Expect(200)

	f.Do("GET "+workspacePath+"/shares", "").Expect(200, otherID).ExpectAbsent(acceptedID).ExpectAbsent(pendingID)
	ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, `"orphaned":true`, "revoked")
	f.WriteOnDisk("team", "desk/later.txt", "LATER")
	bo.waitForBody(bo.ws+"/files/desk/later.txt", "LATER")
	ada.Do("GET "+ada.ws+"/files/desk/later.txt", "").Expect(404)
}
