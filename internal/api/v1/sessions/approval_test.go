package sessions_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
	"roost/internal/session"
	"roost/internal/tool/mcp/mcptest"
)

// approvalFixture is a workspace whose agent, sales, has the MCP server crm. For a message that lists tool names, the
// model calls those tools, one per step.
type approvalFixture struct {
	fixture
	crm *mcptest.Server
}

const salesConfigFormat = `{
  "x-owner": "sales",
  "mcpServers": {
    "crm": {
      "url": %q,
      "x-note": []
    }
  },
  "tools": []
}`

func newApprovalFixture(t *testing.T) approvalFixture {
	t.Parallel()
	crm := mcptest.New(t, mcptest.Options{Setup: func(s *sdk.Server) {
		for name, annotations := range map[string]*sdk.ToolAnnotations{
			"unannotated": nil, "writing": {ReadOnlyHint: false}, "titled": {Title: "Titled"},
			"reading": {ReadOnlyHint: true}, "additive": {DestructiveHint: new(false)},
		} {
			s.AddTool(&sdk.Tool{Name: name, InputSchema: object{"type": "object"}, Annotations: annotations},
				func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
					return mcptest.NewTextResult("ok"), nil
				})
		}
	}})
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		var remaining []string
		for _, message := range r.Messages {
			switch message.Role {
			case llm.RoleUser:
				remaining = strings.Fields(message.Text)
			case llm.RoleTool:
				remaining = remaining[1:]
			}
		}
		if len(remaining) == 0 {
			return llmtest.Reply{Text: "done"}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "crm__" + remaining[0]}}}
	})
	f := fixture{Server: servertest.Start(t, servertest.WithModel(model), servertest.WithAllowedHosts(crm.Host)), t: t, model: model}
	f.NewWorkspace("acme")
	f.writeOnDisk("sales/agent.json", fmt.Sprintf(salesConfigFormat, crm.URL))
	f.Do("POST "+workspacePath+"/agents", `{"path":"sales","slug":"sales"}`).Expect(201)
	return approvalFixture{f, crm}
}

func (f approvalFixture) createDraft() string {
	return f.CreateReadyDraft(object{"mcp_config_plain": []object{{"type": "http", "name": "crm", "url": f.crm.URL}}})
}

func TestMCPToolsNeedApprovalUnlessDeclaredSafe(t *testing.T) {
	f := newApprovalFixture(t)
	for name, expected := range map[string]session.Type{
		"unannotated": session.Ask, "writing": session.Ask, "titled": session.Ask, "erase": session.Ask,
		"reading": session.Complete, "additive": session.Complete,
	} {
		if end := postAndWait(f.Client, sessionsPath, object{"prompt": name, "cwd": "sales"}).Terminal.Event; end.Type != expected {
			t.Errorf("tool %s: the turn ended as %s, expected %s", name, end.Type, expected)
		}
	}
	f.assertEqual(len(f.crm.Calls()), 2)
}

func TestAlwaysAllowWritesApprovedTools(t *testing.T) {
	f := newApprovalFixture(t)
	viewer := f.NewMember("acme", "viewer@example.com", account.Viewer)
	original := fmt.Sprintf(salesConfigFormat, f.crm.URL)
	readConfig := func() string { return f.Do("GET "+workspacePath+"/files/sales/agent.json", "").Expect(200).Body }

	for _, client := range []servertest.User{viewer, {Client: f.NewKey("acme", account.ScopeSessions)}} {
		var paused turnResult
		client.Do("POST "+sessionsPath+"/wait", `{"prompt":"erase","cwd":"sales"}`).Expect(200).ExpectAbsent("approvableTools").Decode(&paused)
		client.Do("POST "+sessionsPath+"/"+paused.SessionID+"/answer", `{"approve":true,"alwaysAllow":true}`).Expect(403)
	}

	var paused turnResult
	f.Do("POST "+sessionsPath+"/wait", `{"prompt":"erase erase writing","cwd":"sales"}`).
		Expect(200, `"approvableTools":[{"server":"crm","name":"erase"}]`).Decode(&paused)
	answerPath := sessionsPath + "/" + paused.SessionID + "/answer"
	f.Do("POST "+answerPath, `{"approve":false,"alwaysAllow":true}`).Expect(400, "alwaysAllow")
	f.Do("POST "+answerPath, `{"approve":true,"alwaysAllow":true,"inputSeq":99}`).Expect(409)
	f.assertEqual(readConfig(), original)

	answer := object{"approve": true, "alwaysAllow": true, "inputSeq": paused.InputSeq, "clientRequestId": "first"}
	second := postAndWait(f.Client, answerPath, answer)
	f.assertEqual(f.crm.Calls(), []string{"erase", "erase"})
	f.assertEqual(postAndWait(f.Client, answerPath, answer).InputSeq, second.InputSeq) // a retry must not allow the next tool
	f.assertEqual(readConfig(), strings.Replace(original, `"url"`, `"approvedTools": ["erase"],`+"\n      "+`"url"`, 1))

	postAndWait(f.Client, answerPath, object{"approve": true, "alwaysAllow": true, "inputSeq": second.InputSeq})
	f.assertContains(readConfig(), `"approvedTools": ["erase", "writing"],`, true)
	f.assertEqual(postAndWait(viewer.Client, sessionsPath, object{"prompt": "erase writing", "cwd": "sales"}).Terminal.Event.Type, session.Complete)

	paused = postAndWait(f.Client, sessionsPath, object{"prompt": "titled", "cwd": "sales"})
	f.writeOnDisk("sales/agent.json", "{}")
	f.Do("POST "+sessionsPath+"/"+paused.SessionID+"/answer", `{"approve":true,"alwaysAllow":true}`).Expect(409, "crm")
	f.assertEqual(readConfig(), "{}")
}

func TestAlwaysAllowIsNotOfferedInAReplica(t *testing.T) {
	f := newApprovalFixture(t)
	recipient := f.NewUser("recipient@example.com")
	var offer struct{ Share struct{ ID string } }
	f.Do("POST "+workspacePath+"/shares", `{"path":"sales","toEmail":"recipient@example.com"}`).Expect(201).Decode(&offer)
	var identity struct{ Workspaces []struct{ ID string } }
	recipient.Do("GET /v1/whoami", "").Expect(200).Decode(&identity)
	recipient.Do("POST /v1/share-requests/"+offer.Share.ID+"/accept",
		servertest.JSON(object{"toWorkspaceId": identity.Workspaces[0].ID, "mountPath": "sales"})).Expect(200)

	var paused turnResult
	replicaSessions := "/v1/ws/" + recipient.Workspace + "/agent/sessions"
	recipient.Do("POST "+replicaSessions+"/wait", `{"prompt":"erase","cwd":"sales"}`).Expect(200, `"ask"`).ExpectAbsent("approvableTools").Decode(&paused)
	recipient.Do("POST "+replicaSessions+"/"+paused.SessionID+"/answer", `{"approve":true,"alwaysAllow":true}`).Expect(409)
	f.assertEqual(len(f.crm.Calls()), 0)
}

func TestAlwaysAllowSurvivesEditingAndSavingADraft(t *testing.T) {
	f := newApprovalFixture(t)
	id, personalSessions := f.createDraft(), "/v1/ws/"+f.Workspace+"/agent/sessions"
	paused := postAndWait(f.Client, personalSessions, object{"prompt": "erase erase", "draftId": id})
	answered := postAndWait(f.Client, personalSessions+"/"+paused.SessionID+"/answer", object{"approve": true, "alwaysAllow": true})
	f.assertEqual(answered.Terminal.Event.Type, session.Complete)
	f.assertEqual(f.GetDraftStatus(id).Phase, "ready")

	f.Upload("PATCH /api/v1/agents/user/"+id, object{"mcp_config_plain": []object{{"type": "http", "name": "crm", "url": f.crm.URL, "timeout": 9}}}).Expect(200)
	f.WaitForPhase(id, "ready")
	f.Do("PUT /api/v1/agents/user/"+id, "").Expect(200)
	f.assertEqual(f.Ask(id, "erase").Output, "done")
}

func TestRetriedApprovalDoesNotApproveTheNextCall(t *testing.T) {
	f := newApprovalFixture(t)
	first := postAndWait(f.Client, sessionsPath, object{"prompt": "erase erase erase erase", "cwd": "sales"})
	answerPath := sessionsPath + "/" + first.SessionID + "/answer"
	second := postAndWait(f.Client, answerPath, object{"approve": true})
	f.Do("POST "+answerPath, `{"approve":true}`).Expect(409, "inputSeq")
	f.Do("POST "+answerPath, servertest.JSON(object{"approve": true, "inputSeq": first.InputSeq})).Expect(409)
	f.assertEqual(len(f.crm.Calls()), 1)
	postAndWait(f.Client, answerPath, object{"approve": true, "inputSeq": second.InputSeq})
	postAndWait(f.Client, answerPath, object{"approve": false}) // declining runs nothing, so it needs no inputSeq
	f.assertEqual(len(f.crm.Calls()), 2)

	postAndWait(f.Client, sessionsPath+"/"+first.SessionID+"/messages", object{"prompt": "erase"})
	f.assertEqual(postAndWait(f.Client, answerPath, object{"approve": true}).Terminal.Event.Type, session.Complete)
}

func TestRetriedApprovalOnTheTrialAPI(t *testing.T) {
	f := newApprovalFixture(t)
	chat := "POST /api/v1/agents/chat/" + f.createDraft()
	var reply struct {
		Metadata struct {
			InputSeq int64 `json:"input_seq"`
		}
	}
	f.Do(chat, `{"query":"erase erase erase"}`).Expect(200, "paused")
	f.Do(chat, `{"approve":true}`).Expect(200, "paused").Decode(&reply)
	f.Do(chat, `{"approve":true}`).Expect(409, "input_seq")
	boundAnswer := servertest.JSON(object{"approve": true, "input_seq": reply.Metadata.InputSeq})
	f.Do(chat, boundAnswer).Expect(200, "paused")
	f.Do(chat, boundAnswer).Expect(409)
	f.assertEqual(len(f.crm.Calls()), 2)
}

func TestAnswerURLIsBoundToItsQuestion(t *testing.T) {
	f := newApprovalFixture(t)
	key := f.NewKey("acme", account.ScopeSessions).WithHeader("Accept", "application/json, text/event-stream").WithHeader("Content-Type", "application/json")
	type pause struct {
		Approval struct {
			AnswerURL string `json:"answer_url"`
			InputSeq  int64  `json:"input_seq"`
		}
	}
	var reply struct {
		Roost  pause
		Result struct{ StructuredContent pause }
	}
	key.Do("POST /v1/chat/completions", `{"model":"acme/sales","messages":[{"role":"user","content":"erase erase"}]}`).Expect(200).Decode(&reply)
	key.Do("POST "+workspacePath+"/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call",
		"params":{"name":"ask_agent","arguments":{"agent":"sales","message":"erase erase"}}}`).Expect(200).Decode(&reply)

	for _, p := range []pause{reply.Roost, reply.Result.StructuredContent} {
		f.assertEqual(p.Approval.InputSeq, int64(1))
		_, suffix, _ := strings.Cut(p.Approval.AnswerURL, workspacePath)
		answerPath := workspacePath + suffix
		key.Do("POST "+answerPath, `{"approve":true,"inputSeq":7}`).Expect(400, "inputSeq")
		second := postAndWait(key, answerPath, object{"approve": true})
		key.Do("POST "+answerPath, `{"approve":true}`).Expect(409)
		postAndWait(key, sessionsPath+"/"+second.SessionID+"/messages", object{"prompt": "erase"})
		key.Do("POST "+answerPath, `{"approve":true}`).Expect(409)
	}
	f.assertEqual(len(f.crm.Calls()), 2)
}
