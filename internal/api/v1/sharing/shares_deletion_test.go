package sharing_test

import "testing"

func TestDeletingDirectoryRevokesShares(t *testing.T) {
	for name, deletions := range map[string][]string{
		"agent first":     {"/agents/desk", "/files/desk"},
		"directory first": {"/files/desk", "/agents/desk"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newShareFixture(t)
			f.PutFile("team", "desk/papers/a.txt", "A paper.")
			f.PutFile("team", "desktop/a.txt", "Another folder.")
			ada, bo := f.newRecipient("ada"), f.newRecipient("bo")
			accepted, inner, other := f.createShare("desk", ada.email), f.createShare("desk/papers", bo.email), f.createShare("desktop", bo.email)
			ada.acceptShare(accepted, "desk")
			f.Do("DELETE "+workspacePath+deletions[0], "").Expect(200)
			f.Do("DELETE "+workspacePath+deletions[1], "").Expect(200)

			f.PutFile("team", "desk/papers/diary.txt", "PRIVATE")
			f.Do("GET "+workspacePath+"/shares", "").Expect(200, other).ExpectAbsent(accepted).ExpectAbsent(inner)
			f.Do("GET "+workspacePath+"/followers?path=desk/papers", "").Expect(200, `"followers":[]`)
			bo.Do("GET /v1/share-requests/"+inner+"/preview", "").Expect(404)
			ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, `"orphaned":true`, "origin_deleted")
			ada.Do("GET "+ada.ws+"/files/desk/AGENTS.md", "").Expect(200, "FIRST-PROMPT")
		})
	}
}
