package filetools_test

import (
	"os"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func TestNestedAgentDirectoryIsInaccessible(t *testing.T) {
	calls := make(chan llm.ToolCall, 1)
	s := servertest.Start(t, servertest.WithModel(llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if results := r.LastMessage().Results; len(results) > 0 {
			return llmtest.Reply{Text: servertest.JSON(results)}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{<-calls}}
	})))
	ws := "/v1/ws/" + s.Workspace
	callTool := func(slug, name string, a args) apitest.Reply {
		calls <- llm.ToolCall{Name: name, Arguments: servertest.JSON(a)}
		return s.Do("POST "+ws+"/agents/"+slug+"/sessions/default/messages/wait", `{"prompt":"Go."}`)
	}
	s.Do("PUT "+ws+"/files/par/kidney.txt", "berth OWN").Expect(201)
	for _, name := range []string{"AGENTS.md", ".agents/local/notes.md", "knowledge/a.txt"} {
		s.Do("PUT "+ws+"/files/par/kid/"+name, "berth PRIVATE").Expect(201)
	}
	if err := os.Symlink("kid", s.Path("drives", s.Workspace, "par/door")); err != nil {
		t.Fatal(err)
	}
	s.Do("POST "+ws+"/agents", `{"path":"par","slug":"par"}`).Expect(201)
	s.Do("POST "+ws+"/agents", `{"path":"par/kid","slug":"kid"}`).Expect(201)

	callTool("par", "read_file", args{"query": "berth"}).Expect(200, "OWN").ExpectAbsent("PRIVATE")
	callTool("par", "read_file", args{"recursive": true}).Expect(200, "kidney.txt").ExpectAbsent("kid/").ExpectAbsent("door")
	for _, name := range []string{"kid/AGENTS.md", "door/.agents/local/notes.md"} {
		callTool("par", "read_file", args{"path": name}).Expect(200, "another agent").ExpectAbsent("PRIVATE")
	}
	callTool("par", "write_file", args{"path": "kid/knowledge/b.txt", "content": "x"}).Expect(200, "another agent")
	callTool("kid", "read_file", args{"path": ".agents/local/notes.md"}).Expect(200, "PRIVATE")
	callTool("root", "read_file", args{"path": "par/kid/AGENTS.md"}).Expect(200, "PRIVATE")
}
