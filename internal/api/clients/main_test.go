package clients

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"reflect"
	"strings"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/knowledge/extract"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/server/servertest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	m.Run()
}

type object = servertest.Object

const (
	workspacePath  = "/v1/ws/acme"
	sessionsPath   = workspacePath + "/agent/sessions"
	rewriteCommand = `call write_file {"path":"AGENTS.md","content":"Rewritten."}`
)

// generateReply executes the command on the last line of the request, and by default echoes that line.
func generateReply(r llmtest.Request) llmtest.Reply {
	last := r.LastMessage()
	if last.Role == llm.RoleTool {
		return llmtest.Reply{Text: "Result: " + last.Results[0].Output}
	}
	line := last.Text[strings.LastIndex(last.Text, "\n")+1:]
	switch words := strings.SplitN(line, " ", 3); words[0] {
	case "call":
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: words[1], Arguments: words[2]}}}
	case "say":
		return llmtest.Reply{Text: strings.TrimPrefix(line, "say ")}
	case "fail":
		return llmtest.Reply{Status: 400, Text: "The model is overloaded."}
	case "break":
		return llmtest.Reply{Text: "one two three four", Disconnect: true}
	case "hang":
		return llmtest.Reply{Text: "one two", Resume: make(chan struct{})}
	case "ramble":
		return llmtest.Reply{Text: "on and on", Truncated: true}
	}
	return llmtest.Reply{Text: "You said: " + line, Usage: llm.Usage{Prompt: 30, Cached: 10, Completion: 5}}
}

// seedWorkspace creates the workspace acme with three agents: one with a document, one awaiting onboarding and one
// disabled.
func seedWorkspace(c apitest.Client) {
	c.Do("POST /v1/workspaces", `{"slug":"acme"}`).Expect(201)
	for name, content := range map[string]string{
		"hr/AGENTS.md":          "You answer questions on leave.",
		"hr/agent.json":         `{"description":"Leave and benefits.","modelOptions":{"temperature":0.2,"max_tokens":900}}`,
		"hr/knowledge/leave.md": "Parental leave lasts sixteen weeks.",
		"locked/agent.json":     `{"onboarding":{"kind":"chat"}}`,
	} {
		c.Do("PUT "+workspacePath+"/files/"+name, content).Expect(201)
	}
	for _, slug := range []string{"hr", "locked", "off"} {
		c.Do("POST "+workspacePath+"/agents", servertest.JSON(object{"path": slug, "slug": slug})).Expect(201)
	}
	disableAgent(c, "off")
}

func disableAgent(c apitest.Client, slug string) {
	c.Do("POST "+workspacePath+"/agents/"+slug+"/disabled", `{"disabled":true}`).Expect(200)
}

// executeSQL stops s, runs statements on its database and restarts it.
func executeSQL(t testing.TB, s *servertest.Server, statements ...string) {
	s.Restart(func() {
		store, err := db.Open(t.Context(), db.Config{Dir: s.Settings.Data, URL: s.Settings.Storage.DatabaseURL}, schema.Migrations)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		for _, statement := range statements {
			if _, err := store.Exec(t.Context(), statement); err != nil {
				t.Fatal(err)
			}
		}
	})
}

type fixture struct {
	*servertest.Server
	t     *testing.T
	model *llmtest.Server
}

func newFixture(t *testing.T, options ...servertest.Option) fixture {
	t.Parallel()
	model := llmtest.New(t, generateReply)
	f := fixture{servertest.Start(t, append(options, servertest.WithModel(model))...), t, model}
	seedWorkspace(f.Client)
	return f
}

// getLastModelRequest returns the model's latest request.
func (f fixture) getLastModelRequest() llmtest.Request {
	requests := f.model.Requests()
	return requests[len(requests)-1]
}

func (f fixture) expectEqual(actual, expected any) {
	f.t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func (f fixture) expectContains(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("%q is not in %s", part, text)
		}
	}
}

func newImageURL() string {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))) // writing to memory cannot fail
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes())
}
