package sharing_test

import (
	"os"
	"strings"
	"testing"
)

func TestShareReplicatesOnlyNonPrivateFiles(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	f.WriteOnDisk("team", "desk/.agents/memories/hours.md", "CURATED-MEMORY")
	for _, name := range []string{".agents/local/memories/own.md", ".env", ".git/config", "node_modules/x.js"} {
		f.WriteOnDisk("team", "desk/"+name, "PRIVATE-FILE")
	}
	f.Do("POST "+workspacePath+"/agents/desk/memory", `{"content":"The berth code is PRIVATE-OBSERVATION"}`).Expect(201)
	f.Do("POST "+workspacePath+"/agents/desk/sessions/default/messages/wait", `{"prompt":"What is the berth code? PRIVATE-CHAT"}`).
		Expect(200, "PRIVATE-FILE", "PRIVATE-OBSERVATION", "PRIVATE-CHAT", "CURATED-MEMORY")
	f.WriteOnDisk("team", "desk/crm/agent.json", `{"mcpServers":{"crm":{"url":"https://crm.example.com/mcp"}}}`) // it never runs
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk/crm","slug":"crm"}`).Expect(201)
	f.Do("PUT "+workspacePath+"/agents/crm/mcp-servers/crm/key", `{"key":"PRIVATE-KEY"}`).Expect(204)

	share := f.createShare("desk", ada.email)
	expectedPreview := []string{`"fileCount":3`, ".agents/memories/hours.md", `"kind":"mcp_server"`, `"keys":[{"agent":"crm"`}
	f.Do("GET "+workspacePath+"/share-preview?path=desk", "").Expect(200, expectedPreview...)
	ada.Do("GET /v1/share-requests/"+share+"/preview", "").Expect(200, expectedPreview...).ExpectAbsent("PRIVATE")
	replica := ada.acceptShare(share, "from/desk")

	ada.Do("GET "+ada.ws+"/agents", "").Expect(200, `"sourceShareId":"`+share+`"`, `"sourceAgentId"`, `"slug":"crm"`)
	ada.Do("GET "+ada.ws+"/agent/sessions", "").Expect(200, `"items":[]`)
	ada.Do("GET "+ada.ws+"/agents/desk/memory", "").Expect(200, `"results":[]`)
	ada.sendMessage("What is the berth code?").Expect(200, "FIRST-PROMPT", "CURATED-MEMORY").ExpectAbsent("PRIVATE")
	ada.Do("GET "+ada.ws+"/agents/crm/resolved", "").Expect(200, `"hasKey":false`)
	ada.Do("GET "+replica+"/missing-keys", "").Expect(200, `"agent":"crm","server":"crm"`)
	ada.Do("PUT "+ada.ws+"/agents/crm/mcp-servers/crm/key", `{"key":"hers"}`).Expect(204)
	ada.Do("GET "+replica+"/missing-keys", "").Expect(200, `"keys":[]`)

	// Updates exclude private data too. An unacknowledged server needs no key yet.
	f.PutFile("team", "desk/.agents/local/later.md", "PRIVATE-FILE")
	f.PutFile("team", "desk/crm/agent.json", `{"mcpServers":{"books":{"url":"https://books.example.com/mcp"}}}`)
	f.Do("PUT "+workspacePath+"/agents/crm/mcp-servers/books/key", `{"key":"PRIVATE-KEY"}`).Expect(204)
	ada.waitForBody(ada.ws+"/files/from/desk/crm/agent.json", "books")
	ada.Do("GET "+replica+"/missing-keys", "").Expect(200, `"keys":[]`)
	ada.Do("POST "+replica+"/acknowledge", "").Expect(200)
	ada.Do("GET "+replica+"/missing-keys", "").Expect(200, `"server":"books"`)
	for _, name := range []string{".agents/local/memories/own.md", ".agents/local/later.md", ".env", ".git", "node_modules"} {
		if _, err := os.Lstat(f.Path("drives", ada.Workspace, "from/desk", name)); !os.IsNotExist(err) {
			t.Errorf("%s was replicated: %v", name, err)
		}
	}
}

func TestEditsOnDiskFanOut(t *testing.T) {
	f := newShareFixture(t)
	f.WriteOnDisk("team", "desk/old.txt", "RENAMED")
	f.WriteOnDisk("team", "desk/gone.txt", "DELETED")
	recipients := []recipient{f.newRecipient("ada"), f.newRecipient("bo")}
	for _, r := range recipients {
		r.acceptShare(f.createShare("desk", r.email), "desk")
	}
	f.Do("GET "+workspacePath+"/followers?path=desk/knowledge", "").Expect(200, `"summary":"ada@example.com and bo@example.com"`)
	for _, path := range []string{"desk/.agents/local", "desktop", "."} {
		f.Do("GET "+workspacePath+"/followers?path="+path, "").Expect(200, `"followers":[]`)
	}

	requireNoError(f.t, os.Rename(f.Path("drives/team/desk/old.txt"), f.Path("drives/team/desk/new.txt")))
	requireNoError(f.t, os.Remove(f.Path("drives/team/desk/gone.txt")))
	f.WriteOnDisk("team", "desk/AGENTS.md", "SECOND-PROMPT")
	for _, r := range recipients {
		files := r.ws + "/files/desk/"
		r.waitForBody(files+"AGENTS.md", "SECOND-PROMPT")
		r.waitForBody(files+"new.txt", "RENAMED")
		r.waitForBody(files+"old.txt", "not_found")
		r.waitForBody(files+"gone.txt", "not_found")
		r.sendMessage("Hello").Expect(200, "SECOND-PROMPT")
		r.Do("PUT "+files+"AGENTS.md", "mine").Expect(409, "replica")
		r.Do("PUT "+files+".agents/local/mine.md", "mine").Expect(201)
	}
}

func TestAddingOnboardingLocksOnlyReplicasNotOnboarded(t *testing.T) {
	f := newShareFixture(t)
	const onboardedBody = `{"onboarded":true}`
	f.Do("POST "+workspacePath+"/agents/desk/onboarded", onboardedBody).Expect(200)
	ada, bo, cy := f.newRecipient("ada"), f.newRecipient("bo"), f.newRecipient("cy")
	for _, r := range []recipient{ada, bo, cy} {
		r.acceptShare(f.createShare("desk", r.email), "desk")
		r.sendMessage("Hello").Expect(200)
	}
	ada.Do("POST "+ada.ws+"/agents/desk/onboarded", onboardedBody).Expect(200)

	f.PutFile("team", "desk/agent.json", `{"onboarding":{"kind":"chat"}}`)
	for _, r := range []recipient{ada, bo, cy} {
		r.waitForBody(r.ws+"/agents/desk/resolved", `"kind":"chat"`)
	}
	ada.sendMessage("Hello").Expect(200)
	bo.sendMessage("Hello").Expect(409, "onboarding_required")
	cy.sendMessage("Hello").Expect(409, "onboarding_required")

	bo.Do("POST "+bo.ws+"/agents/desk/onboarded", onboardedBody).Expect(200)
	f.Do("POST "+workspacePath+"/agents/desk/sessions/default/messages/wait", `{"prompt":"Hello"}`).Expect(200)
	f.Do("POST "+workspacePath+"/agents/desk/onboarded", `{"onboarded":false}`).Expect(200)
	bo.sendMessage("Hello").Expect(200)
	cy.sendMessage("Hello").Expect(409, "onboarding_required")
}

func TestNewPermissionsRequireAcknowledgement(t *testing.T) {
	f := newShareFixture(t)
	ada := f.newRecipient("ada")
	share := f.createShare("desk", ada.email)
	replica, acknowledge := ada.acceptShare(share, "desk"), "POST "+ada.ws+"/shares/"+share+"/acknowledge"
	var first, second struct{ ETag string }
	ada.Do("GET "+replica+"/update", "").Expect(200, `"newPowers":[]`, `"items":[]`).Decode(&first)

	f.PutFile("team", "desk/AGENTS.md", "SECOND-PROMPT")
	ada.waitForBody(replica+"/update", "+SECOND-PROMPT")
	f.PutFile("team", "desk/agent.json", `{"tools":["calculator"]}`)
	ada.waitForBody(replica+"/update", `"kind":"tool","name":"calculator"`)
	ada.Do("GET "+replica+"/update?limit=1", "").Expect(200, "+SECOND-PROMPT", `"nextCursor":"1"`).Decode(&second)
	ada.Do("GET "+replica+"/update?cursor=1", "").Expect(200, `"path":"agent.json"`, `"nextCursor":null`)
	ada.sendMessage("Hello").Expect(200, "SECOND-PROMPT").ExpectAbsent("calculator")

	f.Do("POST "+workspacePath+"/shares/"+share+"/acknowledge", "").Expect(404)
	for _, request := range []string{"GET %/update", "GET %/missing-keys", "POST %/acknowledge", "POST %/detach", "DELETE %"} {
		f.Do(strings.Replace(request, "%", workspacePath+strings.TrimPrefix(replica, ada.ws), 1), "").Expect(404)
	}
	ada.WithHeader("If-Match", first.ETag).Do(acknowledge, "").Expect(412)
	ada.WithHeader("If-Match", `"`+second.ETag+`"`).Do(acknowledge, "").Expect(200, `"acknowledgedEtag":"`+second.ETag+`"`)
	ada.sendMessage("Hello").Expect(200, "calculator")
	ada.Do("GET "+replica+"/update", "").Expect(200, `"newPowers":[]`, `"items":[]`)
}
