package apps_test

import (
	"os"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func TestCreateAppNeverReplacesAnApp(t *testing.T) {
	f := newFixture(t)
	f.declareApp(object{"name": "First"})
	const createApp = "POST " + workspacePath + "/agents/desk/apps"
	for _, usedPath := range []string{"desk/web", "./desk//web/"} {
		f.Do(createApp, servertest.JSON(newDeclaration(object{"path": usedPath, "slug": "second", "name": "Second"}))).Expect(409, "already uses")
	}
	f.Do("GET "+workspacePath+"/apps", "").Expect(200, "First").ExpectAbsent("Second")

	newApp := servertest.JSON(newDeclaration(object{"path": "desk/other", "apiScopes": []string{"files:write"}}))
	f.NewMember("team", "viewer@example.com", account.Viewer).Do(createApp, newApp).Expect(403)
	f.NewKey("team", account.ScopeAgents).Do(createApp, newApp).Expect(403, "files:write")
	f.Do("POST "+workspacePath+"/agents/root/apps", newApp).Expect(400)
	f.Do("POST "+workspacePath+"/agents/unknown/apps", newApp).Expect(404)
	f.Do(createApp, newApp).Expect(201, `{"slug":"web-2","path":"desk/other","status":"created"}`)
}

func TestRegisteringAgainRestoresTheRegistration(t *testing.T) {
	f := newFixture(t)
	const registerRequest, registration, unregisterRequest = "POST " + workspacePath + "/agents", `{"path":"desk","slug":"desk"}`, "DELETE " + workspacePath + "/agents/desk"
	configureAgent := func() {
		f.declareApp(object{"name": "Orders", "apiScopes": []string{"files:read"}})
		f.Do("PATCH "+workspacePath+"/agents/desk", `{"name":"Front desk","icon":"icon.png"}`).Expect(200)
		f.Do("POST "+workspacePath+"/agents/desk/onboarded", `{"onboarded":true}`).Expect(200)
	}
	configureAgent()
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(200, "first")
	f.Do(unregisterRequest, "").Expect(200)
	f.Do("GET "+workspacePath+"/apps", "").Expect(200, `"items":[]`)
	f.Do(registerRequest, registration).Expect(201, `"name":"Front desk"`, `"icon":"icon.png"`, "onboardedAt")
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(200, "first")

	// Fields in the request take precedence, and an app slug that was taken in the meantime gets a suffix.
	f.Do(unregisterRequest, "").Expect(200)
	registerAgent(f.Client, "shop", newDeclaration(object{"path": "shop"})).Expect(201)
	f.Do(registerRequest, `{"path":"desk","slug":"desk","name":"Reception"}`).Expect(201, `"name":"Reception"`, `"icon":"icon.png"`)
	f.Do("GET "+workspacePath+"/apps/web-2", "").Expect(200, "Orders").ExpectAbsent(`"unattended":true`)

	// A key that could not declare the app does not make it runnable.
	f.Do(unregisterRequest, "").Expect(200)
	f.NewKey("team", account.ScopeAgents).Do(registerRequest, registration).Expect(201)
	f.Do("GET "+workspacePath+"/apps/web-2", "").Expect(200, "Orders", `"unattended":true`)

	// A new directory at the same path inherits nothing.
	for _, replaceDirectory := range []func(){
		func() {
			f.Do("DELETE "+workspacePath+"/files/desk", "").Expect(200)
			f.writeFile("desk/AGENTS.md", "Another agent.")
		},
		func() {
			if err := os.RemoveAll(f.Path("drives/team/desk")); err != nil {
				t.Fatal(err)
			}
		},
	} {
		configureAgent()
		f.Do(unregisterRequest, "").Expect(200)
		replaceDirectory()
		f.Do(registerRequest, registration).Expect(201).ExpectAbsent("Front desk").ExpectAbsent("onboardedAt")
		f.Do("GET "+workspacePath+"/apps", "").Expect(200).ExpectAbsent("Orders")
	}
}
