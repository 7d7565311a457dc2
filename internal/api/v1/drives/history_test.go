package drives_test

import (
	"os"
	"strings"
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server"
)

const rootRevisions = workspacePath + "/agents/root/revisions"

func TestListCompareAndRollBack(t *testing.T) {
	s := startTeamServer(t)
	s.WriteOnDisk("team", "AGENTS.md", "Be kind.\n")
	s.WriteOnDisk("team", "knowledge/page.html", "<script>1</script>")
	s.WriteOnDisk("team", "report.txt", "not the default agent's")
	var first struct{ Items []struct{ ETag string } }
	s.Do("GET "+rootRevisions, "").Expect(200, `"number":1`, `"files":2`, `"problem":null`, `"nextCursor":null`).Decode(&first)
	firstETag := first.Items[0].ETag

	s.WriteOnDisk("team", "AGENTS.md", "Be brief.\n")
	s.WriteOnDisk("team", "knowledge/logo.png", "\x89PNG\x00")
	s.WriteOnDisk("team", "knowledge/long.txt", strings.Repeat("line\n", 120_000))
	s.Do("GET "+rootRevisions+"?limit=1", "").Expect(200, `"number":2`, `"added":2`, `"changed":1`, `"nextCursor":"2"`)
	s.Do("GET "+rootRevisions+"?cursor=2", "").Expect(200, `"number":1`).ExpectAbsent(`"number":2`)
	s.Do("GET "+rootRevisions+"/2/diff", "").Expect(200, `-Be kind.\n+Be brief.\n`, `"omitted":"binary"`, `"omitted":"too_large"`)
	s.Do("GET "+rootRevisions+"/2/diff?limit=1&cursor=1", "").Expect(200, "logo.png", `"nextCursor":"2"`).ExpectAbsent("AGENTS.md")
	s.Do("GET "+rootRevisions+"/1/diff", "").Expect(200, "--- /dev/null")
	s.Do("GET "+rootRevisions+"/"+firstETag+"/diff?against=2", "").Expect(200, `+Be kind.`, `"change":"removed"`)
	s.Do("GET "+rootRevisions+"/1/files/knowledge/page.html", "").Expect(200, "<script>").
		ExpectHeader("Content-Type", "application/octet-stream").ExpectHeader("Content-Disposition", "attachment; filename=page.html")

	s.WithHeader("If-Match", `"`+firstETag+`"`).Do("POST "+rootRevisions+"/1/rollback", "").Expect(412, "precondition_failed")
	s.Do("POST "+rootRevisions+"/1/rollback", "").Expect(200, `"number":3`, `"restoredFrom":1`, firstETag)
	s.WithHeader("If-Match", `"`+firstETag+`"`).Do("POST "+rootRevisions+"/1/rollback", "").Expect(200, `"number":3`)
	if len(s.FindFilesContaining("not the default agent's")) != 1 {
		t.Error("a file that is not the default agent's was recorded or removed")
	}

	for request, status := range map[string]int{
		"/9/diff": 404, "/x/diff": 404, "/1/diff?against=9": 404, "/1/diff?cursor=-1": 400, "/1/diff?cursor=9": 400,
		"?cursor=x": 400, "/1/files/report.txt": 404, "/1/files/a%00": 400,
	} {
		s.Do("GET "+rootRevisions+request, "").Expect(status)
	}
	s.Do("GET /v1/ws/team/agents/nobody/revisions", "").Expect(404)
}

func TestOnlyOwnersPurge(t *testing.T) {
	s := startTeamServer(t)
	s.WriteOnDisk("team", "knowledge/pasted-key.txt", "hunter2-marmalade")
	s.Do("GET "+rootRevisions, "").Expect(200, "pasted-key")
	if err := os.Remove(s.Path("drives/team/knowledge/pasted-key.txt")); err != nil {
		t.Fatal(err)
	}
	const body = `{"path":"knowledge/pasted-key.txt"}`
	s.NewMember("team", "editor@example.com", account.Editor).Do("POST "+rootRevisions+"/purge", body).Expect(403)
	s.NewMember("team", "viewer@example.com", account.Viewer).Do("POST "+rootRevisions+"/1/rollback", "").Expect(403)
	s.NewUser("stranger@example.com").Do("GET "+rootRevisions, "").Expect(404)
	s.NewKey("team", account.ScopeAgents).Do("GET "+rootRevisions+"/1/diff", "").Expect(403)
	s.Do("POST "+rootRevisions+"/purge", `{"path":"."}`).Expect(400)
	s.Do("POST "+rootRevisions+"/purge", `{"path":"../x"}`).Expect(400)

	s.Do("POST "+rootRevisions+"/purge", body).Expect(200, `"revisions":1`)
	s.Do("GET "+rootRevisions, "").Expect(200, `"number":2`).ExpectAbsent("pasted-key")
	if remaining := s.FindFilesContaining("hunter2-marmalade"); remaining != nil {
		t.Errorf("the purged content is still in %v", remaining)
	}
}

func TestOversizedDirectoryReportsDiagnostic(t *testing.T) {
	s := startTeamServer(t, func(s *server.Settings) { s.Limits.MaxRevisionBytes = 10 })
	s.WriteOnDisk("team", "AGENTS.md", "short")
	s.Do("GET "+rootRevisions, "").Expect(200, `"problem":null`)
	s.WriteOnDisk("team", "AGENTS.md", "well past the limit")
	s.Do("GET "+rootRevisions, "").Expect(200, "ROOST_MAX_REVISION_BYTES").ExpectAbsent(`"number":2`)
	s.Do("POST "+rootRevisions+"/1/rollback", "").Expect(409, "would lose")
	s.WriteOnDisk("team", "AGENTS.md", "fits")
	s.Do("GET "+rootRevisions, "").Expect(200, `"problem":null`, `"number":2`)
}
