package clients

import (
	"fmt"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/server/servertest"
)

func callRPC(c apitest.Client, method string, params object) apitest.Reply {
	return c.WithHeader("Content-Type", "application/json").WithHeader("Accept", "application/json, text/event-stream").
		Do("POST "+workspacePath+"/mcp", servertest.JSON(object{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

func callTool(c apitest.Client, name string, arguments object) apitest.Reply {
	return callRPC(c, "tools/call", object{"name": name, "arguments": arguments})
}

func decodeResult(r apitest.Reply) object {
	var reply struct {
		Result struct{ StructuredContent object }
	}
	r.Expect(200).ExpectAbsent("isError").Decode(&reply)
	return reply.Result.StructuredContent
}

const errorMarker = `"isError":true`

func TestAskAgentTool(t *testing.T) {
	f := newFixture(t)
	key := f.NewKey("acme", "sessions")
	id := decodeResult(callTool(key, "ask_agent", object{"agent": "hr", "message": "parental leave"}).Expect(200, "You said", "leave.md"))["session_id"]
	f.Restart(nil)
	disableAgent(f.Client, "hr")
	followUp := object{"agent": "hr", "message": "And then?", "session_id": id}
	f.expectEqual(decodeResult(callTool(key, "ask_agent", followUp))["session_id"], id)
	f.expectEqual(len(f.getLastModelRequest().Messages), 3)

	callTool(f.Client, "ask_agent", followUp).Expect(200, errorMarker, "Session not found")
	callTool(key, "ask_agent", object{"agent": "root", "message": "hi", "session_id": id}).Expect(200, errorMarker, "Session not found")
	for agent, expectedError := range map[string]string{"hr": "disabled", "locked": "onboarding", "none": "list_agents"} {
		callTool(key, "ask_agent", object{"agent": agent, "message": "hi"}).Expect(200, errorMarker, expectedError)
		callTool(f.Client, "search_knowledge", object{"agent": agent, "query": "leave"}).Expect(200, errorMarker, expectedError)
	}
	callTool(key, "ask_agent", object{"agent": "root", "message": " "}).Expect(200, errorMarker, "'message'")
	callTool(key, "ask_agent", object{"agent": "root", "message": "a\x00"}).Expect(400, "NUL")
	callTool(key, "ask_agent", object{"agent": "root", "message": "fail"}).Expect(200, errorMarker, "overloaded")

	paused := decodeResult(callTool(f.Client, "ask_agent", object{"agent": "root", "message": rewriteCommand}))
	f.expectContains(fmt.Sprint(paused["status"], " ", paused["answer"]), "ask This needs approval", fmt.Sprint("/w/acme/s/", paused["session_id"]))
}

func TestSearchRequiresFilesReadScope(t *testing.T) {
	f := newFixture(t)
	sessionKey, readKey, search := f.NewKey("acme", "sessions"), f.NewKey("acme", "sessions", "files:read"), object{"agent": "hr", "query": "leave"}
	callRPC(sessionKey, "tools/list", nil).Expect(200, "ask_agent").ExpectAbsent("search_knowledge")
	callTool(sessionKey, "search_knowledge", search).ExpectAbsent("sixteen")
	callTool(readKey, "search_knowledge", search).Expect(200, "sixteen weeks")
	callTool(readKey, "search_knowledge", object{"agent": "root", "query": "leave"}).Expect(200, `"passages":[]`)
	callTool(readKey, "search_knowledge", object{"agent": "hr", "query": "leave", "limit": 51}).Expect(200, errorMarker, "'limit'")
}

func TestAgentsAreListedInPages(t *testing.T) {
	f := newFixture(t)
	for i := range 50 {
		f.Do("POST "+workspacePath+"/agents", fmt.Sprintf(`{"path":"a%[1]d","slug":"a%[1]d"}`, i)).Expect(201)
	}
	first := decodeResult(callTool(f.Client, "list_agents", object{}))
	f.expectEqual(len(first["agents"].([]any)), 50)
	last := callTool(f.Client, "list_agents", object{"cursor": first["next_cursor"]})
	f.expectEqual(len(decodeResult(last.Expect(200, "Leave and benefits.", "needs onboarding").ExpectAbsent("next_cursor"))["agents"].([]any)), 3)
	f.expectEqual(len(decodeResult(callTool(f.Client, "list_agents", object{"query": "A4"}))["agents"].([]any)), 11)
}

func TestConfinedAppAccessesOnlyItsAgent(t *testing.T) {
	f := newFixture(t)
	f.Do("POST "+workspacePath+"/agents", `{"path":"hr","slug":"hr","apps":[
		{"path":"hr/web","slug":"web","command":"true","apiScopes":["sessions","files:read"]}]}`).Expect(200)
	executeSQL(t, f.Server, `UPDATE apps SET confined = TRUE`)
	app := f.AsApp("acme", "web")
	app.Do("GET /v1/models", "").Expect(200, "acme/hr").ExpectAbsent("acme/root")
	createCompletion(app, nil, "hi")
	app.Do(completionsRoute, buildRequest(object{"model": "acme/root"}, "hi")).Expect(403, "only that agent")
	f.expectEqual(len(decodeResult(callTool(app, "list_agents", object{}))["agents"].([]any)), 1)
	decodeResult(callTool(app, "ask_agent", object{"agent": "hr", "message": "hi"}))
	callTool(app, "ask_agent", object{"agent": "root", "message": "hi"}).Expect(200, errorMarker, "only that agent")
	callTool(app, "search_knowledge", object{"agent": "root", "query": "hi"}).Expect(200, errorMarker, "only that agent")
}
