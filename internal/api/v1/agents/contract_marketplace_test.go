//go:build services

package agents_test

import "os"

func runMarketplaceScenario(c contractFixture) {
	const subscriptions = "/marketplace/subscriptions"
	var created struct {
		Listing struct {
			ID string `json:"_id"`
		}
		Subscription struct{ ID string }
	}
	c.callOperation("POST /agents", object{"path": "origin", "slug": "tutor"}, 201)
	c.Do("PUT /v1/ws/"+c.Workspace+"/files/origin/AGENTS.md", "Teach.")
	c.callOperation("POST /listings", object{"agentSlug": "tutor", "title": "Code Reviewer"}, 409)
	c.callOperation("POST /listings", object{"agentSlug": "tutor", "title": "Tutor", "summary": "Teaches."}, 201).Decode(&created)
	c.callOperation("POST /listings", object{"agentSlug": "tutor"}, 409)
	listing := created.Listing.ID

	c.callOperation("GET "+subscriptions, nil, 200)
	c.callOperation("POST "+subscriptions, object{"listingId": listing, "name": "Mine", "path": "mine"}, 201).Decode(&created)
	c.callOperation("POST "+subscriptions, object{"listingId": listing, "path": "mine"}, 409)
	c.callOperation("POST "+subscriptions, object{"listingId": "none"}, 404)
	c.callOperation("POST "+subscriptions+"/clone", object{"listingId": listing, "path": "copy"}, 201)
	c.callOperation("POST "+subscriptions+"/clone", object{"listingId": listing, "path": "copy"}, 409)
	c.callOperation("POST "+subscriptions+"/{"+created.Subscription.ID+"}/acknowledge", nil, 200)
	c.callOperation("GET /agents", nil, 200).Expect(200, "listingSubscriptionId")
	c.callOperation("DELETE "+subscriptions+"/{"+created.Subscription.ID+"}", nil, 200)

	c.callOperation("DELETE /listings/{none}", nil, 404)
	c.callOperation("DELETE /listings/{"+listing+"}", nil, 200)
	c.callOperation("POST "+subscriptions, object{"listingId": listing}, 410)

	c.callOperation("POST /onboarding/recommendations", object{"purpose": "close more deals", "tagHints": []string{"sales"}}, 200).Expect(200, "reason")
	c.callOperation("POST /onboarding/recommendations", object{"purpose": "zzz"}, 200).ExpectAbsent("reason")
	requireNoError(c.t, os.MkdirAll(c.getDrivePath("agents/spec-writer"), 0o700))
	selected := []string{"Code Reviewer", "Spec Writer", "Nobody"}
	c.callOperation("POST /onboarding", object{"duetName": "Robin", "purpose": "Software", "goal": "Ship", "selectedNames": selected}, 200).
		Expect(200, `"ok":true`, "path_exists", "listing_unavailable", `"campaign":true`)
	c.callOperation("POST /onboarding", object{"duetName": "Robin", "skip": true}, 409)
	c.callOperation("GET "+subscriptions, nil, 200).Expect(200, "active", "detached", "clone_once")
}
