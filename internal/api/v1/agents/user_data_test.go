package agents_test

import (
	"testing"

	"roost/internal/auth/account"
	"roost/internal/server/servertest"
)

func TestUserDataExportAndPurgeIncludeOpenAISessions(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	s.NewPersonalKey("team", account.ScopeSessions).
		Do("POST /v1/chat/completions", `{"model":"team/root","messages":[{"role":"user","content":"I keep axolotls"}]}`).Expect(200)

	s.Do("GET "+rootMemoryBase+"/export", "").Expect(200, "I keep axolotls")
	s.Do("DELETE "+rootMemoryBase, "").Expect(204)
	s.Do("GET /v1/ws/team/agent/sessions?all=true", "").Expect(200, `"items":[]`)
	if files := s.FindFilesContaining("axolotls"); len(files) > 0 {
		t.Errorf("purged text is in %v", files)
	}
}
