package apps_test

import (
	"fmt"
	"testing"

	"roost/internal/auth/account"
)

func TestAcknowledgingReplicaReassignsUnattendedApp(t *testing.T) {
	f := newFixture(t)
	installer, viewer := f.NewMember("team", "ann@example.com", account.Editor), f.NewMember("team", "vi@example.com", account.Viewer)
	_, replica := f.installReplica(installer)
	f.Do("GET "+workspacePath+"/apps/web", "").Expect(200).ExpectAbsent("unattended")
	f.Do(fmt.Sprintf("POST /v1/users/%d/deactivate", installer.ID), "").Expect(200)
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(409, "acknowledging the replica")
	f.Do("GET "+workspacePath+"/apps/web", "").Expect(200, `"unattended":true`)

	viewer.Do("POST "+replica+"/acknowledge", "").Expect(403)
	f.Do("POST "+replica+"/acknowledge", "").Expect(200)
	f.openApp(f.User, "web").Do("GET /page.txt", "").Expect(200, "first")
	f.Do("GET "+workspacePath+"/apps/web", "").Expect(200, `"confined":true`).ExpectAbsent("unattended")
}
