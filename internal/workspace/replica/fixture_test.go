package replica

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/agent"
	"roost/internal/auth/account"
	"roost/internal/auth/account/accounttest"
	"roost/internal/knowledge"
	"roost/internal/knowledge/extract"
	"roost/internal/platform/blob"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
	"roost/internal/platform/db/lease"
	"roost/internal/platform/drive"
	"roost/internal/platform/vault"
	"roost/internal/workspace/files"
	"roost/internal/workspace/revision"
)

// fixture is a Service over real storage, with an author and a recipient.
type fixture struct {
	*Service
	t                 testing.TB
	ctx               context.Context
	dataDir           string
	author, recipient testUser
}

// testUser is a user with a personal workspace.
type testUser struct {
	f      *fixture
	ws     account.Workspace
	userID int64
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f *fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) requireEqual(actual, expected any) {
	f.t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		f.t.Fatalf("got  %+v\nexpected %+v", actual, expected)
	}
}

func newFixture(t testing.TB) *fixture {
	ctx, database, dataDir := t.Context(), dbtest.Open(t), t.TempDir()
	blobs, log := must(blob.Open(ctx, dataDir, "")), slog.New(slog.NewTextHandler(t.Output(), nil))
	t.Cleanup(func() { blobs.Close() })
	leaseID := must(lease.Acquire(ctx, database)).ID
	agents := &agent.Store{
		DB: database, Volume: must(drive.OpenVolume(dataDir)), Vault: must(vault.Open(ctx, database, dataDir, "")), Now: time.Now, MaxAgents: 10_000,
	}
	history := revision.New(revision.Config{
		DB: database, Blobs: blobs, Agents: agents, Volume: agents.Volume, Log: log, Now: time.Now, LeaseOwner: leaseID, MaxFiles: 20_000, MaxBytes: 1 << 30,
	})
	f := &fixture{t: t, ctx: ctx, dataDir: dataDir, Service: New(Config{
		DB: database, Agents: agents, Volume: agents.Volume, History: history, Log: log, Now: time.Now,
		Files: &files.Service{
			DB: database, Agents: agents, Volume: agents.Volume, LeaseOwner: leaseID, MaxFileBytes: 1 << 20, MaxDirectoryFiles: 1000, MaxDirectoryBytes: 1 << 30, OnChange: history.NotifyChanged,
		},
	})}
	history.OnRecord.Subscribe(f.HandleRevision)
	f.author, f.recipient = f.createUser("author"), f.createUser("peer")
	return f
}

func (f *fixture) createUser(name string) testUser {
	p := accounttest.CreateUser(f.t, f.DB, name+"@example.com")
	f.requireNoError(f.Agents.Volume.Drive(p.Home.Slug).EnsureExists())
	return testUser{f, p.Home, p.User.ID}
}

func (u testUser) getHostPath(name string) string {
	return filepath.Join(u.f.dataDir, "drives", u.ws.Slug, name)
}

func (u testUser) writeFile(name, content string) {
	u.f.t.Helper()
	u.f.requireNoError(os.MkdirAll(filepath.Dir(u.getHostPath(name)), 0o755))
	u.f.requireNoError(os.WriteFile(u.getHostPath(name), []byte(content), 0o644))
}

func (u testUser) registerAgent(path, slug string, apps ...agent.AppSpec) agent.Agent {
	return must(u.f.Agents.RegisterWithApps(u.f.ctx, u.ws, agent.Registration{Path: path, Slug: slug}, apps, u.userID)).Agent
}

func (u testUser) getAgent(slug string) agent.Agent {
	return must(u.f.Agents.GetBySlug(u.f.ctx, u.ws, slug))
}

// getAgentPaths returns the paths of the workspace's agents by slug.
func (u testUser) getAgentPaths() map[string]string {
	paths := map[string]string{}
	for _, a := range must(u.f.Agents.List(u.f.ctx, u.ws)) {
		paths[a.Slug] = a.Anchor.Path
	}
	return paths
}

func (u testUser) ensureOrigin(path string) Origin {
	return must(u.f.EnsureOrigin(u.f.ctx, u.ws, path))
}

func (u testUser) newInstallRequest(o Origin, path string) InstallRequest {
	return InstallRequest{Origin: o, Workspace: u.ws, Path: path, UserID: u.userID, ShareID: "share"}
}

func (u testUser) installReplica(o Origin, path string) Replica {
	return must(u.f.Install(u.f.ctx, u.newInstallRequest(o, path)))
}

func (u testUser) readTree(directory string) map[string]string {
	return readFiles(os.DirFS(u.getHostPath(directory)))
}

// readFiles returns the content of each regular file in directory, by path.
func readFiles(directory fs.FS) map[string]string {
	contents := map[string]string{}
	_ = fs.WalkDir(directory, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			contents[name] = string(must(fs.ReadFile(directory, name)))
		}
		return nil
	})
	return contents
}

func (f *fixture) reloadReplica(r Replica) Replica { return must(f.Get(f.ctx, r.Workspace, r.ID)) }

// createOriginAgent registers the author's agent "bot", and returns it as an origin.
func (f *fixture) createOriginAgent() Origin {
	f.author.writeFile("bot/AGENTS.md", "one")
	f.author.registerAgent("bot", "bot")
	return f.author.ensureOrigin("bot")
}

func (f *fixture) runInTx(fn func(*db.Tx) error) {
	f.t.Helper()
	f.requireNoError(f.DB.Write(f.ctx, fn))
}

func (f *fixture) countRows(table string) (n int) {
	f.requireNoError(f.DB.QueryRow(f.ctx, `SELECT COUNT(*) FROM `+table).Scan(&n))
	return n
}

// withoutBlobs makes every revision's content unreadable while fn runs.
func (f *fixture) withoutBlobs(fn func()) {
	f.versionCache.InvalidateAll()
	f.contentCache.InvalidateAll()
	keys := must(db.Collect(f.ctx, f.DB, db.ScanValue[string], `SELECT blob_key FROM revision_blobs`))
	rename := func(from, to string) {
		for _, key := range keys {
			f.requireNoError(os.Rename(filepath.Join(f.dataDir, "blobs", key+from), filepath.Join(f.dataDir, "blobs", key+to)))
		}
	}
	rename("", ".away")
	defer rename(".away", "")
	fn()
}

// countingExtractor extracts plain text, with one page per form feed, and counts the extracted pages.
type countingExtractor struct{ pageCount atomic.Int64 }

func (e *countingExtractor) Extract(_ context.Context, _ string, content []byte) (*extract.Document, error) {
	doc := &extract.Document{}
	for text := range strings.SplitSeq(string(content), "\f") {
		doc.Pages = append(doc.Pages, extract.Page{Text: text})
	}
	e.pageCount.Add(int64(len(doc.Pages)))
	return doc, nil
}

func (e *countingExtractor) GetVersion() string { return "1" }

func (f *fixture) newIndexManager() (*knowledge.IndexManager, *countingExtractor) {
	extractor := &countingExtractor{}
	manager := knowledge.New(knowledge.Config{DB: f.DB, Blobs: f.History.Blobs, Extractor: extractor})
	f.t.Cleanup(manager.Close)
	return manager, extractor
}

// newIndexSource returns the document source of a, as a turn builds it.
func (f *fixture) newIndexSource(a agent.Agent) knowledge.Source {
	source := knowledge.Source{Anchor: a.Anchor.ID, Workspace: a.Workspace.ID, FS: f.Agents.GetDirectory(a)}
	if applied := revision.ParseRef(a.Anchor.Source.Applied); a.IsReplica() {
		source.FS, source.OriginWorkspace, source.Revision = f.GetFS(f.ctx, a), applied.WorkspaceID, applied.ETag
	}
	return source
}

// generateDocument returns the text of a document with pageCount pages.
func generateDocument(title string, pageCount int) string {
	texts := make([]string, pageCount)
	for i := range texts {
		texts[i] = strings.Repeat(fmt.Sprintf("Page %d of %s says what the harbour charges for a berth. ", i+1, title), 50)
	}
	return strings.Join(texts, "\f")
}
