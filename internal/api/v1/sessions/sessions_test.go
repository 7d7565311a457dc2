package sessions_test

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"fmt"
	"image"
	"image/png"
	"mime/multipart"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/server/servertest"
	"roost/internal/session"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

type object = servertest.Object

const (
	workspacePath = "/v1/ws/acme"
	sessionsPath  = workspacePath + "/agent/sessions"
)

// fixture is a workspace with the agent "sales" and a nested agent. Its model echoes, blocks on "slow" until unblock is
// closed, and treats "call NAME ARGS" as a tool call.
type fixture struct {
	*servertest.Server
	t       *testing.T
	model   *llmtest.Server
	unblock chan struct{}
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	unblock := make(chan struct{})
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		last := r.LastMessage()
		text := last.Text[strings.LastIndex(last.Text, "\n")+1:]
		if words := strings.SplitN(text, " ", 3); words[0] == "call" {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: words[1], Arguments: words[2]}}}
		} else if last.Role == llm.RoleTool {
			return llmtest.Reply{Text: last.Results[0].Output}
		} else if text == "slow" {
			return llmtest.Reply{Text: "You said: slow", Resume: unblock}
		}
		return llmtest.Reply{Text: "You said: " + text}
	})
	f := fixture{servertest.Start(t, servertest.WithModel(model)), t, model, unblock}
	f.NewWorkspace("acme")
	f.writeOnDisk("AGENTS.md", "Root prompt.")
	f.writeOnDisk("sales/AGENTS.md", "Sales prompt.")
	f.writeOnDisk("sales/emea/AGENTS.md", "EMEA prompt.")
	f.Do("POST "+workspacePath+"/agents", `{"path":"sales","slug":"sales","name":"Sales"}`).Expect(201)
	f.Do("POST "+workspacePath+"/agents", `{"path":"sales/emea","slug":"emea"}`).Expect(201)
	return f
}

// writeOnDisk writes a drive file directly, bypassing the API.
func (f fixture) writeOnDisk(name, content string) {
	name = f.Path("drives/acme", name)
	f.requireNoError(os.MkdirAll(filepath.Dir(name), 0o755))
	f.requireNoError(os.WriteFile(name, []byte(content), 0o644))
}

func (f fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) assertEqual(actual, expected any) {
	f.t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.t.Errorf("got %#v, expected %#v", actual, expected)
	}
}

func (f fixture) assertContains(text, substring string, expected bool) {
	f.t.Helper()
	if strings.Contains(text, substring) != expected {
		f.t.Errorf("Contains(%q, %q): expected %v", text, substring, expected)
	}
}

func (f fixture) getLastModelRequest() llmtest.Request {
	requests := f.model.Requests()
	return requests[len(requests)-1]
}

type turnResult struct {
	SessionID string
	InputSeq  int64
	Terminal  struct{ Event session.Event }
}

func postAndWait(c apitest.Client, path string, body object) (result turnResult) {
	c.Do("POST "+path+"/wait", servertest.JSON(body)).Expect(200).Decode(&result)
	return result
}

func (f fixture) getSession(id string) session.Session {
	var reply struct{ Session session.Session }
	f.Do("GET "+sessionsPath+"/"+id, "").Expect(200).Decode(&reply)
	return reply.Session
}

func (f fixture) getHistory(id, query string) []session.Row {
	var page struct{ Items []session.Row }
	f.Do("GET "+sessionsPath+"/"+id+"/history?"+query, "").Expect(200).Decode(&page)
	return page.Items
}

func formatEventTypes(rows []session.Row) string {
	var eventTypes []session.Type
	for _, row := range rows {
		eventTypes = append(eventTypes, row.Event.Type)
	}
	return fmt.Sprint(eventTypes)
}

func TestSessionsResolveToTheNearestAgent(t *testing.T) {
	f := newFixture(t)
	expectResolvedAgent := func(cwd, slug, prompt string) string {
		t.Helper()
		id := postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": cwd}).SessionID
		f.assertEqual(f.getSession(id).AgentSlug, slug)
		f.assertEqual(strings.Count(f.getLastModelRequest().System, " prompt."), 1)
		f.assertContains(f.getLastModelRequest().System, prompt, true)
		return id
	}
	expectResolvedAgent("", "root", "Root prompt.")
	expectResolvedAgent("sales-2", "root", "Root prompt.")
	sales := expectResolvedAgent("sales/notes/2027", "sales", "Sales prompt.")
	emea := expectResolvedAgent("sales/emea/", "emea", "EMEA prompt.")
	f.Do("POST "+sessionsPath, `{"prompt":"hi","cwd":"../other"}`).Expect(400, "invalid_request")
	f.requireNoError(os.Symlink("../admin", f.Path("drives/acme/out")))
	f.Do("POST "+sessionsPath, `{"prompt":"hi","cwd":"out"}`).Expect(400, "link")
	f.Do("POST "+sessionsPath, `{"prompt":" "}`).Expect(400, "'prompt'")

	f.Do("POST "+workspacePath+"/agents/emea/disabled", `{"disabled":true}`).Expect(200)
	expectResolvedAgent("sales/emea", "sales", "Sales prompt.")
	f.Do("POST "+workspacePath+"/agents/emea/sessions/default/messages", `{"prompt":"hi"}`).Expect(409, "agent_disabled")
	postAndWait(f.Client, sessionsPath+"/"+emea+"/messages", object{"prompt": "still here"})
	f.assertContains(f.getLastModelRequest().System, "EMEA prompt.", true)

	f.Do("PATCH "+workspacePath+"/agents/sales", `{"name":"Renamed"}`).Expect(200)
	f.Do("DELETE "+workspacePath+"/agents/sales", "").Expect(200)
	s := f.getSession(sales)
	f.assertEqual([3]string{s.AgentSlug, s.AgentName, s.Cwd}, [3]string{"sales", "Sales", "sales/notes/2027"})
}

func TestNextTurnUsesUpdatedDefinition(t *testing.T) {
	f := newFixture(t)
	first := postAndWait(f.Client, sessionsPath, object{"prompt": "hi", "cwd": "sales"})
	messages := sessionsPath + "/" + first.SessionID + "/messages"
	f.writeOnDisk("sales/AGENTS.md", "Other prompt.")
	f.writeOnDisk("sales/.agents/memories/facts.md", "We never discount.")
	f.writeOnDisk("sales/.agents/skills/quote/SKILL.md", "---\nname: quote\ndescription: Prepare a quote.\n---\nAlways add VAT.")
	f.Do("PUT "+workspacePath+"/files/sales/knowledge/prices.txt", "A widget costs nine euros.").Expect(201)

	second := postAndWait(f.Client, messages, object{"prompt": "widget"})
	for substring, expected := range map[string]bool{"Other prompt.": true, "never discount": true, "Prepare a quote.": true, "add VAT": false} {
		f.assertContains(f.getLastModelRequest().System, substring, expected)
	}
	f.assertContains(f.getLastModelRequest().LastMessage().Text, "nine euros", true)
	before, after := first.Terminal.Event.Revision, second.Terminal.Event.Revision
	if before == "" || before == after {
		t.Errorf("the revisions are %q and %q", before, after)
	}
	f.Do("GET "+workspacePath+"/agents/sales/revisions", "").Expect(200, before, after)
	f.assertContains(postAndWait(f.Client, messages, object{"prompt": `call load_skill {"name":"quote"}`}).Terminal.Event.Result, "add VAT", true)

	postAndWait(f.Client, sessionsPath, object{"prompt": "widget", "cwd": "sales/emea"})
	for _, inherited := range []string{"never discount", "Prepare a quote", "nine euros"} {
		f.assertContains(string(f.getLastModelRequest().Raw), inherited, false)
	}

	f.writeOnDisk("sales/agent.json", "{\n\"model\": 1}")
	f.Do("POST "+sessionsPath, `{"prompt":"hi","cwd":"sales"}`).Expect(409, "agent.json:2")
	f.requireNoError(os.RemoveAll(f.Path("drives/acme/sales")))
	f.Do("POST "+messages, `{"prompt":"hi"}`).Expect(409, "missing")
}

func TestDefaultAliases(t *testing.T) {
	f := newFixture(t)
	const sales, root = workspacePath + "/agents/sales/sessions/default", workspacePath + "/agents/root/sessions/default"
	f.Do("GET "+sales, "").Expect(200, `{"session":null}`)
	f.Do("GET "+sessionsPath, "").Expect(200, `"items":[]`)

	var mu sync.Mutex
	ids := map[string]bool{}
	var senders sync.WaitGroup
	for i := range 50 {
		senders.Go(func() {
			id := postAndWait(f.Client, sales+"/messages", object{"prompt": fmt.Sprint(i), "agentFirstMessage": "Which deal?"}).SessionID
			mu.Lock()
			defer mu.Unlock()
			ids[id] = true
		})
	}
	senders.Wait()
	f.assertEqual(len(ids), 1)
	for id := range ids {
		f.Do("GET "+sales, "").Expect(200, id, `"cwd":"sales"`)
		rows := f.getHistory(id, "limit=2")
		f.assertEqual([]any{rows[0].Event.Type, rows[0].Event.Text, rows[1].Event.Type}, []any{session.Assistant, "Which deal?", session.User})
		f.assertEqual(strings.Count(string(f.getLastModelRequest().Raw), "Which deal?"), 1)
		f.Do("GET "+root, "").Expect(200, `{"session":null}`)
		f.assertEqual(ids[postAndWait(f.Client, root+"/messages", object{"prompt": "hi"}).SessionID], false)
		f.Do("DELETE "+sessionsPath+"/"+id, "").Expect(200)
	}
	f.Do("GET "+sales, "").Expect(200, `{"session":null}`)
	f.assertEqual(ids[postAndWait(f.Client, sales+"/messages", object{"prompt": "again"}).SessionID], false)
	f.assertEqual(len(f.getLastModelRequest().Messages), 1)
}

func TestSessionsArePrivate(t *testing.T) {
	f := newFixture(t)
	viewer := f.NewMember("acme", "viewer@example.com", "viewer")
	id := postAndWait(viewer.Client, workspacePath+"/agents/sales/sessions/default/messages", object{"prompt": "my salary"}).SessionID
	requestCount := 0
	for _, other := range []apitest.Client{f.Client, viewer.NewKey("acme", "sessions")} {
		for _, route := range f.Roost().API.Routes() {
			if strings.Contains(route.Path, "{sessionId}") && route.Access.Scope() == "sessions" {
				path := strings.NewReplacer("{inputSeq}", "1", "{ws}", "acme", "{sessionId}", id, "{name...}", "a").Replace(route.Path)
				other.Do(route.Method+" "+path, `{"prompt":"a","title":"a","approve":true}`).Expect(404)
				requestCount++
			}
		}
		other.Do("GET "+sessionsPath+"?q=salary", "").Expect(200, `"items":[]`)
		other.Do("GET "+workspacePath+"/agents/sales/sessions/default", "").Expect(200, `{"session":null}`)
	}
	f.assertEqual(requestCount > 16, true)
	f.Do("POST "+sessionsPath+"/"+id+"/onboarded", `{"onboarded":true}`).Expect(404)
	viewer.Do("GET /v1/ws/"+viewer.Workspace+"/agent/sessions/"+id, "").Expect(404)
	viewer.Do("GET "+sessionsPath+"/"+id, "").Expect(200, `"title":"my salary"`)
}

func TestListingAndSearch(t *testing.T) {
	f := newFixture(t)
	var ids []string
	for _, prompt := range []string{"Über 100% sure", "second", "third"} {
		ids = append(ids, postAndWait(f.Client, sessionsPath, object{"prompt": prompt, "cwd": "sales"}).SessionID)
	}
	postAndWait(f.Client, sessionsPath+"/"+ids[1]+"/messages", object{"prompt": "a later needle"})
	f.Do("PATCH "+sessionsPath+"/"+ids[2], `{"title":"Budget"}`).Expect(200, `"title":"Budget"`)
	listSessionIDs := func(query string) (sessionIDs []string) {
		for cursor := ""; ; {
			var page struct {
				Items      []session.Session
				NextCursor string
			}
			f.Do("GET "+sessionsPath+"?limit=2&cursor="+cursor+"&"+query, "").Expect(200).Decode(&page)
			for _, s := range page.Items {
				sessionIDs = append(sessionIDs, s.ID)
			}
			if cursor = page.NextCursor; cursor == "" {
				return sessionIDs
			}
		}
	}
	f.assertEqual(listSessionIDs("agent=sales"), []string{ids[1], ids[2], ids[0]})
	f.assertEqual(listSessionIDs("agent=emea"), []string(nil))
	for query, expected := range map[string]string{"%C3%BCBER": ids[0], "%25": ids[0], "NEEDLE": ids[1], "budget": ids[2]} {
		f.assertEqual(listSessionIDs("q="+query), []string{expected})
	}
	f.Do("GET "+sessionsPath+"?cursor=nonsense", "").Expect(400, "cursor")
}

func TestClientRequestIDDeduplicatesInput(t *testing.T) {
	f := newFixture(t)
	var replies [8]turnResult
	var senders sync.WaitGroup
	for i := range replies {
		senders.Go(func() {
			replies[i] = postAndWait(f.Client, sessionsPath, object{"prompt": "once", "clientRequestId": "a"})
		})
	}
	senders.Wait()
	for _, reply := range replies {
		f.assertEqual(reply, replies[0])
	}
	messages := sessionsPath + "/" + replies[0].SessionID + "/messages"
	first := postAndWait(f.Client, messages, object{"prompt": "twice", "clientRequestId": "b"})
	f.Restart(nil)
	f.assertEqual(postAndWait(f.Client, messages, object{"prompt": "twice", "clientRequestId": "b"}), first)
	f.assertEqual(len(f.model.Requests()), 2)
}

// openEventStream returns a function that reads rows up to the first of type until, or to the end of the stream.
func (f fixture) openEventStream(c apitest.Client, id string, after int64) func(until session.Type) []session.Row {
	resp, err := c.WithHeader("Last-Event-ID", fmt.Sprint(after)).Open("GET "+sessionsPath+"/"+id+"/events", nil)
	f.requireNoError(err)
	f.t.Cleanup(func() { resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	return func(until session.Type) (rows []session.Row) {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				var row session.Row
				f.requireNoError(json.Unmarshal([]byte(data), &row, jsonopt.Lenient))
				if rows = append(rows, row); row.Event.Type == until {
					break
				}
			}
		}
		return rows
	}
}

func TestEventsResumeAndFollowUpsQueue(t *testing.T) {
	f := newFixture(t)
	var started turnResult
	f.Do("POST "+sessionsPath, `{"prompt":"slow"}`).Expect(201, `"status":"running"`).Decode(&started)
	id := started.SessionID
	received := f.openEventStream(f.Client, id, 0)(session.Delta)
	f.Do("POST "+sessionsPath+"/"+id+"/messages", `{"prompt":"next"}`).Expect(200)
	f.Do("POST "+sessionsPath+"/"+id+"/interrupt", "").Expect(200, `"interrupted":true`)

	resumed := f.openEventStream(f.Client, id, received[len(received)-1].Seq)
	f.assertEqual(append(received, resumed(session.Complete)...), f.getHistory(id, ""))
	f.assertEqual(formatEventTypes(f.getHistory(id, "compact=true")), "[user user assistant interrupted assistant complete]")
	f.assertEqual(formatEventTypes(f.getHistory(id, "compact=true&order=newest&limit=2")), "[complete assistant]")
	f.assertEqual(f.getSession(id).Status, "idle")

	f.Do("DELETE "+sessionsPath+"/"+id, "").Expect(200)
	f.assertEqual(len(resumed("")), 0)
}

func TestEventStreamEndsWhenMemberIsRemoved(t *testing.T) {
	f := newFixture(t)
	viewer := f.NewMember("acme", "viewer@example.com", "viewer")
	var started turnResult
	viewer.Do("POST "+sessionsPath, `{"prompt":"slow"}`).Expect(201).Decode(&started)
	readUntil := f.openEventStream(viewer.Client, started.SessionID, 0)
	readUntil(session.Delta)
	f.Do(fmt.Sprint("DELETE ", workspacePath, "/members/", viewer.ID), "").Expect(200)
	close(f.unblock)
	f.assertEqual(len(readUntil("")), 0)
}

func TestFileToolsAndApprovals(t *testing.T) {
	f := newFixture(t)
	const writePrompt = `call write_file {"path":"notes.md","content":"from the model"}`
	isWritten := func() bool {
		_, err := os.Stat(f.Path("drives/acme/sales/notes.md"))
		return err == nil
	}
	viewer := f.NewMember("acme", "viewer@example.com", "viewer")
	f.assertEqual(postAndWait(viewer.Client, sessionsPath, object{"prompt": writePrompt, "cwd": "sales"}).Terminal.Event.Type, session.Complete)

	pausedTurn := postAndWait(f.Client, sessionsPath, object{"prompt": writePrompt, "cwd": "sales"})
	f.assertEqual(pausedTurn.Terminal.Event.Type, session.Ask)
	f.assertContains(pausedTurn.Terminal.Event.Approvals[0].Question, "2 members", true)
	f.Restart(nil)
	f.assertEqual([2]any{f.getSession(pausedTurn.SessionID).Status, isWritten()}, [2]any{"waiting", false})
	answerPath := sessionsPath + "/" + pausedTurn.SessionID + "/answer"
	f.assertEqual(postAndWait(f.Client, answerPath, object{"approve": true}).Terminal.Event.Type, session.Complete)
	f.assertEqual(isWritten(), true)
	f.Do("POST "+answerPath, `{"approve":true}`).Expect(409)

	secondTurn := postAndWait(f.Client, sessionsPath+"/"+pausedTurn.SessionID+"/messages", object{"prompt": writePrompt})
	f.Do("POST "+answerPath, servertest.JSON(object{"approve": true, "inputSeq": pausedTurn.InputSeq})).Expect(409, "superseded")
	f.writeOnDisk("sales/notes.md", "a colleague's newer text")
	f.assertContains(postAndWait(f.Client, answerPath, object{"approve": true, "inputSeq": secondTurn.InputSeq}).Terminal.Event.Result, "has changed", true)
	f.Do("GET "+workspacePath+"/files/sales/notes.md", "").Expect(200, "colleague")
}

func TestToolCallsAreLimitedToKeyScopes(t *testing.T) {
	f := newFixture(t)
	f.writeOnDisk("payroll.txt", "secret figures")
	const readPrompt, writePrompt = `call read_file {"path":"payroll.txt"}`, `call write_file {"path":"payroll.txt","content":"x"}`
	reader := f.NewKey("acme", "sessions", "files:read")
	f.assertContains(postAndWait(f.NewKey("acme", "sessions"), sessionsPath, object{"prompt": readPrompt}).Terminal.Event.Result, "secret", false)
	postAndWait(reader, sessionsPath, object{"prompt": writePrompt})
	f.assertContains(postAndWait(reader, sessionsPath, object{"prompt": readPrompt}).Terminal.Event.Result, "secret", true)
	f.Do("POST "+workspacePath+"/agents", `{"path":"sales/.git","slug":"git"}`).Expect(400)
}

func TestApprovalCanBeAnsweredThroughEitherAPI(t *testing.T) {
	f := newFixture(t)
	personalPath := "/v1/ws/" + f.Workspace
	var registered struct{ Agent struct{ ID string } }
	f.Do("POST "+personalPath+"/agents", `{"path":"me","slug":"me"}`).Expect(201).Decode(&registered)
	f.assertEqual(f.Ask(registered.Agent.ID, `call write_file {"path":"notes.md","content":"mine"}`).Status, "")

	const rewrite = `call write_file {"path":"AGENTS.md","content":"Rewritten."}`
	paused := f.Ask(registered.Agent.ID, rewrite)
	f.assertEqual(paused.Status, "paused")
	postAndWait(f.Client, personalPath+"/agent/sessions/"+paused.Metadata.SessionID+"/answer", object{"approve": false})
	f.Do("GET "+personalPath+"/files/me/AGENTS.md", "").Expect(404)

	pausedTurn := postAndWait(f.Client, personalPath+"/agent/sessions", object{"prompt": rewrite, "cwd": "me"})
	f.Chat(registered.Agent.ID, object{"session_id": pausedTurn.SessionID, "approve": true})
	f.Do("GET "+personalPath+"/files/me/AGENTS.md", "").Expect(200, "Rewritten.")
}

func TestAttachments(t *testing.T) {
	f := newFixture(t)
	var pngData, body bytes.Buffer
	f.requireNoError(png.Encode(&pngData, image.NewGray(image.Rect(0, 0, 2, 2))))
	form := multipart.NewWriter(&body)
	f.requireNoError(form.WriteField("message", `{"prompt":"look","cwd":"sales","clientRequestId":"a"}`))
	for name, content := range map[string][]byte{"shot.png": pngData.Bytes(), "../offer.pdf": extracttest.BuildPDF("The offer is marzipan.")} {
		part, err := form.CreateFormFile("files[]", name)
		f.requireNoError(err)
		_, _ = part.Write(content)
	}
	f.requireNoError(form.Close())
	upload := f.WithHeader("Content-Type", form.FormDataContentType())
	upload.Do("POST "+sessionsPath, body.String()[:body.Len()-40]).Expect(400)
	f.Do("GET "+sessionsPath, "").Expect(200, `"items":[]`)

	var e turnResult
	for range 2 {
		upload.Do("POST "+sessionsPath+"/wait", body.String()).Expect(200).Decode(&e)
	}
	f.assertContains(f.getLastModelRequest().LastMessage().Text, "marzipan", true)
	sessionPath := sessionsPath + "/" + e.SessionID
	f.assertContains(postAndWait(f.Client, sessionPath+"/messages", object{"prompt": `call read_file {"path":"/work/offer.pdf"}`}).Terminal.Event.Result, "marzipan", true)
	f.assertEqual(f.getLastModelRequest().Messages[0].Images, []llm.Image{{MediaType: "image/png", Data: pngData.Bytes()}})
	f.Do("GET "+sessionPath+"/files/shot.png", "").Expect(200, "PNG")
	f.Do("GET "+sessionPath+"/files/shot%20(2).png", "").Expect(404)
	f.assertContains(postAndWait(f.Client, sessionsPath, object{"prompt": `call read_file {"path":"/work/offer.pdf"}`, "cwd": "sales"}).Terminal.Event.Result, "marzipan", false)

	f.Do("DELETE "+sessionPath, "").Expect(200)
	f.assertEqual(f.FindFilesContaining("marzipan"), []string(nil))
	f.assertContains(fmt.Sprint(f.ListFiles()), "work/", false)
}

func TestDraftSessionContinuesAfterSave(t *testing.T) {
	f := newFixture(t)
	personalPath, draft := "/v1/ws/"+f.Workspace+"/agent/sessions", f.CreateReadyDraft(nil)
	f.Do("POST "+sessionsPath, servertest.JSON(object{"prompt": "hi", "draftId": draft})).Expect(404)
	f.NewKey(f.Workspace, "sessions").Do("POST "+personalPath, servertest.JSON(object{"prompt": "hi", "draftId": draft})).Expect(404)
	id := postAndWait(f.Client, personalPath, object{"prompt": "hi", "draftId": draft}).SessionID
	postAndWait(f.Client, personalPath+"/"+id+"/messages", object{"prompt": "more"})
	f.Do("GET "+personalPath, "").Expect(200, `"items":[]`)
	f.Do("GET "+personalPath+"?anchorId="+draft, "").Expect(200, id)
	f.Do("PUT /api/v1/agents/user/"+draft, "").Expect(200)
	f.Do("GET "+personalPath+"?agent=trial", "").Expect(200, id)
	postAndWait(f.Client, personalPath+"/"+id+"/messages", object{"prompt": "saved"})
	f.assertEqual(len(f.getLastModelRequest().Messages), 5)
}
