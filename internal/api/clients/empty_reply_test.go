package clients

import (
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func TestEmptyReplyNamesCauseOnEveryAPI(t *testing.T) {
	const message, cause = "say <think>Private.</think>", "only reasoning"
	f := newFixture(t)
	f.Do("POST "+sessionsPath+"/wait", servertest.JSON(object{"prompt": message, "cwd": "."})).Expect(200, `"failed"`, cause)
	f.Do(completionsRoute, buildRequest(nil, message)).Expect(502, cause)
	f.Do(completionsRoute, buildRequest(object{"stream": true}, message)).Expect(502, cause)
	callTool(f.Client, "ask_agent", object{"agent": "root", "message": message}).Expect(200, errorMarker, cause)
	draftID := f.CreateReadyDraft(object{})
	f.Do("POST /api/v1/agents/chat/"+draftID, servertest.JSON(object{"query": message})).Expect(502, cause)
}

func TestEmptyReplyAfterToolCall(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.WithModel(llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if r.LastMessage().Role == llm.RoleTool {
			return llmtest.Reply{}
		}
		reply := generateReply(r)
		reply.Calls = []llm.ToolCall{{Name: "read_file"}}
		return reply
	})))
	seedWorkspace(s.Client)
	s.Do(completionsRoute, buildRequest(nil, "say Done.")).Expect(200, `"content":"Done."`)
	s.Do(completionsRoute, buildRequest(nil, "call read_file {}")).Expect(502, "empty reply", "were not undone")
}
