package sharing_test

import (
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/server/servertest"
)

func movePath(c apitest.Client, ws, from, to string) apitest.Reply {
	return c.Do("POST "+ws+"/file-actions", servertest.JSON(object{"action": "move", "from": from, "to": to}))
}

func TestLocalFilesAreExcludedAtAnySharedPath(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	f.PutFile("team", "desk/.agents/memories/hours.md", "Nine to five.")
	f.PutFile("team", "desk/.agents/local/private.md", "PRIVATE")
	f.Do("GET "+workspacePath+"/share-preview?path=desk/.agents", "").Expect(200, "hours.md").ExpectAbsent("private.md")
	ada.acceptShare(f.createShare("desk/.agents", ada.email), "theirs")
	ada.Do("GET "+ada.ws+"/files/theirs/local/private.md", "").Expect(404)
	f.Do("GET "+workspacePath+"/followers?path=desk/.agents/local", "").Expect(200, `"followers":[]`)

	f.PutFile("team", "papers/a.txt", "A paper.")
	ada.acceptShare(f.createShare("papers", ada.email), "papers")
	movePath(f.Client, workspacePath, "papers", "other/.agents").Expect(200)
	f.PutFile("team", "other/.agents/local/private.md", "PRIVATE")
	f.PutFile("team", "other/.agents/b.txt", "LATER")
	ada.waitForBody(ada.ws+"/files/papers/b.txt", "LATER")
	ada.Do("GET "+ada.ws+"/files/papers/local/private.md", "").Expect(404)

	movePath(f.Client, workspacePath, "other/.agents", "third/.agents/local").Expect(200)
	f.PutFile("team", "third/.agents/local/c.txt", "PRIVATE")
	ada.waitForBody(ada.ws+"/replicas", "origin_broken")
	ada.Do("GET "+ada.ws+"/files/papers/c.txt", "").Expect(404)
}

func TestAReplicaCannotBecomeAnotherAgentsSkillsOrDocuments(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	ada.Do("POST "+ada.ws+"/agents", `{"path":"own","slug":"own"}`).Expect(201)
	share := f.createShare("desk", ada.email)
	reservedPaths := []string{".agents", "knowledge", "own/.agents", "own/.agents/skills/x", "own/Knowledge", "own/knowledge/deep/x"}
	for _, path := range reservedPaths {
		ada.postAccept(share, path).Expect(400, "skills, memories or documents")
		ada.Do("POST "+ada.ws+"/marketplace/subscriptions", servertest.JSON(object{"listingId": "official-code-reviewer", "path": path})).
			Expect(400, "skills, memories or documents")
	}

	ada.acceptShare(share, "plain/knowledge") // plain is not an agent
	for _, path := range reservedPaths {
		movePath(ada.Client, ada.ws, "plain/knowledge", path).Expect(400, "skills, memories or documents")
		movePath(ada.Client, ada.ws, "plain", path).Expect(400, "skills, memories or documents")
	}
	movePath(ada.Client, ada.ws, "plain", "own/plain").Expect(200)
}
