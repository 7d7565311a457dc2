package server_test

import (
	"archive/zip"
	"encoding/json/v2"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"roost/internal/auth/account"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/polltest"
	"roost/internal/server"
	"roost/internal/server/servertest"
)

var archiveName = flag.String("store-as", "", "add testdata/stored/NAME.zip: a data directory in the current format")

// snapshot records the API responses at the time a data directory was archived. It is stored there as replies.json.
type snapshot struct {
	Key, Session, Draft string
	Replies             []storedReply
}

type storedReply struct{ Email, Path, Body string }

const (
	teamPrefix  = "/v1/ws/team"
	editorEmail = "editor@example.com"
)

// TestStoredDataStillOpens runs the migrations on data directories written by earlier versions. Never replace an archive.
func TestStoredDataStillOpens(t *testing.T) {
	if *archiveName != "" {
		writeArchive(t, filepath.Join("testdata", "stored", *archiveName+".zip"))
	}
	archives, _ := filepath.Glob("testdata/stored/*.zip")
	if len(archives) == 0 {
		t.Fatal("there are no stored directories")
	}
	for _, name := range archives {
		t.Run(filepath.Base(name), func(t *testing.T) {
			dir, recorded := unpackArchive(t, name)
			s := startInDirectory(t, dir)
			users := map[string]servertest.User{servertest.AdminEmail: s.User, editorEmail: servertest.SignIn(t, s.Anonymous, editorEmail)}
			for _, r := range recorded.Replies {
				// Unpacking changes the documents' modification times, so they are briefly pending.
				polltest.WaitUntil(t, r.Path+" contains "+r.Body, func() (string, bool) {
					body := users[r.Email].Do("GET "+r.Path, "").Body
					return body, containsJSON(decodeBody(body), decodeBody(r.Body))
				})
			}
			s.Anonymous.WithToken(recorded.Key).Do("GET "+teamPrefix+"/agents", "").Expect(200, `"desk"`)
			s.Do("POST "+teamPrefix+"/agent/sessions/"+recorded.Session+"/messages/wait", `{"prompt":"Which permit, and which berth?"}`).
				Expect(200, `"complete"`, "SECOND-PROMPT", "FIRST-QUESTION", "green permit", "Closed on Sundays")
			s.Do("POST /api/v1/agents/chat/"+recorded.Draft, `{"query":"When is lunch?"}`).Expect(200, "at noon")

			// The replica still receives new revisions.
			s.Do("PUT "+teamPrefix+"/files/desk/AGENTS.md", "THIRD-PROMPT").Expect(200)
			editor := users[editorEmail]
			polltest.WaitUntilEqual(t, "the replica's AGENTS.md", "THIRD-PROMPT", func() string {
				return editor.Do("GET /v1/ws/"+editor.Workspace+"/files/desk/AGENTS.md", "").Body
			})
		})
	}
}

// startInDirectory runs a server on SQLite in dir, with a model that echoes its input.
func startInDirectory(t *testing.T, dir string) *servertest.Server {
	model := llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		texts := []string{r.System}
		for _, m := range r.Messages {
			texts = append(texts, m.Text)
		}
		return llmtest.Reply{Text: strings.Join(texts, "\n")}
	})
	return servertest.Start(t, servertest.WithModel(model), func(s *server.Settings) {
		s.Data, s.Storage.DatabaseURL, s.Storage.BlobURL = dir, "", ""
		s.PublicURL, s.DraftTTL = "http://roost.example.com", 100*365*24*time.Hour
	})
}

func decodeBody(body string) (v any) {
	if json.Unmarshal([]byte(body), &v, jsonopt.Lenient) != nil {
		return body
	}
	return v
}

// containsJSON reports whether actual contains every value in expected. A later version may add fields, and
// gives new chunk ids to the documents that it extracts again.
func containsJSON(actual, expected any) bool {
	switch expected := expected.(type) {
	case map[string]any:
		fields, _ := actual.(map[string]any)
		for name, value := range expected {
			if name != "chunk_id" && !containsJSON(fields[name], value) {
				return false
			}
		}
		return fields != nil
	case []any:
		items, _ := actual.([]any)
		for i := range min(len(items), len(expected)) {
			if !containsJSON(items[i], expected[i]) {
				return false
			}
		}
		return len(items) == len(expected)
	}
	return reflect.DeepEqual(actual, expected)
}

func unpackArchive(t *testing.T, name string) (dir string, recorded snapshot) {
	archive, err := zip.OpenReader(name)
	requireNoError(t, err)
	defer archive.Close()
	dir = t.TempDir()
	requireNoError(t, os.CopyFS(dir, archive))
	requireNoError(t, os.Chmod(filepath.Join(dir, "secret.key"), 0o600))
	data, err := fs.ReadFile(archive, "replies.json")
	requireNoError(t, err)
	requireNoError(t, json.Unmarshal(data, &recorded, jsonopt.Lenient))
	return dir, recorded
}

func writeArchive(t *testing.T, name string) {
	dir := t.TempDir()
	s := startInDirectory(t, dir)
	recorded := populateServer(s)
	s.Roost().Close()
	requireNoError(t, os.WriteFile(filepath.Join(dir, "replies.json"), []byte(servertest.JSON(recorded)), 0o600))
	requireNoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	requireNoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	requireNoError(t, archive.AddFS(os.DirFS(dir)))
	requireNoError(t, archive.Close())
}

// populateServer creates one record of each persistent type, and records the API responses for them.
func populateServer(s *servertest.Server) (recorded snapshot) {
	type object = servertest.Object
	const team, agentPath = teamPrefix, teamPrefix + "/agents/desk"
	s.NewWorkspace("team")
	editor := s.NewMember("team", editorEmail, account.Editor)
	home := "/v1/ws/" + editor.Workspace
	var created struct {
		Key, SessionID string
		Share          struct{ ID string }
		Listing        struct {
			ID string `json:"_id"`
		}
		Workspaces []struct{ ID string }
	}
	s.Do("POST "+team+"/keys", `{"name":"ci","scopes":["agents"]}`).Expect(201).Decode(&created)
	s.Do("POST /v1/admin/providers", `{"name":"spare","kind":"anthropic","key":"a-made-up-key"}`).Expect(201)
	for path, text := range map[string]string{
		"desk/AGENTS.md":                    "FIRST-PROMPT",
		"desk/knowledge/parking.md":         "# Parking\n\nVisitors need the green permit.",
		"desk/.agents/skills/file/SKILL.md": "---\nname: file\ndescription: Files a request.\n---\nAsk for the date.",
		"desk/board/index.html":             "<p>Board</p>",
		"crm/agent.json":                    `{"onboarding":{"kind":"chat"},"mcpServers":{"crm":{"url":"https://crm.example.com/mcp"}}}`,
	} {
		s.Do("PUT "+team+"/files/"+path, text).Expect(201)
	}
	s.Do("POST "+team+"/agents", `{"path":"desk","slug":"desk","name":"Desk",
		"apps":[{"path":"desk/board","slug":"board","command":"true","apiScopes":["files:read"]}]}`).Expect(201)
	s.Do("POST "+team+"/agents", `{"path":"crm","slug":"crm"}`).Expect(201)
	s.Do("PUT "+team+"/agents/crm/mcp-servers/crm/key", `{"key":"another-made-up-key"}`).Expect(204)
	s.Do("POST "+team+"/agents/crm/onboarded", `{"onboarded":true}`).Expect(200)
	s.Do("POST "+agentPath+"/memory", `{"content":"The berth is number nine."}`).Expect(201)
	s.Do("POST "+agentPath+"/train", `{"files":[{"filename":"hours.txt","content":"Closed on Sundays."}]}`).Expect(202)
	s.WaitForText("GET "+agentPath+"/train", `"done"`)
	s.Do("POST "+team+"/agent/sessions/wait", `{"prompt":"FIRST-QUESTION: which permit?","cwd":"desk"}`).Expect(200).Decode(&created)
	s.Do("PUT "+team+"/files/desk/AGENTS.md", "SECOND-PROMPT").Expect(200)
	s.Do("POST "+team+"/shares", servertest.JSON(object{"path": "desk", "toEmail": editorEmail})).Expect(201).Decode(&created)
	editor.Do("GET /v1/whoami", "").Decode(&created)
	editor.Do("POST /v1/share-requests/"+created.Share.ID+"/accept",
		servertest.JSON(object{"toWorkspaceId": created.Workspaces[0].ID, "mountPath": "desk"})).Expect(200)
	s.Do("POST "+team+"/listings", `{"agentSlug":"crm","title":"Accounts"}`).Expect(201).Decode(&created)
	editor.Do("POST "+home+"/marketplace/subscriptions", servertest.JSON(object{"listingId": created.Listing.ID})).Expect(201)
	menu := servertest.File{Name: "menu.txt", Content: "Lunch is at noon."}
	s.Do("PUT /api/v1/agents/user/"+s.CreateReadyDraft(object{"use_vector": true}, menu), "").Expect(200)

	recorded = snapshot{Key: created.Key, Session: created.SessionID, Draft: s.CreateReadyDraft(object{"use_vector": true}, menu)}
	recordResponses := func(u servertest.User, email string, paths ...string) {
		for _, path := range paths {
			recorded.Replies = append(recorded.Replies, storedReply{email, path, u.Do("GET "+path, "").Expect(200).Body})
		}
	}
	recordResponses(s.User, servertest.AdminEmail, "/v1/whoami", "/v1/users", "/api/v1/user_agents", "/v1/providers",
		team+"/members", team+"/keys", team+"/agents", team+"/apps", team+"/shares", team+"/listings",
		team+"/manifest?path=.", team+"/agents/crm/resolved", agentPath+"/memory", agentPath+"/train", agentPath+"/revisions",
		agentPath+"/revisions/1/files/AGENTS.md", agentPath+"/search?q=permit", team+"/agent/sessions",
		team+"/agent/sessions/"+recorded.Session+"/history")
	recordResponses(editor, editorEmail, home+"/agents", home+"/replicas", home+"/marketplace/subscriptions", home+"/files/desk/AGENTS.md")
	return recorded
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
