package drives_test

import (
	"errors"
	"testing"
	"time"

	"roost/internal/auth/account"
	"roost/internal/ops/installation"
	"roost/internal/platform/polltest"
)

const (
	pruneRequest   = "POST " + workspacePath + "/storage/prune"
	agentRevisions = workspacePath + "/agents/desk/revisions"
)

type storageUsage struct{ UsedBytes, LimitBytes, DriveBytes, HistoryBytes int64 }

func (f fixture) getUsage() (usage storageUsage) {
	f.t.Helper()
	f.Do("GET "+workspacePath+"/storage", "").Expect(200).Decode(&usage)
	return usage
}

func TestPruneFreesHistoryOverQuota(t *testing.T) {
	f := newFixture(t)
	for _, letter := range []string{"a", "b", "c"} {
		f.recordRevision(makeContent(letter, 30))
	}
	if usage := f.getUsage(); usage.LimitBytes != 100_000 || usage.DriveBytes/1000 != 30 || usage.HistoryBytes < 90_000 {
		t.Errorf("usage before pruning: %+v", usage)
	}
	f.Do("PUT "+workspacePath+"/files/a.txt", "a").Expect(507, quotaSetting)

	var pruned struct{ FreedBytes int64 }
	// The total includes manifests, whose number depends on when the first revision was recorded.
	if f.Do(pruneRequest, `{"keepDays":0}`).Expect(200).Decode(&pruned); pruned.FreedBytes/10_000 != 6 {
		t.Errorf("pruning freed %d bytes, expected about 60,000", pruned.FreedBytes)
	}
	if names := append(f.FindFilesContaining(makeContent("a", 30)), f.FindFilesContaining(makeContent("b", 30))...); len(names) > 0 {
		t.Errorf("pruned content remains in %v", names)
	}
	var page struct{ Items []struct{ ETag string } }
	if f.Do("GET "+agentRevisions, "").Expect(200, `"added":2`).Decode(&page); len(page.Items) != 1 {
		t.Fatalf("%d revisions remain, expected 1", len(page.Items))
	}
	newest := agentRevisions + "/" + page.Items[0].ETag
	f.Do("GET "+newest+"/diff", "").Expect(200, `"change":"added"`)
	f.Do("GET "+agentRevisions+"/1/diff", "").Expect(404)
	f.Do(pruneRequest, `{"keepDays":0}`).Expect(200, `"prunedRevisions":0`, `"freedBytes":0`)
	f.Do("GET "+workspacePath+"/audit", "").Expect(200, "history.pruned")

	f.Do("PUT "+workspacePath+"/files/desk/notes.txt", "short").Expect(200)
	f.Do("POST "+newest+"/rollback", "").Expect(200)
	f.Do("GET "+workspacePath+"/files/desk/notes.txt", "").Expect(200, makeContent("c", 30))
}

func TestPruneKeepsRecentRevisionsAndOtherAgents(t *testing.T) {
	f := newFixture(t)
	f.recordRevision("old text")
	f.recordRevision("week-old text")
	f.AdvanceClock(7 * 24 * time.Hour)
	f.recordRevision("recent text")
	f.recordRevision("newest text")
	f.Do(pruneRequest, `{"keepDays":0,"agent":"root"}`).Expect(200)
	f.Do("GET "+agentRevisions+"/2/files/notes.txt", "").Expect(200)

	f.Do(pruneRequest, `{"keepDays":3,"agent":"desk"}`).Expect(200)
	// The revision that was current three days ago is kept, so the edit made today can be undone.
	if len(f.FindFilesContaining("week-old text")) != 1 || len(f.FindFilesContaining("recent text")) != 1 || len(f.FindFilesContaining("old text")) != 1 {
		t.Errorf("unexpected blobs with old text: %v", f.FindFilesContaining("old text"))
	}
}

func TestContentThatOnlyReplicasUseDoesNotCount(t *testing.T) {
	f := newFixture(t)
	f.recordRevision(makeContent("a", 20))
	recipient, acceptShare := f.shareAgent()
	var accepted struct{ Replica struct{ ID string } }
	acceptShare().Expect(200).Decode(&accepted)
	recipientPath := "/v1/ws/" + recipient.Workspace
	replica := recipientPath + "/replicas/" + accepted.Replica.ID
	f.recordRevision(makeContent("b", 10))
	recipient.WaitForText("GET "+recipientPath+"/files/desk/notes.txt", "bbb")

	f.Do(pruneRequest, `{"keepDays":0}`).Expect(200, `"freedBytes":20`) // the acknowledged revision
	recipient.Do("GET "+replica+"/update", "").Expect(200, "+bbb")
	f.Do("DELETE "+workspacePath+"/files/desk", "").Expect(200)
	f.Do(pruneRequest, `{"keepDays":0,"includeDeleted":true}`).Expect(200)
	if usage := f.getUsage(); usage.HistoryBytes >= 1000 {
		t.Errorf("usage after pruning: %+v", usage)
	}
	if names := f.FindFilesContaining(makeContent("b", 10)); len(names) != 2 {
		t.Errorf("the replica's content is in %v, expected its drive and its pinned blob", names)
	}
	recipient.Do("POST "+replica+"/detach", "").Expect(200)
	recipient.Do("GET "+recipientPath+"/files/desk/notes.txt", "").Expect(200, "bbb")
}

func TestPruneRemovesDeletedDirectoriesOnlyOnRequest(t *testing.T) {
	f := newFixture(t)
	content := makeContent("a", 30)
	f.recordRevision(content)
	f.Do("DELETE "+workspacePath+"/files/desk", "").Expect(200)
	f.Do(pruneRequest, `{"keepDays":0}`).Expect(200)
	if len(f.FindFilesContaining(content)) != 1 {
		t.Fatal("the newest revision of the deleted directory was pruned")
	}
	f.Do(pruneRequest, `{"keepDays":0,"includeDeleted":true}`).Expect(200)
	if names := f.FindFilesContaining(content); len(names) > 0 {
		t.Errorf("pruned content remains in %v", names)
	}
	f.recordRevision("new text")
	f.Do("GET "+agentRevisions+"/1/files/notes.txt", "").Expect(200, "new text")
}

func TestOnlyOwnersSeeStorageAndPrune(t *testing.T) {
	f := newFixture(t)
	editor, nonMember := f.NewMember("team", "ed@example.com", account.Editor), f.NewUser("out@example.com")
	editor.Do("GET "+workspacePath+"/storage", "").Expect(403)
	editor.Do(pruneRequest, `{"keepDays":0}`).Expect(403)
	nonMember.Do(pruneRequest, `{"keepDays":0}`).Expect(404)
	f.Do(pruneRequest, `{}`).Expect(400, "keepDays")
	f.Do(pruneRequest, `{"keepDays":-1}`).Expect(400, "keepDays")
	f.Do(pruneRequest, `{"keepDays":0,"agent":"unknown"}`).Expect(404)
}

func TestHistoryStoredWithoutSizesIsCountedAfterRestart(t *testing.T) {
	f := newFixture(t)
	f.recordRevision(makeContent("a", 30))
	expected := f.getUsage().HistoryBytes
	f.Restart(f.clearBlobSizes)
	polltest.WaitUntilEqual(t, "the backfilled history size", expected, func() int64 { return f.getUsage().HistoryBytes })
}

// clearBlobSizes leaves the rows as the migration that added their sizes does. The server must be stopped.
func (f fixture) clearBlobSizes() {
	stores := installation.Stores{Dir: f.Settings.Data, DatabaseURL: f.Settings.Storage.DatabaseURL, BlobURL: f.Settings.Storage.BlobURL}
	database, blobs, err := stores.Open(f.t.Context())
	requireNoError(f.t, err)
	_, err = database.Exec(f.t.Context(), `UPDATE revision_blobs SET size = NULL`)
	requireNoError(f.t, errors.Join(err, blobs.Close(), database.Close()))
}
