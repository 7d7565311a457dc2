package apps_test

import (
	"os"
	"strings"
	"testing"

	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

// installReplica makes editor install the administrator's agent "desk", which has the app "web", in the workspace "team".
// It returns the API paths of the origin's directory and of the replica.
func (f fixture) installReplica(editor servertest.User) (origin, replica string) {
	f.t.Helper()
	personalPath := "/v1/ws/" + f.Workspace
	f.Do("PUT "+personalPath+"/files/desk/web/page.txt", "first").Expect(201)
	f.Do("PUT "+personalPath+"/files/desk/web/style.txt", "plain").Expect(201)
	f.Do("POST "+personalPath+"/agents", servertest.JSON(object{"path": "desk", "slug": "desk", "apps": []object{newDeclaration(nil)}})).Expect(201)
	var created struct {
		Listing struct {
			ID string `json:"_id"`
		}
		Subscription struct{ ID string }
	}
	f.Do("POST "+personalPath+"/listings", `{"agentSlug":"desk"}`).Expect(201).Decode(&created)
	editor.Do("POST "+workspacePath+"/marketplace/subscriptions", servertest.JSON(object{"listingId": created.Listing.ID, "path": "desk"})).
		Expect(201).Decode(&created)
	return personalPath + "/files/desk", workspacePath + "/replicas/" + created.Subscription.ID
}

func TestAReplicasAppIsBuiltFromItsRevision(t *testing.T) {
	f := newFixture(t)
	origin, _ := f.installReplica(f.User)
	// Simulate a partially applied update: one file differs, and one is missing.
	appDir := f.Path("drives/team/desk/web")
	if err := os.WriteFile(appDir+"/page.txt", []byte("another version"), 0o644); err != nil {
		t.Fatal(err)
	} else if err := os.Remove(appDir + "/style.txt"); err != nil {
		t.Fatal(err)
	}
	browser := f.openApp(f.User, "web")
	browser.Do("GET /page.txt", "").Expect(200, "first")
	browser.Do("GET /style.txt", "").Expect(200, "plain")

	f.Do("PUT "+origin+"/web/page.txt", "second").Expect(200)
	polltest.WaitUntil(t, "the app serves the update", func() (string, bool) {
		body := f.openApp(f.User, "web").Do("GET /page.txt", "").Body
		return body, strings.Contains(body, "second")
	})
}
