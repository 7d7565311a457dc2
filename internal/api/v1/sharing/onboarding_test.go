package sharing_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

func TestWorkspaceOnboardingSucceedsOnlyOnce(t *testing.T) {
	otherClient, client := newMarketplaceFixture(t, func(c *server.Settings) {
		c.Market.CampaignAgents = []string{"meeting-scribe", "Spec Writer", "Retired"}
	})
	for _, invalidBody := range []object{
		{"duetName": "Robin"}, {"duetName": "Robin", "skip": false}, {"duetName": "<b>", "skip": true}, {"skip": true},
		{"duetName": "Robin", "selectedNames": make([]string, 51)}, {"duetName": "Robin", "skip": true, "purpose": ""},
	} {
		client.sendPost("/onboarding", invalidBody).Expect(400)
	}
	client.sendGet("/onboarding").Expect(200, `"onboarded":false`)
	client.writeFile("agents/trip-planner/mine.md", "Mine.")
	var reply struct {
		Results []struct {
			Name         string
			OK, Campaign bool
			Failure      struct{ Error string }
		}
	}
	names := []string{"Trip Planner", "Nobody", "Spec Writer", "spec-writer"}
	client.sendPost("/onboarding", object{"duetName": "Robin", "purpose": "Plans", "selectedNames": names}).Expect(200).ExpectAbsent("pullError").Decode(&reply)
	assertEqual(t, fmt.Sprint(reply.Results), "[{Trip Planner false false {path_exists}} {Nobody false false {listing_unavailable}} "+
		"{Spec Writer true false {}} {spec-writer true false {}} {meeting-scribe true false {}} {Retired false true {listing_unavailable}}]")
	assertEqual(t, len(client.listSubscriptions()), 2)
	client.sendPost("/onboarding", object{"duetName": "Other", "skip": true}).Expect(409, "already")
	client.sendGet("/onboarding").Expect(200, `"onboarded":true`, `"duetName":"Robin"`, `"purpose":"Plans"`)

	var successCount atomic.Int32
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			if strings.Contains(otherClient.sendPost("/onboarding", object{"duetName": "Robin", "skip": true}).Body, "onboardedAt") {
				successCount.Add(1)
			}
		})
	}
	calls.Wait()
	assertEqual(t, successCount.Load(), 1)
	assertEqual(t, len(otherClient.listSubscriptions()), 2)
}

func TestWorkspaceOnboardingResumesAfterCrash(t *testing.T) {
	_, client := newMarketplaceFixture(t)
	client.sendPost("/onboarding", object{"duetName": "Robin", "selectedNames": []string{"Spec Writer"}}).Expect(200)
	client.server.Restart(func() { // simulate a crash between two installs
		c := client.server.Settings
		store, err := db.Open(t.Context(), db.Config{Dir: c.Data, URL: c.Storage.DatabaseURL}, schema.Migrations)
		requireNoError(t, err)
		defer store.Close()
		var userID int64
		requireNoError(t, store.QueryRow(t.Context(), `SELECT user_id FROM replicas`).Scan(&userID))
		_, err = store.Exec(t.Context(), `UPDATE workspace_onboardings SET owed = $1`,
			servertest.JSON(object{"UserID": userID, "RootName": "Robin", "Names": []string{"Spec Writer", "Trip Planner"}}))
		requireNoError(t, err)
	})
	polltest.WaitUntil(t, "the second agent is subscribed", func() ([]subscription, bool) {
		subscriptions := client.listSubscriptions()
		return subscriptions, slices.ContainsFunc(subscriptions, func(s subscription) bool { return s.AgentName == "Trip Planner" })
	})
	assertEqual(t, len(client.listSubscriptions()), 2)
}

type recommendation struct{ AgentName, Reason string }

// getRecommendations also checks the invariants of every response: four agents or none, and only quotations that occur in
// purpose.
func (c workspaceClient) getRecommendations(purpose string, hints ...string) []recommendation {
	c.t.Helper()
	var reply struct{ Recommendations []recommendation }
	c.sendPost("/onboarding/recommendations", object{"purpose": purpose, "tagHints": append([]string{}, hints...)}).Expect(200).Decode(&reply)
	names := map[string]bool{}
	for _, r := range reply.Recommendations {
		names[r.AgentName] = true
		for _, quoted := range regexp.MustCompile(`“(.*?)”`).FindAllStringSubmatch(r.Reason, -1) {
			if !strings.Contains(strings.ToLower(purpose), quoted[1]) {
				c.t.Errorf("%q is not in %q", quoted[1], purpose)
			}
		}
	}
	if n := len(reply.Recommendations); n != 0 && (n != 4 || len(names) != 4) {
		c.t.Errorf("%q got %v", purpose, reply.Recommendations)
	}
	return reply.Recommendations
}

func TestRecommendations(t *testing.T) {
	_, client := newMarketplaceFixture(t)
	for purpose, expectedFirst := range map[string]string{
		"I need to hire two nurses and I'm bad at interviewing": "Hiring Partner",
		"our pull requests sit for days":                        "Code Reviewer",
		"what should I cook for the kids":                       "Meal Planner",
		"nobody remembers what we decided in meetings":          "Meeting Scribe",
	} {
		if recommendations := client.getRecommendations(purpose); len(recommendations) == 0 || recommendations[0].AgentName != expectedFirst {
			t.Errorf("%q got %v", purpose, recommendations)
		}
	}
	for _, purpose := range []string{"zzz qqq", "I want some help with my work", "lattice quantum chromodynamics", " ", "🪺"} {
		assertEqual(t, len(client.getRecommendations(purpose)), 0)
		assertEqual(t, len(client.getRecommendations(purpose, "sales")), 0)
	}
	hinted := client.getRecommendations("recipes", "engineering")
	assertEqual(t, hinted[0].AgentName, "Meal Planner")
	if !slices.ContainsFunc(hinted, func(r recommendation) bool {
		return r.AgentName == "Code Reviewer" && strings.HasPrefix(r.Reason, "You chose engineering.")
	}) {
		t.Errorf("the hint gave %v", hinted)
	}
	for _, invalidBody := range []object{
		{}, {"purpose": ""}, {"purpose": strings.Repeat("a", 1001)}, {"purpose": "a", "tagHints": []string{"legal"}},
		{"purpose": "a", "tagHints": []string{"sales", "people", "product", "personal"}},
	} {
		client.sendPost("/onboarding/recommendations", invalidBody).Expect(400)
	}
}

func TestRecommendationsUseEmbeddingSimilarity(t *testing.T) {
	address := llmtest.StartEmbeddingServer(t, func(text string) []float32 {
		if strings.Contains(text, "honeymoon") || strings.Contains(text, "itinerary") {
			return []float32{1, 0}
		}
		return []float32{0, 1}
	})
	_, client := newMarketplaceFixture(t, func(c *server.Settings) {
		c.Documents.Embedder, c.Models.Model, c.Models.OpenAIBaseURL = "openai/small", "openai/unused", address
	})
	if recommendations := client.getRecommendations("our honeymoon"); len(recommendations) == 0 || recommendations[0].AgentName != "Trip Planner" {
		t.Errorf("got %v", recommendations)
	}
	assertEqual(t, len(client.getRecommendations("zzz")), 0)
}
