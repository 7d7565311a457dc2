package main

import (
	"bufio"
	"encoding/json/v2"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/llm"
	"roost/internal/llm/llmtest"
	"roost/internal/platform/jsonopt"
)

// localFixture is a working directory with a new agent in "bot", and the environment for commands.
type localFixture struct {
	*testing.T
	dir, cache string
	env        []string
}

func newLocalFixture(t *testing.T, script func(llmtest.Request) llmtest.Reply) *localFixture {
	t.Parallel()
	d := &localFixture{T: t, dir: t.TempDir(), cache: t.TempDir()}
	d.env = []string{"ROOST_CACHE=" + d.cache, "ROOST_EMBEDDER=off", "ROOST_DATABASE_URL=ignored", noRaceExitDelay}
	if script != nil {
		d.env = append(d.env, "OPENAI_BASE_URL="+llmtest.New(t, script).URL)
	}
	d.runCommand(0, "init bot")
	return d
}

func (d *localFixture) requireNoError(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *localFixture) newCommand(line string) *exec.Cmd {
	program, err := os.Executable()
	d.requireNoError(err)
	cmd := exec.CommandContext(d.Context(), program, strings.Fields(line)...)
	cmd.Dir, cmd.Env = d.dir, d.env
	return cmd
}

// runCommand checks the exit code of line, and that its output contains texts. What follows " < " is its standard input.
func (d *localFixture) runCommand(code int, line string, texts ...string) string {
	d.Helper()
	line, input, _ := strings.Cut(line, " < ")
	cmd := d.newCommand(line)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		d.Fatalf("roost %s: %v, expected exit code %d:\n%s", line, err, code, out)
	}
	for _, text := range texts {
		if !strings.Contains(string(out), text) {
			d.Errorf("roost %s does not print %q:\n%s", line, text, out)
		}
	}
	return string(out)
}

func (d *localFixture) writeFile(name, content string) {
	name = filepath.Join(d.dir, name)
	d.requireNoError(os.MkdirAll(filepath.Dir(name), 0o700))
	d.requireNoError(os.WriteFile(name, []byte(content), 0o600))
}

func (d *localFixture) readFiles() map[string]string {
	files, root := map[string]string{}, os.DirFS(d.dir)
	d.requireNoError(fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		data, _ := fs.ReadFile(root, name)
		files[name] = string(data)
		return err
	}))
	return files
}

// newToolCallScript returns a model script that makes one tool call, and then replies "Done.".
func newToolCallScript(name, arguments string) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		if r.LastMessage().Role == llm.RoleUser {
			return llmtest.Reply{Calls: []llm.ToolCall{{Name: name, Arguments: arguments}}}
		}
		return llmtest.Reply{Text: "Done."}
	}
}

func TestLocalCommandsDoNotModifyAgentDirectory(t *testing.T) {
	d := newLocalFixture(t, nil)
	d.writeFile("bot/AGENTS.md", "Mine.")
	before := d.readFiles()
	d.runCommand(3, "init bot", "already has AGENTS.md")
	d.runCommand(0, "check bot --strict", "No problems")
	data, err := filepath.Glob(filepath.Join(d.cache, "folders/*/1"))
	d.requireNoError(err)
	blobs := readBlobModTimes(t, data[0])
	d.runCommand(0, "eval bot", "1 eval passed")
	d.runCommand(0, "chat bot < When does the office open?", "8:30")
	if !maps.Equal(blobs, readBlobModTimes(t, data[0])) {
		t.Error("the document was indexed again")
	}
	d.requireNoError(os.WriteFile(filepath.Join(data[0], "roost.db"), []byte(strings.Repeat("damaged", 999)), 0o600))
	d.runCommand(0, "chat bot office hours", "8:30")
	d.runCommand(0, "chat bot When - < office", "8:30")
	d.runCommand(2, "chat bot", "no question")
	d.runCommand(2, "check .", "holds no agent")
	if after := d.readFiles(); !maps.Equal(before, after) {
		t.Errorf("the directory changed from %q to %q", before, after)
	}
}

func TestChatDefaultsToCurrentDirectory(t *testing.T) {
	d := newLocalFixture(t, nil)
	cmd := d.newCommand("chat")
	cmd.Dir, cmd.Args = filepath.Join(d.dir, "bot"), append(cmd.Args, "When does the office open?")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "8:30") {
		t.Errorf("got %v: %s", err, out)
	}
}

func TestChatWithDocuments(t *testing.T) {
	d := newLocalFixture(t, nil)
	d.writeFile("a,b.txt", "The warranty lasts three years.")
	d.writeFile("broken.docx", "PK\x03\x04")
	d.runCommand(0, "chat --docs a,b.txt --docs broken.docx warranty", "three years", "warning: broken.docx")
	d.runCommand(1, "chat --docs broken.docx warranty", "No document could be read")
	d.runCommand(2, "chat --docs a,b.txt broken.docx", "not a question")
}

func TestChatQueriesTables(t *testing.T) {
	d := newLocalFixture(t, func(r llmtest.Request) llmtest.Reply {
		if results := r.LastMessage().Results; len(results) > 0 {
			return llmtest.Reply{Text: results[0].Output}
		}
		return llmtest.Reply{Calls: []llm.ToolCall{{Name: "query_tables", Arguments: `{"sql":"SELECT sum(amount) FROM orders"}`}}}
	})
	d.writeFile("bot/.agents/evals/example.yaml", "- {ask: Total, calls: query_tables, contains: '1220.1'}\n")
	d.runCommand(1, "check bot", "the agent has no tool")
	d.writeFile("bot/knowledge/orders.csv", "region;amount\nNorth;1.200,50\nSouth;19,60\n")
	d.runCommand(0, "check bot")
	d.runCommand(0, "eval bot", "passed")
}

func TestOutputEscapesControlCharacters(t *testing.T) {
	const controlText = "a\x1b]0;title\a b\u009b2J c\rd\u202e"
	d := newLocalFixture(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: controlText} })
	d.writeFile("bot/knowledge/\x1b[2J.docx", "PK\x03\x04")
	printed := d.runCommand(0, "chat bot hello", "title") + d.runCommand(1, "check bot", "[2J.docx")
	data, err := d.newCommand("chat bot --json hello").Output()
	d.requireNoError(err)
	var reply struct{ Answer string }
	if d.requireNoError(json.Unmarshal(data, &reply, jsonopt.Lenient)); reply.Answer != controlText {
		t.Errorf("the JSON has %q", reply.Answer)
	}
	if printed += string(data); strings.ContainsAny(printed, "\x1b\a\u009b\r\u202e") {
		t.Errorf("printed %q", printed)
	}
}

func TestEditsNeedApproval(t *testing.T) {
	d := newLocalFixture(t, newToolCallScript("write_file", `{"path":"notes/new.md","content":"Hello."}`))
	d.writeFile("bot/.agents/evals/example.yaml", "- ask: Note it.\n  calls: {tool: write_file, with: {path: notes/new.md}}\n"+
		"- ask: Leave it.\n  neverCalls: write_file\n")
	expected := d.readFiles()
	d.runCommand(3, "chat bot note it", "+ Hello.", "--yes")
	d.runCommand(3, "chat bot --json note it", `"status":"ask"`)
	d.runCommand(1, "eval bot", "ok    bot/.agents/evals/example.yaml:1", "there was a call of write_file", "1 of 2 evals failed")
	if !maps.Equal(expected, d.readFiles()) {
		t.Fatal("the directory changed without approval")
	}
	d.runCommand(0, "chat bot --yes note it", "Done.")
	expected["bot/notes"], expected["bot/notes/new.md"] = "", "Hello."
	if actual := d.readFiles(); !maps.Equal(expected, actual) {
		t.Errorf("after approval there is %q", actual)
	}
}

func TestSessionFilesPersistAfterChat(t *testing.T) {
	d := newLocalFixture(t, newToolCallScript("write_file", `{"path":"/work/report.md","content":"Hello."}`))
	var reply struct{ Files string }
	d.requireNoError(json.Unmarshal([]byte(d.runCommand(0, "chat bot --json report")), &reply, jsonopt.Lenient))
	if data, err := os.ReadFile(filepath.Join(reply.Files, "report.md")); string(data) != "Hello." {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestEvalsAreIsolated(t *testing.T) {
	d := newLocalFixture(t, func(r llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: string(r.Raw)} })
	d.writeFile("bot/.agents/memories/team.md", "We keep bees.")
	d.writeFile("bot/.agents/evals/example.yaml", "- {ask: I am Zed., contains: [Zed, bees]}\n- {ask: Who am I, excludes: [Zed, search_memory]}\n")
	d.runCommand(0, "eval bot", "2 evals passed")
	d.runCommand(1, "eval bot --only nothing", "No eval matches")
}

func TestCheckReportsFileAndLine(t *testing.T) {
	d := newLocalFixture(t, nil)
	d.writeFile("bot/.agents/evals/more.yaml", "- ask: One\n  sources: gone.pdf\n  neverCalls: wrte_file\n- ask: Two\n  contain: x\n")
	d.writeFile("bot/knowledge/broken.docx", "PK\x03\x04")
	d.writeFile("bot/.agents/skills/s/SKILL.md", "No front matter.")
	d.requireNoError(os.Symlink("example.md", filepath.Join(d.dir, "bot/knowledge/link.md")))
	d.runCommand(1, "check bot", "more.yaml:2: error: there is no document", "more.yaml:3: error: the agent has no tool", "more.yaml:5: error: unknown key",
		"bot/knowledge/broken.docx:1: error", "link.md:1: error", "SKILL.md:1: error", "6 problems")
	d.writeFile("bot/agent.json", "{\"tools\": [\n\"calculator\",\n\"abacus\"]}")
	d.runCommand(1, "eval bot", `bot/agent.json:3: error: Unknown tool "abacus"`)
	d.writeFile("bot/agent.json", "{\n\"tools\": ]")
	d.runCommand(1, "check bot", "bot/agent.json:2: error: not valid JSON", "more.yaml:5")
}

func TestRequiredOnboardingBlocksNonInteractiveCommands(t *testing.T) {
	d := newLocalFixture(t, nil)
	d.writeFile("bot/agent.json", `{"onboarding": {"kind": "chat"}}`)
	d.runCommand(0, "eval bot --skip-onboarding")
	d.runCommand(3, "eval bot", "needs onboarding")
	d.runCommand(3, "chat bot hello", "needs onboarding")
}

func TestMCPKeyGoesOnlyToItsURL(t *testing.T) {
	d := newLocalFixture(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "Done."} })
	var received sync.Map
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received.Store(r.URL.RequestURI()+" "+r.Header.Get("Authorization"), true)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer host.Close()
	d.env = append(d.env, "ROOST_ALLOW_HOSTS="+host.Listener.Addr().String(), "ROOST_MCP_KEYS="+host.URL+"/ours secret")
	d.writeFile("bot/agent.json", `{"mcpServers": {"a": {"url": "`+host.URL+`/ours"}, "b": {"url": "`+host.URL+`/theirs?k=$ROOST_CACHE"}}}`)
	d.runCommand(0, "chat bot hello")
	var actual []string
	for request := range received.Range {
		actual = append(actual, request.(string))
	}
	if slices.Sort(actual); !slices.Equal(actual, []string{"/ours Bearer secret", "/theirs?k=$ROOST_CACHE "}) {
		t.Errorf("the host received %q", actual)
	}
}

func TestMissingSecretErrorOmitsLiteralTokens(t *testing.T) {
	var modelRequest atomic.Value
	d := newLocalFixture(t, func(r llmtest.Request) llmtest.Reply {
		modelRequest.Store(string(r.Raw))
		return llmtest.Reply{Text: "Done."}
	})
	d.writeFile("bot/.mcp.json", `{"mcpServers": {"a": {"command": "true", "env": {"A": "${A}", "B": "hush"}}}}`)
	d.runCommand(0, "chat bot hello")
	if actual, _ := modelRequest.Load().(string); !strings.Contains(actual, "ROOST_AGENT_SECRETS") || strings.Contains(actual, "hush") {
		t.Errorf("the model received %s", actual)
	}
}

func TestSecretGoesOnlyToItsDestination(t *testing.T) {
	d := newLocalFixture(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "Done."} })
	var received sync.Map
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received.Store(r.URL.Path+" "+r.Header.Get("X-Key"), true)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer host.Close()
	d.env = append(d.env, "ROOST_ALLOW_HOSTS="+host.Listener.Addr().String(), "ROOST_AGENT_SECRETS=A "+host.URL+" two words\nB https://b.invalid other")
	d.writeFile("bot/agent.json", `{"mcpServers": {"a": {"url": "`+host.URL+`/a", "headers": {"X-Key": "${secrets.A}"}},
		"b": {"url": "`+host.URL+`/b", "headers": {"X-Key": "${secrets.B}"}}}}`)
	d.runCommand(0, "chat bot hello")
	var actual []string
	for request := range received.Range {
		actual = append(actual, request.(string))
	}
	if !slices.Equal(actual, []string{"/a two words"}) {
		t.Errorf("the host received %q", actual)
	}
}

func TestConcurrentChatsAndInterrupt(t *testing.T) {
	d := newLocalFixture(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasSuffix(r.LastMessage().Text, "slowly") {
			return llmtest.Reply{Text: "First second", Resume: make(chan struct{})}
		}
		return llmtest.Reply{Text: "Quick."}
	})
	slow := d.newCommand("chat bot slowly")
	out, err := slow.StdoutPipe()
	d.requireNoError(err)
	d.requireNoError(slow.Start())
	_, err = bufio.NewReader(out).ReadString('t')
	d.requireNoError(err)
	d.runCommand(0, "chat bot quickly", "Quick.")
	d.requireNoError(slow.Process.Signal(os.Interrupt))
	if err := slow.Wait(); slow.ProcessState.ExitCode() != 1 {
		t.Errorf("the interrupted command ended with %v", err)
	}
}
