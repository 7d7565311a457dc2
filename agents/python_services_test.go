//go:build services

package agents_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func TestScripts(t *testing.T) {
	const (
		abtest   = "campaign-analyst/.agents/skills/ab-test/scripts/abtest.py "
		skill    = "cash-forecaster/.agents/skills/weekly-forecast/"
		forecast = skill + "scripts/forecast.py " + skill + "assets/example.csv --opening 24000 "
	)
	for command, expected := range map[string]string{
		abtest + "compare 48/80 56/70":                      "+20.00 points (+5.24 to +33.39): better",
		abtest + "compare 480/12000 490/12100":              "inconclusive",
		abtest + "compare 480/12000 700/13000":              "UNEVEN SPLIT",
		abtest + "compare 0/40 5/40":                        "too few",
		abtest + "compare 50/40 5/40":                       "invalid arm value: '50/40'",
		abtest + "plan --rate 50 --lift 50":                 "58 visitors an arm",
		forecast + "--start 2027-03-01 --weeks 1":           "| 3,100.00 | 10,600.00 | 16,500.00 | 16,500.00 |",
		forecast + "--start 2027-03-01 --weeks 1 --late 14": "Lowest balance: 13,400.00 on 2027-03-05.",
		forecast + "--start 2027-03-01 --floor 17000":       "First below 17,000.00 on 2027-03-05.",
		forecast + "--start 2027-04-01":                     "line 5: 2027-03-18 is before the start",
	} {
		out, err := exec.CommandContext(t.Context(), "python3", strings.Fields(command)...).CombinedOutput()
		if !strings.Contains(string(out), expected) {
			t.Errorf("%s: expected %q, got %v:\n%s", command, expected, err, out)
		}
	}
}

const teamPrefix = "/v1/ws/team"

// launchApp launches an app as a browser would, and returns a client at the app's origin.
func launchApp(t *testing.T, s *servertest.Server, u servertest.User, slug string) apitest.Client {
	t.Helper()
	getHeaders := func(address string) http.Header {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		r.Header.Set("Authorization", "Bearer "+u.Token)
		s.Roost().API.ServeHTTP(w, r)
		return w.Header()
	}
	appURL, err := url.Parse(getHeaders("http://localhost:8787" + teamPrefix + "/apps/" + slug + "/launch").Get("Location"))
	if err != nil || appURL.Host == "" {
		t.Fatalf("the launch went to %q: %v", appURL, err)
	}
	cookie, _, _ := strings.Cut(getHeaders(appURL.String()).Get("Set-Cookie"), ";")
	return s.Anonymous.WithHeader("Host", appURL.Host).WithHeader("Cookie", cookie)
}

func TestSupportDeskFormCompletesOnboarding(t *testing.T) {
	const policy = "GET " + teamPrefix + "/files/help/desk/.agents/local/support-policy.md"
	s := servertest.Start(t)
	s.NewWorkspace("team")
	s.Do("POST "+teamPrefix+"/marketplace/subscriptions", `{"listingId":"official-support-desk","path":"help/desk"}`).Expect(http.StatusCreated)
	s.Do("GET "+teamPrefix+"/files/help/desk/icon.svg", "").ExpectHeader("Content-Type", "image/svg+xml")
	owner := launchApp(t, s, s.User, "support-desk-setup")
	viewer := s.NewMember("team", "viewer@example.com", account.Viewer)
	form := url.Values{"product": {"Café <b>beans</b>"}, "refunds": {"30 days\r\n## Escalation"}, "escalation": {"Billing"}}.Encode()

	viewer.Do("GET "+teamPrefix+"/apps/support-desk-setup/launch", "").Expect(http.StatusForbidden, "editors")
	owner.Do("POST /", "product=Beans").Expect(http.StatusBadRequest, "Refunds and cancellations; Escalation", ">Beans<")
	owner.Do("POST /", form+"&hours="+strings.Repeat("x", 12_000)).Expect(http.StatusBadRequest, "too long")
	s.Do(policy, "").Expect(http.StatusNotFound)
	s.Do("GET "+teamPrefix+"/agents/support-desk/resolved", "").Expect(http.StatusOK, `"owed":true`)

	owner.Do("POST /", form).Expect(http.StatusOK, "Saved.")
	s.Do(policy, "").Expect(http.StatusOK, "> Café <b>beans</b>")
	s.Do("GET "+teamPrefix+"/agents/support-desk/resolved", "").Expect(http.StatusOK, `"owed":false`, `"problems":[]`)
	owner.Do("GET /", "").Expect(http.StatusOK, ">Café &lt;b&gt;beans&lt;/b&gt;<", ">30 days\n## Escalation<", ">Billing<")
}
