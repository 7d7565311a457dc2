package sharing_test

import (
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

const workspacePath = "/v1/ws/team"

// shareFixture is a workspace with the agent "desk". Its model echoes the raw request.
type shareFixture struct {
	*servertest.Server
	t *testing.T
}

func newShareFixture(t *testing.T, options ...servertest.Option) shareFixture {
	t.Parallel()
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: string(r.Raw)} })
	f := shareFixture{servertest.Start(t, append(options, servertest.WithModel(model))...), t}
	f.NewWorkspace("team")
	f.WriteOnDisk("team", "desk/AGENTS.md", "FIRST-PROMPT")
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"Desk"}`).Expect(201)
	return f
}

func (f shareFixture) postShare(path, email string) apitest.Reply {
	return f.Do("POST "+workspacePath+"/shares", servertest.JSON(object{"path": path, "toEmail": email}))
}

func (f shareFixture) createShare(path, email string) string {
	f.t.Helper()
	var reply struct{ Share struct{ ID string } }
	f.postShare(path, email).Expect(201).Decode(&reply)
	return reply.Share.ID
}

// recipient is a user, with the API path and the ID of their personal workspace.
type recipient struct {
	servertest.User
	t               *testing.T
	email, ws, wsID string
}

func (f shareFixture) newRecipient(name string) recipient {
	r := recipient{User: f.NewUser(name + "@example.com"), t: f.t, email: name + "@example.com"}
	r.ws, r.wsID = "/v1/ws/"+r.Workspace, getWorkspaceID(r.User, r.Workspace)
	return r
}

func getWorkspaceID(u servertest.User, slug string) string {
	var identity struct{ Workspaces []struct{ ID, Slug string } }
	u.Do("GET /v1/whoami", "").Expect(200).Decode(&identity)
	for _, w := range identity.Workspaces {
		if w.Slug == slug {
			return w.ID
		}
	}
	return ""
}

func (r recipient) postAccept(shareID, path string) apitest.Reply {
	return r.Do("POST /v1/share-requests/"+shareID+"/accept", servertest.JSON(object{"toWorkspaceId": r.wsID, "mountPath": path}))
}

// acceptShare returns the API path of the new replica.
func (r recipient) acceptShare(shareID, path string) string {
	r.t.Helper()
	var reply struct{ Replica struct{ ID string } }
	r.postAccept(shareID, path).Expect(200, `"state":"active"`).Decode(&reply)
	return r.ws + "/replicas/" + reply.Replica.ID
}

func (r recipient) sendMessage(text string) apitest.Reply {
	return r.Do("POST "+r.ws+"/agents/desk/sessions/default/messages/wait", servertest.JSON(object{"prompt": text}))
}

// waitForBody waits until the response to GET path contains text.
func (r recipient) waitForBody(path, text string) {
	r.t.Helper()
	r.WaitForText("GET "+path, text)
}
