package apps_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/api/v1/apps"
	"roost/internal/auth/account"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/platform/polltest"
	"roost/internal/server"
)

func TestRegistrationReconcilesAppsAtomically(t *testing.T) {
	f := newFixture(t)
	for expected, invalidFields := range map[string]object{
		"outside its agent": {"path": "desk-2/web"}, "'..'": {"path": "desk/../web"}, "Two apps": {"path": "desk/web/"},
		"apiScopes": {"apiScopes": []string{"everything"}}, "reserved": {"slug": "root"}, "port": {"port": 70000},
		"'command'": {"command": " "}, ".git": {"path": "desk/.git/x"},
	} {
		registerAgent(f.Client, "desk", newDeclaration(nil), newDeclaration(invalidFields)).Expect(400, expected)
	}
	f.Do("GET "+workspacePath+"/agents", "").Expect(200, `"agents":[]`)
	f.Do("GET "+workspacePath+"/apps", "").Expect(200, `"items":[]`)

	scopes := []string{"agents", "files:read"}
	registerAgent(f.Client, "desk", newDeclaration(object{"apiScopes": scopes})).Expect(201, `[{"slug":"web","path":"desk/web","status":"created"}]`)
	registerAgent(f.Client, "desk", newDeclaration(object{"slug": "new", "apiScopes": []string{scopes[1], scopes[0]}})).
		Expect(200, `"slug":"web","path":"desk/web","status":"unchanged"`)
	registerAgent(f.Client, "desk", newDeclaration(object{"path": "desk"}), newDeclaration(object{"name": "Web"})).
		Expect(200, `"slug":"web-2","path":"desk","status":"created"`, `"status":"updated"`)
	registerAgent(f.Client, "shop", newDeclaration(object{"path": "shop/a"})).Expect(201, `"slug":"web-3"`)
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"desk","to":"front/desk"}`).Expect(200)
	f.Do("GET "+workspacePath+"/apps?limit=1", "").Expect(200, `"path":"front/desk/web","name":"Web"`, `"nextCursor":"web"`)
	f.Do("GET "+workspacePath+"/apps?agent=desk&cursor=web", "").Expect(200, "web-2").ExpectAbsent("web-3").ExpectAbsent(`"web"`)

	registerAgent(f.NewKey("team", account.ScopeAgents), "shop", newDeclaration(object{"path": "shop/b", "apiScopes": scopes})).
		Expect(403, "files:read")
}

func TestAppInstallsOncePerChangeInPrivateCopy(t *testing.T) {
	f := newFixture(t)
	f.writeFile("desk/web/.env", "SECRET=1")
	f.writeFile("desk/web/prod.env", "SECRET=1")
	f.declareApp(object{"installCommand": `echo "[$ROOST_APP_API_KEY]" >> "$ROOST_APP_DATA/installs"; touch built`})
	browser := f.openApp(f.User, "web")
	expectInstallCount := func(n int) {
		t.Helper()
		if actual := browser.Do("GET /data/installs", "").Expect(200).Body + "\n"; actual != strings.Repeat("[]\n", n) {
			t.Errorf("installs: %q, expected %d with no key", actual, n)
		}
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { browser.Do("GET /page.txt", "").Expect(200, "first") })
	}
	wg.Wait()
	browser.Do("GET /built", "").Expect(200)
	browser.Do("GET /.env", "").Expect(404)
	browser.Do("GET /prod.env", "").Expect(404)
	f.Do("GET "+workspacePath+"/files/desk/web/built", "").Expect(404)

	process := browser.getRequestInfo()
	f.writeFile("desk/web/page.txt", "first")
	f.writeFile("desk/web/.agents/local/answers.md", "saved")
	if f.openApp(f.User, "web").getRequestInfo().Key != process.Key {
		t.Error("the app restarted though its code is the same")
	}
	f.Do("POST "+workspacePath+"/apps/web/restart", "").Expect(200)
	if browser.getRequestInfo().Key == process.Key {
		t.Error("the app did not restart")
	}
	f.Restart(nil)
	expectInstallCount(1)

	f.writeFile("desk/web/page.txt", "second")
	f.AdvanceClock(time.Minute)
	browser.Do("GET /page.txt", "").Expect(200, "second")
	expectInstallCount(2)

	browser.Do("GET /shout", "").Expect(200)
	f.WaitForText("GET "+workspacePath+"/apps/web/logs", "last words")
	if size := len(f.Do("GET "+workspacePath+"/apps/web/logs", "").Body); size > 500_000 {
		t.Errorf("the log has %d bytes", size)
	}
	f.Do("DELETE "+workspacePath+"/apps/web", "").Expect(200)
	browser.Do("GET /", "").Expect(404, "App not found")
	if remaining := f.FindFilesContaining("last words"); len(remaining) > 0 {
		t.Errorf("files remain after removal: %v", remaining)
	}
}

func TestStartFailuresAreReportedAndRecoverable(t *testing.T) {
	f := newFixture(t)
	registerAgent(f.Client, "desk", newDeclaration(nil)).Expect(201)
	browser := f.openApp(f.User, "web")
	browser.Do("GET /", "").Expect(503, "no folder at", "desk/web")

	f.declareApp(object{"installCommand": "echo '<b>no such' package; exit 7"})
	browser.Do("GET /", "").Expect(502, "install command failed with exit code 7")
	browser.WithHeader("Accept", "text/html").Do("GET /", "").Expect(502, "&lt;b&gt;no such package")
	f.openApp(f.NewMember("team", "v@example.com", account.Viewer), "web").WithHeader("Accept", "text/html").
		Do("GET /", "").Expect(502, "exit code 7").ExpectAbsent("no such")
	f.Do("GET "+workspacePath+"/apps", "").Expect(200, `"status":"failed"`, "exit code 7")

	f.declareApp(object{"command": "sleep 600"})
	browser.WithHeader("Sec-Fetch-Mode", "navigate").Do("GET /", "").Expect(202, "Starting web").ExpectHeader("Refresh", "0")
	polltest.WaitUntil(t, "the start timeout expires", func() (string, bool) {
		f.AdvanceClock(5 * time.Second)
		body := f.Do("GET "+workspacePath+"/apps/web", "").Body
		return body, strings.Contains(body, "did not listen on $PORT within 1m0s (ROOST_APP_START_TIMEOUT)")
	})

	f.declareApp(nil)
	browser.Do("POST /exit", "").Expect(502)
	f.waitForStatus("failed")
	browser.Do("GET /page.txt", "").Expect(200, "first")
}

func TestRepeatedStartFailuresBackOff(t *testing.T) {
	f := newFixture(t)
	f.declareApp(object{"command": "exit 4"})
	browser := f.openApp(f.User, "web")
	countStarts := func() int {
		browser.Do("GET /", "").Expect(502, "exit code 4 before it listened")
		return strings.Count(f.Do("GET "+workspacePath+"/apps/web/logs", "").Body, "$ exit 4")
	}
	for n := 1; n <= 7; n++ {
		f.AdvanceClock(5 * time.Minute)
		if actual := countStarts(); actual != n {
			t.Fatalf("%d starts, expected %d", actual, n)
		}
	}
	f.AdvanceClock(time.Minute)
	if actual := countStarts(); actual != 7 {
		t.Errorf("%d starts, expected 7 during the backoff", actual)
	}
}

func TestAnAppStopsWhenIdleDisabledOrUnregistered(t *testing.T) {
	f := newFixture(t, func(s *server.Settings) { s.Apps.MaxRunningApps = 1 })
	f.declareApp(nil)
	browser := f.openApp(f.User, "web")
	key := browser.getRequestInfo().Key
	f.waitForStatus("running")
	registerAgent(f.Client, "shop", newDeclaration(object{"path": "shop", "slug": "till"})).Expect(201)
	f.openApp(f.User, "till").Do("GET /", "").Expect(503, "ROOST_MAX_RUNNING_APPS")
	polltest.WaitUntilEqual(t, "the status for an idle app's key", 401, func() int {
		f.AdvanceClock(15 * time.Minute)
		return f.Anonymous.WithToken(key).Do("GET "+workspacePath+"/apps", "").Status
	})
	f.waitForStatus("stopped")

	browser.getRequestInfo()
	f.Do("POST "+workspacePath+"/agents/desk/disabled", `{"disabled":true}`).Expect(200)
	browser.Do("GET /", "").Expect(409, "agent_disabled")
	f.waitForStopCount(2)
	f.Do("POST "+workspacePath+"/agents/desk/disabled", `{"disabled":false}`).Expect(200)
	browser.getRequestInfo()
	f.Do("DELETE "+workspacePath+"/agents/desk", "").Expect(200)
	browser.Do("GET /", "").Expect(404)
	f.waitForStopCount(3)
}

func TestOriginAuthorizesOnlyMembersAndStripsCredentials(t *testing.T) {
	f := newFixture(t)
	f.declareApp(nil)
	registerAgent(f.Client, "shop", newDeclaration(object{"path": "shop", "slug": "till"})).Expect(201)
	viewer := f.NewMember("team", "v@example.com", account.Viewer)

	launchURL, expiredURL := f.getLaunchURL(viewer, "web"), f.getLaunchURL(viewer, "web")
	if setCookie := f.recordGet(launchURL, "").Header().Get("Set-Cookie"); !strings.HasSuffix(setCookie, "; Path=/; HttpOnly; Secure; SameSite=None; Partitioned") {
		t.Errorf("the cookie is %q", setCookie)
	}
	replayStatus := f.recordGet(launchURL, "").Code
	if f.AdvanceClock(2 * time.Minute); replayStatus != 401 || f.recordGet(expiredURL, "").Code != 401 {
		t.Error("a reused or expired one-time token was accepted")
	}
	if w := f.recordGet("http://192.0.2.1"+workspacePath+"/apps/web/launch", viewer.Token); !strings.Contains(w.Body.String(), "ROOST_APPS_DOMAIN") {
		t.Errorf("a remote client got %d %s", w.Code, w.Body)
	}

	browser := f.openApp(viewer, "web")
	browser.WithHeader("Cookie", "").WithToken(viewer.Token).Do("GET /", "").Expect(401, "Open this app from Roost")
	f.openApp(viewer, "till").WithHeader("Cookie", browser.cookie).Do("GET /", "").Expect(401)
	browser.Do("GET /v1/whoami", "").Expect(404, "page not found")
	browser.WithHeader("Sec-Fetch-Site", "cross-site").Do("POST /seen", "").Expect(403)
	browser.WithHeader("Origin", "http://other.localhost").Do("GET /echo", "").Expect(403)

	var actual appRequestInfo
	reply := browser.WithToken(viewer.Token).WithHeader("Cookie", "a=1; roost_session="+viewer.Token+"; "+browser.cookie).WithHeader("X_roost_role", "owner").
		Do("GET /seen", "").ExpectHeader("Clear-Site-Data", "").
		ExpectHeader("Content-Security-Policy", "frame-ancestors 'self' http://localhost:8787").ExpectAbsent(viewer.Token).ExpectAbsent("owner")
	if reply.Decode(&actual); actual.Header.Get("Cookie") != "a=1" || actual.Header.Get("X-Roost-Role") != "viewer" || actual.Workspace != "team" {
		t.Errorf("the app received %+v", actual)
	}
	if setCookie := fmt.Sprint(reply.Header["Set-Cookie"]); setCookie != "[cart=1; Secure; SameSite=None; Partitioned]" {
		t.Errorf("the app set %s", setCookie)
	}
	roostClient := f.Anonymous.WithHeader("Cookie", "roost_session="+viewer.Token)
	roostClient.Do("GET /v1/whoami", "").Expect(200)
	roostClient.WithHeader("Sec-Fetch-Site", "same-site").WithHeader("Referer", "http://"+browser.host+"/").Do("GET /v1/whoami", "").Expect(401)

	upgraded, err := browser.WithHeader("Connection", "Upgrade").WithHeader("Upgrade", "websocket").WithHeader("Origin", "http://"+browser.host).Open("GET /echo", nil)
	if err != nil || upgraded.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(upgraded, err)
	}
	defer upgraded.Body.Close()
	fmt.Fprint(upgraded.Body.(io.Writer), "ping")
	echo := make([]byte, 4)
	if _, err := io.ReadFull(upgraded.Body, echo); string(echo) != "ping" {
		t.Errorf("echo: %q, %v", echo, err)
	}
	f.Do(fmt.Sprint("DELETE ", workspacePath, "/members/", viewer.ID), "").Expect(200)
	browser.Do("GET /", "").Expect(404)
	_, _ = io.Copy(io.Discard, upgraded.Body) // returns only when the server closes the connection
}

func TestDeactivationRevokesAppCookiesAndNewOwnerRunsApp(t *testing.T) {
	f := newFixture(t)
	ada, bob := f.NewMember("team", "ada@example.com", account.Owner), f.NewMember("team", "bob@example.com", account.Viewer)
	f.declareApp(nil)
	registerAgent(ada.Client, "shop", newDeclaration(object{"path": "shop", "slug": "till"})).Expect(201)
	browser, launchURL, userRequest := f.openApp(ada, "web"), f.getLaunchURL(ada, "web"), fmt.Sprint("POST /v1/users/", ada.ID)
	browser.getRequestInfo()
	f.Do("DELETE "+workspacePath+"/members/me", "").Expect(200)

	f.Do(userRequest+"/deactivate", "").Expect(200)
	browser.Do("GET /", "").Expect(401)
	staleCookie, _, _ := strings.Cut(f.recordGet(launchURL, "").Header().Get("Set-Cookie"), ";")
	browser.WithHeader("Cookie", staleCookie).Do("GET /", "").Expect(401)
	f.Do(userRequest+"/handover", `{"to":"bob@example.com"}`).Expect(200, `"team"`)
	f.openApp(bob, "till").getRequestInfo()
	f.Do(userRequest+"/reactivate", "").Expect(200)
	browser.Do("GET /", "").Expect(401)
}

func TestALockedAgentOpensOnlyItsOnboardingApp(t *testing.T) {
	f := newFixture(t)
	f.declareApp(nil)
	browser := f.openApp(f.User, "web")
	browser.getRequestInfo()
	f.writeFile("desk/agent.json", `{"onboarding":{"kind":"app","app":"setup"}}`)
	browser.Do("GET /", "").Expect(409, "onboarding_required")
	f.Do("GET "+workspacePath+"/apps/web/launch", "").Expect(409, "onboarding_required")
	f.Do("GET "+workspacePath+"/apps", "").Expect(200, `"status":"locked"`)
	f.writeFile("desk/agent.json", `{"onboarding":{"kind":"app","app":"web"}}`)
	f.getLaunchURL(f.User, "web")
}

func TestAnAgentStaysLockedUntilItsOnboardingAppIsRepaired(t *testing.T) {
	f := newFixture(t)
	f.writeFile("desk/agent.json", `{"onboarding":{"kind":"app","app":"web"}}`)
	const startSessionRequest, promptBody = "POST " + workspacePath + "/agent/sessions/wait", `{"prompt":"hi","cwd":"desk"}`
	f.declareApp(object{"installCommand": "exit 7"})
	browser := f.openApp(f.User, "web")
	browser.Do("GET /", "").Expect(502, "install command failed with exit code 7")
	f.Do(startSessionRequest, promptBody).Expect(409, "onboarding_required")

	f.declareApp(object{"command": "sleep 600"})
	f.Do("POST "+workspacePath+"/apps/web/restart", "").Expect(200)
	polltest.WaitUntil(t, "the start timeout expires", func() (string, bool) {
		f.AdvanceClock(5 * time.Second)
		body := f.Do("GET "+workspacePath+"/apps/web", "").Body
		return body, strings.Contains(body, "did not listen")
	})
	f.Do(startSessionRequest, promptBody).Expect(409, "onboarding_required")

	f.declareApp(object{"apiScopes": []string{"agents"}})
	f.Anonymous.WithToken(browser.getRequestInfo().Key).Do("POST "+workspacePath+"/app/onboarded", `{"onboarded":true}`).Expect(200)
	f.Do(startSessionRequest, promptBody).Expect(200)
}

func TestAppCredentialIsLimitedByScopesAndRegistrarRole(t *testing.T) {
	f := newFixture(t)
	f.declareApp(nil)
	registrar := f.NewMember("team", "o@example.com", account.Owner)
	scoped := newDeclaration(object{"apiScopes": []string{"agents", "files:write", "members", "integrations"}})
	registerAgent(registrar.Client, "desk", scoped).Expect(200)
	browser := f.openApp(f.User, "web")
	app := f.Anonymous.WithToken(browser.getRequestInfo().Key)
	app.Do("PUT "+workspacePath+"/files/note.txt", "hello").Expect(201)
	app.Do("GET "+workspacePath+"/files/note.txt", "").Expect(403, "files:read")
	app.Do("POST "+workspacePath+"/invitations", `{"role":"owner"}`).Expect(403, "yours is editor")
	app.Do("POST "+workspacePath+"/keys", `{"name":"k","scopes":["agents"]}`).Expect(403)
	app.Do("GET /v1/whoami", "").Expect(403)
	app.Do("GET /v1/ws/"+registrar.Workspace+"/agents", "").Expect(404)
	registerAgent(app, "desk", newDeclaration(nil)).Expect(403, "cannot register apps")

	memberPath := fmt.Sprint(workspacePath, "/members/", registrar.ID)
	f.Do("PATCH "+memberPath, `{"role":"viewer"}`).Expect(200)
	app.Do("PUT "+workspacePath+"/files/note.txt", "again").Expect(403, "yours is viewer")
	f.Do("DELETE "+memberPath, "").Expect(200)
	app.Do("GET "+workspacePath+"/agents", "").Expect(401)
	f.Do("POST "+workspacePath+"/apps/web/restart", "").Expect(200)
	browser.Do("GET /", "").Expect(409, "has left the workspace")
	registerAgent(f.Client, "desk", scoped).Expect(200, "unchanged")
	browser.getRequestInfo()
}

func TestConfinedAppAccessesOnlyItsOwnAgent(t *testing.T) {
	f := newFixture(t)
	allScopes := object{"apiScopes": account.ListScopes()}
	f.declareApp(allScopes)
	registerAgent(f.Client, "desk-2", newDeclaration(object{"path": "desk-2", "slug": "till"})).Expect(201)
	f.Restart(func() {
		store, err := db.Open(t.Context(), db.Config{Dir: f.Settings.Data, URL: f.Settings.Storage.DatabaseURL}, schema.Migrations)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		if _, err := store.Exec(t.Context(), `UPDATE apps SET confined = TRUE`); err != nil {
			t.Fatal(err)
		}
	})
	f.declareApp(allScopes) // redeclaring does not clear the confined flag
	app := f.Anonymous.WithToken(f.openApp(f.User, "web").getRequestInfo().Key)
	app.Do("GET "+workspacePath+"/files/desk/web/page.txt", "").Expect(200, "first")
	app.Do("GET "+workspacePath+"/agents/desk/memory", "").Expect(200)
	app.Do("POST "+workspacePath+"/agent/sessions/wait", `{"prompt":"hi","cwd":"desk"}`).Expect(200)
	f.Do("GET "+workspacePath+"/agent/sessions", "").Expect(200, `"items":[]`)
	app.Do("GET "+workspacePath+"/files/desk/%2e%2e/desk-2/x", "").Expect(400)
	for _, request := range []string{
		"GET /files/desk-2/x", "GET /files", "GET /zip", "POST /file-actions", "GET /agents", "GET /agents/desk-2/memory",
		"DELETE /agents/desk", "GET /members", "GET /apps/till/launch", "POST /agent/sessions", "POST /agents/root/sessions/default/messages",
	} {
		app.Do(strings.Replace(request, " ", " "+workspacePath, 1), `{"prompt":"hi","cwd":"desk-2"}`).Expect(403, "only that agent")
	}
}

func TestAppsDomain(t *testing.T) {
	for domain, publicURL := range map[string]string{"*.example.com": "https://a.example.com", "apps.example.com": "http://a.example.com"} {
		if _, err := apps.NewOrigins(domain, publicURL); err == nil || !strings.Contains(err.Error(), "ROOST_APPS_DOMAIN") {
			t.Errorf("%s with %s: %v", domain, publicURL, err)
		}
	}
	f := newFixture(t, func(s *server.Settings) {
		s.PublicURL, s.Apps.AppsDomain = "https://roost.example.com", "apps.example.net"
	})
	f.declareApp(nil)
	if browser := f.openApp(f.User, "web"); !strings.HasSuffix(browser.host, ".apps.example.net") || browser.getRequestInfo().Header.Get("X-Forwarded-Proto") != "https" {
		t.Errorf("the app is at %s", browser.host)
	}
}
