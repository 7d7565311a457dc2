package apps_test

import "testing"

func TestAppCopyExcludesNestedAgentDirectory(t *testing.T) {
	f := newFixture(t)
	f.writeFile("desk/kid/AGENTS.md", "The kid's.")
	f.writeFile("desk/kid/web/page.txt", "The kid's.")
	f.writeFile("desk/kidney.txt", "The desk's.")
	f.declareApp(object{"path": "desk"})
	f.openApp(f.User, "web").Do("GET /kid/AGENTS.md", "").Expect(200)

	f.Do("POST "+workspacePath+"/agents", `{"path":"desk/kid","slug":"kid"}`).Expect(201)
	browser := f.openApp(f.User, "web")
	browser.Do("GET /kid/AGENTS.md", "").Expect(404)
	browser.Do("GET /kidney.txt", "").Expect(200, "The desk's.")

	registerAgent(f.Client, "desk", newDeclaration(object{"path": "desk/kid/web", "slug": "inner"})).Expect(200)
	f.openApp(f.User, "inner").Do("GET /page.txt", "").Expect(503, "another agent")
}
