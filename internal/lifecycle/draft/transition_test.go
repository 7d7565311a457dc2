package draft_test

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

// The trial API's tests race these transitions. Here each order is deterministic.
func TestFirstOfSaveDiscardAndExpiryWins(t *testing.T) {
	type step struct {
		action         string
		expectedStatus int
	}
	expire := step{action: "expire"}
	for name, test := range map[string]struct {
		steps   []step
		isSaved bool
	}{
		"save first":    {[]step{{"save", 200}, {"save", 409}, {"discard", 404}, {"edit", 404}, expire}, true},
		"discard first": {[]step{{"discard", 204}, {"discard", 404}, {"save", 404}, {"edit", 404}, expire}, false},
		"expiry first":  {[]step{expire, {"save", 404}, {"edit", 404}, {"discard", 404}}, false},
		"an edit does not extend the deadline": {
			[]step{{action: "wait half the TTL"}, {"edit", 200}, {action: "wait half the TTL"}, {"save", 404}}, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servertest.Start(t)
			id := s.CreateReadyDraft(nil, servertest.File{Name: "notes.md", Content: "The code is 4417."})
			methods := map[string]string{"save": "PUT", "discard": "DELETE", "edit": "PATCH"}
			delays := map[string]time.Duration{"expire": s.Settings.DraftTTL, "wait half the TTL": s.Settings.DraftTTL / 2}
			for _, step := range test.steps {
				s.AdvanceClock(delays[step.action])
				if method, found := methods[step.action]; found {
					s.Do(method+" /api/v1/agents/user/"+id, `{"name":"trial"}`).Expect(step.expectedStatus)
				}
			}
			s.Restart(nil) // a start deletes the expired drafts

			expectedStatus, expectedPaths := 404, ""
			if test.isSaved {
				expectedStatus, expectedPaths = 200, "drives/"+s.Workspace+"/agents/trial/knowledge/notes.md"
			}
			polltest.WaitUntilEqual(t, "the location of notes.md", expectedPaths, func() string {
				return strings.Join(slices.DeleteFunc(s.ListFiles(), func(name string) bool { return path.Base(name) != "notes.md" }), " ")
			})
			s.Do("GET /api/v1/user_agents/"+id, "").Expect(expectedStatus)
		})
	}
}
