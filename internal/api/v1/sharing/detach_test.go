package sharing_test

import (
	"os"
	"testing"
)

func TestDetachRestoresFilesDeletedOnDisk(t *testing.T) {
	f := newShareFixture(t)
	f.PutFile("team", "desk/papers/a.txt", "A paper.")
	f.PutFile("team", "desk/notes.txt", "Theirs.")
	ada := f.newRecipient("ada")
	replica := ada.acceptShare(f.createShare("desk", ada.email), "desk")
	requireNoError(f.t, os.Remove(f.Path("drives", ada.Workspace, "desk/AGENTS.md")))
	requireNoError(f.t, os.RemoveAll(f.Path("drives", ada.Workspace, "desk/papers")))
	requireNoError(f.t, os.WriteFile(f.Path("drives", ada.Workspace, "desk/notes.txt"), []byte("Hers."), 0o644))

	ada.Do("POST "+replica+"/detach", "").Expect(200)
	for name, text := range map[string]string{"AGENTS.md": "FIRST-PROMPT", "papers/a.txt": "A paper.", "notes.txt": "Hers."} {
		ada.Do("GET "+ada.ws+"/files/desk/"+name, "").Expect(200, text)
	}
}
