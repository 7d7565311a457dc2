package main

import (
	"os"
	"path/filepath"
	"testing"

	"roost/internal/server/servertest"
)

func TestPushResolvesOrRejectsDefinitionSymlinks(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	server, _ := launchAndSignIn(t, data)
	remoteDirectory := filepath.Join(data, "drives/admin/agents/help")
	ada := newCLIUser(t)
	ada.withStdin(servertest.Password+"\n").runCommand("login "+server.URL+" --email "+servertest.AdminEmail, 0)
	ada.writeFile("help/CLAUDE.md", "one")
	ada.writeFile("help/prod.env", "SECRET")
	ada.writeFile("outside/guide.md", "text")
	ada.requireNoError(os.Symlink("CLAUDE.md", ada.resolvePath("help/AGENTS.md")))

	ada.runCommand("push help", 0)
	expectTree(t, remoteDirectory, map[string]string{"AGENTS.md": "one", "CLAUDE.md": "one"})
	ada.runCommand("push help", 0, "0 changes", "skip      prod.env (credential")
	if output := ada.runCommand("pull help", 0); output != "Pulled 0 changes from admin/help into help\n" {
		t.Errorf("pull output = %q, expected no changes", output)
	}

	ada.writeFile("help/CLAUDE.md", "two")
	for link, target := range map[string]string{
		"knowledge": "../outside", ".agents": "../outside", "agent.json": "prod.env", "ONBOARDING.md": "../outside/guide.md",
	} {
		ada.requireNoError(os.Symlink(target, ada.resolvePath("help/"+link)))
		ada.runCommand("push help --force", 3, "blocked   "+link)
		ada.requireNoError(os.Remove(ada.resolvePath("help/" + link)))
	}
	expectTree(t, remoteDirectory, map[string]string{"AGENTS.md": "one", "CLAUDE.md": "one"})
	ada.runCommand("push help", 0, "update    AGENTS.md")

	// A pull never replaces the link.
	ada.requireNoError(os.WriteFile(filepath.Join(remoteDirectory, "AGENTS.md"), []byte("three"), 0o644))
	ada.runCommand("pull help --force", 3, "blocked   AGENTS.md")
}

func TestClaudeCodeDirectoryIsCheckedAndPushed(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	server, _ := launchAndSignIn(t, data)
	ada := newCLIUser(t)
	ada.withStdin(servertest.Password+"\n").runCommand("login "+server.URL+" --email "+servertest.AdminEmail, 0)
	pushed := map[string]string{"CLAUDE.md": "prompt", ".mcp.json": `{"mcpServers": {}}`}
	for name, text := range pushed {
		ada.writeFile("help/"+name, text)
	}
	ada.writeFile("help/CLAUDE.local.md", "SECRET")
	ada.writeFile("help/.claude/settings.local.json", "SECRET")
	ada.runCommand("push help", 0, "skip      CLAUDE.local.md (credential")
	expectTree(t, filepath.Join(data, "drives/admin/agents/help"), pushed)
	ada.runCommand("pull help", 0, "0 changes")

	ada.runCommand("check help", 0, "No problems")
	ada.writeFile("help/agent.json", "{\n\"modle\": \"a\"}")
	ada.runCommand("check help", 0, "agent.json:2:", `did you mean "model"?`)
}
