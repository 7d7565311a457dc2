package sessions_test

import (
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
)

const (
	rememberPrompt = `call remember {"content":"The user keeps an axolotl."}`
	searchPrompt   = `call search_memory {"query":"axolotl pet"}`
)

// checkRecall reports whether a new session's prompt contains the fact, and whether search_memory returns it.
func (f fixture) checkRecall(c apitest.Client, route string, body object) [2]bool {
	f.t.Helper()
	body["prompt"] = "Which pet do I keep?"
	postAndWait(c, route, body)
	isInPrompt := strings.Contains(string(f.getLastModelRequest().Raw), "keeps an axolotl")
	body["prompt"] = searchPrompt
	return [2]bool{isInPrompt, strings.Contains(postAndWait(c, route, body).Terminal.Event.Result, "keeps an axolotl")}
}

var recalled, notRecalled = [2]bool{true, true}, [2]bool{}

func TestMemoryIsIsolatedByUserAgentAndWorkspace(t *testing.T) {
	f := newFixture(t)
	f.NewWorkspace("other")
	f.Do("POST /v1/ws/other/agents", `{"path":"sales","slug":"sales"}`).Expect(201)
	f.Do("POST "+workspacePath+"/agents", `{"path":"support","slug":"support"}`).Expect(201)
	otherEditor := f.NewMember("acme", "editor@example.com", "editor")
	source := postAndWait(f.Client, sessionsPath, object{"prompt": rememberPrompt, "cwd": "sales"}).SessionID

	f.assertEqual(f.checkRecall(f.Client, sessionsPath, object{"cwd": "sales"}), recalled)
	for _, cwd := range []string{"", "sales/emea", "support"} {
		f.assertEqual(f.checkRecall(f.Client, sessionsPath, object{"cwd": cwd}), notRecalled)
	}
	f.assertEqual(f.checkRecall(otherEditor.Client, sessionsPath, object{"cwd": "sales"}), notRecalled)
	f.assertEqual(f.checkRecall(f.NewKey("acme", "sessions", "memory"), sessionsPath, object{"cwd": "sales"}), notRecalled)
	f.assertEqual(f.checkRecall(f.Client, "/v1/ws/other/agent/sessions", object{"cwd": "sales"}), notRecalled)

	f.writeOnDisk("sales/agent.json", `{"memory":"shared"}`)
	f.assertEqual(f.checkRecall(otherEditor.Client, sessionsPath, object{"cwd": "sales"}), notRecalled) // recorded before the mode became shared
	f.writeOnDisk("sales/agent.json", `{"memory":"off"}`)
	f.assertEqual(f.checkRecall(f.Client, sessionsPath, object{"cwd": "sales"}), notRecalled)

	f.writeOnDisk("sales/agent.json", `{"memory":"shared"}`)
	f.Do("DELETE "+sessionsPath+"/"+source, "").Expect(200)
	f.assertEqual(f.checkRecall(f.Client, sessionsPath, object{"cwd": "sales"})[0], false)
	postAndWait(f.Client, sessionsPath, object{"prompt": rememberPrompt, "cwd": "sales"})
	f.assertEqual(f.checkRecall(otherEditor.Client, sessionsPath, object{"cwd": "sales"}), recalled)
}

func TestMemoryIsBoundToAnchor(t *testing.T) {
	f := newFixture(t)
	postAndWait(f.Client, sessionsPath, object{"prompt": rememberPrompt, "cwd": "sales/emea"})
	f.Do("DELETE "+workspacePath+"/agents/emea", "").Expect(200)
	f.assertEqual(f.checkRecall(f.Client, sessionsPath, object{"cwd": "sales/emea"}), notRecalled)
	f.Do("POST "+workspacePath+"/agents", `{"path":"sales/emea","slug":"europe"}`).Expect(201)
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"sales","to":"teams/sales"}`).Expect(200)
	f.Restart(nil)
	f.assertEqual(f.checkRecall(f.Client, sessionsPath, object{"cwd": "teams/sales/emea"}), recalled)

	draft := f.CreateReadyDraft(nil)
	f.Ask(draft, rememberPrompt)
	f.Do("PUT /api/v1/agents/user/"+draft, "").Expect(200)
	f.assertEqual(f.checkRecall(f.Client, "/v1/ws/"+f.Workspace+"/agent/sessions", object{"cwd": "agents/trial"}), recalled)
}

func TestMemorySnapshotKeepsSystemPromptStable(t *testing.T) {
	f := newFixture(t)
	postAndWait(f.Client, sessionsPath, object{"prompt": rememberPrompt, "cwd": "sales"})
	messages := sessionsPath + "/" + postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": "sales"}).SessionID + "/messages"
	system := f.getLastModelRequest().System
	postAndWait(f.Client, messages, object{"prompt": `call remember {"content":"The user rides a tandem."}`})
	postAndWait(f.Client, messages, object{"prompt": "tandem"})
	f.assertEqual(f.getLastModelRequest().System, system)

	f.Do("POST "+workspacePath+"/agents/sales/memory", `{"content":"The office has moved."}`).Expect(201)
	f.AdvanceClock(2 * time.Hour)
	postAndWait(f.Client, messages, object{"prompt": "I am back"})
	f.assertContains(f.getLastModelRequest().System, "office has moved", true)
}

func TestMessagesSentWithMemoryOffAreNotSearchable(t *testing.T) {
	f := newFixture(t)
	postAndWait(f.Client, sessionsPath, object{"prompt": "My pet is a gecko.", "cwd": "sales"})
	f.writeOnDisk("sales/agent.json", `{"memory":"off"}`)
	postAndWait(f.Client, sessionsPath, object{"prompt": "My pet is a quokka.", "cwd": "sales"})
	f.writeOnDisk("sales/agent.json", `{}`)
	result := postAndWait(f.Client, sessionsPath, object{"prompt": searchPrompt, "cwd": "sales"}).Terminal.Event.Result
	f.assertContains(result, "gecko", true)
	f.assertContains(result, "quokka", false)
}
