package servertest

import (
	"net/http"

	"roost/internal/api/httpx/apitest"
)

// AsApp returns a client that calls as a registered app in one of the administrator's workspaces, without running it.
func (s *Server) AsApp(workspace, slug string) apitest.Client {
	s.t.Helper()
	var list struct {
		Agents []struct{ WorkspaceID string }
	}
	s.Do("GET /v1/ws/"+workspace+"/agents", "").Expect(http.StatusOK).Decode(&list)
	key, err := s.Roost().IssueAppKey(s.t.Context(), list.Agents[0].WorkspaceID, slug)
	if err != nil {
		s.t.Fatal(err)
	}
	return s.WithToken(key)
}
