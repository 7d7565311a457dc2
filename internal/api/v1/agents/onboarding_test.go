package agents_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

const (
	sessionsPath                  = workspacePath + "/agent/sessions"
	markBySlugRequest             = "POST " + workspacePath + "/agents/desk/onboarded"
	openOnboardingRequest         = "POST " + workspacePath + "/agents/desk/onboarding-session"
	onboardedTrue, onboardedFalse = `{"onboarded":true}`, `{"onboarded":false}`
	chatOnboardingConfig          = `{"onboarding":{"kind":"chat"}}`
	onboardingRequiredCode        = "onboarding_required"
	completePrompt                = "call complete_onboarding {}"
)

// onboardingFixture is a workspace with the agent "desk". Its model echoes, blocks on "slow" until unblock is closed, and
// treats "call NAME ARGS" as a tool call. In the opening turn, the first line of ONBOARDING.md is the message.
type onboardingFixture struct {
	fixture
	model   *llmtest.Server
	unblock chan struct{}
}

func newOnboardingFixture(t *testing.T, config string) onboardingFixture {
	unblock := make(chan struct{})
	model := llmtest.New(t, func(r llmtest.Request) (reply llmtest.Reply) {
		text := r.LastMessage().Text
		if strings.Contains(text, "has opened onboarding") {
			text, _, _ = strings.Cut(r.System, "\n")
		}
		text, isSlow := strings.CutPrefix(text, "slow ")
		if isSlow {
			reply.Resume = unblock
		}
		reply.Text = "Heard: " + text
		if words := strings.SplitN(text, " ", 3); words[0] == "call" {
			reply.Calls = []llm.ToolCall{{Name: words[1], Arguments: words[2]}}
		} else if r.LastMessage().Role == llm.RoleTool {
			reply.Text = r.LastMessage().Results[0].Output
		}
		return reply
	})
	f := onboardingFixture{newFixture(t, servertest.WithModel(model)), model, unblock}
	f.writeOnDisk("desk/AGENTS.md", "Ordinary persona.")
	f.writeOnDisk("desk/agent.json", config)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk","name":"Desk"}`).Expect(201)
	return f
}

// openSession opens the onboarding session, and returns its path.
func (f onboardingFixture) openSession(c apitest.Client) string {
	f.t.Helper()
	var opened struct{ SessionID string }
	c.Do(openOnboardingRequest, "").Expect(200).Decode(&opened)
	return sessionsPath + "/" + opened.SessionID
}

// waitForHistory waits until the session is idle, and returns its history.
func (f onboardingFixture) waitForHistory(sessionPath string) apitest.Reply {
	f.t.Helper()
	polltest.WaitUntil(f.t, "the turns end", func() (string, bool) {
		body := f.Do("GET "+sessionPath, "").Expect(200).Body
		return body, !strings.Contains(body, `"running"`)
	})
	return f.Do("GET "+sessionPath+"/history", "")
}

func sendMessage(c apitest.Client, sessionPath, text string) apitest.Reply {
	return c.Do("POST "+sessionPath+"/messages/wait", servertest.JSON(object{"prompt": text}))
}

func (f onboardingFixture) startSession() apitest.Reply {
	return f.Do("POST "+sessionsPath+"/wait", `{"prompt":"hi","cwd":"desk"}`)
}

func (f onboardingFixture) startRegularSession() string {
	var s struct{ SessionID string }
	f.startSession().Expect(200).Decode(&s)
	return sessionsPath + "/" + s.SessionID
}

// expectPrompt checks that the last model request omits absent, and that its system prompt contains texts in order.
func (f onboardingFixture) expectPrompt(absent string, texts ...string) {
	f.t.Helper()
	requests := f.model.Requests()
	last := requests[len(requests)-1]
	if strings.Contains(string(last.Raw), absent) {
		f.t.Errorf("the model request contains %q: %s", absent, last.Raw)
	}
	remaining := last.System
	for _, text := range texts {
		var found bool
		if _, remaining, found = strings.Cut(remaining, text); !found {
			f.t.Errorf("%q is missing or out of order in %q", text, last.System)
		}
	}
}

func TestRequiredOnboardingBlocksEveryChatRoute(t *testing.T) {
	f := newOnboardingFixture(t, `{}`)
	runningSession, pausedSession := f.startRegularSession(), f.startRegularSession()
	sendMessage(f.Client, pausedSession, `call write_file {"path":".agents/local/a.md","content":"x"}`).Expect(200, `"type":"ask"`)
	f.Do("POST "+runningSession+"/messages", `{"prompt":"slow one"}`).Expect(200)
	f.Do("POST "+runningSession+"/messages", `{"prompt":"queued"}`).Expect(200)

	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)
	f.writeOnDisk("desk/inner/note.txt", "")
	close(f.unblock)
	f.waitForHistory(runningSession).Expect(200, "Heard: one", "Desk needs onboarding").ExpectAbsent("Heard: queued")
	f.startSession().Expect(409, onboardingRequiredCode)
	sendMessage(f.Client, runningSession, "hi").Expect(409, onboardingRequiredCode)
	sendMessage(f.Client, workspacePath+"/agents/desk/sessions/default", "hi").Expect(409, onboardingRequiredCode)
	f.Do("POST "+sessionsPath, `{"prompt":"hi","cwd":"desk/inner"}`).Expect(409, onboardingRequiredCode)
	f.Do("POST "+pausedSession+"/answer", `{"approve":true}`).Expect(409, onboardingRequiredCode)
	f.Do("GET "+workspacePath+"/agents/desk/search?q=x", "").Expect(409, onboardingRequiredCode)

	f.Do("PATCH "+workspacePath+"/agents/desk", `{"name":"Front desk"}`).Expect(200)
	f.Do("POST "+workspacePath+"/agents/desk/train", `{"files":[{"filename":"a.txt","content":"Tea."}]}`).Expect(202)

	f.writeOnDisk("desk/agent.json", `{"onboarding":`)
	f.startSession().Expect(409, "agent.json:1")
	f.Do(openOnboardingRequest, "").Expect(409, "agent.json:1")
	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)

	f.NewMember("team", "viewer@example.com", account.Viewer).Do(markBySlugRequest, onboardedTrue).Expect(403)
	f.Do(markBySlugRequest, `{}`).Expect(400, "onboarded")
	f.Do(markBySlugRequest, onboardedTrue).Expect(200, "onboardedAt")
	sendMessage(f.Client, runningSession, "hi").Expect(200, "Heard: hi")
	f.Do(markBySlugRequest, onboardedFalse).Expect(200).ExpectAbsent("onboardedAt")
	f.Do("DELETE "+workspacePath+"/agents/desk", "").Expect(200)
	sendMessage(f.Client, runningSession, "hi").Expect(409, onboardingRequiredCode)
}

func TestDraftAndDefaultAgentRequireNoOnboarding(t *testing.T) {
	f := newOnboardingFixture(t, `{}`)
	f.writeOnDisk("agent.json", chatOnboardingConfig)
	f.Do("POST "+sessionsPath+"/wait", `{"prompt":"hi"}`).Expect(200, "Heard: hi")
	f.Do("GET "+workspacePath+"/agents/root/resolved", "").Expect(200, `"owed":false`, "no effect on the default agent")
	f.Do("POST "+workspacePath+"/agents/root/onboarded", onboardedTrue).Expect(400)
	f.Do("POST "+workspacePath+"/agents/root/onboarding-session", "").Expect(409)
	f.Do(openOnboardingRequest, "").Expect(409, "no onboarding conversation")

	id := f.CreateReadyDraft(nil)
	requireNoError(f.t, os.WriteFile(filepath.Join(f.Path("drafts"), id, "agent.json"), []byte(chatOnboardingConfig), 0o644))
	f.Ask(id, "hi")
	f.Do("PUT /api/v1/agents/user/"+id, "").Expect(200)
	f.Do("POST /api/v1/agents/chat/"+id, `{"query":"hi"}`).Expect(409, "needs onboarding")
	f.Do("GET /api/v1/agents/search/"+id+"?q=x", "").Expect(409, "needs onboarding")
}

func TestChatOnboardingUnlocksAgentForAllMembers(t *testing.T) {
	f := newOnboardingFixture(t, `{"onboarding":{"kind":"chat"},"operationMode":"conversational","fileTools":false,"memory":"off"}`)
	f.writeOnDisk("desk/ONBOARDING.md", "Ask {user_name} for the city.")
	editor, viewer := f.NewMember("team", "ed@example.com", account.Editor), f.NewMember("team", "vi@example.com", account.Viewer)
	opened := make([]string, 8)
	var wg sync.WaitGroup
	for i := range opened {
		wg.Go(func() { opened[i] = f.openSession(editor.Client) })
	}
	wg.Wait()
	s := f.openSession(f.Client)
	f.waitForHistory(s).Expect(200, `"type":"start"`, "Heard: Ask ed@example.com").ExpectAbsent(`"type":"user"`).ExpectAbsent("has opened")
	if n := len(f.model.Requests()); n != 1 || !slices.Equal(slices.Compact(opened), []string{s}) {
		t.Errorf("%d first turns, in %v", n, opened)
	}
	f.expectPrompt("Ordinary persona", "for the city.", `"Desk" (slug desk)`, "Never call it on your first turn")
	viewer.Do(openOnboardingRequest, "").Expect(403)
	viewer.Do("GET "+s+"/history", "").Expect(404)
	sendMessage(viewer.Client, s, "hi").Expect(404)

	sendMessage(f.Client, s, `call save_answers {"path":"profile.md","content":"We are in Turku."}`).Expect(200, "Saved .agents/local/profile.md")
	f.expectPrompt("Ordinary persona", "Ask admin@")
	for _, query := range []string{"", "?q=turku", "?agent=desk"} {
		f.Do("GET "+sessionsPath+query, "").Expect(200, `"items":[]`)
	}
	sendMessage(f.NewKey("team", account.ScopeSessions), s, completePrompt).Expect(200, "lacks the scope")
	f.startSession().Expect(409, onboardingRequiredCode)
	f.Restart(func() {})
	sendMessage(editor.Client, s, completePrompt).Expect(200, "Desk is onboarded.")

	f.writeOnDisk("desk/.agents/local/memories/tea.md", "Milk first.")
	f.writeOnDisk("desk/.agents/local/huge.txt", strings.Repeat("long ", 4000))
	sendMessage(viewer.Client, workspacePath+"/agents/desk/sessions/default", "hi").Expect(200, "Heard: hi")
	f.expectPrompt("long long", "Ordinary persona", "We are in Turku.", "huge.txt", "Milk first.")
	f.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(200, `"owed":false`, `"path":".agents/local/memories/tea.md"`)
	if reopened := f.openSession(f.Client); reopened != s {
		t.Errorf("reopened as %s, expected %s", reopened, s)
	}
}

func TestCompletionRequiresUserReplyInCurrentSession(t *testing.T) {
	f := newOnboardingFixture(t, `{}`)
	regularSession := f.startRegularSession()
	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)
	f.writeOnDisk("desk/ONBOARDING.md", "slow "+completePrompt)
	f.Do("POST "+regularSession+"/onboarded", onboardedTrue).Expect(403, "ordinary session")

	s := f.openSession(f.Client)
	f.Do("POST "+s+"/onboarded", onboardedTrue).Expect(409, "before the user has replied")
	f.Do("POST "+s+"/messages", `{"prompt":"an early reply"}`).Expect(200)
	f.Do("POST "+s+"/onboarded", onboardedTrue).Expect(409, "first turn")
	close(f.unblock)
	f.waitForHistory(s).Expect(200, "cannot be completed on the agent's first turn")
	f.startSession().Expect(409, onboardingRequiredCode)
	f.Do("POST "+s+"/onboarded", onboardedTrue).Expect(200, "onboardedAt")
	f.startSession().Expect(200)

	requireNoError(f.t, os.Remove(f.Path("drives/team/desk/ONBOARDING.md")))
	for _, resetRequest := range []string{"POST " + s + "/onboarded", markBySlugRequest} {
		f.Do(resetRequest, onboardedFalse).Expect(200).ExpectAbsent("onboardedAt")
		previous := s
		if s = f.openSession(f.Client); s == previous {
			t.Errorf("%s did not replace the session", resetRequest)
		}
		f.waitForHistory(s)
		f.expectPrompt("Ordinary persona", "# Onboarding")
		f.Do("POST "+s+"/onboarded", onboardedTrue).Expect(409, "before the user has replied")
		f.Do("POST "+previous+"/onboarded", onboardedTrue).Expect(409, "replaced")
		sendMessage(f.Client, previous, completePrompt).Expect(409, "replaced")
	}
}

func TestSaveAnswersIsConfinedToLocalDirectory(t *testing.T) {
	f := newOnboardingFixture(t, chatOnboardingConfig)
	f.writeOnDisk("desk/.agents/local/kept.md", "x")
	requireNoError(f.t, os.Symlink("../../AGENTS.md", f.Path("drives/team/desk/.agents/local/link.md")))
	s := f.openSession(f.Client)
	saveAnswer := func(path, content string) apitest.Reply {
		return sendMessage(f.Client, s, "call save_answers "+servertest.JSON(object{"path": path, "content": content}))
	}
	for _, path := range []string{"../../AGENTS.md", ".agents/local/../memories/a.md", "/a.md", ".env.md", "run.sh", ""} {
		saveAnswer(path, "x").Expect(200, "The path must be")
	}
	saveAnswer("link.md", "x").Expect(200, "through a link")
	saveAnswer("big.md", strings.Repeat("x", 17<<10)).Expect(200, "Save a shorter text")
	saveAnswer(".agents/local/team/a.json", "{}").Expect(200, "Saved .agents/local/team/a.json")
	sendMessage(f.Client, s, `call read_file {"path":"AGENTS.md"}`).Expect(200, "no tool named")
	f.expectPrompt("Ordinary persona")
	f.Do("GET "+workspacePath+"/files/desk/AGENTS.md", "").Expect(200, "Ordinary persona.")

	f.writeOnDisk("desk/ONBOARDING.md", "\x00")
	sendMessage(f.Client, s, "hi").Expect(409, "ONBOARDING.md:1")
}

func TestQueuedMessageUsesSendersCurrentRole(t *testing.T) {
	f := newOnboardingFixture(t, chatOnboardingConfig)
	f.writeOnDisk("desk/ONBOARDING.md", "slow start")
	editor := f.NewMember("team", "ed@example.com", account.Editor)
	s := f.openSession(f.Client)
	editor.Do("POST "+s+"/messages", servertest.JSON(object{"prompt": completePrompt, "clientRequestId": "1"})).Expect(200)
	f.Do("POST "+s+"/messages", `{"prompt":"mine","clientRequestId":"1"}`).Expect(200)
	f.Do("PATCH "+workspacePath+"/members/"+servertest.JSON(editor.ID), `{"role":"viewer"}`).Expect(200)
	close(f.unblock)
	f.waitForHistory(s).Expect(200, "Only the workspace's editors", "Heard: mine")
	f.startSession().Expect(409, onboardingRequiredCode)
}

func TestEditorCanMarkOnboardedWithoutModel(t *testing.T) {
	f := onboardingFixture{fixture: newFixture(t)}
	f.writeOnDisk("desk/agent.json", chatOnboardingConfig)
	f.Do("POST "+workspacePath+"/agents", `{"path":"desk","slug":"desk"}`).Expect(201)
	f.Do("GET "+workspacePath+"/agents/desk/resolved", "").Expect(200, `"needsModel":true`)
	f.Do("POST "+workspacePath+"/agents/desk/disabled", `{"disabled":true}`).Expect(200)
	f.Do(openOnboardingRequest, "").Expect(409, "agent_disabled")
	f.Do("POST "+workspacePath+"/agents/desk/disabled", `{"disabled":false}`).Expect(200)
	f.waitForHistory(f.openSession(f.Client)).Expect(200, "No model is configured")
	f.Do(markBySlugRequest, onboardedTrue).Expect(200)
	f.startSession().Expect(200)
}

func TestLongInterviewFitsASmallContext(t *testing.T) {
	f := newOnboardingFixture(t, chatOnboardingConfig)
	f.writeOnDisk("desk/ONBOARDING.md", "Ask about the team.")
	f.model.SetContextSize(4096)
	sessionPath := f.openSession(f.Client)
	for _, word := range []string{"one ", "two ", "six ", "ten ", "yes ", "end "} {
		sendMessage(f.Client, sessionPath, strings.Repeat(word, 600)).Expect(200, `"type":"complete"`, "Heard: "+word)
	}
	if overflowCount := f.model.CountOverflows(); overflowCount != 1 {
		t.Errorf("got %d rejections, expected only the one that states the size", overflowCount)
	}
}
