package revision

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/platform/apperr"
	"roost/internal/platform/blob"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/drive"
	"roost/internal/platform/job/jobtest"
	"roost/internal/platform/polltest"
)

// fixture is a History and one of its agents.
type fixture struct {
	*History
	t       testing.TB
	dataDir string
	ws      account.Workspace
	a       agent.Agent
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) requireEqual(actual, expected any) {
	f.t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.t.Fatalf("got %v, expected %v", actual, expected)
	}
}

func newFixture(t testing.TB) fixture {
	database, dataDir := dbtest.Open(t), t.TempDir()
	blobs := must(blob.Open(t.Context(), dataDir, ""))
	t.Cleanup(func() { blobs.Close() })
	volume := must(drive.OpenVolume(dataDir))
	f := fixture{t: t, dataDir: dataDir, ws: accounttest.CreateUser(t, database, "user@example.com").Home, History: New(Config{
		DB: database, Blobs: blobs, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Now: time.Now,
		Volume: volume, Agents: &agent.Store{DB: database, Volume: volume, Now: time.Now, MaxAgents: 10_000},
		LeaseOwner: must(lease.Acquire(t.Context(), database)).ID, MaxFiles: 20_000, MaxBytes: 1 << 30,
	})}
	return f.registerAgent("bot")
}

func (f fixture) registerAgent(name string) fixture {
	a, _, err := f.Agents.Register(f.t.Context(), f.ws, agent.Registration{Path: name, Slug: name})
	f.requireNoError(err)
	f.a = a
	return f
}

func (f fixture) getHostPath(name string) string {
	return filepath.Join(f.dataDir, "drives", f.ws.Slug, f.a.Anchor.Path, name)
}

func (f fixture) writeFile(name, content string) {
	f.t.Helper()
	f.requireNoError(os.MkdirAll(filepath.Dir(f.getHostPath(name)), 0o755))
	f.requireNoError(os.WriteFile(f.getHostPath(name), []byte(content), 0o644))
}

// readTree returns the content and executable bit of each file in the agent's directory, by path.
func (f fixture) readTree() map[string]string {
	files := map[string]string{}
	f.requireNoError(fs.WalkDir(os.DirFS(f.getHostPath(".")), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files[name] = fmt.Sprint(string(must(os.ReadFile(f.getHostPath(name)))), must(d.Info()).Mode()&0o100 != 0)
		}
		return err
	}))
	return files
}

func (f fixture) listRevisions() []Revision {
	return must(f.List(f.t.Context(), f.a, math.MaxInt64, 100))
}

func (f fixture) recordHead() Revision {
	f.t.Helper()
	f.requireEqual(must(f.Refresh(f.t.Context(), f.a)), "")
	return f.listRevisions()[0]
}

func (f fixture) getCurrentETag() string { return must(f.GetCurrentETag(f.t.Context(), f.a)) }

func (f fixture) countBlobs() (n int) {
	for _, err := range f.Blobs.List(f.t.Context(), "revisions/") {
		f.requireNoError(err)
		n++
	}
	return n
}

func (f fixture) startWatching() { f.Watch(jobtest.NewGroup(f.t)) }

func (f fixture) waitForRevision(number int) {
	f.t.Helper()
	polltest.WaitUntil(f.t, fmt.Sprintf("revision %d is recorded", number), func() (int, bool) {
		revisionCount := len(f.listRevisions())
		return revisionCount, revisionCount >= number
	})
}

func TestCurrentETagTracksDefinitionFiles(t *testing.T) {
	f := newFixture(t)
	seen := map[string]bool{"": true}
	for _, name := range []string{"AGENTS.md", "agent.json", ".agents/skills/a/SKILL.md", ".agents/skills/a/b/c", ".agents/memories/m.md"} {
		for _, content := range []string{"one", "two"} {
			f.writeFile(name, content)
			etag := f.getCurrentETag()
			f.requireEqual(seen[etag], false)
			f.requireEqual(f.getCurrentETag(), f.listRevisions()[0].ETag)
			seen[etag] = true
		}
	}
	f.writeFile("AGENTS.md", "two")
	f.requireEqual(f.recordHead().Number, int64(10))

	f.requireNoError(os.RemoveAll(f.getHostPath(".")))
	f.requireEqual(f.getCurrentETag(), "")
	f.requireEqual(must(f.Refresh(t.Context(), f.a)), errDirectoryMissing.Error())
	f.requireEqual(len(f.listRevisions()), 10)
	must(f.Rollback(t.Context(), f.a, f.listRevisions()[0], ""))
	f.requireEqual(len(f.readTree()), 5)
	f.a.Slug = ""
	f.requireEqual(f.getCurrentETag(), "")
}

func TestLargeDirectoryIsRecordedInBackground(t *testing.T) {
	f := newFixture(t)
	for i := range maxInlineFiles + 1 {
		f.writeFile(fmt.Sprint("knowledge/", i), "same")
	}
	f.requireEqual(f.getCurrentETag(), "")
	f.requireEqual(f.countBlobs(), 0)
	f.startWatching()
	f.waitForRevision(1)
	f.requireEqual(f.getCurrentETag(), f.recordHead().ETag)
	f.writeFile("AGENTS.md", "edited on disk")
	f.waitForRevision(2)
	f.requireEqual(f.countBlobs(), 4) // two contents, two manifests
}

func TestNotifyChangedQueuesAncestorAgents(t *testing.T) {
	f := newFixture(t)
	f.writeFile("a/b", "x")
	f.NotifyChanged(f.ws, "bot/a/b")
	for p := range f.queue.takeAll() {
		f.requireNoError(f.recordAt(t.Context(), p))
	}
	f.requireEqual(f.listRevisions()[0].Summary.Paths, []string{"a/b"})
}

func TestRollbackPreservesExcludedFiles(t *testing.T) {
	f := newFixture(t)
	f.writeFile("docs/a", "a")
	first := f.recordHead()
	for _, name := range []string{".git/HEAD", "app/node_modules/x", ".env", "app/.env.local", ".agents/local/x", "sub/.agents/local/x", ".roost-1"} {
		f.writeFile(name, "private")
	}
	f.requireNoError(os.Symlink(".env", f.getHostPath("link")))
	f.requireEqual(f.recordHead().Number, int64(1))
	expected := f.readTree()
	f.writeFile("app/unsaved", "work")
	f.requireEqual(must(f.Rollback(t.Context(), f.a, first, "")).Number, int64(3))
	f.requireEqual(f.readTree(), expected)
	f.requireEqual(f.listRevisions()[1].Summary.Paths, []string{"app/unsaved"})

	f.requireNoError(errors.Join(os.RemoveAll(f.getHostPath("docs")), os.Symlink(".git", f.getHostPath("docs"))))
	expected = f.readTree()
	_, err := f.Rollback(t.Context(), f.a, first, "")
	f.requireEqual(apperr.KindOf(err), apperr.Conflict)
	f.requireEqual(f.readTree(), expected)
	f.requireEqual(f.getCurrentETag(), f.recordHead().ETag)
}

func TestRollbackRestoresAnyState(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(4, 9))
	trees, revisions := map[string]map[string]string{}, []Revision{}
	for range 25 {
		f.requireNoError(os.RemoveAll(f.getHostPath([]string{"a", "b"}[random.IntN(2)])))
		for range 3 { // a name that conflicts with a file or directory fails, which is also a valid state
			name := f.getHostPath([]string{"a", "a/a", "a/a/b", "a.b", "b", "b/a"}[random.IntN(6)])
			if os.MkdirAll(filepath.Dir(name), 0o755) == nil && os.WriteFile(name, fmt.Append(nil, random.IntN(3)), 0o644) == nil {
				f.requireNoError(os.Chmod(name, []fs.FileMode{0o644, 0o755}[random.IntN(2)]))
			}
		}
		revisions = append(revisions, f.recordHead())
		trees[f.recordHead().ETag] = maps.Clone(f.readTree())
		target := revisions[random.IntN(len(revisions))]
		f.requireEqual(must(f.Rollback(t.Context(), f.a, target, f.recordHead().ETag)).ETag, target.ETag)
		f.requireEqual(f.readTree(), trees[target.ETag])
	}
}

func TestRollbackResumesAfterCrash(t *testing.T) {
	f := newFixture(t)
	f.writeFile("a", "old")
	f.writeFile("b", "old")
	first, expected := f.recordHead(), f.readTree()
	f.writeFile("a", "new")
	f.writeFile("b", "new")
	f.recordHead()
	must(f.DB.Exec(t.Context(), `UPDATE histories SET restoring = 1`))
	f.writeFile("a", "old")
	f.writeFile("c", "written while the server was down")
	f.startWatching()
	f.waitForRevision(4)
	f.requireEqual(f.recordHead().ETag, first.ETag)
	f.requireEqual(f.readTree(), expected)
	f.requireEqual(f.listRevisions()[1].Summary.Paths, []string{"a", "c"})
}

func TestPurgeSkipsOnlyCurrentRevision(t *testing.T) {
	f := newFixture(t)
	f.writeFile("other", "kept")
	f.writeFile("AGENTS.md", "secret")
	first := f.recordHead()
	f.writeFile("AGENTS.md", "clean")
	f.requireEqual(must(f.Purge(t.Context(), f.a, "AGENTS.md")), 1)
	f.requireEqual(f.countBlobs(), 4) // kept, clean and two manifests
	f.requireEqual(must(f.Find(t.Context(), f.a, first.ETag)).Summary.Paths, []string{"other"})

	f.MaxFiles = 1
	f.requireEqual(must(f.Purge(t.Context(), f.a, "AGENTS.md")), 1)
	f.requireEqual(f.countBlobs(), 2)
	f.MaxFiles = 2
	f.requireEqual(f.recordHead().Summary.Paths, []string{"AGENTS.md"})
}

func TestConcurrentBlobCleanupAndRecordingOnTwoServers(t *testing.T) {
	f := newFixture(t)
	for i := range 10 {
		deleted, retained := f.registerAgent(fmt.Sprint("gone", i)), f.registerAgent(fmt.Sprint("kept", i))
		deleted.writeFile("doc", fmt.Sprint(i))
		retained.writeFile("doc", fmt.Sprint(i))
		deleted.recordHead()
		f.requireNoError(f.Agents.DeleteAnchor(t.Context(), deleted.a.Anchor.ID))
		var errs [4]error
		var wg sync.WaitGroup
		for j, h := range []*History{f.History, New(f.Config)} {
			wg.Go(func() { errs[j] = h.DeleteUnreferencedBlobs(t.Context()) })
			wg.Go(func() { _, errs[2+j] = h.Refresh(t.Context(), retained.a) })
		}
		wg.Wait()
		f.requireNoError(errors.Join(errs[:]...))
		f.requireEqual(len(retained.listRevisions()), 1)
		file := must(f.GetManifest(t.Context(), retained.a, retained.recordHead())).Files[0]
		f.requireEqual(string(must(f.readBlob(t.Context(), retained.a.Workspace.ID, file.Hash))), fmt.Sprint(i))
		f.requireNoError(errors.Join(f.Agents.DeleteAnchor(t.Context(), retained.a.Anchor.ID), f.DeleteUnreferencedBlobs(t.Context())))
		f.requireEqual(f.countBlobs(), 0)
	}
}

func BenchmarkFolder(b *testing.B) {
	for _, fileCount := range []int{3, 10_000} {
		f := newFixture(b)
		f.writeFile("AGENTS.md", "Be kind.")
		for i := range fileCount - 1 {
			f.writeFile(fmt.Sprint("knowledge/", i/100, "/", i), "text")
		}
		f.recordHead()
		b.Run(fmt.Sprint("current/", fileCount), func(b *testing.B) {
			for b.Loop() {
				f.getCurrentETag()
			}
		})
		b.Run(fmt.Sprint("poll/", fileCount), func(b *testing.B) {
			for b.Loop() {
				must(f.scanDirectory(f.a, layout{}, f.MaxFiles))
			}
		})
	}
}
