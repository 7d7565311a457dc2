package db_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"roost/internal/platform/db"
)

func TestFilesArePrivateAndInTheirDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my data?mode=ro#1 %41 é")
	mustExec(t, openDatabase(t, db.Config{Dir: dir}), insertNote, "a")
	for _, name := range []string{".", "roost.db", "roost.db-wal", "roost.db-shm", "roost.lock"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		} else if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestCommitsAreSynced(t *testing.T) {
	d := openDatabase(t, db.Config{Dir: t.TempDir()})
	var actual string
	err := d.Write(t.Context(), func(tx *db.Tx) error {
		const query = `SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous`
		return tx.QueryRow(t.Context(), query).Scan(&actual)
	})
	if err != nil || actual != "wal 2" {
		t.Errorf("got %q, %v; expected WAL and FULL (2)", actual, err)
	}
}

// TestMain lets the test binary act as a server that inserts a note, prints the result, and waits to be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("ROOST_TEST_SERVE_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	d, err := db.Open(context.Background(), db.Config{Dir: dir}, newMigrationFS(notesTable))
	if err == nil {
		_, err = d.Exec(context.Background(), insertNote, "acknowledged")
	}
	fmt.Println(err)
	_, _ = io.Copy(io.Discard, os.Stdin)
	d.Close()
}

func TestDirectoryLockIsExclusiveAndReleasedOnKill(t *testing.T) {
	cfg := db.Config{Dir: t.TempDir()}
	server := exec.CommandContext(t.Context(), os.Args[0])
	server.Env = append(os.Environ(), "ROOST_TEST_SERVE_DIR="+cfg.Dir)
	_, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr, server.Start()); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(out).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the first server printed %q", line)
	}
	_, err := db.Open(t.Context(), cfg, newMigrationFS(notesTable))
	if err == nil || !strings.Contains(err.Error(), "Another Roost server is using "+cfg.Dir) {
		t.Errorf("second server: %v", err)
	}
	if err := server.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = server.Wait()
	assertNotes(t, openDatabase(t, cfg), "acknowledged")
}

// runInOneBatch runs second in the batch of a Write that has inserted "first", and returns both results. It must be called
// in a synctest bubble, where a batch never ages.
func runInOneBatch(ctx context.Context, d *db.DB, second func(*db.Tx) error) (firstErr, secondErr error) {
	result := make(chan error)
	firstErr = d.Write(ctx, func(tx *db.Tx) error {
		go func() { result <- d.Write(ctx, second) }()
		synctest.Wait()
		_, err := tx.Exec(ctx, insertNote, "first")
		return err
	})
	return firstErr, <-result
}

func TestCancellationDuringStatementDoesNotFailBatch(t *testing.T) {
	cancels := make(chan func())
	go func() { // outside the bubble, for a real delay that lands inside the slow statement
		cancel := <-cancels
		time.Sleep(time.Millisecond)
		cancel()
	}()
	slowCtx, cancel := context.WithCancel(t.Context())
	defer cancel()
	slowCtx.Done() // makes its channel outside the bubble
	synctest.Test(t, func(t *testing.T) {
		d := openDatabase(t, db.Config{Dir: t.TempDir()})
		first, second := runInOneBatch(t.Context(), d, func(tx *db.Tx) error {
			assertNotes(t, tx, "first")
			assertNotes(t, d) // so the two share a transaction
			cancels <- cancel
			_, _ = tx.Exec(slowCtx, `
				WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
				INSERT INTO notes (id) SELECT i FROM n`)
			return errRollback
		})
		if first != nil || !errors.Is(second, errRollback) {
			t.Errorf("first: %v; second: %v", first, second)
		}
		assertNotes(t, d, "first")
	})
}

// OR ROLLBACK ends the whole transaction, as a full disk may.
func TestBatchRollbackFailsEveryWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDatabase(t, db.Config{Dir: t.TempDir()})
		first, second := runInOneBatch(t.Context(), d, func(tx *db.Tx) error {
			_, _ = tx.Exec(t.Context(), `INSERT OR ROLLBACK INTO notes (id) VALUES ('first')`)
			_, _ = tx.Exec(t.Context(), insertNote, "outside any transaction")
			return nil
		})
		if first == nil || second == nil {
			t.Errorf("first: %v; second: %v", first, second)
		}
		mustExec(t, d, insertNote, "next")
		assertNotes(t, d, "next")
	})
}

func TestQueuedWriteHonorsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := openDatabase(t, db.Config{Dir: t.TempDir()})
		err := d.Write(t.Context(), func(*db.Tx) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := d.Exec(ctx, insertNote, "behind the first")
			return err
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v", err)
		}
		assertNotes(t, d)
	})
}

func TestWritesContinueWhilePurgeWaitsForReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		d := openDatabase(t, db.Config{Dir: dir})
		mustExec(t, d, insertNote, "a")
		rows, err := d.Query(t.Context(), `SELECT id FROM notes`)
		if err != nil || !rows.Next() {
			t.Fatal(err)
		}
		purgeResult := make(chan error, 1)
		go func() { purgeResult <- d.PurgeDeletedData(t.Context()) }()
		synctest.Wait()
		mustExec(t, d, insertNote, "b")
		if len(purgeResult) > 0 {
			t.Error("the write blocked until PurgeDeletedData returned")
		}
		if err := errors.Join(rows.Err(), rows.Close(), <-purgeResult); err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(filepath.Join(dir, "roost.db-wal")); err != nil || info.Size() > 0 {
			t.Errorf("the WAL was not truncated: %v", err)
		}
	})
}
