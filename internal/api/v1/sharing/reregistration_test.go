package sharing_test

import (
	"strings"
	"testing"

	"roost/internal/platform/polltest"
)

func TestReregisteredAgentKeepsRecipientSettings(t *testing.T) {
	f := newShareFixture(t)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk/crm","slug":"crm","name":"CRM"}`).Expect(201)
	ada := f.newRecipient("ada")
	ada.acceptShare(f.createShare("desk", ada.email), "desk")
	type listedAgent struct {
		Slug, Name              string
		DisabledAt, OnboardedAt int64
	}
	var before struct{ Agent listedAgent }
	ada.Do("PATCH "+ada.ws+"/agents/desk", `{"name":"Mine"}`).Expect(200)
	ada.Do("POST "+ada.ws+"/agents/desk/onboarded", `{"onboarded":true}`).Expect(200)
	ada.Do("POST "+ada.ws+"/agents/desk/disabled", `{"disabled":true}`).Expect(200, "disabledAt", "onboardedAt").Decode(&before)

	f.Do("DELETE "+workspacePath+"/agents/desk", "").Expect(200)
	f.Do("DELETE "+workspacePath+"/agents/crm", "").Expect(200)
	polltest.WaitUntil(t, "the agents are removed", func() (string, bool) {
		body := ada.Do("GET "+ada.ws+"/agents", "").Body
		return body, !strings.Contains(body, "slug")
	})
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"Front desk"}`).Expect(201)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk/crm","slug":"crm","name":"Customers"}`).Expect(201)
	ada.waitForBody(ada.ws+"/agents", "Customers") // a name that the recipient never changed follows the origin's

	var after struct{ Agents []listedAgent }
	ada.Do("GET "+ada.ws+"/agents", "").Expect(200, `"slug":"desk"`).Decode(&after)
	for _, actual := range after.Agents {
		if actual != before.Agent && actual != (listedAgent{Slug: "crm", Name: "Customers"}) {
			t.Errorf("got %+v; the agent was previously %+v", actual, before.Agent)
		}
	}
}
