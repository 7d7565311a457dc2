package installation_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"roost/internal/ops/installation"
	"roost/internal/platform/blob"
	"roost/internal/platform/blob/blobtest"
	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

type stores = installation.Stores

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEmptyStores(t *testing.T) stores {
	return stores{Dir: filepath.Join(t.TempDir(), "data"), DatabaseURL: dbtest.NewConfig(t).URL, BlobURL: blobtest.NewURL(t)}
}

func openAndClose(t *testing.T, s stores) error {
	d, blobs, err := s.Open(t.Context())
	if err != nil {
		return err
	}
	return errors.Join(d.Close(), blobs.Close())
}

// newInitializedStores returns stores that have an id, and then runs statements on them.
func newInitializedStores(t *testing.T, statements ...string) stores {
	s := newEmptyStores(t)
	d, blobs, err := s.Open(t.Context())
	requireNoError(t, err)
	for _, statement := range statements {
		_, err := d.Exec(t.Context(), statement)
		requireNoError(t, err)
	}
	requireNoError(t, errors.Join(d.Close(), blobs.Close()))
	return s
}

func withBlobs(t *testing.T, s stores, change func(*blob.Store) error) {
	blobs, err := blob.Open(t.Context(), s.Dir, s.BlobURL)
	requireNoError(t, err)
	requireNoError(t, errors.Join(change(blobs), blobs.Close()))
}

func getMarkerPath(s stores) string { return filepath.Join(s.Dir, installation.MarkerName) }

func deleteMarkerBlob(t *testing.T, s stores) {
	withBlobs(t, s, func(b *blob.Store) error { return b.Delete(t.Context(), installation.MarkerName) })
}

// listContents returns the names of every file, table and blob.
func listContents(t *testing.T, s stores) (names []string) {
	_ = filepath.WalkDir(s.Dir, func(name string, _ fs.DirEntry, err error) error {
		if err == nil {
			names = append(names, name)
		}
		return err
	})
	requireNoError(t, db.Inspect(t.Context(), db.Config{Dir: s.Dir, URL: s.DatabaseURL}, func(_ db.Querier, tables []string) error {
		names = append(names, tables...)
		return nil
	}))
	if s.BlobURL != "" {
		blobtest.ForEachBlob(t, s.BlobURL, func(_ *blob.Store, key string) error {
			names = append(names, key)
			return nil
		})
	}
	return names
}

// assertRejected fails unless Open returns an error that names setting first, and creates nothing.
func assertRejected(t *testing.T, s stores, setting string) {
	t.Helper()
	before := listContents(t, s)
	err := openAndClose(t, s)
	if err == nil {
		t.Fatalf("started with a wrong %s", setting)
	}
	if firstStore, _, _ := strings.Cut(err.Error(), " has "); !slices.Contains(strings.Fields(strings.NewReplacer("(", "", ")", "").Replace(firstStore)), setting) {
		t.Errorf("%s is not named first: %v", setting, err)
	}
	if after := listContents(t, s); !slices.Equal(before, after) {
		t.Errorf("a wrong %s turned %q into %q", setting, before, after)
	}
}

// withNewDatabase deletes a SQLite database, or switches to an empty one on PostgreSQL.
func withNewDatabase(t *testing.T, s stores) stores {
	requireNoError(t, os.RemoveAll(filepath.Join(s.Dir, "roost.db")))
	s.DatabaseURL = dbtest.NewConfig(t).URL
	return s
}

func TestOpenRejectsMissingOrDifferentID(t *testing.T) {
	s := newInitializedStores(t)
	id, err := os.ReadFile(getMarkerPath(s))
	requireNoError(t, err)

	requireNoError(t, os.Remove(getMarkerPath(s)))
	assertRejected(t, s, "ROOST_DATA")
	requireNoError(t, os.WriteFile(getMarkerPath(s), []byte("ANOTHER"), 0o600))
	assertRejected(t, s, "ROOST_DATA")
	requireNoError(t, os.WriteFile(getMarkerPath(s), id, 0o600))

	deleteMarkerBlob(t, s)
	assertRejected(t, s, "ROOST_BLOB_URL")
	withBlobs(t, s, func(b *blob.Store) error {
		return b.Put(t.Context(), installation.MarkerName, strings.NewReader("ANOTHER"))
	})
	assertRejected(t, s, "ROOST_BLOB_URL")
	withBlobs(t, s, func(b *blob.Store) error {
		return b.Put(t.Context(), installation.MarkerName, strings.NewReader(string(id)))
	})
	requireNoError(t, openAndClose(t, s))

	assertRejected(t, withNewDatabase(t, s), "ROOST_DATABASE_URL")
	assertRejected(t, newInitializedStores(t, `UPDATE installation SET id = 'ANOTHER'`), "ROOST_DATABASE_URL")
}

func TestOpenCompletesInterruptedInitialization(t *testing.T) {
	const resetFinalized = `UPDATE installation SET settled = FALSE`
	for name, testCase := range map[string]struct {
		statement  string
		modifyFile func(name string) error
		hasBlob    bool
	}{
		"after migrating":   {`DELETE FROM installation`, os.Remove, false},
		"after the row":     {resetFinalized, os.Remove, false},
		"within the file":   {resetFinalized, func(name string) error { return os.Truncate(name, 0) }, false},
		"after the file":    {resetFinalized, nil, false},
		"before the commit": {resetFinalized, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newInitializedStores(t, testCase.statement)
			if testCase.modifyFile != nil {
				requireNoError(t, testCase.modifyFile(getMarkerPath(s)))
			}
			if !testCase.hasBlob {
				deleteMarkerBlob(t, s)
			}
			requireNoError(t, openAndClose(t, s))
			requireNoError(t, openAndClose(t, s))
			deleteMarkerBlob(t, s)
			assertRejected(t, s, "ROOST_BLOB_URL")
		})
	}
}

func TestDataWithoutIDIsNotBoundToEmptyStore(t *testing.T) {
	s := newInitializedStores(t, `DELETE FROM installation`,
		`INSERT INTO workspaces (id, slug, name, personal, created_at) VALUES ('w', 'hr', 'HR', FALSE, 1)`,
		`INSERT INTO revision_blobs (blob_key, workspace_id, hash, stored) VALUES ('revisions/a', 'w', 'h', TRUE)`)
	requireNoError(t, os.Remove(getMarkerPath(s)))
	deleteMarkerBlob(t, s)
	assertRejected(t, s, "ROOST_DATA")
	requireNoError(t, os.MkdirAll(filepath.Join(s.Dir, "drives", "hr"), 0o700))
	assertRejected(t, s, "ROOST_BLOB_URL")
	withBlobs(t, s, func(b *blob.Store) error { return b.Put(t.Context(), "revisions/a", strings.NewReader("a")) })
	requireNoError(t, openAndClose(t, s))

	requireNoError(t, os.Remove(getMarkerPath(s)))
	deleteMarkerBlob(t, s)
	assertRejected(t, withNewDatabase(t, s), "ROOST_DATABASE_URL")
}
