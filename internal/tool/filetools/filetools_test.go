package filetools_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/llm"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/drive"
	"roost/internal/platform/jsonopt"
	"roost/internal/tool"
	"roost/internal/tool/filetools"
	"roost/internal/workspace/files"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

type args = map[string]any

// fixture is an editor's turn with a private agent at "bot".
type fixture struct {
	filetools.Scope
	t        *testing.T
	agentDir string
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	f := &fixture{t: t, agentDir: filepath.Join(dir, "drives", "w", "bot")}
	volume, err := drive.OpenVolume(dir)
	f.requireNoError(err)
	f.requireNoError(os.MkdirAll(f.agentDir, 0o700))
	agents := &agent.Store{DB: dbtest.Open(t), Volume: volume, Now: time.Now}
	f.Scope = filetools.Scope{
		IsAttachment: func(string) bool { return false },
		Agents:       agents, Volume: volume,
		Files:           &files.Service{DB: agents.DB, Agents: agents, Volume: volume, MaxFileBytes: 1 << 20},
		Agent:           agent.Agent{Slug: "bot", Workspace: account.Workspace{ID: "w", Slug: "w"}, Anchor: agent.Anchor{Path: "bot"}},
		CanReadAgentDir: true, IsEditor: true, Work: volume.Work().Sub("a/s"), DescribeViewers: func(string) string { return "" },
		IsVersioned: func(string, string) bool { return true },
	}
	return f
}

func (f *fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) preparePath(name string) string {
	name = filepath.Join(f.agentDir, name)
	f.requireNoError(os.MkdirAll(filepath.Dir(name), 0o700))
	return name
}

func (f *fixture) writeFile(name, content string) {
	f.requireNoError(os.WriteFile(f.preparePath(name), []byte(content), 0o600))
}
func (f *fixture) createSymlink(name, target string) {
	f.requireNoError(os.Symlink(target, f.preparePath(name)))
}

func (f *fixture) prepareCall(name string, a args) (tool.Tool, jsontext.Value) {
	raw, err := json.Marshal(a, jsonopt.Stable)
	f.requireNoError(err)
	tools := filetools.NewTools(f.Scope)
	return tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })], raw
}

// assertOutput runs a tool, and checks that its output, or "error: " and its error, contains each of texts.
func (f *fixture) assertOutput(name string, a args, texts ...string) string {
	f.t.Helper()
	t, raw := f.prepareCall(name, a)
	result, err := t.Run(f.t.Context(), raw)
	if err != nil {
		result.Output = "error: " + err.Error()
	}
	for _, text := range texts {
		if !strings.Contains(result.Output, text) {
			f.t.Errorf("%s %s returned %.300q, expected %q", name, raw, result.Output, text)
		}
	}
	return result.Output
}

func (f *fixture) getWritePrompt(name string) string {
	t, raw := f.prepareCall("write_file", args{"path": name, "content": "new text"})
	return t.Approval(raw)
}

func TestReadWriteEdit(t *testing.T) {
	f := newFixture(t)
	f.assertOutput("read_file", args{"path": "/work"}, "no files")
	for _, name := range []string{"notes/a.txt", "/work/notes/a.txt"} {
		f.assertOutput("write_file", args{"path": name, "content": "one\r\ntwo\r\naaa\r\n"}, "Wrote 15 bytes to "+name)
		f.assertOutput("write_file", args{"path": name, "old_text": "aa", "content": ""}, "more than once")
		f.assertOutput("write_file", args{"path": name, "old_text": "six", "content": ""}, "not in the file")
		f.assertOutput("write_file", args{"path": name, "old_text": "one\ntwo", "content": "1\n2"}, "Edited")
		f.assertOutput("read_file", args{"path": name, "offset": 2, "limit": 1}, "2\t2\n[Lines 2 to 2 of 3. Read on with offset 3.]")
		f.assertOutput("read_file", args{"path": filepath.Dir(name), "query": "A{3}", "regex": true, "glob": "*.txt"}, name+":3: aaa")
	}
	f.writeFile("long", strings.Repeat("é", 100_000)+"end")
	f.assertOutput("read_file", args{"path": "long"}, "of 51. Read on")
	f.assertOutput("read_file", args{"path": "long", "offset": 51}, "51\tend")
	f.writeFile("many", strings.Repeat("hit\n", 500))
	f.assertOutput("read_file", args{"query": "hit"}, "many:200: hit\n[There is more.")
}

func TestReadPaginatesByTheResultLimit(t *testing.T) {
	const maxTokens = 1024
	f := newFixture(t)
	content := strings.Repeat("7", 5000) + strings.Repeat("語", 5000)
	f.writeFile("long", content)
	read, _ := f.prepareCall("read_file", nil)
	var joined strings.Builder
	for offset, hasMore := 1, true; hasMore; {
		result, err := read.Run(tool.WithResultLimit(t.Context(), maxTokens), fmt.Appendf(nil, `{"path":"long","offset":%d}`, offset))
		if err != nil || llm.EstimateTokens(result.Output) > maxTokens {
			t.Fatalf("offset %d: got %v and %d tokens", offset, err, llm.EstimateTokens(result.Output))
		}
		for line := range strings.Lines(result.Output) {
			if _, text, found := strings.Cut(line, "\t"); found {
				joined.WriteString(strings.TrimSpace(text))
				offset++
			}
		}
		hasMore = strings.HasSuffix(result.Output, fmt.Sprintf("Read on with offset %d.]", offset))
	}
	if joined.String() != content {
		t.Errorf("read %d bytes of %d", joined.Len(), len(content))
	}
}

func TestEditOutputIsPrivate(t *testing.T) {
	f := newFixture(t)
	for oldText, expected := range map[string]tool.OutputClass{"": tool.StatusOutput, "guess": tool.PrivateOutput} {
		if write, raw := f.prepareCall("write_file", args{"path": "a", "content": "x", "old_text": oldText}); write.ClassifyOutput(raw) != expected {
			t.Errorf("with old_text %q, expected the class %d", oldText, expected)
		}
	}
}

func TestReadsDocuments(t *testing.T) {
	f := newFixture(t)
	f.Extractor = extracttest.New(t)
	f.writeFile("a.pdf", string(extracttest.BuildPDF("First page.", "Second page.")))
	f.writeFile("a.docx", string(extracttest.BuildDOCX("Descale monthly.")))
	if actual := f.assertOutput("read_file", args{"path": "a.pdf", "page": 2}, "[Page 2 of 2]", "Second page."); strings.Contains(actual, "First") {
		t.Errorf("page 2 reads %q", actual)
	}
	f.assertOutput("read_file", args{"path": "a.docx"}, "Descale monthly.")
	f.assertOutput("write_file", args{"path": "a.pdf", "old_text": "First", "content": ""}, "cannot be edited")
}

func TestConcurrentEditsAllApply(t *testing.T) {
	f := newFixture(t)
	f.writeFile("f", "0 1 2 3 4 5 6 7")
	edit, _ := f.prepareCall("write_file", nil)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if _, err := edit.Run(t.Context(), fmt.Appendf(nil, `{"path":"f","old_text":"%d","content":"x"}`, i)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	f.assertOutput("read_file", args{"path": "f"}, "x x x x x x x x")
}

func TestPrivateAndExternalPathsAreRejected(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{".env", "prod.env", ".aws/credentials", "sub/.ENV.local", ".Git/config", "../outside"} {
		f.writeFile(name, "secret")
	}
	f.writeFile("sub/seen", "no secret")
	f.createSymlink("env", ".env")
	f.createSymlink("repo", ".Git")
	f.createSymlink("up", "..")
	f.createSymlink("dangling", ".env.new")
	for _, name := range []string{
		".env", "prod.env", ".aws/credentials", "sub/.ENV.local", "./.Git//config", ".g\u200cit/config", "env", "repo/config", "dangling",
		"up/outside", "../outside", "/work/../x", "/workshop", filepath.Join(f.agentDir, "sub/seen"),
	} {
		for _, toolName := range []string{"read_file", "write_file"} {
			for _, text := range []string{"", "secret"} {
				a := args{"path": name, "content": "x", "query": text, "old_text": text}
				if actual := f.assertOutput(toolName, a, "error: "); strings.Contains(actual, "no file") {
					t.Errorf("%s looked for %s", toolName, name)
				}
			}
		}
	}
	if actual := f.assertOutput("read_file", args{"recursive": true}); actual != "sub/\nsub/seen (9 bytes)\n" {
		t.Errorf("listed %q", actual)
	}
	if actual := f.assertOutput("read_file", args{"query": "secret"}); actual != "sub/seen:1: no secret\n" {
		t.Errorf("found %q", actual)
	}

	f.IsEditor = false
	f.assertOutput("write_file", args{"path": "x", "content": ""}, "Only an editor")
	f.assertOutput("write_file", args{"path": "/work/x", "content": ""}, "Wrote")
	f.CanReadAgentDir = false
	f.assertOutput("read_file", args{"path": "sub/seen"}, "Only paths that start with /work/")
	f.assertOutput("read_file", args{}, "/work/x")
}

func TestApproval(t *testing.T) {
	f := newFixture(t)
	f.createSymlink("alias", "AGENTS.md")
	f.createSymlink("nested/AGENTS.md", "docs/prompt.txt")
	f.createSymlink(".agents/skills/shared", "../../lib/skill")
	f.createSymlink("lib/skill/SKILL.md", "../real.md")
	f.createSymlink("../agent.json", "bot/parent.json")
	for _, name := range []string{
		"AGENTS.md", "./agents.MD", "AGENT\u017f.md", "a/b/Agent.json", "ONBOARDING.md", ".agents/skills/s/run.sh",
		"a/.AGENTS/memories/m.md", "alias", "nested/docs/prompt.txt", "lib/skill/more.md", "lib/real.md", "parent.json",
		".agents/local/profile.md",
	} {
		if actual := f.getWritePrompt(name); !strings.Contains(actual, "how an agent behaves") || !strings.Contains(actual, "+ new text") {
			t.Errorf("writing %s asks %q", name, actual)
		}
	}
	for _, name := range []string{"notes.md", "lib/other.md", "/work/AGENTS.md"} {
		if actual := f.getWritePrompt(name); actual != "" {
			t.Errorf("writing %s asks %q", name, actual)
		}
	}
	if edit, raw := f.prepareCall("write_file", args{"path": "AGENTS.md", "old_text": "absent", "content": "x"}); edit.Approval(raw) == "" {
		t.Error("expected an approval prompt for an edit whose old_text is absent")
	}
	f.DescribeViewers = func(string) string { return "3 members of Team" }
	if actual := f.getWritePrompt("notes.md"); !strings.Contains(actual, `"notes.md"? It can be seen by 3 members of Team.`) || f.getWritePrompt("/work/x") != "" {
		t.Errorf("with viewers, got prompt %q for the agent directory and %q for the work directory", actual, f.getWritePrompt("/work/x"))
	}
}

func TestCodeOfPrivilegedStdioServerNeedsApproval(t *testing.T) {
	f := newFixture(t)
	for server, expected := range map[string]bool{
		`{"command":"node","args":["server.js"]}`:                            false,
		`{"command":"npx","args":["-y","server"],"hosts":["a.test"]}`:        false,
		`{"command":"node","args":["server.js"],"env":{"T":"${secrets.T}"}}`: true,
		`{"command":"node","args":["server.js"],"hosts":["a.test"]}`:         true,
	} {
		f.writeFile("agent.json", `{"mcpServers":{"s":`+server+`}}`)
		if prompt := f.getWritePrompt("lib/util.js"); (prompt != "") != expected {
			t.Errorf("with %s, writing code asks %q", server, prompt)
		}
	}
}

func TestFileCreatedAfterApprovalCheckIsNotOverwritten(t *testing.T) {
	f := newFixture(t)
	f.IsVersioned = func(string, string) bool { return false }
	write, raw := f.prepareCall("write_file", args{"path": "notes.md", "content": "new text"})
	if question := write.Approval(raw); question != "" {
		t.Fatalf("creating a file asks %q", question)
	}
	f.writeFile("notes.md", "the user's text")
	if _, err := write.Run(t.Context(), raw); err == nil {
		t.Error("expected the write to fail")
	}
	f.assertOutput("read_file", args{"path": "notes.md"}, "the user's text")
}

func TestDeletedAgentDirectoryIsNotRecreated(t *testing.T) {
	f := newFixture(t)
	f.requireNoError(os.Remove(f.agentDir))
	for _, toolName := range []string{"read_file", "write_file"} {
		f.assertOutput(toolName, args{"path": "a/b", "content": "x", "query": "x"}, "folder is gone")
	}
	if _, err := os.Stat(f.agentDir); !os.IsNotExist(err) {
		t.Errorf("expected the agent directory not to exist: %v", err)
	}
	f.Agent.Slug, f.Agent.Anchor.Path = "root", "."
	f.assertOutput("write_file", args{"path": "any/where", "content": "x"}, "Wrote")
	f.assertOutput("read_file", args{"recursive": true}, "any/where")
}
