package agents_test

import (
	"testing"
	"time"

	"roost/internal/auth/account"
	"roost/internal/memory"
	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
	"roost/internal/server/servertest"
)

const rootMemoryBase = "/v1/ws/team/agents/root/memory"

func TestOnlyEditorsModifyWorkspaceMemory(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	viewer := s.NewMember("team", "ada@example.com", account.Viewer)
	var added struct{ ID string }
	viewer.Do("GET "+rootMemoryBase, "").Expect(200, `"results":[]`)
	viewer.Do("POST "+rootMemoryBase, `{"content":"x"}`).Expect(403)
	s.Do("POST "+rootMemoryBase, `{"content":" "}`).Expect(400, "empty")
	s.Do("POST "+rootMemoryBase, `{"content":"The office is in Trondheim"}`).Expect(201).Decode(&added)
	itemPath := rootMemoryBase + "/" + added.ID

	viewer.Do("GET "+rootMemoryBase+"?q=offices", "").Expect(200, "Trondheim", `"editable":false`, `"audience":"workspace"`)
	viewer.Do("PATCH "+itemPath, `{"content":"x"}`).Expect(403)
	viewer.Do("DELETE "+itemPath, "").Expect(403)
	s.Do("DELETE /v1/ws/"+s.Workspace+"/agents/root/memory/"+added.ID, "").Expect(404)
	s.Do("PATCH "+itemPath, `{"content":"The office is in Stavanger"}`).Expect(200, "Stavanger")
	viewer.Do("GET "+rootMemoryBase+"?q=office", "").Expect(200, "Stavanger")
	s.Do("DELETE "+itemPath, "").Expect(204)
	viewer.Do("GET "+rootMemoryBase+"?q=office", "").Expect(200, `"results":[]`)
	if files := append(s.FindFilesContaining("Trondheim"), s.FindFilesContaining("Stavanger")...); len(files) > 0 {
		t.Errorf("deleted text is in %v", files)
	}
}

func TestUserExportsAndPurgesOwnData(t *testing.T) {
	s := servertest.Start(t)
	s.NewWorkspace("team")
	ada := s.NewMember("team", "ada@example.com", account.Viewer)
	s.Do("POST "+rootMemoryBase, `{"content":"The office is in Oslo"}`).Expect(201)
	ada.Do("POST /v1/ws/team/agents/root/sessions/default/messages/wait", `{"prompt":"I keep axolotls"}`).Expect(200)

	session, id := recordObservation(t, s, "Breeds axolotls")
	ada.Do("GET "+rootMemoryBase+"?q=axolotl", "").Expect(200, "Breeds", session, `"editable":true`)
	ada.Do("GET "+rootMemoryBase+"/export", "").Expect(200, "Breeds", "I keep axolotls").ExpectAbsent("Oslo")
	s.Do("GET "+rootMemoryBase+"/export", "").Expect(200).ExpectAbsent("axolotls")
	s.Do("DELETE "+rootMemoryBase+"/"+id, "").Expect(404)
	ada.NewPersonalKey("team", account.ScopeMemory).Do("GET "+rootMemoryBase+"/export", "").Expect(403, "sessions")

	ada.Do("DELETE "+rootMemoryBase, "").Expect(204)
	ada.Do("GET "+rootMemoryBase+"/export", "").Expect(200, `"observations":[]`, `"sessions":[]`)
	ada.Do("GET "+rootMemoryBase, "").Expect(200, "Oslo")
	if files := s.FindFilesContaining("axolotls"); len(files) > 0 {
		t.Errorf("purged text is in %v", files)
	}
}

func TestOwnershipTransferExcludesPersonalMemory(t *testing.T) {
	s := servertest.Start(t)
	ada, newOwner := s.NewUser("ada@example.com"), s.NewUser("bob@example.com")
	const agentPath = "/v1/ws/ada/agents/desk"
	ada.Do("POST /v1/ws/ada/agents", `{"path":"desk","slug":"desk"}`).Expect(201)
	ada.Do("POST "+agentPath+"/memory", `{"content":"The office is in Oslo"}`).Expect(201)
	ada.Do("POST "+agentPath+"/sessions/default/messages/wait", `{"prompt":"I keep axolotls"}`).Expect(200)
	_, id := recordObservation(t, s, "Breeds axolotls")

	s.Do("POST /v1/users/2/deactivate", "").Expect(200)
	s.Do("POST /v1/users/2/handover", `{"to":"bob@example.com"}`).Expect(200)
	newOwner.Do("GET "+agentPath+"/memory", "").Expect(200, "Oslo").ExpectAbsent("axolotls")
	newOwner.Do("GET "+agentPath+"/memory?q=axolotl", "").Expect(200).ExpectAbsent("axolotls")
	newOwner.Do("GET "+agentPath+"/memory/export", "").Expect(200).ExpectAbsent("axolotls")
	newOwner.Do("DELETE "+agentPath+"/memory/"+id, "").Expect(404)
	newOwner.Do("DELETE "+agentPath+"/memory", "").Expect(204)

	s.Do("POST /v1/users/2/reactivate", "").Expect(200)
	servertest.SignIn(t, s.Anonymous, "ada@example.com").Do("GET "+agentPath+"/memory", "").Expect(200, "Breeds axolotls")
}

// recordObservation records an observation from the server's only session.
func recordObservation(t *testing.T, s *servertest.Server, content string) (sessionID, id string) {
	s.Restart(func() {
		database, err := db.Open(t.Context(), db.Config{Dir: s.Settings.Data, URL: s.Settings.Storage.DatabaseURL}, schema.Migrations)
		if err != nil {
			t.Fatal(err)
		}
		defer database.Close()
		var scope memory.Scope
		err = database.QueryRow(t.Context(), `SELECT id, anchor_id, owner FROM sessions`).Scan(&sessionID, &scope.Anchor, &scope.Owner)
		if err == nil {
			id, err = (&memory.Store{DB: database, Now: time.Now}).Remember(t.Context(), scope, sessionID, content)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	return sessionID, id
}
