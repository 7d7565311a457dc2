//go:build services

package sharing_test

import (
	"os"
	"slices"
	"testing"

	"roost/internal/server"
	"roost/internal/server/servertest"
)

// purposes are model-labelled with the agent that should be among the four, or "" for no recommendation at all. They
// were written after the ranking, and must not be used to tune it.
var purposes = map[string]string{
	"I sell solar panels door to door and lose track of who said what": "Call Follow-up",
	"our inbox is drowning in angry messages":                          "Support Desk",
	"I run a yoga studio and want more sign-ups":                       "Brand Copywriter",
	"will we have enough money to pay everyone in March":               "Cash Forecaster",
	"the pager went off three times last week":                         "Incident Reviewer",
	"we ship Python and things break":                                  "Code Reviewer",
	"getting married in Italy, need to sort flights and hotels":        "Trip Planner",
	"feeding a picky toddler":                                          "Meal Planner",
	"I have to replace our head chef and screen applicants":            "Hiring Partner",
	"everyone asks me about the parental leave rules":                  "Handbook Guide",
	"understand why users cancel":                                      "Feedback Analyst",
	"I'm a product manager at a fintech":                               "Spec Writer",
	"is Facebook advertising working for us":                           "Campaign Analyst",
	"book more demos with dentists":                                    "Account Researcher",
	"customers ask the same five questions":                            "Help Center Writer",
	"I take the notes for our parish council":                          "Meeting Scribe",
	"translate Sumerian tablets":                                       "",
	"qwerty uiop":                                                      "",
	"tune a harpsichord":                                               "",
	"identify moths by their wing patterns":                            "",
	"just looking around":                                              "",
	"calculate the orbit of a comet":                                   "",
}

func TestRecommendationAccuracyOnParaphrasedPurposes(t *testing.T) {
	dir := os.Getenv("ROOST_TEST_ENCODER_DIR")
	if dir == "" {
		t.Fatal("ROOST_TEST_ENCODER_DIR is not set")
	}
	t.Run("keywords", func(t *testing.T) { scorePurposes(t, 0.5) })
	t.Run("encoder", func(t *testing.T) {
		scorePurposes(t, 0.75, func(c *server.Settings) { c.Documents.Embedder, c.Documents.EmbedderDir = "", dir })
	})
}

func scorePurposes(t *testing.T, minAccuracy float64, options ...servertest.Option) {
	_, client := newMarketplaceFixture(t, options...)
	for _, l := range client.searchCatalog("") {
		if len(l.Lacks) > 0 {
			t.Fatalf("%s has missing requirements %v", l.Title, l.Lacks)
		}
	}
	correctCount := 0
	for purpose, expected := range purposes {
		recommendations := client.getRecommendations(purpose)
		if expected == "" && len(recommendations) == 0 || slices.ContainsFunc(recommendations, func(r recommendation) bool { return r.AgentName == expected }) {
			correctCount++
		} else {
			t.Logf("%q: expected %q, got %v", purpose, expected, recommendations)
		}
	}
	if t.Logf("%d of %d", correctCount, len(purposes)); float64(correctCount) < minAccuracy*float64(len(purposes)) {
		t.Errorf("accuracy is below %v", minAccuracy)
	}
}
