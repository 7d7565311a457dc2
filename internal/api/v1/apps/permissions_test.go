package apps_test

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func (f fixture) waitUntilUpdateContains(replica, text string) {
	f.t.Helper()
	f.WaitForText("GET "+replica+"/update", text)
}

func TestChangedAppCodeHasNoNetworkUntilAcknowledged(t *testing.T) {
	f := newFixture(t)
	origin, replica := f.installReplica(f.User)
	assertNetwork := func(expected bool) {
		t.Helper()
		browser := f.openApp(f.User, "web")
		if proxy := browser.getRequestInfo().Proxy; (proxy != "") != expected {
			t.Fatalf("HTTPS_PROXY is %q, expected network access: %v", proxy, expected)
		}
		policies := strings.Join(browser.Do("GET /page.txt", "").Header.Values("Content-Security-Policy"), ",")
		if strings.Contains(policies, "default-src 'self'") == expected {
			t.Errorf("Content-Security-Policy is %q, expected network access: %v", policies, expected)
		}
		if status := browser.WithHeader("Sec-Fetch-Dest", "document").Do("GET /page.txt", "").Status; (status == 200) != expected {
			t.Errorf("top-level navigation returned %d, expected network access: %v", status, expected)
		}
	}
	f.Do("PUT "+origin+"/AGENTS.md", "NEW-PROMPT").Expect(201)
	f.waitUntilUpdateContains(replica, "NEW-PROMPT")
	assertNetwork(true)

	f.Do("PUT "+origin+"/web/page.txt", "second").Expect(200)
	f.waitUntilUpdateContains(replica, "second")
	assertNetwork(false)
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(200, "second")
	f.Do("GET "+replica+"/update", "").Expect(200, `"kind":"app_code","name":"web"`)
	f.Do("GET "+workspacePath+"/apps/web", "").Expect(200, `"codeUnacknowledged":true`)

	f.Do("POST "+replica+"/acknowledge", "").Expect(200)
	assertNetwork(true)
}

func TestOfflineAppCannotStartTurnsOrTraining(t *testing.T) {
	f := newFixture(t)
	origin, replica := f.installReplica(f.User)
	app := newDeclaration(object{"apiScopes": []string{"agents", "sessions", "files:read", "files:write"}})
	f.Do("POST /v1/ws/"+f.Workspace+"/agents", servertest.JSON(object{"path": "desk", "slug": "desk", "apps": []object{app}})).Expect(200)
	f.waitUntilUpdateContains(replica, "files:write")
	f.Do("POST "+replica+"/acknowledge", "").Expect(200)
	f.Do("PUT "+origin+"/web/page.txt", "second").Expect(200)
	f.waitUntilUpdateContains(replica, "second")

	const prompt, training = `{"cwd":"desk","prompt":"Hello."}`, `{"files":[{"filename":"a.txt","content":"text"}]}`
	key := f.openApp(f.User, "web").getRequestInfo().Key
	offline := f.Anonymous.WithToken(key)
	for route, body := range map[string]string{
		"/agents/desk/train": training, "/agent/sessions": prompt, "/agent/sessions/any/answer": `{"approve":true}`,
		"/agents/desk/sessions/default/messages": `{"prompt":"Hello."}`, "/mcp": `{}`,
	} {
		offline.Do("POST "+workspacePath+route, body).Expect(403, "acknowledges")
	}
	offline.Do("PUT "+workspacePath+"/files/desk/.agents/local/state.txt", "saved").Expect(201)
	offline.Do("GET "+workspacePath+"/files/desk/.agents/local/state.txt", "").Expect(200, "saved")
	f.Anonymous.WithToken(strings.Replace(key, "offline_", "", 1)).Do("POST "+workspacePath+"/agent/sessions", prompt).Expect(401)

	f.Do("POST "+replica+"/acknowledge", "").Expect(200)
	f.Anonymous.WithToken(f.openApp(f.User, "web").getRequestInfo().Key).Do("POST "+workspacePath+"/agent/sessions/wait", prompt).Expect(200)
}

func TestAppWithInstallCommandRunsAcknowledgedCode(t *testing.T) {
	f := newFixture(t)
	origin, replica := f.installReplica(f.User)
	app := newDeclaration(object{"installCommand": `test -n "$HTTPS_PROXY"`})
	f.Do("POST /v1/ws/"+f.Workspace+"/agents", servertest.JSON(object{"path": "desk", "slug": "desk", "apps": []object{app}})).Expect(200)
	f.waitUntilUpdateContains(replica, "app_install")
	f.Do("POST "+replica+"/acknowledge", "").Expect(200)

	f.Do("PUT "+origin+"/web/page.txt", "second").Expect(200)
	f.waitUntilUpdateContains(replica, "second")
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(200, "first")

	f.Do("POST "+replica+"/acknowledge", "").Expect(200)
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(200, "second")
}

func TestViewerCannotUseOnboardingApp(t *testing.T) {
	f := newFixture(t)
	f.declareApp(object{"apiScopes": []string{"agents"}})
	viewer, editor := f.NewMember("team", "v@example.com", account.Viewer), f.NewMember("team", "e@example.com", account.Editor)
	viewerBrowser, editorBrowser := f.openApp(viewer, "web"), f.openApp(editor, "web")
	f.writeFile("desk/agent.json", `{"onboarding":{"kind":"app","app":"web","hideAfterOnboarded":false}}`)

	for _, onboarded := range []bool{false, true} {
		f.Do("POST "+workspacePath+"/agents/desk/onboarded", servertest.JSON(object{"onboarded": onboarded})).Expect(200)
		viewer.Do("GET "+workspacePath+"/apps/web/launch", "").Expect(403, "editors")
		viewerBrowser.Do("POST /seen", "").Expect(403, "editors")
		viewer.Do("GET "+workspacePath+"/apps", "").Expect(200, `"hidden":true`, `"status":"locked"`)
		editor.Do("GET "+workspacePath+"/apps", "").Expect(200, `"hidden":false`).ExpectAbsent("locked")
		editorBrowser.Do("POST /seen", "").Expect(200)
	}
	f.Do(fmt.Sprint("PATCH ", workspacePath, "/members/", editor.ID), `{"role":"viewer"}`).Expect(200)
	editorBrowser.Do("POST /seen", "").Expect(403, "editors")
}
