package agents_test

import (
	"net/http"
	"os"
	"slices"
	"testing"

	"roost/internal/api/httpx"
	"roost/internal/api/v1/agents"
	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

const (
	getResolvedRequest = "GET " + workspacePath + "/agents/desk/resolved"
)

func TestResolvedAgentReflectsDirectoryChanges(t *testing.T) {
	f := newAgentFixture(t)
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"label":"desk"`, `"kind":"none","owed":false`, `"trainable":true`, `"problems":[]`)

	f.writeOnDisk("desk/agent.json", `{"trainable": false, "suggestedFirstMessage": "Hi", "onboarding": {"kind": "chat"},
		"model": "nobody/x",
		"tools": ["weather",
			"teleport"]}`)
	f.writeOnDisk("desk/.agents/skills/tea/SKILL.md", "---\nname: tea\ndescription: Makes tea.\n---\n")
	f.writeOnDisk("desk/.agents/skills/bad/SKILL.md", "no head")
	f.writeOnDisk("desk/.agents/memories/m.md", "Milk first.")
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"trainable":false`, `"suggestedFirstMessage":"Hi"`, `"kind":"chat","owed":true`,
		`"description":"Makes tea."`, `"name":"m.md"`, `"problemCount":3`, `"file":".agents/skills/bad/SKILL.md","line":1`,
		`"file":"agent.json","line":2`, `"file":"agent.json","line":4,"message":"Unknown tool`)

	f.writeOnDisk("desk/agent.json", "{\n\"onboarding\": ")
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"kind":"unknown","owed":true`, `"file":"agent.json","line":2`, `"missing":false`, "Makes tea.")

	if err := os.RemoveAll(f.Path("drives", "team", "desk")); err != nil {
		t.Fatal(err)
	}
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"missing":true`, `"owed":true`)
	f.Do("GET "+workspacePath+"/resolved-agents", "").Expect(http.StatusOK, `"missing":true`)

	f.writeOnDisk("agent.json", `{"trainable": false}`)
	f.Do("GET "+workspacePath+"/agents/root/resolved", "").Expect(http.StatusOK, `"trainable":true`, `"path":"."`)
	f.Do("GET "+workspacePath+"/agents/nobody/resolved", "").Expect(http.StatusNotFound)
}

func TestResolvedAgentListIsPaginatedWithDefaultAgentFirst(t *testing.T) {
	f := newFixture(t)
	for _, slug := range []string{"zoo", "desk", "shop"} {
		f.registerAgent(slug)
	}
	var slugs []string
	for cursor := new(""); cursor != nil; {
		var page httpx.Page[agents.AgentSummary]
		f.Do("GET "+workspacePath+"/resolved-agents?limit=1&cursor="+*cursor, "").Expect(http.StatusOK).Decode(&page)
		slugs, cursor = append(slugs, page.Items[0].Slug), page.NextCursor
	}
	if !slices.Equal(slugs, []string{"root", "desk", "shop", "zoo"}) {
		t.Errorf("got %v", slugs)
	}
}

func TestSearchRequiresFilesReadScope(t *testing.T) {
	const searchRequest = "GET " + workspacePath + "/agents/desk/search?q=kettle"
	f := newAgentFixture(t)
	f.writeOnDisk("desk/knowledge/a.md", "The kettle is on the third floor.")
	f.NewKey("team", account.ScopeFilesRead).Do(searchRequest, "").Expect(http.StatusOK, "third floor")
	f.NewKey("team", account.ScopeAgents).Do(searchRequest, "").Expect(http.StatusForbidden)
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"name":"a.md"`, `"state":"ready"`)
}

func TestMCPServerKeyIsWriteOnlyAndBoundToOrigin(t *testing.T) {
	const keyPath, secret, body = " " + workspacePath + "/agents/desk/mcp-servers/crm/key", "open-sesame", `{"key":"open-sesame"}`
	f := newAgentFixture(t)
	f.Do("PUT"+keyPath, body).Expect(http.StatusNotFound, "crm")
	setServerURL := func(url string) { f.writeOnDisk("desk/agent.json", `{"mcpServers":{"crm":{"url":"`+url+`"}}}`) }

	setServerURL("https://a.invalid/mcp")
	f.NewMember("team", "viewer@example.com", account.Viewer).Do("PUT"+keyPath, body).Expect(http.StatusForbidden)
	f.Do("PUT"+keyPath, `{"key":"a\nb"}`).Expect(http.StatusBadRequest, "'key'")
	f.Do("PUT"+keyPath, body).Expect(http.StatusNoContent)
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"hasKey":true`).ExpectAbsent(secret)
	if files := f.FindFilesContaining(secret); files != nil {
		t.Errorf("the key is in %v", files)
	}

	setServerURL("https://b.invalid/mcp")
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"hasKey":false`)
	setServerURL("https://a.invalid/other")
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"hasKey":true`)
	f.Do("DELETE"+keyPath, "").Expect(http.StatusNoContent)
	f.Do(getResolvedRequest, "").Expect(http.StatusOK, `"hasKey":false`)
}

func TestAgentSchemaIsPublic(t *testing.T) {
	servertest.Start(t).Anonymous.Do("GET /agent.schema.json", "").Expect(http.StatusOK, `"suggestedFirstMessage"`).ExpectAbsent("Unknown")
}
