package sharing_test

import "testing"

func TestListingOfUnregisteredAgentServesNoFiles(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	page := "GET /v1/marketplace/" + publisher.publishAgent("{}")
	publisher.sendDelete("/agents/tutor").Expect(200)
	publisher.writeFile("tutor/diary.txt", "PRIVATE")
	subscriber.Do(page, "").Expect(404, "no longer an agent")
	publisher.Do(page, "").Expect(200, "no longer an agent", `"files":[]`) // as the administrator
	for _, client := range []workspaceClient{subscriber, publisher} {
		client.Do(page+"/files/diary.txt", "").Expect(404)
		client.Do(page+"/files/AGENTS.md", "").Expect(404)
	}

	publisher.sendPost("/agents", object{"path": "tutor", "slug": "tutor"}).Expect(201)
	subscriber.Do(page, "").Expect(200, "AGENTS.md")
}

func TestListingOfDeletedAgentIsRemovedPermanently(t *testing.T) {
	for name, deletions := range map[string][]string{
		"agent first":     {"/agents/tutor", "/files/tutor"},
		"directory first": {"/files/tutor", "/agents/tutor"},
	} {
		t.Run(name, func(t *testing.T) {
			publisher, subscriber := newMarketplaceFixture(t)
			id := publisher.publishAgent("{}")
			subscriber.installListing("", object{"listingId": id})
			publisher.sendDelete(deletions[0]).Expect(200)
			publisher.sendDelete(deletions[1]).Expect(200)

			publisher.writeFile("tutor/diary.txt", "PRIVATE")
			publisher.sendPost("/agents", object{"path": "tutor", "slug": "diary"}).Expect(201)
			publisher.sendGet("/listings").Expect(200, `"items":[]`)
			assertEqual(t, len(subscriber.searchCatalog("q=tutor")), 0)
			assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": id, "path": "b"}), 410, "listing_removed")
			for _, client := range []workspaceClient{subscriber, publisher} { // the publisher is the administrator
				client.Do("GET /v1/marketplace/"+id, "").ExpectAbsent("diary")
				client.Do("GET /v1/marketplace/"+id+"/files/diary.txt", "").Expect(404)
			}
			subscriber.sendGet("/replicas").Expect(200, `"orphaned":true`, "origin_deleted")
			subscriber.sendGet("/files/agents/tutor/AGENTS.md").Expect(200, "First.")
			publisher.createListing("diary")
		})
	}
}
