package bench

import (
	"fmt"
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/server/servertest"
)

// BenchmarkAPIs times the first and tenth turn of a conversation through each API, interleaved. The native API and MCP
// pass a session id; the OpenAI client sends its full history each time.
func BenchmarkAPIs(b *testing.B) {
	dir := b.TempDir()
	user := servertest.SignIn(b, launchServer(b, dir, startScriptedModel(b)).Anonymous, servertest.AdminEmail)
	prefix := createWorkspace(b, user, dir, 10, 0)
	model, times := strings.TrimPrefix(prefix, "/v1/ws/")+"/a1", map[string]*samples{}
	for i := 0; b.Loop(); i++ {
		var native struct{ SessionID string }
		var overMCP struct {
			Result struct{ StructuredContent object }
		}
		var messages []object
		for turn := 1; turn <= 10; turn++ {
			question := fmt.Sprintf("This is question %d of conversation %d.", turn, i)
			messages = append(messages, object{"role": "user", "content": question})
			path, arguments := prefix+"/agent/sessions/wait", object{"agent": "a1", "message": question}
			if turn > 1 {
				path = prefix + "/agent/sessions/" + native.SessionID + "/messages/wait"
				arguments["session_id"] = overMCP.Result.StructuredContent["session_id"]
			}
			var completion struct{ Choices []struct{ Message object } }
			nativeBody, openAIBody := servertest.JSON(object{"prompt": question, "cwd": "agents/a1"}), servertest.JSON(object{"model": model, "messages": messages})
			for apiName, sendTurn := range map[string]func(){ // a map, for its shuffled order
				"native": func() { user.Do("POST "+path, nativeBody).Expect(200, `"complete"`).Decode(&native) },
				"openai": func() { user.Do("POST /v1/chat/completions", openAIBody).Expect(200).Decode(&completion) },
				"mcp":    func() { callTool(user, prefix, "ask_agent", arguments).Expect(200, `"complete"`).Decode(&overMCP) },
			} {
				label := fmt.Sprintf("%s-turn%d-ms", apiName, turn)
				if times[label] == nil {
					times[label] = new(samples)
				}
				times[label].measureCall(sendTurn)
			}
			messages = append(messages, completion.Choices[0].Message)
		}
	}
	for label, s := range times {
		if strings.Contains(label, "turn1") {
			b.ReportMetric(s.getMedianMS(), label)
		}
	}
}

// BenchmarkListings times each API's agent list, in a workspace with 10,000 agents.
func BenchmarkListings(b *testing.B) {
	dir := b.TempDir()
	user := servertest.SignIn(b, launchServer(b, dir).Anonymous, servertest.AdminEmail)
	prefix := createWorkspace(b, user, dir, 10_000, 0)
	var models, page samples
	for b.Loop() {
		models.measureCall(func() { user.Do("GET /v1/models", "").Expect(200, "/a9999") })
		page.measureCall(func() { callTool(user, prefix, "list_agents", object{}).Expect(200, "next_cursor") })
	}
	b.ReportMetric(models.getMedianMS(), "models-ms")
	b.ReportMetric(page.getMedianMS(), "list_agents-ms")
}

func callTool(user servertest.User, prefix, name string, arguments object) apitest.Reply {
	call := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": name, "arguments": arguments}}
	return user.WithHeader("Content-Type", "application/json").WithHeader("Accept", "*/*").Do("POST "+prefix+"/mcp", servertest.JSON(call))
}
