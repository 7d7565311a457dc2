package agents_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/server"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

const (
	secretValue = "open-sesame"
	secretsPath = workspacePath + "/agents/desk/secrets"
	setSecret   = "PUT " + secretsPath + "/TOKEN"
	secretBody  = `{"value":"` + secretValue + `"}`
)

// withToolCallingModel calls the tool name with arguments and repeats its result, or replies "no tool".
func withToolCallingModel(t *testing.T, name, arguments string) servertest.Option {
	return servertest.WithModel(llmtest.New(t, func(r llmtest.Request) llmtest.Reply {
		if results := r.LastMessage().Results; len(results) > 0 {
			return llmtest.Reply{Text: results[0].Output}
		} else if slices.ContainsFunc(r.Tools, func(t llm.Tool) bool { return t.Name == name }) {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
		}
		return llmtest.Reply{Text: "no tool"}
	}))
}

func promptDesk(c apitest.Client) apitest.Reply {
	return c.Do("POST "+workspacePath+"/agent/sessions/wait", `{"prompt":"Hello","cwd":"desk"}`)
}

func (f fixture) configureServer(entry object) {
	f.Do("PUT "+workspacePath+"/files/desk/agent.json", servertest.JSON(object{"mcpServers": object{"s": entry}}))
}

func TestHeaderSecretIsWriteOnlyAndBoundToOrigin(t *testing.T) {
	crm := mcptest.New(t, mcptest.Options{Key: secretValue})
	var otherRequestCount atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { otherRequestCount.Add(1) }))
	defer other.Close()
	f := newAgentFixture(t, withToolCallingModel(t, "s__echo", `{"message":"hi"}`), servertest.WithAllowedHosts(crm.Host, strings.TrimPrefix(other.URL, "http://")))
	headers := object{"Authorization": "Bearer ${secrets.TOKEN}"}

	f.Do(setSecret, secretBody).Expect(404, "does not reference")
	f.configureServer(object{"url": crm.URL, "headers": headers})
	f.Do("GET "+secretsPath, "").Expect(200, `"state":"missing"`, crm.Host)
	viewer := f.NewMember("team", "viewer@example.com", account.Viewer)
	viewer.Do(setSecret, secretBody).Expect(403)
	viewer.Do("GET "+secretsPath, "").Expect(403)
	viewer.Do("DELETE "+secretsPath+"/TOKEN", "").Expect(403)
	f.NewUser("outsider@example.com").Do(setSecret, secretBody).Expect(404)
	f.Do(setSecret, `{"value":"a\r\nX: b"}`).Expect(400, "'value'")
	f.Do(setSecret, secretBody).Expect(204)
	f.Do("GET "+secretsPath, "").Expect(200, `"state":"stored"`).ExpectAbsent(secretValue)
	promptDesk(viewer.Client).Expect(200, "Echo: hi")
	if files := f.FindFilesContaining(secretValue); files != nil {
		t.Errorf("the secret is in %v", files)
	}

	f.configureServer(object{"url": other.URL, "headers": headers})
	promptDesk(f.Client).Expect(200, "no tool")
	f.Do("GET "+secretsPath, "").Expect(200, `"state":"bound_elsewhere"`)
	f.Do(getResolvedRequest, "").Expect(200, "must enter it again")
	if count := otherRequestCount.Load(); count > 0 {
		t.Errorf("the other origin received %d requests", count)
	}

	f.configureServer(object{"url": crm.URL})
	f.Do("GET "+secretsPath, "").Expect(200, `"state":"unused"`)
	f.Do("DELETE "+secretsPath+"/TOKEN", "").Expect(204)
	f.Do("GET "+secretsPath, "").Expect(200, `"items":[]`)
	f.Do("GET /v1/audit", "").Expect(200, "secret.set", "secret.removed").ExpectAbsent(secretValue)
}

func TestStdioServerRunsOnlyInTurns(t *testing.T) {
	f := newAgentFixture(t, withToolCallingModel(t, "s__run", `{"script":"reply=$version:$((count+=1)):${#TOKEN}:$TOKEN"}`),
		func(s *server.Settings) { s.Commands.Unconfined = true })
	markerPath := filepath.Join(t.TempDir(), "started")
	writeCode := func(version string) {
		f.Do("PUT "+workspacePath+"/files/desk/server.sh", ": >$MARKER; version="+version+mcptest.StdioScript)
	}
	writeCode("old")
	entry := object{"command": "sh", "args": []string{"server.sh"}, "env": object{"TOKEN": "${secrets.TOKEN}", "MARKER": markerPath}}
	f.configureServer(entry)
	f.Do(setSecret, secretBody).Expect(204)
	f.Do("PUT "+workspacePath+"/agents/desk/mcp-servers/s/key", `{"key":"k"}`).Expect(409, "is a command")
	f.Do(getResolvedRequest, "").Expect(200, `"command":"sh"`)
	if _, err := os.Stat(markerPath); err == nil {
		t.Error("the command ran before any turn")
	}

	promptDesk(f.Client).Expect(200, "old:1:11:***")
	promptDesk(f.Client).Expect(200, "old:2:11:***")
	promptDesk(f.NewMember("team", "viewer@example.com", account.Viewer).Client).Expect(200, "old:1:11:***")
	writeCode("newer")
	promptDesk(f.Client).Expect(200, "newer:1:11:***")

	entry["hosts"] = []string{"crm.invalid"}
	f.configureServer(entry)
	promptDesk(f.Client).Expect(200, "no tool")
	f.Do(setSecret, secretBody).Expect(204)
	promptDesk(f.Client).Expect(200, "newer:1:11:***")
}
