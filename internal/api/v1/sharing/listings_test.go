package sharing_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

func TestPublishRejectionsHaveErrorCodes(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	id := publisher.publishAgent(`{"description":"Teaches algebra."}`)
	publisher.sendGet("/listings").Expect(200, id, `"title":"tutor"`, `"summary":"Teaches algebra."`, `"publishing":true`)
	subscriber.sendGet("/listings").Expect(200, `"items":[]`)

	assertErrorCode(t, publisher.sendPost("/listings", object{"agentSlug": "tutor", "title": "Again"}), 409, "listing_already_exists")
	publisher.sendPost("/agents", object{"path": "mine", "slug": "mine", "name": "Trip Planner"}).Expect(201)
	assertErrorCode(t, publisher.sendPost("/listings", object{"agentSlug": "mine"}), 409, "reserved_title")
	for _, title := range []string{"code reviewer", " CODE-REVIEWER! ", "Códe\u200bReviewer"} {
		assertErrorCode(t, publisher.sendPost("/listings", object{"agentSlug": "mine", "title": title}), 409, "reserved_title")
	}
	publisher.sendPost("/listings", object{"agentSlug": "nobody"}).Expect(404, "Agent not found")
	publisher.sendPost("/listings", object{"agentSlug": "root"}).Expect(400, "default agent")
	publisher.sendPost("/listings", object{"agentSlug": "mine", "title": strings.Repeat("a", 201)}).Expect(400, "title")
	publisher.writeFile("mine/agent.json", "{")
	publisher.sendPost("/listings", object{"agentSlug": "mine", "title": "路线"}).Expect(409, "agent.json")

	installed := subscriber.installListing("", object{"listingId": id})
	assertErrorCode(t, subscriber.sendPost("/listings", object{"agentSlug": "tutor"}), 409, "listing_anchor_subscribed")
	subscriber.sendDelete(subscriptionsPath + "/" + installed.ID).Expect(200)
	subscriber.createListing("tutor")
	assertErrorCode(t, subscriber.sendDelete("/listings/"+id), 404, "listing_not_found")
	assertErrorCode(t, publisher.sendDelete("/listings/official-code-reviewer"), 404, "listing_not_found")

	publisher.server.Restart(func() { publisher.server.Settings.Market.DisablePublishing = true })
	assertErrorCode(t, publisher.sendPost("/listings", object{"agentSlug": "mine"}), 403, "publishing_disabled")
	publisher.sendGet("/listings").Expect(200, id, `"publishing":false`)
	publisher.sendDelete("/listings/" + id).Expect(200)
}

func TestRemovalKeepsSubscribersAndQuarantineStopsThem(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	id := publisher.publishAgent("{}")
	installed := subscriber.installListing("", object{"listingId": id})
	publisher.sendDelete("/listings/" + id).Expect(200)
	assertEqual(t, len(subscriber.searchCatalog("q=tutor")), 0)
	subscriber.Do("GET /v1/marketplace/"+id, "").Expect(404, "removed")
	assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": id, "path": "b"}), 410, "listing_removed")
	assertErrorCode(t, subscriber.sendPost(subscriptionsPath+"/clone", object{"listingId": id, "path": "b"}), 410, "listing_removed")
	publisher.writeFile("tutor/AGENTS.md", "Second.")
	installed = subscriber.waitForUpdate(installed)

	relistedID := publisher.createListing("tutor")
	quarantine := "POST /v1/marketplace/" + relistedID + "/quarantined"
	subscriber.Do(quarantine, `{"quarantined":true}`).Expect(403)
	publisher.Do(quarantine, `{"quarantined":true}`).Expect(200)
	publisher.writeFile("tutor/AGENTS.md", "Third.")
	assertEqual(t, subscriber.listSubscriptions()[0].LastErrorCode, "quarantined")
	assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": relistedID, "path": "b"}), 404, "listing_unavailable")
	subscriber.Do("GET /v1/marketplace/"+relistedID+"/files/AGENTS.md", "").Expect(404)
	subscriber.Do("GET /v1/marketplace?withdrawn=true", "").Expect(403)
	assertEqual(t, len(publisher.searchCatalog("withdrawn=true")), 2)
	publisher.sendDelete("/listings/" + relistedID).Expect(200)
	assertErrorCode(t, publisher.sendPost("/listings", object{"agentSlug": "tutor"}), 409, "listing_already_exists")
	assertEqual(t, subscriber.listSubscriptions()[0].AppliedEtag, installed.AppliedEtag)

	publisher.Do(quarantine, `{"quarantined":false}`).Expect(200)
	subscriber.waitForUpdate(installed)
}

func TestCatalog(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	id := publisher.publishAgent(`{"description":"Explains equations.","tags":["Sales"],"tools":["calculator"]}`)
	publisher.writeFile("tutor/icon.svg", "<svg/>")
	publisher.writeFile("tutor/page.html", "<p>")
	publisher.writeFile("tutor/.agents/local/private.md", "private")
	publisher.sendPost("/agents", object{"path": "tutor", "slug": "tutor", "icon": "icon.svg"}).Expect(200)
	subscriber.installListing("", object{"listingId": id})
	subscriber.installListing("/clone", object{"listingId": id, "path": "copy"})

	listings := subscriber.searchCatalog("")
	assertEqual(t, len(listings), 17)
	assertEqual(t, fmt.Sprint(listings[0].ID, listings[0].Installs, listings[0].Lacks), id+"1 []")
	for query, expectedFirst := range map[string]string{"q=equation": "tutor", "q=tut": "tutor", "q=postmortems": "Incident Reviewer"} {
		assertEqual(t, subscriber.searchCatalog(query)[0].Title, expectedFirst)
	}
	assertEqual(t, len(subscriber.searchCatalog("tag=sales")), 3)
	assertEqual(t, len(subscriber.searchCatalog("tag=sales&q=postmortem")), 0)
	assertEqual(t, len(subscriber.searchCatalog("q=%25")), 0)
	subscriber.Do("GET /v1/marketplace?limit=10", "").Expect(200, `"nextCursor":"10"`)
	assertEqual(t, subscriber.searchCatalog("limit=10&cursor=10")[6].ID, listings[16].ID)
	subscriber.Do("GET /v1/marketplace?cursor=x", "").Expect(400, "cursor")

	page := "GET /v1/marketplace/" + id
	subscriber.Do(page, "").Expect(200, "AGENTS.md", `"name":"calculator"`).ExpectAbsent("private")
	subscriber.Do(page+"/files/page.html", "").Expect(200, "<p>").ExpectHeader("Content-Type", "application/octet-stream")
	subscriber.Do(page+"/files/.agents/local/private.md", "").Expect(404)
	subscriber.Do(page+"/files/.agents", "").Expect(404)
	for _, l := range listings[:2] {
		subscriber.Do("GET "+l.IconURL, "").Expect(200, "<svg").
			ExpectHeader("Content-Type", "image/svg+xml").ExpectHeader("Content-Security-Policy", "default-src 'none'; sandbox")
	}

	publisher.writeFile("tutor/agent.json", `{"tools":["abacus"]}`)
	subscriber.Do("GET /v1/marketplace?q=tutor", "").Expect(200, "abacus")
	requireNoError(t, os.RemoveAll(publisher.getDiskPath("tutor")))
	subscriber.Do(page, "").ExpectAbsent("abacus")
	assertEqual(t, len(subscriber.searchCatalog("q=tutor")), 0)
	publisher.sendDelete("/agents/tutor").Expect(200)
	assertEqual(t, len(subscriber.searchCatalog("")), 16)
}

func TestRecommendationsExcludeListingsWithMissingRequirements(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // so there is no sandbox
	s := servertest.Start(t)
	f := workspaceClient{s.User, s, t}
	s.Do("POST /v1/marketplace/official-trip-planner/quarantined", `{"quarantined":true}`).Expect(200)
	var unrunnable []string
	for _, l := range f.searchCatalog("") {
		if len(l.Lacks) > 0 {
			unrunnable = append(unrunnable, l.Title)
		}
	}
	assertEqual(t, strings.Join(unrunnable, ", "), "Campaign Analyst, Cash Forecaster, Support Desk")
	reply := f.sendPost("/onboarding/recommendations", object{"purpose": "support tickets, cash flow, campaigns and travel"}).Expect(200, "reason")
	for _, title := range append(unrunnable, "Trip Planner") {
		reply.ExpectAbsent(title)
	}
}

func TestAnOfficialAgentsNameIsReservedToo(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	renameAgent := func(name string) {
		publisher.sendPost("/agents", object{"path": "tutor", "slug": "tutor", "name": name}).Expect(200)
	}
	id := publisher.publishAgent("{}")
	installed := subscriber.installListing("", object{"listingId": id})

	renameAgent("Spec Writer")
	assertErrorCode(t, subscriber.sendPost(subscriptionsPath, object{"listingId": id, "path": "b"}), 404, "listing_unavailable")
	subscriber.Do("GET /v1/marketplace?q=tutor", "").Expect(200, "official agent's name").ExpectAbsent("Spec Writer")
	failed := subscriber.waitForSubscription(installed.ID, "the rejection", func(s subscription) bool { return s.State == "error" })
	assertEqual(t, failed.AgentName+" "+failed.LastErrorCode, "tutor origin_broken")
	publisher.sendDelete("/listings/" + id).Expect(200)
	assertErrorCode(t, publisher.sendPost("/listings", object{"agentSlug": "tutor", "title": "Expenses"}), 409, "reserved_title")

	renameAgent("Algebra")
	assertEqual(t, subscriber.waitForUpdate(installed).AgentName, "Algebra")
}

func TestBrokenListingCanBeViewedAndQuarantined(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	id := publisher.publishAgent("{}")
	page := "/v1/marketplace/" + id
	publisher.writeFile("tutor/agent.json", "{")
	subscriber.Do("GET "+page, "").Expect(200, "agent.json", `"files":[]`, `"agents":[]`, `"powers":[]`, `"keys":[]`)
	publisher.sendDelete("/agents/tutor").Expect(200)
	requireNoError(t, os.RemoveAll(publisher.getDiskPath("tutor")))
	assertEqual(t, len(publisher.searchCatalog("withdrawn=true")), 1)
	publisher.Do("POST "+page+"/quarantined", `{"quarantined":true}`).Expect(200)
	publisher.Do("GET "+page, "").Expect(200, `"quarantined":true`)
}

func TestCatalogSearchReflectsEdits(t *testing.T) {
	publisher, subscriber := newMarketplaceFixture(t)
	publisher.publishAgent(`{"tags":["algebra"]}`)
	assertEqual(t, len(subscriber.searchCatalog("tag=algebra")), 1)
	publisher.writeFile("tutor/agent.json", `{"description":"Trigonometry."}`)
	polltest.WaitUntilEqual(t, "the match count for the new description", 1, func() int { return len(subscriber.searchCatalog("q=trigonometry")) })
	assertEqual(t, len(subscriber.searchCatalog("tag=algebra")), 0)
}

func BenchmarkSearchAThousandListings(b *testing.B) {
	s := servertest.Start(b, servertest.WithoutRateLimits)
	ws := " /v1/ws/" + s.Workspace
	for i := range 1000 {
		slug := fmt.Sprint("tutor-", i)
		s.Do("PUT"+ws+"/files/"+slug+"/agent.json", `{"description":"Explains equations step by step.","tags":["school"]}`).Expect(201)
		s.Do("POST"+ws+"/agents", servertest.JSON(object{"path": slug, "slug": slug})).Expect(201)
		s.Do("POST"+ws+"/listings", servertest.JSON(object{"agentSlug": slug})).Expect(201)
	}
	search := func() { s.Do("GET /v1/marketplace?q=equation", "").Expect(200, "tutor-0") }
	search()
	for b.Loop() {
		search()
	}
}
