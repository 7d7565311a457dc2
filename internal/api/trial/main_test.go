package trial_test

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server/servertest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

type (
	object = servertest.Object
	file   = servertest.File
)

const (
	draftsPath = "/api/v1/agents/user/"
	botsPath   = "/api/v1/user_agents"
	chatPath   = "/api/v1/agents/chat/"
)

var (
	searchableConfig = object{"use_vector": true}
	manualFile       = file{Name: "manual.pdf", Content: string(extracttest.BuildPDF(
		"Welcome to the kettle manual.", "Descale the kettle monthly with citric acid.", "The warranty lasts three years."))}
	notesFile = file{Name: "notes.md", Content: "# Office\n\nThe bicycle shed code is 4417.\n"}
)

// echoLastLine is a model script that answers with the last line of the request.
func echoLastLine(r llmtest.Request) llmtest.Reply {
	text := r.LastMessage().Text
	return llmtest.Reply{Text: "You said: " + text[strings.LastIndex(text, "\n")+1:]}
}

// newToolCallScript returns a model script that makes calls for each message, and then reports their results.
func newToolCallScript(calls ...llm.ToolCall) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		if r.LastMessage().Role == llm.RoleUser {
			return llmtest.Reply{Calls: calls}
		}
		var outputs []string
		for _, result := range r.LastMessage().Results {
			outputs = append(outputs, result.Output)
		}
		return llmtest.Reply{Text: "Results: " + strings.Join(outputs, " | ")}
	}
}

func startWithModel(t *testing.T, script func(llmtest.Request) llmtest.Reply, options ...servertest.Option) (*servertest.Server, *llmtest.Server) {
	model := llmtest.New(t, script)
	return servertest.Start(t, append(options, servertest.WithModel(model))...), model
}

func getLastRequest(model *llmtest.Server) llmtest.Request {
	requests := model.Requests()
	return requests[len(requests)-1]
}

func newMCPConfig(url, key string) []object {
	return []object{{"type": "http", "name": "crm", "url": url, "api_key": key}}
}

func expectEqual(t *testing.T, actual, expected any) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %#v, expected %#v", actual, expected)
	}
}

func expectContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("got %q, expected it to contain %q", text, part)
		}
	}
}

func expectAbsent(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("got %q, expected it not to contain %q", text, part)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	requireNoError(t, err)
	return string(data)
}
