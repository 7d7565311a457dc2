package agents_test

import (
	"archive/zip"
	"strings"
	"testing"

	"roost/internal/server/servertest"
)

const (
	markByAppRequest    = "POST " + workspacePath + "/app/onboarded"
	appOnboardingConfig = `{"onboarding":{"kind":"app","app":"./setup/"}}`
)

// registerApps registers agent with apps. Each app is a slice of its slug, its path and its scopes.
func (f onboardingFixture) registerApps(agent string, apps ...[]string) {
	f.t.Helper()
	var specs []object
	for _, app := range apps {
		specs = append(specs, object{"slug": app[0], "path": agent + "/" + app[1], "command": "true", "apiScopes": app[2:]})
	}
	if reply := f.Do("POST "+workspacePath+"/agents", servertest.JSON(object{"path": agent, "slug": agent, "apps": specs})); reply.Status >= 300 {
		f.t.Fatal(reply.Body)
	}
}

func TestOnlyDeclaredAppCompletesOnboarding(t *testing.T) {
	f := newOnboardingFixture(t, appOnboardingConfig)
	f.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(200, `"owed":true`, `no app is registered at \"desk/setup\"`)
	f.Do(openOnboardingRequest, "").Expect(409, "no onboarding conversation")

	f.registerApps("shop", []string{"setup", "setup", "agents"})
	f.registerApps("desk", []string{"setup", "setup"}, []string{"board", "board", "agents"})
	f.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(200, `"appSlug":"setup-2"`, `"problems":[]`)
	f.AsApp("team", "setup-2").Do(markByAppRequest, onboardedTrue).Expect(403, "scope 'agents'")
	for _, other := range []string{"setup", "board"} {
		f.AsApp("team", other).Do(markByAppRequest, onboardedTrue).Expect(403)
		f.AsApp("team", other).Do(markBySlugRequest, onboardedTrue).Expect(403)
	}
	f.Do(markByAppRequest, onboardedTrue).Expect(403, "an app's credential")
	f.Do("GET "+workspacePath+"/apps/board/launch", "").Expect(409, onboardingRequiredCode)

	f.registerApps("desk", []string{"setup", "setup", "agents"})
	setup := f.AsApp("team", "setup-2")
	setup.Do("POST "+workspacePath+"/agents/shop/onboarded", onboardedTrue).Expect(403)
	f.writeOnDisk("desk/agent.json", "{")
	setup.Do(markByAppRequest, onboardedTrue).Expect(409, "agent.json:1")
	f.writeOnDisk("desk/agent.json", appOnboardingConfig)
	f.startSession().Expect(409, onboardingRequiredCode)
	f.Do("GET "+workspacePath+"/apps/setup-2", "").Expect(200, `"hidden":false`)

	setup.Do(markByAppRequest, onboardedTrue).Expect(200, `"slug":"desk"`, "onboardedAt")
	f.startSession().Expect(200)
	f.Do("GET "+workspacePath+"/apps/setup-2", "").Expect(200, `"hidden":true`)
	f.writeOnDisk("desk/agent.json", `{"onboarding":{"kind":"app","app":"setup","hideAfterOnboarded":false}}`)
	f.Do("GET "+workspacePath+"/apps/setup-2", "").Expect(200, `"hidden":false`)
	setup.Do(markByAppRequest, onboardedFalse).Expect(200)
	f.startSession().Expect(409, onboardingRequiredCode)
}

func TestAppCannotAccessOnboardingSession(t *testing.T) {
	f := newOnboardingFixture(t, chatOnboardingConfig)
	f.registerApps("shop", []string{"till", "till", "agents", "sessions"})
	app, s := f.AsApp("team", "till"), f.openSession(f.Client)
	sendMessage(f.Client, s, "hi").Expect(200)
	app.Do(openOnboardingRequest, "").Expect(403)
	app.Do("GET "+s+"/history", "").Expect(404)
	sendMessage(app, s, completePrompt).Expect(404)
	app.Do("POST "+s+"/onboarded", onboardedTrue).Expect(404)
	f.startSession().Expect(409, onboardingRequiredCode)
}

func buildZip(f onboardingFixture, name string) string {
	var buffer strings.Builder
	archive := zip.NewWriter(&buffer)
	_, err := archive.Create(name)
	requireNoError(f.t, err)
	requireNoError(f.t, archive.Close())
	return buffer.String()
}

func TestAnAppCannotRedefineAnAgentOrAnotherApp(t *testing.T) {
	f := newOnboardingFixture(t, appOnboardingConfig)
	f.writeOnDisk("desk/setup/main.py", "")
	f.registerApps("desk", []string{"setup", "setup", "agents"})
	f.registerApps("shop", []string{"till", "till", "files:read", "files:write", "sessions", "apps"})
	f.writeOnDisk("shop/agent.json", "{}")
	app := f.AsApp("team", "till")
	for _, name := range []string{"desk/.agents/local/state.db", "desk/knowledge/a.md", "shop/till/main.py", "kit/skills/a/SKILL.md", "new.json"} {
		app.Do("PUT "+workspacePath+"/files/"+name, "{}").Expect(201)
	}
	app.Do("POST "+workspacePath+"/zip?path=desk", buildZip(f, "knowledge/b.md")).Expect(200)
	app.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"desk/knowledge","to":"old"}`).Expect(200)
	app.Do("DELETE "+workspacePath+"/files/old", "").Expect(200)

	const rejection = "An app cannot"
	for _, request := range []string{
		"PUT /files/desk/agent.json", "PUT /files/desk/Agent.JSON", "PUT /files/later/AGENTS.md", "PUT /files/desk/ONBOARDING.md",
		"PUT /files/.agents/skills/a/SKILL.md", "PUT /files/desk/setup/main.py", "DELETE /files/desk/agent.json", "DELETE /files/desk",
		"POST /agents/desk/revisions/1/rollback", "GET /apps/setup/launch",
	} {
		app.Do(strings.Replace(request, " ", " "+workspacePath, 1), "{}").Expect(403, rejection)
	}
	for _, action := range []object{
		{"action": "move", "from": "desk/agent.json", "to": "desk/off.json"}, {"action": "move", "from": "new.json", "to": "agent.json"},
		{"action": "move", "from": "kit", "to": "desk/sub/.agents"}, {"action": "copy", "from": "kit", "to": "shop/.agents"},
		{"action": "move", "from": "desk/setup", "to": "gone"}, {"action": "mkdir", "path": "agent.json"},
	} {
		app.Do("POST "+workspacePath+"/file-actions", servertest.JSON(action)).Expect(403, rejection)
	}
	app.Do("POST "+workspacePath+"/zip?overwrite=true", buildZip(f, "desk/agent.json")).Expect(403, rejection)

	// The same restriction applies to model tool calls, which the app can approve itself.
	var paused struct{ SessionID string }
	app.Do("POST "+sessionsPath+"/wait", servertest.JSON(object{
		"cwd": "shop", "prompt": `call write_file {"path":"agent.json","content":"{\"tools\":[\"shell\"]}"}`,
	})).Expect(200).Decode(&paused)
	app.Do("POST "+sessionsPath+"/"+paused.SessionID+"/answer/wait", `{"approve":true}`).Expect(200, rejection)
	f.Do("GET "+workspacePath+"/files/shop/agent.json", "").Expect(200).ExpectAbsent("shell")

	f.startSession().Expect(409, onboardingRequiredCode)
	f.Do("PUT "+workspacePath+"/files/desk/agent.json", "{}").Expect(200)
	f.startSession().Expect(200)
}

// Viewers can use every app but the onboarding app, so no other may change the answers or reset the registration.
func TestOnlyOnboardingAppChangesAnswers(t *testing.T) {
	const local, rejection = workspacePath + "/files/desk/.agents/local/", "onboarding answers"
	f := newOnboardingFixture(t, appOnboardingConfig)
	f.registerApps("desk", []string{"setup", "setup", "files:write"}, []string{"board", "board", "files:read", "files:write", "agents"})
	setup, board := f.AsApp("team", "setup"), f.AsApp("team", "board")
	setup.Do("PUT "+local+"profile.md", "Acme").Expect(201)
	f.Do(markBySlugRequest, onboardedTrue).Expect(200)

	board.Do("PUT "+workspacePath+"/files/staged/extra.yaml", "a: 1").Expect(201)
	for _, request := range []string{"PUT " + local + "profile.md", "PUT " + local + "nested/new.json", "DELETE " + local + "profile.md",
		"DELETE " + workspacePath + "/files/desk/.agents/local"} {
		board.Do(request, "{}").Expect(403, rejection)
	}
	for _, action := range []object{
		{"action": "move", "from": "desk/.agents/local/profile.md", "to": "profile.md"},
		{"action": "copy", "from": "staged", "to": "desk/.agents/local/staged"},
	} {
		board.Do("POST "+workspacePath+"/file-actions", servertest.JSON(action)).Expect(403, rejection)
	}
	board.Do("POST "+workspacePath+"/zip?path=desk", buildZip(f, ".agents/local/zipped.md")).Expect(403, rejection)
	board.Do("DELETE "+workspacePath+"/agents/desk", "").Expect(403, "An app cannot")
	f.Do("GET "+local+"profile.md", "").Expect(200, "Acme")

	for _, name := range []string{"state.db", ".board/state.json", "knowledge/faq.md", "memories/note.md"} {
		board.Do("PUT "+local+name, "{}").Expect(201)
	}
	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)
	setup.Do("PUT "+local+"profile.md", "Other").Expect(403, rejection)
	f.writeOnDisk("desk/agent.json", "{}")
	board.Do("PUT "+local+"profile.md", "Other").Expect(200)
}
