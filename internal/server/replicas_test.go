package server_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/workspace/replica"
)

// replyWithRawRequest calls read_file and write_file if it has tools, and then replies with the raw request.
func replyWithRawRequest(r llmtest.Request) llmtest.Reply {
	if len(r.Tools) > 0 && len(r.LastMessage().Results) == 0 {
		return llmtest.Reply{Calls: []llm.ToolCall{
			{Name: "read_file", Arguments: `{"path":"notes.txt"}`},
			{Name: "write_file", Arguments: `{"path":"notes.txt","content":"x"}`},
		}}
	}
	return llmtest.Reply{Text: string(r.Raw)}
}

func TestReplicaTurnsUseInstalledRevision(t *testing.T) {
	s := servertest.Start(t, servertest.WithModel(llmtest.New(t, replyWithRawRequest)))
	s.NewWorkspace("team")
	putFile := func(name, text string) {
		t.Helper()
		if reply := s.Do("PUT /v1/ws/team/files/desk/"+name, text); reply.Status >= 300 {
			t.Fatalf("got %+v", reply)
		}
	}
	putFile("AGENTS.md", "FIRST-PROMPT")
	putFile("notes.txt", "ORIGIN-NOTES")
	putFile("knowledge/berths.txt", "A berth costs FORTY crowns.")
	s.Do("POST /v1/ws/team/agents", `{"path":"desk","slug":"desk"}`).Expect(http.StatusCreated)

	ctx, replicas := t.Context(), s.Roost().Replicas()
	checkErr := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var team, home account.Workspace
	var user int64
	checkErr(replicas.DB.QueryRow(ctx, `SELECT t.id, t.slug, h.id, h.slug, u.id FROM workspaces t, users u JOIN workspaces h ON h.id = u.home_id
		WHERE t.slug = 'team'`).Scan(&team.ID, &team.Slug, &home.ID, &home.Slug, &user))
	origin, err := replicas.EnsureOrigin(ctx, team, "desk")
	checkErr(err)
	r, err := replicas.Install(ctx, replica.InstallRequest{Origin: origin, Workspace: home, Path: "desk", UserID: user, ListingID: "listing"})
	checkErr(err)
	ws, turnCount := "/v1/ws/"+home.Slug, 0
	s.Do("GET "+ws+"/agents", "").Expect(http.StatusOK, `"listingSubscriptionId":"`+r.ID+`"`, `"sourceAgentId"`)
	expectModelInput := func(expected []string, forbidden ...string) {
		t.Helper()
		turnCount++
		actual := s.Chat(r.AgentID, servertest.Object{"query": "What does a berth cost?", "session_id": strings.Repeat("s", turnCount)}).Response
		for _, text := range append(expected, forbidden...) {
			if isExpected := !slices.Contains(forbidden, text); strings.Contains(actual, text) != isExpected {
				t.Errorf("model input contains %q: expected %v; got %s", text, isExpected, actual)
			}
		}
	}

	for _, name := range []string{"AGENTS.md", "notes.txt", "knowledge/berths.txt"} {
		checkErr(os.WriteFile(s.Path("drives", home.Slug, "desk", name), []byte("A berth is TAMPERED."), 0o644))
	}
	s.Do("PUT "+ws+"/files/desk/.agents/local/memories/own.md", "OWN-MEMORY").Expect(http.StatusCreated)
	expectModelInput([]string{"FIRST-PROMPT", "ORIGIN-NOTES", "FORTY", "OWN-MEMORY", "part of a replica"}, "TAMPERED")
	s.Do("PATCH /api/v1/user_agents/"+r.AgentID, `{"system_prompt_template":"mine"}`).Expect(http.StatusConflict, "replica")
	s.Do("POST "+ws+"/agents/desk/train", `{"files":[{"filename":"tea.txt","content":"Milk first."}]}`).
		Expect(http.StatusAccepted, `"memory":".agents/local/memories/`)

	putFile("AGENTS.md", "SECOND-PROMPT")
	putFile("knowledge/berths.txt", "A berth costs FIFTY crowns.")
	putFile("agent.json", `{"tools":["calculator"]}`)
	checkErr(replicas.Pull(ctx, origin))
	expectModelInput([]string{"SECOND-PROMPT", "FIFTY"}, "FORTY", "calculator")
	_, err = replicas.Acknowledge(ctx, home, r.ID, user, "")
	checkErr(err)
	expectModelInput([]string{"calculator"})
}
