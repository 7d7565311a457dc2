package trial_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"roost/internal/llm"
	"roost/internal/server"
	"roost/internal/server/servertest"
	"roost/internal/tool/mcp/mcptest"
)

func TestCreateAndEditSaved(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	var b bot
	s.Upload("PUT "+botsPath, object{
		"name": "Helper", "description": "first", "human_prompt_template": "Q: {question}", "use_vector": true,
		"tools_config": []object{{"name": "calculator"}},
	}, notesFile).Expect(201, `"tools_config_plain":["calculator"]`, `"max_context_turns":5`, `"llm":"openai"`).Decode(&b)
	botPath := botsPath + "/" + b.ID
	expectEqual(t, s.Ask(b.ID, "shed code?").Output, "You said: Q: shed code?")

	s.Do("PATCH "+botPath, `{"name":"Renamed","human_prompt_template":null,"tools_config_plain":[]}`).
		Expect(200, `"name":"Renamed"`, `"description":"first"`, `"human_prompt_template":null`, `"tools_config_plain":[]`, `"path":"agents/helper"`)
	s.Upload("PATCH "+botPath, nil, notesFile, manualFile).Expect(200, "notes (2).md", `"pages":3`)
	s.Upload("PATCH "+botPath, object{"documents_remove": []string{b.Documents[0].Path, "notes (2).md"}},
		file{Name: "notes.md", Content: "The shed code is now 9000."}).Expect(200).ExpectAbsent("notes (2).md")
	s.Chat(b.ID, object{"query": "shed code?", "session_id": "fresh"})
	expectContains(t, getLastRequest(model).LastMessage().Text, "9000")
	expectAbsent(t, getLastRequest(model).LastMessage().Text, "4417")

	fullBody := s.Do("GET "+botPath, "").Expect(200).Body
	s.Do("PATCH "+botPath, fullBody).Expect(200, `"name":"Renamed"`, "manual.pdf")
	expectAbsent(t, readFile(t, s.Path("drives", s.Workspace, b.Path, "agent.json")), "openai")

	s.Do("PATCH "+botPath, `{"enabled":false}`).Expect(200, `"enabled":false`)
	s.Do("POST "+chatPath+b.ID, `{"query":"hi"}`).Expect(409, "disabled")
	s.Do("PUT "+botsPath, `{"name":"off","enabled":false}`).Expect(201, `"enabled":false`)
	s.Do("POST "+draftsPath, `{"name":"off","enabled":false}`).Expect(400, "'enabled'")

	s.Do("PATCH "+botPath, `{"llm":"google","model_config":{"model":"gemini-x","seed":1}}`).Expect(200, "gemini-x")
	s.Do("PATCH "+botPath, `{"llm":"openai"}`).Expect(200, `"model_config":{"seed":1}`)
}

func TestRejectedEditChangesNothing(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, func(s *server.Settings) { s.Limits.MaxUploadBytes = 100 })
	id := s.CreateReadyDraft(searchableConfig, notesFile)
	listStoredFiles := func() []string { // revisions are recorded asynchronously
		return slices.DeleteFunc(s.ListFiles(), func(name string) bool { return strings.HasPrefix(name, "blobs/revisions/") })
	}
	before, files := s.Do("PUT "+draftsPath+id, "").Expect(200).Body, listStoredFiles()
	change := object{"name": "new", "system_prompt_template": "new", "documents_remove": []string{"notes.md"}}
	s.Upload("PATCH "+botsPath+"/"+id, change, notesFile, file{Name: "big.txt", Content: strings.Repeat("x", 101)}).Expect(413)
	s.Upload("PATCH "+botsPath+"/"+id, change, file{Name: "bad.pdf", Content: "%PDF-1.7\nbroken"}).Expect(400, "bad.pdf")
	for _, name := range []string{"missing.md", "../AGENTS.md", "knowledge/../agent.json", "", "."} {
		change["documents_remove"] = []string{"notes.md", name}
		s.Upload("PATCH "+botsPath+"/"+id, change, notesFile).Expect(400, "no document")
	}
	expectEqual(t, s.Do("GET "+botsPath+"/"+id, "").Body, before)
	expectEqual(t, listStoredFiles(), files)
}

func TestMCPKeyIsBoundToItsOrigin(t *testing.T) {
	t.Parallel()
	crm, other := mcptest.New(t, mcptest.Options{Key: "crm-secret"}), mcptest.New(t, mcptest.Options{Key: "crm-secret"})
	s, model := startWithModel(t, newToolCallScript(llm.ToolCall{Name: "crm__echo", Arguments: `{"message":"hi"}`}), servertest.WithAllowedHosts(crm.Host, other.Host))
	var b bot
	s.Upload("PUT "+botsPath, object{"name": "a", "tools_config_plain": []string{"datetime"}, "mcp_config": newMCPConfig(crm.URL, "crm-secret")}).Expect(201).ExpectAbsent("crm-secret").Decode(&b)
	s.Upload("PATCH "+botsPath+"/"+b.ID, object{"mcp_config": newMCPConfig(crm.URL, "***")}).Expect(200, `"api_key":"***"`)
	expectEqual(t, s.Ask(b.ID, "go").Output, "Results: Echo: hi")

	s.Upload("PATCH "+botsPath+"/"+b.ID, object{"mcp_config": newMCPConfig(other.URL, "***")}).Expect(400, "no stored key")
	config := s.Path("drives", s.Workspace, b.Path, "agent.json")
	requireNoError(t, os.WriteFile(config, []byte(strings.Replace(readFile(t, config), crm.URL, other.URL, 1)), 0o644))
	expectEqual(t, s.Ask(b.ID, "go").ToolCalls[0].Status, "failed")
	expectEqual(t, len(other.Calls()), 0)
	expectContains(t, string(getLastRequest(model).Raw), "Some tools are unavailable")
}

func TestEditDoesNotCopyClaudeCodeFiles(t *testing.T) {
	t.Parallel()
	s, _ := startWithModel(t, echoLastLine)
	id := s.CreateReadyDraft(nil)
	s.Do("PUT "+draftsPath+id, "").Expect(200)
	directory := s.Path("drives", s.Workspace, "agents/trial")
	requireNoError(t, os.Rename(directory+"/AGENTS.md", directory+"/CLAUDE.md"))
	s.WriteOnDisk(s.Workspace, "agents/trial/CLAUDE.md", "PROMPT")
	s.WriteOnDisk(s.Workspace, "agents/trial/.mcp.json", `{"mcpServers": {"crm": {"url": "https://crm.example.com", "headers": {"K": "TOKEN"}}}}`)

	s.Do("PATCH "+botsPath+"/"+id, `{"language":"de","system_prompt_template":"PROMPT"}`).Expect(200, "crm.example.com", "PROMPT")
	expectEqual(t, strings.Contains(readFile(t, directory+"/agent.json"), "mcpServers"), false)
	s.Do("GET /v1/ws/"+s.Workspace+"/files/agents/trial/AGENTS.md", "").Expect(404)
	s.Do("PATCH "+botsPath+"/"+id, `{"mcp_config_plain":[]}`).Expect(409, ".mcp.json")
}

func TestSavedAgentIsEditableOnDisk(t *testing.T) {
	t.Parallel()
	s, model := startWithModel(t, echoLastLine)
	id := s.CreateReadyDraft(nil)
	s.Do("PUT "+draftsPath+id, "").Expect(200)
	directory := s.Path("drives", s.Workspace, "agents/trial")
	requireNoError(t, os.WriteFile(directory+"/AGENTS.md", []byte("\uFEFFEdited on disk.\r\n"), 0o644))
	requireNoError(t, os.WriteFile(directory+"/agent.json", []byte(`{"x-team":{"owner":"ops"}}`), 0o644))
	s.Ask(id, "hi")
	expectEqual(t, strings.HasPrefix(getLastRequest(model).System, "Edited on disk."), true)
	s.Do("PATCH "+botsPath+"/"+id, `{"language":"de"}`).Expect(200)
	expectContains(t, readFile(t, directory+"/agent.json"), `"x-team"`, `"ops"`, `"de"`)

	requireNoError(t, os.WriteFile(directory+"/agent.json", []byte("{\n\"tools\": 3\n}"), 0o644))
	s.Do("POST "+chatPath+id, `{"query":"hi"}`).Expect(409, "agent.json:2")
	s.Do("PATCH "+botsPath+"/"+id, `{"language":"fr"}`).Expect(409, "agent.json:2")
	s.Do("GET "+botsPath, "").Expect(200, "agent.json:2")

	requireNoError(t, os.RemoveAll(directory))
	s.Do("POST "+chatPath+id, `{"query":"hi"}`).Expect(409, "missing")
	s.Do("GET "+botsPath, "").Expect(200, "missing")
	s.Do("DELETE "+botsPath+"/"+id, "").Expect(200)
	s.Do("DELETE "+botsPath+"/"+id, "").Expect(404)
}
