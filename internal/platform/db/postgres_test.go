//go:build services

package db_test

import (
	"net/url"
	"sync"
	"testing"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

func newPostgresConfig(t *testing.T) db.Config {
	t.Helper()
	cfg := dbtest.NewConfig(t)
	if cfg.URL == "" {
		t.Fatal("ROOST_TEST_DATABASE_URL is not set")
	}
	return cfg
}

func TestConcurrentOpensMigrateOnce(t *testing.T) {
	cfg := newPostgresConfig(t)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			d, err := db.Open(t.Context(), cfg, newMigrationFS(notesTable, `INSERT INTO notes (id) VALUES ('once');`))
			if err != nil {
				t.Error(err)
				return
			}
			defer d.Close()
			if !d.IsShared() {
				t.Error("PostgreSQL is not shared")
			}
			assertNotes(t, d, "once")
		})
	}
	wg.Wait()
}

func TestAuthenticationErrorOmitsPassword(t *testing.T) {
	u, err := url.Parse(newPostgresConfig(t).URL)
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword("nobody", "hunter2")
	_, err = db.Open(t.Context(), db.Config{URL: u.String()}, newMigrationFS(notesTable))
	assertPasswordRedacted(t, err)
}
