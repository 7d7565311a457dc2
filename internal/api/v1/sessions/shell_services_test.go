//go:build services

package sessions_test

import (
	"testing"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
	"roost/internal/server/servertest"
	"roost/internal/session"
)

func runShell(c apitest.Client, cwd, command string) turnResult {
	return postAndWait(c, sessionsPath, object{"cwd": cwd, "prompt": "call shell " + servertest.JSON(object{"command": command})})
}

func TestShellRunsASkillsScript(t *testing.T) {
	f := newFixture(t)
	f.writeOnDisk("sales/agent.json", `{"tools":["shell"]}`)
	f.writeOnDisk("sales/.agents/skills/quote/SKILL.md", "---\nname: quote\ndescription: Quotes.\n---\nRun scripts/quote.py.")
	f.writeOnDisk("sales/.agents/skills/quote/scripts/quote.py", `open("quote.csv", "w").write("seats,10")`)
	e := runShell(f.Client, "sales", "python3 $AGENT/.agents/skills/quote/scripts/quote.py; ln -s "+f.Path("drives/acme/AGENTS.md")+" out; ln -s ../../.. up")
	f.assertContains(f.getLastModelRequest().System, "$AGENT/.agents/skills/quote/scripts/", true)
	f.assertContains(e.Terminal.Event.Result, `"quote.csv" (8 bytes)`, true)
	var attachments []session.Attachment
	for _, row := range f.getHistory(e.SessionID, "") {
		attachments = append(attachments, row.Event.Attachments...)
	}
	f.assertEqual(attachments, []session.Attachment{{Name: "quote.csv", Size: 8}})

	files := "GET " + sessionsPath + "/" + e.SessionID + "/files/"
	f.assertEqual(f.Do(files+"quote.csv", "").Expect(200).Body, "seats,10")
	f.Do(files+"out", "").Expect(404)
	f.Do(files+"up/drives/acme/AGENTS.md", "").Expect(404)
	f.NewMember("acme", "other@example.com", account.Editor).Do(files+"quote.csv", "").Expect(404)
	read := postAndWait(f.Client, sessionsPath+"/"+e.SessionID+"/messages", object{"prompt": `call read_file {"path":"/work/out"}`})
	f.assertContains(read.Terminal.Event.Result, "leads outside", true)
}

func TestShellReadsOnlyItsAgentsFiles(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"sales/.env.local", "sales/.git/config", "sales/deep/.ENV", "sales/prod.env", "sales/.docker/config.json"} {
		f.writeOnDisk(name, "Secret prompt.")
	}
	f.writeOnDisk("sales/.agents/skills/a/SKILL.md", "---\nname: a\ndescription: A.\n---\nSkill prompt.")
	f.writeOnDisk("agent.json", `{"tools":["shell"]}`)
	f.writeOnDisk("sales/agent.json", `{"tools":["shell"]}`)
	expectReadable := func(c apitest.Client, cwd, expected string) {
		t.Helper()
		e := runShell(c, cwd, "grep -rhs 'prompt[.]' /agent /work "+f.Path()+" | sort")
		f.assertEqual(e.Terminal.Event.Result, expected+"[Exit code 0]")
	}
	expectReadable(f.Client, "sales", "Sales prompt.\nSkill prompt.\n")
	expectReadable(f.Client, ".", "Root prompt.\n")
	expectReadable(f.NewKey("acme", account.ScopeSessions), "sales", "")
	f.writeOnDisk("sales/agent.json", `{"tools":["shell"],"fileTools":false}`)
	expectReadable(f.Client, "sales", "Skill prompt.\n")
}
