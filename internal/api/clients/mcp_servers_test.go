package clients

import (
	"fmt"
	"testing"

	"roost/internal/server/servertest"
)

func TestUnavailableMCPServerIsNamedOnEveryAPI(t *testing.T) {
	const config = `{"mcpServers":{"crm":{"url":"http://127.0.0.1:1/mcp","headers":{"X-Api-Key":"${secrets.UNSET}"}}}}`
	const expected = `"unavailable_servers":[{"name":"crm","error":"The secret UNSET`
	f := newFixture(t)
	f.Do(completionsRoute, buildRequest(nil, "say Hi.")).Expect(200).ExpectAbsent("unavailable_servers")
	f.Do("PUT "+workspacePath+"/files/hr/agent.json", config).Expect(200)
	f.Do(completionsRoute, buildRequest(nil, "say Hi.")).Expect(200, expected)
	f.Do(completionsRoute, buildRequest(object{"stream": true}, "say Hi.")).Expect(200, expected)

	var saved struct {
		ID   string `json:"chatbot_id"`
		Path string `json:"path"`
	}
	f.Do("PUT /api/v1/user_agents", `{"name":"saved"}`).Expect(201).Decode(&saved)
	f.WriteOnDisk(f.Workspace, saved.Path+"/agent.json", config)
	f.Do("POST /api/v1/agents/chat/"+saved.ID, servertest.JSON(object{"query": "say Hi."})).Expect(200, expected)
}

func TestClientAndAgentToolsTotalAtMost128(t *testing.T) {
	f := newFixture(t)
	var names []string
	for i := range 128 {
		names = append(names, fmt.Sprint("tool", i))
	}
	createCompletion(f.Client, object{"tools": newTools(names...)}, "say Hi.")
	f.expectEqual(len(f.getLastModelRequest().Tools), 128)
	f.expectContains(f.getLastModelRequest().System, "tools do not fit")
}
