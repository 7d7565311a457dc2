package sharing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestOfferIsVisibleOnlyToRecipientEmail(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	getNormalizedOffer := func(email string) string {
		var reply struct{ Share object }
		f.postShare("desk", email).Expect(201).Decode(&reply)
		for _, field := range []string{"id", "toEmail", "createdAt"} {
			delete(reply.Share, field)
		}
		return servertest.JSON(reply.Share)
	}
	if known, unknown := getNormalizedOffer(ada.email), getNormalizedOffer("bo@example.com"); known != unknown {
		t.Errorf("the response reveals whether the account exists: %s and %s", known, unknown)
	}
	share := f.createShare("desk", "bo@example.com")
	if repeated := f.createShare("desk/", " Bo@Example.com"); repeated != share {
		t.Errorf("a repeated offer returned %s, expected %s", repeated, share)
	}
	var page struct{ NextCursor string }
	f.Do("GET "+workspacePath+"/shares?path=desk&limit=1", "").Expect(200, ada.email).ExpectAbsent(share).Decode(&page)
	f.Do("GET "+workspacePath+"/shares?cursor="+page.NextCursor, "").Expect(200, share).ExpectAbsent(ada.email)
	f.Do("GET "+workspacePath+"/shares?path=other", "").Expect(200, `"items":[]`)

	request := "/v1/share-requests/" + share
	ada.Do("GET /v1/share-requests", "").Expect(200).ExpectAbsent(share)
	ada.Do("GET "+request+"/preview", "").Expect(404)
	ada.Do("POST "+request+"/decline", "").Expect(404)
	ada.postAccept(share, "desk").Expect(404)
	ada.Do("DELETE "+ada.ws+"/shares/"+share, "").Expect(404)
	ada.Do("GET "+ada.ws+"/shares", "").Expect(200, `"items":[]`)

	bo := f.newRecipient("bo")
	bo.Do("GET /v1/share-requests", "").Expect(200, share, `"name":"Desk"`, `"from":{"email":`)
	bo.Do("POST "+request+"/decline", "").Expect(200)
	bo.Do("GET /v1/share-requests", "").Expect(200, `"items":[]`)
	bo.postAccept(share, "desk").Expect(409, "answered")
	f.Do("GET "+workspacePath+"/shares", "").Expect(200, `"state":"declined"`)

	share = f.createShare("desk", bo.email)
	f.Do("DELETE "+workspacePath+"/shares/"+share, "").Expect(200)
	f.Do("DELETE "+workspacePath+"/shares/"+share, "").Expect(200)
	bo.postAccept(share, "desk").Expect(404)
	bo.Do("GET /v1/share-requests/"+share+"/preview", "").Expect(404)
	f.Do("GET "+workspacePath+"/shares", "").Expect(200).ExpectAbsent(bo.email)
}

func TestOffersSurviveDeactivationAndAreNotTransferred(t *testing.T) {
	f := newShareFixture(t)
	ada, bo := f.NewMember("team", "ada@example.com", account.Editor), f.newRecipient("bo")
	ada.Do("POST /v1/workspaces", `{"slug":"alone"}`).Expect(201)
	var outgoing struct{ Share struct{ ID string } }
	ada.Do("POST "+workspacePath+"/shares", `{"path":"desk","toEmail":"bo@example.com"}`).Expect(201).Decode(&outgoing)
	incomingID, userRequest := f.createShare("desk", "ada@example.com"), fmt.Sprint("POST /v1/users/", ada.ID)

	f.Do(userRequest+"/deactivate", "").Expect(200)
	f.Do(userRequest+"/handover", `{"to":"bo@example.com"}`).Expect(200, `"alone"`)
	ada.Do("GET /v1/share-requests/"+incomingID+"/preview", "").Expect(401)
	bo.Do("GET /v1/share-requests", "").Expect(200, outgoing.Share.ID).ExpectAbsent(incomingID)
	bo.postAccept(incomingID, "desk").Expect(404)
	f.Do("DELETE "+workspacePath+"/shares/"+outgoing.Share.ID, "").Expect(200)
	bo.postAccept(outgoing.Share.ID, "desk").Expect(404)

	f.Do(userRequest+"/reactivate", "").Expect(200)
	servertest.SignIn(t, f.Anonymous, "ada@example.com").Do("GET /v1/share-requests", "").Expect(200, incomingID)
}

func TestInvalidOffersAreRejected(t *testing.T) {
	f := newShareFixture(t)
	const toEmail = "ada@example.com"
	var identity struct{ User struct{ Email string } }
	f.Do("GET /v1/whoami", "").Expect(200).Decode(&identity)
	f.postShare("desk", strings.ToUpper(identity.User.Email)).Expect(400, "your own address")
	f.postShare("desk", "Ada <ada@example.com>").Expect(400, "toEmail")
	f.WriteOnDisk("team", "desk/.agents/local/own.md", "x")
	requireNoError(f.t, os.Symlink("desk", f.Path("drives/team/link")))
	for _, path := range []string{"", ".", "../admin", "desk/AGENTS.md", "desk/.agents/local", "desk/.git", "link"} {
		f.postShare(path, toEmail).Expect(400)
	}
	f.postShare("nowhere", toEmail).Expect(404, "nowhere")
	f.WriteOnDisk("team", "desk/agent.json", "{")
	f.postShare("desk", toEmail).Expect(409, "agent.json")
	f.Do("GET "+workspacePath+"/shares", "").Expect(200, `"items":[]`)
}

func TestRejectedAcceptanceHasNoSideEffects(t *testing.T) {
	f := newShareFixture(t, func(c *server.Settings) { c.Limits.MaxAgents = 1 })
	ada := f.newRecipient("ada")
	share := f.createShare("desk", ada.email)
	ada.Do("PUT "+ada.ws+"/files/taken/mine.txt", "MINE").Expect(201)
	ada.postAccept(share, "taken").Expect(409, "taken")
	for _, path := range []string{"", ".", "../team/x", "taken/mine.txt/x", ".git/x"} {
		ada.postAccept(share, path).Expect(400)
	}
	inTeam := ada
	inTeam.wsID = getWorkspaceID(f.User, "team")
	inTeam.postAccept(share, "copy").Expect(404, "toWorkspaceId")
	f.Do("POST "+workspacePath+"/members", servertest.JSON(object{"email": ada.email, "role": account.Viewer})).Expect(201)
	inTeam.postAccept(share, "copy").Expect(403, "editor")

	ada.Do("POST "+ada.ws+"/agents", `{"path":"taken","slug":"own"}`).Expect(201)
	if reply := ada.postAccept(share, "desk"); reply.Status/100 != 4 || !strings.Contains(reply.Body, "ROOST_MAX_AGENTS") {
		t.Errorf("at the agent limit: got %+v", reply)
	}
	ada.Do("DELETE "+ada.ws+"/agents/own", "").Expect(200)
	var preview struct{ ETag string }
	ada.Do("GET /v1/share-requests/"+share+"/preview", "").Expect(200).Decode(&preview)
	conditional := ada
	conditional.Client = ada.WithHeader("If-Match", preview.ETag)
	f.WriteOnDisk("team", "desk/agent.json", `{"tools":["calculator"]}`)
	conditional.postAccept(share, "desk").Expect(412, "changed")
	f.WriteOnDisk("team", "desk/agent.json", "{")
	ada.postAccept(share, "desk").Expect(409, "agent.json")
	ada.Do("GET "+ada.ws+"/files/desk?list=1", "").Expect(404)
	ada.Do("GET "+ada.ws+"/files/taken/mine.txt", "").Expect(200, "MINE")
	ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, `"items":[]`)

	requireNoError(f.t, os.Remove(f.Path("drives/team/desk/agent.json")))
	conditional.acceptShare(share, "desk")
	ada.Do("POST "+ada.ws+"/shares", `{"path":"desk","toEmail":"bo@example.com"}`).Expect(409, "onward")
}

func TestConcurrentAcceptAndRevokeLeaveNoFollower(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	share := f.createShare("desk", ada.email)
	var replies [2]apitest.Reply
	var wg sync.WaitGroup
	wg.Go(func() { replies[0] = ada.postAccept(share, "one") })
	wg.Go(func() { replies[1] = ada.postAccept(share, "two") })
	wg.Wait()
	if replies[0].Status+replies[1].Status != 200+409 {
		t.Fatalf("expected exactly one successful acceptance, got %+v", replies)
	}
	if entries, _ := filepath.Glob(f.Path("drives", ada.Workspace, "*", "AGENTS.md")); len(entries) != 1 {
		t.Errorf("the drive contains %v", entries)
	}

	bo := f.newRecipient("bo")
	share = f.createShare("desk", bo.email)
	wg.Go(func() { bo.postAccept(share, "desk") })
	f.Do("DELETE "+workspacePath+"/shares/"+share, "").Expect(200)
	wg.Wait()
	f.Do("GET "+workspacePath+"/followers?path=desk", "").Expect(200, ada.email).ExpectAbsent(bo.email)
}

func TestRevokeShareAndDeleteOrDetachReplica(t *testing.T) {
	f := newShareFixture(t)
	ada, bo := f.newRecipient("ada"), f.newRecipient("bo")
	share := f.createShare("desk", ada.email)
	adaReplica, boReplica := ada.acceptShare(share, "desk"), bo.acceptShare(f.createShare("desk", bo.email), "desk")

	f.Do("DELETE "+workspacePath+"/shares/"+share, "").Expect(200)
	ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, `"orphaned":true`, `"lastErrorCode":"revoked"`, `"from":{"email":`)
	ada.Do("GET "+ada.ws+"/agents", "").Expect(200, `"anchorState":"orphaned"`)
	f.PutFile("team", "desk/AGENTS.md", "SECOND-PROMPT")
	bo.waitForBody(bo.ws+"/files/desk/AGENTS.md", "SECOND-PROMPT")
	ada.sendMessage("Hello").Expect(200, "FIRST-PROMPT")
	ada.Do("PUT "+ada.ws+"/files/desk/own.txt", "x").Expect(409)
	ada.Do("POST "+adaReplica+"/detach", "").Expect(200, `"state":"detached"`)
	ada.Do("PUT "+ada.ws+"/files/desk/own.txt", "x").Expect(201)
	ada.Do("DELETE "+adaReplica, "").Expect(409, "no longer a replica")
	ada.Do("GET "+ada.ws+"/replicas", "").Expect(200, `"items":[]`)

	bo.Do("DELETE "+boReplica, "").Expect(200)
	bo.Do("GET "+bo.ws+"/files/desk/AGENTS.md", "").Expect(404)
	f.Do("GET "+workspacePath+"/shares", "").Expect(200, `"state":"left"`)
	f.Do("GET "+workspacePath+"/followers?path=desk", "").Expect(200, `"followers":[]`)

	share = f.createShare("desk", bo.email)
	boReplica = bo.acceptShare(share, "desk")
	f.Do("DELETE "+workspacePath+"/shares/"+share, "").Expect(200)
	bo.Do("DELETE "+boReplica, "").Expect(200)
	bo.Do("GET "+bo.ws+"/agents/desk/resolved", "").Expect(404)
}

func TestOfferedNonAgentDirectoryKeepsAnchor(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	f.WriteOnDisk("team", "papers/a.txt", "PAPER")
	f.Do("GET "+workspacePath+"/share-preview?path=papers", "").Expect(200, `"agents":[]`)
	var anchors struct{ Items []struct{ ID string } }
	f.Do("GET "+workspacePath+"/anchors", "").Expect(200, "papers").Decode(&anchors)

	share := f.createShare("papers", ada.email)
	f.Do("GET "+workspacePath+"/anchors", "").Expect(200, `"items":[]`)
	f.Do("DELETE "+workspacePath+"/anchors/"+anchors.Items[0].ID, "").Expect(404)
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"papers","to":"archive"}`).Expect(200)
	f.Do("GET "+workspacePath+"/shares", "").Expect(200, `"path":"archive"`)
	ada.acceptShare(share, "papers")
	ada.Do("GET "+ada.ws+"/files/papers/a.txt", "").Expect(200, "PAPER")
}

func TestPendingOffersAreLimited(t *testing.T) {
	f := newShareFixture(t, func(c *server.Settings) { c.Market.MaxPendingShares = 1 })
	ada := f.newRecipient("ada")
	f.WriteOnDisk("team", "notes/a.md", "A.")
	first := f.createShare("desk", ada.email)
	f.createShare("desk", ada.email)
	f.postShare("notes", ada.email).Expect(429, "ROOST_MAX_PENDING_SHARES")
	f.createShare("notes", "other@example.com")
	ada.acceptShare(first, "desk")
	f.createShare("notes", ada.email)
}
