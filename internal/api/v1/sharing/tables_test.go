package sharing_test

import (
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func TestReplicaQueriesTables(t *testing.T) {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if results := r.LastMessage().Results; len(results) > 0 {
			return llmtest.Reply{Text: results[0].Output}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "query_tables", Arguments: `{"sql":"SELECT sum(amount) FROM orders"}`}}}
	})
	f := shareFixture{servertest.Start(t, servertest.WithModel(model)), t}
	f.NewWorkspace("team")
	f.WriteOnDisk("team", "desk/AGENTS.md", "Prompt.")
	f.WriteOnDisk("team", "desk/knowledge/orders.csv", "region;amount\nNorth;1.200,50\nSouth;19,60\n")
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"Desk"}`).Expect(201)
	r := f.newRecipient("ann")
	r.acceptShare(f.createShare("desk", r.email), "desk")
	r.sendMessage("What is the total?").Expect(200, "1220.1")
}
