package db_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"roost/internal/platform/db"
	"roost/internal/platform/db/dbtest"
)

const (
	notesTable = `CREATE TABLE notes (
		id TEXT NOT NULL PRIMARY KEY, title TEXT UNIQUE, parent TEXT REFERENCES notes (id),
		size BIGINT, body BYTEA, done BOOLEAN);`
	insertNote = `INSERT INTO notes (id) VALUES ($1)`
)

var errRollback = errors.New("rollback requested")

func newMigrationFS(migrations ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i, migration := range migrations {
		files[fmt.Sprintf("%04d_notes.sql", i+1)] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + migration)}
	}
	return files
}

func openDatabase(t testing.TB, cfg db.Config, extraMigrations ...string) *db.DB {
	t.Helper()
	d, err := db.Open(t.Context(), cfg, newMigrationFS(append([]string{notesTable}, extraMigrations...)...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d
}

func assertNotes(t *testing.T, q db.Querier, expected ...string) {
	t.Helper()
	scan := db.ScanValue[string]
	actual, err := db.Collect(t.Context(), q, scan, `SELECT id FROM notes ORDER BY id`)
	if err != nil || !slices.Equal(actual, expected) {
		t.Errorf("notes = %q, %v; expected %q", actual, err, expected)
	}
}

func mustExec(t testing.TB, d *db.DB, query string, args ...any) {
	t.Helper()
	if _, err := d.Exec(t.Context(), query, args...); err != nil {
		t.Fatal(err)
	}
}

func TestValuesSurviveARestart(t *testing.T) {
	cfg := dbtest.NewConfig(t)
	d := openDatabase(t, cfg)
	mustExec(t, d, `INSERT INTO notes (done, body, size, id, title) VALUES ($4, $3, $2, $1, $1)`,
		"007", int64(1)<<62, []byte("1\x00\xff"), true)
	d.Close()
	if _, err := d.Exec(t.Context(), insertNote, "late"); err == nil {
		t.Error("a closed database accepted a write")
	}

	var (
		title      string
		size       int64
		body       []byte
		isComplete bool
	)
	const query = `SELECT title, size, body, done FROM notes WHERE id = $1 AND done`
	d = openDatabase(t, cfg)
	err := d.QueryRow(t.Context(), query, "007").Scan(&title, &size, &body, &isComplete)
	if err != nil || title != "007" || size != 1<<62 || string(body) != "1\x00\xff" || !isComplete {
		t.Errorf("got %q, %d, %q, %t, %v", title, size, body, isComplete, err)
	}
	if err := d.QueryRow(t.Context(), query, "7").Scan(&title, &size, &body, &isComplete); !errors.Is(err, sql.ErrNoRows) {
		t.Errorf("missing row: %v", err)
	}
}

func TestConstraintErrors(t *testing.T) {
	d := openDatabase(t, dbtest.NewConfig(t))
	mustExec(t, d, `INSERT INTO notes (id, title) VALUES ('a', 'taken')`)
	for values, expected := range map[string][2]bool{
		`('a', NULL, NULL)`:     {true, false},
		`('b', 'taken', NULL)`:  {true, false},
		`('b', NULL, 'nobody')`: {false, true},
		`(NULL, NULL, NULL)`:    {false, false},
	} {
		insert := `INSERT INTO notes (id, title, parent) VALUES ` + values
		_, execErr := d.Exec(t.Context(), insert)
		returningErr := d.Write(t.Context(), func(tx *db.Tx) error {
			return tx.QueryRow(t.Context(), insert+` RETURNING id`).Scan(new(string))
		})
		for _, err := range []error{execErr, returningErr} {
			if actual := [2]bool{db.IsUniqueViolation(err), db.IsForeignKeyViolation(err)}; err == nil || actual != expected {
				t.Errorf("%s: unique and foreign key are %v for %v", values, actual, err)
			}
		}
	}
	assertNotes(t, d, "a")
}

func TestWriteIsIsolatedUntilItCommits(t *testing.T) {
	d, ctx := openDatabase(t, dbtest.NewConfig(t)), t.Context()
	var leakedTx *db.Tx
	err := d.Write(ctx, func(tx *db.Tx) error {
		leakedTx = tx
		if err := tx.QueryRow(ctx, `SELECT id FROM notes`).Scan(new(string)); !errors.Is(err, sql.ErrNoRows) {
			t.Errorf("missing row: %v", err)
		}
		_, err := tx.Exec(ctx, insertNote, "a")
		assertNotes(t, tx, "a")
		assertNotes(t, d)
		tx.AfterCommit(func() {
			assertNotes(t, d, "a")
			mustExec(t, d, insertNote, "b")
		})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := leakedTx.Exec(ctx, insertNote, "late"); !errors.Is(err, sql.ErrTxDone) {
		t.Errorf("after the Write: %v", err)
	}
	assertNotes(t, d, "a", "b")
}

// writeOutcomes are the ways for a Write to end after its insert. Those whose name starts with "keep" must commit.
var writeOutcomes = map[string]func(ctx context.Context, cancel func(), tx *db.Tx) error{
	"keep":             func(context.Context, func(), *db.Tx) error { return nil },
	"keep-late-cancel": func(_ context.Context, cancel func(), _ *db.Tx) error { cancel(); return nil },
	"error":            func(context.Context, func(), *db.Tx) error { return errRollback },
	"panic":            func(context.Context, func(), *db.Tx) error { panic(errRollback) },
	"cancel": func(ctx context.Context, cancel func(), tx *db.Tx) error {
		cancel()
		_, err := tx.Exec(ctx, `DELETE FROM notes WHERE id = ''`)
		return err
	},
	"ignored-failure": func(ctx context.Context, _ func(), tx *db.Tx) error {
		_, _ = tx.Exec(ctx, insertNote, nil)
		return nil
	},
	"open-rows": func(ctx context.Context, _ func(), tx *db.Tx) error {
		tx.QueryRow(ctx, `UPDATE notes SET size = 1 WHERE id = '' RETURNING id`)
		return nil
	},
}

func TestConcurrentWriteResultsMatchCommittedState(t *testing.T) {
	d := openDatabase(t, dbtest.NewConfig(t))
	var wg sync.WaitGroup
	for i := range 20 {
		for name, finish := range writeOutcomes {
			wg.Go(func() {
				id, shouldCommit := fmt.Sprint(name, i), strings.HasPrefix(name, "keep")
				called, err := insertAndFinish(t.Context(), d, id, finish)
				found := d.QueryRow(t.Context(), `SELECT 1 FROM notes WHERE id = $1`, id).Scan(new(int)) == nil
				if (err == nil) != shouldCommit || called != shouldCommit || found != shouldCommit {
					t.Errorf("%s: error %v, AfterCommit called %t, row found %t", id, err, called, found)
				}
			})
		}
	}
	wg.Wait()
}

func insertAndFinish(
	ctx context.Context, d *db.DB, id string, finish func(context.Context, func(), *db.Tx) error,
) (called bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			err = p.(error)
		}
	}()
	err = d.Write(ctx, func(tx *db.Tx) error {
		tx.AfterCommit(func() { called = true })
		if _, err := tx.Exec(ctx, insertNote, id); err != nil {
			return err
		}
		return finish(ctx, cancel, tx)
	})
	return called, err
}

func TestMoreDistinctQueriesThanAreCached(t *testing.T) {
	d := openDatabase(t, dbtest.NewConfig(t))
	for expected := range 600 {
		var actual int
		if err := d.QueryRow(t.Context(), fmt.Sprint("SELECT ", expected)).Scan(&actual); err != nil || actual != expected {
			t.Fatalf("got %d, %v; expected %d", actual, err, expected)
		}
	}
}

func TestMigrations(t *testing.T) {
	cfg := dbtest.NewConfig(t)
	openDatabase(t, cfg).Close()
	const validMigration = `INSERT INTO notes (id) VALUES ('migrated');`

	if _, err := db.Open(t.Context(), cfg, newMigrationFS(notesTable, validMigration+"\nSELECT * FROM nowhere;")); err == nil {
		t.Fatal("a broken migration succeeded")
	}
	d := openDatabase(t, cfg)
	assertNotes(t, d)
	d.Close()

	d = openDatabase(t, cfg, validMigration)
	assertNotes(t, d, "migrated")
	d.Close()

	_, err := db.Open(t.Context(), cfg, newMigrationFS(notesTable))
	if err == nil || !strings.Contains(err.Error(), "version 2, and this Roost knows only 1") {
		t.Errorf("newer schema: %v", err)
	}
}

func TestInvalidURLErrorNamesSettingAndOmitsPassword(t *testing.T) {
	for _, url := range []string{"postgres://me:hunter2/%@127.0.0.1:x/db", "mysql://me:hunter2@127.0.0.1/db", "hunter2"} {
		_, err := db.Open(t.Context(), db.Config{URL: url}, newMigrationFS(notesTable))
		assertPasswordRedacted(t, err)
	}
}

func assertPasswordRedacted(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "ROOST_DATABASE_URL") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error = %v", err)
	}
}
