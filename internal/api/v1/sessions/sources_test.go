package sessions_test

import (
	"testing"

	"roost/internal/auth/account"
)

func TestSourcesRemainAccessibleAfterAgentMoves(t *testing.T) {
	f := newFixture(t)
	const text = "Refunds take nine days."
	f.writeOnDisk("sales/knowledge/terms/50% off.txt", text)
	var started struct{ SessionID string }
	f.Do("POST "+sessionsPath+"/wait", `{"prompt":"refunds","cwd":"sales"}`).Expect(200).Decode(&started)
	sessionRequest := "GET " + sessionsPath + "/" + started.SessionID
	file, page := sessionRequest+"/sources/terms/50%25%20off.txt", sessionRequest+"/source-pages/terms/50%25%20off.txt?page="

	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"sales","to":"trade"}`).Expect(200)
	f.Do("DELETE "+workspacePath+"/agents/sales", "").Expect(200)
	f.Do(file, "").Expect(200, text).ExpectHeader("Content-Security-Policy", "default-src 'none'; sandbox")
	f.Do(page+"1", "").Expect(200, text)
	f.Do(sessionRequest+"/source-pages/terms%2F50%25%20off.txt", "").Expect(200, text) // as a generated client escapes it

	f.Do(page+"2", "").Expect(400, "has no page 2")
	f.Do(sessionRequest+"/sources/gone.txt", "").Expect(404)
	f.Do(sessionRequest+"/sources/..%2FAGENTS.md", "").Expect(400)
	otherOwner := f.NewMember("acme", "colleague@example.com", account.Owner)
	otherOwner.Do(file, "").Expect(404)
	otherOwner.Do(page+"1", "").Expect(404)

	key := otherOwner.NewKey("acme", account.ScopeSessions)
	keySessionRequest := "GET " + sessionsPath + "/" + postAndWait(key, sessionsPath, object{"prompt": "hello"}).SessionID
	key.Do(keySessionRequest+"/sources/a.txt", "").Expect(403, "files:read")
	key.Do(keySessionRequest+"/source-pages/a.txt", "").Expect(403, "files:read")
}
