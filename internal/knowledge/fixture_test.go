package knowledge

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/blob"
	"roost/internal/platform/db/dbtest"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

// fixture is an IndexManager with real storage and the real extractor, whose calls it counts and can intercept.
type fixture struct {
	*IndexManager
	t                *testing.T
	extractor        Extractor
	extractions      atomic.Int64
	beforeExtract    func(ctx context.Context) error // runs ahead of each extraction
	elapsed          atomic.Int64
	extractorVersion atomic.Value                // overrides the extractor's version
	editDocument     func(doc *extract.Document) // runs after each successful extraction
}

func newFixture(t *testing.T) *fixture {
	x := &fixture{t: t, extractor: extracttest.New(t)}
	blobs, err := blob.Open(t.Context(), t.TempDir(), "")
	x.requireNoError(err)
	start := time.Now()
	now := func() time.Time { return start.Add(time.Duration(x.elapsed.Load())) }
	x.IndexManager = New(Config{DB: dbtest.Open(t), Blobs: blobs, Extractor: x, Now: now})
	t.Cleanup(func() {
		x.Close()
		x.requireNoError(blobs.Close())
	})
	return x
}

func (x *fixture) Extract(ctx context.Context, name string, data []byte) (*extract.Document, error) {
	x.extractions.Add(1)
	if x.beforeExtract != nil {
		if err := x.beforeExtract(ctx); err != nil {
			return nil, err
		}
	}
	doc, err := x.extractor.Extract(ctx, name, data)
	if err == nil && x.editDocument != nil {
		x.editDocument(doc)
	}
	return doc, err
}

func (x *fixture) GetVersion() string {
	if version, isSet := x.extractorVersion.Load().(string); isSet {
		return version
	}
	return x.extractor.GetVersion()
}

// blockExtractions makes each extraction signal started and block until release is closed, ignoring its context.
func (x *fixture) blockExtractions() (started, release chan struct{}) {
	started, release = make(chan struct{}, 100), make(chan struct{})
	x.beforeExtract = func(context.Context) error {
		started <- struct{}{}
		<-release
		return nil
	}
	return started, release
}

func (x *fixture) requireNoError(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatal(err)
	}
}

func (x *fixture) advanceClock(d time.Duration) { x.elapsed.Add(int64(d)) }

func (x *fixture) restartManager() {
	x.Close()
	x.advanceClock(time.Second)
	x.IndexManager = New(x.cfg)
}

type testSource struct {
	Source
	dir string
}

// createSource creates an anchor and its directory. files holds pairs of name and content.
func (x *fixture) createSource(workspace, anchor string, files ...string) testSource {
	x.execSQL(`INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ($1, $1, $1, FALSE, 0)
		ON CONFLICT DO NOTHING`, workspace)
	x.execSQL(`INSERT INTO anchors (id, workspace_id, created_at) VALUES ($1, $2, 0)`, anchor, workspace)
	dir := x.t.TempDir()
	f := testSource{Source{Anchor: anchor, Workspace: workspace, FS: os.DirFS(dir)}, dir}
	for i := 0; i < len(files); i += 2 {
		x.writeDocument(f, files[i], files[i+1])
	}
	return f
}

func (f testSource) getDocumentPath(name string) string {
	return filepath.Join(f.dir, "knowledge", name)
}

func (x *fixture) writeDocument(f testSource, name, content string) {
	x.requireNoError(os.MkdirAll(filepath.Dir(f.getDocumentPath(name)), 0o700))
	x.requireNoError(os.WriteFile(f.getDocumentPath(name), []byte(content), 0o600))
}

func (x *fixture) execSQL(query string, args ...any) {
	_, err := x.cfg.DB.Exec(x.t.Context(), query, args...)
	x.requireNoError(err)
}

func (x *fixture) syncIndex(f testSource) *Index {
	x.t.Helper()
	ix, err := x.Sync(x.t.Context(), f.Source)
	x.requireNoError(err)
	return ix
}

func (x *fixture) openIndex(f testSource) *Index {
	x.t.Helper()
	ix, err := x.Open(x.t.Context(), f.Source)
	x.requireNoError(err)
	return ix
}

func (x *fixture) deleteSource(f testSource) {
	x.Evict(f.Anchor)
	x.execSQL(`DELETE FROM anchors WHERE id = $1`, f.Anchor)
	x.requireNoError(x.DeleteUnreferenced(x.t.Context()))
}

func (x *fixture) listBlobKeys() (keys []string) {
	for key, err := range x.cfg.Blobs.List(x.t.Context(), "knowledge/") {
		x.requireNoError(err)
		keys = append(keys, key)
	}
	return keys
}

// assertFound checks that query finds exactly the space-separated document names in expected.
func (x *fixture) assertFound(ix *Index, query, expected string) {
	x.t.Helper()
	passages, err := ix.Search(x.t.Context(), query, 10)
	x.requireNoError(err)
	var names []string
	for _, p := range passages {
		names = append(names, p.Filename)
	}
	if passages == nil || strings.Join(names, " ") != expected {
		x.t.Errorf("%q found %v, expected %q", query, passages, expected)
	}
}

func (x *fixture) assertCounts(extractions int64, blobs int) {
	x.t.Helper()
	var rows int
	x.requireNoError(x.cfg.DB.QueryRow(x.t.Context(), `SELECT COUNT(*) FROM knowledge_texts`).Scan(&rows))
	if actual := x.extractions.Load(); actual != extractions || len(x.listBlobKeys()) != blobs || rows != blobs {
		x.t.Errorf("%d extractions, %d blobs and %d rows; expected %d extractions and %d of each",
			actual, len(x.listBlobKeys()), rows, extractions, blobs)
	}
}
