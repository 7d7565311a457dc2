package drives_test

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/server/servertest"
)

func TestQuotaRejectsDriveWrites(t *testing.T) {
	f := newFixture(t)
	f.Do("PUT "+workspacePath+"/files/a.txt", makeContent("a", 60)).Expect(201)
	rejected := makeContent("b", 60)
	f.expectRejection(f.Do("PUT "+workspacePath+"/files/b.txt", rejected).Expect(507, "quota_exceeded", "uses 60 kB"), rejected)
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"copy","from":"a.txt","to":"copy.txt"}`).Expect(507, quotaSetting)
	f.Do("GET "+workspacePath+"/files/copy.txt", "").Expect(404)

	var archive strings.Builder
	writer := zip.NewWriter(&archive)
	entry, err := writer.Create("b.txt")
	requireNoError(f.t, err)
	_, err = entry.Write([]byte(rejected))
	requireNoError(f.t, err)
	requireNoError(f.t, writer.Close())
	f.expectRejection(f.Do("POST "+workspacePath+"/zip?path=unpacked", archive.String()), rejected)

	f.Do("PUT "+personalPath+"/files/b.txt", rejected).Expect(201) // each workspace has its own quota
	for range 3 {                                                  // a replacement needs only the difference
		f.Do("PUT "+workspacePath+"/files/a.txt", makeContent("c", 70)).Expect(200)
	}
	f.Do("DELETE "+workspacePath+"/files/a.txt", "").Expect(200)
	f.Do("POST "+workspacePath+"/zip?path=unpacked", archive.String()).Expect(200)
	f.Do("POST "+workspacePath+"/zip?path=unpacked&overwrite=true", archive.String()).Expect(200)
}

func TestConcurrentWritesShareTheQuota(t *testing.T) {
	f := newFixture(t)
	var writers sync.WaitGroup
	var acceptedCount atomic.Int32
	for index := range 12 {
		writers.Go(func() {
			if f.Do(fmt.Sprint("PUT ", workspacePath, "/files/", index), makeContent("a", 30)).Status == 201 {
				acceptedCount.Add(1)
			}
		})
	}
	if writers.Wait(); acceptedCount.Load() != 3 {
		t.Errorf("accepted %d writes of 30 kB, expected 3", acceptedCount.Load())
	}
}

func TestQuotaCountsEditsOnDisk(t *testing.T) {
	f := newFixture(t)
	f.Do("PUT "+workspacePath+"/files/a.txt", "a").Expect(201)
	f.WriteOnDisk("team", "large.bin", makeContent("x", 120))
	f.AdvanceClock(2 * time.Minute)
	f.Do("PUT "+workspacePath+"/files/b.txt", "b").Expect(507, quotaSetting)

	f.sendPrompt("hello").Expect(200, "scripted answer")
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"a.txt","to":"moved.txt"}`).Expect(200)
	f.Do("DELETE "+workspacePath+"/files/moved.txt", "").Expect(200)
	requireNoError(f.t, os.Remove(f.Path("drives/team/large.bin")))
	f.Do("PUT "+workspacePath+"/files/b.txt", "b").Expect(201)

	f.Restart(func() { f.WriteOnDisk("team", "large.bin", makeContent("x", 120)) })
	f.Do("PUT "+workspacePath+"/files/c.txt", "c").Expect(507, quotaSetting)
}

func TestDraftsCountAgainstThePersonalWorkspace(t *testing.T) {
	f := newFixture(t)
	const drafts = "/api/v1/agents/user/"
	first := servertest.File{Name: "a.txt", Content: makeContent("a", 60)}
	second := servertest.File{Name: "b.txt", Content: makeContent("b", 60)}
	id := f.CreateReadyDraft(object{}, first)
	f.expectRejection(f.Upload("POST "+drafts, object{"name": "second"}, second), second.Content)
	f.expectRejection(f.Upload("PATCH "+drafts+id, object{}, second), second.Content)
	f.expectRejection(f.Do("PUT "+personalPath+"/files/b.txt", second.Content), second.Content)
	f.Do("DELETE "+drafts+id, "").Expect(204)
	f.CreateDraft(object{}, second)
}

func TestSessionFilesCountAgainstTheQuota(t *testing.T) {
	f := newFixture(t)
	attachFile := func(content string) (status int, body string) {
		const boundary = "boundary"
		reply := f.WithHeader("Content-Type", "multipart/form-data; boundary="+boundary).Do(
			"POST "+workspacePath+"/agents/desk/sessions/default/messages/wait",
			"--boundary\r\nContent-Disposition: form-data; name=\"message\"\r\n\r\n{\"prompt\":\"read this\"}\r\n"+
				"--boundary\r\nContent-Disposition: form-data; name=\"files[]\"; filename=\"a.bin\"\r\n\r\n"+content+"\r\n--boundary--\r\n")
		return reply.Status, reply.Body
	}
	if status, body := attachFile(makeContent("\x00", 60)); status != 200 {
		t.Fatalf("first attachment: %d %s", status, body)
	}
	if status, body := attachFile(makeContent("\x01", 60)); status != 507 || !strings.Contains(body, quotaSetting) {
		t.Errorf("second attachment: %d %.200s", status, body)
	}
	var turn struct{ SessionID string }
	f.sendPrompt("call write_file "+servertest.JSON(object{"path": "/work/b.txt", "content": makeContent("b", 60)})).
		Expect(200, quotaSetting).Decode(&turn)
	session := workspacePath + "/agent/sessions/" + turn.SessionID
	f.Do("GET "+session+"/files/b.txt", "").Expect(404)
	f.Do("DELETE "+session, "").Expect(200)
	f.Do("PUT "+workspacePath+"/files/b.txt", makeContent("b", 60)).Expect(201)
}

func TestQuotaStopsShellCommands(t *testing.T) {
	f := newFixture(t)
	runCommand := func(command string) string {
		return f.sendPrompt("call shell " + servertest.JSON(object{"command": command})).Body
	}
	if output := runCommand("for i in 1 2 3 4; do head -c 40000 /dev/zero >.part$i; done; sleep 5"); !strings.Contains(output, quotaSetting) {
		t.Errorf("the command was not stopped: %s", output)
	}
	f.Do("PUT "+workspacePath+"/files/a.txt", "a").Expect(507)
	if output := runCommand("rm .part*"); !strings.Contains(output, "[Exit code 0]") {
		t.Errorf("deleting over the quota: %s", output)
	}
	f.Do("PUT "+workspacePath+"/files/a.txt", "a").Expect(201)
}

func TestQuotaRejectsTrainingUploads(t *testing.T) {
	f := newFixture(t)
	makeRequest := func(letter string) string {
		return servertest.JSON(object{"files": []object{{"filename": "a.txt", "content": makeContent(letter+" ", 30)}}})
	}
	f.Do("POST "+workspacePath+"/agents/desk/train", makeRequest("a")).Expect(202)
	f.expectRejection(f.Do("POST "+workspacePath+"/agents/desk/train", makeRequest("b")), makeContent("b ", 1))
}

func TestQuotaRejectsRollback(t *testing.T) {
	f := newFixture(t)
	f.recordRevision(makeContent("a", 40))
	var page struct{ Items []struct{ ETag string } }
	f.Do("GET "+workspacePath+"/agents/desk/revisions", "").Decode(&page)
	f.Do("POST "+workspacePath+"/file-actions", `{"action":"move","from":"desk/notes.txt","to":"notes.txt"}`).Expect(200)
	rollback := "POST " + workspacePath + "/agents/desk/revisions/" + page.Items[0].ETag + "/rollback"
	f.Do(rollback, "").Expect(507, quotaSetting)
	f.Do("GET "+workspacePath+"/files/desk/notes.txt", "").Expect(404)
	f.Do("DELETE "+workspacePath+"/files/notes.txt", "").Expect(200)
	f.Do(rollback, "").Expect(200)
}

func TestQuotaAppliesToInstallsAndReplicaUpdates(t *testing.T) {
	f := newFixture(t)
	f.recordRevision(makeContent("a", 20))
	var published struct {
		Listing struct {
			ID string `json:"_id"`
		}
	}
	f.Do("POST "+workspacePath+"/listings", `{"agentSlug":"desk","title":"Desk","summary":"A desk."}`).Expect(201).Decode(&published)
	recipient, acceptShare := f.shareAgent()
	recipientPath := "/v1/ws/" + recipient.Workspace
	recipient.Do("PUT "+recipientPath+"/files/large.bin", makeContent("x", 90)).Expect(201)
	acceptShare().Expect(507, quotaSetting)
	recipient.Do("POST "+recipientPath+"/marketplace/subscriptions", servertest.JSON(object{"listingId": published.Listing.ID})).Expect(507, quotaSetting)
	recipient.Do("GET "+recipientPath+"/files/desk", "").Expect(404)

	recipient.Do("PUT "+recipientPath+"/files/large.bin", makeContent("x", 70)).Expect(200)
	acceptShare().Expect(200)
	f.recordRevision(makeContent("b", 40))
	recipient.WaitForText("GET "+recipientPath+"/replicas", "copy_failed")
	recipient.Do("GET "+recipientPath+"/files/desk/notes.txt", "").Expect(200, "aaa")
	recipient.Do("DELETE "+recipientPath+"/files/large.bin", "").Expect(200)
	recipient.WaitForText("GET "+recipientPath+"/files/desk/notes.txt", "bbb")
}
