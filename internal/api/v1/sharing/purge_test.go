package sharing_test

import "testing"

func TestUpdateDiffOmitsPurgedContent(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	for name, text := range map[string]string{"gone.txt": "SECRET-ONE", "edited.txt": "SECRET-TWO", "old.txt": "HARMLESS"} {
		f.PutFile("team", "desk/"+name, text)
	}
	update := ada.acceptShare(f.createShare("desk", ada.email), "desk") + "/update"
	f.Do("DELETE "+workspacePath+"/files/desk/gone.txt", "").Expect(200)
	f.Do("DELETE "+workspacePath+"/files/desk/old.txt", "").Expect(200)
	f.PutFile("team", "desk/edited.txt", "CLEANED")
	ada.waitForBody(update, "+CLEANED")
	ada.Do("GET "+update, "").Expect(200, "-SECRET-ONE", "-SECRET-TWO")

	for _, name := range []string{"gone.txt", "edited.txt"} {
		f.Do("POST "+workspacePath+"/agents/desk/revisions/purge", `{"path":"`+name+`"}`).Expect(200)
	}
	ada.Do("GET "+update, "").Expect(200, `"omitted":"purged"`, "+CLEANED", "-HARMLESS").ExpectAbsent("SECRET")
}
