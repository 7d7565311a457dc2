package sessions_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

const memberEmail = "member@example.com"

// openStream sends a request and returns its unread response body.
func (f fixture) openStream(client apitest.Client, request, body string) io.Reader {
	f.t.Helper()
	response, err := client.Open(request, strings.NewReader(body))
	f.requireNoError(err)
	f.t.Cleanup(func() { _ = response.Body.Close() })
	f.assertEqual(response.StatusCode, http.StatusOK)
	return response.Body
}

func (f fixture) waitForModelRequests(count int) {
	polltest.WaitUntil(f.t, fmt.Sprint("the model has ", count, " requests"), func() (int, bool) {
		requestCount := len(f.model.Requests())
		return requestCount, requestCount >= count
	})
}

// startBlockedTurn starts a session whose first turn blocks in the model until f.unblock is closed, and returns its path.
func (f fixture) startBlockedTurn(client apitest.Client) string {
	var started turnResult
	requestCount := len(f.model.Requests())
	client.Do("POST "+sessionsPath, `{"prompt":"slow","cwd":"sales"}`).Expect(201).Decode(&started)
	f.waitForModelRequests(requestCount + 1)
	return sessionsPath + "/" + started.SessionID
}

// waitForHistory returns the session's history once it is idle.
func (f fixture) waitForHistory(client apitest.Client, sessionPath string) apitest.Reply {
	client.WaitForText("GET "+sessionPath, `"status":"idle"`)
	return client.Do("GET "+sessionPath+"/history", "")
}

func TestLosingAccessInterruptsTheRunningTurn(t *testing.T) {
	memberPath := func(member servertest.User) string { return fmt.Sprint(workspacePath, "/members/", member.ID) }
	addAgain := func(f fixture) {
		f.Do("POST "+workspacePath+"/members", `{"email":"`+memberEmail+`","role":"editor"}`).Expect(201)
	}
	for name, c := range map[string]struct {
		change      func(f fixture, member servertest.User)
		expectedEnd string
	}{
		"removal": {func(f fixture, m servertest.User) { f.Do("DELETE "+memberPath(m), "").Expect(200); addAgain(f) }, "interrupted"},
		"leaving": {func(f fixture, m servertest.User) {
			m.Do("DELETE "+workspacePath+"/members/me", "").Expect(200)
			addAgain(f)
		}, "interrupted"},
		"demotion": {func(f fixture, m servertest.User) {
			f.Do("PATCH "+memberPath(m), `{"role":"viewer"}`).Expect(200)
		}, "interrupted"},
		"password change from another sign-in": {func(f fixture, _ servertest.User) {
			changePassword(servertest.SignIn(f.t, f.Anonymous, memberEmail))
		}, "interrupted"},
		"password change after logout": {func(f fixture, m servertest.User) {
			m.Do("POST /api/v1/logout", "").Expect(200)
			changePassword(servertest.SignIn(f.t, f.Anonymous, memberEmail))
		}, "interrupted"},
		"password change from the same sign-in": {func(_ fixture, m servertest.User) { changePassword(m) }, "complete"},
		"promotion":                             {func(f fixture, m servertest.User) { f.Do("PATCH "+memberPath(m), `{"role":"owner"}`).Expect(200) }, "complete"},
		"logout":                                {func(_ fixture, m servertest.User) { m.Do("POST /api/v1/logout", "").Expect(200) }, "complete"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			member := f.NewMember("acme", memberEmail, account.Editor)
			memberSession, adminSession := f.startBlockedTurn(member.Client), f.startBlockedTurn(f.Client)
			c.change(f, member)
			memberClient := servertest.SignIn(t, f.Anonymous, memberEmail).Client
			if c.expectedEnd == "interrupted" { // the turn must end while the model is still blocked
				f.waitForHistory(memberClient, memberSession)
			}
			close(f.unblock)
			f.waitForHistory(memberClient, memberSession).Expect(200, `"type":"`+c.expectedEnd+`"`)
			f.waitForHistory(f.Client, adminSession).Expect(200, `"type":"complete"`)
		})
	}
}

func changePassword(user servertest.User) {
	user.Do("POST /v1/me/password", servertest.JSON(object{"currentPassword": servertest.Password, "newPassword": servertest.Password})).Expect(200)
}

func TestRevokingAKeyEndsItsRunningAndQueuedTurns(t *testing.T) {
	f := newFixture(t)
	key := f.NewPersonalKey("acme", account.ScopeSessions)
	sessionPath := f.startBlockedTurn(key)
	key.Do("POST "+sessionPath+"/messages", `{"prompt":"queued by the key"}`).Expect(200)
	f.Do("POST "+sessionPath+"/messages", `{"prompt":"queued in person"}`).Expect(200)

	var keys struct{ Items []struct{ ID string } }
	f.Do("GET "+workspacePath+"/keys", "").Expect(200).Decode(&keys)
	f.Do("DELETE "+workspacePath+"/keys/"+keys.Items[0].ID, "").Expect(200)
	defer close(f.unblock)
	f.waitForHistory(f.Client, sessionPath).Expect(200, `"type":"interrupted"`, `"type":"failed"`, "You said: queued in person").
		ExpectAbsent("You said: queued by the key")
	f.assertEqual(len(f.model.Requests()), 2)
}

func TestDisablingAnAppsAgentEndsItsQueuedTurns(t *testing.T) {
	const metricsToken = "a token for the scraper"
	f := newFixture(t)
	f.Settings.Operations.MetricsToken = metricsToken
	f.Restart(nil)
	f.Do("POST "+workspacePath+"/agents", `{"path":"host","slug":"host","apps":[{"path":"host/app","slug":"app","command":"true","apiScopes":["sessions"]}]}`).Expect(201)
	app := f.AsApp("acme", "app")
	sessionPath := f.startBlockedTurn(app)
	app.Do("POST "+sessionPath+"/messages", `{"prompt":"queued"}`).Expect(200)
	f.Do("POST "+workspacePath+"/agents/host/disabled", `{"disabled":true}`).Expect(200)
	close(f.unblock)
	f.Anonymous.WithToken(metricsToken).WaitForText("GET /metrics", "\nroost_open_turns 0\n")
	f.assertEqual(len(f.model.Requests()), 1)
}

func TestLogoutEndsChatStreams(t *testing.T) {
	f := newFixture(t)
	chat := "POST /api/v1/agents/chat/" + f.CreateReadyDraft(nil)
	streams := map[string]io.Reader{
		"text":   f.openStream(f.Client, chat, `{"query":"slow","stream":true,"session_id":"text"}`),
		"events": f.openStream(f.WithHeader("Accept", "text/event-stream"), chat, `{"query":"slow","stream":true,"session_id":"events"}`),
		"OpenAI": f.openStream(f.Client, "POST /v1/chat/completions", `{"model":"acme/sales","stream":true,"messages":[{"role":"user","content":"slow"}]}`),
	}
	f.waitForModelRequests(len(streams))
	f.Do("POST /api/v1/logout", "").Expect(200)
	close(f.unblock)
	for name, stream := range streams {
		body, err := io.ReadAll(stream)
		f.requireNoError(err)
		if strings.Contains(string(body), "slow") || !strings.Contains(string(body), "Authentication required.") {
			t.Errorf("%s stream: expected an error in place of the answer, got %q", name, body)
		}
	}
}

func TestWaitingRequestsFailWhenTheSignInEnds(t *testing.T) {
	for name, endSignIn := range map[string]func(fixture){
		"logout": func(f fixture) { f.Do("POST /api/v1/logout", "").Expect(200) },
		"expiry": func(f fixture) { f.AdvanceClock(31 * 24 * time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			defer close(f.unblock)
			id := f.CreateReadyDraft(nil)
			f.Do("PUT /api/v1/agents/user/"+id, "").Expect(200)
			requests := map[string]string{
				"POST /api/v1/agents/chat/" + id: `{"query":"slow"}`,
				"POST " + sessionsPath + "/wait": `{"prompt":"slow"}`,
				"POST /v1/chat/completions":      `{"model":"acme/sales","messages":[{"role":"user","content":"slow"}]}`,
				"POST " + workspacePath + "/mcp": `{"jsonrpc":"2.0","id":1,"method":"tools/call",
					"params":{"name":"ask_agent","arguments":{"agent":"sales","message":"slow"}}}`,
			}
			bodies := make(chan string, len(requests))
			for request, body := range requests {
				go func() {
					bodies <- f.WithHeader("Accept", "application/json, text/event-stream").WithHeader("Content-Type", "application/json").Do(request, body).Body
				}()
			}
			f.waitForModelRequests(len(requests))
			endSignIn(f)
			polltest.WaitUntilEqual(t, "the response count", len(requests), func() int { return len(bodies) })
			for range requests {
				f.assertContains(<-bodies, "Authentication required.", true)
			}
		})
	}
}

func TestRemovalAbortsDownloads(t *testing.T) {
	f := newFixture(t)
	member := f.NewMember("acme", memberEmail, account.Viewer)
	content := make([]byte, 40<<20) // incompressible, and larger than the socket buffers
	_, _ = rand.Read(content)
	f.requireNoError(os.WriteFile(f.Path("drives/acme/sales/large.bin"), content, 0o644))
	downloads := []io.Reader{
		f.openStream(member.Client, "GET "+workspacePath+"/files/sales/large.bin", ""),
		f.openStream(member.Client, "GET "+workspacePath+"/zip?path=sales", ""),
	}
	f.Do(fmt.Sprint("DELETE ", workspacePath, "/members/", member.ID), "").Expect(200)
	for i, download := range downloads {
		if byteCount, err := io.Copy(io.Discard, download); err == nil {
			t.Errorf("download %d completed with %d bytes", i, byteCount)
		}
	}
}
