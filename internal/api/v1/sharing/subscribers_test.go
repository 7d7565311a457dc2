package sharing_test

import (
	"fmt"
	"os"
	"testing"

	"roost/internal/auth/account"
)

func TestReplacingADirectorySuspendsItsListingUntilResumed(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	id := publisher.publishAgent("{}")
	page, installed := "GET /v1/marketplace/"+id, subscriber.installListing("", object{"listingId": id})
	requireNoError(t, os.RemoveAll(publisher.getDiskPath("tutor")))
	publisher.writeFile("tutor/agent.json", `{"tags":["PRIVATE"]}`)
	publisher.writeFile("tutor/salaries.csv", "PRIVATE")

	subscriber.Do("GET /v1/marketplace", "").Expect(200).ExpectAbsent("PRIVATE")
	for _, user := range []workspaceClient{subscriber, publisher} { // the publisher is the administrator
		user.Do(page, "").ExpectAbsent("salaries").ExpectAbsent("PRIVATE")
		user.Do(page+"/files/salaries.csv", "").Expect(404)
	}
	subscriber.Do("POST /v1/marketplace/"+id+"/try", "").Expect(404, "suspended")
	for _, route := range []string{"", "/clone"} {
		assertErrorCode(t, subscriber.sendPost(subscriptionsPath+route, object{"listingId": id, "path": "b"}), 404, "listing_unavailable")
	}
	subscriber.Do("GET /v1/marketplace", "").Expect(200).ExpectAbsent(id)
	publisher.sendGet("/listings").Expect(200, `"suspended":true`)
	assertEqual(t, subscriber.listSubscriptions()[0].LastErrorCode, "origin_suspended")
	subscriber.sendGet("/files/agents/tutor/salaries.csv").Expect(404)

	subscriber.sendPost("/listings/"+id+"/resume", object{}).Expect(404)
	publisher.sendPost("/listings/"+id+"/resume", object{}).Expect(200, `"suspended":false`)
	subscriber.waitForUpdate(installed)
	subscriber.Do(page+"/files/salaries.csv", "").Expect(200)
}

func TestAPublisherListsAndRevokesSubscribers(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	other := workspaceClient{publisher.server.NewUser("other@example.com"), publisher.server, t}
	id := publisher.publishAgent("{}")
	subscribersPath := "/listings/" + id + "/subscribers"
	first, second := subscriber.installListing("", object{"listingId": id}), other.installListing("", object{"listingId": id})
	clone := subscriber.installListing("/clone", object{"listingId": id, "path": "clone"})
	publisher.sendDelete("/listings/" + id).Expect(200)

	publisher.sendGet("/listings?removed=true").Expect(200, id)
	publisher.sendGet(subscribersPath).Expect(200, first.ID, second.ID, `"workspaceName":`, `"createdAt":`).ExpectAbsent(clone.ID)
	lower, higher := min(first.ID, second.ID), max(first.ID, second.ID)
	publisher.sendGet(subscribersPath+"?limit=1").Expect(200, `"nextCursor":"`+lower).ExpectAbsent(higher)
	publisher.sendGet(subscribersPath+"?cursor="+lower).Expect(200, higher).ExpectAbsent(lower)
	subscriber.sendGet(subscribersPath).Expect(404)
	subscriber.sendDelete(subscribersPath).Expect(404)
	unrelatedUser := workspaceClient{publisher.server.NewUser("outsider@example.com"), publisher.server, t}
	unrelatedUser.sendDelete("/listings/" + unrelatedUser.publishAgent("{}") + "/subscribers/" + second.ID).Expect(404)

	for range 2 {
		publisher.sendDelete(subscribersPath + "/" + first.ID).Expect(200)
	}
	publisher.writeFile("tutor/later.txt", "LATER")
	other.waitForUpdate(second)
	subscriber.sendGet("/replicas").Expect(200, `"orphaned":true`, "revoked")
	subscriber.sendGet("/files/agents/tutor/later.txt").Expect(404)
	publisher.sendGet(subscribersPath).Expect(200, second.ID).ExpectAbsent(first.ID)

	publisher.sendDelete(subscribersPath).Expect(200)
	other.sendGet("/replicas").Expect(200, `"orphaned":true`, "revoked")
	publisher.sendGet("/listings?removed=true").Expect(200, `"items":[]`)
}

func TestAFormerMemberStopsPullingARemovedListing(t *testing.T) {
	for name, scenario := range map[string]struct {
		steps   []string
		revoked bool
	}{
		"listing removed first": {[]string{"remove listing", "remove member"}, true},
		"member removed first":  {[]string{"remove member", "remove listing"}, true},
		"listing not removed":   {[]string{"remove member"}, false},
		"member added again":    {[]string{"remove member", "add member", "remove listing"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			publisher, subscriber := newMarketplaceFixture(t)
			publisher.server.NewWorkspace("team")
			editor := workspaceClient{publisher.server.NewMember("team", "editor@example.com", account.Editor), publisher.server, t}
			publisher.Workspace = "team"
			id := publisher.publishAgent("{}")
			editor.installListing("", object{"listingId": id})
			installed := subscriber.installListing("", object{"listingId": id})
			var identity struct{ User struct{ ID any } }
			editor.Do("GET /v1/whoami", "").Expect(200).Decode(&identity)
			for _, step := range scenario.steps {
				switch step {
				case "remove listing":
					publisher.sendDelete("/listings/" + id).Expect(200)
				case "remove member":
					publisher.sendDelete(fmt.Sprint("/members/", identity.User.ID)).Expect(200)
				case "add member":
					publisher.sendPost("/members", object{"email": "editor@example.com", "role": "viewer"}).Expect(201)
				}
			}
			publisher.writeFile("tutor/later.txt", "LATER")
			subscriber.waitForUpdate(installed)
			assertEqual(t, editor.listSubscriptions()[0].LastErrorCode == "revoked", scenario.revoked)
			assertEqual(t, editor.listSubscriptions()[0].AppliedEtag == installed.AppliedEtag, scenario.revoked)
		})
	}
}
