package sharing_test

import (
	"os"
	"strings"
	"testing"

	"roost/internal/agent/definition"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestASubscriptionFollowsUntilItIsDetached(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	id := publisher.publishAgent("{}")
	first := subscriber.installListing("", object{"listingId": id, "name": "My Tutor"})
	assertEqual(t, first.Path+" "+first.AgentName+" "+first.Mode+" "+first.State, "agents/my-tutor My Tutor subscribe active")
	assertEqual(t, first.AcknowledgedEtag, first.AppliedEtag)
	clone := subscriber.installListing("/clone", object{"listingId": id, "path": "copy"})
	assertEqual(t, clone.Mode+" "+clone.State, "clone_once detached")
	subscriber.writeFile("copy/AGENTS.md", "Mine.")

	publisher.writeFile("tutor/agent.json", `{"tools":["weather"]}`)
	second := subscriber.waitForUpdate(first)
	assertEqual(t, second.AcknowledgedEtag+second.AgentName, first.AppliedEtag+"My Tutor")
	subscriptionPath := subscriptionsPath + "/" + first.ID
	subscriber.WithHeader("If-Match", `"`+first.AppliedEtag+`"`).Do("POST "+subscriber.buildURL(subscriptionPath+"/acknowledge"), "").Expect(412)
	subscriber.WithHeader("If-Match", `"`+second.AppliedEtag+`"`).Do("POST "+subscriber.buildURL(subscriptionPath+"/acknowledge"), "").
		Expect(200, `"acknowledgedEtag":"`+second.AppliedEtag)
	publisher.sendPost(subscriptionPath+"/acknowledge", nil).Expect(404)
	publisher.sendDelete(subscriptionPath).Expect(404)

	publisher.writeFile("tutor/agent.json", "{")
	failed := subscriber.waitForSubscription(first.ID, "the failure", func(s subscription) bool { return s.State == "error" })
	assertEqual(t, failed.LastErrorCode+failed.AppliedEtag, "origin_broken"+second.AppliedEtag)
	subscriber.sendDelete(subscriptionPath).Expect(200)
	subscriber.sendGet("/files/agents/my-tutor/agent.json").Expect(200, "weather")
	subscriber.writeFile("agents/my-tutor/AGENTS.md", "Mine too.")
	subscriber.sendGet("/files/copy/agent.json").Expect(200).ExpectAbsent("weather")
}

func TestShareIsNotListedAsSubscription(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	publisher.publishAgent("{}")
	var offered struct{ Share struct{ ID string } }
	publisher.sendPost("/shares", object{"path": "tutor", "toEmail": "buyer@example.com"}).Expect(201).Decode(&offered)
	var identity struct{ Workspaces []struct{ ID string } }
	subscriber.Do("GET /v1/whoami", "").Decode(&identity)
	subscriber.Do("POST /v1/share-requests/"+offered.Share.ID+"/accept",
		servertest.JSON(object{"toWorkspaceId": identity.Workspaces[0].ID, "mountPath": "shared"})).ExpectAbsent(`"error"`)
	var replicas struct{ Items []struct{ ID string } }
	subscriber.sendGet("/replicas").Expect(200).Decode(&replicas)
	assertEqual(t, len(subscriber.listSubscriptions()), 0)
	subscriber.sendDelete(subscriptionsPath + "/" + replicas.Items[0].ID).Expect(404)
}

func TestRejectedInstallHasNoSideEffects(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t, func(c *server.Settings) { c.Limits.MaxAgents = 1 })
	id := publisher.publishAgent("{}")
	expectInstallError := func(status int, code string) {
		t.Helper()
		assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": id, "path": "new"}), status, code)
		assertErrorCode(t, subscriber.sendPost(subscriptionsPath+"/clone", object{"listingId": id, "path": "new"}), status, code)
		subscriber.sendGet("/files/new?list=1").Expect(404)
		assertEqual(t, len(subscriber.listSubscriptions()), 0)
	}
	subscriber.writeFile("agents/tutor/notes.md", "Mine.")
	conflict := subscriber.sendPost(subscriptionsPath, object{"listingId": id}).Expect(409)
	assertEqual(t, strings.TrimSpace(conflict.Body), `{"error":"path_exists","path":"agents/tutor","renameRequired":true}`)
	subscriber.sendGet("/files/agents/tutor/notes.md").Expect(200, "Mine.")
	for _, path := range []string{"../out", "a/../../out", ".git/x", "agents/tutor/notes.md/x", ".", ""} {
		subscriber.sendPost(subscriptionsPath, object{"listingId": id, "path": path}).Expect(400, "invalid_request")
	}
	subscriber.sendPost(subscriptionsPath, object{"listingId": id, "name": "<b>"}).Expect(400, "name")
	subscriber.sendPost(subscriptionsPath, object{"listingId": id, "name": ""}).Expect(400, "name")
	subscriber.sendPost(subscriptionsPath+"/clone", object{"listingId": id}).Expect(400, "path")
	assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": "none"}), 404, "listing_unavailable")

	subscriber.sendPost("/agents", object{"path": "own", "slug": "own"}).Expect(201)
	expectInstallError(409, "agent_limit_exceeded")
	subscriber.sendDelete("/agents/own").Expect(200)

	scratch := subscriber.server.Path("scratch") // the staging directory for installs
	requireNoError(t, os.Rename(scratch, scratch+".away"))
	requireNoError(t, os.WriteFile(scratch, nil, 0o600))
	expectInstallError(500, "install_failed")
	requireNoError(t, os.Remove(scratch))
	requireNoError(t, os.Rename(scratch+".away", scratch))

	publisher.writeFile("tutor/agent.json", "{")
	expectInstallError(404, "listing_unavailable")
	publisher.writeFile("tutor/agent.json", "{}")
	publisher.sendDelete("/agents/tutor").Expect(200)
	expectInstallError(404, "listing_unavailable")
}

func TestMissingBlobsCausePullFailed(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t, func(c *server.Settings) { c.Storage.BlobURL = "" })
	id := publisher.publishAgent("{}")
	publisher.server.Restart(func() { requireNoError(t, os.RemoveAll(publisher.server.Path("blobs", "revisions"))) })
	assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": id}), 500, "pull_failed")
	subscriber.Do("POST /v1/marketplace/"+id+"/try", "").Expect(502)
	subscriber.Do("GET /api/v1/agents/user/", "").Expect(200, `"bots":[]`)
	subscriber.sendPost("/onboarding", object{"duetName": "Robin", "selectedNames": []string{id, "Spec Writer"}}).
		Expect(200, `"failure":{"error":"pull_failed"}`, `"ok":true`, `"pullError":"pull_failed"`)
}

func TestEveryOfficialAgentInstalls(t *testing.T) {
	_, subscriber := newMarketplaceFixture(t)
	for _, l := range subscriber.searchCatalog("") {
		assertEqual(t, subscriber.installListing("", object{"listingId": l.ID}).AgentName, l.AgentName)
	}
	subscriber.sendPost("/agents/support-desk/sessions/default/messages", object{"prompt": "Hello"}).Expect(409, "onboarding_required")
	subscriber.sendGet("/apps").Expect(200, "support-desk-setup")
}

func (c workspaceClient) tryListing(id string) string {
	c.t.Helper()
	var created struct {
		ID string `json:"chatbot_id"`
	}
	c.Do("POST /v1/marketplace/"+id+"/try", "").Expect(201).Decode(&created)
	assertEqual(c.t, c.GetDraftStatus(created.ID).Phase, "ready")
	return created.ID
}

func TestTryListingCreatesDraft(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t, func(c *server.Settings) { c.Limits.MaxDrafts = 2 })
	id := publisher.publishAgent(`{"onboarding":{"kind":"chat"}}`)
	publisher.writeFile("tutor/knowledge/fees.txt", "A lesson costs forty euros.")
	draftID := subscriber.tryListing(id)
	if answer := subscriber.Ask(draftID, "What does a lesson cost?"); !strings.Contains(answer.Output, "forty euros") {
		t.Errorf("the draft answered %q", answer.Output)
	}
	subscriber.sendGet("/agents").Expect(200, `"agents":[]`)
	officialDraftID := subscriber.tryListing("official-support-desk")
	subscriber.Do("POST /v1/marketplace/"+id+"/try", "").Expect(429, "ROOST_MAX_DRAFTS")

	savePrefix := "PUT /api/v1/agents/user/"
	publisher.Do("POST /v1/marketplace/"+id+"/quarantined", `{"quarantined":true}`).Expect(200)
	subscriber.Do(savePrefix+draftID, "").Expect(409, "quarantined")
	publisher.Do("POST /v1/marketplace/"+id+"/quarantined", `{"quarantined":false}`).Expect(200)
	publisher.sendDelete("/listings/" + id).Expect(200)
	subscriber.Do(savePrefix+draftID, "").Expect(409, "removed")
	subscriber.Do("DELETE /api/v1/agents/user/"+draftID, "").Expect(204)
	subscriber.Do("POST /v1/marketplace/"+id+"/try", "").Expect(404, "removed")

	subscriber.Do(savePrefix+officialDraftID, "").Expect(200)
	subscriber.sendGet("/agents").Expect(200, `"icon":"icon.svg"`)
	subscriber.sendPost("/agents/support-desk/sessions/default/messages", object{"prompt": "Hello"}).Expect(409, "onboarding_required")

	publisher.Do(savePrefix+publisher.tryListing("official-support-desk"), "").Expect(200)
	app := publisher.server.AsApp(publisher.Workspace, "support-desk-setup")
	app.Do("GET "+publisher.buildURL("/files/agents/support-desk/AGENTS.md"), "").Expect(200)
	app.Do("GET "+publisher.buildURL("/files/tutor/AGENTS.md"), "").Expect(403)
}

func TestAppCannotGrantPermissions(t *testing.T) {
	client, publisher := newMarketplaceFixture(t)
	id := publisher.publishAgent("{}")
	first := client.installListing("", object{"listingId": id})
	publisher.writeFile("tutor/agent.json", `{"tools":["weather"]}`)
	client.waitForUpdate(first)
	subscriptionPath, replica := subscriptionsPath+"/"+first.ID, "/replicas/"+first.ID

	client.writeFile("own/app/run", "")
	client.sendPost("/agents", object{"path": "own", "slug": "own", "apps": []object{
		{"path": "own/app", "slug": "helper", "name": "Helper", "command": "true", "apiScopes": []string{"agents", "share"}},
	}}).Expect(201)
	app := client.server.AsApp(client.Workspace, "helper")
	app.Do("GET "+client.buildURL(subscriptionsPath), "").Expect(200, first.ID)
	for _, route := range []string{
		subscriptionsPath, subscriptionsPath + "/clone", subscriptionPath + "/acknowledge", replica + "/acknowledge", replica + "/detach",
		"/shares/any/acknowledge", "/onboarding", "/listings",
	} {
		app.Do("POST "+client.buildURL(route), "{}").Expect(403, "An app cannot")
	}
	for _, route := range []string{subscriptionPath, replica} {
		app.Do("DELETE "+client.buildURL(route), "").Expect(403, "An app cannot")
	}
	app.Do("POST /v1/share-requests/any/accept", "{}").Expect(403)

	client.sendDelete(subscriptionPath).Expect(409, "new permissions")
	client.sendPost(replica+"/detach", nil).Expect(409, "new permissions")
	assertEqual(t, client.listSubscriptions()[0].State, "active")
	client.WithHeader("If-Match", "*").Do("POST "+client.buildURL(subscriptionPath+"/acknowledge"), "").Expect(200)
	client.sendDelete(subscriptionPath).Expect(200)
}

func TestAnInstalledAgentSearchesLocalDocuments(t *testing.T) {
	const name = ".agents/local/knowledge/leave.txt"
	_, client := newMarketplaceFixture(t, func(c *server.Settings) { c.Storage.BlobURL = "" })
	installed := client.installListing("", object{"listingId": "official-help-center-writer"})
	client.writeFile(installed.Path+"/"+name, "Everyone has thirty days of leave.")
	polltest.WaitUntil(t, "search finds "+name, func() (string, bool) {
		body := client.sendGet("/agents/help-center-writer/search?q=leave").Body
		return body, strings.Contains(body, `"filename":"`+name+`"`)
	})
	indexes, err := os.ReadDir(client.server.Path("blobs", "knowledge"))
	requireNoError(t, err)
	if len(indexes) != 1 || indexes[0].Name() == "builtin" {
		t.Errorf("the document is indexed under %v, and not under its own workspace alone", indexes)
	}
	agentDefinition, err := definition.Load(os.DirFS(client.getDiskPath(installed.Path)))
	requireNoError(t, err)
	assertEqual(t, len(agentDefinition.Answers), 0)
	var started struct{ SessionID string }
	client.sendPost("/agents/help-center-writer/sessions/default/messages/wait", object{"prompt": "How much leave?"}).
		Expect(200, "thirty days").Decode(&started)
	client.sendGet("/agent/sessions/"+started.SessionID+"/sources/"+name).Expect(200, "thirty days")
}
