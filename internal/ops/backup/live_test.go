package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"roost/internal/llm/llmtest"
	"roost/internal/ops/backup"
	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/polltest"
	"roost/internal/server/servertest"
)

const (
	workspacePath = "/v1/ws/team"
	draftsPath    = " /api/v1/agents/user/"
)

func TestBackupUnderLoadIsRestorable(t *testing.T) {
	checkBackupUnderLoad(t, newConfig(t), newConfig(t))
}

// checkBackupUnderLoad backs up a busy server, and checks another that is started on the restored copy.
func checkBackupUnderLoad(t *testing.T, source, target backup.Config) {
	const secret = "sk-only-for-this-server"
	model := llmtest.New(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "In kelp."} })
	s := startServer(t, source)
	s.NewWorkspace("team")
	s.Do("POST /v1/admin/providers", servertest.JSON(servertest.Object{
		"name": "local", "kind": "compatible", "baseUrl": model.URL, "defaultModel": "small", "key": secret,
	})).Expect(201)
	s.Do("POST "+workspacePath+"/agents/root/memory", `{"content":"The office is in Trondheim"}`).Expect(201)
	s.Do("PUT "+workspacePath+"/files/a/knowledge/otters.txt", "Otters hold hands.").Expect(201)
	s.Do("POST "+workspacePath+"/agents", `{"path":"a","slug":"mover"}`).Expect(201)
	draft, saved := newDraft(s), newDraft(s)
	s.Do("PUT"+draftsPath+saved, "").Expect(200)
	sessionID := s.Ask(saved, "Where do otters sleep?").Metadata.SessionID
	reads := []string{
		// A restored file has a new fingerprint, so it is pending until the search has hashed it.
		"GET /api/v1/agents/search/" + draft + "?q=kelp", "GET" + draftsPath + draft + "/status",
		"GET /api/v1/agents/search/" + saved + "?q=kelp", "GET " + workspacePath + "/agents/root/memory",
		"GET /v1/ws/" + s.Workspace + "/agent/sessions/" + sessionID + "/history", "GET /v1/admin/providers",
	}
	fetchBodies := func(s *servertest.Server) (bodies []string) {
		for _, request := range reads {
			bodies = append(bodies, s.Do(request, "").Expect(200).Body)
		}
		return bodies
	}
	listIndexedRows := func(config backup.Config) []string {
		return slices.DeleteFunc(dumpRows(t, config, "knowledge_texts"), func(row string) bool {
			return !strings.Contains(row, draft) && !strings.Contains(row, saved)
		})
	}
	expected, expectedIndexed := fetchBodies(s), listIndexedRows(source)

	var file string
	var acknowledged int64
	runUnderLoad(t, s, func(writeCount *atomic.Int64) {
		acknowledged = writeCount.Load()
		file = createBackup(t, source)
	})
	restoreBackup(t, target, file)
	assertReferencesExist(t, target)

	r := startServer(t, target)
	assertEqualLines(t, "replies", fetchBodies(r), expected)
	r.WithToken(s.Token).Do("GET "+workspacePath+"/agents", "").Expect(200, "mover")
	for n := range acknowledged {
		r.Do(fmt.Sprint("GET ", workspacePath, "/files/log/", n), "").Expect(200, fmt.Sprint("entry ", n))
	}
	if a := r.Ask(saved, "Where do otters sleep?"); len(a.Sources) == 0 || a.Output != "In kelp." {
		t.Errorf("answered %+v", a)
	}
	if calls := model.Requests(); calls[len(calls)-1].Header.Get("Authorization") != "Bearer "+secret {
		t.Error("the provider's key was not restored")
	}
	assertEqualLines(t, "extractions", listIndexedRows(target), expectedIndexed)
}

// runUnderLoad calls action while other goroutines create, save and delete drafts, move a directory, write files and chat.
func runUnderLoad(t *testing.T, s *servertest.Server, action func(writeCount *atomic.Int64)) {
	var writeCount atomic.Int64
	loads := []func(round int){
		func(int) { s.Do("DELETE"+draftsPath+newDraft(s), "").Expect(204) },
		func(int) {
			id := newDraft(s)
			s.Do("PUT"+draftsPath+id, "").Expect(200)
			s.Do("DELETE /api/v1/user_agents/"+id, "").Expect(200)
		},
		func(round int) {
			paths := []string{"a", "b"}
			s.Do("POST "+workspacePath+"/file-actions", servertest.JSON(servertest.Object{
				"action": "move", "from": paths[round%2], "to": paths[1-round%2],
			})).Expect(200)
		},
		func(round int) {
			s.Do(fmt.Sprint("PUT ", workspacePath, "/files/log/", round), fmt.Sprint("entry ", round)).Expect(201)
			writeCount.Add(1)
			s.Do("POST "+workspacePath+"/agents/root/sessions/default/messages/wait", `{"prompt":"Hello"}`).Expect(200)
		},
	}
	var stop atomic.Bool
	var started atomic.Int64
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop.Store(true)
	for _, load := range loads {
		workers.Go(func() {
			for round := 0; !stop.Load() && !t.Failed(); round++ {
				if load(round); round == 0 {
					started.Add(1)
				}
			}
		})
	}
	polltest.WaitUntilEqual(t, "the number of started loads", int64(len(loads)), started.Load)
	action(&writeCount)
}

// assertReferencesExist checks each document and blob that the rows refer to, before a server can repair anything.
func assertReferencesExist(t *testing.T, config backup.Config) {
	t.Helper()
	s, err := db.OpenSnapshot(t.Context(), getDatabaseConfig(config))
	requireNoError(t, err)
	defer s.Close()
	queryStrings := func(query string) []string {
		values, err := db.Collect(t.Context(), s, db.ScanValue[string], query)
		if requireNoError(t, err); len(values) == 0 {
			t.Fatalf("no rows from %s", query)
		}
		return values
	}
	for _, candidatePaths := range queryStrings(`
		SELECT 'drafts/' || a.id || ' drives/' || w.slug || '/' || coalesce(a.path, '-')
		FROM anchors a JOIN workspaces w ON w.id = a.workspace_id LEFT JOIN drafts d ON d.id = a.id
		WHERE (a.drafted OR a.path IN ('a', 'b')) AND coalesce(d.phase, '') NOT IN ('receiving', 'erasing')`) {
		copyCount := 0
		for directory := range strings.FieldsSeq(candidatePaths) {
			if _, err := os.Stat(filepath.Join(config.Dir, directory, "knowledge/otters.txt")); err == nil {
				copyCount++
			}
		}
		if copyCount != 1 {
			t.Errorf("%s: %d copies of its document", candidatePaths, copyCount)
		}
	}
	store, err := blob.Open(t.Context(), config.Dir, config.BlobURL)
	requireNoError(t, err)
	defer store.Close()
	for _, key := range queryStrings(`SELECT blob_key FROM revision_blobs WHERE stored
		UNION SELECT blob_key FROM knowledge_files WHERE blob_key IS NOT NULL`) {
		if _, err := store.Get(t.Context(), key); err != nil {
			t.Error(err)
		}
	}
}

func TestBackupIsConsistentWithChangesAroundSnapshot(t *testing.T) {
	source, target, file := newConfig(t), newConfig(t), newArchivePath(t)
	s := startServer(t, source)
	deleted, saved := newDraft(s), newDraft(s)
	var retained, transient, late string
	var requests sync.WaitGroup
	defer requests.Wait()
	steps := []func(){
		func() { // Everything has been copied, and the drives are locked.
			s.Do("DELETE"+draftsPath+deleted, "").Expect(204)
			s.Do("PUT"+draftsPath+saved, "").Expect(200)
			retained, transient = newDraft(s), newDraft(s)
			s.Ask(retained, "Do chats go on?")
		},
		func() { // The snapshot has a draft that is deleted before it can be read. The deletion completes when the snapshot is released.
			requests.Go(func() { s.Do("DELETE"+draftsPath+transient, "").Expect(204) })
			polltest.WaitUntil(t, "the draft directory is deleted", func() ([]os.DirEntry, bool) {
				entries, err := os.ReadDir(s.Path("drafts", transient))
				return entries, err != nil
			})
		},
		requests.Wait,
		func() { late = newDraft(s) },
	}
	_, err := backup.CreateWithHook(t.Context(), source, file, false, func() {
		if len(steps) > 0 {
			steps[0]()
			steps = steps[1:]
		}
	})
	requireNoError(t, err)
	restoreBackup(t, target, file)
	assertReferencesExist(t, target)

	r := startServer(t, target)
	r.Do("GET /api/v1/user_agents/"+saved, "").Expect(200, "otters.txt")
	r.Do("GET /api/v1/agents/search/"+retained+"?q=kelp", "").Expect(200, "Otters sleep")
	for _, id := range []string{deleted, transient, late} {
		r.Do("GET"+draftsPath+id, "").Expect(404)
	}
	// Nothing remains of the deleted drafts, although one had been copied: only two documents, and their indexes.
	if texts := slices.DeleteFunc(r.ListFiles(), func(name string) bool {
		return !strings.HasSuffix(name, "otters.txt") && !strings.HasPrefix(name, "blobs/knowledge/")
	}); len(texts) != 4 {
		t.Errorf("restored %q", texts)
	}
}
