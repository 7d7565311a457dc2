package admin_test

import (
	"encoding/csv"
	"net/http"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/llm/usage"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

const (
	workspacePath       = "/v1/ws/team"
	startSessionRequest = "POST " + workspacePath + "/agent/sessions/wait"
	promptBody          = `{"cwd":"desk","prompt":"Hi"}`
)

// startServer returns a server with the agent "desk" in the workspace "team". Each model call uses 110 tokens, and the
// prompt "Loop" makes the model call tools indefinitely.
func startServer(t *testing.T, options ...servertest.Option) (*servertest.Server, *llmtest.Server) {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		reply := llmtest.Reply{Text: `{"notes":[]}`, Usage: llm.Usage{Prompt: 100, Cached: 40, Completion: 10}}
		if strings.HasSuffix(r.Messages[0].Text, "Loop") {
			reply.Calls = []llm.ToolCall{{Name: "nothing"}}
		}
		return reply
	})
	s := servertest.Start(t, append([]servertest.Option{servertest.WithModel(model), func(c *server.Settings) {
		c.Models.Model, c.Memory.MemoryModel, c.SignInTTL = "openai/m", "off", 100*24*time.Hour
	}}, options...)...)
	now := time.Now().UTC() // avoids crossing a day or month boundary during a test
	s.AdvanceClock(time.Date(now.Year(), now.Month()+1, 1, 1, 0, 0, 0, time.UTC).Sub(now))
	s.NewWorkspace("team")
	s.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"=1+1;@x"}`).Expect(http.StatusCreated)
	return s, model
}

func getUsageReport(c apitest.Client, path string) (r usage.Report) {
	c.Do("GET "+path, "").Expect(http.StatusOK).Decode(&r)
	return r
}

func putAdminResource(s *servertest.Server, resource, body string) {
	s.Do("PUT /v1/admin/"+resource, body).Expect(http.StatusNoContent)
}

func TestUsageIsScopedToCallerAndSurvivesDraftDeletion(t *testing.T) {
	s, _ := startServer(t)
	ada := s.NewMember("team", "ada@example.com", account.Editor)
	draft := ada.CreateReadyDraft(object{"name": "Sketch"})
	ada.Ask(draft, "Hi")
	ada.Do("DELETE /api/v1/agents/user/"+draft, "").Expect(http.StatusNoContent)
	putAdminResource(s, "prices", `{"model":"openai/m","input":1000,"cached":500,"output":2000}`)
	ada.NewKey("team", account.ScopeSessions).Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	s.Restart(nil)

	userReport, workspaceReport, serverReport := getUsageReport(ada.Client, "/v1/usage"), getUsageReport(s.Client, workspacePath+"/usage"), getUsageReport(s.Client, "/v1/admin/usage")
	expected := usage.Amount{Calls: 2, PromptTokens: 200, CachedTokens: 80, CompletionTokens: 20, UnpricedTokens: 110, Cost: 0.1}
	if userReport.Total != expected || len(userReport.People) != 1 || len(userReport.Agents) != 2 || userReport.Agents[1].Name != "Sketch" {
		t.Errorf("unexpected user report %+v", userReport)
	}
	if workspaceReport.Total.Calls != 2 || len(workspaceReport.People) != 2 || len(workspaceReport.Agents) != 1 || serverReport.Total.Calls != 3 {
		t.Errorf("unexpected workspace report %+v or server report %+v", workspaceReport, serverReport)
	}
	for _, request := range []string{
		"GET " + workspacePath + "/usage", "GET " + workspacePath + "/usage/export", "GET /v1/admin/usage", "GET /v1/admin/usage/export", "GET /v1/admin/budgets",
		"PUT /v1/admin/caps", "DELETE /v1/admin/caps", "PUT /v1/admin/prices", "DELETE /v1/admin/prices",
	} {
		ada.Do(request, "{}").Expect(http.StatusForbidden)
	}

	export := ada.Do("GET /v1/usage/export", "").Expect(http.StatusOK).ExpectAbsent(servertest.AdminEmail)
	rows, err := csv.NewReader(strings.NewReader(export.Body)).ReadAll()
	if err != nil || len(rows) != 3 || rows[1][13] != "" || rows[2][3] != "'=1+1;'@x" || rows[2][13] != "0.100000000" {
		t.Errorf("got %q, %v", rows, err)
	}
	s.Do("GET /v1/usage?month=2001-01", "").Expect(http.StatusOK, `"days":[]`)
	s.Do("GET /v1/usage/export?month=soon", "").Expect(http.StatusBadRequest, "month")
	s.Do("PUT /v1/admin/prices", `{"model":"m","input":1,"cached":1,"output":1}`).Expect(http.StatusBadRequest, "provider/name")
	s.Do("PUT /v1/admin/prices", `{"model":"openai/m","input":1}`).Expect(http.StatusBadRequest)
	s.Do("PUT /v1/admin/caps", `{"kind":"person","name":"","cost":-1}`).Expect(http.StatusBadRequest, "cost")
	s.Do("PUT /v1/admin/caps", `{"kind":"person","name":"nobody@example.com"}`).Expect(http.StatusNotFound, "nobody@")
}

func TestBudgetLimitStopsTurnBetweenStepsAndAppliesToEveryAPI(t *testing.T) {
	s, model := startServer(t)
	draft, key := s.CreateReadyDraft(nil), s.NewKey("team", account.ListScopes()...)
	putAdminResource(s, "caps", `{"kind":"person","name":"","tokens":300}`)
	const rejection, loopBody = "Your monthly cap of 300 tokens is used up. It resets on 1 ", `{"cwd":"desk","prompt":"Loop","clientRequestId":"r"}`
	s.Do(startSessionRequest, loopBody).Expect(http.StatusOK, rejection)
	s.Do(startSessionRequest, loopBody).Expect(http.StatusOK, rejection) // a retry returns the existing turn

	if reply := key.Do(startSessionRequest, promptBody).Expect(http.StatusTooManyRequests, "budget_exceeded", rejection); reply.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	s.Do("POST /api/v1/agents/chat/"+draft, `{"query":"Hi","stream":true}`).Expect(http.StatusTooManyRequests, rejection)
	key.Do("POST /v1/chat/completions", `{"model":"team/desk","messages":[{"role":"user","content":"Hi"}]}`).
		Expect(http.StatusTooManyRequests, "insufficient_quota", rejection).ExpectHeader("X-Should-Retry", "false")
	key.WithHeader("Content-Type", "application/json").WithHeader("Accept", "application/json, text/event-stream").Do("POST "+workspacePath+"/mcp",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ask_agent","arguments":{"agent":"desk","message":"Hi"}}}`).
		Expect(http.StatusOK, `"isError":true`, rejection)
	if n := len(model.Requests()); n != 3 {
		t.Errorf("the model was called %d times", n)
	}

	s.NewMember("team", "ada@example.com", account.Viewer).Do(startSessionRequest, promptBody).Expect(http.StatusOK, `"complete"`)
	putAdminResource(s, "caps", `{"kind":"person","name":"Admin@example.com"}`)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK, `"complete"`)
	s.Do("DELETE /v1/admin/caps?kind=person&name=admin@example.com", "").Expect(http.StatusNoContent)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusTooManyRequests)
	s.AdvanceClock(31 * 24 * time.Hour)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK, `"complete"`)
}

func TestInterruptDoesNotBypassBudgetLimit(t *testing.T) {
	modelCalled := make(chan struct{}, 1)
	s, _ := startServer(t, servertest.WithModel(llmtest.New(t, func(llmtest.Request) llmtest.Reply {
		modelCalled <- struct{}{}
		return llmtest.Reply{Text: "Nearly all", Resume: t.Context().Done()}
	})))
	putAdminResource(s, "caps", `{"kind":"person","name":"","tokens":100}`)
	var started struct{ SessionID string }
	s.Do("POST "+workspacePath+"/agent/sessions", `{"cwd":"desk","prompt":"`+strings.Repeat("Tell me. ", 50)+`"}`).Expect(http.StatusCreated).Decode(&started)
	<-modelCalled
	s.Do("POST "+workspacePath+"/agent/sessions/"+started.SessionID+"/interrupt", "").Expect(http.StatusOK)
	if actual := getUsageReport(s.Client, "/v1/usage").Total; actual.UnreportedCalls != 1 || actual.PromptTokens < 100 {
		t.Fatalf("got %+v", actual)
	}
	s.Do(startSessionRequest, promptBody).Expect(http.StatusTooManyRequests, "budget_exceeded")
}

func TestCostLimitRejectsUnpricedModel(t *testing.T) {
	s, _ := startServer(t)
	putAdminResource(s, "caps", `{"kind":"workspace","name":"","cost":0.05}`)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusTooManyRequests, "openai/m", "has no price")
	putAdminResource(s, "caps", `{"kind":"workspace","name":"team","cost":0.05,"tokens":1000}`)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	s.Do("GET /v1/admin/budgets", "").Expect(http.StatusOK, `"unpriced":["openai/m"]`, `"name":"team"`)
	putAdminResource(s, "prices", `{"model":"openai/m","input":1000,"cached":500,"output":2000}`)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusTooManyRequests, "This workspace's monthly cap of $0.05 is used up")
}

func TestBudgetLimitDefersBackgroundJobs(t *testing.T) {
	s, _ := startServer(t, func(c *server.Settings) { c.Memory.MemoryModel, c.Memory.ObserveAfter = "", time.Hour })
	ada := s.NewMember("team", "ada@example.com", account.Editor)
	putAdminResource(s, "caps", `{"kind":"person","name":"ada@example.com","tokens":1}`)
	ada.NewKey("team", account.ScopeSessions).Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	const trainingPath = workspacePath + "/agents/desk/train"
	ada.Do("POST "+trainingPath, `{"files":[{"filename":"tea.txt","content":"Milk first."}]}`).Expect(http.StatusAccepted)
	s.AdvanceClock(2 * time.Hour)
	polltest.WaitUntil(t, "the job is queued and the other user's chat is observed", func() ([]any, bool) {
		jobs, purposes := ada.Do("GET "+trainingPath, "").Body, getUsageReport(s.Client, "/v1/usage").Purposes
		return []any{jobs, purposes}, strings.Contains(jobs, `"queued"`) && strings.Contains(jobs, "monthly cap") && len(purposes) == 2
	})
	if actual := getUsageReport(ada.Client, "/v1/usage").Total.Calls; actual != 1 {
		t.Errorf("%d calls, expected 1 under the budget limit", actual)
	}
	s.Do("DELETE /v1/admin/caps?kind=person&name=ada@example.com", "").Expect(http.StatusNoContent)
	polltest.WaitUntil(t, "training and observation finish and count toward Ada's usage", func() ([]any, bool) {
		s.AdvanceClock(time.Minute)
		jobs, purposes := ada.Do("GET "+trainingPath, "").Body, getUsageReport(ada.Client, "/v1/usage").Purposes
		return []any{jobs, purposes}, strings.Contains(jobs, `"state":"done"`) && len(purposes) == 3
	})
}

// repeatUntilRateLimited repeats request until it gets 429, since the token bucket refills during the test on a slow
// machine.
func repeatUntilRateLimited(t *testing.T, c apitest.Client, request, body, setting string) {
	t.Helper()
	for range 100 {
		if reply := c.Do(request, body); reply.Status != http.StatusOK {
			if reply.Expect(http.StatusTooManyRequests, "rate_limited", setting).Header.Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
			return
		}
	}
	t.Errorf("%s was never rate-limited", request)
}

func TestRateLimitsApplyPerPrincipal(t *testing.T) {
	s, _ := startServer(t, func(c *server.Settings) { c.Rates = server.Rates{TurnsPerMinute: 2, RequestsPerMinute: 20} })
	key := s.NewKey("team", account.ListScopes()...)
	repeatUntilRateLimited(t, key, startSessionRequest, promptBody, "ROOST_TURNS_PER_MINUTE")
	repeatUntilRateLimited(t, key, "GET "+workspacePath+"/agents", "", "ROOST_REQUESTS_PER_MINUTE")
	s.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
	s.AdvanceClock(time.Minute)
	key.Do(startSessionRequest, promptBody).Expect(http.StatusOK)
}
