package definition_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"roost/internal/agent/definition"
)

func loadDirectory(t *testing.T, files map[string]string) definition.Definition {
	t.Helper()
	directory := fstest.MapFS{}
	for name, text := range files {
		directory[name] = &fstest.MapFile{Data: []byte(text)}
	}
	def, err := definition.Load(directory)
	if err != nil {
		t.Fatal(err)
	}
	return def
}

// assertWarnings checks that diagnostics has one warning for each of expected, in order, which contains it.
func assertWarnings(t *testing.T, diagnostics []definition.Problem, expected ...string) {
	t.Helper()
	if len(diagnostics) != len(expected) {
		t.Fatalf("got %+v, expected %q", diagnostics, expected)
	}
	for i, diagnostic := range diagnostics {
		if !diagnostic.Warning || !strings.Contains(diagnostic.Error()+"$", expected[i]) {
			t.Errorf("got %+v, expected the warning %q", diagnostic, expected[i])
		}
	}
}

func TestClaudeFilesAreReadOnlyWhereOursAreAbsent(t *testing.T) {
	files := map[string]string{
		"CLAUDE.md": "Root.", ".claude/CLAUDE.md": "Nested.", "CLAUDE.local.md": "Private.",
		".claude/skills/theirs/SKILL.md": "---\nname: theirs\ndescription: d\n---\n", ".claude/skills/bad/SKILL.md": "",
		".mcp.json": `{"mcpServers": {"theirs": {"url": "https://a.example/mcp"}}}`, "agent.json": `{"language": "fr"}`,
	}
	def := loadDirectory(t, files)
	if def.Prompt != "Root.\n\nNested." || def.Skills[0].Dir != ".claude/skills/theirs" || len(def.Config.MCPServers) != 1 || !def.UsesMCPFile {
		t.Errorf("got %+v", def)
	}
	assertWarnings(t, def.Diagnostics, ".claude/skills/bad/SKILL.md:1")

	files["AGENTS.md"], files[".agents/skills/ours/SKILL.md"] = "", "---\nname: ours\ndescription: d\n---\n"
	files["agent.json"] = `{"mcpServers": {"ours": {"url": "https://b.example/mcp"}}}`
	def = loadDirectory(t, files)
	if def.Prompt != "" || len(def.Skills) != 1 || def.Skills[0].Name != "ours" || def.Config.MCPServers["theirs"].URL != "" || def.UsesMCPFile {
		t.Errorf("got %+v", def)
	}
	assertWarnings(t, def.Diagnostics)
}

func TestClaudeImports(t *testing.T) {
	def := loadDirectory(t, map[string]string{
		"CLAUDE.md": "See\u00a0@docs/a.md,\u00a0ask @ada or ada@code.md.\r\n`@code.md`\n```sh\n@code.md\n```\n@AGENTS.md\n@~/.claude/me.md\n@../up.md\n" +
			"@.env @.mcp.json @CLAUDE.local.md @docs @logo.png",
		"docs/a.md": `ALPHA @my\ notes.md @../CLAUDE.md`, "docs/my notes.md": "BETA @a.md", "logo.png": "\x00",
		"code.md": "HIDDEN", ".env": "HIDDEN", "CLAUDE.local.md": "HIDDEN",
	})
	if strings.Count(def.Prompt, "ALPHA") != 1 || strings.Count(def.Prompt, "BETA") != 1 || strings.Contains(def.Prompt, "HIDDEN") {
		t.Errorf("got %s", def.Prompt)
	}
	assertWarnings(t, def.Diagnostics, "CLAUDE.md:6: @AGENTS.md is not imported: it does not exist", "CLAUDE.md:7: @~/.claude/me.md is not imported: it is outside",
		"outside", "credential", "credential", "credential", "logo.png:1: is not text")

	chain := map[string]string{"CLAUDE.md": "@1.md"}
	for depth := 1; depth <= 6; depth++ {
		chain[fmt.Sprint(depth, ".md")] = fmt.Sprint("@", depth+1, ".md")
	}
	assertWarnings(t, loadDirectory(t, chain).Diagnostics, "5.md:1: @6.md is not imported: it is past the limit")
}

func TestMCPFileVariablesBecomeSecretsOrDefaults(t *testing.T) {
	t.Setenv("BASE", "https://from-environment.example")
	def := loadDirectory(t, map[string]string{".mcp.json": `{"mcpServers": {
		"crm": {"type": "http", "url": "${BASE:-https://crm.example}/mcp", "headers": {"Authorization": "Bearer ${CRM}"}, "timeout": 1500},
		"files": {"command": "npx", "args": ["-y", "${CLAUDE_PROJECT_DIR}/data"], "env": {"LOG": "${LOG:-info}"}, "hosts": ["a.example"]},
		"legacy": {"type": "sse", "url": "https://old.example/sse", "oauth": {"clientId": "c", "scopes": "a b", "callbackPort": 1}},
		"off": {"url": "https://off.example", "disabled": true},
		"socket": {"type": "ws", "url": "wss://ws.example"},
		"unset": {"url": "${BASE}/mcp"}}}`})
	expected := map[string]definition.MCPServer{
		"crm":    {URL: "https://crm.example/mcp", Headers: map[string]string{"Authorization": "Bearer ${secrets.CRM}"}, Timeout: 2},
		"files":  {Command: "npx", Args: []string{"-y", "./data"}, Env: map[string]string{"LOG": "${secrets.LOG:-info}"}, Hosts: []string{"a.example"}},
		"legacy": {URL: "https://old.example/sse", OAuth: &definition.OAuth{ClientID: "c", Scopes: []string{"a", "b"}, Unknown: []byte(`{"callbackPort":1}`)}},
	}
	if !reflect.DeepEqual(def.Config.MCPServers, expected) {
		t.Errorf("got %+v", def.Config.MCPServers)
	}
	assertWarnings(t, def.Diagnostics, `.mcp.json:6: "mcpServers.socket.type"`, `.mcp.json:7: "mcpServers.unset.url" needs a default`)
	assertWarnings(t, def.ListUnknownKeys(), `.mcp.json:4: unknown key "mcpServers.legacy.oauth.callbackPort"`)
	if actual := def.NewConfigDiagnostic("/mcpServers/files", "is down"); actual.Error() != ".mcp.json:3: is down" {
		t.Errorf("got %+v", actual)
	}

	def = loadDirectory(t, map[string]string{".mcp.json": "{\n\"mcpServers\": []}"})
	if len(def.Diagnostics) != 1 || def.Diagnostics[0].Warning || def.Diagnostics[0].Error() != `.mcp.json:2: "mcpServers" must be an object` {
		t.Errorf("got %+v", def.Diagnostics)
	}
}

func TestLiteralCredentialsAreListedForRedaction(t *testing.T) {
	server := definition.MCPServer{
		Headers: map[string]string{"Authorization": "Bearer a-header-token==", "X-Team": "engineering", "X-Key": "${secrets.KEY}"},
		Env:     map[string]string{"API_KEY": "${secrets.KEY:-b-default-token}", "USE_AUTH": "true"},
		Args:    []string{"--token=c-flag-token", "some-package", "--api-key", "d-argument-token", "postgres://ada:e@db/app"},
	}
	expected := []string{"a-header-token==", "b-default-token", "c-flag-token", "d-argument-token", "postgres://ada:e@db/app"}
	if actual := server.ListLiteralCredentials(); !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %q", actual)
	}
}

func TestUnknownKeysHaveLinesAndSuggestions(t *testing.T) {
	def := loadDirectory(t, map[string]string{"agent.json": `{"$schema": "s", "modle": "a",
		"allowedTools": [], "modelOptions": {"anything": {"goes": 1}},
		"max_context_turns": 1, "zebra": {"modle": 1}, "temperature": 1,
		"shell": {"host": []}, "mcpServers": {"modle": {"url": "https://a.example",
		"alwaysAllow": [], "oauth": {"clientID": "c"}}}}`})
	assertWarnings(t, def.Diagnostics)
	assertWarnings(t, def.ListUnknownKeys(),
		`agent.json:1: unknown key "modle" has no effect; did you mean "model"?`,
		`agent.json:2: unknown key "allowedTools" has no effect; did you mean "tools"?`,
		`"maxContextTurns"?`, `agent.json:3: unknown key "zebra" has no effect$`, `put it in "modelOptions"`,
		`agent.json:4: unknown key "shell.host" has no effect; did you mean "hosts"?`, `"approvedTools"?`,
		`agent.json:5: unknown key "mcpServers.modle.oauth.clientID" has no effect; did you mean "clientId"?`)
}

func FuzzClaudeFiles(f *testing.F) {
	f.Add("@a.md\n```\n@b\n```\n@../c", `{"mcpServers":{"a":{"command":"${A:-b}","args":["${C}"],"env":{"D":"${E}"},"x":1}}}`)
	f.Fuzz(func(t *testing.T, prompt, servers string) {
		def, _ := definition.Load(fstest.MapFS{
			"CLAUDE.md": {Data: []byte(prompt)}, "a.md": {Data: []byte(prompt)}, ".mcp.json": {Data: []byte(servers)}, ".env": {Data: []byte("\x01hush")},
		})
		if invalid := def.Config.Validate(); invalid != nil || strings.Contains(def.Prompt, "\x01hush") && !strings.Contains(prompt, "\x01hush") {
			t.Fatalf("got %+v, %+v", def, invalid)
		}
		for _, diagnostic := range append(def.Diagnostics, def.ListUnknownKeys()...) {
			if diagnostic.Line < 1 {
				t.Fatalf("got %+v", diagnostic)
			}
		}
	})
}
