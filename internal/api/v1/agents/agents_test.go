package agents_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

type agentResponse struct {
	ID, AnchorID, AnchorPath, AnchorState, Slug, Name, Icon string
	CreatedAt, UpdatedAt, DisabledAt                        int64
}

// personalFixture is the administrator's personal workspace.
type personalFixture struct {
	*servertest.Server
	t                       *testing.T
	agentsPath, anchorsPath string
}

func newPersonalFixture(t *testing.T, options ...servertest.Option) personalFixture {
	t.Parallel()
	s := servertest.Start(t, options...)
	return personalFixture{s, t, "/v1/ws/" + s.Workspace + "/agents", "/v1/ws/" + s.Workspace + "/anchors"}
}

func (f personalFixture) registerAgent(status int, body object) agentResponse {
	f.t.Helper()
	return decodeAgent(f.Do("POST "+f.agentsPath, servertest.JSON(body)).Expect(status, `"apps":[]`))
}

func (f personalFixture) getDrivePath(name string) string { return f.Path("drives", f.Workspace, name) }

func decodeAgent(r apitest.Reply) agentResponse {
	var reply struct{ Agent agentResponse }
	r.Decode(&reply)
	return reply.Agent
}

func TestReregistrationPreservesOmittedFields(t *testing.T) {
	f := newPersonalFixture(t)
	f.Do("GET "+f.agentsPath, "").Expect(200, `{"agents":[]}`)
	first := f.registerAgent(201, object{"path": "./team//hr/", "slug": "hr", "name": "People", "icon": "./art/icon.png", "apps": []any{}})
	assertEqual(t, first.AnchorPath+" "+first.AnchorState+" "+first.Icon, "team/hr active art/icon.png")
	f.AdvanceClock(time.Second)
	assertEqual(t, f.registerAgent(200, object{"path": "team/hr", "slug": "another"}), first)

	longName := strings.Repeat("語", 32)
	renamed := f.registerAgent(200, object{"path": "team/hr", "slug": "hr", "name": longName})
	assertEqual(t, renamed.Name+" "+renamed.Icon, longName+" art/icon.png")
	assertEqual(t, renamed.UpdatedAt > first.UpdatedAt, true)
	f.AdvanceClock(time.Second)
	assertEqual(t, decodeAgent(f.Do("PATCH "+f.agentsPath+"/hr", `{}`).Expect(200)), renamed)
	f.Do("PATCH "+f.agentsPath+"/hr", `{"icon":"","slug":"x","path":"y"}`).Expect(200, longName, `"slug":"hr"`, "team/hr").ExpectAbsent("icon")
	f.Do("PATCH "+f.agentsPath+"/nobody", `{"name":"x"}`).Expect(404)
}

func TestIfNoneMatchRegistersOnlyANewPath(t *testing.T) {
	f := newPersonalFixture(t)
	createOnly := f.WithHeader("If-None-Match", "*")
	createOnly.Do("POST "+f.agentsPath, `{"path":"hr","slug":"hr","name":"People"}`).Expect(201)
	createOnly.Do("POST "+f.agentsPath, `{"path":"./hr/","slug":"other","name":"Renamed"}`).Expect(412, "already registered", "People")
	f.Do("GET "+f.agentsPath, "").Expect(200, "People").ExpectAbsent("Renamed")
}

func TestInvalidInputIsRejectedWithoutSideEffects(t *testing.T) {
	f := newPersonalFixture(t)
	outsideDir := t.TempDir()
	f.registerAgent(201, object{"path": "hr", "slug": "hr", "name": "People", "icon": "icon.png"})
	f.registerAgent(201, object{"path": "it", "slug": "it"})
	requireNoError(t, os.WriteFile(f.getDrivePath("notes.txt"), nil, 0o600))
	for link, target := range map[string]string{"out": outsideDir, "alias": ".", "hr/out": outsideDir, "hr/up.png": "../notes.txt"} {
		requireNoError(t, os.Symlink(target, f.getDrivePath(link)))
	}
	before := f.Do("GET "+f.agentsPath, "").Body
	expectRejected := func(request string, body object, cause string) {
		t.Helper()
		f.Do(request, servertest.JSON(body)).Expect(400, `"error":"invalid_request"`, cause)
	}

	for path, cause := range map[string]string{
		"": "empty", ".": "default agent", "/": "relative", outsideDir: "relative", "../x": "'..'", "a/../b": "'..'", "a\x00": "NUL",
		"out": "link", "out/x": "link", "alias": "link", "notes.txt": "is a file", "notes.txt/x": "is a file",
		strings.Repeat("a", 256): "255", strings.Repeat("a/", 600): "1024",
	} {
		expectRejected("POST "+f.agentsPath, object{"path": path, "slug": "new"}, cause)
	}
	for _, slug := range []string{"", "root", "New", "a--b", "-a", "a_b", "é", strings.Repeat("a", 41)} {
		expectRejected("POST "+f.agentsPath, object{"path": "new", "slug": slug}, "slug")
	}
	for field, values := range map[string][]any{
		"name": {nil, 7, "", strings.Repeat("語", 33), "a[", "a]", "<b", "b>", "a`", "a\n", "a\u0085"},
		"icon": {
			nil, 7, ".", "https://example.com/i.png", "//example.com/i.png", "data:image/png;base64,AA", "/i.png", "../i.png",
			`..\i.png`, "out/i.png", "up.png",
		},
	} {
		for _, value := range values {
			expectRejected("POST "+f.agentsPath, object{"path": "hr", "slug": "hr", field: value}, field)
			expectRejected("PATCH "+f.agentsPath+"/hr", object{field: value}, field)
			if field == "name" {
				expectRejected("PATCH "+f.agentsPath+"/root", object{field: value}, field)
			}
		}
	}
	expectRejected("PATCH "+f.agentsPath+"/hr", object{"name": nil}, "'name' must not be null")
	expectRejected("POST "+f.agentsPath, object{"path": "new", "slug": "new", "apps": []object{{"slug": "a"}}}, "apps")
	expectRejected("POST "+f.agentsPath+"/hr/disabled", object{}, "disabled")
	expectRejected("POST "+f.agentsPath+"/hr/disabled", object{"disabled": nil}, "disabled")
	f.Do("POST "+f.agentsPath, `{"path":"new","slug":"hr"}`).Expect(409, `"error":"conflict"`, "another path")
	f.Do("POST "+f.agentsPath, `{"path":"it","slug":"hr","name":"x"}`).Expect(409)

	assertEqual(t, f.Do("GET "+f.agentsPath, "").Body, before)
	f.Do("GET "+f.anchorsPath, "").Expect(200, `"items":[]`)
	for dir, expected := range map[string]int{f.getDrivePath("."): 5, outsideDir: 0} {
		entries, err := os.ReadDir(dir)
		requireNoError(t, err)
		assertEqual(t, len(entries), expected)
	}
}

func TestDisableAndDeleteAreIdempotent(t *testing.T) {
	f := newPersonalFixture(t)
	f.registerAgent(201, object{"path": "hr", "slug": "hr"})
	for _, disabled := range []bool{true, false} {
		body := servertest.JSON(object{"disabled": disabled})
		first := f.Do("POST "+f.agentsPath+"/hr/disabled", body).Expect(200)
		assertEqual(t, decodeAgent(first).DisabledAt != 0, disabled)
		f.AdvanceClock(time.Second)
		assertEqual(t, f.Do("POST "+f.agentsPath+"/hr/disabled", body).Body, first.Body)
		assertEqual(t, f.registerAgent(200, object{"path": "hr", "slug": "hr"}), decodeAgent(first))
	}
	for range 2 {
		f.Do("DELETE "+f.agentsPath+"/hr", "").Expect(200, `{"ok":true}`)
	}
	f.Do("POST "+f.agentsPath+"/hr/disabled", `{"disabled":true}`).Expect(404)
}

func TestDefaultAgentSupportsOnlyRename(t *testing.T) {
	f := newPersonalFixture(t)
	f.Do("PATCH "+f.agentsPath+"/root", `{"name":"Robin"}`).Expect(200, `{"name":"Robin"}`)
	f.Do("POST "+f.agentsPath+"/root/disabled", `{"disabled":true}`).Expect(400, "cannot be disabled")
	f.Do("DELETE "+f.agentsPath+"/root", "").Expect(400, "cannot be deleted")
	f.Do("GET "+f.agentsPath, "").Expect(200, `{"agents":[]}`)
	f.Do("GET "+f.anchorsPath, "").Expect(200, `"items":[]`)
	f.Do("GET /api/v1/user_agents", "").Expect(200, `"bots":[]`)
}

func TestAnchorIsBrokenWhileDirectoryIsMissing(t *testing.T) {
	f := newPersonalFixture(t)
	f.registerAgent(201, object{"path": "hr", "slug": "hr"})
	requireNoError(t, os.Remove(f.getDrivePath("hr")))
	f.Do("GET "+f.agentsPath, "").Expect(200, `"anchorState":"broken"`)
	f.Do("PATCH "+f.agentsPath+"/hr", `{"icon":"i.png"}`).Expect(200, `"anchorState":"broken"`)
	requireNoError(t, os.Mkdir(f.getDrivePath("hr"), 0o700))
	f.Do("GET "+f.agentsPath, "").Expect(200, `"anchorState":"active"`)
}

func TestAnchorPersistsAfterUnregisterUntilPurged(t *testing.T) {
	f := newPersonalFixture(t)
	const secret = "the heron flies at dawn"
	first := f.registerAgent(201, object{"path": "hr", "slug": "hr"})
	requireNoError(t, os.WriteFile(f.getDrivePath("hr/AGENTS.md"), []byte("Be kind."), 0o600))
	session := f.Ask(first.ID, secret).Metadata.SessionID
	purgeRequest := "DELETE " + f.anchorsPath + "/" + first.AnchorID
	f.Do(purgeRequest, "").Expect(404, "Unregister")

	f.Do("DELETE "+f.agentsPath+"/hr", "").Expect(200)
	f.Do("GET "+f.anchorsPath, "").Expect(200, first.AnchorID, `"path":"hr"`)
	second := f.registerAgent(201, object{"path": "hr", "slug": "people"})
	assertEqual(t, second.AnchorID, first.AnchorID)
	assertEqual(t, f.Ask(second.ID, "hello").Metadata.SessionID, session)

	f.Do("DELETE "+f.agentsPath+"/people", "").Expect(200)
	workDir := f.Path("work", first.AnchorID, session)
	requireNoError(t, os.MkdirAll(workDir, 0o700))
	requireNoError(t, os.WriteFile(filepath.Join(workDir, "attached.txt"), []byte(secret), 0o600))
	nonMember := f.NewUser("stranger@example.com")
	nonMember.Do("DELETE /v1/ws/"+nonMember.Workspace+"/anchors/"+first.AnchorID, "").Expect(404)
	f.Do(purgeRequest, "").Expect(200)
	assertEqual(t, fmt.Sprint(f.FindFilesContaining(secret)), "[]")
	assertEqual(t, slices.Contains(f.ListFiles(), "drives/"+f.Workspace+"/hr/AGENTS.md"), true)
	assertEqual(t, f.registerAgent(201, object{"path": "hr", "slug": "hr"}).AnchorID == first.AnchorID, false)
}

func TestUnregisteredAnchorsArePaginated(t *testing.T) {
	f := newPersonalFixture(t)
	for _, slug := range []string{"c", "a", "b"} {
		f.registerAgent(201, object{"path": slug, "slug": slug})
		f.Do("DELETE "+f.agentsPath+"/"+slug, "").Expect(200)
	}
	f.CreateDraft(nil) // a draft's anchor is not listed
	f.Do("GET "+f.anchorsPath+"?limit=2", "").Expect(200, `"path":"a"`, `"nextCursor":"b"`).ExpectAbsent(`"path":"c"`)
	f.Do("GET "+f.anchorsPath+"?limit=2&cursor=b", "").Expect(200, `"path":"c"`, `"nextCursor":null`).ExpectAbsent(`"path":"b"`)
}

func TestBotAPIAndRegistryListSameAgents(t *testing.T) {
	f := newPersonalFixture(t)
	var bot struct {
		ID string `json:"chatbot_id"`
	}
	f.Do("PUT /api/v1/user_agents", servertest.JSON(object{"name": "<Help> [" + strings.Repeat("é", 40) + "]"})).Expect(201).Decode(&bot)
	f.Do("PUT /api/v1/user_agents", `{"name":"<>"}`).Expect(201)
	var list struct{ Agents []agentResponse }
	f.Do("GET "+f.agentsPath, "").Expect(200).ExpectAbsent(`"name":""`).Decode(&list)
	saved := list.Agents[slices.IndexFunc(list.Agents, func(a agentResponse) bool { return a.ID == bot.ID })]
	assertEqual(t, saved.Name, "Help "+strings.Repeat("é", 27))

	// Deleting a bot preserves a user-registered directory, even one that a bot originally created.
	f.Do("DELETE "+f.agentsPath+"/"+saved.Slug, "").Expect(200)
	for path, expectedName := range map[string]string{saved.AnchorPath: "<Help> [é", "mine/handbook": "handbook"} {
		a := f.registerAgent(201, object{"path": path, "slug": "mine"})
		f.Do("GET /api/v1/user_agents", "").Expect(200, a.ID, `"name":"`+expectedName)
		f.Do("DELETE /api/v1/user_agents/"+a.ID, "").Expect(200)
		_, err := os.Stat(f.getDrivePath(path))
		requireNoError(t, err)
	}
}

func TestAgentLimitErrorNamesSetting(t *testing.T) {
	f := newPersonalFixture(t, func(s *server.Settings) { s.Limits.MaxAgents = 1 })
	f.registerAgent(201, object{"path": "a", "slug": "a"})
	f.Do("POST "+f.agentsPath, `{"path":"b","slug":"b"}`).Expect(409, "ROOST_MAX_AGENTS")
	f.registerAgent(200, object{"path": "a", "slug": "a", "name": "Still fits"})
	_, err := os.Stat(f.getDrivePath("b"))
	assertEqual(t, os.IsNotExist(err), true)
}

func TestOnlyOwnerCanPurgeAnchor(t *testing.T) {
	f := newPersonalFixture(t)
	f.NewWorkspace("team")
	editor, viewer := f.NewMember("team", "e@example.com", account.Editor), f.NewMember("team", "v@example.com", account.Viewer)
	viewer.Do("POST /v1/ws/team/agents", `{"path":"hr","slug":"hr"}`).Expect(403)
	a := decodeAgent(editor.Do("POST /v1/ws/team/agents", `{"path":"hr","slug":"hr"}`).Expect(201))
	viewer.Do("GET /v1/ws/team/agents", "").Expect(200, a.ID)
	f.Do("GET "+f.agentsPath, "").Expect(200).ExpectAbsent(a.ID)
	editor.Do("DELETE /v1/ws/team/agents/hr", "").Expect(200)
	editor.Do("DELETE /v1/ws/team/anchors/"+a.AnchorID, "").Expect(403)
	f.Do("DELETE /v1/ws/team/anchors/"+a.AnchorID, "").Expect(200)
}

func TestOpenAPIDescribesARegistration(t *testing.T) {
	type schema struct {
		Properties map[string]any
		Required   []string
	}
	var doc struct {
		Components struct{ Schemas map[string]schema }
	}
	newPersonalFixture(t).Do("GET /openapi.json", "").Expect(200).Decode(&doc)
	body := doc.Components.Schemas["AgentRegistration"]
	assertEqual(t, fmt.Sprint(slices.Sorted(maps.Keys(body.Properties)), body.Required), "[apps icon name path slug] [path slug]")
}
