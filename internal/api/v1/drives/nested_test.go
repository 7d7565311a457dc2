package drives_test

import "testing"

func TestRollbackLeavesNestedAgentsUnchanged(t *testing.T) {
	s := startTeamServer(t)
	const sales, files = workspacePath + "/agents/sales/revisions", workspacePath + "/files/sales/"
	s.WriteOnDisk("team", "sales/AGENTS.md", "old prompt")
	s.WriteOnDisk("team", "sales/apac/AGENTS.md", "old apac prompt")
	s.WriteOnDisk("team", "sales/apac/deleted.md", "deleted later")
	s.Do("POST "+workspacePath+"/agents", `{"path":"sales","slug":"sales"}`).Expect(201)
	s.Do("GET "+sales, "").Expect(200, `"number":1`)

	s.Do("DELETE "+files+"apac/deleted.md", "").Expect(200)
	for _, name := range []string{"AGENTS.md", "apac/AGENTS.md", "emea/AGENTS.md", "emea-notes/a.md"} {
		s.WriteOnDisk("team", "sales/"+name, "new text")
	}
	s.Do("POST "+workspacePath+"/agents", `{"path":"sales/apac","slug":"apac"}`).Expect(201)
	s.Do("POST "+workspacePath+"/agents", `{"path":"sales/emea","slug":"emea"}`).Expect(201)
	s.Do("POST "+sales+"/1/rollback", "").Expect(200, `"restoredFrom":1`)
	s.Do("GET "+files+"AGENTS.md", "").Expect(200, "old prompt")
	s.Do("GET "+files+"emea-notes/a.md", "").Expect(404)
	s.Do("GET "+files+"emea/AGENTS.md", "").Expect(200, "new text")
	s.Do("GET "+files+"apac/AGENTS.md", "").Expect(200, "new text")
	s.Do("GET "+files+"apac/deleted.md", "").Expect(404)
}

func TestRollbackNeverReplacesANestedAgentsParentWithAFile(t *testing.T) {
	s := startTeamServer(t)
	s.WriteOnDisk("team", "knowledge/regions", "a file")
	s.Do("GET "+rootRevisions, "").Expect(200, `"number":1`)
	s.Do("DELETE "+workspacePath+"/files/knowledge/regions", "").Expect(200)
	s.WriteOnDisk("team", "knowledge/regions/emea/AGENTS.md", "emea prompt")
	s.Do("POST "+workspacePath+"/agents", `{"path":"knowledge/regions/emea","slug":"emea"}`).Expect(201)
	s.Do("POST "+rootRevisions+"/1/rollback", "").Expect(409, "contains another agent")
	s.Do("GET "+workspacePath+"/files/knowledge/regions/emea/AGENTS.md", "").Expect(200, "emea prompt")
}
