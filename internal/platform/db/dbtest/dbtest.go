// Package dbtest gives each test a database of its own: SQLite in a temporary directory or, when
// ROOST_TEST_DATABASE_URL is set, a schema on that PostgreSQL server. Either is removed when the test ends.
package dbtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"roost/internal/platform/db"
	"roost/internal/platform/db/schema"
)

// Open returns a fresh database with Roost's tables.
func Open(t testing.TB) *db.DB {
	t.Helper()
	return OpenAt(t, NewSeededConfig(t))
}

// OpenAt opens and migrates the database at cfg, and closes it when the test ends unless the test has.
func OpenAt(t testing.TB, cfg db.Config) *db.DB {
	t.Helper()
	d, err := db.Open(t.Context(), cfg, schema.Migrations)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// NewConfig returns the location of an empty database, which db.Open will migrate. Dir is set on both engines.
func NewConfig(t testing.TB) db.Config {
	t.Helper()
	cfg := db.Config{Dir: t.TempDir()}
	serverURL := os.Getenv("ROOST_TEST_DATABASE_URL")
	if serverURL == "" {
		return cfg
	}
	u, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal("ROOST_TEST_DATABASE_URL is not a URL")
	}
	name := "test_" + strings.ToLower(rand.Text())
	execAdminStatement(t, serverURL, "CREATE SCHEMA "+name)
	t.Cleanup(func() { execAdminStatement(t, serverURL, "DROP SCHEMA "+name+" CASCADE") })
	query := u.Query()
	query.Set("search_path", name)
	u.RawQuery = query.Encode()
	cfg.URL = u.String()
	return cfg
}

// NewSeededConfig is NewConfig, except that a SQLite database starts as a copy of a migrated one. That saves a quarter of
// the CPU time of a typical server test.
func NewSeededConfig(t testing.TB) db.Config {
	t.Helper()
	cfg := NewConfig(t)
	if cfg.URL == "" {
		template, err := loadSQLiteTemplate()
		if err == nil {
			err = os.WriteFile(filepath.Join(cfg.Dir, sqliteFile), template, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return cfg
}

const sqliteFile = "roost.db"

var loadSQLiteTemplate = sync.OnceValues(func() ([]byte, error) {
	directory, err := os.MkdirTemp("", "dbtest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	database, err := db.Open(context.Background(), db.Config{Dir: directory}, schema.Migrations)
	if err != nil {
		return nil, err
	}
	if err := database.Close(); err != nil { // checkpoints the WAL
		return nil, err
	}
	return os.ReadFile(filepath.Join(directory, sqliteFile))
})

func execAdminStatement(t testing.TB, serverURL, statement string) {
	t.Helper()
	ctx := context.Background() // t.Context is cancelled before cleanup.
	conn, err := pgx.Connect(ctx, serverURL)
	if err != nil {
		t.Fatalf("ROOST_TEST_DATABASE_URL: %v", err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}
