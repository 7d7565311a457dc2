package drives_test

import (
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

type object = servertest.Object

const (
	workspacePath = "/v1/ws/team"
	personalPath  = "/v1/ws/admin"
	quotaSetting  = "ROOST_MAX_WORKSPACE_BYTES"
)

// startTeamServer starts a server with the workspace "team".
func startTeamServer(t *testing.T, options ...servertest.Option) *servertest.Server {
	t.Parallel()
	s := servertest.Start(t, options...)
	s.NewWorkspace("team")
	return s
}

// fixture is a server with a quota of 100 kB, and a workspace "team" with the agent "desk". The model answers the prompt
// "call TOOL ARGUMENTS" with that tool call, and a tool result with its text.
type fixture struct {
	*servertest.Server
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		last := r.LastMessage()
		if last.Role == llm.RoleTool {
			return llmtest.Reply{Text: last.Results[0].Output}
		}
		if words := strings.SplitN(last.Text[strings.LastIndex(last.Text, "\n")+1:], " ", 3); words[0] == "call" {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: words[1], Arguments: words[2]}}}
		}
		return llmtest.Reply{Text: "scripted answer"}
	})
	f := fixture{startTeamServer(t, servertest.WithModel(model), func(s *server.Settings) {
		s.Limits.MaxWorkspaceBytes, s.Commands.Unconfined = 100_000, true
	}), t}
	f.WriteOnDisk("team", "desk/agent.json", `{"tools":["shell"]}`)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk"}`).Expect(201)
	return f
}

// makeContent returns letter repeated kilobytes*1000 times.
func makeContent(letter string, kilobytes int) string { return strings.Repeat(letter, kilobytes*1000) }

// recordRevision writes desk/notes.txt on disk and has the agent's history record it.
func (f fixture) recordRevision(content string) {
	f.t.Helper()
	f.WriteOnDisk("team", "desk/notes.txt", content)
	f.Do("GET "+workspacePath+"/agents/desk/revisions", "").Expect(200, `"problem":null`)
}

// expectRejection asserts a quota error, and that no stored file contains marker.
func (f fixture) expectRejection(reply apitest.Reply, marker string) {
	f.t.Helper()
	reply.Expect(507, quotaSetting, "100 kB", "prune")
	if names := f.FindFilesContaining(marker); len(names) > 0 {
		f.t.Errorf("rejected content remains in %v", names)
	}
}

func (f fixture) sendPrompt(prompt string) apitest.Reply {
	return f.Do("POST "+workspacePath+"/agents/desk/sessions/default/messages/wait", servertest.JSON(object{"prompt": prompt})).Expect(200)
}

// shareAgent offers the agent's directory to a new user, and returns that user with a function that accepts the offer.
func (f fixture) shareAgent() (recipient servertest.User, acceptShare func() apitest.Reply) {
	recipient = f.NewUser("ada@example.com")
	var offer struct{ Share struct{ ID string } }
	f.Do("POST "+workspacePath+"/shares", `{"path":"desk","toEmail":"ada@example.com"}`).Expect(201).Decode(&offer)
	var identity struct{ Workspaces []struct{ ID string } }
	recipient.Do("GET /v1/whoami", "").Expect(200).Decode(&identity)
	return recipient, func() apitest.Reply {
		return recipient.Do("POST /v1/share-requests/"+offer.Share.ID+"/accept",
			servertest.JSON(object{"toWorkspaceId": identity.Workspaces[0].ID, "mountPath": "desk"}))
	}
}
