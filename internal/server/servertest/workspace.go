package servertest

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"roost/internal/api/httpx/apitest"
	"roost/internal/auth/account"
)

// NewWorkspace creates a shared workspace that the administrator owns.
func (s *Server) NewWorkspace(slug string) {
	s.t.Helper()
	s.Do("POST /v1/workspaces", JSON(Object{"slug": slug, "name": slug})).Expect(http.StatusCreated)
}

// NewMember creates a user, adds them to the administrator's workspace slug with role, and signs them in.
func (s *Server) NewMember(slug, email string, role account.Role) User {
	s.t.Helper()
	u := s.NewUser(email)
	s.Do("POST /v1/ws/"+slug+"/members", JSON(Object{"email": email, "role": role})).Expect(http.StatusCreated)
	return u
}

// NewKey creates an API key that is a separate principal, and returns a client that authenticates with it.
func (u User) NewKey(slug string, scopes ...account.Scope) apitest.Client {
	u.t.Helper()
	return u.newKey(slug, scopes, false)
}

// NewPersonalKey is NewKey for a key that shares the user's sessions.
func (u User) NewPersonalKey(slug string, scopes ...account.Scope) apitest.Client {
	u.t.Helper()
	return u.newKey(slug, scopes, true)
}

func (u User) newKey(slug string, scopes []account.Scope, personal bool) apitest.Client {
	u.t.Helper()
	var created struct{ Key string }
	u.Do("POST /v1/ws/"+slug+"/keys", JSON(Object{"name": "test", "scopes": scopes, "personal": personal})).
		Expect(http.StatusCreated).Decode(&created)
	return u.WithToken(created.Key)
}

// WriteOnDisk writes the file name in the drive of workspace slug, bypassing the API. The write is atomic, so no revision
// records a partial file.
func (s *Server) WriteOnDisk(slug, name, content string) {
	s.t.Helper()
	target, staged := s.Path("drives", slug, name), s.Path("staged")
	err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(staged, []byte(content), 0o644), os.Rename(staged, target))
	if err != nil {
		s.t.Fatal(err)
	}
}

// PutFile creates or replaces the file name in the drive of workspace slug, through the API.
func (u User) PutFile(slug, name, content string) {
	u.t.Helper()
	if reply := u.Do("PUT /v1/ws/"+slug+"/files/"+name, content); reply.Status != http.StatusOK && reply.Status != http.StatusCreated {
		u.t.Fatalf("PUT %s returned %d %s", name, reply.Status, reply.Body)
	}
}
